"""Any architecture as `transformers` wrote it, but for attention and, in int8, linear layers."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from reflexgrad_agents.models.local.kernels import swiglu
from reflexgrad_agents.models.local.transformer import LONG_ROOT, ForwardPass, as_array
from reflexgrad_agents.models.local.weight_cache import int8_layers


def can_page(model: Any) -> bool:
    """Whether tokens meet only in ordinary attention, which the model lets us replace."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    return (
        model.is_backend_compatible()
        and model.config._attn_implementation == "sdpa"
        and kinds <= {"full_attention", "sliding_attention"}
        and not getattr(config, "attn_logit_softcapping", None)
    )


class TransformersModel:
    """Takes over `model` as a `PagedModel`, which keeps keys and values as `kv_dtype`."""

    def __init__(self, model: Any, kv_dtype: torch.dtype) -> None:
        transformers.AttentionInterface.register("reflexgrad_paged", _attention)
        model.set_attn_implementation("reflexgrad_paged")
        self.model, self.device, self._kv_dtype = model, model.device, kv_dtype
        self.short_context = math.inf
        for rope in model.modules():
            if getattr(rope, "rope_type", None) == "longrope":
                self.short_context = rope.config.rope_parameters["original_max_position_embeddings"]
                rope.forward = partial(self._long_rope, rope.forward)
        model.get_output_embeddings().register_forward_pre_hook(
            lambda head, inputs: self._pass.wanted_states(inputs[0])
        )

    def logits(self, paged: ForwardPass) -> Tensor:
        self._pass = paged
        logits: Tensor = self.model(
            paged.tokens[None],
            position_ids=paged.positions[None],
            use_cache=False,
            paged=paged,
            kv_dtype=self._kv_dtype,
        ).logits
        return logits[0]

    def _long_rope(self, rope: Any, states: Tensor, position_ids: Tensor) -> tuple[Tensor, ...]:
        """`rope` picks its factors by the batch's last position. Each token needs its tree's."""
        edge = position_ids.new_full((1, 1), self.short_context)
        short = rope(states, position_ids.minimum(edge - 1))
        long = rope(states, torch.cat([position_ids, edge], dim=1))
        roots = self._pass.cache.parents[self._pass.contexts[:, 0]]
        is_long = torch.tensor(roots == LONG_ROOT, device=self.device)[:, None]
        return tuple(torch.where(is_long, a[:, :-1], b) for a, b in zip(long, short, strict=True))


def _attention(
    layer: nn.Module,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: None,
    *,
    paged: ForwardPass,
    kv_dtype: torch.dtype,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    keys = paged.cache.write((layer, "keys"), paged.slots, keys[0].to(kv_dtype))
    values = paged.cache.write((layer, "values"), paged.slots, values[0].to(kv_dtype))
    (tokens, width), heads = queries.shape[2:], len(keys)
    scale = scaling or width**-0.5
    if queries.is_cpu and queries.dtype == torch.float32 and keys.shape == values.shape:
        scaled = (queries[0].transpose(0, 1) * scale).contiguous().numpy()
        mixed = paged.attend(scaled, as_array(keys), as_array(values), sliding_window)
        return torch.from_numpy(mixed)[None], None
    seen, mask = paged.mask(sliding_window)
    group = queries.shape[1] // heads
    # Heads that share keys become more rows: the fused GPU kernels take no mask with groups.
    out = nn.functional.scaled_dot_product_attention(
        queries.reshape(1, heads, group * tokens, width),
        keys[None, :, seen].to(queries.dtype),
        values[None, :, seen].to(queries.dtype),
        mask.repeat(group, 1),
        scale=scale,
    )
    return out.reshape(1, heads * group, tokens, -1).transpose(1, 2).contiguous(), None


def in_int8(checkpoint: Path, load: Callable[[], Any]) -> Any:
    """The model that `load` maps from `checkpoint`, with int8 linear layers."""

    def matrices() -> dict[str, Tensor]:
        return {name: it.weight for name, it in load().named_modules() if type(it) is nn.Linear}

    model = load()
    for name, layer in int8_layers(checkpoint, matrices).items():
        layer.bias = model.get_submodule(name).bias
        model.set_submodule(name, layer)
    for name, module in list(model.named_modules()):
        if name.endswith((".act_fn", ".activation_fn", ".act")):
            model.set_submodule(name, InvariantActivation(module))
    _rest_to_float32(model)
    return model


class InvariantActivation(nn.Module):
    """torch rounds the last values of each thread's share differently, so shares must be rows."""

    def __init__(self, function: nn.Module) -> None:
        super().__init__()
        self.function = function
        self._is_silu = type(function).__name__.startswith("SiLU")

    def forward(self, values: Tensor) -> Tensor:
        rows = values.reshape(-1, values.shape[-1]).contiguous()
        if self._is_silu:
            out = torch.from_numpy(swiglu(rows.numpy(), np.ones(rows.shape, np.float32)))
        else:
            out = torch.empty_like(rows)
            for at, row in enumerate(rows):
                out[at] = self.function(row)
        return out.view(values.shape)


def _rest_to_float32(model: Any) -> None:
    """But for the embeddings: they stay mapped, and only the rows in use are ever read."""
    embeddings = model.get_input_embeddings()
    if type(embeddings) is nn.Embedding:
        table = embeddings.weight
        del embeddings.weight
        model.float()
        embeddings.weight = table
        embeddings.register_forward_hook(lambda _, tokens, rows: rows.float())
    else:
        model.float()
