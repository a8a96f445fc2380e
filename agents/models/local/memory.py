"""Attention's keys and values: those of the present call, and blocks kept from past prompts."""

import hashlib
from array import array
from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor

from reflexgrad_agents.models.local.network import shared


class Memory:
    """One slot a token. A block is `block` tokens, named by all tokens up to its end."""

    def __init__(self, block: int, max_bytes: int) -> None:
        self.block = block
        self._max_bytes = max_bytes
        self._slots: dict[object, Tensor] = {}
        self._wanted: list[bytes] = []
        self._in_slots: list[bytes] = []
        self._kept: OrderedDict[bytes, list[Tensor]] = OrderedDict()

    def recall(self, tokens: Sequence[int]) -> int:
        """Fill the first slots with the known blocks that `tokens` starts with; count the slots."""
        digest = hashlib.sha256()
        self._wanted = []
        for end in range(self.block, len(tokens) + 1, self.block):
            digest.update(array("q", tokens[end - self.block : end]))
            self._wanted.append(digest.digest())

        del self._in_slots[shared(self._in_slots, self._wanted) :]
        for name in self._wanted[len(self._in_slots) :]:
            if name not in self._kept:
                break
            for slots, kept in zip(self._block(len(self._in_slots)), self._kept[name], strict=True):
                slots.copy_(kept)
            self._in_slots.append(name)
        return len(self._in_slots) * self.block

    def keep(self) -> None:
        """Keep the blocks of the last `recall`, now that the slots hold them all."""
        self._in_slots = list(self._wanted)
        if not self._wanted:
            return
        room = self._max_bytes // sum(slots.nbytes for slots in self._block(0))
        names = self._wanted[:room]
        for name in filter(self._kept.__contains__, names):
            self._kept.move_to_end(name)
        for index, name in enumerate(names):
            if name not in self._kept:
                self._kept[name] = self._copy(self._block(index), is_full=len(self._kept) >= room)
        # Last to first, so that a block is never dropped before those that follow it.
        for name in reversed(names):
            self._kept.move_to_end(name)

    def write(self, owner: object, start: int, states: Tensor) -> Tensor:
        """Put `states` in the slots of `owner` from `start` on, and return all of its slots."""
        end = start + states.shape[2]
        slots = self._slots.setdefault(owner, states[:, :, :0])
        if end > slots.shape[2]:
            spare = states.new_empty(*states.shape[:2], end - start + 512, states.shape[3])
            slots = self._slots[owner] = torch.cat([slots[:, :, :start], spare], dim=2)
        slots[:, :, start:end] = states
        return slots

    def _block(self, index: int) -> list[Tensor]:
        return [slots.narrow(2, index * self.block, self.block) for slots in self._slots.values()]

    def _copy(self, block: list[Tensor], is_full: bool) -> list[Tensor]:
        """A full memory writes over its oldest block: freed ones would fragment the heap."""
        if not is_full:
            return [slots.clone() for slots in block]
        _, oldest = self._kept.popitem(last=False)
        return [kept.copy_(slots) for kept, slots in zip(oldest, block, strict=True)]
