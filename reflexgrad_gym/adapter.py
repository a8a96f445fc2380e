"""Turns any Gymnasium env with text observations into a `TextEnv`."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Self

import gymnasium as gym
import numpy as np

from reflexgrad_gym.contract import Opening, Options, Outcome, ResetResult, StepResult, TextEnv
from reflexgrad_gym.errors import ContractError, UsageError
from reflexgrad_gym.forks import can_fork, fork

ONLY_TASK = "default"


class Adapter(TextEnv):
    """A `TextEnv` over an env whose observations are strings, or dicts with a `text`.

    Without a `task` in the observation, an episode's first text is its task. Episodes end when
    the env's do, its `TimeLimit` included.

    Args:
        env: The env. If it lists its `tasks`, it is reset with `options={"task": id}`.
        success_key: The key of `info` that reports a win. Nothing else counts as one.
        seeded_tasks: Makes seeds 0 to N - 1 the tasks. With 0, one task gets each reset's seed.

    Example:
        env = Adapter(gym.make("my_game:MyGame-v0"), success_key="won", seeded_tasks=50)
    """

    reports_success = True
    """False if the latest step's info lacked `success_key`."""

    def __init__(
        self, env: gym.Env[Any, Any], success_key: str = "is_success", seeded_tasks: int = 0
    ) -> None:
        self.env, self.spec, self.can_fork = env, env.spec, can_fork(env)
        self.success_key = success_key
        self.can_solve = callable(getattr(env.unwrapped, "solution", None))
        self.faults = getattr(env.unwrapped, "faults", None)
        self.split = getattr(env.unwrapped, "split", None)
        self.max_concurrency = getattr(env.unwrapped, "max_concurrency", None)
        self._listed = getattr(env.unwrapped, "tasks", None) is not None
        if type(seeded_tasks) is not int or seeded_tasks < 0:
            raise UsageError(f"seeded_tasks is a count, not {seeded_tasks!r}.")
        if seeded_tasks and self._listed:
            raise UsageError("seeded_tasks is for an env that has no `tasks` of its own.")
        width = len(str(seeded_tasks - 1))
        self._task_seeds = {f"seed-{seed:0{width}}": seed for seed in range(seeded_tasks)}
        if self._listed:
            super().__init__(_strings(env.get_wrapper_attr("tasks"), "The env's `tasks`"))
        else:
            super().__init__(list(self._task_seeds) or [ONLY_TASK])

    def reset(self, *, seed: int | None = None, options: Options = None) -> ResetResult:
        self._seed = seed
        obs, info = super().reset(seed=seed, options=options)
        return obs, self._merge_info(info)

    def step(self, action: str) -> StepResult:
        obs, reward, terminated, _, info = super().step(action)
        return obs, reward, terminated, self._truncated, self._merge_info(info)

    def start(self, task_id: str) -> Opening:
        result = self.env.reset(
            seed=self._task_seeds.get(task_id, self._seed),
            options={"task": task_id} if self._listed else None,
        )
        if not _ends_in_info(result, 2):
            raise ContractError(f"reset() must return (observation, info), not {result!r:.200}.")
        obs, self._info = result
        if self._listed and (started := self._info.get("task_id", task_id)) != task_id:
            raise ContractError(f"Asked for the task {task_id!r}, reset() started {started!r}.")
        self._rewarded = False
        return read_observation(obs)

    def play(self, command: str) -> Outcome:
        result = self.env.step(command)
        if not _ends_in_info(result, 5):
            raise ContractError(
                "step() must return (observation, reward, terminated, truncated, info), "
                f"not {result!r:.200}."
            )
        obs, reward, terminated, truncated, self._info = result
        self._truncated, self.reports_success = bool(truncated), self.success_key in self._info
        self._rewarded |= float(reward) > 0
        won = self._verdict(needed=terminated or (truncated and self._rewarded))
        seen = read_observation(obs)
        lost, refused = bool(terminated) and not won, bool(self._info.get("refused"))
        return Outcome(seen.text, seen.commands, won, lost, refused)

    @property
    def announces_win(self) -> bool:
        return bool(getattr(self.env.unwrapped, "announces_win", True))

    def category(self, task_id: str) -> str:
        return str(self._method("category")(task_id))

    def digest(self, task_id: str) -> str:
        return str(self._method("digest")(task_id))

    def solution(self) -> list[str]:
        return list(self._method("solution")())

    def avoid(self, command: str) -> bool:
        return bool(self._method("avoid")(command))

    def is_walking(self, command: str) -> bool:
        return bool(self._method("is_walking")(command))

    def fork(self) -> Self:
        twin = super().fork()
        twin.env = fork(self.env)
        return twin

    def close(self) -> None:
        self.env.close()

    def _method(self, name: str) -> Any:
        """The env's own method of that name, or else the default."""
        own = getattr(self.env.unwrapped, name, None)
        return own if callable(own) else getattr(super(), name)

    def _verdict(self, needed: bool) -> bool:
        """The key may be absent, except at an ending that could be a win."""
        key = self.success_key
        if needed and not self.reports_success:
            raise ContractError(
                f"An episode ended without info[{key!r}], and a win is never guessed from a reward "
                f"or from `terminated`. Report it on every step, or give the option success_key "
                f"one of the env's own keys: {list(self._info)}."
            )
        verdict = self._info.get(key, False)
        if not (isinstance(verdict, numbers.Real | np.bool_) and verdict in (0, 1)):
            raise ContractError(f"info[{key!r}] is True or False, not {verdict!r:.200}.")
        return bool(verdict)

    def _merge_info(self, info: dict[str, Any]) -> dict[str, Any]:
        category = str(self._info.get("category", info["category"]))
        return {**self._info, **info, "category": category}


def read_observation(obs: object) -> Opening:
    """The parts of an observation, which is a string or a dict with at least `text`."""
    fields = {"text": obs} if isinstance(obs, str) else obs
    if not isinstance(fields, Mapping) or "text" not in fields:
        found = f"a dict of {list(obs)}" if isinstance(obs, Mapping) else type(obs).__name__
        raise ContractError(f"An observation is a string or a dict with 'text', not {found}.")
    for name in ("text", "task"):
        if not isinstance(value := fields.get(name, ""), str):
            raise ContractError(f"An observation's {name!r} is a string, not {value!r:.200}.")
    return Opening(
        task=fields.get("task") or fields["text"],
        text=fields["text"],
        commands=_strings(fields.get("commands", ()), "An observation's 'commands'"),
        templates=_strings(fields.get("templates", ()), "An observation's 'templates'"),
    )


def _ends_in_info(result: object, length: int) -> bool:
    return isinstance(result, tuple) and len(result) == length and isinstance(result[-1], Mapping)


def _strings(value: object, name: str) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = tuple(value)
        if all(isinstance(item, str) for item in items):
            return items
    raise ContractError(f"{name} must be a tuple or list of strings, not {value!r:.200}.")
