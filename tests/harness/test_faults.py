"""A real process, under failing requests, kills, Ctrl-C, a full disk, a rival and Ray."""

import json
import resource
import signal
import threading

import pytest

from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_benchmarks import Run
from support import drills
from support.drills import contents, finish, serve, start_run

SLOTS = 4
FLAGS = [
    *("--agent", "reflexgrad", "--limit", "1", "--max-steps", "7", "--concurrency", str(SLOTS)),
    *(f"--seed={seed}" for seed in range(16)),
    *("--model-option=backoff=0.001", "--model-option=retries=30"),
]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """An unbroken run: its contents, its closing table, and the calls that it paid for."""
    out = tmp_path_factory.mktemp("clean")
    with serve() as server:
        output = finish(start_run(server, out, FLAGS))
    assert Run(out).counts() == (16, 16, 0, 0)
    return contents(out), output.partition("Sent to")[0], server.answered


def test_failing_requests_and_kills_leave_the_records_of_a_clean_run(tmp_path, clean):
    with serve(failure_rate=0.2, stall=0.05) as server:
        kills = drills.run_with_kills(server, tmp_path, FLAGS, most=clean[2] // 2)
        output = finish(start_run(server, tmp_path, FLAGS))
    assert kills >= 2
    assert server.requests > 1.1 * server.answered
    assert contents(tmp_path) == clean[0]
    assert clean[1] in output
    assert server.answered <= clean[2] + kills * SLOTS  # Only calls in flight are lost.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_loses_no_call(tmp_path, clean, number):
    with serve(latency=0.02) as server:
        process = start_run(server, tmp_path, FLAGS)
        assert drills.wait_for_answers(server, 10, process)
        process.send_signal(number)
        output, _ = process.communicate()
        assert (process.returncode, "Traceback" in output) == (130, False)
        assert "interrupted" in output
        server.latency = 0
        finish(start_run(server, tmp_path, FLAGS))
    assert (contents(tmp_path), server.answered) == (clean[0], clean[2])


def test_a_second_process_is_refused_and_ctrl_c_twice_leaves_a_hung_call(tmp_path):
    asked, release = threading.Event(), threading.Event()

    def hang(body):
        asked.set()
        release.wait()
        return "look"

    with LoopbackServer(reply=hang) as server:
        first = start_run(server, tmp_path, ["--agent", "tot"])
        try:
            assert drills.wait_for(asked.is_set, first)
            with pytest.raises(RuntimeError, match="Another process is running"):
                finish(start_run(server, tmp_path, ["--agent", "tot"]))
            first.send_signal(signal.SIGINT)
            first.send_signal(signal.SIGTERM)
            assert "The same command resumes" in first.communicate()[0]
            assert first.returncode == 130
        finally:
            release.set()


@pytest.mark.parametrize("agent", ["reflexgrad", "random"])
def test_a_full_disk_stops_the_run_whole(tmp_path, agent):
    """The cache fills it first, or without a model the episodes. A size limit stands in for it."""
    flags = ["--agent", agent, "--limit", "8" if agent == "reflexgrad" else "96", "--max-steps=15"]

    def fill_at_100_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with serve() as server:
        with pytest.raises(RuntimeError, match="cannot be written") as stopped:
            finish(start_run(server, tmp_path / "run", flags, preexec_fn=fill_at_100_kb))
        assert "Traceback" not in str(stopped.value)
        for line in (tmp_path / "run" / "episodes.jsonl").read_text().splitlines():
            assert json.loads(line)["cause"] != "agent crash"
        for name in ("run", "clean"):
            finish(start_run(server, tmp_path / name, flags))
    assert contents(tmp_path / "run") == contents(tmp_path / "clean")


def test_two_ray_nodes_give_the_same_records_when_a_worker_and_its_node_are_killed(tmp_path, clean):
    pytest.importorskip("ray")
    with serve(failure_rate=0.2, stall=0.05) as server:
        assert drills.run_on_failing_cluster(server, tmp_path, FLAGS, SLOTS, gap=50) == 2
    assert contents(tmp_path) == clean[0]
    assert server.answered <= clean[2] + 2 * SLOTS


def test_a_bare_ray_flag_starts_a_cluster_that_keeps_a_cap_for_a_users_agent(tmp_path):
    pytest.importorskip("ray")
    (tmp_path / "mine.py").write_text(
        "from reflexgrad_agents.baselines import ZeroShot\nclass Mine(ZeroShot): pass\n"
    )
    flags = ["--agent=mine:Mine", "--max-steps=2", "--cap-calls=9", "--concurrency=2", "--ray"]
    with drills.private_ray(), serve() as server:
        output = finish(start_run(server, tmp_path / "run", flags, cwd=tmp_path))
    assert (server.answered, "the cap of 9 calls" in output) == (9, True)
