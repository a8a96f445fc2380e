"""The in-process model: its settings, and one load of its weights for the whole process."""

import gc
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, StrictBool

from reflexgrad_agents.models.protocol import Reply, Request
from reflexgrad_agents.models.role_names import check_roles
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.extras import require

if TYPE_CHECKING:
    from reflexgrad_agents.models.local.decoder import Decoder
    from reflexgrad_agents.models.local.engine import Engine

THINKING_BUDGET = 512
"""In tokens, for `thinking=True`."""

_LOADING = threading.Lock()


class LocalOptions(BaseModel):
    """The keyword arguments of `load_model` for a local model.

    Example:
        >>> LocalOptions(thinking={"evaluator": 256}).thinking_budget("actor")
        0
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    device: str = Field("auto", description="A torch device. auto: CUDA or MPS, else the CPU.")
    precision: Literal["auto", "int8", "bfloat16", "float16", "float32"] = Field(
        "auto", description="auto: int8 on an x86 CPU, float32 on another, 16 bits on a GPU."
    )
    cache_gb: float = Field(2.0, ge=0, description="Memory for the KV cache and prefix cache.")
    max_tokens: int | None = Field(
        None, ge=1, description="Of a reply that has no form: 128, or 512 in a chat."
    )
    thinking: StrictBool | NonNegativeInt | dict[str, NonNegativeInt] = Field(
        False, description="A budget of reasoning tokens for every call, or one for each role."
    )

    def thinking_budget(self, role: str) -> int:
        budget = self.thinking.get(role, 0) if isinstance(self.thinking, dict) else self.thinking
        return THINKING_BUDGET if budget is True else int(budget)


class LocalModel:
    """The chat model `source`, a name on the Hugging Face hub or a folder, in this process.

    The first call loads it, and calls from several threads share forward passes.

    Example:
        >>> load_model("local/HuggingFaceTB/SmolLM3-3B", thinking=256).name
        'local/HuggingFaceTB/SmolLM3-3B'
    """

    deterministic = True

    def __init__(self, source: str, options: LocalOptions) -> None:
        require("local", "torch", "transformers", "numba", "llguidance", "psutil")
        if isinstance(options.thinking, dict):
            check_roles(options.thinking)
        # Read when torch is imported. With OpenMP's long default, a thread that waits for one on
        # a busy core keeps its own core from it, and a pass takes several times as long.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        self.name = f"local/{source}"
        self.source = str(Path(source).expanduser()) if source.startswith("~") else source
        self.options = options

    @property
    def precision(self) -> str:
        """What `auto` comes to on this machine. It loads no weights."""
        if self.options.precision != "auto":
            return self.options.precision
        with _no_garbage_collection():
            from reflexgrad_agents.models.local.hardware import choose_device, choose_precision

        try:
            return choose_precision("auto", choose_device(self.options.device))
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"Cannot load {self.name}: {error}") from error

    def write(self, request: Request) -> Reply:
        engine, decoder = self._loaded()
        thinking = self.options.thinking_budget(request.role)
        return engine.run(decoder.write(request, self.options.max_tokens, thinking))

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        engine, decoder = self._loaded()
        thinking = self.options.thinking_budget(request.role)
        return engine.run(decoder.rank(request, options, thinking))

    def _loaded(self) -> tuple["Engine", "Decoder"]:
        options = self.options
        with _LOADING:
            return _load(self.source, options.device, options.precision, options.cache_gb)


@cache
def _load(source: str, device: str, precision: str, cache_gb: float) -> tuple["Engine", "Decoder"]:
    with _no_garbage_collection():
        from reflexgrad_agents.models.local.loading import load

        return load(source, device, precision, cache_gb)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """torch and transformers make many lasting objects, which each collection would scan."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
