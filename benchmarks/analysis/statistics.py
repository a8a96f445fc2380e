"""Intervals and tests. The task is the unit: its seeds are repeats, not further samples."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from itertools import accumulate
from math import gcd, sqrt
from statistics import NormalDist, fmean, median_high, stdev
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reflexgrad_gym.extras import require

ALPHA = 0.05

TaskResults = Mapping[str, Mapping[int, float]]
"""One agent's results: task, then seed, then whether it won, or its progress from 0 to 1."""

Matched = dict[str, list[tuple[float, ...]]]
"""Several agents' results side by side: task, then episode, then agent."""

LEVELS = 60
"""The permutation test takes differences in this many levels, if no fewer hold them exactly."""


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
    """A mean difference over `tasks` tasks, and on how many it is above and below 0.

    `rescued` and `harmed` count likewise among the `episodes` that were paired.
    """

    difference: Estimate
    p: float
    tasks: int
    ahead: int
    behind: int
    episodes: int
    rescued: int
    harmed: int

    def swapped(self) -> "Paired":
        """The same test, from the other side."""
        value, low, high = self.difference
        counts = (self.tasks, self.behind, self.ahead, self.episodes, self.harmed, self.rescued)
        return Paired(Estimate(0 - value, -high, -low), self.p, *counts)


def success_rate(wins: TaskResults) -> Estimate:
    """The mean of the tasks' win rates, with Wilson's interval at the effective sample size.

    That size (after Korn and Graubard) is the number of tasks when each task's seeds agree, and
    nears the number of episodes only as far as the tasks' rates show that they do not.
    """
    rates = [fmean(seeds.values()) for seeds in wins.values()]
    rate, size = fmean(rates), float(len(rates))
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    if len(rates) > 1 and 0 < rate < 1:
        episodes, spread = sum(map(len, wins.values())), float(np.var(rates, ddof=1)) / size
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
    one, other = (sample.deviation**2 / sample.size for sample in (first, second))
    t = (first.mean - second.mean) / sqrt(one + other)
    freedom = (one + other) ** 2 / (one**2 / (first.size - 1) + other**2 / (second.size - 1))
    return Welch(t, 2 * float(_special().stdtr(freedom, -abs(t))))


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None


def mean_of_tasks(results: TaskResults) -> float:
    return fmean([fmean(seeds.values()) for seeds in results.values()])


def match(*sides: TaskResults) -> Matched:
    """On each task that all played, as many results from each: on the same seeds, if any.

    Equal numbers make equal agents' differences symmetric, which the permutation test needs.
    """
    matched: Matched = {}
    for task in sorted(set.intersection(*map(set, sides))):
        results = [side[task] for side in sides]
        shared = sorted(set(results[0]).intersection(*results[1:]))
        columns = ([result[seed] for seed in shared or sorted(result)] for result in results)
        matched[task] = list(zip(*columns, strict=False))
    return matched


def merge(parts: Iterable[Matched]) -> Matched:
    """Pairs from several conditions, such as faults. A task stays one unit over them all."""
    merged: Matched = {}
    for part in parts:
        for task, episodes in part.items():
            merged.setdefault(task, []).extend(episodes)
    return merged


def paired(matched: Matched) -> Paired | None:
    """Compare the first half of the matched agents with the second, task by task.

    One agent a side is a plain difference; two a side is a difference of gains, such as synergy.
    None if no task was played by all.
    """
    if not matched:
        return None
    results = np.array([row for episodes in matched.values() for row in episodes], dtype=float)
    half = results.shape[1] // 2
    gaps = (results[:, :half].sum(axis=1) - results[:, half:].sum(axis=1)).round(9)
    sizes = np.array([len(episodes) for episodes in matched.values()])
    differences = np.add.reduceat(gaps, sizes.cumsum() - sizes) / sizes
    return Paired(
        _mean_difference(differences, bound=half),
        sign_flip_p(_whole_numbers(differences, int(sizes.max()))),
        tasks=len(differences),
        ahead=int((differences > 1e-9).sum()),
        behind=int((differences < -1e-9).sum()),
        episodes=len(gaps),
        rescued=int((gaps > 0).sum()),
        harmed=int((gaps < 0).sum()),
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


def _whole_numbers(differences: NDArray[np.float64], episodes: int) -> list[int]:
    """In proportion to the differences. Rounding ignores their signs, so the test stays valid."""
    scaled = differences * episodes
    if not np.allclose(scaled, scaled.round()):
        scaled = differences * LEVELS / np.abs(differences).max()
    numbers = scaled.round().astype(int).tolist()
    divisor = gcd(*numbers) or 1
    return [number // divisor for number in numbers]


def _mean_difference(differences: NDArray[np.float64], bound: int) -> Estimate:
    """A t interval, after Bonett and Price: a task is added each way, so it never collapses."""
    typical = median_high(np.abs(differences[np.abs(differences) > 1e-9]).tolist() or [1.0])
    padded = np.append(differences, [typical, -typical])
    reach = _critical_t(len(padded)) * float(padded.std(ddof=1)) / sqrt(len(padded))
    centre = float(padded.mean())
    mean = fmean(differences.tolist())
    return Estimate(mean, max(-bound, centre - reach), min(bound, centre + reach))


@cache
def _critical_t(size: int) -> float:
    return float(_special().stdtrit(size - 1, 1 - ALPHA / 2))


def _coin_chances(tosses: int) -> list[float]:
    """Of each number of heads. In whole numbers, so that a p such as 1/16 is exact."""
    ways = accumulate(range(tosses), lambda n, k: n * (tosses - k) // (k + 1), initial=1)
    return [number / (1 << tosses) for number in ways]


@cache
def _special() -> Any:
    """`scipy.stats` would take longer to load than a small report takes to build."""
    require("report", "scipy")
    return import_module("scipy.special")
