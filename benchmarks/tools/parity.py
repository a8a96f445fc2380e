"""Checks that the fast ALFWorld engine says exactly what the stock engine says.

python -m reflexgrad_benchmarks.tools.parity DATA_DIR... --generated --cache FOLDER
"""

import json
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import track

from reflexgrad_gym.alfworld import ALFWorldEnv
from reflexgrad_gym.alfworld.engine import State, load_game, solve
from reflexgrad_gym.alfworld.splits import RELEASE_FOLDER
from reflexgrad_gym.errors import NoSolution

Transcript = list[dict[str, Any]]


def walk(start: State, seed: str, wander: int = 28) -> list[str]:
    """About `wander` commands that try the game's actions and some invalid ones, then a win."""
    rng, state, commands = random.Random(seed), start, list[str]()
    offered = list(start.commands)

    def play(*plan: str) -> None:
        """Unless it leads to a dead end, such as holding a thing that fits nowhere."""
        nonlocal state
        after = state
        for command in plan:
            _, after = after.play(command)
        with suppress(NoSolution):
            if after is not state:
                solve(after, max_states=300)
            state = after
            commands.extend(plan)
            offered.extend(state.commands)

    def commands_by_action() -> dict[str, list[str]]:
        grouped: dict[str, list[str]] = {}
        for command in state.commands:
            grouped.setdefault(state.move(command)[0].rule.action.name, []).append(command)
        return grouped

    actions = list(start.game.rules.domain.actions)
    while len(commands) < wander and not state.won:
        for action in rng.sample(actions, len(actions)):
            if len(commands) >= wander:
                break
            with suppress(NoSolution):
                play(*solve(state, action.preconditions, max_states=300))
                play(rng.choice(commands_by_action().get(action.name, [""])))
            if rng.random() < 0.5:
                play(rng.choice(rng.choice([*commands_by_action().values(), [""]])))
            if rng.random() < 0.3:
                known = rng.choice(offered)
                again = commands[-1] if commands else known
                play(rng.choice([known, again, known.title(), f" {known}\n", known[:-1], "é"]))
    with suppress(NoSolution):
        play(*solve(state))
    return commands


def transcript(env: ALFWorldEnv, task: str, commands: list[str]) -> Transcript:
    """All that the env shows at each step, in the form that JSON gives back."""
    observation, info = env.reset(options={"task": task})
    steps = [{"command": None, **observation, **info}]
    for command in commands:
        if not info["is_success"]:
            observation, _, _, _, info = env.step(command)
            steps.append({"command": command, **observation, **info})
    plain: Transcript = json.loads(json.dumps(steps))
    return plain


def stock_transcript(stock: ALFWorldEnv, task: str, seed: int, cache: Path | None) -> Transcript:
    content = stock.game_file(task)
    saved = cache and cache / f"{stock.digest(task)}-{seed}.json"
    if saved and saved.exists():
        return list(json.loads(saved.read_bytes()))
    steps = transcript(stock, task, walk(load_game(content, task), f"{task} {seed}"))
    if saved:
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.with_suffix(".part").write_text(json.dumps(steps))
        saved.with_suffix(".part").replace(saved)
    return steps


def first_difference(fast: ALFWorldEnv, task: str, expected: Transcript) -> str | None:
    found = transcript(fast, task, [step["command"] for step in expected[1:]])
    for ours, theirs in zip(found, expected, strict=False):
        for key, value in theirs.items():
            if ours[key] != value:
                where = f"{task}, step {ours['step']} ({ours['command']!r})"
                return f"{where}: {key} is {ours[key]!r}, but {value!r} on the stock engine"
    return None


def main(
    data_dirs: Annotated[list[Path] | None, typer.Argument(help="All splits in each.")] = None,
    generated: Annotated[bool, typer.Option(help="Compare on the generated games too.")] = False,
    seed: Annotated[int, typer.Option(help="Another seed gives other walks.")] = 0,
    every: Annotated[int, typer.Option(min=1, help="Take only every nth game.")] = 1,
    cache: Annotated[Path | None, typer.Option(help="Keeps the stock transcripts.")] = None,
) -> None:
    """Play the same seeded walk on both engines, for each game. Exit with 1 if any differs."""
    splits: list[tuple[str, Path | None]] = [
        (split.name, folder)
        for folder in data_dirs or []
        for split in sorted((folder / RELEASE_FOLDER).iterdir())
        if split.is_dir()
    ]
    splits += [("generated", None)] * generated
    if not splits:
        raise typer.BadParameter("Give a folder of games, or --generated.")
    differences = 0
    for split, folder in splits:
        fast, stock = ALFWorldEnv(split, folder), ALFWorldEnv(split, folder, engine="stock")
        totals, verbs = Counter[str](), Counter[str]()
        for task in track(fast.tasks[::every], split, console=Console(stderr=True), transient=True):
            steps = stock_transcript(stock, task, seed, cache)
            if difference := first_difference(fast, task, steps):
                print(difference)
            verbs.update(step["command"].split()[0] for step in steps[1:] if not step["refused"])
            totals.update(
                games=1,
                differ=bool(difference),
                won=steps[-1]["is_success"],
                steps=len(steps) - 1,
                refused=sum(step["refused"] for step in steps),
            )
        differences += totals["differ"]
        print(f"{folder / split if folder else split}: {_listed(totals)}\n  {_listed(verbs)}")
    raise typer.Exit(bool(differences))


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


if __name__ == "__main__":
    typer.run(main)
