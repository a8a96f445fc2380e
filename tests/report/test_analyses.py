import pytest

from reflexgrad_benchmarks.records import AgentEntry, ModelEntry, Recovery, Usage
from reflexgrad_benchmarks.report import build_report, to_csv
from reflexgrad_benchmarks.report.plots import find_plot
from support.runs import column, first, steps, trial, write_run

ABLATION = ("zero-shot", "reflexion-only", "textgrad-only", "reflexgrad")


def reflexgrad(**settings):
    return AgentEntry(name="reflexgrad", settings={"k": 3, "m": 5} | settings)


@pytest.mark.parametrize(
    ("per_thousand", "synergy"), [((463, 530, 694, 881), "+12.0"), ((351, 425, 612, 754), "+6.8")]
)
def test_synergy_gives_the_papers_figures_from_its_success_rates(tmp_path, per_thousand, synergy):
    players = dict(zip(ABLATION, map(first, per_thousand), strict=True))
    report = build_report(write_run(tmp_path, players, tasks=1000))
    assert column(report, "synergy", "Synergy") == [synergy]


def test_a_report_gives_the_papers_t_from_seeds_with_its_means_and_deviations(tmp_path):
    # Of 1,000 tasks: two seeds are 1.5 deviations above the mean, two below, and six on it.
    offsets = [1.5, 1.5, -1.5, -1.5, *[0] * 6]
    players = {
        "reflexgrad": lambda task, seed, _: task < 754 + 22 * offsets[seed],
        "lats": lambda task, seed, _: task < 727 + 20 * offsets[seed],
    }
    report = build_report(write_run(tmp_path, players, tasks=1000, seeds=range(10)))
    assert column(report, "success", "Over seeds") == ["75.4 ± 2.2", "72.7 ± 2.0"]
    assert column(report, "tests", "Welch t") == ["2.87"]
    assert column(report, "tests", "Welch p") == ["0.010"]


def test_ablations_are_known_by_their_settings_and_must_match_in_the_rest(tmp_path):
    players = {"zero-shot": first(1), "a": first(2), "b": first(3), "c": first(9)}
    entries = {"a": reflexgrad(slow=False), "b": reflexgrad(fast=False), "c": reflexgrad()}
    report = build_report(write_run(tmp_path / "same", players, entries=entries))
    assert column(report, "ablation", "Gain") == ["", "+10.0", "+20.0", "+80.0"]
    assert column(report, "ablation", "Recovery gate") == ["none", "none", "stall", "stall"]
    assert column(report, "synergy", "Synergy") == ["+50.0"]
    entries["c"] = reflexgrad(k=5)
    other = write_run(tmp_path / "other", players, entries=entries)
    assert "synergy" not in build_report(other).tables


def test_identical_seeds_give_no_welch_test_and_the_paired_test_stands(tmp_path):
    report = build_report(write_run(tmp_path, {"a": first(9), "b": first(1)}, seeds=range(10)))
    assert "Welch p" not in report.tables["tests"].columns
    assert column(report, "comparisons", "Paired p") == ["0.008"]
    assert column(report, "comparisons", "Verdict") == ["better"]


def test_the_verdict_is_corrected_for_several_comparisons(tmp_path):
    report = build_report(write_run(tmp_path, {"a": first(2), "b": first(8), "c": first(2)}))
    assert column(report, "tests", "Uncorrected p") == ["0.031", "1.000"]
    assert column(report, "comparisons", "Verdict") == ["no clear difference"] * 2


@pytest.mark.parametrize(
    ("tasks", "rivals", "answer"),
    [
        (1, 1, "Too few tasks to tell"),
        (5, 1, "Too few tasks to tell"),
        (6, 1, "Better than rival-0"),
        (6, 2, "Too few tasks to tell"),
        (7, 2, "Better than 2 of 2 others"),
    ],
)
def test_a_test_that_no_result_could_pass_says_so(tmp_path, tasks, rivals, answer):
    players = {"mine": first(tasks)} | {f"rival-{n}": first(0) for n in range(rivals)}
    report = build_report(write_run(tmp_path, players, tasks=tasks, seeds=range(10)))
    ((_, standing, _, _),) = report.answers.values()
    assert standing.short == answer


@pytest.mark.parametrize(("won", "named"), [(1, False), (2, True)])
def test_a_weakest_category_is_named_only_if_there_is_one(tmp_path, won, named):
    players = {"react": lambda task, *_: {"trials": [trial(task < won)], "category": str(task)}}
    ((*_, failure),) = build_report(write_run(tmp_path, players, tasks=3)).answers.values()
    assert ("weakest category" in failure.detail) == named


def test_the_cost_is_set_beside_the_best_rivals(tmp_path):
    players = {"react": first(1), "tot": lambda *_: trial(True, calls=105), "lats": first(0)}
    ((_, _, cost, _),) = build_report(write_run(tmp_path, players)).answers.values()
    assert cost.short == "1.0 calls a task"
    assert cost.detail.startswith("Against 105.0 for tot, the best")


def test_the_gain_is_compared_across_two_models(tmp_path):
    runs = [
        write_run(tmp_path / model, {"reflexgrad": first(n), "zero-shot": first(1)}, model=model)
        for model, n in [("large", 9), ("small", 3)]
    ]
    (row,) = build_report(runs).tables["models"].rows
    cells = [str(row[name]) for name in ("Gain", "Gain there", "Difference", "Paired p")]
    assert cells == ["+80.0", "+20.0", "+60.0", "0.031"]


def test_each_sweep_holds_the_agents_that_differ_in_its_setting_alone(tmp_path):
    entries = {"k5": reflexgrad(k=5), "k2": reflexgrad(k=2), "m7": reflexgrad(m=7)}
    entries["base"] = reflexgrad()
    report = build_report(write_run(tmp_path, dict.fromkeys(entries, first(3)), entries=entries))
    assert column(report, "sweeps", "Agent") == ["k2", "base", "k5", "base", "m7"]
    assert column(report, "sweeps", "Value") == ["2", "3", "5", "5", "7"]


def test_step_budgets_show_what_each_adds(tmp_path):
    players = {"react": lambda task, seed, limit: task < {5: 2, 10: 6, 15: 7}[limit]}
    report = build_report(write_run(tmp_path, players, max_steps=[15, 5, 10]))
    assert column(report, "budgets", "Gain") == ["", "+40.0", "+10.0"]


def test_success_against_steps_adds_up_the_wins(tmp_path):
    players = {"react": lambda task, *_: trial(task < 3, steps("abcd"[: task + 1]))}
    report = build_report(write_run(tmp_path, players, tasks=4, max_steps=[4]))
    points = find_plot(report.study, "steps").panels[""]["react"]
    assert [point.y for point in points] == [0, 25, 50, 75, 75]


def test_success_within_fewer_steps_is_that_of_a_run_with_that_limit(tmp_path):
    def needing_its_number_of_steps(task, seed, limit):
        return trial(task + seed < limit, steps("a" * min(task + seed + 1, limit)))

    def run(limit):
        players = {"react": needing_its_number_of_steps}
        return write_run(tmp_path / str(limit), players, tasks=20, seeds=[0, 1], max_steps=[limit])

    long, short = run(15), build_report(run(7))
    assert column(build_report(long), "within", "Won") == ["9", "19"]
    report = build_report(long, tables=["within:7"])
    for name in ("Success %", "95% interval"):
        assert column(report, "within:7", name) == column(short, "success", name)
    with pytest.raises(ValueError, match="step limit of at least 16"):
        build_report(long, tables=["within:16"])


@pytest.mark.parametrize(("other", "shown"), [("zero-shot", True), ("random", False)])
def test_a_note_speaks_only_of_columns_that_are_shown(tmp_path, other, shown):
    table = build_report(write_run(tmp_path, {"react": first(5), other: first(1)})).tables[
        "compute"
    ]
    assert ("Calls per point" in table.columns, "per point" in table.note) == (shown, shown)


def test_categories_and_later_trials_stand_apart(tmp_path):
    def play(task, seed, limit):
        trials = [trial(True)] if task < 2 else [trial(), trial(task < 7)]
        return {"trials": trials, "category": "easy" if task < 4 else "hard"}

    report = build_report(write_run(tmp_path, {"reflexion": play}))
    assert column(report, "success", "Success %") == ["20.0"]
    assert report.tables["trials"].text()[1] == ["reflexion", "20.0", "70.0"]
    assert column(report, "categories", "easy (4)") == ["50.0"]
    assert column(report, "compute", "Calls") == ["1.0"]
    assert column(report, "compute", "Calls, all trials") == ["1.8"]


def test_calls_per_point_are_the_extra_calls_over_the_gain(tmp_path):
    players = {
        "reflexgrad": lambda task, *_: trial(task < 7, calls=66),
        "zero-shot": lambda task, *_: trial(task < 3, calls=10),
        "tot": lambda task, *_: trial(task < 3, calls=100),
    }
    report = build_report(write_run(tmp_path, players))
    assert column(report, "compute", "Calls per point") == ["1.40", "", ""]


def test_one_unknown_cost_leaves_the_sum_unknown(tmp_path):
    def spending(costs):
        usage = [{"actor": Usage(calls=1, input_tokens=100, cost=cost)} for cost in costs]
        return lambda task, *_: {"trials": [trial()], "usage": usage[task]}

    players = {"a": spending([0.5, 0.25]), "b": spending([0.5, None]), "unmetered": first(1)}
    report = build_report(write_run(tmp_path, players, tasks=2))
    assert column(report, "tokens", "USD a task") == ["0.3750", "unknown", "unknown"]
    assert column(report, "tokens", "Input") == ["100", "100", "unknown"]


def test_a_users_agent_with_no_calls_in_format_1_is_not_called_free(tmp_path):
    players = dict.fromkeys(["my:Agent", "random"], lambda *_: trial(calls=0))
    arms = build_report(write_run(tmp_path, players, format=1)).study.arms
    assert [arm.usage.cost for arm in arms] == [None, 0]


def test_a_privileged_agent_is_marked_wherever_it_stands(tmp_path):
    players = {"react": first(3), "lats": lambda *_: {"trials": [trial()], "privileged": True}}
    report = build_report(write_run(tmp_path, players))
    assert column(report, "comparisons", "Against") == ["lats†"]
    for table in report.tables.values():
        assert all("lats" not in row for row in table.text())
        assert "† Privileged" in table.note


@pytest.mark.parametrize(
    ("threshold", "wrong", "suits"), [(4, "2", "no: evaluator errs"), (7, "0", "yes")]
)
def test_routing_and_the_evaluator_by_the_agents_own_threshold(tmp_path, threshold, wrong, suits):
    played = steps("aXYabZ", [8, 1, 4, 6, None, None])
    for number, mode in enumerate(["FAST", "FAST", "FAST", "SLOW", "COOL", None]):
        played[number].mode, played[number].policy_tokens = mode, 100 + 10 * number
    fields = {"step": 4, "scores": [1], "diagnosis": "", "lesson": "", "plan": []}
    recoveries = [Recovery(**fields, outcome=outcome) for outcome in ("verified", "unknown")]
    players = {"mine": lambda *_: trial(steps=played, recoveries=recoveries)}
    entries = {"mine": reflexgrad(threshold=threshold)}
    report = build_report(write_run(tmp_path, players, tasks=1, entries=entries))
    rows = {name: table.text()[1][1:] for name, table in report.tables.items()}
    assert rows["modes"] == ["5", "60.0", "20.0", "20.0", "20.0"]
    assert rows["recoveries"] == ["2", "1", "0", "1", "50.0", "1", "0.0"]
    assert rows["policy"] == ["100", "140", "150"]
    assert rows["stalls"] == ["6", "50.0", "66.7", "0.00"]
    assert rows["evaluator"][:3] == ["4", "3", wrong]
    assert rows["checklist"][-1] == suits


@pytest.mark.parametrize(("stalling", "suits"), [(1, "no: few stalls"), (2, "stalls yes")])
def test_the_checklist_needs_a_stall_in_a_tenth_of_the_losses(tmp_path, stalling, suits):
    players = {"react": lambda task, *_: trial(steps=steps("XYZ" if task < stalling else "XYa"))}
    report = build_report(write_run(tmp_path, players, tasks=20))
    assert column(report, "checklist", "Routing suits")[0].startswith(suits)


def test_a_table_appears_only_when_the_run_holds_its_data(tmp_path):
    report = build_report(write_run(tmp_path, {"oracle": lambda *_: trial(True, calls=0)}))
    assert list(report.tables) == ["success", "compute", "within", "stalls"]


def test_unknown_calls_and_cost_are_never_zero(tmp_path):
    players = {"my:Agent": lambda *_: trial(True, calls=None), "zero-shot": first(1)}
    report = build_report(write_run(tmp_path, players))
    assert column(report, "compute", "Calls") == ["unknown", "1.0"]
    assert column(report, "tokens", "USD in all")[0] == "unknown"
    assert "Calls per point" not in report.tables["compute"].columns
    assert next(iter(report.answers.values()))[2].short == "Unknown"
    assert find_plot(report.study, "calls").names == ["zero-shot"]


def test_the_models_of_one_run_are_compared_agent_by_agent(tmp_path):
    players = {
        "react": lambda task, *_, model: task < {"large": 9, "small": 2}[model],
        "random": first(1),
    }
    models = {name: ModelEntry(name=name) for name in ("large", "small")}
    entries = {"random": AgentEntry(name="random", uses_model=False)}
    report = build_report(write_run(tmp_path, players, models=models, entries=entries))
    assert column(report, "success", "Setup") == ["large", "large", "small"]
    (row,) = report.tables["between-models"].rows
    names = ("Setup", "Agent", "Against", "Rescued", "Harmed", "Difference", "Paired p", "Verdict")
    cells = ["large", "react", "small", "7", "0", "+70.0", "0.016", "better"]
    assert [str(row[name]) for name in names] == cells


def test_each_line_of_a_sweep_names_what_sets_it_apart(tmp_path):
    entries = {
        f"reflexgrad{k}{rest}": reflexgrad(k=5 if k else 3, gate="random" if rest else "stall")
        for k in ("", " k=5")
        for rest in ("", " gate=random")
    }
    report = build_report(write_run(tmp_path, dict.fromkeys(entries, first(3)), entries=entries))
    assert find_plot(report.study, "sweep:k").names == ["reflexgrad", "reflexgrad gate=random"]


def test_the_largest_policy_comes_after_every_step_column(tmp_path):
    def lasting(length):
        played = [step.model_copy(update={"policy_tokens": 9}) for step in steps("a" * length)]
        return lambda *_: trial(steps=played)

    run = write_run(tmp_path, {"short": lasting(2), "long": lasting(10)})
    report = build_report(run, tables=["policy"])
    assert report.tables["policy"].columns == ["Agent", "Step 1", "Step 5", "Step 10", "Largest"]
    assert '"Step 1","Step 5","Step 10","Largest"' in to_csv(report)


def test_agents_that_win_nothing_are_told_apart_by_progress(tmp_path):
    def reaching(share):
        return lambda task, *_: {"trials": [trial()], "progress": share + task / 100}

    report = build_report(write_run(tmp_path, {"react": reaching(0.2), "tot": reaching(0.5)}))
    assert column(report, "success", "Progress %") == ["24.5", "54.5"]
    assert report.tables["progress"].text()[1][3:6] == ["24.5", "54.5", "-30.0"]
    assert column(report, "progress", "Paired p") == ["0.002"]
    assert next(iter(report.answers.values()))[0].short == "tot"


def test_the_first_answer_names_the_best_agent_that_is_not_privileged(tmp_path):
    players = {"reflexgrad": first(2), "react": first(6), "tot": first(4)}
    players["oracle"] = lambda *_: {"trials": [trial(True)], "privileged": True}
    ((best, *_),) = build_report(write_run(tmp_path, players)).answers.values()
    assert (best.short, best.detail[:34]) == ("react", "60.0% success. Next: tot, at 40.0%")


def test_many_unreadable_replies_or_commands_not_on_offer_get_a_notice(tmp_path):
    off = [step.model_copy(update={"on_offer": False}) for step in steps("ab")]
    players = {
        "garbled": lambda *_: {"trials": [trial()], "unreadable": 1},
        "inventive": lambda *_: trial(steps=off),
        "sound": first(3),
    }
    garbled, inventive = build_report(write_run(tmp_path, players)).notices
    assert garbled.startswith("garbled: 10 of 10 replies were unreadable")
    assert inventive.startswith("inventive: 20 of 20 commands were not on offer")
