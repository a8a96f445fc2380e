"""What a model is: something that writes text and ranks options."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from reflexgrad_prompts import Prompt


@dataclass(frozen=True, slots=True)
class Request:
    """One call: the `number`-th of an episode that is played with `seed`."""

    prompt: Prompt
    role: str = "actor"
    temperature: float = 0.0
    seed: int = 0
    number: int = 0

    @property
    def sampling_seed(self) -> int:
        """Differs by seed and from call to call, so two samples of one prompt differ too."""
        return zlib.crc32(f"{self.seed}/{self.number}".encode()) >> 1  # Servers take 31 bits.


@dataclass(frozen=True, slots=True)
class Tokens:
    """`cached` is a part of `input`, and `reasoning` a part of `output`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    reasoning: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.reasoning + other.reasoning,
        )


@dataclass(frozen=True, slots=True)
class Reply:
    """`tokens` is None when the model does not say. `retries` counts failed transport attempts.

    `own_temperature`: the server rejected the request's temperature, and decoded in its own way.
    """

    text: str = ""
    scores: tuple[float, ...] = ()
    tokens: Tokens | None = None
    retries: int = 0
    own_temperature: bool = False


class Model(Protocol):
    """Safe to call from several threads. Each `write` and each `rank` is one call."""

    @property
    def name(self) -> str:
        """As given to `load_model`."""

    def write(self, request: Request) -> Reply:
        """Answer in `Reply.text`."""

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        """Score each option as the answer, in `Reply.scores`: log-probabilities, or their like.

        Where the prompt has a form, the options follow the label of its first line.
        """


class ModelError(Exception):
    """A call failed. The subclass says what that means for the episode and the run."""


class ModelUnavailable(ModelError):
    """A passing fault outlasted the retries. The episode can be played again later."""


class ModelRefused(ModelError):
    """No call can succeed until the user acts: a bad key, an unknown model, a spent quota."""


class Unanswerable(ModelError):
    """This request would fail again, so its episode is lost. `tokens` is what it still cost."""

    cause = "rejected request"

    def __init__(self, message: str, tokens: Tokens | None = None) -> None:
        super().__init__(message)
        self.tokens = tokens


class ContextOverflow(Unanswerable):
    cause = "context overflow"


class EmptyReplies(Unanswerable):
    cause = "empty replies"


class OutOfCalls(ModelError):
    """The task's cap on calls is spent. An agent may catch this and play on without the model."""
