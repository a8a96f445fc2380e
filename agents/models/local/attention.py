"""Paged attention on a CPU. The query heads that share a KV head read each key and value once."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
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

TILE = 4
"""Sums are kept in tiles of 4 by 4 vectors, which fit the registers."""

AHEAD = 24
"""Keys and values are prefetched so many positions early."""

_VECTOR_ORDER = {64: (2, 0, 3, 1), 128: (7, 3, 5, 1, 6, 2, 4, 0)}
"""By head width, the order of a dot product's terms. It fixes how the published runs round."""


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
    lanes = math.gcd(size, 16)

    @simd.emitter
    def emit(builder: Any, out: Pointer, queries: Pointer, keys: Pointer, *args: Any) -> None:
        seen, count = args[0], args[0].shape[0]
        with simd.cgutils.for_range_slice(builder, I64(0), count, I64(TILE)) as (at, _):
            rows = [_row(keys, seen, builder.add(at, I64(n))) for n in range(TILE)]
            for n in range(TILE):
                _prefetch(_row(keys, seen, builder.add(at, I64(AHEAD + n))), size)
            for members in _tiles(range(group.literal_value)):
                totals = {it: [ir.VectorType(F32, lanes)(None)] * TILE for it in members}
                for vector in _VECTOR_ORDER.get(size, range(size // lanes)):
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
    lanes = math.gcd(size, 16)
    zero = ir.VectorType(F32, lanes)(None)
    tiles = list(product(_tiles(range(group.literal_value)), _tiles(range(0, size, lanes))))

    @simd.emitter
    def emit(builder: Any, out: Pointer, weights: Pointer, values: Pointer, *args: Any) -> None:
        seen = args[0]
        for tile in tiles:
            totals = {it: simd.cgutils.alloca_once_value(builder, zero) for it in product(*tile)}
            with simd.cgutils.for_range(builder, seen.shape[0]) as step:
                row = _row(values, seen, step.index)
                if tile is tiles[0]:
                    _prefetch(_row(values, seen, builder.add(step.index, I64(AHEAD))), size)
                for (member, column), total in totals.items():
                    weight = weights.plus(member, weights.shape[1]).plus(step.index).read(F32)
                    factors = simd.splat(builder, weight, lanes), row.plus(column).floats(lanes)
                    builder.store(_multiply_add(builder, *factors, builder.load(total)), total)
            for (member, column), total in totals.items():
                out.plus(member, size).plus(column).write(builder.load(total))

    return types.none(out, weights, values, seen, group, width), emit


def _tiles(items: range) -> list[range]:
    return [items[at : at + TILE] for at in range(0, len(items), TILE)]


def _row(store: Pointer, seen: Pointer, at: Any) -> Pointer:
    """`store[seen[at]]`, or the last such row if `at` is past the end."""
    builder = store.builder
    at = simd.call(builder, "llvm.smin.i64", I64, at, builder.sub(seen.shape[0], I64(1)))
    return store.plus(builder.sext(seen.plus(at).read(I32), I64), store.shape[1])


def _prefetch(row: Pointer, width: int) -> None:
    for column in range(0, width, 32):  # A cache line of bfloat16.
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
