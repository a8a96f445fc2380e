"""For reinforcement learning: groups of sub-envs on one task."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import gymnasium as gym
import numpy as np

from reflexgrad_gym.contract import Options
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names


class TaskGroups(gym.vector.VectorWrapper[Any, Any, Any, Any, Any]):
    """Plays one task in each run of `group_size` sub-envs, as GRPO and GiGPO need.

    `reset()` deals each group the next task of a seeded order, which goes through all tasks
    before any comes again. `reset(options={"task": ...})` takes one id for all, or a list with
    one for each group or for each sub-env. A group's members start from the same seed. An
    autoreset, or a reset by `reset_mask`, starts a sub-env's task again.

    Args:
        envs: A sync or async vector env of text envs.
        group_size: How many neighbouring sub-envs share a task.

    >>> envs = TaskGroups(gym.make_vec("reflexgrad_gym/Stall-v0", num_envs=8), group_size=4)
    >>> len(set(envs.reset(seed=0)[1]["task_id"]))
    2
    """

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any], group_size: int = 1) -> None:
        super().__init__(envs)
        if group_size < 1 or envs.num_envs % group_size:
            raise UsageError(f"{envs.num_envs} sub-envs do not make groups of {group_size}.")
        self.group_size, self.num_groups = group_size, envs.num_envs // group_size
        self._base = cast(Any, envs.unwrapped)  # Sync and async share `get_attr`, but no base.
        self.tasks: list[str] = self._base.get_attr("tasks")[0]
        self._known_tasks = dict.fromkeys(self.tasks)
        self._seeds: Any = None
        self._reseed(None)

    def reset(self, *, seed: int | None = None, options: Options = None) -> tuple[Any, Any]:
        options = dict(options or {})
        asked, mask = options.pop("task", None), options.get("reset_mask")
        tasks = None if asked is None else self._for_each_env(asked)
        if seed is not None:
            self._reseed(seed)
        if mask is None:
            tasks = tasks or self._for_each_env([next(self._order) for _ in range(self.num_groups)])
        elif tasks:
            tasks = np.where(mask, tasks, self._base.get_attr("pinned_task")).tolist()
        if mask is None or self._seeds is None:
            drawn = self._rng.integers(2**31, size=self.num_groups)
            self._seeds = drawn.repeat(self.group_size).tolist()
        if tasks:
            self._base.set_attr("pinned_task", tasks)
        return self.env.reset(seed=self._seeds, options=options or None)

    def _reseed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)
        self._order, self._seeds = self._shuffled(), None

    def _shuffled(self) -> Iterator[str]:
        while True:
            yield from map(self.tasks.__getitem__, self._rng.permutation(len(self.tasks)))

    def _for_each_env(self, asked: str | Sequence[str]) -> list[str]:
        tasks = [asked] * self.num_groups if isinstance(asked, str) else list(map(str, asked))
        if len(tasks) not in (self.num_groups, self.num_envs):
            raise UsageError(
                f"Give a task for each of the {self.num_groups} groups or of the "
                f"{self.num_envs} sub-envs, not {len(tasks)}."
            )
        check_names(tasks, self._known_tasks, "task")
        return [task for task in tasks for _ in range(self.num_envs // len(tasks))]
