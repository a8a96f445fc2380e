"""From an experiment to a checked plan. Nothing here calls a model or writes a file."""

import hashlib
import inspect
import platform
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from itertools import zip_longest
from pathlib import Path
from typing import Any, cast

import reflexgrad_prompts
from reflexgrad_benchmarks.envs import make_env
from reflexgrad_benchmarks.episode import Env
from reflexgrad_benchmarks.garbage import rare_collections
from reflexgrad_benchmarks.records import Manifest
from reflexgrad_benchmarks.run.entrants import Entrant, bound_arguments, enter_agents
from reflexgrad_benchmarks.run.experiment import Experiment, name_of, to_json
from reflexgrad_benchmarks.run.lineup import Lineup
from reflexgrad_benchmarks.run.resume import ENV_PATHS
from reflexgrad_gym import TextEnv
from reflexgrad_gym.typos import check_names

HOSTED_CONCURRENCY = 32
PACKAGES = (
    "reflexgrad-gym",
    "gymnasium",
    "openai",
    "alfworld",
    "textworld",
    "transformers",
    "torch",
)


@dataclass(frozen=True)
class Plan:
    """All that a worker needs to play any episode of a run. It can be sent to another machine."""

    experiment: Experiment
    manifest: Manifest
    entrants: dict[str, Entrant]
    lineup: Lineup
    most_envs: int | None

    def concurrency(self, processes: int = 1) -> int:
        """Episodes in flight. Threads help only where they wait for a server."""
        default = HOSTED_CONCURRENCY if self.lineup.is_hosted else processes
        wanted = self.experiment.concurrency or default
        return min(wanted, self.most_envs or wanted)


@rare_collections()  # It imports the env's and the model's libraries.
def make_plan(experiment: Experiment) -> Plan:
    """Raises `ValueError` for whatever would fail later, so that no call is paid for in vain."""
    if data_dir := experiment.env_options.get("data_dir"):  # Workers may start somewhere else.
        folder = Path(str(data_dir)).expanduser().absolute()
        experiment = experiment.replace({"env_options": {"data_dir": str(folder)}})
    with closing(open_env(experiment, experiment.max_steps[0])) as env:
        game = cast(TextEnv, env.unwrapped)
        env_name = _short_name(env) or name_of(experiment.env)
        tasks = _choose_tasks(game, experiment)

        @cache
        def has_commands() -> bool:
            return bool(env.reset(seed=0, options={"task": tasks[0]})[0]["commands"])

        entrants = enter_agents(experiment, env, has_commands)
        games = {task: game.digest(task) for task in tasks}
    needs_model = any(entrant.needs_model for entrant in entrants.values())
    lineup = Lineup.of(experiment) if needs_model else Lineup({})
    options = _default_options(game) | bound_arguments(experiment.env) | experiment.env_options
    manifest = Manifest(
        experiment=experiment.name,
        env=env_name,
        env_options=to_json({name: options[name] for name in options if name not in ENV_PATHS}),
        hide_commands=experiment.hide_commands,
        agents={label: entrant.entry for label, entrant in entrants.items()},
        seeds=experiment.seeds,
        max_steps=experiment.max_steps,
        games=games,
        prompts=_prompt_digests(entrants.values()),
        versions=_versions(),
        **lineup.describe(experiment),
    )
    return Plan(experiment, manifest, entrants, lineup, getattr(game, "max_concurrency", None))


def open_env(experiment: Experiment, max_steps: int) -> Env:
    if reserved := {"max_steps", "hide_commands"} & experiment.env_options.keys():
        raise ValueError(f"{min(reserved)} is a setting of the run, not an env option.")
    return make_env(
        experiment.env,
        max_steps=max_steps,
        hide_commands=experiment.hide_commands,
        **experiment.env_options,
    )


def check_machine(plan: Plan) -> None:
    """Raises `ValueError` unless this machine has the games, prompts and precision of the plan."""
    with closing(open_env(plan.experiment, plan.manifest.max_steps[0])) as env:
        game = cast(TextEnv, env.unwrapped)
        games = {task: game.digest(task) for task in game.tasks if task in plan.manifest.games}
    if games != plan.manifest.games:
        raise ValueError("its games differ from the driver's.")
    if _prompt_digests(plan.entrants.values()) != plan.manifest.prompts:
        raise ValueError("its prompts differ from the driver's: install the same version.")
    if (precisions := plan.lineup.precisions()) != plan.manifest.precisions:
        raise ValueError(
            f"its precision is {precisions}, and the driver's {plan.manifest.precisions}: "
            "choose one with --model-option precision=NAME."
        )


def _prompt_digests(entrants: Iterable[Entrant]) -> dict[str, str]:
    """Of the prompt files that these agents can show to a model."""
    users = [entrant.parts for entrant in entrants if entrant.needs_model]
    digests = {}
    for file in sorted(reflexgrad_prompts.FOLDER.rglob("*.*")):
        name = file.relative_to(reflexgrad_prompts.FOLDER)
        if file.suffix in {".jinja", ".toml"} and any(_shows(parts, name) for parts in users):
            text = file.read_text(encoding="utf-8")  # As text, so that line endings do not count.
            digests[name.as_posix()] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return digests


def _shows(parts: frozenset[str] | None, prompt: Path) -> bool:
    """A folder of prompts serves the agents of the subpackage of the same name."""
    folder = prompt.parts[0] if len(prompt.parts) > 1 else None
    owner = {"demos": "baselines", "models": None}.get(folder or "", folder)
    return parts is None or owner is None or owner in parts


def _short_name(env: Env) -> str | None:
    """One of our envs is recorded under one name, however it was asked for."""
    spec = env.spec
    return spec.name.lower() if spec and spec.namespace == "reflexgrad_gym" else None


def _default_options(game: TextEnv) -> dict[str, Any]:
    """Recorded too, so that a run says its split and an option spelt out is no change."""
    parameters = inspect.signature(type(game)).parameters.values()
    return {p.name: p.default for p in parameters if isinstance(p.default, str | int | float)}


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
