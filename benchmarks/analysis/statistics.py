"""Intervals and tests. The task is the unit: its seeds are repeats, not further samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from itertools import accumulate
from math import sqrt
from statistics import NormalDist, fmean, median_high, stdev, variance
from typing import Any, NamedTuple

import numpy as np

from reflexgrad_gym.extras import require

ALPHA = 0.05

Wins = Mapping[str, Mapping[int, bool]]
"""One agent's results: task, then seed, then whether it won."""


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


class Sample(NamedTuple):
    """The mean and sample deviation of one figure per seed."""

    mean: float
    deviation: float
    size: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample | None":
        return cls(fmean(values), stdev(values), len(values)) if len(values) > 1 else None


class Welch(NamedTuple):
    t: float
    p: float


class Paired(NamedTuple):
    """A difference in success rate, over `tasks` tasks, and on how many it is above and below 0."""

    difference: Estimate
    p: float
    tasks: int
    ahead: int
    behind: int


def success_rate(wins: Wins) -> Estimate:
    """The mean of the tasks' win rates, with Wilson's interval at the effective sample size.

    That size (after Korn and Graubard) is the number of tasks when each task's seeds agree, and
    nears the number of episodes only as far as the tasks' rates show that they do not.
    """
    rates = [fmean(seeds.values()) for seeds in wins.values()]
    rate, size = fmean(rates), float(len(rates))
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    if len(rates) > 1 and 0 < rate < 1:
        episodes, spread = sum(map(len, wins.values())), variance(rates) / size
        effective = min(episodes, rate * (1 - rate) / spread) if spread else episodes
        size = max(size, effective * (z / _critical_t(len(rates))) ** 2)
    centre = rate + z**2 / (2 * size)
    reach = z * sqrt(rate * (1 - rate) / size + z**2 / (4 * size**2))
    low, high = ((centre + sign * reach) / (1 + z**2 / size) for sign in (-1, 1))
    return Estimate(rate, max(0, min(low, rate)), min(1, max(high, rate)))


def welch(first: Sample | None, second: Sample | None) -> Welch | None:
    """Welch's test over seeds; None unless the results of both vary with the seed."""
    if not (first and second and first.deviation and second.deviation):
        return None
    result = _scipy("stats").ttest_ind_from_stats(*first, *second, equal_var=False)
    return Welch(float(result.statistic), float(result.pvalue))


def paired(plus: Sequence[Wins], minus: Sequence[Wins]) -> Paired | None:
    """Compare the summed success of `plus` with that of `minus`, task by task.

    One agent a side is a plain difference; two a side is a difference of gains, such as synergy.
    None if no task was played by all.
    """
    sides = [*plus, *minus]
    differences, most_seeds = [], 1
    for task in sorted(set.intersection(*map(set, sides))):
        results = _matched([side[task] for side in sides])
        won = [sum(result) for result in results]
        differences.append((sum(won[: len(plus)]) - sum(won[len(plus) :])) / len(results[0]))
        most_seeds = max(most_seeds, len(results[0]))
    if not differences:
        return None
    return Paired(
        _mean_difference(differences, bound=len(plus)),
        sign_flip_p([round(difference * most_seeds) for difference in differences]),
        tasks=len(differences),
        ahead=sum(difference > 0 for difference in differences),
        behind=sum(difference < 0 for difference in differences),
    )


def sign_flip_p(differences: Sequence[int]) -> float:
    """The exact two-sided p of a paired permutation test. With one seed it is McNemar's.

    SciPy's general version samples past 13 pairs; whole numbers allow the full distribution.
    """
    chances = np.ones(1)  # Of each sum of the differences that come out positive.
    for size, count in Counter(abs(d) for d in differences if d).items():
        step = np.zeros(size * count + 1)
        step[::size] = _coin_chances(count)
        chances = np.convolve(chances, step)
    gained = sum(d for d in differences if d > 0)
    smaller = min(gained, len(chances) - 1 - gained)
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance of any false finding among them all stays at most alpha."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        highest = max(highest, p_values[index] * (len(p_values) - rank))
        corrected[index] = min(1.0, highest)
    return corrected


def _matched(results: Sequence[Mapping[int, bool]]) -> list[list[bool]]:
    """As many results from each agent, on the same seeds if they share any.

    Equal numbers make equal agents' differences symmetric, which the permutation test needs.
    """
    if shared := set.intersection(*map(set, results)):
        return [[result[seed] for seed in shared] for result in results]
    fewest = min(map(len, results))
    return [[result[seed] for seed in sorted(result)[:fewest]] for result in results]


def _mean_difference(differences: list[float], bound: int) -> Estimate:
    """A t interval, after Bonett and Price: a task is added each way, so it never collapses."""
    typical = median_high([abs(difference) for difference in differences if difference] or [1.0])
    padded = [*differences, typical, -typical]
    reach = _critical_t(len(padded)) * stdev(padded) / sqrt(len(padded))
    centre = fmean(padded)
    return Estimate(fmean(differences), max(-bound, centre - reach), min(bound, centre + reach))


def _critical_t(size: int) -> float:
    return float(_scipy("special").stdtrit(size - 1, 1 - ALPHA / 2))


def _coin_chances(tosses: int) -> list[float]:
    """Of each number of heads. In whole numbers, so that a p such as 1/16 is exact."""
    ways = accumulate(range(tosses), lambda n, k: n * (tosses - k) // (k + 1), initial=1)
    return [number / (1 << tosses) for number in ways]


@cache
def _scipy(part: str) -> Any:
    """On demand: `stats` takes longer to load than a small report takes to build."""
    require("report", "scipy")
    return import_module(f"scipy.{part}")
