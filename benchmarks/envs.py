"""Envs by name, as the harness plays them."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs import registration
from gymnasium.wrappers import TimeLimit

from reflexgrad_benchmarks.importing import search_current_directory
from reflexgrad_benchmarks.records import NO_FAULT
from reflexgrad_gym import HideCommands, Observation, Progress, TextEnv, can_solve, with_fault
from reflexgrad_gym.adapter import Adapter
from reflexgrad_gym.alfworld import ALFWorldEnv, TranslatePhrasing
from reflexgrad_gym.checker import check_definition
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.osworld import OSWorldEnv, VerdictAtLimit

_OURS = {
    "alfworld": "reflexgrad_gym/ALFWorld-v0",
    "textworld": "reflexgrad_gym/TextWorld-v0",
    "stall": "reflexgrad_gym/Stall-v0",
    "textworld-express": "reflexgrad_gym/TextWorldExpress-v0",
    "scienceworld": "reflexgrad_gym/ScienceWorld-v0",
    "osworld": "reflexgrad_gym/OSWorld-v0",
}
ENV_NAMES = tuple(_OURS)

_ADAPTER_OPTIONS = ("success_key", "seeded_tasks")


def make_env(
    name: str | Callable[..., gym.Env[Any, Any]],
    *,
    max_steps: int,
    hide_commands: bool = False,
    fault: str = NO_FAULT,
    track_progress: bool = False,
    **options: Any,
) -> gym.Env[Observation, str]:
    """One of our envs, any Gymnasium id (`module:Id` imports first), a `module:Class` or a class.

    The result follows the contract and has one step limit, and its `unwrapped` is a `TextEnv`.
    `track_progress` adds `Progress` where the env knows its solutions, and `options` go to the env.

    Example:
        make_env("alfworld", max_steps=50, fault="setback", split="valid_train")
    """
    if max_steps < 1:
        raise UsageError(f"The step limit is at least 1, not {max_steps}.")
    spec = _find_spec(name)
    name = name if isinstance(name, str) else getattr(name, "__name__", spec.id)
    adapting = {key: options.pop(key) for key in _ADAPTER_OPTIONS if key in options}
    _check_creator(name, creator := _creator(spec), spec.kwargs | options)
    if not isinstance(creator, type):
        spec = replace(spec, entry_point=_Unlimited(creator))
    env = gym.make(spec, max_episode_steps=max_steps, disable_env_checker=True, **options)
    try:
        if not isinstance(env.unwrapped, TextEnv):
            env = Adapter(env, **adapting)
        elif adapting:
            raise UsageError(f"The env {name!r} is a TextEnv and takes no {' or '.join(adapting)}.")
        else:
            check_definition(env.unwrapped)
        if fault != NO_FAULT:
            env = with_fault(env, fault)
        if track_progress and can_solve(env):
            env = Progress(env)
    except ValueError:
        env.close()
        raise
    env = _with_own_rules(env)
    return HideCommands(env) if hide_commands else env


def our_name(env: Any) -> str | None:
    """One of our envs has one name, however it was asked for."""
    if isinstance(env, str) and env.lower() in _OURS:
        return env.lower()
    creator = creator_of(env)
    path = (getattr(creator, "__module__", ""), getattr(creator, "__name__", ""))
    for name, env_id in _OURS.items():
        package, _, kind = str(gym.spec(env_id).entry_point).partition(":")
        if path[0].startswith(package) and path[1] == kind:
            return name
    return None


def is_same_env(one: Any, other: Any) -> bool:
    try:
        return bool(one == other) or (our_name(one) or one) == (our_name(other) or other)
    except UsageError:
        return False


def creator_of(env: Any) -> Any:
    """The class or function that makes the env of this name."""
    return _creator(_find_spec(env))


def layers(env: gym.Env[Any, Any]) -> list[Any]:
    """The env and all that it wraps, outermost first."""
    is_wrapper = isinstance(env, gym.Wrapper | Adapter)
    return [env, *(layers(env.env) if is_wrapper else ())]  # type: ignore[attr-defined]


def options_of(env: gym.Env[Any, Any]) -> dict[str, Any]:
    """The plain options that the game was really made with, its defaults included."""
    game = layers(env)[-1]
    maker = game.spec.entry_point
    passed = maker.passed if isinstance(maker, _Unlimited) else game.spec.kwargs
    parameters = inspect.signature(type(game)).parameters.values()
    if passed is None:  # A factory has made it, so only the game itself can say.
        options = {p.name: vars(game).get(p.name) for p in parameters if p.default is not p.empty}
    else:
        options = {p.name: p.default for p in parameters}
    plain = {name: it for name, it in options.items() if isinstance(it, str | int | float)}
    return plain | (passed or {})


class _Unlimited:
    """A factory less the step limit of its env. `passed` is what it gave to `gym.make`, if any."""

    def __init__(self, creator: Callable[..., gym.Env[Any, Any]]) -> None:
        self._creator = creator
        self.passed: dict[str, Any] | None = None

    def __call__(self, **options: Any) -> Any:
        env = self._creator(**options)
        if not isinstance(env, gym.Env):
            raise UsageError(f"An env's factory must return a gymnasium.Env, not {env!r:.80}.")
        if spec := layers(env)[-1].spec:
            self.passed = spec.kwargs
        while isinstance(env, TimeLimit):
            env = env.env
        for layer in layers(env)[:-1]:
            while isinstance(layer.env, TimeLimit):
                layer.env = layer.env.env
        return env

    def __deepcopy__(self, memo: object) -> "_Unlimited":
        return self  # Each wrapper copies the spec.


def _with_own_rules(env: gym.Env[Any, Any]) -> gym.Env[Observation, str]:
    # By type, so that a subclass or a factory of one of our envs is played by the same rules.
    if isinstance(env.unwrapped, ALFWorldEnv):
        env = TranslatePhrasing(env)
    if isinstance(env.unwrapped, OSWorldEnv) and not isinstance(env, VerdictAtLimit):
        env = VerdictAtLimit(env)
    return env


def _find_spec(name: str | Callable[..., gym.Env[Any, Any]]) -> registration.EnvSpec:
    if not isinstance(name, str):
        return registration.EnvSpec("Custom", name)
    module_name, _, env_id = _OURS.get(name.lower(), name).rpartition(":")
    if (file := Path(module_name or env_id)).suffix == ".py":
        raise UsageError(
            f"An env is named by its module, not its file: from the folder of {file.name}, "
            f"give {file.stem}:{env_id if module_name else 'Id'}."
        )
    try:
        module = _import(module_name) if module_name else None
        namespace, short_name, version = registration.parse_env_id(env_id)
        if version is None:
            latest = registration.find_highest_version(namespace, short_name)
            env_id = registration.get_env_id(namespace, short_name, latest)
        if env_id not in gym.registry and callable(creator := getattr(module, env_id, None)):
            return registration.EnvSpec(env_id, creator)
        return gym.spec(env_id)
    except gym.error.Error as error:
        raise UsageError(
            f"Unknown env {name!r}: {error} Give one of {', '.join(ENV_NAMES)}, or module:Id."
        ) from error


def _import(module_name: str) -> object:
    search_current_directory()
    try:
        return import_module(module_name)
    except (ImportError, SyntaxError, TypeError) as error:
        raise UsageError(f"Cannot import the env's module {module_name!r}: {error}") from error


def _creator(spec: registration.EnvSpec) -> Any:
    creator = spec.entry_point
    return creator if callable(creator) else registration.load_env_creator(str(creator))


def _check_creator(name: str, creator: Any, options: dict[str, Any]) -> None:
    if isinstance(creator, type) and not issubclass(creator, gym.Env):
        raise UsageError(f"The env {name!r} must extend reflexgrad_gym.TextEnv or gymnasium.Env.")
    signature = inspect.signature(creator)
    try:
        signature.bind(**options)
    except TypeError as error:
        reason = str(error).replace("got an unexpected keyword argument", "has no option")
        reason = reason.replace("missing a required argument:", "needs the option")
        known = ", ".join(signature.parameters) or "none"
        raise UsageError(f"The env {name!r} {reason}. Its options: {known}.") from error
