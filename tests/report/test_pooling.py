"""What is pooled, what is compared, and what the reader is told."""

import shutil
from pathlib import Path

import pytest

from reflexgrad_agents import ScriptedModel
from reflexgrad_benchmarks import evaluate
from reflexgrad_benchmarks.records import AgentEntry
from reflexgrad_benchmarks.report import build_report, to_html
from support.runs import column, first, trial, write_run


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
        ({"games": {f"task-{n:03}": "edited" for n in range(10)}}, "game digests"),
        ({"max_steps": [50]}, "step limit"),
        ({"model": "openai/large"}, "model"),
        ({"model_options": {"reasoning_effort": "high"}}, "reasoning_effort"),
        ({"role_models": {"evaluator": "openai/large"}}, "evaluator's model"),
        ({"hide_commands": True}, "hide_commands"),
        ({"env": "textworld"}, "env"),
        ({"env_options": {"split": "train"}}, "option split"),
        ({"base_url": "http://127.0.0.1:1/v1"}, "server"),
        ({"precisions": {"main": "bfloat16"}}, "precision"),
    ],
)
def test_other_setups_are_neither_pooled_nor_compared(tmp_path, change, named):
    fields = {"precisions": {"main": "int8"}}
    one = write_run(tmp_path / "a", {"react": first(2)}, **fields)
    other = write_run(tmp_path / "b", {"react": first(9)}, seeds=[1], **fields | change)
    report = build_report([one, other])
    assert column(report, "success", "Tasks") == ["10", "10"]
    assert len(set(column(report, "success", "Setup"))) == len(report.answers) == 2
    assert "comparisons" not in report.tables
    assert named in said(report)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"entries": {"react": AgentEntry(name="react", settings={"shots": 0})}}, "settings"),
        ({"entries": {"react": AgentEntry(name="react", code="edited")}}, "code"),
        ({"seeds": [0]}, "results on the same task and seed"),
    ],
)
def test_namesakes_that_differ_are_compared_and_not_pooled(tmp_path, change, named):
    fields = {"seeds": [1]}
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
        "tot": lambda task, seed, steps: task < 5 if task < 5 - seed else None,
        "lats": lambda *_: None,
    }
    report = build_report(write_run(tmp_path, players, seeds=[0, 1]))
    assert "29 of 60 episodes" in said(report)
    assert "Nothing has finished for lats" in said(report)
    assert column(report, "success", "Agent") == ["react", "tot‡"]
    assert column(report, "success", "Over seeds") == ["50.0 ± 0.0", ""]
    assert column(report, "comparisons", "Difference") == ["+0.0"]
    assert next(iter(report.answers.values()))[1].short == "Too few tasks to tell so far"


def test_a_capped_run_shows_what_the_harness_counts(tmp_path):
    options = {
        "limit": 8,
        "max_steps": 3,
        "caps": {"calls": 10},
        "out": tmp_path,
        "progress": False,
    }
    counted = evaluate(
        "zero-shot", "stall", model=ScriptedModel("look"), **options
    ).overall.episodes
    report = build_report(tmp_path)
    assert column(report, "success", "Episodes") == [str(counted)]
    assert f"counts {counted} of 8 episodes" in said(report)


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


def test_an_agent_that_is_not_chosen_is_neither_the_focus_nor_corrected_for(tmp_path):
    players = {"my:Draft": lambda task, *_: task < 3 or None, "react": first(8), "tot": first(2)}
    report = build_report(write_run(tmp_path, players), agents=["react", "tot"])
    assert report.tables["comparisons"].text()[1][:2] == ["react", "tot"]
    assert column(report, "comparisons", "Paired p") == ["0.031"]
    assert report.notices == []
    with pytest.raises(ValueError, match="did you mean 'react'"):
        build_report(tmp_path, agents=["raect"])


def test_an_agent_on_fewer_tasks_is_ranked_and_paired_on_the_shared_ones(tmp_path):
    runs = [
        write_run(tmp_path / "a", {"reflexgrad": first(8)}, tasks=20),
        write_run(tmp_path / "b", {"react": first(6)}),
    ]
    report = build_report(runs)
    assert column(report, "success", "Agent") == ["reflexgrad", "react"]
    assert column(report, "success", "Success %") == ["40.0", "60.0"]
    assert column(report, "shared", "Success %") == ["80.0", "60.0"]
    assert column(report, "comparisons", "Difference") == ["+20.0"]
    assert next(iter(report.answers.values()))[0].short == "reflexgrad"
    assert "react played 10 of the 20 tasks" in said(report)


@pytest.mark.parametrize("folders", [("run", "run"), ("run", "sample")])
def test_agents_added_on_a_sample_are_finished_and_compared_on_it(tmp_path, folders):
    runs = [tmp_path / folder for folder in folders]
    options = {"model": ScriptedModel("look"), "max_steps": 15, "progress": False}
    evaluate(["oracle", "zero-shot"], "stall", limit=8, out=runs[0], **options)
    evaluate(["react", "reflact"], "stall", limit=3, out=runs[1], **options)
    report = build_report(dict.fromkeys(runs), focus="oracle")
    assert "react, reflact played 3 of the 8 tasks" in said(report)
    assert "Unfinished" not in said(report)
    assert column(report, "shared", "Agent") == ["oracle†", "zero-shot", "react", "reflact"]
    assert column(report, "shared", "Won") == ["3", "0", "0", "0"]
    assert column(report, "comparisons", "Tasks") == ["8", "3", "3"]


@pytest.mark.parametrize(
    ("played", "is_unfinished"),
    [
        (lambda task, seed: task < 4, False),
        (lambda task, seed: seed == 0, False),
        (lambda task, seed: task < 4 or seed == 0, True),  # Added, then stopped.
        (lambda task, seed: task != 4, True),
        (lambda task, seed: (task, seed) != (9, 1), True),  # Stopped at the last episode.
    ],
)
def test_only_a_whole_sample_is_taken_as_finished(tmp_path, played, is_unfinished):
    players = {"react": first(5), "tot": lambda task, seed, _: played(task, seed) or None}
    report = build_report(write_run(tmp_path, players, seeds=[0, 1]))
    assert ("Unfinished" in said(report)) == is_unfinished


def test_a_category_of_which_an_agent_played_a_part_gives_its_own_number_of_tasks(tmp_path):
    def play(task, seed, limit):
        return {"trials": [trial(task < 2)], "category": ["clean", "pick"][task % 2]}

    runs = [
        write_run(tmp_path / "a", {"reflexgrad": play}),
        write_run(tmp_path / "b", {"react": play}, tasks=2),
    ]
    report = build_report(runs, tables="categories")
    assert column(report, "categories", "clean (5)") == ["20.0", "100.0 (1)"]


def test_a_run_folder_of_the_last_release_opens_with_its_traces():
    report = build_report(Path(__file__).parents[1] / "harness" / "format-1")
    assert sum(map(int, column(report, "success", "Episodes"))) == 6
    assert to_html(report).count('<data id="trace-') == 4
