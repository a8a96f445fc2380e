"""Carrying a plan out: `evaluate`, and the steps that it shares with the command line."""

import hashlib
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym

from reflexgrad_benchmarks.garbage import rare_collections
from reflexgrad_benchmarks.records import Manifest
from reflexgrad_benchmarks.run.display import live_progress
from reflexgrad_benchmarks.run.experiment import Experiment
from reflexgrad_benchmarks.run.folder import Key, Run, planned_keys
from reflexgrad_benchmarks.run.ledger import Ledger
from reflexgrad_benchmarks.run.plan import HOSTED_CONCURRENCY, Plan, make_plan
from reflexgrad_benchmarks.run.prices import prices_of
from reflexgrad_benchmarks.run.results import Results
from reflexgrad_benchmarks.run.resume import shared_episodes
from reflexgrad_benchmarks.run.schedule import Schedule
from reflexgrad_benchmarks.run.worker import Outcome, Worker
from reflexgrad_benchmarks.run.writer import Writer
from reflexgrad_benchmarks.text import amount, dollars
from reflexgrad_gym.extras import require

RUNS = Path("runs")

Crew = tuple[Callable[[Key], Outcome], Ledger, int]
"""What plays an episode, the ledger that it books in, and how many processes it has."""


class RunFailed(OSError):
    """A fault stopped the run. What was finished is in `results`, and the run can be resumed."""

    def __init__(self, results: Results) -> None:
        super().__init__(f"The run in {results.path} stopped: {results.stopped}")
        self.results = results


def evaluate(
    agents: Any,
    env: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    ray: bool | str = False,
    progress: bool = True,
    **options: Any,
) -> Results:
    """Play every agent on every task of an env, and keep the episodes in the folder `out`.

    `agents` is one agent, a list, a dict of them by label, or a whole `Experiment`. An agent is a
    name, a class or a factory. `options` are the keys of an experiment file, such as `model`,
    `seeds`, `max_steps` and `limit`. The same call with the same `out` resumes; without one, a
    new folder is made under `runs/`. `ray` is True for a local cluster, or a cluster's address.
    """
    whole = agents if isinstance(agents, Experiment) else Experiment().replace({"agents": agents})
    if env is not None:
        whole = whole.replace(_recipe(env) if isinstance(env, gym.Env) else {"env": env})
    plan = make_plan(whole.replace(options))
    if out is None:
        RUNS.mkdir(exist_ok=True)
        out = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=RUNS)
    results = execute(plan, Path(out), ray=ray, progress=progress)
    if results.interrupted:
        raise KeyboardInterrupt(f"Resume with out={str(out)!r}.")
    if results.failed:
        raise RunFailed(results)
    if results.broken:
        warnings.warn(f"{results.broken} episodes broke: {results.last_error}", stacklevel=2)
    return results


def execute(plan: Plan, out: Path, *, ray: bool | str = False, progress: bool = True) -> Results:
    """Play the planned episodes that the folder lacks."""
    if ray:
        require("ray", "ray")
    with Writer(out.expanduser(), plan.manifest) as writer:
        results = Results(writer.path, plan.manifest)
        keys = _left_to_play(results)
        _play(plan, keys, writer, results, bool(keys) and ray, progress)
    return results


def default_folder(manifest: Manifest) -> Path:
    """The folder of an earlier command that this one repeats or adds to, or else a new one."""
    name = re.sub(r"\W+", "-", manifest.experiment or manifest.env)[:40]
    identity = manifest.model_dump(exclude={"seeds", "base_url", "prices", "versions"})
    shared = {RUNS / f"{name}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]}": 0}
    for folder in sorted(RUNS.glob(f"{name}-{'[0-9a-f]' * 8}")):
        with suppress(OSError, ValueError):  # Another run's damage is not this one's error.
            shared[folder] = shared_episodes(Run(folder).manifest, manifest)
    return max(shared, key=shared.__getitem__)


def _recipe(env: gym.Env[Any, Any]) -> dict[str, Any]:
    """Episodes in flight each need an env of their own, so one that is made is made again."""
    spec = env.spec
    if spec is None or spec.additional_wrappers:
        raise ValueError("Give a function that makes this env: a run needs more than one of it.")
    steps = {"max_steps": spec.max_episode_steps} if spec.max_episode_steps else {}
    maker = spec.id if spec.id in gym.registry else spec.entry_point
    return {"env": maker, "env_options": spec.kwargs, **steps}


def _left_to_play(results: Results) -> list[Key]:
    """Counts the finished episodes into `results`, and returns the others."""
    left = dict.fromkeys(planned_keys(results.asked))
    for episode in results.episodes():
        if (key := Key.of(episode)) in left:
            del left[key]
            results.add(episode)
    # Those that broke before go last, so that a few that always break cannot block the rest.
    return sorted(left, key=results.faults().__contains__)


def _play(
    plan: Plan, keys: list[Key], writer: Writer, results: Results, ray: bool | str, progress: bool
) -> None:
    books = (writer.path.absolute(), plan.experiment.caps, prices_of(writer.manifest))
    with ExitStack() as stack:
        if ray:
            from reflexgrad_benchmarks.run.cluster import cluster_crew

            crew = cluster_crew(plan, books, None if ray is True else ray, len(keys))
        else:
            crew = _local_crew(plan, Ledger(*books))
        play, ledger, processes = stack.enter_context(crew)
        show = progress and stack.enter_context(
            live_progress(results.overall.episodes, results.planned)
        )

        def tick() -> None:
            if show:
                results.spent = ledger.spent()
                show(results.overall.episodes, _figures(results, stopping=bool(schedule.halted)))

        schedule = Schedule(plan, play, ledger, writer, results)
        if (slots := plan.concurrency(processes)) > HOSTED_CONCURRENCY:
            stack.enter_context(rare_collections())  # Not always: a cycle may hold large tensors.
        schedule.run(keys, slots, tick)
        results.spent = ledger.spent()
    results.interrupted = schedule.interrupted_at is not None
    if schedule.halted:
        results.stopped, results.failed = schedule.halted


@contextmanager
def _local_crew(plan: Plan, ledger: Ledger) -> Iterator[Crew]:
    with closing(ledger), closing(Worker(plan, ledger)) as worker:
        yield worker.play, ledger, 1


def _figures(results: Results, *, stopping: bool) -> str:
    spent = results.spent
    figures = [
        f"won {results.overall.won:,}",
        f"calls {spent.calls:,}",
        f"tokens {amount(spent.tokens)}",
        f"cost {dollars(spent.cost)}",
        *([f"broken {results.broken:,}"] if results.broken else []),
        *(["stopping"] if stopping else []),
    ]
    return ", ".join(figures)
