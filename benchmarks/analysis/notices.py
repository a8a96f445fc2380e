"""Caveats that go wherever a study's figures go."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.records import NO_FAULT
from reflexgrad_benchmarks.run.summary import own_temperature_note, quality_note
from reflexgrad_benchmarks.text import count

_CONDITION_WORDS = {"games": "tasks or game digests", "max_steps": "step limit"}


def unfinished(arms: Sequence[Arm], agents: Collection[str]) -> list[str]:
    """For each run that lacks episodes of the `agents`, or of any if none is named."""
    by_run = defaultdict(list)
    for arm in arms:
        if not agents or arm.label in agents:
            by_run[arm.run].append(arm)
    notices = []
    for run, own in by_run.items():
        finished = sum(len(arm.episodes) for arm in own)
        planned = sum(len(arm.planned) for arm in own)
        if finished < planned:
            unseen = sorted({arm.label for arm in own} - {arm.label for arm in own if arm.episodes})
            absent = f" Nothing has finished for {', '.join(unseen)}." if unseen else ""
            notices.append(
                f"Unfinished run: {run.path.resolve().name} counts {finished:,} of {planned:,} "
                f"episodes. Its figures are provisional until it is resumed.{absent}"
            )
    return notices


def about(study: Study) -> Iterator[str]:
    yield from _between_runs(study)
    yield from _unequal_samples(study)
    yield from _missing_twins(study)
    yield from _reply_quality(study)
    if episodes := sum(e.own_temperature for arm in study.arms for e in arm.episodes.values()):
        yield own_temperature_note(episodes)


def _between_runs(study: Study) -> Iterator[str]:
    """The conditions of one run differ by design. Those of several may differ by oversight."""
    runs = {episode.run for arm in study.arms for episode in arm.episodes.values()}
    first, *others = study.by_setup
    varying = set().union(*map(first.differences, others)) - {"fault"}
    if varying and len(runs) > 1:
        names = ", ".join(sorted(_CONDITION_WORDS.get(name, name) for name in varying))
        yield f"The setups differ in: {names}. Agents are compared within each."
    versions = defaultdict(set)
    for run in runs:
        for package, version in run.manifest.versions.items():
            versions[package].add(version)
    if packages := sorted(package for package, found in versions.items() if len(found) > 1):
        yield f"The runs used different versions of: {', '.join(packages)}."


def _unequal_samples(study: Study) -> Iterator[str]:
    fewer: dict[tuple[int, int], dict[str, None]] = defaultdict(dict)
    for arms in study.by_setup.values():
        tasks = len(set().union(*(arm.tasks for arm in arms)))
        for arm in arms:
            if len(arm.tasks) < tasks:
                fewer[len(arm.tasks), tasks][arm.label] = None
    if fewer:
        parts = (
            f"{', '.join(labels)} played {own:,} of the {count(tasks, 'task')}"
            for (own, tasks), labels in fewer.items()
        )
        yield (
            f"Not every agent played every task: {'; '.join(parts)}. Agents are compared on the "
            "tasks that they share."
        )
    pairs = (pair for arms in study.by_setup.values() for pair in combinations(arms, 2))
    if any(first.seeds != second.seeds for first, second in pairs):
        yield (
            "Agents that are compared played different seeds. A difference is taken on the seeds "
            "that they share, or else on equally many, so it need not be that of the success rates."
        )


def _missing_twins(study: Study) -> Iterator[str]:
    twins = study.clean_twins
    alone = {arm.label for arm in study.arms if arm.setup.fault != NO_FAULT and arm not in twins}
    if alone:
        yield (
            f"No clean twin for {', '.join(sorted(alone))}: a fault's cost is measured against the "
            "same agent, code and settings under the fault none."
        )


def _reply_quality(study: Study) -> Iterator[str]:
    """For each agent and model, over all its faults."""
    for arms in study.across_faults:
        episodes = [episode for arm in arms for episode in arm.episodes.values()]
        setup = arms[0].setup.label_without_fault
        note = quality_note(
            f"{arms[0].label} ({setup})" if setup else arms[0].label,
            sum(episode.all_calls or 0 for episode in episodes),
            sum(episode.unreadable for episode in episodes),
            sum(arm.counts.with_offer for arm in arms),
            sum(arm.counts.not_on_offer for arm in arms),
        )
        if note:
            yield note
