"""A paged KV cache that is also the prefix cache: a tree of tokens, each with one slot."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from reflexgrad_agents.models.local.kernels import Array, ancestry

MOST_SLOTS = 2**19
"""A tiny model would get millions of slots, whose index alone takes half a gigabyte."""


class KVCache:
    """Sequences that start alike share slots. The least recently used are evicted, leaves first.

    A token's parent is a slot or, for a first token, any negative number: the root of its tree.
    """

    def __init__(self, max_bytes: int, device: torch.device) -> None:
        self._max_bytes, self.device = max_bytes, device
        self._stores: dict[object, Tensor] = {}
        self._slots: dict[tuple[int, int], int] = {}
        self._free: list[int] = []
        self._clock = 0
        self.tokens, self.parents, self.positions, self._used_at = np.zeros((4, 0), np.int64)

    @property
    def capacity(self) -> int:
        """In tokens. It passes `max_bytes` only by what a single call needs."""
        return len(self.tokens)

    def find(self, parent: int, tokens: Sequence[int]) -> list[int]:
        """The slots of the longest cached start of `tokens`."""
        slots, known = [], self._slots
        for token in tokens:
            if (parent := known.get((parent, token), -1)) < 0:
                break
            slots.append(parent)
        return slots

    def add(self, parent: int, token: int) -> int:
        """Take a reserved slot. The coming forward pass must fill it."""
        slot = self._slots[parent, token] = self._free.pop()
        self.tokens[slot], self.parents[slot], self._used_at[slot] = token, parent, self._clock
        self.positions[slot] = self.positions[parent] + 1 if parent >= 0 else 0
        return slot

    def unpin_all(self) -> None:
        self._clock += 1

    def unpinned(self, slots: Sequence[int]) -> int:
        return int((self._used_at[slots] != self._clock).sum())

    def pin(self, slots: Sequence[int]) -> None:
        """Mark the slots as just used. Their ancestors must be pinned too."""
        self._used_at[slots] = self._clock

    def reserve(self, count: int) -> None:
        """Free `count` slots, by growing up to the limit, then by evicting, then by growing."""
        slot_bytes = sum(store[:, 0].nbytes for store in self._stores.values())
        if slot_bytes and (most := min(self._max_bytes // slot_bytes, MOST_SLOTS)) > self.capacity:
            self._grow(most)
        if len(self._free) < count:
            self._evict(max(count, self.capacity // 32))
        if len(self._free) < count:
            self._grow(self.capacity + max(count, self.capacity // 8))

    def contexts(self, slots: Array) -> Array:
        """For each slot, the slots that it attends to, by position."""
        rows: Array = ancestry(self.parents, slots, self.positions[slots])
        return rows

    def store(self, owner: object, heads: int, width: int, dtype: torch.dtype) -> Tensor:
        """That owner's states as [head, slot, width], until the cache next grows."""
        if owner not in self._stores:
            shape = heads, self.capacity, width
            self._stores[owner] = torch.empty(shape, dtype=dtype, device=self.device)
        return self._stores[owner]

    def write(self, owner: object, slots: Tensor, states: Tensor) -> Tensor:
        """Store `states`, which are [head, token, width], and return all of that owner's slots."""
        heads, _, width = states.shape
        return self.store(owner, heads, width, states.dtype).index_copy_(1, slots, states)

    def clear(self) -> None:
        self._slots.clear()
        self._free = list(reversed(range(self.capacity)))

    def _evict(self, count: int) -> None:
        idle = self._used_at != self._clock
        idle[self._free] = False
        slots = np.flatnonzero(idle)
        slots = slots[np.lexsort((-self.positions[slots], self._used_at[slots]))[:count]]
        for key in zip(self.parents[slots].tolist(), self.tokens[slots].tolist(), strict=True):
            del self._slots[key]
        # In order, so that a prompt's tokens lie side by side in memory.
        self._free = sorted(self._free + slots.tolist(), reverse=True)

    def _grow(self, capacity: int) -> None:
        old = self.capacity
        for owner, store in self._stores.items():
            larger = store.new_empty(len(store), capacity, store.shape[2])
            larger[:, :old] = store[:, :old]
            self._stores[owner] = larger
        columns = self.tokens, self.parents, self.positions, self._used_at
        grown = np.pad(np.stack(columns), ((0, 0), (0, capacity - old)))
        self.tokens, self.parents, self.positions, self._used_at = grown
        self._free = [*reversed(range(old, capacity)), *self._free]
