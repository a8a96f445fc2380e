"""Agents on a Gymnasium vector env."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from reflexgrad_agents.capabilities import Ends, GivesUp, Paces, Policy, Privileged, Retries
from reflexgrad_agents.event_loop import wait
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.wrappers import translate


class Result(NamedTuple):
    """A finished episode of sub-env number `env`. `info` is the env's last."""

    env: int
    success: bool
    steps: int
    info: dict[str, Any]


def play_vector(
    envs: VectorEnv[Any, Any, Any],
    agents: Sequence[Policy],
    *,
    episodes: int = 1,
    seed: int | None = None,
) -> list[Result]:
    """Play `episodes` episodes in each sub-env, with one agent for each, all acting concurrently.

    An episode goes as in `evaluate`: agents are paced and attached, may give up and may be
    `async`, and ALFWorld's put and move are translated. An agent that takes several trials is
    refused, and an agent's error is raised. Results come in the order in which episodes end.

    Example:
        envs = gym.make_vec("reflexgrad_gym/Stall-v0", num_envs=4)
        results = play_vector(envs, [ReAct(model) for _ in range(4)], episodes=2)
    """
    _prepare(envs, agents)
    translates = envs.metadata.get("translate_phrasing")
    gives_up = [agent.gives_up if isinstance(agent, GivesUp) else None for agent in agents]
    indices, left, steps = range(len(agents)), [episodes] * len(agents), [0] * len(agents)
    results: list[Result] = []
    batch, infos = envs.reset(seed=seed)

    def choose(index: int) -> str | None:
        """The agent's command, or None if it gives up."""
        agent, obs = agents[index], _pick(batch, index)
        if steps[index] == 0 and not isinstance(obs, Mapping) and hasattr(agent, "reset"):
            wait(agent.reset())  # A bare string does not say that an episode has begun.
        if (ask := gives_up[index]) and wait(ask(obs)):
            return None
        steps[index] += 1
        if not isinstance(command := wait(agent.act(obs)), str):
            raise TypeError(f"act returned {command!r:.200}, not a string.")
        return (translates and translate(command, batch["templates"][index])) or command

    def finish(index: int) -> None:
        info = {key: _pick(infos[key], index) for key in infos if _reported(infos, key, index)}
        success = bool(info.get("is_success"))
        if isinstance(agent := agents[index], Ends):
            wait(agent.end(_pick(batch, index), success))
        results.append(Result(index, success, steps[index], info))
        left[index], steps[index] = left[index] - 1, 0

    commands: dict[int, str | None] = {}
    with ThreadPoolExecutor(len(agents)) as pool:
        while max(left) > 0:
            unasked = [index for index in indices if left[index] and index not in commands]
            commands.update(zip(unasked, pool.map(choose, unasked), strict=True))
            if ended := [index for index in unasked if commands[index] is None]:
                for index in ended:
                    finish(index)
                    del commands[index]
                batch, infos = envs.reset(options={"reset_mask": np.isin(indices, ended)})
                continue
            actions = tuple(commands.get(index, "") for index in indices)
            batch, _, terminated, truncated, infos = envs.step(actions)
            ended = [it for it in indices if left[it] and (terminated[it] or truncated[it])]
            for index in ended:
                finish(index)
            commands = dict.fromkeys(ended, "")  # Their next step is the autoreset.
    return results


def _prepare(envs: VectorEnv[Any, Any, Any], agents: Sequence[Policy]) -> None:
    """Refuse what cannot be played, and hand each agent its step limit and env if it takes them."""
    if len({id(agent) for agent in agents}) != len(agents) or len(agents) != envs.num_envs:
        raise UsageError(f"{envs.num_envs} sub-envs need {envs.num_envs} separate agents.")
    if (mode := envs.metadata.get("autoreset_mode")) not in (None, AutoresetMode.NEXT_STEP):
        raise UsageError(f"play_vector needs the default, next-step autoreset, not {mode}.")
    get_attr = getattr(envs.unwrapped, "get_attr", None)
    specs = get_attr("spec") if get_attr else [envs.spec] * envs.num_envs
    for index, (agent, spec) in enumerate(zip(agents, specs, strict=True)):
        if isinstance(agent, Retries) and agent.trials > 1:
            raise UsageError(
                f"This {type(agent).__name__} takes {agent.trials} trials, and a vector env moves "
                "on to another task after one. Use evaluate, or give it trials=1."
            )
        if isinstance(agent, Paces) and spec and spec.max_episode_steps:
            wait(agent.pace(spec.max_episode_steps))
        if isinstance(agent, Privileged):
            if not (games := getattr(envs.unwrapped, "envs", None)):
                raise UsageError(
                    f"This {type(agent).__name__} takes its env, which must be in this process: "
                    'make the vector env with vectorization_mode="sync".'
                )
            wait(agent.attach(games[index]))


def _pick(batch: Any, index: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: _pick(values, index) for key, values in batch.items()}
    return batch[index]


def _reported(infos: dict[str, Any], key: str, index: int) -> bool:
    """A vector env marks, under `_key`, which sub-envs reported `key`."""
    return f"_{key}" in infos and bool(infos[f"_{key}"][index])
