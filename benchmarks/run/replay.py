"""Playing kept episodes again from the cache, to see whether an edit has changed them."""

from contextlib import ExitStack, closing
from typing import Any

from reflexgrad_agents.models import DiskStore
from reflexgrad_benchmarks.blame import is_error
from reflexgrad_benchmarks.experiment.conditions import Key
from reflexgrad_benchmarks.experiment.identity import Changes
from reflexgrad_benchmarks.experiment.plan import RunPlan
from reflexgrad_benchmarks.records import Episode
from reflexgrad_benchmarks.run.calls import load_models
from reflexgrad_benchmarks.run.spending import CACHE
from reflexgrad_benchmarks.run.store import Run
from reflexgrad_benchmarks.run.worker import Finished, Stop, Worker
from reflexgrad_gym.errors import UsageError


def first_divergence(run: Run, plan: RunPlan, changes: Changes) -> str | None:
    """Names the first episode that would now be played differently. No model is called.

    Where only the env was edited and the agent cannot be replayed, its commands are.
    """
    has_cache = (run.path / CACHE).exists()
    with ExitStack() as stack:
        store = stack.enter_context(closing(DiskStore(run.path / CACHE))) if has_cache else None
        worker = stack.enter_context(
            closing(Worker(plan, load_models(plan, store, None) if store else {}))
        )
        for episode in run.episodes():
            key, is_edited = Key.of(episode), episode.agent in changes.edits
            if is_error(episode.cause) if is_edited else not changes.env_edits:
                continue  # A mended agent plays those again.
            is_free = episode.calls is not None and (has_cache or key.model is None)
            if key.agent in plan.agents and is_free and not is_error(episode.cause):
                is_same = _plays_alike(worker, episode)
            elif is_edited:
                return "its episodes cannot be replayed from a cache"
            else:
                is_same = _answers_alike(worker, episode)
            if not is_same:
                return f"{key} no longer replays as it was played"
    return None


def _plays_alike(worker: Worker, episode: Episode) -> bool:
    ending = worker.play_in_time(Key.of(episode))
    if isinstance(ending, Stop):
        raise UsageError(f"In a replay of the kept episodes, {ending.reason}")
    return isinstance(ending, Finished) and _transcript(ending.episode) == _transcript(episode)


def _answers_alike(worker: Worker, episode: Episode) -> bool:
    with worker.borrow_env(Key.of(episode)) as env:
        for trial in episode.trials:
            obs, info = env.reset(seed=episode.seed, options={"task": episode.task})
            if (obs["task"], obs["text"]) != (episode.goal, episode.opening):
                return False
            has_ended = False
            for step in trial.steps:
                if has_ended:
                    return False
                obs, _, has_ended, _, info = env.step(step.command)
                if obs["text"] != step.reply:
                    return False
            if bool(info["is_success"]) != trial.success:
                return False
    return True


def _transcript(episode: Episode) -> list[Any]:
    """What was said and how it ended, without the fields that a release may add."""
    trials = [
        (trial.success, trial.cause, [(it.command, it.reply, it.score) for it in trial.steps])
        for trial in episode.trials
    ]
    return [episode.goal, episode.opening, episode.calls, trials]
