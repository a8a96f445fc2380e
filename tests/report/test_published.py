import pytest

from reflexgrad_agents import ScriptedModel
from reflexgrad_agents.registry import find_agent
from reflexgrad_benchmarks import evaluate
from reflexgrad_benchmarks.analysis.figures import figure as our_figure
from reflexgrad_benchmarks.analysis.paper import paper
from reflexgrad_benchmarks.experiment import load_experiment, shipped_experiments
from reflexgrad_benchmarks.records import AgentEntry
from reflexgrad_benchmarks.report import build_report, to_markdown
from support.runs import column, first, trial, write_run

PAPER = {
    "env": "alfworld",
    "env_options": {"split": "valid_unseen"},
    "tasks": 134,
    "model": "openai/Qwen/Qwen3-8B",
}
SEEDS = [42, 123, 456, 789, 1024, 1337, 2025, 3141, 5926, 7531]


def published(report, measure):
    rows = report.tables["published"].rows
    rows = [row for row in rows if row["Measure"] == measure]
    return [(row["This run"], row["Published"], row["Like for like"].value) for row in rows]


@pytest.mark.parametrize(
    ("model", "figure"), [("openai/gpt-5", "88.1 ± 2.0"), ("local/Qwen/Qwen3-8B", "75.4 ± 2.2")]
)
def test_the_papers_own_setup_has_its_figure_beside_it(tmp_path, model, figure):
    run = write_run(tmp_path, {"reflexgrad": first(67)}, **PAPER | {"model": model})
    report = build_report(run)
    assert column(report, "success", "Published") == [figure]
    assert published(report, "Success %") == [("50.0", figure, "yes")]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model": "openai/gpt-5-mini"}, "another model"),
        ({"tasks": 24}, "24 tasks, not 134"),
        ({"max_steps": [50]}, "50 steps, not 15"),
        ({"hide_commands": True}, "commands hidden"),
        ({"env_options": {"goals": "human"}}, "human goals"),
        ({"faults": ["setback"]}, "fault setback"),
        ({"env_options": {"split": "generated"}}, "split generated"),
        ({"role_models": {"evaluator": "openai/gpt-5"}}, "several models"),
        ({"entries": {"reflexgrad": AgentEntry(name="reflexgrad", settings={"k": 2})}}, "other k"),
        ({"entries": {"reflexgrad": AgentEntry(name="reflexgrad", max_calls=9)}}, "calls capped"),
    ],
)
def test_any_other_setup_says_why_it_is_not_like_for_like(tmp_path, change, reason):
    report = build_report(write_run(tmp_path, {"reflexgrad": first(9)}, **PAPER | change))
    assert "Published" not in report.tables["success"].columns
    assert {verdict for _, _, verdict in published(report, "Success %")} == {f"no: {reason}"}
    assert reason in to_markdown(report)


def test_an_env_that_the_paper_did_not_play_has_no_published_figures(tmp_path):
    assert "published" not in build_report(write_run(tmp_path, {"reflexgrad": first(9)})).tables


def test_each_published_figure_has_a_known_id_model_and_env(tmp_path):
    study = build_report(write_run(tmp_path, {"reflexgrad": first(9)})).study
    with pytest.raises(KeyError):
        our_figure(study, study.arms[0], "no-such-figure")
    for figure in paper().figures:
        our_figure(study, study.arms[0], figure.id)
        assert figure.model in {None, *paper().models}
        assert figure.env in paper().envs


def test_reflexgrads_defaults_are_the_papers_settings():
    assert find_agent("reflexgrad")[0].Settings().model_dump().items() >= paper().settings.items()


def test_figures_of_other_tables_are_found(tmp_path):
    def play(task, seed, limit):
        return {"trials": [trial(task < 6 * limit)], "category": ["clean", "pick"][task % 2]}

    fields = PAPER | {"model": "openai/gpt-5", "max_steps": [5, 10, 15]}
    report = build_report(write_run(tmp_path, {"reflexgrad": play}, **fields))
    assert published(report, "Gain, 5 to 10 steps") == [("+22.4", "+20.1", "yes")]
    assert published(report, "Success %, clean") == [("67.2", "88.5", "no: another model")]


@pytest.mark.parametrize(
    "name", ["ablation", "budgets", "compute-matched", "gates", "osworld", "sweeps", "textworld"]
)
def test_the_papers_experiments_have_its_seeds_and_steps(name):
    experiment = load_experiment(name)
    assert experiment.seeds == SEEDS
    assert experiment.max_steps == ([5, 10, 15, 20] if name == "budgets" else [15])


@pytest.mark.parametrize("name", shipped_experiments())
def test_a_shipped_experiment_has_valid_agents(name):
    experiment = load_experiment(name)
    assert experiment.description
    for spec in experiment.agents:
        agent, implied = find_agent(spec.name)
        for _, settings in spec.variants():
            assert agent.Settings(**implied | settings).model_dump().items() >= settings.items()


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("ablation", "synergy"),
        ("compute-matched", "compute"),
        ("sweeps", "sweeps"),
        ("budgets", "budgets"),
        ("gates", "ablation"),
    ],
)
def test_a_shipped_experiment_runs_and_gives_its_table(tmp_path, name, table):
    small = {"env_options": {"split": "generated"}, "limit": 1, "seeds": [42], "progress": False}
    evaluate(load_experiment(name), model=ScriptedModel("look"), out=tmp_path, **small)
    report = build_report(tmp_path)
    assert table in report.tables
    reasons = "no: another model; split generated; 1 task, not 134"
    assert {verdict for _, _, verdict in published(report, "Success %")} == {reasons}
