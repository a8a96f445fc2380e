"""The ceiling: the env's own solution."""

from typing import Any

import gymnasium as gym

from reflexgrad_agents.agent import Agent
from reflexgrad_agents.view import Move, View
from reflexgrad_gym import can_solve
from reflexgrad_gym.errors import NoSolution, UsageError
from reflexgrad_gym.faults import fault_of


class Oracle(Agent):
    """Plays the solution of the env given to `attach`, and replans when a fault interferes.

    It takes no model.

    Example:
        >>> env, agent = gym.make("reflexgrad_gym/Stall-v0"), Oracle()
        >>> agent.attach(env)
        >>> obs, _ = env.reset(seed=0)
        >>> agent.act(obs) in obs["commands"]
        True
    """

    needs_model = False
    _env: gym.Env[Any, Any] | None = None

    def attach(self, env: gym.Env[Any, Any]) -> None:
        if not can_solve(env):
            raise UsageError(f"Oracle needs an env with solution(), and {env.unwrapped} has none.")
        self._env = env

    def begin(self) -> None:
        self._plan: list[str] = []

    def decide(self, view: View) -> Move:
        if self._env is None:
            raise UsageError("Oracle needs the env: call attach(env) before act.")
        if fault := fault_of(self._env):
            return Move(fault.solution()[0])
        self._plan = self._plan or list(self._env.unwrapped.solution())  # type: ignore[attr-defined]
        if not self._plan:
            raise NoSolution("The env knows no way to win from here.")
        return Move(self._plan.pop(0))
