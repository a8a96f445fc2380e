"""Quantisation for CPUs with AVX2 and no VNNI, under which sums of products fit 16 bits.

Each `BLOCK` of channels has two *halves*, which take pairs of channels in turn. Both factors'
halves have a bounded norm, so by Cauchy-Schwarz their dot product cannot overflow. Each half of the
inputs has a scale of its own, which makes up for the precision that the bound costs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from reflexgrad_agents.models.local import simd
from reflexgrad_agents.models.local.kernels import Array, Float, parallel, serial, spread
from reflexgrad_agents.models.local.matmul import ZERO, rotated
from reflexgrad_agents.models.local.simd import I16, I32, Pointer

BLOCK = 32

OFFSETS, SCALES, WORDS = 8, 9, 10
"""A block of inputs is 10 words: 8 of signed bytes, then these two, with 16 bits for each half."""

WEIGHT_NORM, INPUT_NORM = 222, 144
"""Rounding adds at most 2 to each, and 224 * 146 < 2^15."""


@parallel
def quantise_weights(values: Array) -> tuple[Array, Array]:
    """As `quantise_rows` to 127, but a row is scaled down if a half would pass `WEIGHT_NORM`."""
    steps, scales = np.empty(values.shape, np.uint8), np.empty(len(values), Float)
    for row in spread(len(values)):
        turned = rotated(values[row])
        norm = _half_sizes(turned)[:, 0].max()
        scale = max(np.abs(turned).max() / Float(127), norm / Float(WEIGHT_NORM)) + Float(1e-12)
        for at in range(len(turned)):
            steps[row, at] = np.int32(turned[at] * (Float(1) / scale) + Float(ZERO + 0.5))
        scales[row] = scale
    return steps, scales


@serial
def quantise_input(values: Array, blocks: Array, row: int) -> Any:
    """Fill `blocks[:, row]`. Gives the row's scale, of which each half's is a whole multiple."""
    turned = rotated(values)
    sizes = _half_sizes(turned)
    # A pair's products with unsigned weights are added with saturation, so it gets 127 in all.
    needs = np.maximum(sizes[:, 0] / Float(INPUT_NORM), sizes[:, 1] / Float(127))
    most = 2**20 // len(values) - 1  # The whole row's sum then fits 32 bits.
    scale = needs.max() / Float(most) + Float(1e-12)
    for block in range(len(blocks)):
        _write_block(blocks, row, turned, needs, block, scale)
    return scale


@serial
def _half_sizes(values: Array) -> Array:
    """[block, its halves' norms or their largest sums of a pair's magnitudes, half]."""
    sizes = np.empty((len(values) // BLOCK, 2, 2), Float)
    for block in range(len(sizes)):
        _measure_block(sizes, values, block)
    return sizes


@simd.intrinsic
def _measure_block(_: Any, sizes: Any, values: Any, block: Any) -> Any:
    @simd.emitter
    def emit(builder: Any, sizes: Pointer, values: Pointer, block: Any) -> None:
        def larger(first: Any, second: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", first, second), first, second)

        floats = values.plus(block, BLOCK).floats(BLOCK)
        squares = _fold(builder, builder.fmul(floats, floats), builder.fadd, builder.fadd)
        sizes.plus(block, 4).write(_each(builder, "sqrt", squares))
        pairs = _fold(builder, _each(builder, "fabs", floats), builder.fadd, larger)
        sizes.plus(block, 4).plus(2).write(pairs)

    return types.none(sizes, values, types.intp), emit


@simd.intrinsic
def _write_block(
    _: Any, blocks: Any, row: Any, values: Any, needs: Any, block: Any, scale: Any
) -> Any:
    @simd.emitter
    def emit(builder: Any, blocks: Pointer, *args: Any) -> None:
        row, values, needs, block, scale = args
        scale, need = simd.splat(builder, scale, 2), needs.plus(block, 2).floats(2)
        one, shorts = scale.type([1.0, 1.0]), ir.VectorType(I16, 2)
        multiples = builder.fadd(_each(builder, "floor", builder.fdiv(need, scale)), one)
        inverse = builder.fdiv(one, builder.fmul(multiples, scale))
        inverse = simd.shuffle(builder, inverse, inverse, [0, 0, 1, 1] * (BLOCK // 4))
        scaled = builder.fmul(values.plus(block, BLOCK).floats(BLOCK), inverse)
        steps = builder.fptosi(_each(builder, "rint", scaled), ir.VectorType(I32, BLOCK))
        sums = builder.trunc(_fold(builder, steps, builder.add, builder.add), shorts)

        out = blocks.plus(builder.add(builder.mul(block, blocks.shape[1]), row), WORDS)
        out.write(builder.trunc(steps, ir.VectorType(ir.IntType(8), BLOCK)))
        # It takes the weights' `ZERO` out of a half's sum. Both wrap round, and the result fits.
        out.plus(OFFSETS).write(builder.mul(sums, shorts([-ZERO, -ZERO])))
        out.plus(SCALES).write(builder.fptosi(multiples, shorts))

    return types.none(blocks, types.intp, values, needs, types.intp, types.float32), emit


def _fold(builder: Any, block: Any, pair: Callable[..., Any], rest: Callable[..., Any]) -> Any:
    """A value for each half: `pair` joins neighbouring channels, and `rest` joins the pairs."""
    vector = pair(*(simd.shuffle(builder, block, block, range(at, BLOCK, 2)) for at in (0, 1)))
    while size := vector.type.count // 4 * 2:
        ends = (simd.shuffle(builder, vector, vector, range(at, at + size)) for at in (0, size))
        vector = rest(*ends)
    return vector


def _each(builder: Any, function: str, floats: Any) -> Any:
    return simd.call(builder, f"llvm.{function}.v{floats.type.count}f32", floats.type, floats)
