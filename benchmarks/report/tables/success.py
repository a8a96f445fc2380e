"""Success: overall, and by step, category and trial."""

from collections import Counter

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.figures import mean_progress, success_by_trial
from reflexgrad_benchmarks.analysis.paper import published_success
from reflexgrad_benchmarks.analysis.statistics import TaskResults, mean_of_tasks, success_rate
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.table import Number, Row, Spread, Table, Uncertain
from reflexgrad_benchmarks.report.tables.cells import heading, optional, rate_cells

USUAL_STEPS = (5, 10, 15, 30, 50, 100)
PROGRESS = "Progress: how much of the task was done at the end, as the env measures it."


def success_table(study: Study) -> Table:
    rows = [
        heading(arm)
        | {"Tasks": len(arm.wins), "Episodes": len(arm.episodes)}
        | rate_cells(arm.rate)
        | {"Over seeds": (seeds := arm.over_seeds) and Spread(seeds.mean, seeds.deviation)}
        | {"Progress %": optional(mean_progress(arm)), "Published": published_success(arm)}
        for arm in study.arms
    ]
    notes = {
        "Over seeds": "Over seeds: the mean ± sample deviation of the finished seeds.",
        "Progress %": PROGRESS,
        "Published": "Published: the ReflexGrad paper's figure for this setup, not ours.",
    }
    explanation = "First trials only. The interval takes the task as its unit."
    return Table("success", "Success", rows, explanation, notes)


def shared_table(study: Study) -> Table:
    rows = []
    for arms in study.by_setup.values():
        shared = study.shared_tasks(arms[0].setup)
        if not shared or all(len(arm.wins) == len(shared) for arm in arms):
            continue
        for arm in arms:
            progress = arm.progress and {task: arm.progress[task] for task in shared}
            wins = {task: arm.wins[task] for task in shared}
            episodes = sum(map(len, wins.values()))
            rows.append(
                heading(arm)
                | {"Tasks": len(shared), "Episodes": episodes if episodes > len(shared) else None}
                | _won_cells(wins)
                | {"Progress %": Number(100 * mean_of_tasks(progress)) if progress else None}
            )
    explanation = "Only the tasks that every agent played."
    return Table("shared", "Success on shared tasks", rows, explanation, {"Progress %": PROGRESS})


def within_table(study: Study, steps: int | None = None) -> Table:
    """Success within `steps`, or within each of the usual numbers that is below the step limit."""
    rows = []
    for arm in study.arms:
        limit = arm.setup.max_steps
        numbers = [steps] if steps else [number for number in USUAL_STEPS if number < limit]
        for number in (number for number in numbers if number <= limit):
            rows.append(
                heading(arm)
                | {"Within steps": number, "Episodes": len(arm.episodes)}
                | _won_cells(_wins_within(arm, number))
            )
    return Table(
        f"within:{steps}" if steps else "within",
        "Success within fewer steps",
        rows,
        "Counted from the episodes of the full step limit. An agent that paces itself by the limit "
        "may do otherwise under a lower one.",
    )


def _won_cells(wins: TaskResults) -> Row:
    won = int(sum(sum(seeds.values()) for seeds in wins.values()))
    return {"Won": won, **rate_cells(success_rate(wins))}


def _wins_within(arm: Arm, steps: int) -> TaskResults:
    return arm.results(lambda episode: episode.success and episode.steps <= steps)


def categories_table(study: Study) -> Table:
    rows = []
    for arms in study.by_setup.values():
        kinds = {task: e.category for arm in arms for (task, _), e in arm.episodes.items()}
        tasks = Counter(kinds.values())
        for arm in arms if len(tasks) > 1 else ():
            rates: Row = {f"{category} ({tasks[category]})": None for category in sorted(tasks)}
            for category, (value, low, high) in arm.category_rates.items():
                cell = Uncertain(100 * value, low=100 * low, high=100 * high)
                rates[f"{category} ({tasks[category]})"] = cell
            rows.append(heading(arm) | rates)
    return Table(
        "categories",
        "Success by category",
        rows,
        "Percent won. Each heading gives its number of tasks; the plot and the CSV have intervals.",
    )


def trials_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        most = max(len(episode.all_wins) for episode in arm.episodes.values())
        if most > 1:
            rates = {f"Trial {n}": Number(success_by_trial(arm, n)) for n in range(1, most + 1)}
            rows.append(heading(arm) | rates)
    return Table(
        "trials",
        "Success by trial",
        rows,
        "Percent won by the end of each trial. Each trial has the full step limit, so only the "
        "first can be set beside other agents.",
    )
