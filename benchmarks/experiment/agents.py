"""The agents of a run: how to build each one afresh, and what to record of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os.path import isdir, isfile, relpath
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, ValidationError

import reflexgrad_prompts
from reflexgrad_agents import Agent, ScriptedModel
from reflexgrad_agents.capabilities import Privileged
from reflexgrad_agents.event_loop import wait
from reflexgrad_agents.registry import find_agent
from reflexgrad_benchmarks.deadline import unless_stuck
from reflexgrad_benchmarks.episode import Env
from reflexgrad_benchmarks.experiment.code import Code, code_of, digest_of, to_compare
from reflexgrad_benchmarks.experiment.factory import Factory, bound_arguments
from reflexgrad_benchmarks.experiment.settings import Experiment
from reflexgrad_benchmarks.experiment.specs import AgentSpec
from reflexgrad_benchmarks.experiment.values import explain, name_of, to_json
from reflexgrad_benchmarks.importing import search_current_directory
from reflexgrad_benchmarks.monitor import Monitor
from reflexgrad_benchmarks.records import AgentEntry
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

OUR_AGENTS = "reflexgrad_agents."
MOST_AGENTS = 1000
NO_CAP_HOLDS = (
    "it may call a model of its own, and no cap can hold for that. Let it take `client`, or "
    "give it `calls_own_model = False` if it calls none."
)

_Scans = dict[tuple[int, ...], tuple[list[Any], Code, dict[str, str]]]
"""The agents of a sweep share their code and prompts, so those are read once."""


@dataclass(frozen=True)
class PlannedAgent:
    """One labelled agent. `most_calls` is by step limit, and None where the agent does not say."""

    factory: Factory
    entry: AgentEntry
    code: Code
    prompts: dict[str, str]
    most_calls: dict[int, int | None]
    is_vouched_for: bool
    """It says that it calls no model of its own, whatever it connects to."""


def plan_agents(
    experiment: Experiment, env: Env, has_commands: Callable[[], bool]
) -> dict[str, PlannedAgent]:
    """Build each agent once, with no real model, and refuse those that could not play."""
    search_current_directory()
    variants = list(islice(_variants(experiment), MOST_AGENTS + 1))
    if len(variants) > MOST_AGENTS:
        raise UsageError(
            f"A run holds at most {MOST_AGENTS:,} agents: the keys of a sweep multiply."
        )
    agents: dict[str, PlannedAgent] = {}
    scans: _Scans = {}
    for label, spec, factory, imported in variants:
        if label in agents:
            raise UsageError(f"Two agents have the label {label!r}: give one a label of its own.")
        try:
            factory.check_settings()
            agent, files = _build_in_time(label, factory, env, experiment.step_timeout)
            agents[label] = _describe(agent, factory, spec, files | imported, experiment, scans)
        except (UsageError, ValidationError) as error:
            raise UsageError(f"Agent {label!r}: {explain(error)}") from error
        if getattr(agent, "needs_commands", False) and not has_commands():
            raise UsageError(
                f"Agent {label!r} needs admissible commands, and here they are hidden or absent."
            )
    return agents


def _variants(experiment: Experiment) -> Iterator[tuple[str, AgentSpec, Factory, set[str]]]:
    """Each with the files that its module read as it was imported."""
    shared, accepted = experiment.settings, set()
    for spec in experiment.agents:
        with Monitor(agent_files=":" in name_of(spec.name)) as monitor:
            function, implied = _find(spec.name)
        # Its libraries may read their own settings, in hidden folders or elsewhere.
        imported = {path for path in monitor.files["agent"] if not path.startswith(".")}
        for label, own in spec.variants():
            factory = Factory(function, implied | own, shared, spec.recovering_settings)
            accepted.update(factory.setting_names)
            yield label, spec, factory, imported
    check_names(shared, sorted(accepted), "setting")


def _find(agent: Any) -> tuple[Callable[..., Any], dict[str, Any]]:
    settings: dict[str, Any] = {}
    if isinstance(agent, str):
        name, (agent, settings) = agent, find_agent(agent)
        if not callable(agent):
            raise UsageError(f"The agent {name!r} is neither a class nor a factory.")
    if isinstance(agent, partial) and not agent.args:
        agent, settings = agent.func, agent.keywords
    return agent, settings


def _build_in_time(label: str, factory: Factory, env: Env, seconds: float) -> tuple[Any, set[str]]:
    """The agent, which has accepted the env if it takes one, and the files that it has read."""
    monitor = Monitor(agent_files=True)

    def build() -> Any:
        with monitor:
            agent = factory.build(ScriptedModel(), 0)
            try:
                if isinstance(agent, Privileged):
                    wait(agent.attach(env))
            except ValueError as error:  # That is how the protocol says no.
                raise UsageError(str(error)) from error
            return agent

    def check_deadline() -> None:
        if monitor.seconds > seconds:
            late = f"Agent {label!r} was not built in {seconds:g} s."
            raise TimeoutError(f"{late} The limit is --step-timeout.")

    return unless_stuck(build, check_deadline), monitor.files["agent"]


def _describe(
    outer: Any,
    factory: Factory,
    spec: AgentSpec,
    files: set[str],
    experiment: Experiment,
    scans: _Scans,
) -> PlannedAgent:
    """`outer` is the agent, or the `Recovering` round it."""
    is_wrapped = factory.recovering is not None
    agent = outer.agent if is_wrapped else outer
    if getattr(agent, "needs_model", False) and not factory.takes_model:
        raise UsageError("it must take the run's model as `model`, or its calls go uncounted.")
    settings = factory.defaults | bound_arguments(factory.function) | factory.settings
    settings |= _settings_of(agent)
    if is_wrapped:
        settings |= {f"recovering.{key}": it for key, it in _settings_of(outer).items()}
    things = [factory.function, type(agent), *[type(outer)] * is_wrapped, *to_compare(settings)]
    if (key := tuple(map(id, things))) not in scans:
        scans[key] = things, (code := code_of(things)), _prompt_digests(code)
    _, code, prompts = scans[key]
    uses_model = is_wrapped or bool(factory.takes_model and getattr(agent, "needs_model", True))
    stated = getattr(agent, "calls_own_model", None)
    unmetered = _may_call_own_model(code, factory) if stated is None else bool(stated)
    if unmetered and experiment.caps:
        raise UsageError(NO_CAP_HOLDS)
    paths = {name: relpath(it) for name, it in settings.items() if _names_a_file(name, it)}
    cap = (spec.calls_per_task or experiment.calls_per_task) if uses_model else None
    entry = AgentEntry(
        name=name_of(spec.name),
        settings=to_json(settings | paths),
        max_calls=cap,
        uses_model=uses_model,
        unmetered=unmetered,
        code=code_of([code.digest, prompts]).digest if uses_model else code.digest,
        files={path: digest_of(path) for path in sorted({*files, *paths.values()})},
    )
    most_calls = {
        steps: None if unmetered else _most_calls(outer, steps, cap) if uses_model else 0
        for steps in experiment.max_steps
    }
    shown = prompts if uses_model else {}
    return PlannedAgent(factory, entry, code, shown, most_calls, stated is False)


def _may_call_own_model(code: Code, factory: Factory) -> bool:
    """One that takes a client names the SDK for that. Its connections are seen as it plays."""
    if factory.clients:
        return False
    return code.names_a_model or (code.may_hide_a_model and not factory.takes_model)


def _settings_of(agent: Any) -> dict[str, Any]:
    settings = getattr(agent, "settings", None)
    return dict(settings) if isinstance(settings, BaseModel) else {}


def _names_a_file(setting: str, value: Any) -> bool:
    if isinstance(value, PurePath):
        return True
    if not isinstance(value, str):
        return False
    return isfile(value) or ("prompt" in setting and isdir(value))  # noqa: PTH112, PTH113


def _prompt_digests(code: Code) -> dict[str, str]:
    """Of our prompt files that this code can show. A folder serves the subpackage of its name."""
    if not any(module.startswith("reflexgrad_prompts") for module in code.modules):
        return {}
    parts = {name.split(".")[1] for name in code.modules if name.startswith(OUR_AGENTS)}
    digests = {}
    for file in sorted(reflexgrad_prompts.FOLDER.rglob("*.*")):
        name = file.relative_to(reflexgrad_prompts.FOLDER)
        folder = name.parts[0] if len(name.parts) > 1 else ""
        owner = {"demos": "baselines", "models": ""}.get(folder, folder)
        if file.suffix in {".jinja", ".toml"} and (code.users or not owner or owner in parts):
            digests[name.as_posix()] = digest_of(file)
    return digests


def _most_calls(agent: Any, steps: int, cap: int | None) -> int | None:
    # The base class assumes one call a step, which a user's subclass has not promised.
    inherited = getattr(type(agent), "most_calls", Agent.most_calls) is Agent.most_calls
    unknown = inherited and not type(agent).__module__.startswith(OUR_AGENTS)
    bounds = (None if unknown else agent.most_calls(steps), cap)
    return min((bound for bound in bounds if bound is not None), default=None)
