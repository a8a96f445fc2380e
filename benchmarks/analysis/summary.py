"""What the figures need of an episode. Parsed records would take ten times the memory."""

from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from reflexgrad_benchmarks.analysis.causes import cause_of_loss
from reflexgrad_benchmarks.analysis.stalls import Stalls, find_stalls
from reflexgrad_benchmarks.records import Episode, Trial
from reflexgrad_benchmarks.run import Key, Run


class StepCounts(NamedTuple):
    """Of a first trial. A false positive is a score that is not low, on a stalled step."""

    refused: int
    stalled: int
    loops: int
    translated: int
    with_offer: int
    not_on_offer: int
    scored: int
    scored_stalled: int
    false_positives: int
    fast: int
    slow: int
    cool: int
    routed_unscored: int

    @property
    def routed(self) -> int:
        return self.fast + self.slow + self.cool


class UsageFigures(NamedTuple):
    """The fields of `Usage` that a report shows, or their means. None is unknown."""

    calls: float | None = None
    input_tokens: float | None = None
    cached_tokens: float | None = None
    output_tokens: float | None = None
    reasoning_tokens: float | None = None
    cost: float | None = None


_spent = attrgetter(*UsageFigures._fields)


class EpisodeSummary:
    """Attributes are the record's, and are about the first trial unless their names say otherwise.

    `cause` is what cost the game, with a score below `threshold` taken as low. Each of `strips` is
    a trial, with a letter for each step: its mode's initial or N for none, in lower case if it
    stalled. `record` is the episode as JSON.
    """

    def __init__(self, run: Run, episode: Episode, threshold: float) -> None:
        first, *later = episode.trials
        stalls = find_stalls(first.steps)
        turns = [(step.command, step.reply) for trial in episode.trials for step in trial.steps]
        self.run, self.key = run, Key.of(episode)
        self.record = episode.model_dump_json(exclude_none=True).encode()
        self.transcript_hash = hash((episode.success, *turns))
        self.goal, self.category = episode.goal, episode.category
        self.success, self.steps, self.progress = episode.success, episode.steps, episode.progress
        self.cause = cause_of_loss(first, stalls.flags, threshold)
        self.recorded_cause = episode.cause
        self.calls, self.all_calls = first.calls, episode.calls
        self.all_wins = [trial.success for trial in episode.trials]
        self.usage = {role: UsageFigures(*_spent(usage)) for role, usage in episode.usage.items()}
        self.unreadable = episode.unreadable
        self.simulated_steps = episode.simulated_steps
        self.privileged = episode.privileged
        self.own_temperature = episode.own_temperature
        self.fault_step = episode.fault_step
        self.regain_steps = episode.regain_steps
        self.oracle_regain_steps = episode.oracle_regain_steps
        self.counts = _count_steps(first, stalls, threshold)
        self.longest_stall = stalls.longest
        self.recoveries = [recovery.outcome for recovery in first.recoveries]
        self.policy_tokens = [step.policy_tokens for step in first.steps]
        self.strips = [_strip(first, stalls), *(_strip(it, find_stalls(it.steps)) for it in later)]


def _count_steps(trial: Trial, stalls: Stalls, threshold: float) -> StepCounts:
    steps = trial.steps
    offers, modes = [step.on_offer for step in steps], [step.mode for step in steps]
    scores = [step.score for step in compress(steps, stalls.flags) if step.score is not None]
    return StepCounts(
        refused=sum([step.refused for step in steps]),
        stalled=sum(stalls.flags),
        loops=stalls.loops,
        translated=trial.translated,
        with_offer=len(offers) - offers.count(None),
        not_on_offer=offers.count(False),
        scored=sum([step.score is not None for step in steps]),
        scored_stalled=len(scores),
        false_positives=sum(score >= threshold for score in scores),
        fast=modes.count("FAST"),
        slow=modes.count("SLOW"),
        cool=modes.count("COOL"),
        routed_unscored=sum([step.score is None for step in steps if step.mode]),
    )


def _strip(trial: Trial, stalls: Stalls) -> str:
    letters = [(step.mode or "N")[0] for step in trial.steps]
    pairs = zip(letters, stalls.flags, strict=True)
    return "".join([letter.lower() if flag else letter for letter, flag in pairs])
