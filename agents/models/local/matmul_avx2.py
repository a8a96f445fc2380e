"""The int8 matrix product on CPUs with AVX2 and no VNNI.

They multiply bytes into 16 bits, and to widen a product costs as much as to make it. So we add
up 16 products before we widen them, which `partial_sums.py` makes safe.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from reflexgrad_agents.models.local import simd
from reflexgrad_agents.models.local.kernels import (
    Array,
    Float,
    job_queues,
    next_job,
    parallel,
    serial,
    spread,
)
from reflexgrad_agents.models.local.matmul import PANEL
from reflexgrad_agents.models.local.partial_sums import (
    BLOCK,
    OFFSETS,
    SCALES,
    WORDS,
    quantise_input,
)
from reflexgrad_agents.models.local.simd import I32, I64, Pointer

ROWS = 4
"""Sums are kept in tiles of 4 rows by 16 columns, which fit the registers."""

_BYTES, _SHORTS, _INTS = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))
_AHEAD = 4096


@parallel
def linear(values: Array, panels: Array, sizes: Array, threads: int) -> Array:
    """`values` times the unsigned weights of `quantise_weights`, which `sizes` scale."""
    rows = (len(values) + ROWS - 1) // ROWS * ROWS
    blocks = np.empty((values.shape[1] // BLOCK, rows, WORDS), np.int32)
    scales = np.empty(len(values), Float)
    for row in spread(len(values)):
        scales[row] = quantise_input(values[row], blocks, row)
    out = np.empty((len(values), sizes.size), Float)
    queues = job_queues(len(panels), threads)
    for thread in spread(threads):
        at = next_job(queues, thread)
        while at >= 0:
            _multiply_panel(blocks, scales, panels[at], sizes[at], out, at * PANEL)
            at = next_job(queues, thread)
    return out


@serial
def _multiply_panel(
    blocks: Array, scales: Array, panel: Array, sizes: Array, out: Array, at: int
) -> None:
    sums = np.zeros((blocks.shape[1], PANEL), np.int32)
    for block in range(len(blocks)):
        multiply_block(sums, blocks, panel, block)
    for row in range(len(out)):
        products, results, scale = sums[row], out[row, at:], scales[row]
        for column in range(len(sizes)):
            results[column] = Float(products[column]) * sizes[column] * scale


@simd.intrinsic
def multiply_block(_: Any, sums: Any, blocks: Any, panel: Any, block: Any) -> Any:
    """Add one block's share of the product to `sums`, and prefetch a later block's weights."""

    @simd.emitter
    def emit(builder: Any, sums: Pointer, blocks: Pointer, panel: Pointer, block: Any) -> None:
        rows, weights = blocks.shape[1], panel.plus(block, BLOCK * PANEL)
        for line in range(0, BLOCK * PANEL, 64):
            weights.plus(_AHEAD + line).prefetch()
        with simd.cgutils.for_range_slice(builder, I64(0), rows, I64(ROWS)) as (row, _):
            inputs = blocks.plus(builder.add(builder.mul(block, rows), row), WORDS)
            for column in (0, 16):
                _tile(builder, sums.plus(row, PANEL).plus(column), inputs, weights.plus(column, 4))

    return types.none(sums, blocks, panel, types.intp), emit


def _tile(builder: Any, sums: Pointer, inputs: Pointer, weights: Pointer) -> None:
    def word(row: int, at: int, kind: Any) -> Any:
        value = inputs.plus(row * WORDS + at).read(I32)
        return builder.bitcast(simd.splat(builder, value, 8), kind)

    columns = 0, 8
    totals = [dict.fromkeys(columns, word(row, OFFSETS, _SHORTS)) for row in range(ROWS)]
    for step in range(BLOCK // 4):
        unsigned = {at: weights.plus(step * PANEL + at, 4).read(_BYTES) for at in columns}
        for row, halves in enumerate(totals):
            signed = word(row, step, _BYTES)
            for at, four in unsigned.items():
                pairs = simd.call(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, four, signed)
                halves[at] = _in_order(builder, builder.add(halves[at], pairs))
    for row, halves in enumerate(totals):
        scales = word(row, SCALES, _SHORTS)
        for at, total in halves.items():
            wide = simd.call(builder, "llvm.x86.avx2.pmadd.wd", _INTS, total, scales)
            target = sums.plus(row * PANEL + at)
            target.write(builder.add(target.read(_INTS), wide))


def _in_order(builder: Any, vector: Any) -> Any:
    """Hide a sum from LLVM, which would reorder the additions and run out of registers."""
    return builder.asm(ir.FunctionType(vector.type, [vector.type]), "", "=x,0", [vector], True)
