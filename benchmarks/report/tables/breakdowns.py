"""Wins by step, trial and category, and losses by cause."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from reflexgrad_benchmarks.analysis.stalls import LOOP_LENGTH
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.cells import heading, number, share
from reflexgrad_benchmarks.report.table import Cell, Row, TableMaker
from reflexgrad_benchmarks.report.tables.success import won_cells
from reflexgrad_gym.errors import UsageError

USUAL_STEPS = (5, 10, 15, 30, 50, 100)
STALLED = "A step is stalled if the game refused it, or if it repeats a command and its reply."


@TableMaker(
    "within",
    "Success within fewer steps",
    "Counted from the episodes of the full step limit. An agent that paces itself by the limit "
    "may do otherwise under a lower one.",
)
def within(study: Study, asked: str = "") -> Iterator[Row]:
    if asked and all(setup.max_steps < int(asked) for setup in study.by_setup):
        raise UsageError(f"The table 'within:{asked}' needs a step limit of at least {asked}.")
    for arm in study.arms:
        limit = arm.setup.max_steps
        for steps in [int(asked)] if asked else [it for it in USUAL_STEPS if it < limit]:
            if steps <= limit:
                row = heading(arm) | {"Within steps": steps, "Episodes": len(arm.episodes)}
                yield row | won_cells(arm.wins_within(steps))


@TableMaker(
    "trials",
    "Success by trial",
    "Percent won by the end of each trial. Each trial has the full step limit, so only the first "
    "can be set beside other agents.",
)
def trials(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        if (most := max(len(episode.all_wins) for episode in arm.episodes.values())) > 1:
            rates = {f"Trial {n}": number(arm.success_by_trial(n)) for n in range(1, most + 1)}
            yield heading(arm) | rates


@TableMaker(
    "categories",
    "Success by category",
    "Percent won. Each heading gives its number of tasks; the plot and the CSV have intervals.",
)
def categories(study: Study) -> Iterator[Row]:
    for arms in study.by_setup.values():
        kinds = {task: e.category for arm in arms for (task, _), e in arm.episodes.items()}
        sizes = Counter(sorted(kinds.values()))
        for arm in arms if len(sizes) > 1 else ():
            row = heading(arm) | {f"{kind} ({size})": None for kind, size in sizes.items()}
            played = Counter(map(kinds.get, arm.wins))
            for kind, rate in arm.category_rates.items():
                value, low, high = (100 * figure for figure in rate)
                text = f"{value:.1f}" + (f" ({played[kind]})" if played[kind] < sizes[kind] else "")
                row[f"{kind} ({sizes[kind]})"] = Cell(text, {"": value, " low": low, " high": high})
            yield row


@TableMaker(
    "failures",
    "Failures by cause",
    "A loss at the step limit is judged by the steps after the env's progress peaked, or by all if "
    "it reports none. The agent was stuck if half of them stalled, or their whole last third. "
    + STALLED,
)
def failures(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        for cause, losses in arm.causes.most_common():
            lost = [episode for episode in arm.episodes.values() if episode.cause == cause]
            stalled = sum(episode.counts.stalled for episode in lost)
            progress = [episode.progress for episode in lost if episode.progress is not None]
            yield heading(arm, outcome=cause) | {
                "Cause": cause,
                "Losses": losses,
                "% of losses": share(losses, arm.causes.total()),
                "Stalled steps %": share(stalled, sum(episode.steps for episode in lost)),
                "Progress %": number(100 * fmean(progress)) if progress else None,
            }


@TableMaker(
    "stalls",
    "Stalled steps and loops",
    f"{STALLED} A loop is {LOOP_LENGTH} or more such repeats in a row.",
    {
        "Not on offer %": "Not on offer: commands that were not among the admissible ones.",
        "Translated": "Translated: commands that the harness put into the game's own wording.",
    },
)
def stalls(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        counts, episodes = arm.counts, arm.episodes.values()
        steps = sum(episode.steps for episode in episodes)
        yield heading(arm) | {
            "Steps": steps,
            "Refused %": share(counts.refused, steps),
            "Not on offer %": share(counts.not_on_offer, counts.with_offer),
            "Stalled %": share(counts.stalled, steps),
            "Loops an episode": number(counts.loops / len(episodes), ".2f"),
            "Translated": counts.translated or None,
            "Unreadable replies": sum(episode.unreadable for episode in episodes) or None,
        }
