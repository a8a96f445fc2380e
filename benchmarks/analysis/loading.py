"""From run folders to a study: which episodes are pooled, and which are kept apart."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from math import prod

from reflexgrad_benchmarks.analysis import causes, notices
from reflexgrad_benchmarks.analysis.arms import Arm, threshold_of
from reflexgrad_benchmarks.analysis.setups import GameSet, Setup, label_setups
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.summary import EpisodeSummary
from reflexgrad_benchmarks.experiment import Key, identity, planned_keys
from reflexgrad_benchmarks.records import Manifest
from reflexgrad_benchmarks.run import Run
from reflexgrad_benchmarks.text import count
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names


def load_study(runs: Sequence[Run], agents: Collection[str] = ()) -> tuple[Study, list[str]]:
    """A study of the `agents`, by default all, and the notices that must go with its figures."""
    setups: list[Setup] = []
    read: list[Arm] = []
    # Runs without a model come last, so that they find a setup to join.
    for run in sorted(runs, key=lambda run: not run.manifest.models):
        read += _read_arms(run, setups)
    unfinished = notices.unfinished(read, agents)
    episodes = {arm: len(arm.episodes) for arm in read}
    arms: list[Arm] = []
    for arm in filter(episodes.get, read):
        if earlier := next(filter(arm.can_pool, arms), None):
            episodes[earlier] += episodes[arm]
            earlier.pool(arm)
        else:
            arms.append(arm)
    labels = {arm: arm.label for arm in arms}
    namesakes = list(_rename_namesakes(arms))
    if agents:
        check_names(agents, dict.fromkeys([*labels.values(), *(a.label for a in read)]), "agent")
        arms = [arm for arm in arms if arm.label in agents or labels[arm] in agents]
    if not arms:
        raise UsageError(f"No episode has finished in {', '.join(str(run.path) for run in runs)}.")
    for arm in arms:
        arm.episodes = dict(sorted(arm.episodes.items()))
    setups = [setup for setup in setups if any(arm.setup is setup for arm in arms)]
    label_setups(setups)
    study = Study(sorted(arms, key=lambda arm: setups.index(arm.setup)))
    _blame_faults(study)
    said = [*unfinished, *(text for label, text in namesakes if label in map(labels.get, arms))]
    if repeats := sum(episodes[arm] - len(arm.episodes) for arm in arms):
        said.append(f"Given more than once, and counted once: {count(repeats, 'episode')}.")
    return study, list(dict.fromkeys([*said, *notices.about(study)]))


def _read_arms(run: Run, setups: list[Setup]) -> list[Arm]:
    """All that the run plans, with their episodes. `setups` gains those that are new."""
    manifest = run.manifest
    known = (setup.conditions["games"] for setup in setups)
    games = next((games for games in known if games.fits(manifest.games)), GameSet({}))
    games.digests |= manifest.games
    arms: dict[Key, Arm] = {}
    summaries = _read_episodes(run)
    for key in _asked_keys(manifest, summaries.keys()):
        if (arm := arms.get(_arm_key(key))) is None:
            # An agent without a model stands beside those of the first.
            setup = Setup.of(manifest, games, key.model or manifest.model, key.max_steps, key.fault)
            origin = identity.of_agent(manifest, key.agent)
            arm = Arm(_find(setup, setups), key.agent, manifest.agents[key.agent], origin, run)
            arms[_arm_key(key)] = arm
        arm.planned.add((key.task, key.seed))
        if key in summaries:
            arm.episodes[key.task, key.seed] = summaries.pop(key)
    for key in summaries:
        raise UsageError(f"{run.path} holds an episode that it did not plan: {key}.")
    return list(arms.values())


def _read_episodes(run: Run) -> dict[Key, EpisodeSummary]:
    summaries = {}
    for episode in run.episodes():
        if not episode.trials or episode.steps > episode.max_steps:
            raise UsageError(f"{run.path} holds a damaged episode: {Key.of(episode)}.")
        threshold = threshold_of(run.manifest.agents.get(episode.agent))
        summaries[Key.of(episode)] = EpisodeSummary(run, episode, threshold)
    return summaries


def _asked_keys(manifest: Manifest, finished: Set[Key]) -> list[Key]:
    """The plan, less what no command asked for, as when agents were added with a lower `--limit`.

    The manifest plans every agent on everything. But a stopped run lacks only the end of its plan.
    So an agent that lacks an earlier episode, and has played the first tasks under all of its own
    conditions, was given just those.
    """
    plan = list(planned_keys(manifest))
    end = max((place for place, key in enumerate(plan) if key in finished), default=0)
    sampled = set()
    for agent in {key.agent for key in plan[:end] if key not in finished}:
        own = [key for key in finished if key.agent == agent]
        tasks = {key.task for key in own}
        is_whole = own and len(own) == prod(len(set(values)) for values in zip(*own, strict=True))
        if is_whole and manifest.format > 1 and tasks == set(list(manifest.games)[: len(tasks)]):
            sampled.add(agent)
    return [key for key in plan if key in finished or key.agent not in sampled]


def _arm_key(key: Key) -> Key:
    return key._replace(task="", seed=0)


def _find(setup: Setup, setups: list[Setup]) -> Setup:
    for known in setups:
        if not setup.differences(known):
            known.conditions = known.conditions | setup.conditions
            return known
        if setup.conditions["model"] is None and setup.differs_in_model_alone(known):
            return known
    setups.append(setup)
    return setup


def _rename_namesakes(arms: Sequence[Arm]) -> Iterator[tuple[str, str]]:
    """Agents of one label that could not be pooled take their folders' names, with a notice."""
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
        if any(arm.settings != group[0].settings for arm in group):
            cause = "settings"
        elif any(map(group[0].conflicts, group)):
            cause = "code, prompts or files"
        else:
            cause = "results on the same task and seed"
        yield label, f"The runs of {label} have different {cause}, so they are not pooled."


def _blame_faults(study: Study) -> None:
    """File a loss under its fault if the progress never came back, unless the twin lost too."""
    for arm in study.arms:
        clean = study.clean_twins[arm].episodes if arm in study.clean_twins else {}
        for key, episode in arm.episodes.items():
            if (
                episode.fault_step is not None
                and episode.progress is not None
                and episode.regain_steps is None
                and episode.cause not in {None, causes.UNWINNABLE}
                and episode.recorded_cause in causes.ORDINARY_ENDS
                and (key not in clean or clean[key].success)
            ):
                episode.cause = causes.FAULT
