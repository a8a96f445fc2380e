"""From run folders to arms: what is pooled, what is kept apart, and what the reader is told."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.setups import Setup, label_setups
from reflexgrad_benchmarks.records import Episode, Manifest
from reflexgrad_benchmarks.run import Key, Run
from reflexgrad_benchmarks.run.summary import own_temperature_note
from reflexgrad_benchmarks.text import count


def gather(runs: Sequence[Run]) -> tuple[list[Arm], list[str]]:
    """The arms that hold any episode, and the notices that must go with their figures."""
    setups: list[Setup] = []
    arms: list[Arm] = []
    notices: list[str] = []
    read = 0
    # Runs without a model come last, so that they find a setup to join.
    for run in sorted(runs, key=lambda run: run.manifest.model is None):
        episodes = list(run.episodes())
        read += len(episodes)
        notices += _progress(run, episodes)
        for arm in _arms_of(run, episodes, setups):
            if twin := next(filter(arm.can_pool, arms), None):
                twin.pool(arm)
            else:
                arms.append(arm)
    arms = [arm for arm in arms if arm.episodes]
    if not arms:
        raise ValueError(f"No episode has finished in {', '.join(str(run.path) for run in runs)}.")
    if repeats := read - sum(len(arm.episodes) for arm in arms):
        notices.append(f"Given more than once, and counted once: {count(repeats, 'episode')}.")
    for arm in arms:
        arm.episodes = dict(sorted(arm.episodes.items()))
    setups = list(dict.fromkeys(arm.setup for arm in arms))
    label_setups(setups)
    notices += _tell_namesakes_apart(arms)
    notices += _differences(runs, setups, arms)
    notices += _own_temperatures(arms)
    return arms, list(dict.fromkeys(notices))


def _arms_of(run: Run, episodes: Sequence[Episode], setups: list[Setup]) -> list[Arm]:
    manifest = run.manifest
    origin = {f"prompt {name}": digest for name, digest in manifest.prompts.items()}
    origin |= {f"the {role} precision": it for role, it in manifest.precisions.items()}
    server = {"server": manifest.base_url} if manifest.model else {}
    arms = {}
    for steps, (label, entry) in product(manifest.max_steps, manifest.agents.items()):
        setup = _find_setup(manifest, steps, setups)
        arms[label, steps] = Arm(setup, label, entry, origin | server, {*manifest.seeds}, {}, {})
    for episode in episodes:
        arm = arms.get((episode.agent, episode.max_steps))
        if arm is None or episode.task not in manifest.games or episode.seed not in arm.seeds:
            raise ValueError(
                f"{run.path} holds an episode that it did not plan: {Key.of(episode)}."
            )
        if not episode.trials or episode.steps > episode.max_steps:
            raise ValueError(f"{run.path} holds a damaged episode: {Key.of(episode)}.")
        arm.episodes[episode.task, episode.seed] = episode
        arm.sources[episode.task, episode.seed] = run
    return list(arms.values())


def _find_setup(manifest: Manifest, max_steps: int, setups: list[Setup]) -> Setup:
    setup = Setup.of(manifest, max_steps)
    irrelevant = setup.model_aspects if manifest.model is None else set()
    for known in setups:
        if setup.differences(known) <= irrelevant:
            return known
    setups.append(setup)
    return setup


def _progress(run: Run, episodes: Sequence[Episode]) -> Iterator[str]:
    counts = run.counts(set(map(Key.of, episodes)))
    if counts.finished < counts.planned:
        broken = f", and {counts.broken:,} broke on a passing fault" if counts.broken else ""
        unseen = [*run.manifest.agents.keys() - {episode.agent for episode in episodes}]
        absent = f" Nothing has finished for {', '.join(sorted(unseen))}." if unseen else ""
        yield (
            f"Unfinished run: {run.path} holds {counts.finished:,} of {counts.planned:,} "
            f"episodes{broken}. Its figures are provisional until it is resumed.{absent}"
        )


def _tell_namesakes_apart(arms: Sequence[Arm]) -> Iterator[str]:
    namesakes = defaultdict(list)
    for arm in arms:
        namesakes[arm.setup, arm.label].append(arm)
    for (_, label), group in namesakes.items():
        if len(group) == 1:
            continue
        paths = [arm.run.path for arm in group]
        names = {path.resolve().name for path in paths}
        for arm, path in zip(group, paths, strict=True):
            arm.label = f"{label} ({path.resolve().name if len(names) == len(paths) else path})"
        if any(arm.entry != group[0].entry for arm in group):
            cause = "settings or code"
        elif any(map(group[0].conflicts, group)):
            cause = "prompts, servers or precisions"
        else:
            cause = "results on the same task and seed"
        yield f"The runs of {label} have different {cause}, so they are not pooled."


def _own_temperatures(arms: Sequence[Arm]) -> Iterator[str]:
    if episodes := sum(e.own_temperature for arm in arms for e in arm.episodes.values()):
        yield own_temperature_note(episodes)


def _differences(
    runs: Sequence[Run], setups: Sequence[Setup], arms: Sequence[Arm]
) -> Iterator[str]:
    if len(setups) > 1:
        varying = set().union(*map(setups[0].differences, setups))
        names = ", ".join(sorted(_ASPECTS.get(aspect, aspect) for aspect in varying))
        yield (
            f"{len(setups)} setups differ in: {names}. Nothing is pooled across them, and agents "
            "are compared within each."
        )
    pairs = [pair for pair in combinations(arms, 2) if pair[0].setup is pair[1].setup]
    if any(first.seeds != second.seeds for first, second in pairs):
        yield (
            "Agents that are compared played different seeds. A difference is taken on the seeds "
            "that they share, or else on equally many, so it need not be that of the success rates."
        )
    if conflicts := sorted({key for first, second in pairs for key in first.conflicts(second)}):
        yield f"Agents that are compared come from runs that differ in: {', '.join(conflicts)}."
    versions = defaultdict(set)
    for run in runs:
        for package, version in run.manifest.versions.items():
            versions[package].add(version)
    if packages := sorted(package for package, found in versions.items() if len(found) > 1):
        yield f"The runs used different versions of: {', '.join(packages)}."


_ASPECTS = {"games": "tasks or game digests", "max_steps": "step limit"}
