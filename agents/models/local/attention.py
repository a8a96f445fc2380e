"""Paged attention on a CPU. The query heads that share a KV head read each key and value once."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types

from reflexgrad_agents.models.local import simd
from reflexgrad_agents.models.local.kernels import (
    Array,
    Float,
    exp,
    job_queues,
    next_job,
    parallel,
    spread,
    summing,
)
from reflexgrad_agents.models.local.simd import F32, I32, I64, Pointer

LANES, TILE = (16, 4) if get_host_cpu_features().get("avx512f") else (8, 2)
"""The floats in a register. Sums are kept for 4 query heads by `TILE` vectors, which fit them."""

AHEAD = 24
"""Keys are prefetched so many positions early."""

CHUNK = 32
"""Values are mixed so many positions at a time, to stay in the L1 cache from tile to tile."""

LINE = 32
"""The bfloat16 values in a cache line."""

_VECTOR_ORDER = {(64, 16): (2, 0, 3, 1), (128, 16): (7, 3, 5, 1, 6, 2, 4, 0)}
"""By head width and lanes, the order of a dot product's terms, as the published runs had it."""


@cache
def paged_attention(group: int, width: int) -> Any:
    """The kernel for `group` query heads to a KV head, each of this `width`.

    `queries` and the result are [token, KV head, query head of its group, width]; `keys` and
    `values` are [KV head, slot, width]. Token i attends to `slots[i, starts[i] : ends[i]]`.
    """

    def attend(
        queries: Array,
        keys: Array,
        values: Array,
        slots: Array,
        starts: Array,
        ends: Array,
        threads: int,
    ) -> Array:
        tokens, heads = queries.shape[:2]
        out = np.empty_like(queries)
        queues = job_queues(heads * tokens, threads)
        for thread in spread(threads):
            job = next_job(queues, thread)
            while job >= 0:
                head, token = job // tokens, job % tokens
                seen = slots[token, starts[token] : ends[token]]
                weights = np.empty((group, len(seen) + TILE), Float)
                _score(weights, queries[token, head], keys[head], seen, group, width)
                for member in range(group):
                    _softmax(weights[member, : len(seen)])
                _mix(out[token, head], weights, values[head], seen, group, width)
                job = next_job(queues, thread)
        return out

    return parallel(attend)


@summing
def _softmax(scores: Array) -> None:
    top, total = scores[0], Float(0)
    for at in range(len(scores)):
        top = scores[at] if scores[at] > top else top
    for at in range(len(scores)):
        scores[at] = exp(scores[at] - top)
        total += scores[at]
    for at in range(len(scores)):
        scores[at] *= Float(1) / total


@simd.intrinsic
def _score(_: Any, out: Any, queries: Any, keys: Any, seen: Any, group: Any, width: Any) -> Any:
    """Set `out[i, j]` to `queries[i]` dot `keys[seen[j]]`. It needs `TILE` spare columns."""
    size = width.literal_value
    lanes = math.gcd(size, LANES)

    @simd.emitter
    def emit(builder: Any, out: Pointer, queries: Pointer, keys: Pointer, *args: Any) -> None:
        seen, count = args[0], args[0].shape[0]
        with simd.cgutils.for_range_slice(builder, I64(0), count, I64(TILE)) as (at, _):
            rows = [_row(keys, seen, builder.add(at, I64(n))) for n in range(TILE)]
            for n in range(TILE):
                _prefetch(_row(keys, seen, builder.add(at, I64(AHEAD + n))), size)
            for members in _tiles(range(group.literal_value), 4):
                totals = {it: [ir.VectorType(F32, lanes)(None)] * TILE for it in members}
                for vector in _VECTOR_ORDER.get((size, lanes), range(size // lanes)):
                    parts = [row.plus(vector, lanes).floats(lanes) for row in rows]
                    for member, sums in totals.items():
                        query = queries.plus(member, size).plus(vector, lanes).floats(lanes)
                        for n, part in enumerate(parts):
                            sums[n] = _multiply_add(builder, query, part, sums[n])
                for member, sums in totals.items():
                    out.plus(member, out.shape[1]).plus(at).write(_sum_each(builder, sums))

    return types.none(out, queries, keys, seen, group, width), emit


@simd.intrinsic
def _mix(_: Any, out: Any, weights: Any, values: Any, seen: Any, group: Any, width: Any) -> Any:
    """Set `out` to `weights @ values[seen]`."""
    size = width.literal_value
    lanes = math.gcd(size, LANES)
    zero = ir.VectorType(F32, lanes)(None)
    tiles = list(
        product(_tiles(range(group.literal_value), 4), _tiles(range(0, size, lanes), TILE))
    )

    @simd.emitter
    def emit(builder: Any, out: Pointer, weights: Pointer, values: Pointer, *args: Any) -> None:
        seen, count = args[0], args[0].shape[0]
        for at in range(0, group.literal_value * size, lanes):
            out.plus(at).write(zero)
        with simd.cgutils.for_range_slice(builder, I64(0), count, I64(CHUNK)) as (first, _):
            end = simd.call(builder, "llvm.smin.i64", I64, builder.add(first, I64(CHUNK)), count)
            for tile in tiles:
                places = {it: out.plus(it[0], size).plus(it[1]) for it in product(*tile)}
                totals = {
                    it: simd.cgutils.alloca_once_value(builder, place.floats(lanes))
                    for it, place in places.items()
                }
                with simd.cgutils.for_range_slice(builder, first, end, I64(1)) as (at, _):
                    row = values.plus(builder.sext(seen.plus(at).read(I32), I64), size)
                    for column in (it for it in tile[1] if it % LINE == 0):
                        _row(values, seen, builder.add(at, I64(CHUNK))).plus(column).prefetch()
                    for (member, column), total in totals.items():
                        weight = weights.plus(member, weights.shape[1]).plus(at).read(F32)
                        factors = simd.splat(builder, weight, lanes), row.plus(column).floats(lanes)
                        builder.store(_multiply_add(builder, *factors, builder.load(total)), total)
                for it, total in totals.items():
                    places[it].write(builder.load(total))

    return types.none(out, weights, values, seen, group, width), emit


def _tiles(items: range, size: int) -> list[range]:
    return [items[at : at + size] for at in range(0, len(items), size)]


def _row(store: Pointer, seen: Pointer, at: Any) -> Pointer:
    """`store[seen[at]]`, or the last such row if `at` is past the end."""
    builder = store.builder
    at = simd.call(builder, "llvm.smin.i64", I64, at, builder.sub(seen.shape[0], I64(1)))
    return store.plus(builder.sext(seen.plus(at).read(I32), I64), store.shape[1])


def _prefetch(row: Pointer, width: int) -> None:
    for column in range(0, width, LINE):
        row.plus(column).prefetch()


def _multiply_add(builder: Any, first: Any, second: Any, total: Any) -> Any:
    name = f"llvm.fmuladd.v{total.type.count}f32"
    return simd.call(builder, name, total.type, first, second, total)


def _sum_each(builder: Any, vectors: Sequence[Any]) -> Any:
    """One vector of their sums. Each is folded in half until a single lane is left of it."""
    size = vectors[0].type.count
    while len(vectors) > 1:
        both = range(2 * vectors[0].type.count)
        vectors = [
            simd.shuffle(builder, *it, both) for it in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    [joined] = vectors
    while size > 1:
        low = [lane for lane in range(joined.type.count) if lane % size < size // 2]
        size //= 2
        halves = (
            simd.shuffle(builder, joined, joined, [it + by for it in low]) for by in (0, size)
        )
        joined = builder.fadd(*halves)
    return joined
