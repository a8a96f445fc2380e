"""The int8 layers against float32, on our kernel and on oneDNN's."""

import os
import platform
import subprocess
import sys
import zlib

import numpy as np
import pytest
import torch
from llvmlite.binding import get_host_cpu_name

from reflexgrad_agents.models.local import int8
from reflexgrad_agents.models.local.attention import paged_attention
from reflexgrad_agents.models.local.transformers_model import InvariantActivation

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 runs on x86 only")


def layers(inputs, outputs):
    torch.manual_seed(0)
    linear = torch.nn.Linear(inputs, outputs, bias=False).requires_grad_(False)
    packed = np.frombuffer(b"".join(part.tobytes() for part in int8.pack(linear.weight)), np.uint8)
    assert len(packed) == int8.packed_size(linear.weight.shape)
    return linear, int8.Int8Linear(linear.weight.shape, packed)


def error(inputs, outputs, rows):
    exact, ours = layers(inputs, outputs)
    values = torch.randn(rows, inputs)
    values[:, 3] *= 50
    return float((ours(values) - exact(values)).norm() / exact(values).norm())


@pytest.mark.parametrize("shape", [(256, 64, 8), (100, 33, 1), (64, 2000, 13), (2048, 31, 70)])
def test_products_are_near_float32s_in_spite_of_an_outlier(shape):
    assert error(*shape) < 0.025


def test_a_row_is_the_same_in_any_batch_and_on_either_kernel(monkeypatch):
    layer, values = layers(2048, 70)[1], torch.randn(45, 2048)
    together = layer(values)
    assert torch.equal(together, torch.cat([layer(rows) for rows in values.split([1, 4, 5, 35])]))
    monkeypatch.setattr(int8, "_uses_own_kernel", lambda: False)
    assert torch.equal(together, layer(values))


@pytest.mark.parametrize("function", [torch.nn.SiLU(), torch.nn.GELU("tanh")])
def test_an_activation_is_right_and_the_same_in_any_batch(function):
    torch.manual_seed(0)
    ours, values = InvariantActivation(function), torch.randn(9, 1001) * 30
    assert torch.allclose(ours(values), function(values), atol=1e-5)
    assert torch.equal(ours(values), torch.stack([ours(row) for row in values]))


def test_int8_is_right_on_a_cpu_without_vnni():
    code = f"""
import runpy
tests = runpy.run_path({__file__!r})
tests["int8"]._uses_own_kernel = lambda: False
print(tests["int8"].weight_limit(), tests["error"](256, 64, 8))
"""
    old_cpu = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    limit, off_by = subprocess.check_output([sys.executable, "-c", code], env=old_cpu).split()
    assert int(limit) == 63
    assert float(off_by) < 0.025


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
