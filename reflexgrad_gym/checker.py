"""`check_env`, which users run on an env of their own."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym

from reflexgrad_gym.adapter import Adapter, read_observation
from reflexgrad_gym.contract import Observation, TextEnv
from reflexgrad_gym.errors import ContractError, UsageError
from reflexgrad_gym.forks import can_fork, fork

Env = gym.Env[Observation, str]
Turn = dict[str, Any]
"""An observation, with the `command` that led to it, and whether it was a `win` and the `end`."""

ODD_COMMANDS = ("", "xyzzy", "é 日本語 🙂", "one\ntwo", "\\ {0} %s \" '", "\0", "long " * 400)
"""What a model may well write. None of it may crash an env, or win."""


def check_env(env: gym.Env[Any, Any], *, tasks: int = 3, steps: int = 10) -> list[str]:
    """Play a few tasks of `env`, and raise `ContractError` at its first fault.

    Args:
        env: A `TextEnv`, or any env that `Adapter` takes.
        tasks: How many tasks to play, spread over the env's.
        steps: How many random commands to play in each.

    Returns:
        The names of the checks that passed. Some run only if the env has what they need.

    >>> check_env(gym.make("reflexgrad_gym/Stall-v0"))[-2:]
    ['forks', 'solutions']
    """
    if not isinstance(env, gym.Env):
        raise ContractError(f"An env is an instance of gymnasium.Env, not {env!r:.200}.")
    if min(tasks, steps) < 1:
        raise UsageError(f"tasks and steps are at least 1, not {tasks} and {steps}.")
    if not isinstance(env.unwrapped, TextEnv):
        env = Adapter(env)
    game = env.unwrapped
    assert isinstance(game, TextEnv)
    check_definition(game)
    _check_task_facts(game)
    chosen = game.tasks[:: max(len(game.tasks) // tasks, 1)][:tasks]
    episodes = {task: _random_episode(env, task, steps) for task in chosen}
    for task in chosen:
        _check_odd_commands(env, task)
    passed = ["tasks", "observations", "odd commands", "verdicts"]
    if not (game.spec and game.spec.nondeterministic):
        # By now other episodes have run, so state that outlives a reset shows too.
        for task, episode in episodes.items():
            _check_repeat(env, task, episode)
        passed.append("repeatability")
        if can_fork(env):
            for task, episode in episodes.items():
                _check_fork(env, task, episode)
            passed.append("forks")
    if sum(_check_solution(game, task) for task in chosen):
        passed.append("solutions")
    return passed


def check_definition(game: TextEnv) -> None:
    """The checks that play nothing, and so are cheap enough for every run."""
    kind = type(game)
    if not hasattr(game, "_known_tasks"):
        raise ContractError(f"{kind.__name__}.__init__ must call super().__init__(tasks).")
    for name in ("start", "play"):
        if getattr(kind, name) is getattr(TextEnv, name):
            raise ContractError(f"{kind.__name__} is a TextEnv, so it must define {name}().")
    if not isinstance(task := game.tasks[0], str):  # They were sorted, so all are alike.
        raise ContractError(f"A task id is a string, not {task!r}.")
    if len(set(game.tasks)) < len(game.tasks):
        raise ContractError("Two tasks have the same id.")


def _check_task_facts(game: TextEnv) -> None:
    for task in game.tasks[:100]:
        for name in ("category", "digest"):
            with _calling(call := f"{name}({task!r})"):
                first, second = getattr(game, name)(task), getattr(game, name)(task)
            if not isinstance(first, str) or first != second:
                raise ContractError(f"{call} must be one string, not {first!r}, then {second!r}.")


def _random_episode(env: Env, task: str, steps: int) -> list[Turn]:
    """Where no commands are listed, it plays the templates as they stand."""
    choose, turns = random.Random(0).choice, [turn := _reset(env, task)]
    while len(turns) <= steps and not turn["end"]:
        turns.append(turn := _step(env, choose(turn["commands"] or turn["templates"] or ["look"])))
    return turns


def _check_odd_commands(env: Env, task: str) -> None:
    turn = _reset(env, task)
    for command in ODD_COMMANDS:
        if turn["end"]:
            _reset(env, task)
        if (turn := _step(env, command))["win"]:
            raise ContractError(
                f"The nonsense {command!r:.60} won the task {task!r}. "
                "Success is the game's own verdict, not the end of an episode."
            )


def _check_repeat(env: Env, task: str, episode: list[Turn]) -> None:
    if difference := _difference(episode[0], _reset(env, task)) or _replay(env, episode[1:]):
        raise ContractError(
            f"The task {task!r} went differently with the same seed and commands: "
            f"{difference} Set up all state at reset and draw randomness from self.np_random, or "
            "register the env with nondeterministic=True."
        )


def _check_fork(env: Env, task: str, episode: list[Turn]) -> None:
    _reset(env, task)
    with _calling("fork()"):
        twin = fork(env)
    for player, fault in ((twin, "A fork differs from"), (env, "Playing a fork changed")):
        try:
            difference = _replay(player, episode[1:])
        except ContractError as error:
            difference = str(error)
        if difference:
            raise ContractError(f"{fault} its env: {difference} fork() must copy all that changes.")


def _check_solution(game: TextEnv, task: str) -> bool:
    """Whether there was a solution to check. The bare env plays it, free of the step limit."""
    _reset(game, task)
    with _calling("solution()"):
        try:
            solution = game.solution()
        except NotImplementedError:
            return False
    ends = (turn for command in solution if (turn := _step(game, command))["end"])
    if not next(ends, {}).get("win"):
        raise ContractError(f"solution() did not win the task {task!r}: {solution!r:.300}")
    return True


def _reset(env: Env, task: str) -> Turn:
    with _calling(call := f"reset() of the task {task!r}"):
        obs, info = env.reset(seed=0, options={"task": task})
        _check_observation(obs)
    if not obs["task"].strip():
        raise ContractError(f"{call} states no task: an agent would not know its goal.")
    if info.get("task_id") != task:
        raise ContractError(f"{call} gave the task_id {info.get('task_id')!r}.")
    return {**obs, "end": False}


def _step(env: Env, command: str) -> Turn:
    with _calling(call := f"step({command!r:.60})"):
        obs, _, terminated, truncated, info = env.step(command)
        _check_observation(obs)
    if isinstance(game := env.unwrapped, Adapter) and not game.reports_success:
        raise ContractError(f"{call} gave no info[{game.success_key!r}]: report it on every step.")
    if (won := info.get("is_success")) not in (True, False):
        raise ContractError(f"{call}: a win is True or False, not {won!r}.")
    return {**obs, "command": command, "win": won, "end": terminated or truncated}


def _check_observation(obs: Observation) -> None:
    read_observation(obs)
    if not isinstance(obs, dict) or obs.keys() != Observation.__required_keys__:
        raise ContractError("a TextEnv's wrappers must keep the observation's keys.")
    if not (isinstance(obs["commands"], tuple) and isinstance(obs["templates"], tuple)):
        raise ContractError("a TextEnv's commands and templates must be tuples.")


def _replay(env: Env, turns: Iterable[Turn]) -> str:
    """Play the commands of `turns` again, and describe the first difference."""
    return next(filter(None, (_difference(it, _step(env, it["command"])) for it in turns)), "")


def _difference(old: Turn, new: Turn) -> str:
    key = next((key for key in old if old[key] != new[key]), "")
    return key and f"at step {old['step']} its {key} was {old[key]!r:.300}, then {new[key]!r:.300}."


@contextmanager
def _calling(call: str) -> Iterator[None]:
    """Names the call in any error that it raises."""
    try:
        yield
    except ContractError as error:
        raise ContractError(f"{call}: {error}") from error
    except Exception as error:
        raise ContractError(f"{call} raised {type(error).__name__}: {error}") from error
