"""The one episode loop: any agent, any env, one record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import gymnasium as gym

from reflexgrad_agents import event_loop
from reflexgrad_agents.capabilities import Ends, GivesUp, Paces, Policy, Privileged, Retries, Routes
from reflexgrad_agents.models import Metered
from reflexgrad_benchmarks.blame import CRASH, Lost, blame
from reflexgrad_benchmarks.monitor import Party
from reflexgrad_benchmarks.records import NO_FAULT, Episode, Recovery, Step, Trace, Trial
from reflexgrad_benchmarks.tracing import Tracer
from reflexgrad_gym import ContractError, Observation
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.wrappers import translate
from reflexgrad_prompts.size import estimate_tokens

Env = gym.Env[Observation, str]

BLANK_COMMANDS = 3
"""The number of consecutive empty commands that ends a trial."""

_RETRIED = ("step limit", "game lost", "gave up")
_FAULT_FIGURES = ("progress", "fault_step", "regain_steps", "oracle_regain_steps")


def play_episode(
    env: Env,
    agent: Policy,
    meter: Metered | None = None,
    *,
    label: str,
    task: str | None = None,
    seed: int = 0,
    show: Callable[[Observation, str], None] = lambda obs, command: None,
    turn: Callable[[Party], None] = lambda party: None,
    wait: Callable[[Any], Any] = event_loop.wait,
) -> tuple[Episode, Trace]:
    """Play one task, over as many trials as the agent takes.

    What the agent does wrong loses the episode, with its cause. Any other fault is raised.

    Args:
        meter: The agent's model, not yet used. Its calls are recorded.
        label: The agent's name in the record.
        show: Gets each observation, with the command that the agent chose for it.
        turn: Is told whether the agent or the env is about to run.
        wait: Runs the agent's `async` methods.

    Example:
        episode, trace = play_episode(make_env("stall", max_steps=50), Oracle(), label="oracle")
    """
    if not (max_steps := env.spec and env.spec.max_episode_steps):
        raise UsageError("The env has no step limit: make it with gym.make(max_episode_steps=...).")
    player = _Player(env, agent, Tracer(meter), show, turn, wait)
    if isinstance(agent, Paces):
        wait(agent.pace(max_steps))
    if isinstance(agent, Privileged):
        wait(agent.attach(env))
    opening, info = player.reset(seed, task)
    task, category = info["task_id"], info["category"]
    trials = [player.play_trial(opening)]
    last = player.info
    allowed = agent.trials if isinstance(agent, Retries) else 1
    while len(trials) < allowed and trials[-1].cause in _RETRIED:
        trials.append(player.play_trial(player.reset(seed, task)[0]))
    episode = Episode(
        agent=label,
        task=task,
        seed=seed,
        max_steps=max_steps,
        fault=last.get("fault", NO_FAULT) if "fault_step" in last else NO_FAULT,
        model=meter.name if meter else None,
        success=trials[0].success,
        steps=len(trials[0].steps),
        calls=sum(trial.calls or 0 for trial in trials),
        cause=trials[0].cause,
        unreadable=meter.unreadable if meter else 0,
        category=category,
        goal=opening["task"],
        opening=opening["text"],
        privileged=isinstance(agent, Privileged),
        simulated_steps=getattr(agent, "simulated_steps", 0),
        own_temperature=player.tracer.saw_own_temperature(),
        usage=player.tracer.usage(),
        trials=trials,
        **{name: _number(last.get(name)) for name in _FAULT_FIGURES},
    )
    return episode, player.tracer.trace


@dataclass
class _Player:
    """Passes observations and commands between an env and an agent. `info` is the env's latest."""

    env: Env
    agent: Policy
    tracer: Tracer
    show: Callable[[Observation, str], None]
    turn: Callable[[Party], None]
    wait: Callable[[Any], Any]
    info: dict[str, Any] = field(default_factory=dict)

    def reset(self, seed: int, task: str | None) -> tuple[Observation, dict[str, Any]]:
        self.turn("env")
        obs, self.info = self.env.reset(seed=seed, options=None if task is None else {"task": task})
        return _checked(obs), self.info

    def play_trial(self, obs: Observation) -> Trial:
        agent, tracer = self.agent, self.tracer
        tracer.start_trial()
        trial = Trial(success=False, calls=0, steps=[])
        routing = agent if isinstance(agent, Routes) else None
        quitter = agent if isinstance(agent, GivesUp) else None
        try:
            if tracer.trial > 1 and isinstance(agent, Retries):
                self._ask(agent.next_trial)
            while not trial.success:
                shown = obs.copy()  # The agent may edit its own.
                if quitter and self._ask(quitter.gives_up, shown):
                    raise Lost("gave up")
                command = self._ask(agent.act, shown)
                if not isinstance(command, str):
                    raise Lost(CRASH, f"act returned {command!r:.200}, not a string.")
                tokens = self._ask(self._note_routing, routing, trial) if routing else None
                tracer.note_calls(len(trial.steps) + 1)
                self.show(shown, command)
                obs, ending = self._step(trial, obs, command)
                trial.steps[-1].policy_tokens = tokens
                if ending and not trial.success:
                    raise Lost(ending)
        except Lost as lost:
            trial.cause, trial.detail, trial.traceback = lost.cause, lost.detail, lost.traceback
        try:
            if isinstance(agent, Ends):
                self._ask(agent.end, obs.copy(), trial.success)
            if routing:
                trial.recoveries = self._ask(_recoveries, routing)
        except Lost as lost:  # The game's verdict stands.
            trial.detail = trial.detail or lost.detail or lost.cause
            trial.traceback = trial.traceback or lost.traceback
        tracer.note_calls(len(trial.steps) + 1)
        trial.calls = tracer.trial_calls
        return trial

    def _step(self, trial: Trial, obs: Observation, command: str) -> tuple[Observation, str | None]:
        """The next observation, and the cause of the loss if this is the end."""
        self.turn("env")
        after, _, terminated, truncated, self.info = self.env.step(command)
        after, info = _checked(after), self.info
        translated, offer = bool(info.get("translated")), obs["commands"]
        sent = (translated and translate(command, obs["templates"])) or command
        step = Step(
            command=command,
            reply=after["text"],
            refused=bool(info.get("refused")),
            on_offer=sent.strip() in offer if offer else None,
            progress=_number(info.get("progress")),
            winnable=bool(info["winnable"]) if info.get("winnable") is not None else None,
        )
        trial.steps.append(step)
        trial.success = bool(info["is_success"])
        trial.translated += translated
        if [it.command for it in trial.steps[-BLANK_COMMANDS:]] == [""] * BLANK_COMMANDS:
            return after, "empty replies"
        return after, "game lost" if terminated else "step limit" if truncated else None

    def _ask(self, method: Callable[..., Any], *args: Any) -> Any:
        self.turn("agent")
        try:
            return self.wait(method(*args))
        except Exception as error:
            if (meaning := blame(error)) is error:
                raise
            raise meaning from error

    def _note_routing(self, agent: Routes, trial: Trial) -> int:
        """Returns the size of the policy. What cannot be recorded is the agent's error."""
        if trial.steps and agent.mode is not None:
            seen = {"score": agent.scores[-1], "mode": str(agent.mode)}
            trial.steps[-1] = Step.model_validate(vars(trial.steps[-1]) | seen)
        policy = agent.policy
        self.tracer.note_policy(len(trial.steps) + 1, policy)
        return estimate_tokens(policy)


def _recoveries(agent: Routes) -> list[Recovery]:
    return [Recovery.model_validate(one, from_attributes=True) for one in agent.recoveries]


def _checked(obs: Observation) -> Observation:
    """So that an env's mistake is not met first by the agent, and taken for its own."""
    if not isinstance(obs, Mapping):
        raise ContractError(f"The env's observation is {obs!r:.200}, not a dict.")
    fields: dict[str, Any] = dict(obs)
    for name in ("text", "task"):
        if not isinstance(fields[name], str):
            raise ContractError(f"The env's {name} is {fields[name]!r:.200}, not a string.")
    for name in ("commands", "templates"):
        items = fields[name]
        is_sequence = isinstance(items, tuple | list)
        if not is_sequence or not all(issubclass(kind, str) for kind in set(map(type, items))):
            raise ContractError(f"The env's {name} are {items!r:.200}, not strings in a tuple.")
        fields[name] = tuple(items)  # An agent could edit the env's own list.
    return cast(Observation, fields)


def _number(value: Any) -> Any:
    """Another env's `info` may hold anything under the same key."""
    return value if isinstance(value, int | float) else None
