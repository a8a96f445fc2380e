"""Linear layers with 8-bit weights and activations (W8A8), for x86 CPUs.

A few channels of a language model's activations are far larger than the rest, and would take up
the whole integer range. So inputs and weights get the same Hadamard rotation, which leaves their
product as it was and spreads those channels out. Each token has its own scale and integer sums
are exact, so its result does not depend on the rest of the batch.
"""

import os
from functools import cache, cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from reflexgrad_agents.models.local import matmul, matmul_avx2, partial_sums
from reflexgrad_agents.models.local.kernels import Array
from reflexgrad_agents.models.local.matmul import GROUP, PANEL, ZERO


def packed_size(shape: torch.Size) -> int:
    return _round_up(shape[0], PANEL) * (_round_up(shape[1], GROUP) + 8)


def pack(weight: Tensor) -> list[Array]:
    """A layer's weights in panels, each row's offset (unused with AVX2) and each row's scale."""
    panels, offsets, scales = [], [], []
    for rows in torch.split(weight, 32 * PANEL):
        padded = nn.functional.pad(rows.float(), (0, 0, 0, -len(rows) % PANEL))
        steps, sizes = _quantise_weights(_padded(padded.numpy()))
        weights = torch.from_numpy(steps.view(np.int8))
        fours = weights.view(torch.int32).view(len(weights) // PANEL, PANEL, -1)
        panels.append(fours.mT.contiguous().numpy())
        offsets.append(weights.sum(1, dtype=torch.int32).numpy() * np.int32(ZERO))
        scales.append(sizes)
    return [*panels, *offsets, *scales]


def _quantise_weights(rows: Array) -> tuple[Array, Array]:
    """x86 multiplies unsigned bytes by signed ones. Only our AVX2 kernel's weights are unsigned."""
    if kernel() == "avx2":
        steps, sizes = partial_sums.quantise_weights(rows)
        return steps, sizes
    steps, sizes = matmul.quantise_rows(rows, weight_limit())
    return steps ^ ZERO, sizes


class Int8Linear(nn.Module):
    """Stands in for `nn.Linear`. `packed` holds the bytes of `pack`, and is not copied."""

    def __init__(self, shape: torch.Size, packed: Array) -> None:
        super().__init__()
        self.out_features, self.in_features = shape
        self.bias: Tensor | None = None
        rows = _round_up(self.out_features, PANEL)
        panels, offsets, scales = np.split(packed, [-8 * rows, -4 * rows])
        self._panels = panels.view(np.int8).reshape(rows // PANEL, -1, PANEL, 4)
        self._offsets = offsets.view(np.int32).reshape(-1, PANEL)
        self._scales = scales.view(np.float32).reshape(-1, PANEL)

    @cached_property
    def weight(self) -> Tensor:
        """For the few architectures that use a layer's weights without calling it."""
        return torch.from_numpy(self.multiply(np.eye(self.in_features, dtype=np.float32))).T

    def forward(self, values: Tensor) -> Tensor:
        out = self.multiply(values.numpy().reshape(-1, self.in_features))
        result = torch.from_numpy(out.reshape(*values.shape[:-1], self.out_features))
        return result if self.bias is None else result.add_(self.bias)

    def multiply(self, rows: Array) -> Array:
        """Without the bias, and in NumPy, whose calls cost far less than torch's."""
        rows, threads = _padded(rows), torch.get_num_threads()
        if kernel() == "vnni":
            out = matmul.linear(rows, self._panels, self._offsets, self._scales, threads)
        elif kernel() == "avx2":
            out = matmul_avx2.linear(rows, self._panels, self._scales, threads)
        elif len(rows):
            steps, scales = matmul.quantise_rows(rows, 127)
            out = self._onednn.times(torch.from_numpy(steps[: len(rows)])).numpy()
            out *= scales[:, None]
        else:
            out = np.empty((0, self.out_features), np.float32)
        return np.ascontiguousarray(out[:, : self.out_features])

    @cached_property
    def _onednn(self) -> "_OneDnnWeights":
        rows = torch.from_numpy(self._panels.view(np.int32)[..., 0].swapaxes(1, 2).copy())
        return _OneDnnWeights(rows.flatten(0, 1).view(torch.int8), torch.tensor(self._scales))


def packing() -> str:
    """Names the bytes that `pack` gives on this CPU."""
    return "avx2" if kernel() == "avx2" else str(weight_limit())


@cache
def weight_limit() -> int:
    """Without VNNI, oneDNN adds pairs of products in 16 bits, which only 7-bit weights fit."""
    if kernel() != "onednn":
        return 127
    weights = _OneDnnWeights(torch.full((GROUP, GROUP), 127, dtype=torch.int8), torch.ones(GROUP))
    product = weights.times(torch.full((GROUP, GROUP), ZERO + 127, dtype=torch.uint8))
    return 127 if bool((product == GROUP * 127 * 127).all()) else 63


@cache
def kernel() -> Literal["vnni", "avx2", "onednn"]:
    """Ours read the file in place and suit small batches. oneDNN knows every other x86 CPU."""
    has = torch.cpu.get_capabilities().get
    if os.environ.keys() & {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"}:
        return "onednn"  # Numba is then compiling for another CPU.
    if has("avx512_vnni"):
        return "onednn" if has("amx_int8") else "vnni"
    return "avx2" if has("avx2") and not has("avx_vnni") else "onednn"


class _OneDnnWeights:
    def __init__(self, weights: Tensor, scales: Tensor) -> None:
        packed = torch.ops.onednn.qlinear_prepack(weights, [32, weights.shape[1]])
        self._operands = packed, scales.flatten(), torch.zeros(len(weights), dtype=torch.long)

    def times(self, steps: Tensor) -> Tensor:
        product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            steps, 1.0, ZERO, *self._operands, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product


def _padded(rows: Array) -> Array:
    missing = -rows.shape[1] % GROUP
    return np.ascontiguousarray(np.pad(rows, ((0, 0), (0, missing))) if missing else rows)


def _round_up(size: int, unit: int) -> int:
    return size + -size % unit
