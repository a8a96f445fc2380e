"""Paired tests: of the agent in focus against the others, and between models."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from reflexgrad_benchmarks.analysis import comparisons
from reflexgrad_benchmarks.analysis.comparisons import Comparison
from reflexgrad_benchmarks.analysis.statistics import ALPHA, Welch, match, welch
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.records import NO_FAULT
from reflexgrad_benchmarks.report import cells
from reflexgrad_benchmarks.report.cells import SIGNED, comparison_cells, heading, number, p_value
from reflexgrad_benchmarks.report.table import Row, TableMaker
from reflexgrad_benchmarks.report.tables.success import PROGRESS

RESCUED = "Rescued: episodes that the agent won and the other lost. Harmed: the reverse."
PAIRED_TEST = "p is from an exact permutation test over tasks"
HOLM = f"{PAIRED_TEST}, with Holm's correction for all the rows. A verdict needs p < {ALPHA}."


@TableMaker(
    "comparisons",
    "Paired comparisons",
    "Differences are in points, on the tasks and seeds that both agents played. "
    f"{RESCUED} {HOLM} The intervals are not corrected.",
)
def between_agents(study: Study) -> Iterator[Row | str]:
    family = comparisons.between_agents(study)
    yield from (_pair(comparison) | outcome_cells(comparison) for comparison in family)
    yield from _note_on_faults(family)


@TableMaker(
    "progress",
    "Paired comparisons of progress",
    f"{PROGRESS} Means on the tasks and seeds that both played. {HOLM}",
)
def progress(study: Study) -> Iterator[Row | str]:
    for comparison in (family := comparisons.in_progress(study)):
        matched = match(*(arm.progress for arm in comparison.arms))
        own = 100 * fmean([fmean([pair[0] for pair in pairs]) for pairs in matched.values()])
        yield _pair(comparison, differ="") | {
            "Tasks": comparison.test.tasks,
            "Progress %": number(own),
            "The other's %": number(own - 100 * comparison.test.difference.value, "z.1f"),
            **comparison_cells(comparison),
            "Verdict": comparison.verdict,
        }
    yield from _note_on_faults(family)


@TableMaker(
    "tests",
    "The tests in detail",
    "Ahead and Behind count tasks. No p here is corrected.",
    {
        "Welch p": "Welch's test, the paper's, compares the means of finished seeds: it speaks of "
        "these very tasks only, and needs both agents' results to vary with the seed."
    },
)
def tests(study: Study) -> Iterator[Row]:
    for comparison in comparisons.between_agents(study):
        (first, second), test, *_ = comparison
        row = _pair(comparison) | {"Tasks": test.tasks, "Ahead": test.ahead, "Behind": test.behind}
        seeds = welch(first.over_seeds, second.over_seeds) if first.tasks == second.tasks else None
        yield row | {"Uncorrected p": p_value(test.p)} | _welch_cells(seeds)


@TableMaker(
    "between-models",
    "Paired comparisons of models",
    f"Each agent against itself with another model, in points. {RESCUED} {HOLM}",
)
def between_models(study: Study) -> Iterator[Row]:
    for comparison in comparisons.between_models(study):
        first, second = comparison.arms
        row = heading(first, rival=f"setup:{second.setup.label}", differ="1")
        yield row | {"Against": second.setup.label} | outcome_cells(comparison)


@TableMaker(
    "models",
    "The gain on two models",
    "Each gain is over zero-shot with the same model, in points. The paired p has Holm's "
    "correction.",
    {"Welch p": "Welch's test is on each seed's gain, uncorrected."},
)
def gains_between_models(study: Study) -> Iterator[Row]:
    for comparison in comparisons.gains_between_models(study):
        first, second_base, second, first_base = comparison.arms
        yield heading(first) | {
            "Gain": number(study.gain(first, first_base), SIGNED),
            "Other setup": second.setup.label,
            "Gain there": number(study.gain(second, second_base), SIGNED),
            **comparison_cells(comparison),
            **_welch_cells(comparisons.welch_of_gains(comparison)),
        }


def outcome_cells(comparison: Comparison) -> Row:
    test = comparison.test
    counts: Row = {"Tasks": test.tasks, "Rescued": test.rescued, "Harmed": test.harmed}
    return counts | comparison_cells(comparison) | {"Verdict": comparison.verdict}


def _pair(comparison: Comparison, differ: str = "1") -> Row:
    first, second = comparison.arms
    return heading(first, rival=second.label, differ=differ) | {"Against": cells.name(second)}


def _welch_cells(test: Welch | None) -> Row:
    return {"Welch t": number(test.t, ".2f"), "Welch p": p_value(test.p)} if test else {}


def _note_on_faults(family: Sequence[Comparison]) -> Iterator[str]:
    if len({comparison.arms[0].setup.fault == NO_FAULT for comparison in family}) > 1:
        yield "Rows with a fault and rows without are corrected apart."
