"""An arm of an experiment: one agent's episodes under one setup, and the figures they give."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from reflexgrad_agents.registry import AGENT_NAMES
from reflexgrad_benchmarks.analysis import statistics
from reflexgrad_benchmarks.analysis.setups import Setup
from reflexgrad_benchmarks.analysis.statistics import Estimate, Sample, TaskResults, success_rate
from reflexgrad_benchmarks.analysis.summary import EpisodeSummary, StepCounts, UsageFigures
from reflexgrad_benchmarks.records import AgentEntry
from reflexgrad_benchmarks.run import Run

ABLATIONS = {
    (True, False): "textgrad-only",
    (False, True): "reflexion-only",
    (True, True): "reflexgrad",
}
"""ReflexGrad's names, by its settings `fast` and `slow`."""


def threshold_of(entry: AgentEntry | None) -> float:
    """A score below this is low: the agent's own setting, or else the paper's."""
    threshold = entry and entry.settings.get("threshold")
    return threshold if isinstance(threshold, int | float) else 4


@dataclass(eq=False)
class Arm:
    """`planned` holds pairs of a task and a seed, and `episodes` is keyed by them.

    `origin` is the agent's identity: its settings, and the code and files that played.
    """

    setup: Setup
    label: str
    entry: AgentEntry
    origin: dict[str, Any]
    run: Run
    planned: set[tuple[str, int]] = field(default_factory=set)
    episodes: dict[tuple[str, int], EpisodeSummary] = field(default_factory=dict)

    def conflicts(self, other: "Arm") -> set[str]:
        """The parts of their origins that both recorded, and that differ."""
        return {key for key, value in self.origin.items() if other.origin.get(key, value) != value}

    def is_same_agent(self, other: "Arm") -> bool:
        """Whether they are one agent, under whatever setups."""
        alike = (self.label, self.settings) == (other.label, other.settings)
        return alike and not self.conflicts(other)

    def can_pool(self, other: "Arm") -> bool:
        """An episode that went otherwise shows that they are not one agent after all."""
        if self.setup is not other.setup or not self.is_same_agent(other):
            return False
        return all(
            self.episodes[key].transcript_hash == other.episodes[key].transcript_hash
            for key in self.episodes.keys() & other.episodes.keys()
        )

    def pool(self, other: "Arm") -> None:
        self.origin = other.origin | self.origin
        self.planned |= other.planned
        self.episodes = other.episodes | self.episodes

    @cached_property
    def method(self) -> str:
        """The agent's name. An ablation goes by its own, however it was asked for."""
        name, settings = self.entry.name, self.entry.settings
        if name not in ABLATIONS.values():
            return name
        fast = settings.get("fast", name != "reflexion-only")
        slow = settings.get("slow", name != "textgrad-only")
        return ABLATIONS.get((fast, slow), "reflexgrad without updates")

    @property
    def is_users_own(self) -> bool:
        return self.entry.name not in AGENT_NAMES

    @property
    def settings(self) -> dict[str, Any]:
        return self.entry.settings | {"max_calls": self.entry.max_calls}

    @cached_property
    def tasks(self) -> set[str]:
        """Those that were planned."""
        return {task for task, _ in self.planned}

    @cached_property
    def seeds(self) -> set[int]:
        return {seed for _, seed in self.planned}

    @property
    def unfinished(self) -> bool:
        return len(self.episodes) < len(self.planned)

    @cached_property
    def privileged(self) -> bool:
        return any(episode.privileged for episode in self.episodes.values())

    def results(self, measure: Callable[[EpisodeSummary], float | None]) -> TaskResults:
        """A measure by task and seed, of the episodes that have it."""
        results: dict[str, dict[int, float]] = defaultdict(dict)
        for (task, seed), episode in self.episodes.items():
            if (value := measure(episode)) is not None:
                results[task][seed] = value
        return dict(results)

    @cached_property
    def wins(self) -> TaskResults:
        return self.results(lambda episode: episode.success)

    @cached_property
    def progress(self) -> TaskResults:
        """At the first trial's end. Empty unless the env gave it for every episode."""
        known = all(episode.progress is not None for episode in self.episodes.values())
        return self.results(lambda episode: episode.progress) if known else {}

    @cached_property
    def rate(self) -> Estimate:
        return success_rate(self.wins)

    @cached_property
    def seed_rates(self) -> dict[int, float]:
        """Success in percent on each seed that has been played on every task."""
        results: dict[int, list[bool]] = defaultdict(list)
        for (_, seed), episode in self.episodes.items():
            results[seed].append(episode.success)
        tasks = len(self.tasks)
        return {seed: 100 * fmean(won) for seed, won in results.items() if len(won) == tasks}

    @cached_property
    def over_seeds(self) -> Sample | None:
        return Sample.of(list(self.seed_rates.values()))

    @cached_property
    def category_rates(self) -> dict[str, Estimate]:
        wins: dict[str, dict[str, Any]] = defaultdict(dict)
        for (task, _), episode in self.episodes.items():
            wins[episode.category][task] = self.wins[task]
        return {category: success_rate(wins[category]) for category in sorted(wins)}

    @cached_property
    def counts(self) -> StepCounts:
        """Summed over its episodes."""
        each = (episode.counts for episode in self.episodes.values())
        return StepCounts(*map(sum, zip(*each, strict=True)))

    @cached_property
    def causes(self) -> Counter[str]:
        return Counter(episode.cause for episode in self.episodes.values() if episode.cause)

    @cached_property
    def policy_sizes(self) -> dict[int, list[int]]:
        """By step, the policy's tokens in each episode that reached it."""
        sizes = defaultdict(list)
        for episode in self.episodes.values():
            for step, tokens in enumerate(episode.policy_tokens, 1):
                if tokens is not None:
                    sizes[step].append(tokens)
        return dict(sorted(sizes.items()))

    def wins_within(self, steps: int) -> TaskResults:
        return self.results(lambda episode: episode.success and episode.steps <= steps)

    def success_by_trial(self, trial: int) -> float | None:
        """Percent won by the end of that trial; None if no episode took so many."""
        if all(len(episode.all_wins) < trial for episode in self.episodes.values()):
            return None
        return 100 * statistics.mean_of_tasks(self.results(lambda it: any(it.all_wins[:trial])))

    @cached_property
    def calls(self) -> float | None:
        """The mean of the first trials, which are what success counts."""
        return self._mean([episode.calls for episode in self.episodes.values()])

    @cached_property
    def all_calls(self) -> float | None:
        return self._mean([episode.all_calls for episode in self.episodes.values()])

    @cached_property
    def usage(self) -> UsageFigures:
        """The mean of an episode, over all its trials and roles."""
        episodes = self.episodes.values()
        if any(it.all_calls is None or (it.all_calls and not it.usage) for it in episodes):
            return UsageFigures()
        return self._mean_usage([usage for it in episodes for usage in it.usage.values()])

    @cached_property
    def usage_by_role(self) -> dict[str, UsageFigures]:
        usages = defaultdict(list)
        for episode in self.episodes.values():
            for role, usage in episode.usage.items():
                usages[role].append(usage)
        return {role: self._mean_usage(usages[role]) for role in sorted(usages)}

    def _mean_usage(self, usages: Sequence[UsageFigures]) -> UsageFigures:
        fields = range(len(UsageFigures._fields))
        return UsageFigures(*(self._mean([usage[field] for usage in usages]) for field in fields))

    def _mean(self, values: Sequence[Any]) -> float | None:
        """One unknown part leaves the mean unknown."""
        # Format 1 recorded no calls for a user's agent that called a model of its own.
        is_silent = not any(episode.all_calls for episode in self.episodes.values())
        if None in values or (is_silent and self.is_users_own and self.run.manifest.format == 1):
            return None
        return float(sum(values)) / len(self.episodes)
