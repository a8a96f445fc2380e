"""Running a plan: `evaluate`, and the steps that it shares with the command line."""

import gc
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym

from reflexgrad_benchmarks.experiment.plan import HOSTED_CONCURRENCY, RunPlan, make_plan
from reflexgrad_benchmarks.experiment.settings import Experiment
from reflexgrad_benchmarks.run import resume
from reflexgrad_benchmarks.run.calls import load_models, probe_servers
from reflexgrad_benchmarks.run.progress import live_progress
from reflexgrad_benchmarks.run.recorder import Recorder
from reflexgrad_benchmarks.run.results import Results
from reflexgrad_benchmarks.run.schedule import Pool, Schedule
from reflexgrad_benchmarks.run.spending import Spending
from reflexgrad_benchmarks.run.worker import Stop, Worker
from reflexgrad_benchmarks.run.writer import Writer, locked
from reflexgrad_benchmarks.text import amount, dollars
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.extras import require

GC_THRESHOLD = 100_000
"""At Python's 700, garbage collection takes a sixth of the calls of 640 episodes in flight."""


class RunFailed(OSError):
    """A fault stopped the run. What was finished is in `results`, and the run can be resumed.

    Example:
        try:
            results = evaluate("react", model="openai/my-model", out="run")
        except RunFailed as error:
            print(error.results.stopped, error.results.counts())
    """

    def __init__(self, results: Results) -> None:
        super().__init__(f"The run in {results.path} stopped: {results.stopped}")
        self.results = results
        if results.traceback:
            self.add_note(results.traceback)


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

    Args:
        agents: A name, class or factory; a list of those; a dict by label; or an `Experiment`.
        env: A name, a class, a factory or the result of `gym.make`.
        out: The same call with the same `out` resumes. By default, a new folder under `runs/`.
        ray: True for a local cluster, or a cluster's address.
        progress: Show a progress bar.
        **options: The keys of an experiment file, such as `model`, `seeds`, `faults` and `limit`.

    Example:
        print(evaluate(["react", MyAgent], "alfworld", model="openai/my-model", limit=24))
    """
    whole = agents if isinstance(agents, Experiment) else Experiment().replace({"agents": agents})
    if env is not None:
        whole = whole.replace(_settings_of(env) if isinstance(env, gym.Env) else {"env": env})
    plan = make_plan(whole.replace(options))
    if out is None:
        resume.RUNS.mkdir(exist_ok=True)
        out = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=resume.RUNS)
    results = execute(plan, Path(out), ray=ray, progress=progress)
    if results.interrupted:
        raise KeyboardInterrupt(f"Resume with out={str(out)!r}.")
    if results.failed:
        raise RunFailed(results)
    if results.broken:
        warnings.warn(f"{results.broken} episodes broke: {results.last_error}", stacklevel=2)
    return results


def execute(
    plan: RunPlan, out: Path | None, *, ray: bool | str = False, progress: bool = True
) -> Results:
    """Play the planned episodes that the folder lacks. Without `out`, find the folder that fits."""
    if ray:
        require("ray", "ray")
    plan = plan.with_servers_asked()
    with ExitStack() as stack:
        writer = resume.in_folder(plan, out, lambda path: stack.enter_context(_opened(path, plan)))
        recorder = Recorder(writer, Results(writer.path, plan.manifest))
        _play(replace(plan, manifest=writer.manifest), recorder, ray, progress)
        return recorder.finish()


@contextmanager
def _opened(folder: Path, plan: RunPlan) -> Iterator[Writer]:
    with locked(folder), Writer(folder, resume.prepare(folder, plan)) as writer:
        yield writer


def _settings_of(env: gym.Env[Any, Any]) -> dict[str, Any]:
    """Episodes in flight each need an env of their own, so one that is made is made again."""
    spec = env.spec
    if spec is None or spec.additional_wrappers:
        raise UsageError("Give a function that makes this env: a run needs more than one of it.")
    steps = {"max_steps": spec.max_episode_steps} if spec.max_episode_steps else {}
    maker = spec.id if spec.id in gym.registry else spec.entry_point
    return {"env": maker, "env_options": spec.kwargs, **steps}


def _play(plan: RunPlan, recorder: Recorder, ray: bool | str, progress: bool) -> None:
    results, keys, folder = recorder.results, recorder.to_play, recorder.results.path.absolute()
    with ExitStack() as stack:
        if ray and keys:
            from reflexgrad_benchmarks.run.ray import ray_pool

            address = None if ray is True else ray
            pool = stack.enter_context(ray_pool(plan, folder, address, len(keys)))
        else:
            spending = Spending(folder, plan.experiment.caps, plan.manifest)
            stack.callback(spending.close)
            worker = Worker(plan, load_models(plan, spending, spending))
            stack.callback(worker.close)
            pool = Pool(worker.play, spending, slowest=worker.slowest)
        show = progress and stack.enter_context(live_progress(results.kept, results.planned))

        def tick() -> None:
            if show:
                results.spent = pool.spending.spent()
                show(results.kept + results.played, _figures(results, schedule))

        schedule = Schedule(plan, pool, recorder.add)
        slots, usual = plan.concurrency(pool.processes), gc.get_threshold()
        # Not with few in flight: a cycle may hold a local model's tensors. 0 means never.
        if slots > HOSTED_CONCURRENCY and 0 < usual[0] < GC_THRESHOLD:
            gc.set_threshold(GC_THRESHOLD)
            stack.callback(gc.set_threshold, *usual)
        schedule.run(keys, slots, tick)
        trusts_server = keys or "server" in plan.experiment.same
        if not trusts_server and (reason := probe_servers(plan, pool.spending)):
            schedule.stop = Stop(reason)
        results.spent = pool.spending.spent()
    results.interrupted, results.abandoned = schedule.interrupted, schedule.abandoned
    if schedule.stop:
        results.stopped, results.failed, traceback = schedule.stop
        results.traceback = traceback or results.traceback


def _figures(results: Results, schedule: Schedule) -> str:
    spent = results.spent
    figures = [
        f"won {results.overall.won:,} of {results.overall.episodes:,}",
        f"calls {spent.calls:,}",
        f"tokens {amount(spent.tokens)}",
        f"cost {dollars(spent.cost)}",
        *([f"broken {results.broken:,}"] if results.broken else []),
        *([schedule.waiting_for] if schedule.waiting_for else []),
        *(["stopping"] if schedule.stop else []),
    ]
    return ", ".join(figures)
