"""The CPU time that `Recovering` and the SDK clients add to a step, with an instant model."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from reflexgrad_agents import Random, Recovering, ScriptedModel
from reflexgrad_agents.models.client import async_openai_client, openai_client

STEPS = 900


def milliseconds(act: Callable[[Any], str], limit: int) -> float:
    """Of a step of `act`, on generated ALFWorld games of `limit` steps."""
    env = gym.make("reflexgrad_gym/ALFWorld-v0", split="generated", max_episode_steps=limit)
    obs, _ = env.reset(seed=0)
    spent = 0.0
    for _ in range(STEPS):
        start = time.process_time()
        command = act(obs)
        spent += time.process_time() - start
        obs, _, terminated, truncated, _ = env.step(command)
        if terminated or truncated:
            obs, _ = env.reset()
    return 1000 * spent / STEPS


def chatting(client: Any, finish: Callable[[Any], Any]) -> Callable[[Any], str]:
    """An agent that sends its whole conversation at each step."""
    messages: list[Any] = []

    def act(obs: Any) -> str:
        messages[2 * obs["step"] :] = [{"role": "user", "content": obs["text"]}]
        completion = finish(client.chat.completions.create(model="any", messages=messages))
        messages.append(completion.choices[0].message)
        return "look"

    return act


def main() -> None:
    model = ScriptedModel("1. look", evaluator="Score: 1")  # Low scores keep SLOW firing.
    with asyncio.Runner() as loop:
        agents = {
            "Recovering": Recovering(Random(), model).act,
            "client": chatting(openai_client(model), lambda completion: completion),
            "async_client": chatting(async_openai_client(model), loop.run),
        }
        for name, act in agents.items():
            milliseconds(act, 5)  # Imports, and compiles the templates.
            short, long = milliseconds(act, 15), milliseconds(act, 150)
            print(f"{name}: {short:.2f} ms a step in episodes of 15, {long:.2f} ms in ones of 150")


if __name__ == "__main__":
    main()
