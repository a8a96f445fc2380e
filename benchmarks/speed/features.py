"""Faults, `Progress` and human goals through Python, a vector env and the command line.

    python -m reflexgrad_benchmarks.speed.features [WORLD...]

Play is random, so `Progress` plans anew at nearly every step. In Python the games are already
loaded. ALFWorld's are those of `valid_train`, so it needs `$ALFWORLD_DATA`.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from random import Random
from statistics import fmean
from time import perf_counter
from typing import Any, NamedTuple

from gymnasium.vector import SyncVectorEnv
from rich.console import Console

from reflexgrad_benchmarks.envs import make_env
from reflexgrad_benchmarks.speed import seconds
from reflexgrad_benchmarks.terminal import table
from reflexgrad_gym import FAULTS, TaskGroups, fork
from reflexgrad_gym.errors import MissingFile
from reflexgrad_gym.extras import MissingExtra
from reflexgrad_gym.typos import choose

Row = dict[str, str]


class Workload(NamedTuple):
    """`episodes` is a usual run's size, and `commands` stand in where an env lists none."""

    name: str
    options: dict[str, Any]
    episodes: int
    steps: int = 15
    commands: tuple[str, ...] = ()

    def make(self, **options: Any) -> Any:
        return make_env(self.name, max_steps=self.steps, **self.options, **options)

    def spread(self, count: int) -> list[str]:
        """Tasks of all kinds."""
        tasks: list[str] = self.make().unwrapped.tasks
        return tasks[:: max(1, len(tasks) // count)][:count]

    def command_line(self, tasks: int, *flags: str) -> float:
        """The seconds of a whole `reflexgrad run`."""
        command = [sys.executable, "-m", "reflexgrad_benchmarks", "run", f"--env={self.name}"]
        command += [f"--env-option={key}={value}" for key, value in self.options.items()]
        command += [f"--limit={tasks}", f"--max-steps={self.steps}", *flags]
        command += ["--agent=oracle" if self.commands else "--agent=random"]
        with tempfile.TemporaryDirectory() as folder:
            return seconds(partial(subprocess.check_output, command, cwd=folder))


DATA_DIR = os.environ.get("ALFWORLD_DATA", "~/.cache/alfworld")
ROOMS = ("hallway", "kitchen", "outside", "greenhouse", "workshop")
WALKING = tuple(f"{verb} to {room}" for room in ROOMS for verb in ("open door", "go"))
TUNED_ON = "arithmetic,coin,cookingworld,twc"
WORLDS = [
    Workload("alfworld", {"split": "valid_train", "data_dir": DATA_DIR}, 60),
    Workload("textworld", {"split": "train"}, 18),
    Workload("textworld-express", {"games": TUNED_ON, "per_game": 100}, 40, steps=50),
    Workload("scienceworld", {"names": "find-plant"}, 2, commands=WALKING),
]


def in_python(world: Workload, label: str, **options: Any) -> Row:
    """The mean reset and step of one env, and a sub-env's step in vector envs of two sizes."""
    env, rng, tasks = world.make(**options), Random(label), world.spread(world.episodes)
    resets, steps = list[float](), list[float]()
    for task in tasks:
        with timed(resets):
            obs, _ = env.reset(seed=0, options={"task": task})
        over = False
        while not over:
            with timed(steps):
                obs, _, *ends, _ = env.step(rng.choice(obs["commands"] or world.commands))
            over = any(ends)
    figures = {"Reset": fmean(resets), "Step": fmean(steps)}
    for size in (4, 40):
        envs, steps = TaskGroups(SyncVectorEnv([partial(fork, env)] * size)), []
        obs, _ = envs.reset(seed=0, options={"task": list(islice(cycle(world.spread(size)), size))})
        for _ in range(5):
            with timed(steps):
                obs, *_ = envs.step([rng.choice(it or world.commands) for it in obs["commands"]])
        figures[f"Step, {size} envs"] = fmean(steps) / size
    return {"Mean, µs": label} | {what: f"{1e6 * it:,.0f}" for what, it in figures.items()}


@contextmanager
def timed(times: list[float]) -> Iterator[None]:
    start = perf_counter()
    yield
    times.append(perf_counter() - start)


def features(world: Workload) -> None:
    bare, tasks = world.make(), world.spread(world.episodes)
    for task in tasks:
        bare.reset(options={"task": task})
    variants: dict[str, dict[str, Any]] = {world.name: {}, "Progress": {"track_progress": True}}
    runs = {"Progress": (world.episodes, list[str]())}
    if world.name == "alfworld":
        variants |= {f"and {it}": {"track_progress": True, "fault": it} for it in FAULTS}
        variants["human goals"] = {"goals": "human"}
        flags = ["--env-option=goals=human", *(f"--fault={it}" for it in FAULTS)]
        runs["six faults and human goals"] = (world.episodes // len(FAULTS), flags)
    Console().print(table([in_python(world, label, **it) for label, it in variants.items()]))
    for label, (count, flags) in runs.items():
        # Ten times the episodes: new tasks where the world has them, and else ten seeds.
        more = len(bare.unwrapped.tasks) >= 10 * count
        seeds = [f"--seed={seed}" for seed in range(1 if more else 10)]
        usual = world.command_line(count, *flags)
        tenfold = world.command_line(10 * count if more else count, *flags, *seeds)
        print(f"Command line, {label}, {count} tasks: {usual:.1f} s. Tenfold: {tenfold:.1f} s.\n")


def for_each_world(measure: Callable[[Workload], None]) -> None:
    """Those that the arguments name, or all."""
    worlds = {world.name: world for world in WORLDS}
    for name in choose(sys.argv[1:] or None, worlds, "world"):
        try:
            measure(worlds[name])
        except (MissingExtra, MissingFile) as error:
            print(f"Skipped {name}. {error}")


if __name__ == "__main__":
    for_each_world(features)
