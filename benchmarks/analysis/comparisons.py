"""Is it better? Paired tests of one agent against the others, of synergy, and across models."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.statistics import ALPHA, Paired, Sample, holm, paired, welch
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.table import SIGNED, Number, PValue, Range, Row, Table

BETTER, WORSE, UNCLEAR, TOO_FEW = "better", "worse", "no clear difference", "too few tasks"


class Contrast(NamedTuple):
    """The summed success of `plus` less that of `minus`. `p` is corrected within its table.

    `least_p` is what `p` would be if one side were ahead on every task.
    """

    plus: Sequence[Arm]
    minus: Sequence[Arm]
    test: Paired
    p: float
    least_p: float

    @property
    def verdict(self) -> str:
        if self.p >= ALPHA:
            return UNCLEAR if self.least_p < ALPHA else TOO_FEW
        return BETTER if self.test.difference.value > 0 else WORSE

    def cells(self, column: str) -> Row:
        value, low, high = (100 * figure for figure in self.test.difference)
        return {
            column: Number(value, SIGNED),
            "95% interval": Range(low, high, SIGNED),
            "Paired p": PValue(self.p),
        }


def compare(study: Study) -> list[Contrast]:
    """In each setup, the agent in focus against every other."""
    return _contrasts(
        [([focus], [arm]) for focus in study.foci for arm in study.rivals(focus)],
    )


def comparisons_table(contrasts: Sequence[Contrast]) -> Table:
    rows = [
        contrast.plus[0].heading
        | {"Against": contrast.minus[0].name}
        | contrast.cells("Difference")
        | {"Verdict": contrast.verdict}
        for contrast in contrasts
    ]
    return Table(
        "comparisons",
        "Paired comparisons",
        rows,
        "Differences are in points, on the tasks and seeds that both agents played. p is from an "
        "exact permutation test over tasks, with Holm's correction for all the rows of this table. "
        f"A verdict needs p < {ALPHA}. The intervals are not corrected.",
    )


def tests_table(contrasts: Sequence[Contrast]) -> Table:
    rows = [
        first.heading
        | {"Against": second.name}
        | {"Tasks": test.tasks, "Ahead": test.ahead, "Behind": test.behind}
        | {"Uncorrected p": PValue(test.p)}
        | _welch_cells(first.over_seeds, second.over_seeds)
        for (first,), (second,), test, *_ in contrasts
    ]
    return Table(
        "tests",
        "The tests in detail",
        rows,
        "Ahead and Behind count tasks. No p here is corrected.",
        {
            "Welch p": "Welch's test, the paper's, compares the means of finished seeds: it speaks "
            "of these very tasks only, and needs both agents' results to vary with the seed."
        },
    )


def synergy_table(study: Study) -> Table:
    terms = []
    for full in study.playing("reflexgrad"):
        base = study.baseline(full)
        parts = [study.ablation(full, method) for method in ("textgrad-only", "reflexion-only")]
        if base and parts[0] and parts[1]:
            terms.append(([full, base], [parts[0], parts[1]]))
    rows = [
        contrast.plus[0].heading
        | {"Joint gain": gain(*contrast.plus)}
        | {f"{part.method} gain": gain(part, contrast.plus[1]) for part in contrast.minus}
        | contrast.cells("Synergy")
        for contrast in _contrasts(terms)
    ]
    return Table(
        "synergy",
        "Synergy",
        rows,
        "The joint gain over zero-shot less the two single gains, in points, tested task by task. "
        "Where the gains are negative, a positive synergy means only that losses do not add up.",
    )


def models_table(study: Study) -> Table:
    terms = []
    for first, second in combinations(study.arms, 2):
        differences = first.setup.differences(second.setup)
        if "model" in differences and differences <= first.setup.model_aspects:
            first_base, second_base = study.baseline(first), study.baseline(second)
            if first.entry == second.entry and first_base and second_base:
                terms.append(([first, second_base], [second, first_base]))
    rows = []
    for contrast in _contrasts(terms):
        (first, second_base), (second, first_base) = contrast.plus, contrast.minus
        rows.append(
            first.heading
            | {"Gain": gain(first, first_base)}
            | {"Other setup": second.setup.label, "Gain there": gain(second, second_base)}
            | contrast.cells("Difference")
            | _welch_cells(_seed_gains(first, first_base), _seed_gains(second, second_base))
        )
    return Table(
        "models",
        "The gain on two models",
        rows,
        "Each gain is over zero-shot with the same model, in points. The paired p has Holm's "
        "correction.",
        {"Welch p": "Welch's test is on each seed's gain, uncorrected."},
    )


def gain(arm: Arm, base: Arm) -> Number | None:
    """Points gained over `base`, on the episodes that both played."""
    test = paired([arm.wins], [base.wins])
    return Number(100 * test.difference.value, SIGNED) if test else None


def _contrasts(terms: Sequence[tuple[Sequence[Arm], Sequence[Arm]]]) -> list[Contrast]:
    tested = [
        (plus, minus, test)
        for plus, minus in terms
        if (test := paired([arm.wins for arm in plus], [arm.wins for arm in minus]))
    ]
    corrected = holm([test.p for _, _, test in tested])
    least = holm([2 * 0.5**test.tasks for _, _, test in tested])
    return [Contrast(*parts, *ps) for parts, *ps in zip(tested, corrected, least, strict=True)]


def _seed_gains(arm: Arm, base: Arm) -> Sample | None:
    seeds = arm.seed_rates.keys() & base.seed_rates.keys()
    # Rounded, so that equal gains do not differ in their last bit and pass for variance.
    return Sample.of([round(arm.seed_rates[seed] - base.seed_rates[seed], 9) for seed in seeds])


def _welch_cells(first: Sample | None, second: Sample | None) -> Row:
    test = welch(first, second)
    return {"Welch t": test and Number(test.t, ".2f"), "Welch p": test and PValue(test.p)}
