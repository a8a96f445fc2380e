"""What the Numba kernels share, and the smallest of them.

All are batch-invariant: a token's result is the same, to the bit, in any batch. A BLAS library
orders its sums by the shape of the whole batch. Here each token has its own.
"""

from typing import Any

import numpy as np
from numba import njit, prange, types
from numpy.typing import NDArray

from reflexgrad_agents.models.local import simd
from reflexgrad_agents.models.local.simd import I64, Compiler

Array = NDArray[Any]
Float = np.float32

# Helpers are inlined. Otherwise a process that compiles them calls one copy, a process that loads
# Numba's disk cache calls another that was optimised twice, and the two round differently.
serial: Compiler = njit(cache=True, error_model="numpy", forceinline=True, fastmath={"contract"})
summing: Compiler = njit(cache=True, error_model="numpy", forceinline=True, fastmath=True)
parallel: Compiler = njit(cache=True, error_model="numpy", nogil=True, parallel=True)
spread: Any = prange


@serial
def job_queues(count: int, threads: int) -> Array:
    """Jobs 0 to `count`, shared out: a cache line for each thread, with its next job and end."""
    queues = np.empty((threads, 16), np.int64)
    for at in range(threads):
        queues[at, 0], queues[at, 1] = count * at // threads, count * (at + 1) // threads
    return queues


@serial
def next_job(queues: Array, thread: int) -> int:
    """The thread's own, then another's, since cores differ in speed. -1 when none is left."""
    for turn in range(len(queues)):
        queue = queues[(np.int64(thread) + turn) % len(queues)]
        job: int = _fetch_and_increment(queue)
        if job < queue[1]:
            return job
    return -1


@simd.intrinsic
def _fetch_and_increment(_: Any, counter: Any) -> Any:
    @simd.emitter
    def emit(builder: Any, counter: simd.Pointer) -> Any:
        return builder.atomic_rmw("add", counter.address, I64(1), "monotonic")

    return types.int64(counter), emit


@parallel
def swiglu(gates: Array, values: Array) -> Array:
    """`silu(gates) * values`."""
    out = np.empty_like(values)
    for row in spread(len(values)):
        _swiglu(gates[row], values[row], out[row])
    return out


@serial
def _swiglu(gates: Array, values: Array, out: Array) -> None:
    for at in range(len(values)):
        out[at] = gates[at] / (Float(1) + exp(-gates[at])) * values[at]


@njit(inline="always")
def exp(power: Any) -> Any:
    """To 6 digits, as 2^whole times a Taylor series: the C library's cannot be vectorised."""
    power = min(max(power, Float(-60)), Float(60))
    whole = np.floor(power * Float(1.442695041) + Float(0.5))
    rest = power - whole * Float(0.693147181)
    series = Float(1 / 24) + rest * (Float(1 / 120) + rest * Float(1 / 720))
    series = Float(1) + rest * (
        Float(1) + rest * (Float(1 / 2) + rest * (Float(1 / 6) + rest * series))
    )
    return series * np.int32((np.int32(whole) + 127) << 23).view(Float)


@serial
def ancestry(parents: Array, slots: Array, depths: Array) -> Array:
    """For each slot of a prefix tree, a row of the slots from the root down to it."""
    rows = np.zeros((len(slots), depths.max() + 1), np.int32)
    for row in range(len(slots)):
        slot = slots[row]
        for depth in range(depths[row], -1, -1):
            rows[row, depth], slot = slot, parents[slot]
    return rows
