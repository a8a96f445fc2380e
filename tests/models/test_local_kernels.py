"""The int8 layers against float32, on each kernel that this CPU can run."""

import os
import platform
import subprocess
import sys
import zlib

import numpy as np
import pytest
import torch
from llvmlite.binding import get_host_cpu_name
from scipy.linalg import hadamard

from reflexgrad_agents.models.local import int8
from reflexgrad_agents.models.local.attention import paged_attention
from reflexgrad_agents.models.local.transformers_model import InvariantActivation

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 runs on x86 only")


NEEDS = {"vnni": "avx512_vnni", "avx2": "avx2", "onednn": "sse2"}


@pytest.fixture(params=NEEDS)
def kernel(request, monkeypatch):
    if not torch.cpu.get_capabilities()[NEEDS[request.param]]:
        pytest.skip(f"this CPU has no {NEEDS[request.param]}")
    monkeypatch.setattr(int8, "kernel", lambda: request.param)
    monkeypatch.setattr(int8, "weight_limit", int8.weight_limit.__wrapped__)
    return request.param


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def layer_of(weight):
    packed = np.frombuffer(b"".join(part.tobytes() for part in int8.pack(weight)), np.uint8)
    assert len(packed) == int8.packed_size(weight.shape)
    return int8.Int8Linear(weight.shape, packed)


def error(inputs, outputs, rows):
    weight, values = normal(outputs, inputs), normal(rows, inputs, seed=1)
    values[:, 3] *= 50
    exact = values @ weight.T
    return float((layer_of(weight)(values) - exact).norm() / exact.norm())


@pytest.mark.parametrize("shape", [(256, 64, 8), (100, 33, 1), (64, 2000, 13), (2048, 31, 70)])
def test_products_are_near_float32s_in_spite_of_an_outlier(kernel, shape):
    assert error(*shape) < (0.015 if kernel == "avx2" else 0.025)


@pytest.mark.parametrize("width", [64, 2048, 11008])
def test_no_sum_overflows_where_inputs_and_weights_are_parallel(kernel, width):
    """After the rotation, each row is flat, or flat on 1, 2, 4 or 16 of every 32 channels."""
    masks = torch.stack([torch.arange(width) % 32 < count for count in (0, 1, 2, 4, 16, 32)])
    turned = torch.cat([masks * 1.0, masks * -1.0, masks * normal(6, width).sign()])
    rows = (turned.view(-1, 64) @ torch.tensor(hadamard(64) / 8).float()).view(-1, width)
    sizes = rows.norm(dim=1)
    assert ((layer_of(rows)(rows) - rows @ rows.T).abs() <= 0.02 * sizes.outer(sizes) + 1e-6).all()


def test_a_row_is_the_same_in_any_batch(kernel):
    layer, values = layer_of(normal(70, 2048)), normal(45, 2048, seed=1)
    apart = [layer(rows) for rows in values.split([1, 0, 4, 5, 35])]
    assert torch.equal(layer(values), torch.cat(apart))


@pytest.mark.parametrize("kernel", ["vnni"], indirect=True)
def test_our_vnni_kernel_gives_onednns_bits(kernel, monkeypatch):
    layer, values = layer_of(normal(70, 2048)), normal(45, 2048, seed=1)
    ours = layer(values)
    monkeypatch.setattr(int8, "kernel", lambda: "onednn")
    assert torch.equal(ours, layer(values))


@pytest.mark.parametrize("function", [torch.nn.SiLU(), torch.nn.GELU("tanh")])
def test_an_activation_is_right_and_the_same_in_any_batch(function):
    torch.manual_seed(0)
    ours, values = InvariantActivation(function), torch.randn(9, 1001) * 30
    assert torch.allclose(ours(values), function(values), atol=1e-5)
    assert torch.equal(ours(values), torch.stack([ours(row) for row in values]))


def test_onednn_is_right_on_a_cpu_without_vnni():
    code = f"""
import runpy
tests = runpy.run_path({__file__!r})
tests["int8"].kernel = lambda: "onednn"
print(tests["int8"].weight_limit(), tests["error"](256, 64, 8))
"""
    old_cpu = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    limit, off_by = subprocess.check_output([sys.executable, "-c", code], env=old_cpu).split()
    assert int(limit) == 63
    assert float(off_by) < 0.025


def test_int8_is_right_where_numba_compiles_for_any_cpu(tmp_path):
    code = f"import runpy; print(runpy.run_path({__file__!r})['error'](256, 64, 8))"
    portable = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert float(subprocess.check_output([sys.executable, "-c", code], env=portable)) < 0.025


def attention_inputs(group, width, tokens=70):
    random = np.random.default_rng(0)
    queries = random.standard_normal((tokens, 2, group, width), "f") / 4
    keys, values = (random.standard_normal((2, 2, tokens, width), "f").view("i") >> 16).astype("h")
    slots = np.tile(random.permutation(tokens).astype("i"), (tokens, 1))
    return queries, keys, values, slots, np.arange(tokens) // 3, np.arange(tokens) + 1


def test_attention_is_right_for_odd_sizes_on_any_number_of_threads():
    queries, keys, values, slots, starts, ends = inputs = attention_inputs(5, 80)
    ours = paged_attention(5, 80)(*inputs, 1)
    assert np.array_equal(ours, paged_attention(5, 80)(*inputs, 3))
    keys, values = (torch.tensor(it).view(torch.bfloat16).float() for it in (keys, values))
    for at, query in enumerate(torch.tensor(queries)):
        seen = slots[at, starts[at] : ends[at]]
        expected = (query @ keys[:, seen].mT).softmax(-1) @ values[:, seen]
        assert np.allclose(ours[at], expected, atol=1e-4)


@pytest.mark.skipif(get_host_cpu_name() != "znver4", reason="the published runs ran on Zen 4")
def test_attention_rounds_as_it_did_in_the_published_runs():
    mixed = paged_attention(4, 128)(*attention_inputs(4, 128), 2)
    assert zlib.crc32(mixed) == 2771866515
