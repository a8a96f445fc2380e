"""What all faults share: their seed, their keys in `info`, and rolling a game back."""

from dataclasses import replace
from math import inf
from random import Random
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from reflexgrad_gym.contract import Observation, Options, ResetResult, StepResult, TextEnv
from reflexgrad_gym.errors import NoSolution
from reflexgrad_gym.faults.held_out import HELD_OUT
from reflexgrad_gym.faults.wordings import TUNING
from reflexgrad_gym.snapshot import Snapshot
from reflexgrad_gym.wrappers import TextWrapper


class StepCount(int):
    """An int that a vector env keeps in an array of objects, where another env's None fits too."""

    __slots__ = ()


class Firing(NamedTuple):
    """A fault fired at `step`. The agent has recovered once a win is `distance` steps away."""

    step: int
    distance: float
    oracle_steps: int


class NoFault(TextWrapper):
    """The clean twin of a faulted env: the same keys in `info`, and nothing else."""

    def reset(self, **kwargs: Any) -> ResetResult:
        obs, info = self.env.reset(**kwargs)
        return obs, {**info, "fault": "none", "fault_step": None}

    def step(self, action: str) -> StepResult:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated, {**info, "fault": "none", "fault_step": None}


class Fault(gym.Wrapper[Observation, str, Observation, str]):
    """One fault an episode. It lies directly on the game, under the step limit: see `with_fault`.

    A subclass writes `begin`, `interfere` or both, and calls `fire` once. It replaces its
    attributes and never changes them in place, so that a fork carries the fault.
    """

    name: ClassVar[str]
    needs: ClassVar[str]
    """What a game must have for this fault to fire."""

    env: TextEnv
    now: Snapshot
    fired: Firing | None = None

    def __init__(self, game: TextEnv, seed: int | None = None) -> None:
        super().__init__(game)
        self._wordings = (HELD_OUT if game.held_out else TUNING).get(self.name, ())
        self._seed, self._episode = Random().getrandbits(64) if seed is None else seed, 0

    def draw_distance(self, lowest: int, below: float) -> int:
        """A seeded distance to the win that is at least `lowest` and under `below`, or else 0."""
        return self.random("mark").randrange(lowest, int(below)) if lowest < below < inf else 0

    def begin(self, opening: Snapshot) -> Snapshot:
        """Set an episode up, and say how it opens."""
        return opening

    def interfere(self, before: Snapshot, command: str, after: Snapshot) -> Snapshot:
        """Where `command` leads, given where it would lead without the fault."""
        return after

    def fire(self, distance: float, oracle_steps: float) -> None:
        self.fired = Firing(StepCount(self.steps), distance, StepCount(oracle_steps))

    def random(self, purpose: str) -> Random:
        """The same draws for the same seed and task, and none from the game's own generator."""
        return Random(f"{self.name}/{self._key}/{purpose}")

    def wording(self, command: str) -> str:
        return self.random("wording").choice(self._wordings).format(command=command.strip())

    def solution(self) -> list[str]:
        """Commands that win unless the fault interferes. Ask again after each step."""
        self.env._require_reset()
        if self.now.plan is None:
            raise NoSolution("The env knows no way to win from here.")
        return list(self.now.plan)

    def reset(self, *, seed: int | None = None, options: Options = None) -> ResetResult:
        obs, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._seed, self._episode = seed, 0
        self._key = f"{self._seed}/{self._episode}/{info['task_id']}"
        self._episode += 1
        self.steps, self.fired = 0, None
        opening = self.clean_opening = Snapshot(self.env.fork(), (obs, 0.0, False, False, info))
        obs, *_, info = self._continue_from(self.begin(opening), opening)
        return obs, info

    def step(self, action: str) -> StepResult:
        result = self.env.step(action)
        self.steps += 1
        after = self.now.followed_by(action, self.env.fork(), result)
        return self._continue_from(self.interfere(self.now, action, after), after)

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """Names `with_fault`, so that `gym.make(env.spec)` puts the fault in its place again."""
        if (spec := self.env.spec) is None:
            return None
        step = WrapperSpec("with_fault", "reflexgrad_gym:with_fault", {"name": self.name})
        return replace(spec, additional_wrappers=(*spec.additional_wrappers, step))

    def _continue_from(self, now: Snapshot, real: Snapshot) -> StepResult:
        if now.game is not real.game:
            self.env.restore(now.game)
        self.now = now
        obs, reward, terminated, truncated, info = now.result
        info = {**info, "fault": self.name, "fault_step": self.fired and self.fired.step}
        return {**obs, "step": self.steps}, reward, terminated, truncated, info
