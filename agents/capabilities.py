"""What a loop can ask of an agent. Only `act` is required; each of the rest stands alone.

Any of their methods may be `async`.
"""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym

from reflexgrad_gym.contract import Observation


class Policy(Protocol):
    def act(self, obs: Observation) -> str: ...


@runtime_checkable
class Ends(Protocol):
    def end(self, obs: Observation, success: bool) -> Any:
        """See the last observation of a trial, and its verdict."""


@runtime_checkable
class Retries(Protocol):
    """Tries a lost task again, up to `trials` times in all, each with the full step budget."""

    @property
    def trials(self) -> int: ...

    def next_trial(self) -> Any:
        """Make the next episode another trial of this task, which keeps what was learnt."""


@runtime_checkable
class GivesUp(Protocol):
    def gives_up(self, obs: Observation) -> bool:
        """Asked before each `act`: whether to end this trial as lost."""


@runtime_checkable
class Paces(Protocol):
    def pace(self, steps: int) -> Any:
        """Learn the step limit before the first step, to make a cap on calls last."""


@runtime_checkable
class Privileged(Protocol):
    """Sees more than observations, and is marked so. It may count its `simulated_steps`."""

    def attach(self, env: gym.Env[Any, Any]) -> Any:
        """Take the env, before its first reset. Raise `ValueError` if it lacks what is needed."""


@runtime_checkable
class Routes(Protocol):
    """After each `act`, `mode` and `scores[-1]` are those of the command before."""

    @property
    def mode(self) -> str | None: ...

    @property
    def scores(self) -> Sequence[int | None]: ...

    @property
    def policy(self) -> str: ...

    @property
    def recoveries(self) -> Sequence[Any]: ...
