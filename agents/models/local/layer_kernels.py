"""Llama's steps between its matrix products. Each gives the bits that torch gives on x86."""

from typing import Any

import numpy as np
from numba import njit

from reflexgrad_agents.models.local.kernels import Array, Float
from reflexgrad_agents.models.local.simd import Compiler

_strict: Compiler = njit(cache=True, error_model="numpy")


@_strict
def rms_norm(weight: Array, epsilon: Any, rows: Array) -> Array:
    """The squares are summed in torch's order: in 32 lanes, 512 values at a time."""
    out, width = np.empty_like(rows), len(weight)
    lanes, block = np.empty(32, Float), np.empty(32, Float)
    for at, row in enumerate(rows):
        lanes[:] = 0
        for start in range(0, width, 512):
            block[:] = 0
            for first in range(start, min(start + 512, width), 32):
                part = row[first:]
                for lane in range(32):
                    block[lane] += part[lane] * part[lane]
            lanes += block
        total = Float(0)
        for lane in range(8):
            total += lanes[lane] + lanes[lane + 8] + lanes[lane + 16] + lanes[lane + 24]
        factor = Float(1) / np.sqrt(total / Float(width) + epsilon)
        for column in range(width):
            out[at, column] = row[column] * factor * weight[column]
    return out


@_strict
def rope(states: Array, cos: Array, sin: Array) -> Array:
    """Rotary position embedding of `states`, which are [token, head, width]."""
    out, half = np.empty_like(states), states.shape[2] // 2
    for token, head in np.ndindex(states.shape[:2]):
        low, high = states[token, head, :half], states[token, head, half:]
        out_low, out_high = out[token, head, :half], out[token, head, half:]
        for at in range(half):
            out_low[at] = low[at] * cos[token, at] - high[at] * sin[token, at]
            out_high[at] = high[at] * cos[token, at] + low[at] * sin[token, at]
    return out


@_strict
def write_bfloat16(store: Array, slots: Array, bits: Array) -> None:
    """Round the float32 `bits`, which are [token, head, width], to the nearest even."""
    for token, head in np.ndindex(bits.shape[:2]):
        source, target = bits[token, head], store[head, slots[token]]
        for at in range(len(source)):
            target[at] = (source[at] + 0x7FFF + (source[at] >> 16 & 1)) >> 16
