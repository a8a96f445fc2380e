"""From an experiment to a checked plan. Nothing here calls a model or writes a file."""

import hashlib
import platform
import subprocess
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from itertools import zip_longest
from pathlib import Path
from typing import cast

import reflexgrad_prompts
from reflexgrad_benchmarks.envs import creator_of, layers, make_env, options_of, our_name
from reflexgrad_benchmarks.episode import Env
from reflexgrad_benchmarks.experiment.agents import PlannedAgent, plan_agents
from reflexgrad_benchmarks.experiment.code import Code, code_of, digest_of, to_compare
from reflexgrad_benchmarks.experiment.factory import bound_arguments
from reflexgrad_benchmarks.experiment.identity import ENV_PATHS, changes
from reflexgrad_benchmarks.experiment.models import PlannedModels
from reflexgrad_benchmarks.experiment.prices import Prices
from reflexgrad_benchmarks.experiment.settings import Experiment
from reflexgrad_benchmarks.experiment.sources import reachable
from reflexgrad_benchmarks.experiment.values import name_of, to_json
from reflexgrad_benchmarks.monitor import Monitor
from reflexgrad_benchmarks.records import NO_FAULT, Manifest
from reflexgrad_gym import TextEnv
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

HOSTED_CONCURRENCY = 32
LOCAL_CONCURRENCY = 8
PACKAGES = (
    *("reflexgrad-gym", "gymnasium", "openai", "transformers", "torch"),
    *("alfworld", "textworld", "textworld-express", "scienceworld"),
)


@dataclass(frozen=True)
class RunPlan:
    """All that a worker needs to play any episode of a run. It can be sent to another machine.

    `monitor_env` marks a user's env with no digests of its own, whose files then count.
    `sources` has a digest for each of our modules that plays.
    """

    experiment: Experiment
    manifest: Manifest
    agents: dict[str, PlannedAgent]
    models: PlannedModels
    most_envs: int | None
    monitor_env: bool
    sources: dict[str, str]

    def concurrency(self, processes: int = 1) -> int:
        """Episodes in flight. Threads help only where they wait for a model."""
        default = processes * (LOCAL_CONCURRENCY if self.models.is_in_process else 1)
        default = HOSTED_CONCURRENCY if self.models.is_hosted else default
        wanted = self.experiment.concurrency or default
        return min(wanted, self.most_envs or wanted)

    def with_servers_asked(self) -> "RunPlan":
        """With what each server says is behind its model's name. Asking is free."""
        found = self.models.describe(ask_servers=True)
        return replace(self, manifest=self.manifest.model_copy(update=found))


def make_plan(experiment: Experiment) -> RunPlan:
    """Raises `UsageError` for whatever would fail later, so that no call is paid for in vain."""
    if data_dir := experiment.env_options.get("data_dir"):  # Workers may start somewhere else.
        folder = Path(str(data_dir)).expanduser().absolute()
        experiment = experiment.replace({"env_options": {"data_dir": str(folder)}})
    with Monitor("env", env_files=True) as monitor:
        env = open_env(experiment, experiment.max_steps[0])
    with closing(env):
        game = cast(TextEnv, env.unwrapped)
        tasks = _choose_tasks(game, experiment)

        @cache
        def has_commands() -> bool:
            return bool(env.reset(seed=0, options={"task": tasks[0]})[0]["commands"])

        agents = plan_agents(experiment, env, has_commands)
        games = {task: game.digest(task) for task in tasks}
        options = options_of(env) | bound_arguments(experiment.env) | experiment.env_options
        code = {NO_FAULT: _env_code(env, experiment)}
    for fault in experiment.faults[1:]:
        with closing(open_env(experiment, experiment.max_steps[0], fault)) as faulty:
            code[fault] = _env_code(faulty, experiment)
    has_digests = getattr(type(layers(env)[-1]), "digest", TextEnv.digest) is not TextEnv.digest
    monitor_env = bool(code[NO_FAULT].users) and not has_digests
    uses_model = any(agent.entry.uses_model for agent in agents.values())
    models = PlannedModels.of(experiment) if uses_model else PlannedModels()
    described = models.describe()
    manifest = Manifest(
        experiment=experiment.name,
        env=our_name(experiment.env) or name_of(experiment.env),
        env_options=to_json({name: options[name] for name in options if name not in ENV_PATHS}),
        env_code={fault: it.digest for fault, it in code.items()},
        env_files={path: digest_of(path) for path in sorted(monitor.files["env"]) if monitor_env},
        hide_commands=experiment.hide_commands,
        models=described["models"],
        roles=described["roles"],
        agents={label: agent.entry for label, agent in agents.items()},
        seeds=experiment.seeds,
        max_steps=experiment.max_steps,
        faults=experiment.faults,
        games=games,
        prompts={name: it for agent in agents.values() for name, it in agent.prompts.items()},
        versions=_versions(),
        commit=_commit(),
    )
    _add_prices(manifest, experiment)
    most_envs = getattr(game, "max_concurrency", None)
    playing = [*code.values(), *(agent.code for agent in agents.values())]
    sources, _ = reachable({module for it in playing for module in it.modules}, "ours")
    return RunPlan(experiment, manifest, agents, models, most_envs, monitor_env, sources)


def open_env(experiment: Experiment, max_steps: int, fault: str = NO_FAULT) -> Env:
    own = {"max_steps", "hide_commands", "fault", "track_progress"}
    if reserved := own & experiment.env_options.keys():
        raise UsageError(f"{min(reserved)} is a setting of the run, not an env option.")
    return make_env(
        experiment.env,
        max_steps=max_steps,
        hide_commands=experiment.hide_commands,
        fault=fault,
        track_progress=experiment.track_progress,
        **experiment.env_options,
    )


def check_machine(plan: RunPlan) -> None:
    """Raises `UsageError` unless this machine would play the plan as the driver would."""
    manifest = plan.manifest
    with closing(open_env(plan.experiment, manifest.max_steps[0])) as env:
        game = cast(TextEnv, env.unwrapped)
        games = {task: game.digest(task) for task in game.tasks if task in manifest.games}
    if games != manifest.games:
        raise UsageError("its games differ from the driver's.")
    prompts = {name: digest_of(reflexgrad_prompts.FOLDER / name) for name in manifest.prompts}
    if prompts != manifest.prompts or reachable(plan.sources, "ours")[0] != plan.sources:
        raise UsageError("its code or prompts differ from the driver's: install the same version.")
    here = manifest.model_copy(update=plan.models.describe())
    if found := changes(manifest, here, same_server=True).settings:
        raise UsageError(f"its {found[0]}. Choose one with --model-option precision=NAME.")


def _env_code(env: Env, experiment: Experiment) -> Code:
    kinds = map(type, layers(env))
    return code_of([creator_of(experiment.env), *kinds, *to_compare(experiment.env_options)])


def _add_prices(manifest: Manifest, experiment: Experiment) -> None:
    names = [entry.name for entry in manifest.all_models]
    given = experiment.prices
    if names and not given.keys() >= set(names):  # Then a spare price may be a mistyped one.
        check_names(given, names, "priced model")
    manifest.prices = {name: dict(given[name]) for name in names if name in given}
    if experiment.caps.cost:
        prices = Prices(manifest)
        if unknown := [name for name in names if not prices.knows(name)]:
            raise UsageError(
                f"A cap on cost needs the price of {unknown[0]}, which is unknown. "
                f"Give it in dollars for a million tokens: --price {unknown[0]}=IN,OUT"
            )


def _choose_tasks(game: TextEnv, experiment: Experiment) -> list[str]:
    """The categories take turns, in an order that is fixed: a larger limit extends a smaller."""
    tasks = experiment.tasks or game.tasks
    check_names(sorted(set(tasks) - set(game.tasks)), game.tasks, "task")
    by_category = defaultdict(list)
    for task in sorted(tasks, key=lambda task: hashlib.sha256(ascii(task).encode()).digest()):
        by_category[game.category(task)].append(task)
    turns = zip_longest(*(by_category[category] for category in sorted(by_category)))
    return [task for turn in turns for task in turn if task is not None][: experiment.limit]


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _commit() -> str | None:
    """Of the repository that the command is run in, marked if its files have been edited."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        status = subprocess.run(command, capture_output=True, check=True, timeout=5).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    lines = status.splitlines()
    commit = lines[0].split()[-1].decode()
    is_edited = not lines[-1].startswith(b"#")
    return None if commit == "(initial)" else commit + "-dirty" * is_edited
