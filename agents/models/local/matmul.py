"""Kernels that quantise activations, and multiply them by int8 weights with AVX-512 VNNI."""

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
from reflexgrad_agents.models.local.simd import I32, Pointer

PANEL = 32
"""The rows of weights that are multiplied at once."""

GROUP = 64
"""How many neighbouring channels one Hadamard rotation mixes."""

ZERO = 128
"""The unsigned byte that stands for 0: x86 multiplies unsigned inputs by signed weights."""

_WORTH_THREADS = 2**16


@parallel
def quantise_rows(values: Array, limit: int) -> tuple[Array, Array]:
    """Rotate each row, scale it to fill -`limit` to `limit`, round it and add `ZERO`.

    Gives the bytes, with spare rows up to a multiple of 4, and the scales that undo it.
    """
    steps = np.empty(((len(values) + 3) // 4 * 4, values.shape[1]), np.uint8)
    scales = np.empty(len(values), Float)
    if values.size < _WORTH_THREADS:
        for row in range(len(values)):
            scales[row] = _quantise(values[row], limit, steps[row])
    else:
        for row in spread(len(values)):
            scales[row] = _quantise(values[row], limit, steps[row])
    return steps, scales


@serial
def rotated(values: Array) -> Array:
    turned = np.empty(len(values), Float)
    for at in range(0, len(values), GROUP):
        _rotate(turned, values, at)
    return turned


@serial
def _quantise(values: Array, limit: int, steps: Array) -> Any:
    turned = rotated(values)
    # As integers, magnitudes keep their order, and their maximum is vectorised.
    bits, top = turned.view(np.int32), np.int32(0)
    for at in range(len(bits)):
        top = max(top, np.int32(bits[at] & 0x7FFFFFFF))
    scale = np.int32(top).view(Float) / Float(limit) + Float(1e-12)
    for at in range(len(turned)):
        steps[at] = np.int32(turned[at] * (Float(1) / scale) + Float(ZERO + 0.5))
    return scale


@parallel
def linear(values: Array, panels: Array, offsets: Array, sizes: Array, threads: int) -> Array:
    """`values` times int8 weights. `offsets` take `ZERO` out of the sums; `sizes` scale them."""
    steps, scales = quantise_rows(values, 127)
    out = np.empty((len(values), sizes.size), Float)
    queues = job_queues(len(panels), threads)
    for thread in spread(threads):
        at = next_job(queues, thread)
        while at >= 0:
            _multiply_panel(steps, scales, panels[at], offsets[at], sizes[at], out, at * PANEL)
            at = next_job(queues, thread)
    return out


@serial
def _multiply_panel(
    steps: Array, scales: Array, panel: Array, offsets: Array, sizes: Array, out: Array, at: int
) -> None:
    sums = np.empty((8, PANEL), np.int32)
    tiles = (len(out) + 7) // 8
    for tile in range(tiles):
        first, pace = 8 * tile, (4 * PANEL + tiles - 1) // tiles
        ahead = panel.size + panel.size * tile // tiles if tiles > 1 else 4096
        if len(out) - first > 4:
            multiply_tile(sums, steps, first, 8, panel, ahead, pace)
        else:
            multiply_tile(sums, steps, first, 4, panel, ahead, pace)
        for row in range(first, min(first + 8, len(out))):
            products, results, scale = sums[row - first], out[row, at:], scales[row]
            for column in range(len(offsets)):
                product = Float(np.int32(products[column] - offsets[column]))
                results[column] = product * sizes[column] * scale


@simd.intrinsic
def multiply_tile(
    _: Any, sums: Any, inputs: Any, row: Any, height: Any, panel: Any, ahead: Any, pace: Any
) -> Any:
    """Set `sums` to `height` rows of uint8 `inputs` times an int8 `panel`, with AVX-512 VNNI.

    Each step prefetches `pace` more bytes from `ahead` bytes past the panel's start, so that the
    next panel arrives from memory while this one is multiplied.
    """
    lanes, rows = ir.VectorType(I32, 16), range(height.literal_value)

    @simd.emitter
    def emit(builder: Any, *args: Any) -> None:
        sums, inputs, row, _, panel, ahead, pace = args
        width = inputs.shape[1]
        first = inputs.plus(row, width)
        totals = [
            [simd.cgutils.alloca_once_value(builder, lanes(None)) for _ in "lr"] for _ in rows
        ]
        with simd.cgutils.for_range(builder, builder.udiv(width, width.type(4))) as step:
            for line in (0, 64):
                panel.plus(ahead).plus(step.index, pace).plus(line).prefetch()
            halves = [panel.plus(step.index, 4 * PANEL).plus(at).read(lanes) for at in (0, 64)]
            for at in rows:
                four = first.plus(at, width).plus(step.index, 4).read(I32)
                for total, half in zip(totals[at], halves, strict=True):
                    operands = builder.load(total), simd.splat(builder, four, 16), half
                    added = simd.call(builder, "llvm.x86.avx512.vpdpbusd.512", lanes, *operands)
                    builder.store(added, total)
        for at, total in enumerate(total for pair in totals for total in pair):
            sums.plus(at, 16).write(builder.load(total))

    return types.none(sums, inputs, types.intp, height, panel, types.intp, types.intp), emit


@simd.intrinsic
def _rotate(_: Any, out: Any, values: Any, at: Any) -> Any:
    """The Walsh-Hadamard transform of the group that starts `at`, scaled to be a rotation."""
    lanes = range(GROUP)

    @simd.emitter
    def emit(builder: Any, out: Pointer, values: Pointer, at: Any) -> None:
        group = values.plus(at).floats(GROUP)
        for bit in (1 << power for power in range(GROUP.bit_length() - 1)):
            signs = group.type([-1.0 if lane & bit else 1.0 for lane in lanes])
            partners = simd.shuffle(builder, group, group, [lane ^ bit for lane in lanes])
            group = builder.fadd(builder.fmul(group, signs), partners)
        out.plus(at).write(builder.fmul(group, group.type([GROUP**-0.5] * GROUP)))

    return types.none(out, values, types.intp), emit
