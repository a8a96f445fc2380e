"""What is pooled, what is compared, and what the reader is told."""

import shutil

import pytest

from reflexgrad_benchmarks.records import AgentEntry
from reflexgrad_benchmarks.report import build_report
from support.runs import column, first, write_run


def said(report):
    return " ".join(report.notices)


def test_more_seeds_of_the_same_setup_are_pooled(tmp_path):
    runs = [
        write_run(tmp_path / "a", {"react": first(2)}, seeds=[1], env_options={"data_dir": "/a"}),
        write_run(tmp_path / "b", {"react": first(4)}, seeds=[2], env_options={"engine": "stock"}),
    ]
    report = build_report(runs)
    assert column(report, "success", "Over seeds") == ["30.0 ± 14.1"]
    assert report.notices == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"tasks": 11}, "tasks"),
        ({"games": {f"task-{n:03}": "edited" for n in range(10)}}, "game digests"),
        ({"max_steps": [50]}, "step limit"),
        ({"model": "openai/large"}, "model"),
        ({"model_options": {"reasoning_effort": "high"}}, "model_options"),
        ({"role_models": {"evaluator": "openai/large"}}, "role_models"),
        ({"hide_commands": True}, "hide_commands"),
        ({"env": "textworld"}, "env"),
        ({"env_options": {"split": "train"}}, "env_options"),
    ],
)
def test_other_setups_are_neither_pooled_nor_compared(tmp_path, change, named):
    one = write_run(tmp_path / "a", {"react": first(2)})
    other = write_run(tmp_path / "b", {"react": first(9)}, seeds=[1], **change)
    report = build_report([one, other])
    assert column(report, "success", "Tasks") == ["10", str(change.get("tasks", 10))]
    assert len(set(column(report, "success", "Setup"))) == len(report.answers) == 2
    assert "comparisons" not in report.tables
    assert named in said(report)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"entries": {"react": AgentEntry(name="react", settings={"shots": 0})}}, "settings"),
        ({"entries": {"react": AgentEntry(name="react", code="edited")}}, "code"),
        ({"prompts": {"actor": "edited"}}, "prompt actor"),
        ({"base_url": "http://127.0.0.1:1/v1"}, "server"),
        ({"precisions": {"main": "bfloat16"}}, "main precision"),
        ({"seeds": [0]}, "results on the same task and seed"),
    ],
)
def test_namesakes_that_differ_are_compared_and_not_pooled(tmp_path, change, named):
    fields = {"prompts": {"actor": "original"}, "precisions": {"main": "int8"}, "seeds": [1]}
    one = write_run(tmp_path / "old", {"react": first(9)}, **fields | {"seeds": [0]})
    other = write_run(tmp_path / "new", {"react": first(1)}, **fields | change)
    report = build_report([one, other], focus="react (old)")
    assert column(report, "success", "Agent") == ["react (old)", "react (new)"]
    assert column(report, "comparisons", "Difference") == ["+80.0"]
    assert named in said(report)


def test_a_run_that_recorded_no_precision_pools_with_one_that_did(tmp_path):
    one = write_run(tmp_path / "old", {"react": first(2)})
    other = write_run(tmp_path / "new", {"react": first(4)}, seeds=[1], precisions={"main": "int8"})
    assert column(build_report([one, other]), "success", "Episodes") == ["20"]


def test_an_episode_given_twice_counts_once(tmp_path):
    run = write_run(tmp_path / "a", {"react": first(8), "tot": first(2)}, seeds=[0, 1])
    copy = shutil.copytree(run, tmp_path / "copy")
    report = build_report([run, run, copy])
    assert report.tables == build_report(run).tables
    assert "counted once: 80 episodes" in said(report)


def test_a_run_without_a_model_stands_beside_any_model(tmp_path):
    floor = write_run(tmp_path / "a", {"random": first(1)}, model=None)
    agent = write_run(tmp_path / "b", {"react": first(9)})
    assert column(build_report([floor, agent]), "comparisons", "Against") == ["random"]


def test_a_comparison_that_leaves_seeds_out_says_so(tmp_path):
    many = write_run(tmp_path / "a", {"reflexgrad": lambda _, seed, __: seed > 0}, seeds=range(10))
    report = build_report([many, write_run(tmp_path / "b", {"react": first(5)})])
    assert column(report, "success", "Success %") == ["90.0", "50.0"]
    assert column(report, "comparisons", "Difference") == ["-50.0"]
    assert "played different seeds" in said(report)


def test_other_package_versions_are_named(tmp_path):
    runs = [
        write_run(tmp_path / str(n), {"react": first(2)}, seeds=[n], versions={"textworld": str(n)})
        for n in range(2)
    ]
    assert "versions of: textworld" in said(build_report(runs))


def test_an_unfinished_run_says_so_and_compares_only_what_both_played(tmp_path):
    players = {
        "react": first(5),
        "tot": lambda task, seed, steps: task < 5 if task < 5 and seed == 0 else None,
        "lats": lambda *_: None,
    }
    report = build_report(write_run(tmp_path, players, seeds=[0, 1]))
    assert "25 of 60 episodes" in said(report)
    assert "Nothing has finished for lats" in said(report)
    assert column(report, "success", "Agent") == ["react", "tot‡"]
    assert column(report, "success", "Over seeds") == ["50.0 ± 0.0", ""]
    assert column(report, "comparisons", "Difference") == ["+0.0"]
    assert next(iter(report.answers.values()))[0].short == "Too few tasks to tell so far"


def test_a_run_without_episodes_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="No episode has finished"):
        build_report(write_run(tmp_path, {"react": lambda *_: None}))


def test_an_episode_from_another_run_is_refused(tmp_path):
    run = write_run(tmp_path / "a", {"react": first(1)})
    other = write_run(tmp_path / "b", {"react": first(1)}, max_steps=[50])
    shutil.copy(other / "episodes.jsonl", run)
    with pytest.raises(ValueError, match="did not plan"):
        build_report(run)


def test_the_focus_is_the_users_agent_or_the_named_one_and_never_the_winner(tmp_path):
    run = write_run(tmp_path, {"react": first(9), "reflexgrad": first(5), "my:Agent": first(1)})
    assert set(column(build_report(run), "comparisons", "Agent")) == {"my:Agent"}
    assert set(column(build_report(run, focus="react"), "comparisons", "Agent")) == {"react"}
    with pytest.raises(ValueError, match="did you mean 'react'"):
        build_report(run, focus="raect")
