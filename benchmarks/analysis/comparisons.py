"""Families of paired tests, each with Holm's correction: between agents, models and ablations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.statistics import (
    ALPHA,
    Paired,
    Sample,
    Welch,
    holm,
    match,
    merge,
    paired,
    welch,
)
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.records import NO_FAULT

BETTER, WORSE, UNCLEAR, TOO_FEW = "better", "worse", "no clear difference", "too few tasks"


class Comparison(NamedTuple):
    """The first half of `arms` against the second. `p` is corrected within its family.

    `least_p` is what `p` would be if one side were ahead on every task.
    """

    arms: Sequence[Arm]
    test: Paired
    p: float
    least_p: float

    @property
    def verdict(self) -> str:
        if self.p >= ALPHA:
            return UNCLEAR if self.least_p < ALPHA else TOO_FEW
        return BETTER if self.test.difference.value > 0 else WORSE


def corrected(tests: Iterable[tuple[Sequence[Arm], Paired | None]]) -> list[Comparison]:
    """One family, less the tests for which no task was shared."""
    done = [(arms, test) for arms, test in tests if test]
    ps = holm([test.p for _, test in done])
    least = holm([2 * 0.5**test.tasks for _, test in done])
    return [Comparison(*parts, *both) for parts, *both in zip(done, ps, least, strict=True)]


def between_agents(study: Study) -> list[Comparison]:
    """In each setup, the agent in focus against every other."""
    pairs = [(arm, rival) for arm in study.focus for rival in study.rivals(arm)]
    return _clean_apart([(pair, study.test(*pair)) for pair in pairs])


def in_progress(study: Study) -> list[Comparison]:
    """The same pairs, by the env's progress at the end."""
    pairs = [(arm, rival) for arm in study.focus for rival in study.rivals(arm)]
    return _clean_apart([((a, b), paired(match(a.progress, b.progress))) for a, b in pairs])


def over_all_faults(study: Study) -> list[Comparison]:
    """Each pair of agents over all its faults together. `arms` are those of its first fault."""
    agents = {arm: group[0] for group in study.across_faults for arm in group}
    groups = defaultdict(list)
    for (first, second), *_ in between_agents(study):
        if first.setup.fault != NO_FAULT:
            groups[agents[first], agents[second]].append((first, second))
    return corrected(
        (pairs[0], paired(merge(match(first.wins, second.wins) for first, second in pairs)))
        for pairs in groups.values()
        if len(pairs) > 1
    )


def between_models(study: Study) -> list[Comparison]:
    """Each agent with one model against itself with another."""
    return corrected((pair, study.test(*pair)) for pair in _model_pairs(study))


def gains_between_models(study: Study) -> list[Comparison]:
    """An agent's gain over zero-shot on two models: agent, other base, other agent, base."""
    terms = [
        (first, second_base, second, first_base)
        for first, second in _model_pairs(study)
        if (first_base := study.baseline(first)) and (second_base := study.baseline(second))
    ]
    return corrected((arms, study.test(*arms)) for arms in terms)


def welch_of_gains(comparison: Comparison) -> Welch | None:
    """Welch's test on each seed's gain, for one of `gains_between_models`."""
    first, second_base, second, first_base = comparison.arms
    return welch(_seed_gains(first, first_base), _seed_gains(second, second_base))


def synergies(study: Study) -> list[Comparison]:
    """The joint gain less the single gains: ReflexGrad and zero-shot against its two halves."""
    terms = [
        (full, base, fast, slow)
        for full in study.arms
        if full.method == "reflexgrad"
        and (base := study.baseline(full))
        and (fast := study.ablation(full, "textgrad-only"))
        and (slow := study.ablation(full, "reflexion-only"))
    ]
    return corrected((arms, study.test(*arms)) for arms in terms)


def _clean_apart(tests: Sequence[tuple[Sequence[Arm], Paired | None]]) -> list[Comparison]:
    """Two families, so that adding faults to a run cannot hide a difference on its clean games."""
    return [
        comparison
        for is_clean in (True, False)
        for comparison in corrected(
            (arms, test) for arms, test in tests if (arms[0].setup.fault == NO_FAULT) == is_clean
        )
    ]


def _model_pairs(study: Study) -> list[tuple[Arm, Arm]]:
    """An agent that asks no model plays alike under all, and would only dilute the tests."""
    return [
        (first, second)
        for first, second in combinations(study.arms, 2)
        if first.is_same_agent(second)
        and first.entry.uses_model
        and first.setup.differs_in_model_alone(second.setup)
    ]


def _seed_gains(arm: Arm, base: Arm) -> Sample | None:
    seeds = arm.seed_rates.keys() & base.seed_rates.keys()
    # Rounded, so that equal gains do not differ in their last bit and pass for variance.
    return Sample.of([round(arm.seed_rates[seed] - base.seed_rates[seed], 9) for seed in seeds])
