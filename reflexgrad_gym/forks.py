"""Copies of a running env, for search."""

from collections import deque
from copy import copy
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

AnyEnv = TypeVar("AnyEnv", bound=gym.Env[Any, Any])
AnyWrapper = gym.Wrapper[Any, Any, Any, Any]

_CONTAINERS = (list, dict, set, deque, np.ndarray)
# What `gym.make` puts on changes nothing in place, and a search forks it many times.
_PLAIN_WRAPPERS = {OrderEnforcing, PassiveEnvChecker, TimeLimit}


def can_fork(env: gym.Env[Any, Any]) -> bool:
    """Whether `fork` works on `env`."""
    return bool(getattr(env.unwrapped, "can_fork", False))


def fork(env: AnyEnv) -> AnyEnv:
    """An independent env in the same state, with its wrappers and so its remaining steps.

    Each wrapper gets its own lists, dicts and the like; any other object that it holds is shared.

    >>> env = gym.make("reflexgrad_gym/Stall-v0")
    >>> _ = env.reset()
    >>> fork(env).step("look")[0]["step"], env.step("look")[0]["step"]
    (1, 1)
    """
    if isinstance(env, gym.Wrapper):
        return _copy_onto(fork(env.env), env)  # type: ignore[return-value]
    if not can_fork(env):
        raise NotImplementedError(f"This {type(env).__name__} cannot fork.")
    return env.fork()  # type: ignore[attr-defined, no-any-return]


def layers(env: gym.Env[Any, Any]) -> list[AnyWrapper]:
    """The wrappers of `env`, the outermost first."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else []


def rewrap(env: gym.Env[Any, Any], wrappers: list[AnyWrapper]) -> gym.Env[Any, Any]:
    """`env` under copies of `wrappers`, which `layers` has listed for another env."""
    for wrapper in reversed(wrappers):
        env = _copy_onto(env, wrapper)
        env._cached_spec = None
    return env


def _copy_onto(env: gym.Env[Any, Any], wrapper: AnyWrapper) -> AnyWrapper:
    twin = object.__new__(type(wrapper))
    twin.__dict__ = {**wrapper.__dict__, "env": env}
    if type(wrapper) not in _PLAIN_WRAPPERS:
        twin.__dict__ |= {
            k: copy(v) for k, v in vars(wrapper).items() if isinstance(v, _CONTAINERS)
        }
    return twin
