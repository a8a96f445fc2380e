"""Putting `reflexgrad run` through faults, against a loopback server."""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_benchmarks.run import Key, Run

Process = subprocess.Popen[str]


def answer(prompt: str) -> str:
    """A reply that depends on the prompt alone: one of the commands on offer, or else a score."""
    draw = zlib.crc32(prompt.encode())
    _, offered, rest = prompt.rpartition("commands now: ")
    if offered and prompt.endswith("command?"):
        commands = rest.splitlines()[0].split("; ")
        return commands[draw % len(commands)]
    return f"Score: {draw % 5}"


def serve(**faults: Any) -> LoopbackServer:
    return LoopbackServer(
        lambda body: answer(body["messages"][-1]["content"]), keep_log=False, **faults
    )


def start_run(server: LoopbackServer, out: Path, flags: Sequence[str], **options: Any) -> Process:
    model = ["--model", "openai/mock", "--base-url", server.url, "--price", "openai/mock=1,2"]
    return subprocess.Popen(
        [sys.executable, "-m", "reflexgrad_benchmarks", "run", *model, "--out", str(out), *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def finish(process: Process) -> str:
    """The output of a run, which must succeed."""
    output, _ = process.communicate()
    if process.returncode:
        raise RuntimeError(f"The run ended with status {process.returncode}:\n{output}")
    return output


def wait_for(condition: Callable[[], object], process: Process) -> bool:
    """False if the process ended first."""
    while process.poll() is None:
        if condition():
            return True
        time.sleep(0.002)
    return False


def wait_for_answers(server: LoopbackServer, number: int, process: Process) -> bool:
    target = server.answered + number
    return wait_for(lambda: server.answered >= target, process)


def contents(folder: Path) -> dict[Key, object]:
    """Each episode with its trace. Reading raises if one is there twice."""
    run = Run(folder)
    return {Key.of(episode): (episode, run.trace(episode)) for episode in run.episodes()}


def run_with_kills(server: LoopbackServer, out: Path, flags: Sequence[str], most: int) -> int:
    """Kill the run after up to `most` answers, again and again, until it ends. Counts the kills."""
    moments = random.Random(0)
    kills = 0
    while True:
        process = start_run(server, out, flags)
        if not wait_for_answers(server, moments.randint(most // 4, most), process):
            finish(process)
            return kills
        process.kill()
        process.communicate()
        kills += 1


@contextmanager
def private_ray() -> Iterator[None]:
    """Ray keeps its token, logs and sockets in a temporary folder."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, HOME=folder, RAY_TMPDIR=folder),
    ):
        yield


def run_on_failing_cluster(
    server: LoopbackServer, out: Path, flags: Sequence[str], slots: int, gap: int
) -> int:
    """On two nodes: kill a worker after `gap` answers, then its node. Counts the blows struck."""
    from ray.cluster_utils import Cluster

    from reflexgrad_benchmarks.run.ray import loopback_only

    with private_ray(), loopback_only():
        quick_to_notice = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
        cluster: Any = Cluster(shutdown_at_exit=False)
        try:
            cluster.add_node(
                include_dashboard=False, no_monitor=True, _system_config=quick_to_notice
            )
            second = cluster.add_node()
            blows = [partial(_kill_worker, second), partial(cluster.remove_node, second, False)]
            # A blow falls when every slot has a call open, so the victim is in mid-episode.
            all_busy = threading.Barrier(slots, action=lambda: blows.pop(0)())
            arrivals, reply = itertools.count(), server.reply

            def hold_for_a_blow(body: dict[str, Any]) -> Any:
                blow, place = divmod(next(arrivals), gap)
                if blow in {1, 2} and place < slots:
                    all_busy.wait(timeout=300)
                return reply(body) if callable(reply) else reply

            server.reply = hold_for_a_blow
            on_ray = [f"--concurrency={slots}", "--ray", cluster.address]
            finish(start_run(server, out, [*flags, *on_ray]))
            return 2 - len(blows)
        finally:
            cluster.shutdown()


def _kill_worker(node: Any) -> None:
    import psutil  # Ray brings it.

    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    [worker] = (child for child in raylet.children() if "_NodeWorker" in str(child.cmdline()))
    worker.kill()
