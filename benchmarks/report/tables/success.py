"""Success rates: on each agent's own tasks, and on those that all played."""

from collections.abc import Iterator

from reflexgrad_benchmarks.analysis.paper import published_success
from reflexgrad_benchmarks.analysis.statistics import TaskResults, mean_of_tasks, success_rate
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.cells import estimate_cells, heading, number
from reflexgrad_benchmarks.report.table import Cell, Row, TableMaker

PROGRESS = "Progress: how much of the task was done at the end, as the env measures it."


@TableMaker(
    "success",
    "Success",
    "First trials only. The interval takes the task as its unit.",
    {
        "Over seeds": "Over seeds: the mean ± sample deviation of the finished seeds.",
        "Progress %": PROGRESS,
        "Published": "Published: the ReflexGrad paper's figure for this setup, not ours.",
    },
)
def success(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        row = heading(arm) | {"Tasks": len(arm.wins), "Episodes": len(arm.episodes)}
        row |= estimate_cells(arm.rate)
        if arm.over_seeds:
            mean, deviation, _ = arm.over_seeds
            text = f"{mean:.1f} ± {deviation:.1f}"
            row["Over seeds"] = Cell(text, {" mean": mean, " deviation": deviation})
        yield row | {"Progress %": _progress(arm.progress), "Published": published_success(arm)}


@TableMaker(
    "shared",
    "Success on shared tasks",
    "Only the tasks that every agent played.",
    {"Progress %": PROGRESS},
)
def shared(study: Study) -> Iterator[Row]:
    for setup, arms in study.by_setup.items():
        tasks = study.shared_tasks(setup)
        for arm in arms if tasks and any(len(arm.wins) > len(tasks) for arm in arms) else ():
            wins = {task: arm.wins[task] for task in tasks}
            episodes = sum(map(len, wins.values()))
            yield heading(arm) | {
                "Tasks": len(tasks),
                "Episodes": episodes if episodes > len(tasks) else None,
                **won_cells(wins),
                "Progress %": _progress(arm.progress and {it: arm.progress[it] for it in tasks}),
            }


def won_cells(wins: TaskResults) -> Row:
    won = int(sum(sum(seeds.values()) for seeds in wins.values()))
    return {"Won": won, **estimate_cells(success_rate(wins))}


def _progress(results: TaskResults) -> Cell | None:
    return number(100 * mean_of_tasks(results)) if results else None
