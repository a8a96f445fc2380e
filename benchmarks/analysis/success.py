"""Success: overall, and by step, category and trial."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.published import published_success
from reflexgrad_benchmarks.analysis.statistics import Estimate, success_rate
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.table import (
    Number,
    Plot,
    Point,
    Range,
    Row,
    Spread,
    Table,
    Uncertain,
)

USUAL_STEPS = (5, 10, 15, 30, 50, 100)


def rate_cells(rate: Estimate) -> Row:
    return {
        "Success %": Number(100 * rate.value),
        "95% interval": Range(100 * rate.low, 100 * rate.high),
    }


def rate_point(x: float | str, rate: Estimate) -> Point:
    return Point(x, 100 * rate.value, (100 * rate.low, 100 * rate.high))


def success_table(study: Study) -> Table:
    rows = [
        arm.heading
        | {"Tasks": len(arm.wins), "Episodes": len(arm.episodes)}
        | rate_cells(arm.rate)
        | {"Over seeds": (seeds := arm.over_seeds) and Spread(seeds.mean, seeds.deviation)}
        | {"Published": published_success(arm)}
        for arm in study.arms
    ]
    return Table(
        "success",
        "Success",
        rows,
        "First trials only. The interval takes the task as its unit.",
        {
            "Over seeds": "Over seeds: the mean ± sample deviation of the finished seeds.",
            "Published": "Published: the ReflexGrad paper's figure for this setup, not ours.",
        },
    )


def within_table(study: Study, steps: int | None = None) -> Table:
    """Success within `steps`, or within each of the usual numbers that is below the step limit."""
    rows = []
    for arm in study.arms:
        limit = arm.setup.max_steps
        numbers = [steps] if steps else [number for number in USUAL_STEPS if number < limit]
        for number in (number for number in numbers if number <= limit):
            wins = arm.wins_within(number)
            won = sum(sum(seeds.values()) for seeds in wins.values())
            rows.append(
                arm.heading
                | {"Within steps": number, "Episodes": len(arm.episodes), "Won": won}
                | rate_cells(success_rate(wins))
            )
    return Table(
        f"within:{steps}" if steps else "within",
        "Success within fewer steps",
        rows,
        "Counted from the episodes of the full step limit. An agent that paces itself by the limit "
        "may do otherwise under a lower one.",
    )


def steps_plot(arms: Sequence[Arm]) -> Plot:
    series = {str(arm.name): _won_within(arm) for arm in arms}
    return Plot("Success against steps", "stairs", "Won within this many steps", series)


def _won_within(arm: Arm) -> list[Point]:
    added = defaultdict(float, {0: 0.0, arm.setup.max_steps: 0.0})
    for (task, _), episode in arm.episodes.items():
        if episode.success:
            added[episode.steps] += 100 / len(arm.wins[task]) / len(arm.wins)
    steps = sorted(added)
    return list(map(Point, steps, accumulate(added[step] for step in steps)))


def categories_table(study: Study) -> Table:
    rows = []
    for arms in map(_with_categories, study.by_setup.values()):
        kinds = {e.task: e.category for arm in arms for e in arm.episodes.values()}
        tasks = Counter(kinds.values())
        for arm in arms:
            rates = {
                f"{category} ({tasks[category]})": Uncertain(
                    100 * v, low=100 * low, high=100 * high
                )
                for category, (v, low, high) in arm.category_rates.items()
            }
            rows.append(arm.heading | rates)
    return Table(
        "categories",
        "Success by category",
        rows,
        "Percent won. Each heading gives its number of tasks; the plot and the CSV have intervals.",
    )


def categories_plot(arms: Sequence[Arm]) -> Plot:
    series = {
        str(arm.name): [rate_point(*item) for item in arm.category_rates.items()]
        for arm in _with_categories(arms)
    }
    return Plot("Success by category", "grid", "Category", series)


def _with_categories(arms: Sequence[Arm]) -> list[Arm]:
    return [arm for arm in arms if len(arm.category_rates) > 1]


def trials_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        most = max(len(episode.trials) for episode in arm.episodes.values())
        if most > 1:
            rates = {f"Trial {trial}": _won_by_trial(arm, trial) for trial in range(1, most + 1)}
            rows.append(arm.heading | rates)
    return Table(
        "trials",
        "Success by trial",
        rows,
        "Percent won by the end of each trial. Each trial has the full step limit, so only the "
        "first can be set beside other agents.",
    )


def _won_by_trial(arm: Arm, trials: int) -> Number:
    won = defaultdict(list)
    for (task, _), episode in arm.episodes.items():
        won[task].append(any(trial.success for trial in episode.trials[:trials]))
    return Number(100 * fmean(map(fmean, won.values())))
