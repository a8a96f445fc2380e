"""Success of agents that differ in one thing: a process, a setting or the step limit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reflexgrad_benchmarks.analysis.arms import ABLATIONS, Arm
from reflexgrad_benchmarks.analysis.comparisons import gain
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.success import rate_cells, rate_point
from reflexgrad_benchmarks.analysis.table import Plot, Table


def ablation_table(study: Study) -> Table:
    rows = []
    for arms in study.by_setup.values():
        variants = [arm for arm in arms if arm.entry.name in ABLATIONS.values()]
        if len({(arm.method, arm.settings.get("gate")) for arm in variants}) < 2:
            continue
        base = study.baseline(variants[0])
        for arm in [base, *variants] if base else variants:
            slow = arm.method in {"reflexgrad", "reflexion-only"}
            rows.append(
                arm.heading
                | {"Gradients": "yes" if arm.method in {"reflexgrad", "textgrad-only"} else "no"}
                | {"Recovery gate": str(arm.settings.get("gate", "stall")) if slow else "none"}
                | rate_cells(arm.rate)
                | {"Gain": gain(arm, base) if base and arm is not base else None}
            )
    notes = {"Gain": "A gain is in points over zero-shot."}
    return Table("ablation", "Ablation", rows, column_notes=notes)


def sweeps_table(study: Study) -> Table:
    rows = [
        arm.heading
        | {"Setting": setting, "Value": str(arm.settings[setting])}
        | rate_cells(arm.rate)
        for setting, arms in _sweeps(study.arms)
        for arm in arms
    ]
    return Table("sweeps", "Sweeps", rows, "One setting varies, and all the others are equal.")


def sweeps_plots(arms: Sequence[Arm]) -> Iterator[Plot]:
    for setting, swept in _sweeps(arms):
        points = [rate_point(arm.settings[setting], arm.rate) for arm in swept]
        yield Plot(f"Sweep of {setting}", "lines", setting, {swept[0].method: points})


def _sweeps(arms: Sequence[Arm]) -> Iterator[tuple[str, list[Arm]]]:
    """Each set of arms that differ in one numeric setting alone, in its order."""
    groups = defaultdict(list)
    for arm in arms:
        for setting, value in arm.settings.items():
            if type(value) in {int, float}:
                others = repr(sorted((arm.settings | {setting: None}).items()))
                groups[arm.setup, arm.method, setting, others].append(arm)
    for (_, _, setting, _), group in groups.items():
        if len({arm.settings[setting] for arm in group}) > 1:
            yield setting, sorted(group, key=lambda arm: arm.settings[setting])


def budgets_table(study: Study) -> Table:
    rows = [
        arm.heading
        | rate_cells(arm.rate)
        | ({"From steps": before.setup.max_steps, "Gain": gain(arm, before)} if before else {})
        for arms in _budget_series(study)
        for before, arm in zip([None, *arms], arms, strict=False)
    ]
    return Table(
        "budgets",
        "Step budgets",
        rows,
        "Each step limit was played by itself. A gain is in points over the limit before.",
    )


def budgets_plot(study: Study) -> Plot:
    series = {}
    for arms in _budget_series(study):
        setup = arms[0].setup
        others = set().union(*map(setup.differences, study.by_setup)) - {"max_steps"}
        name = ", ".join(filter(None, [str(arms[0].name), setup.describe(others)]))
        series[name] = [rate_point(arm.setup.max_steps, arm.rate) for arm in arms]
    return Plot("Success against the step limit", "lines", "Step limit", series)


def _budget_series(study: Study) -> list[list[Arm]]:
    """Each agent's arms that differ in the step limit alone, in its order."""
    groups: list[list[Arm]] = []
    for arm in sorted(study.arms, key=lambda arm: arm.setup.max_steps):
        for group in groups:
            last = group[-1]
            same = last.entry == arm.entry and (last.label == arm.label or last.run is arm.run)
            if (
                same
                and not last.conflicts(arm)
                and last.setup.differences(arm.setup) == {"max_steps"}
            ):
                group.append(arm)
                break
        else:
            groups.append([arm])
    return [group for group in groups if len(group) > 1]
