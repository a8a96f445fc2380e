"""An arm: one agent's episodes under one setup."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from reflexgrad_benchmarks.analysis.setups import Setup
from reflexgrad_benchmarks.analysis.stalls import Conduct, read_conduct
from reflexgrad_benchmarks.analysis.statistics import Estimate, Sample, Wins, success_rate
from reflexgrad_benchmarks.analysis.table import Name, Row
from reflexgrad_benchmarks.records import AgentEntry, Episode
from reflexgrad_benchmarks.run import Run

ABLATIONS = {
    (True, False): "textgrad-only",
    (False, True): "reflexion-only",
    (True, True): "reflexgrad",
}
"""ReflexGrad's names, by its settings `fast` and `slow`."""

DEFAULT_THRESHOLD = 4


@dataclass(eq=False)
class Arm:
    """`episodes` is keyed by task and seed, and `sources` says which run holds each.

    `origin` holds what may differ between agents that are compared, but not within one.
    """

    setup: Setup
    label: str
    entry: AgentEntry
    origin: dict[str, str | None]
    seeds: set[int]
    episodes: dict[tuple[str, int], Episode]
    sources: dict[tuple[str, int], Run]

    def conflicts(self, other: "Arm") -> set[str]:
        """The parts of their origins that differ."""
        return {key for key, value in self.origin.items() if other.origin.get(key, value) != value}

    def can_pool(self, other: "Arm") -> bool:
        """Whether they are one agent. An episode that went otherwise shows that they are not."""
        shared = self.episodes.keys() & other.episodes.keys()
        return (
            (self.setup, self.label, self.entry) == (other.setup, other.label, other.entry)
            and not self.conflicts(other)
            and all(self.episodes[key].trials == other.episodes[key].trials for key in shared)
        )

    def pool(self, other: "Arm") -> None:
        self.origin = other.origin | self.origin
        self.seeds |= other.seeds
        self.episodes = other.episodes | self.episodes
        self.sources = other.sources | self.sources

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
        return ":" in self.entry.name or self.entry.code is not None

    @property
    def settings(self) -> dict[str, Any]:
        return self.entry.settings | {"max_calls": self.entry.max_calls}

    @property
    def run(self) -> Run:
        """One of the runs that it comes from."""
        return next(iter(self.sources.values()))

    @property
    def planned(self) -> int:
        return len(self.setup.aspects["games"]) * len(self.seeds)

    @property
    def unfinished(self) -> bool:
        return len(self.episodes) < self.planned

    @cached_property
    def name(self) -> Name:
        privileged = any(episode.privileged for episode in self.episodes.values())
        return Name(self.label, ("privileged",) * privileged + ("unfinished",) * self.unfinished)

    @property
    def heading(self) -> Row:
        """The cells that start its row in a table."""
        return {"Setup": self.setup.label, "Agent": self.name}

    @cached_property
    def wins(self) -> Wins:
        return self.wins_within(self.setup.max_steps)

    def wins_within(self, steps: int) -> Wins:
        wins: dict[str, dict[int, bool]] = defaultdict(dict)
        for (task, seed), episode in self.episodes.items():
            wins[task][seed] = episode.success and episode.steps <= steps
        return dict(wins)

    @cached_property
    def rate(self) -> Estimate:
        return success_rate(self.wins)

    @cached_property
    def seed_rates(self) -> dict[int, float]:
        """Success in percent on each seed that has been played on every task."""
        results: dict[int, list[bool]] = defaultdict(list)
        for (_, seed), episode in self.episodes.items():
            results[seed].append(episode.success)
        tasks = len(self.setup.aspects["games"])
        return {seed: 100 * fmean(won) for seed, won in results.items() if len(won) == tasks}

    @property
    def over_seeds(self) -> Sample | None:
        return Sample.of(list(self.seed_rates.values()))

    @cached_property
    def category_rates(self) -> dict[str, Estimate]:
        wins: dict[str, dict[str, Any]] = defaultdict(dict)
        for (task, _), episode in self.episodes.items():
            wins[episode.category][task] = self.wins[task]
        return {category: success_rate(wins[category]) for category in sorted(wins)}

    @property
    def threshold(self) -> float:
        """A score below this is low."""
        threshold = self.settings.get("threshold")
        return threshold if isinstance(threshold, int | float) else DEFAULT_THRESHOLD

    @cached_property
    def conduct(self) -> list[Conduct]:
        """Of each episode's first trial, in the order of `episodes`."""
        return [read_conduct(e.trials[0], self.threshold) for e in self.episodes.values()]
