"""A game at one moment, and how far it is from a win."""

from collections.abc import Callable
from copy import copy
from math import inf
from typing import Any, Generic, Self, TypeVar

import gymnasium as gym
import numpy as np

from reflexgrad_gym.contract import StepResult, TextEnv
from reflexgrad_gym.errors import UsageError

Plan = tuple[str, ...]
Solver = Callable[["Snapshot"], Plan | None]
Value = TypeVar("Value")
_SEED = np.random.SeedSequence(0)  # Making it takes longer than making a generator from it.


def can_solve(env: gym.Env[Any, Any]) -> bool:
    """Whether the env has a `solution()`, which `Progress` and the faults need."""
    game = env.unwrapped
    has_one = getattr(type(game), "solution", TextEnv.solution) is not TextEnv.solution
    return bool(getattr(game, "can_solve", has_one))


def solution_of(snapshot: "Snapshot") -> Plan | None:
    try:
        return tuple(snapshot.game.solution()) or None
    except UsageError:
        raise
    except ValueError:
        return None


class _Cached(Generic[Value]):
    """`cached_property` less the lock of Python 3.11, which would let one env solve at a time."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


class Snapshot:
    """`game` just after its step returned `result`. Nothing plays that `game` again.

    A game is solved only when asked, and not while play follows the last solution.
    """

    def __init__(self, game: TextEnv, result: StepResult, solver: Solver = solution_of) -> None:
        self.game, self.result, self._solver = game, result, solver
        self.obs, _, terminated, truncated, self.info = result
        self.won, self.refused = bool(self.info.get("is_success")), bool(self.info.get("refused"))
        self.lost, self.over = terminated and not self.won, terminated or truncated

    @_Cached
    def plan(self) -> Plan | None:
        """Commands that win, or None where there are none."""
        return () if self.won else None if self.lost else self._solver(self)

    @_Cached
    def distance(self) -> float:
        """The steps to a win: infinite where there is none."""
        if not (self.won or self.lost) and hasattr(self.game, "steps_to_win"):
            steps: int | None = self.game.steps_to_win()
            return inf if steps is None else steps
        return inf if self.plan is None else len(self.plan)

    @property
    def winnable(self) -> bool:
        return self.distance < inf

    def is_closer_than(self, other: "Snapshot") -> bool:
        """Whether both can be won, and this one in fewer steps."""
        return self.distance < other.distance < inf

    def followed_by(self, command: str, game: TextEnv, result: StepResult) -> "Snapshot":
        """The snapshot of `game`, which is this one's game after `command`."""
        after = Snapshot(game, result, self._solver)
        known = vars(self)
        if after.won or after.lost:
            return after
        if after.refused or known.get("distance") == inf:
            vars(after).update({it: known[it] for it in ("plan", "distance") if it in known})
        elif (plan := known.get("plan")) and len(plan) > 1 and plan[0] == command.strip():
            after.plan = plan[1:]
        return after

    def after(self, command: str) -> "Snapshot":
        """What `command` would lead to, played on a fork."""
        game = self.game.fork()
        game.np_random = np.random.default_rng(_SEED)  # A fork's own generator has no seed.
        return self.followed_by(command, game, game.step(command))

    def with_reply(self, text: str, refused: bool = False) -> Self:
        """The same moment, with another reply and no reward."""
        twin = copy(self)
        twin.obs, twin.refused = {**self.obs, "text": text}, refused
        twin.info = {**self.info, "refused": refused}
        twin.result = (twin.obs, 0.0, False, False, twin.info)
        return twin
