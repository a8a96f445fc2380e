"""Llama's architecture, which SmolLM shares, in int8 on our own kernels.

It gives the same bits as `TransformersModel`, with a dozen calls a layer in place of eighty, and
without the seconds that importing the model code of `transformers` takes.
"""

import json
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from reflexgrad_agents.models.local.int8 import Int8Linear
from reflexgrad_agents.models.local.kernels import Array, Float, swiglu
from reflexgrad_agents.models.local.layer_kernels import rms_norm, rope, write_bfloat16
from reflexgrad_agents.models.local.transformer import ForwardPass, as_array
from reflexgrad_agents.models.local.weight_cache import int8_layers

_EMBEDDINGS, _HEAD = "model.embed_tokens", "lm_head"
_PROJECTIONS = (
    *(f"self_attn.{name}_proj" for name in "qkvo"),
    *(f"mlp.{name}_proj" for name in ("gate", "up", "down")),
)


def is_llama(config: Any) -> bool:
    return (
        config.model_type in ("llama", "smollm3")
        and config.rope_parameters["rope_type"] in ("default", "llama3")
        and config.hidden_act == "silu"
        and config.hidden_size % 32 == 0
        and not (config.attention_bias or config.mlp_bias)
        and not any(getattr(config, it, 0) for it in ("use_sliding_window", "quantization_config"))
    )


def checkpoint_files(folder: Path) -> list[Path]:
    """Its safetensors files, if it has any."""
    index = folder / "model.safetensors.index.json"
    if (whole := folder / "model.safetensors").exists():
        return [whole]
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
    return [folder / name for name in sorted(set(shards))]


def parameter_count(config: Any) -> int:
    heads = config.num_attention_heads + config.num_key_value_heads
    rows = config.num_hidden_layers * (2 * heads * _width(config) + 3 * config.intermediate_size)
    rows += config.vocab_size * (1 if config.tie_word_embeddings else 2)
    return int(rows * config.hidden_size)


class Llama:
    """A `PagedModel` of the checkpoint in `folder`, for a `config` that `is_llama`."""

    device, short_context = torch.device("cpu"), math.inf

    def __init__(self, config: Any, folder: Path) -> None:
        weights = _Checkpoint(config, folder)
        linear = int8_layers(folder, lambda: _Checkpoint(config, folder).matrices())
        self._layers = [
            _Layer(config, at, weights, linear) for at in range(config.num_hidden_layers)
        ]
        self._norm, self._head = weights.norm("model.norm"), linear[_HEAD]
        self._embeddings = weights[_EMBEDDINGS]  # Mapped: only the rows in use are ever read.
        self._frequencies = _rope_frequencies(config)

    def logits(self, paged: ForwardPass) -> Tensor:
        states = self._embeddings[paged.tokens].float().numpy()
        angles = paged.positions[:, None].float() * self._frequencies
        turns = angles.cos().numpy(), angles.sin().numpy()
        *layers, last = self._layers
        for layer in layers:
            states += layer.attention(states, turns, paged)
            states += layer.mlp(states)
        states += last.attention(states, turns, paged)
        # No other token sees what follows, so it is done only where a prediction is wanted.
        states = paged.wanted_states(torch.from_numpy(states)[None])[0].numpy()
        if not len(states):
            return torch.empty(0, self._head.out_features)
        states += last.mlp(states)
        return torch.from_numpy(self._head.multiply(self._norm(states)))


class _Checkpoint:
    def __init__(self, config: Any, folder: Path) -> None:
        self._config, self._tensors = config, dict[str, Tensor]()
        for file in checkpoint_files(folder):
            self._tensors |= load_file(file)
        if config.tie_word_embeddings:
            self._tensors.setdefault(f"{_HEAD}.weight", self[_EMBEDDINGS])

    def __getitem__(self, module: str) -> Tensor:
        if (weight := self._tensors.get(f"{module}.weight")) is None:
            raise ValueError(f"its checkpoint has no {module}.weight.")
        return weight

    def norm(self, module: str) -> "partial[Array]":
        weight, epsilon = self[module].float().numpy(), Float(self._config.rms_norm_eps)
        return partial(rms_norm, weight, epsilon)

    def matrices(self) -> dict[str, Tensor]:
        layers = range(self._config.num_hidden_layers)
        names = [f"model.layers.{at}.{name}" for at in layers for name in _PROJECTIONS]
        matrices = {name: self[name] for name in (*names, _HEAD)}
        untied = 0 if self._config.tie_word_embeddings else self[_EMBEDDINGS].numel()
        if sum(it.numel() for it in matrices.values()) + untied != parameter_count(self._config):
            raise ValueError("its weights do not have the sizes that its config.json gives.")
        return matrices


class _Layer:
    def __init__(
        self, config: Any, at: int, weights: _Checkpoint, linear: dict[str, Int8Linear]
    ) -> None:
        own = f"model.layers.{at}"
        *self._qkv, self._out, self._gate, self._up, self._down = (
            linear[f"{own}.{name}"].multiply for name in _PROJECTIONS
        )
        self._attention_norm = weights.norm(f"{own}.input_layernorm")
        self._mlp_norm = weights.norm(f"{own}.post_attention_layernorm")
        self._heads, self._width = config.num_key_value_heads, _width(config)
        self._has_rope = config.model_type == "llama" or config.no_rope_layers[at]

    def attention(self, states: Array, turns: tuple[Array, Array], paged: ForwardPass) -> Array:
        inputs, shape = self._attention_norm(states), (len(states), -1, self._width)
        queries, keys, values = (project(inputs).reshape(shape) for project in self._qkv)
        if self._has_rope:
            queries, keys = rope(queries, *turns), rope(keys, *turns)
        queries *= Float(self._width**-0.5)
        stores = self._store("keys", keys, paged), self._store("values", values, paged)
        return self._out(paged.attend(queries, *stores).reshape(len(states), -1))

    def mlp(self, states: Array) -> Array:
        inputs = self._mlp_norm(states)
        return self._down(swiglu(self._gate(inputs), self._up(inputs)))

    def _store(self, name: str, states: Array, paged: ForwardPass) -> Array:
        store = as_array(paged.cache.store((self, name), self._heads, self._width, torch.bfloat16))
        write_bfloat16(store, paged.slots.numpy(), states.view(np.uint32))
        return store


def _width(config: Any) -> int:
    """Of an attention head."""
    return int(getattr(config, "head_dim", 0) or config.hidden_size // config.num_attention_heads)


def _rope_frequencies(config: Any) -> Tensor:
    kind, base = config.rope_parameters["rope_type"], config.rope_parameters["rope_theta"]
    if kind != "default":
        return ROPE_INIT_FUNCTIONS[kind](config)[0]
    frequencies: Tensor = 1.0 / base ** (torch.arange(0.0, _width(config), 2) / _width(config))
    return frequencies
