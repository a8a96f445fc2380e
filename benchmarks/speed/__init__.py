"""Speed benchmarks: each module times our code beside its peer, in one run."""

from functools import partial
from timeit import timeit

seconds = partial(timeit, number=1)
