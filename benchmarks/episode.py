"""The one episode loop: any agent, any env, one record."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from reflexgrad_agents.capabilities import Ends, GivesUp, Paces, Policy, Privileged, Retries, Routes
from reflexgrad_agents.models import Metered
from reflexgrad_agents.models.protocol import (
    EmptyReplies,
    ModelError,
    OutOfCalls,
    Unanswerable,
)
from reflexgrad_benchmarks.records import Episode, Recovery, Step, Trace, Trial
from reflexgrad_benchmarks.tracing import Tracer
from reflexgrad_gym import Observation
from reflexgrad_prompts.size import estimate_tokens

Env = gym.Env[Observation, str]
Watcher = Callable[[Observation, str], None]
"""Shown each observation, with the command that the agent chose for it."""

BLANK_COMMANDS = 3
"""So many empty commands in a row end a trial: the model has nothing to say."""


class _Lost(Exception):
    """The trial ends here, with a cause and perhaps an error's message."""


def play_episode(
    env: Env,
    agent: Policy,
    meter: Metered | None = None,
    *,
    label: str,
    task: str | None = None,
    seed: int = 0,
    watch: Watcher | None = None,
) -> tuple[Episode, Trace]:
    """Play one task, over as many trials as the agent takes. `meter` is the agent's fresh model.

    A fault that would come again loses the episode, with its cause. A passing one is raised.
    """
    max_steps = _step_limit(env)
    if isinstance(agent, Paces):
        agent.pace(max_steps)
    if isinstance(agent, Privileged):
        agent.attach(env)
    tracer = Tracer(meter)
    opening, info = env.reset(seed=seed, options=None if task is None else {"task": task})
    task = info["task_id"]
    trials = [_play_trial(env, agent, opening, tracer, watch)]
    while isinstance(agent, Retries) and len(trials) < agent.trials and _can_retry(trials[-1]):
        obs, _ = env.reset(seed=seed, options={"task": task})
        trials.append(_play_trial(env, agent, obs, tracer, watch))
    episode = Episode(
        agent=label,
        task=task,
        seed=seed,
        max_steps=max_steps,
        success=trials[0].success,
        steps=len(trials[0].steps),
        calls=sum(trial.calls for trial in trials),
        cause=trials[0].cause,
        category=info["category"],
        goal=opening["task"],
        opening=opening["text"],
        privileged=isinstance(agent, Privileged),
        simulated_steps=getattr(agent, "simulated_steps", 0),
        own_temperature=tracer.saw_own_temperature(),
        usage=tracer.usage(),
        trials=trials,
    )
    return episode, tracer.trace


def _play_trial(
    env: Env, agent: Policy, obs: Observation, tracer: Tracer, watch: Watcher | None
) -> Trial:
    tracer.start_trial()
    trial = Trial(success=False, calls=0, steps=[])
    routing = agent if isinstance(agent, Routes) else None
    quitter = agent if isinstance(agent, GivesUp) else None
    try:
        if tracer.trial > 1 and isinstance(agent, Retries):
            _call_agent(agent.next_trial)
        while not trial.success:
            if quitter and _call_agent(quitter.gives_up, obs):
                raise _Lost("gave up")
            command = _call_agent(agent.act, obs)
            if not isinstance(command, str):
                raise _Lost("agent crash", f"act returned {command!r:.200}, not a string.")
            step = Step(command=command, reply="")
            if routing:
                _note_routing(routing, trial, step, tracer)
            tracer.note_calls(len(trial.steps) + 1)
            if watch:
                watch(obs, command)

            obs, _, terminated, truncated, info = env.step(command)
            step.reply, step.refused = obs["text"], bool(info.get("refused"))
            trial.steps.append(step)
            trial.success = bool(info["is_success"])
            trial.translated += bool(info.get("translated"))
            if not trial.success:
                _stop_if_lost(trial, terminated, truncated)
    except _Lost as lost:
        trial.cause, trial.detail = (*lost.args, None)[:2]
    try:
        if isinstance(agent, Ends):
            _call_agent(agent.end, obs, trial.success)
    except _Lost as lost:
        trial.detail = trial.detail or lost.args[-1]  # The game's verdict stands.
    tracer.note_calls(len(trial.steps) + 1)
    trial.calls = tracer.trial_calls
    if routing:
        trial.recoveries = [
            Recovery.model_validate(recovery, from_attributes=True)
            for recovery in routing.recoveries
        ]
    return trial


def _call_agent(method: Callable[..., Any], *args: Any) -> Any:
    try:
        return method(*args)
    except OutOfCalls as error:
        raise _Lost("call cap") from error
    except Unanswerable as error:
        raise _Lost(error.cause, str(error)) from error
    except (ModelError, MemoryError):
        raise
    except Exception as error:
        raise _Lost("agent crash", f"{type(error).__name__}: {error}") from error


def _note_routing(agent: Routes, trial: Trial, step: Step, tracer: Tracer) -> None:
    if trial.steps and agent.mode is not None:
        scored = trial.steps[-1]
        scored.score, scored.mode = agent.scores[-1], str(agent.mode)  # type: ignore[assignment]
    policy = agent.policy
    step.policy_tokens = estimate_tokens(policy)
    tracer.note_policy(len(trial.steps) + 1, policy)


def _stop_if_lost(trial: Trial, terminated: bool, truncated: bool) -> None:
    recent = [step.command for step in trial.steps[-BLANK_COMMANDS:]]
    if recent == [""] * BLANK_COMMANDS:
        raise _Lost(EmptyReplies.cause)
    if terminated or truncated:
        raise _Lost("game lost" if terminated else "step limit")


def _can_retry(trial: Trial) -> bool:
    return trial.cause in {"step limit", "game lost", "gave up"}


def _step_limit(env: Env) -> int:
    if env.spec is None or env.spec.max_episode_steps is None:
        raise ValueError("The env has no step limit: make it with gym.make(max_episode_steps=...).")
    return env.spec.max_episode_steps
