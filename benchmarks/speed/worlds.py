"""Each world beside its own package: `python -m reflexgrad_benchmarks.speed.worlds [NAME...]`.

The package picks random admissible commands and our env plays the same ones, on tasks that neither
has played, after other tasks as a warm-up. A package has no command for a run, so `reflexgrad run`
is compared with a bare loop, which starts no Python, records nothing and works out no progress.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from rich.console import Console

from reflexgrad_benchmarks.speed import seconds
from reflexgrad_benchmarks.speed.features import WALKING, Workload, for_each_world, timed
from reflexgrad_benchmarks.terminal import table
from reflexgrad_gym import fork
from reflexgrad_gym.textworld_express.suite import GAMES, Task

Times = defaultdict[str, list[float]]


class Peer(NamedTuple):
    """A world's own package. `reset` and `step` give the commands to choose from next, if any."""

    reset: Callable[[str], Sequence[str]]
    step: Callable[[str], Sequence[str]]
    fork: Callable[[], object] | None = None


def alfworld(world: Workload) -> Peer:
    env = world.make(engine="stock").unwrapped

    def step(command: str) -> Sequence[str]:
        obs, _, won, *_ = env.step(command)
        return () if won else tuple(obs["commands"])

    return Peer(lambda task: env.reset(options={"task": task})[0]["commands"], step)


def textworld(world: Workload) -> Peer:
    import textworld

    env: Any = None
    game, infos = world.make().unwrapped, textworld.EnvInfos(admissible_commands=True)
    load = cache(lambda task: textworld.start(str(game.story_file(task)), infos))

    def reset(task: str) -> Any:
        nonlocal env
        env = load(task)
        return env.reset().admissible_commands

    def step(command: str) -> Any:
        state, _, done = env.step(command)
        return () if done else state.admissible_commands

    return Peer(reset, step, lambda: env.copy())


def textworld_express(world: Workload) -> Peer:
    from textworld_express import TextWorldExpressEnv

    env = TextWorldExpressEnv()

    def reset(task_id: str) -> Any:
        if env.gameName != (task := Task.parse(task_id)).game:
            env.load(task.game, GAMES[task.game])
        return env.reset(task.seed, task.split)[1]["validActions"]

    def step(command: str) -> Any:
        _, _, done, info = env.step(command)
        return () if done else info["validActions"]

    return Peer(reset, step, env.clone)


def scienceworld(world: Workload) -> Peer:
    from scienceworld import ScienceWorldEnv

    env = ScienceWorldEnv()

    def reset(task: str) -> Sequence[str]:
        name, variation = task.split("/")
        env.load(name, int(variation))
        return env.reset() and WALKING

    return Peer(reset, lambda command: env.step(command) and WALKING)


PEERS = {
    "alfworld": (alfworld, 4),
    "textworld": (textworld, 18),
    "textworld-express": (textworld_express, 200),
    "scienceworld": (scienceworld, 4),
}
"""Each with the number of tasks to play, half of them as the warm-up."""


def play_peer(peer: Peer, task: str, steps: int, times: Times) -> list[str]:
    rng, commands = Random(task), list[str]()
    with timed(times["Reset"]):
        offered = peer.reset(task)
    while offered and len(commands) < steps:
        commands.append(rng.choice(sorted(offered)))
        with timed(times["Step"]):
            offered = peer.step(commands[-1])
    return commands


def compare(world: Workload) -> None:
    make_peer, count = PEERS[world.name]
    env, tasks, peer = world.make(), world.spread(count), make_peer(world)
    found: dict[str, Sequence[float]] = {}
    for label, batch in (("", tasks[::2]), ("new task", tasks[1::2]), ("again", tasks[1::2])):
        ours, theirs = Times(list), Times(list)
        for task in batch:
            commands = play_peer(peer, task, world.steps, theirs)
            with timed(ours["Reset"]):
                env.reset(options={"task": task})
            ours["Step"] += [seconds(partial(env.step, command)) for command in commands]
        found |= {f"{it}, {label}": (fmean(ours[it]), fmean(theirs[it])) for it in ours if label}
    if peer.fork:
        found["Fork"] = seconds(partial(fork, env)), seconds(peer.fork)
    if world.name == "textworld-express":  # The other packages take minutes over such a run.
        for tasks in map(world.spread, (40, 400)):
            with timed(loop := list[float]()):
                peer = make_peer(world)
                for task in tasks:
                    play_peer(peer, task, world.steps, theirs)
            found[f"Command line, {len(tasks)} episodes"] = [world.command_line(len(tasks)), *loop]
    rows = [
        {f"{world.name}, ms": what, "Ours": f"{1e3 * fast:,.3f}", "Peer": f"{1e3 * slow:,.3f}"}
        | {"Ratio": f"{slow / fast:,.1f}"}
        for what, (fast, slow) in found.items()
    ]
    Console().print(table(rows), "")


if __name__ == "__main__":
    for_each_world(compare)
