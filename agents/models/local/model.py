"""The in-process model: its settings, and one load of its weights for the whole process."""

import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

from reflexgrad_agents.models.protocol import Reply, Request
from reflexgrad_gym.extras import require

if TYPE_CHECKING:
    from reflexgrad_agents.models.local.decoder import Decoder

_LOCK = threading.Lock()
"""One call at a time: each one already uses every core, or the whole GPU."""


class LocalOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    device: str = Field("auto", description="A torch device. auto: CUDA or MPS, else the CPU.")
    precision: Literal["auto", "int8", "bfloat16", "float16", "float32"] = Field(
        "auto", description="auto: int8 on an x86 CPU, float32 on another, 16 bits on a GPU."
    )
    cache_gb: float = Field(2.0, ge=0, description="Memory for the prefixes of past prompts.")
    max_tokens: int = Field(128, ge=1, description="Of a reply to a prompt that has no form.")


class LocalModel:
    """`source` is a name on the Hugging Face hub, or a folder. The first call loads it."""

    def __init__(self, source: str, options: LocalOptions) -> None:
        require("local", "torch", "transformers")
        self.name = f"local/{source}"
        self.source = str(Path(source).expanduser()) if source.startswith("~") else source
        self.options = options

    @property
    def precision(self) -> str:
        """What `auto` comes to on this machine. It loads no weights."""
        if self.options.precision != "auto":
            return self.options.precision
        from reflexgrad_agents.models.local.hardware import choose_device, choose_precision

        try:
            return choose_precision("auto", choose_device(self.options.device))
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"Cannot load {self.name}: {error}") from error

    def write(self, request: Request) -> Reply:
        with _LOCK:
            return self._decoder().write(request, self.options.max_tokens)

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        with _LOCK:
            return self._decoder().rank(request, options)

    def _decoder(self) -> "Decoder":
        options = self.options
        return _load(self.source, options.device, options.precision, options.cache_gb)


@cache
def _load(source: str, device: str, precision: str, cache_gb: float) -> "Decoder":
    from reflexgrad_agents.models.local.weights import load_decoder

    return load_decoder(source, device, precision, int(cache_gb * 2**30))
