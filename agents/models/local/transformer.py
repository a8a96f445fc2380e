"""One forward pass over tokens of many sequences, on a paged KV cache."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from reflexgrad_agents.models.local.attention import paged_attention
from reflexgrad_agents.models.local.kernels import Array
from reflexgrad_agents.models.local.kv_cache import KVCache

ROOT, LONG_ROOT = -1, -2
"""LongRoPE encodes every position differently in a long sequence, so those have their own tree."""


class ForwardPass:
    """Reads the tokens in `slots` of the cache, and predicts what follows each slot in `wanted`."""

    def __init__(self, cache: KVCache, slots: Array, wanted: Sequence[int]) -> None:
        self.cache = cache
        self.slots, self.tokens, self.positions, self._wanted = (
            torch.tensor(it, dtype=torch.long, device=cache.device)
            for it in (slots, cache.tokens[slots], cache.positions[slots], wanted)
        )
        self.contexts, self._ends = cache.contexts(slots), cache.positions[slots] + 1
        self._masks: dict[int | None, tuple[Tensor, Tensor]] = {}

    def wanted_states(self, states: Tensor) -> Tensor:
        """Final states are cached too, so a token that was read once is never read again."""
        return self.cache.write("final", self.slots, states)[:, self._wanted]

    def attend(
        self, queries: Array, keys: Array, values: Array, window: int | None = None
    ) -> Array:
        """On a CPU. `queries` are [token, head, width], and already scaled."""
        grouped = queries.reshape(len(queries), len(keys), -1, queries.shape[-1])
        spans = self.contexts, self._starts(window), self._ends
        kernel = paged_attention(*grouped.shape[2:])
        mixed: Array = kernel(grouped, keys, values, *spans, torch.get_num_threads())
        return mixed.reshape(queries.shape)

    def mask(self, window: int | None) -> tuple[Tensor, Tensor]:
        """The slots that any token attends to, and which token attends to which of them."""
        if window not in self._masks:
            sees = np.zeros((len(self._ends), self.cache.capacity), np.bool_)
            for row, start in enumerate(self._starts(window)):
                sees[row, self.contexts[row, start : self._ends[row]]] = True
            seen, device = np.flatnonzero(sees.any(0)), self.cache.device
            self._masks[window] = (
                torch.tensor(seen).to(device),
                torch.tensor(sees[:, seen]).to(device),
            )
        return self._masks[window]

    def _starts(self, window: int | None) -> Array:
        return np.maximum(self._ends - window, 0) if window else np.zeros_like(self._ends)


class PagedModel(Protocol):
    """Past `short_context` tokens, its sequences belong under `LONG_ROOT`."""

    device: torch.device
    short_context: float

    def logits(self, paged: ForwardPass) -> Tensor:
        """A row for each wanted slot."""


class PagedTransformer:
    """`model` with a KV cache of at most `cache_bytes`."""

    def __init__(self, model: PagedModel, cache_bytes: int) -> None:
        self.model, self.cache = model, KVCache(cache_bytes, model.device)
        self.cache.reserve(1)
        self.forward([self.cache.add(ROOT, 0)], [])  # It shows the cache how large a slot is.
        self.cache.reserve(1)

    def forward(self, new: Sequence[int], wanted: Sequence[int]) -> Tensor:
        """Fill the `new` slots, and give the next token's log-probabilities after each `wanted`."""
        slots = np.array(new or wanted[:1])  # A model cannot run on no tokens.
        try:
            logits = self.model.logits(ForwardPass(self.cache, slots, wanted))
        except BaseException:
            self.cache.clear()
            raise
        return logits.float().log_softmax(-1).cpu()


def as_array(store: Tensor) -> Array:
    """NumPy has no bfloat16, so kernels take its bits."""
    return (store.view(torch.int16) if store.dtype == torch.bfloat16 else store).numpy()
