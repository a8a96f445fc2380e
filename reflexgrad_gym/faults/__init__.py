"""Seeded faults for any env that can fork and solve, to measure how an agent recovers."""

from copy import copy
from typing import Any

import gymnasium as gym
from gymnasium.wrappers import TimeLimit

from reflexgrad_gym.adapter import Adapter
from reflexgrad_gym.contract import Observation, TextEnv
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.faults.base import Fault, NoFault
from reflexgrad_gym.faults.commands import FalseSuccess, Refusal
from reflexgrad_gym.faults.dead_end import DeadEnd
from reflexgrad_gym.faults.openings import FalseHint, WrongStart
from reflexgrad_gym.faults.probe import check_forks_and_solutions, ever_fires
from reflexgrad_gym.faults.setback import Setback
from reflexgrad_gym.forks import can_fork, layers, rewrap
from reflexgrad_gym.snapshot import can_solve
from reflexgrad_gym.typos import check_names

__all__ = ["FAULTS", "fault_of", "with_fault"]

_KINDS: dict[str, type[Fault]] = {
    kind.name: kind for kind in (Refusal, FalseSuccess, Setback, DeadEnd, WrongStart, FalseHint)
}
FAULTS = tuple(_KINDS)


def with_fault(env: gym.Env[Any, Any], name: str) -> gym.Env[Observation, str]:
    """`env` with one seeded fault an episode: one of `FAULTS`, or `none` for the clean twin.

    `info["fault"]` is the name, and `info["fault_step"]` the step at which it fired: 0 for the
    opening, None until then. The result plays `env`'s own game under copies of its wrappers, with
    the fault beneath them all, so a refused command counts towards the step limit.

    >>> env = with_fault(gym.make("reflexgrad_gym/Stall-v0"), "refusal")
    """
    check_names([name], ("none", *FAULTS), "fault")
    if any(isinstance(layer, Fault | NoFault) for layer in layers(env)):
        raise UsageError("An episode has one fault at most, and this env is from with_fault.")
    if name == "none":
        return NoFault(env if isinstance(env.unwrapped, TextEnv) else Adapter(env))
    kind, game_name = _KINDS[name], type(env.unwrapped).__name__
    if not (can_fork(env) and can_solve(env)):
        lack = "has no solution()" if can_fork(env) else "cannot fork"
        raise UsageError(
            f"Faults need an env that can fork and solve, and this {game_name} {lack}."
        )
    game, wrappers = _unwrap(env)
    if game.faults is None:
        check_forks_and_solutions(game)
    if not (ever_fires(kind, game) if game.faults is None else name in game.faults):
        raise UsageError(f"This {game_name} cannot have the fault {name!r}: it needs {kind.needs}.")
    return rewrap(kind(game), wrappers)


def fault_of(env: gym.Env[Any, Any]) -> Fault | None:
    """The fault among the wrappers of `env`, if it has one."""
    while isinstance(env, gym.Wrapper) and not isinstance(env, Fault):
        env = env.env
    return env if isinstance(env, Fault) else None


def _unwrap(env: gym.Env[Any, Any]) -> tuple[TextEnv, list[gym.Wrapper[Any, Any, Any, Any]]]:
    """The game and its wrappers. A fault rolls the game back, so no step limit stays inside it."""
    if not isinstance(env.unwrapped, TextEnv):
        env = Adapter(env)
    game, wrappers = env.unwrapped, layers(env)
    assert isinstance(game, TextEnv)
    if isinstance(game, Adapter):
        inner, game = layers(game.env), copy(game)
        wrappers += [it for it in inner if isinstance(it, TimeLimit)]
        game.env = rewrap(game.env.unwrapped, [it for it in inner if it not in wrappers])
    return game, wrappers
