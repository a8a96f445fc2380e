"""The agents of a run: how to build each one afresh, and what to record of it."""

import hashlib
import inspect
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from pydantic import BaseModel

from reflexgrad_agents import Agent, ScriptedModel
from reflexgrad_agents.capabilities import Policy, Privileged
from reflexgrad_agents.models import Model
from reflexgrad_agents.registry import find_agent
from reflexgrad_benchmarks.episode import Env
from reflexgrad_benchmarks.importing import search_current_directory
from reflexgrad_benchmarks.records import AgentEntry
from reflexgrad_benchmarks.run.experiment import AgentSpec, Experiment, name_of, to_json
from reflexgrad_benchmarks.run.validation import explain
from reflexgrad_gym import ContractError
from reflexgrad_gym.typos import check_names

OUR_AGENTS = "reflexgrad_agents."
MOST_AGENTS = 1000


class Factory:
    """Calls a class or function with whichever it takes of a model, a seed and settings."""

    def __init__(self, function: Callable[..., Any], settings: Container[str]) -> None:
        self.function = function
        parameters = list(inspect.signature(function).parameters.values())
        named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        passes_on = any(p.kind is p.VAR_KEYWORD for p in parameters)
        is_agent = isinstance(function, type) and issubclass(function, Agent)
        self._takes_seed = named.pop("seed", None) is not None
        self._takes_table = named.pop("settings", None) is not None
        self._model_name = _model_parameter(named, settings) or (
            "model" if is_agent and passes_on else None
        )
        named.pop(self._model_name or "", None)
        self.defaults = {name: p.default for name, p in named.items() if p.default is not p.empty}
        self.setting_names = list(named)
        if is_agent and passes_on:
            self.setting_names += function.Settings.model_fields  # type: ignore[attr-defined]
        self.takes_any_setting = self._takes_table or (passes_on and not is_agent)

    @property
    def takes_model(self) -> bool:
        return self._model_name is not None

    def __call__(self, model: Model | None, seed: int, settings: dict[str, Any]) -> Any:
        arguments = {"settings": dict(settings)} if self._takes_table else dict(settings)
        given = {self._model_name: model, "seed" if self._takes_seed else None: seed}
        agent = self.function(**arguments, **{key: given[key] for key in given if key})
        if isinstance(agent, Agent):
            agent.seed = seed  # A factory that drops the seed would make ten seeds ten copies.
        return agent


@dataclass(frozen=True)
class Entrant:
    """One labelled agent. `most_calls` is by step limit, and None where the agent does not say."""

    factory: Factory
    settings: dict[str, Any]
    entry: AgentEntry
    needs_model: bool
    most_calls: dict[int, int | None]
    parts: frozenset[str] | None
    """Our subpackages that its classes come from; None for a user's own agent."""

    def build(self, model: Model | None, seed: int) -> Policy:
        agent: Policy = self.factory(model, seed, self.settings)
        return agent


def enter_agents(
    experiment: Experiment, env: Env, has_commands: Callable[[], bool]
) -> dict[str, Entrant]:
    """Build each agent once, with no real model, and refuse those that could not play."""
    entrants: dict[str, Entrant] = {}
    variants = list(islice(_variants(experiment), MOST_AGENTS + 1))
    if len(variants) > MOST_AGENTS:
        raise ValueError(
            f"A run holds at most {MOST_AGENTS:,} agents: the keys of a sweep multiply."
        )
    for label, spec, factory, settings in variants:
        if label in entrants:
            raise ValueError(f"Two agents have the label {label!r}: give one a label of its own.")
        try:
            if not factory.takes_any_setting:
                check_names(settings, factory.setting_names, "setting")
            agent = factory(ScriptedModel(), 0, settings)
            _check(agent, factory, env, has_commands)
        except ContractError:  # The env's fault, met while looking for its commands.
            raise
        except (ValueError, TypeError) as error:
            raise ValueError(f"Agent {label!r}: {explain(error)}") from error
        entrants[label] = _describe(agent, factory, settings, spec, experiment)
    return entrants


def _variants(experiment: Experiment) -> Iterator[tuple[str, AgentSpec, Factory, dict[str, Any]]]:
    shared, accepted = experiment.settings, set()
    for spec in experiment.agents:
        function, implied = _find(spec.name)
        factory = Factory(function, {*shared, *implied, *spec.settings, *spec.sweep})
        names = list(shared) if factory.takes_any_setting else factory.setting_names
        accepted.update(names)
        common = {name: value for name, value in shared.items() if name in names}
        for label, own in spec.variants():
            yield label, spec, factory, common | implied | own
    check_names(shared, sorted(accepted), "setting")


def _find(agent: Any) -> tuple[Callable[..., Any], dict[str, Any]]:
    settings: dict[str, Any] = {}
    if isinstance(agent, str):
        if ":" in agent:
            search_current_directory()
        name, (agent, settings) = agent, find_agent(agent)
        if not callable(agent):
            raise ValueError(f"The agent {name!r} is neither a class nor a factory.")
    if isinstance(agent, partial) and not agent.args:
        agent, settings = agent.func, agent.keywords
    return agent, settings


def _model_parameter(named: dict[str, inspect.Parameter], settings: Container[str]) -> str | None:
    """The one called `model`, else a first one that is required. Never one that is plain data."""
    first = [p for p in list(named.values())[:1] if p.default is p.empty and p.name not in settings]
    for parameter in [named["model"]] if "model" in named else first:
        is_data = name_of(parameter.annotation) in {"str", "int", "float", "bool"}
        if not is_data and not isinstance(parameter.default, str):
            return parameter.name
    return None


def _check(agent: Any, factory: Factory, env: Env, has_commands: Callable[[], bool]) -> None:
    if not callable(getattr(agent, "act", None)):
        raise ValueError(f"a {type(agent).__name__} has no act(obs).")
    if getattr(agent, "needs_model", False) and not factory.takes_model:
        raise ValueError("it must take the run's model as `model`, or its calls go uncounted.")
    if isinstance(agent, Privileged):
        agent.attach(env)
    if getattr(agent, "needs_commands", False) and not has_commands():
        raise ValueError("it needs admissible commands, and here they are hidden or absent.")


def _describe(
    agent: Any, factory: Factory, settings: dict[str, Any], spec: AgentSpec, experiment: Experiment
) -> Entrant:
    needs_model = factory.takes_model and getattr(agent, "needs_model", True)
    cap = (spec.calls_per_task or experiment.calls_per_task) if needs_model else None
    own = getattr(agent, "settings", None)
    resolved = factory.defaults | bound_arguments(factory.function) | settings
    resolved |= dict(own) if isinstance(own, BaseModel) else {}
    sources = [factory.function, *type(agent).__mro__]
    is_ours = factory.function.__module__.startswith(OUR_AGENTS)
    code = None if is_ours else _code_digest(sources)
    entry = AgentEntry(
        name=name_of(spec.name), settings=to_json(resolved), max_calls=cap, code=code
    )
    most_calls = {
        steps: _most_calls(agent, steps, cap) if needs_model else 0
        for steps in experiment.max_steps
    }
    modules = (source.__module__ for source in sources)
    parts = frozenset(name.split(".")[1] for name in modules if name.startswith(OUR_AGENTS))
    return Entrant(factory, settings, entry, needs_model, most_calls, parts if is_ours else None)


def _most_calls(agent: Any, steps: int, cap: int | None) -> int | None:
    # The base class assumes one call a step, which a user's subclass has not promised.
    inherited = getattr(type(agent), "most_calls", Agent.most_calls) is Agent.most_calls
    unknown = inherited and not type(agent).__module__.startswith(OUR_AGENTS)
    bounds = (None if unknown else agent.most_calls(steps), cap)
    return min((bound for bound in bounds if bound is not None), default=None)


def bound_arguments(function: Any) -> dict[str, Any]:
    """What a `partial` fixes, by name. It shapes the results, so it is recorded."""
    if not isinstance(function, partial):
        return {}
    return (
        inspect.signature(function.func).bind_partial(*function.args).arguments | function.keywords
    )


def _code_digest(sources: list[Any]) -> str:
    """A user's prompts are in their code: digest it, with the module's constants that it names."""
    digest = hashlib.sha256()
    for source in sources:
        if source.__module__.startswith((OUR_AGENTS, "abc", "builtins", "typing")):
            continue
        try:
            text = inspect.getsource(source)
        except (OSError, TypeError):  # Typed at a prompt, so there is no file to read.
            continue
        constants = {
            word: value
            for word in re.findall(r"\w+", text)
            if isinstance(value := getattr(inspect.getmodule(source), word, None), str)
        }
        digest.update(ascii((text, constants)).encode())
    return digest.hexdigest()[:16]
