"""Recovery from injected faults, judged by the env alone. The variant `all` pools the faults."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.comparisons import between_agents, over_all_faults
from reflexgrad_benchmarks.analysis.statistics import match, merge, paired
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.records import NO_FAULT
from reflexgrad_benchmarks.report.cells import SIGNED, estimate_cells, name, number, p_value, share
from reflexgrad_benchmarks.report.table import Cell, Row, TableMaker
from reflexgrad_benchmarks.report.tables.comparisons import PAIRED_TEST, RESCUED, outcome_cells

ALL_FAULTS = "all faults"
_POOLED_EPISODES = {"setup": "", "event": "fault"}


@TableMaker(
    "faults",
    "Recovery from faults",
    "Judged by the env alone. A fault fires only if the agent gets as far as where it strikes.",
    {
        "Regained %": "Regained: of the episodes in which it fired, those that won back the "
        "progress that it cost.",
        "Steps to regain": "Steps to regain and the oracle's are means over those episodes.",
        "Loss": "Loss: points of success lost against the same agent's clean twin, on the same "
        "tasks and seeds, whether or not the fault fired.",
        "Paired p": f"{PAIRED_TEST}, uncorrected.",
    },
)
def faults(study: Study, only_pooled: str = "") -> Iterator[Row]:
    for group in study.across_faults:
        faulted = [arm for arm in group if arm.setup.fault != NO_FAULT]
        if len(faulted) == 1 or not only_pooled:
            yield from (_recovery_row(study, [arm]) for arm in faulted)
        if len(faulted) > 1:
            yield _recovery_row(study, faulted)


@TableMaker(
    "rescues",
    "Episodes rescued and harmed",
    f"{RESCUED} Both played the same task, seed and fault. Differences are in points. "
    f"{PAIRED_TEST}: a task is one unit, however many faults it is played under. Holm's "
    f"correction is applied apart to clean games, to single faults and to {ALL_FAULTS}.",
)
def rescues(study: Study, only_pooled: str = "") -> Iterator[Row]:
    single, together = between_agents(study) if study.has_faults else [], over_all_faults(study)
    if only_pooled and together:
        single = [it for it in single if it.arms[0].setup.fault == NO_FAULT]
    by_pair: dict[object, list[Row]] = defaultdict(list)
    for comparisons, filters in ((single, {}), (together, _POOLED_EPISODES)):
        for comparison in comparisons:
            first, second = comparison.arms
            row: Row = {
                "Setup": first.setup.label_without_fault,
                "Agent": name(first, rival=second.label, differ="1", **filters),
                "Against": name(second),
                "Fault": ALL_FAULTS if filters else first.setup.fault,
                "Episodes": comparison.test.episodes,
            }
            by_pair[row["Setup"], first.label, second.label].append(row | outcome_cells(comparison))
    return (row for rows in by_pair.values() for row in rows)


def _recovery_row(study: Study, arms: Sequence[Arm]) -> Row:
    """One agent under one fault, or under several together."""
    first, is_pooled, twins = arms[0], len(arms) > 1, study.clean_twins
    episodes = [episode for arm in arms for episode in arm.episodes.values()]
    fired = [episode for episode in episodes if episode.fault_step is not None]
    measured = [it for it in fired if it.progress is not None or it.regain_steps is not None]
    regained = [episode for episode in measured if episode.regain_steps is not None]
    loss = paired(merge(match(twins[arm].wins, arm.wins) for arm in arms if arm in twins))
    return {
        "Setup": first.setup.label_without_fault,
        "Agent": name(first, **_POOLED_EPISODES) if is_pooled else name(first, event="fault"),
        "Fault": ALL_FAULTS if is_pooled else first.setup.fault,
        "Episodes": len(episodes),
        "Fired %": share(len(fired), len(episodes)),
        "Won once fired %": share(sum(episode.success for episode in fired), len(fired)),
        "Regained %": share(len(regained), len(measured)),
        "Steps to regain": _mean([episode.regain_steps for episode in regained]),
        "Oracle's steps": _mean([episode.oracle_regain_steps for episode in regained]),
        **(estimate_cells(loss.difference, "Loss", SIGNED) if loss else {}),
        # One clean episode against several faulted ones is not a symmetric pair.
        "Paired p": p_value(loss.p) if loss and not is_pooled else None,
    }


def _mean(values: Sequence[int | None]) -> Cell | None:
    known = [value for value in values if value is not None]
    return number(fmean(known)) if known and len(known) == len(values) else None
