"""How much of a task is done, as the env works it out, and a dense reward from that."""

from contextlib import suppress
from math import inf
from typing import Any, cast

import gymnasium as gym

from reflexgrad_gym.contract import Observation, ResetResult, StepResult, TextEnv
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.faults import fault_of
from reflexgrad_gym.faults.base import Fault, StepCount
from reflexgrad_gym.snapshot import Snapshot, can_solve
from reflexgrad_gym.wrappers import TextWrapper


class Progress(TextWrapper):
    """Adds the fraction of the task that is done to `info`. `env` needs a `solution()`.

    - `progress`: 1 - (steps to a win now) / (steps to a win at the start), and never below 0.
    - `winnable`: False once the env knows no way to win. `progress` is then 0.
    - Under `with_fault`, `regain_steps`: the steps from the fault until the progress that it cost
      was regained, and `oracle_regain_steps`: those that the oracle needs. Both are None till then.

    In a state where `solution()` raises `NotImplementedError`, it adds nothing.

    >>> env = Progress(gym.make("reflexgrad_gym/Stall-v0"))
    >>> _, info = env.reset(options={"task": "test-plain-00"})
    >>> env.step("take comb")[-1]["progress"]
    0.5
    """

    def __init__(self, env: gym.Env[Observation, str]) -> None:
        if not can_solve(env):
            raise UsageError(
                f"Progress needs solution(), and this {type(env.unwrapped).__name__} has none."
            )
        super().__init__(env)

    def reset(self, **kwargs: Any) -> ResetResult:
        obs, info = self.env.reset(**kwargs)
        if fault := fault_of(self.env):
            self._now, self._initial_distance = fault.now, fault.clean_opening.distance
        else:
            self._now = Snapshot(cast(TextEnv, self.unwrapped), (obs, 0.0, False, False, info))
            self._initial_distance = inf
            with suppress(NotImplementedError):
                self._initial_distance = self._now.distance
        self._regain_steps: int | None = None
        return obs, self._with_progress(info, fault)

    def step(self, action: str) -> StepResult:
        obs, reward, terminated, truncated, info = result = self.env.step(action)
        if fault := fault_of(self.env):
            self._now = fault.now
        else:
            self._now = self._now.followed_by(action, cast(TextEnv, self.unwrapped), result)
        return obs, reward, terminated, truncated, self._with_progress(info, fault)

    def _with_progress(self, info: dict[str, Any], fault: Fault | None) -> dict[str, Any]:
        try:
            distance, initial = self._now.distance, self._initial_distance
        except NotImplementedError:
            return info
        progress = float(self._now.won)
        if self._now.winnable and 0 < initial < inf:
            progress = max(0.0, 1 - distance / initial)
        info = {**info, "progress": progress, "winnable": self._now.winnable}
        if fault or "fault" in info:
            fired = fault and fault.fired
            if fault and fired and self._regain_steps is None and distance <= fired.distance:
                self._regain_steps = StepCount(fault.steps - fired.step)
            info["regain_steps"] = self._regain_steps
            info["oracle_regain_steps"] = fired.oracle_steps if fired else None
        return info


class ProgressReward(Progress):
    """A dense reward: the env's own, plus `weight` times each step's change in `Progress`.

    This is potential-based shaping, so no loop of commands earns anything.

    Args:
        env: A text env with a `solution()`.
        weight: What all the progress from 0 to 1 is worth. The win itself is worth 1.

    >>> envs = gym.make_vec("reflexgrad_gym/Stall-v0", num_envs=8, wrappers=[ProgressReward])
    """

    def __init__(self, env: gym.Env[Observation, str], weight: float = 1.0) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, weight=weight)
        super().__init__(env)
        self._weight = weight

    def reset(self, **kwargs: Any) -> ResetResult:
        obs, info = super().reset(**kwargs)
        self._progress = info.get("progress", 0.0)
        return obs, info

    def step(self, action: str) -> StepResult:
        obs, reward, terminated, truncated, info = super().step(action)
        progress = info.get("progress", self._progress)
        gain, self._progress = progress - self._progress, progress
        return obs, float(reward) + self._weight * gain, terminated, truncated, info
