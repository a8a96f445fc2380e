"""Every plot as data, by its id. `drawing` turns one into a figure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean
from typing import Literal, NamedTuple

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.setups import Setup
from reflexgrad_benchmarks.analysis.statistics import Estimate
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.cells import name
from reflexgrad_gym.errors import UsageError


class Point(NamedTuple):
    """`interval` is the 95% interval of `y`."""

    x: float | str
    y: float
    interval: tuple[float, float] | None = None


Series = Mapping[str, Sequence[Point]]
"""Points by agent."""


@dataclass
class Plot:
    """`panels` is keyed by title. `setup` is None for a plot that spans setups."""

    id: str
    title: str
    kind: Literal["dots", "lines", "stairs", "grid"]
    x_label: str
    panels: Mapping[str, Series]
    y_label: str = "Success %"
    setup: Setup | None = None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for series in self.panels.values() for name in series))


def make_plots(study: Study) -> list[Plot]:
    """Those that the runs have data for: first across setups, then for each."""
    plots = [_faults(study), _budgets(study)]
    for setup, arms in study.by_setup.items():
        own = [_steps(arms), _calls(arms), *_sweeps(study, setup), _categories(arms), _policy(arms)]
        plots += [replace(plot, setup=setup) for plot in own]
    return [plot for plot in plots if plot.names]


def find_plot(study: Study, id: str) -> Plot:
    """With several setups, it has a panel for each."""
    plots = make_plots(study)
    found = [plot for plot in plots if plot.id == id]
    if not found:
        others = ", ".join(dict.fromkeys(plot.id for plot in plots))
        raise UsageError(f"These runs give no plot {id!r}, only: {others}.")
    if len(found) == 1:
        return found[0]
    panels = {str(plot.setup and plot.setup.label): plot.panels[""] for plot in found}
    return replace(found[0], panels=panels, setup=None)


def _point(x: float | str, rate: Estimate) -> Point:
    return Point(x, 100 * rate.value, (100 * rate.low, 100 * rate.high))


def _steps(arms: Sequence[Arm]) -> Plot:
    series = {}
    for arm in arms:
        added = defaultdict(float, {0: 0.0, arm.setup.max_steps: 0.0})
        for (task, _), episode in arm.episodes.items():
            if episode.success:
                added[episode.steps] += 100 / len(arm.wins[task]) / len(arm.wins)
        steps = sorted(added)
        series[name(arm).text] = list(map(Point, steps, accumulate(added[n] for n in steps)))
    x_label = "Won within this many steps"
    return Plot("steps", "Success against steps", "stairs", x_label, {"": series})


def _calls(arms: Sequence[Arm]) -> Plot:
    known = {arm: calls for arm in arms if (calls := arm.calls) is not None}
    series = {name(arm).text: [_point(calls, arm.rate)] for arm, calls in known.items()}
    note = " (agents with unknown calls are left out)" if len(known) < len(arms) else ""
    panels = {"": series if any(known.values()) else {}}
    return Plot("calls", "Success against calls", "dots", f"Calls a task{note}", panels)


def _sweeps(study: Study, setup: Setup) -> Iterator[Plot]:
    by_setting: dict[str, dict[str, list[Point]]] = defaultdict(dict)
    for setting, swept in study.sweeps:
        if swept[0].setup is not setup:
            continue
        # What is left of the labels without the setting tells this line from the others.
        rests = (
            " ".join(word for word in arm.label.split() if not word.startswith(f"{setting}="))
            for arm in swept
        )
        points = [_point(arm.settings[setting], arm.rate) for arm in swept]
        by_setting[setting][" / ".join(dict.fromkeys(rests))] = points
    for setting, series in by_setting.items():
        yield Plot(f"sweep:{setting}", f"Sweep of {setting}", "lines", setting, {"": series})


def _categories(arms: Sequence[Arm]) -> Plot:
    series = {
        name(arm).text: [_point(*item) for item in arm.category_rates.items()]
        for arm in arms
        if any(len(other.category_rates) > 1 for other in arms)
    }
    return Plot("categories", "Success % by category", "grid", "Category", {"": series})


def _policy(arms: Sequence[Arm]) -> Plot:
    series = {
        name(arm).text: [Point(step, fmean(tokens)) for step, tokens in sizes.items()]
        for arm in arms
        if (sizes := arm.policy_sizes)
    }
    return Plot("policy", "Policy size by step", "stairs", "Step", {"": series}, "Tokens")


def _faults(study: Study) -> Plot:
    panels: dict[str, dict[str, list[Point]]] = defaultdict(dict)
    for arms in study.across_faults if study.has_faults else ():
        worst = max(arms, key=lambda arm: arm.unfinished)
        points = [_point(arm.setup.fault, arm.rate) for arm in arms]
        panels[worst.setup.label_without_fault or ""][name(worst).text] = points
    return Plot("faults", "Success % by fault", "grid", "Fault", panels)


def _budgets(study: Study) -> Plot:
    panels: dict[str, dict[str, list[Point]]] = defaultdict(dict)
    for arms in study.budgets:
        # The other conditions are what all its setups' labels have in common.
        first, second = (str(arm.setup.label).split(", ") for arm in arms[:2])
        others = ", ".join(words for words in first if words in second)
        worst = max(arms, key=lambda arm: arm.unfinished)
        panels[others][name(worst).text] = [_point(a.setup.max_steps, a.rate) for a in arms]
    return Plot("budgets", "Success against the step limit", "lines", "Step limit", panels)
