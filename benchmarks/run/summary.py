"""Totals of episodes, and the notices that go with them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from reflexgrad_benchmarks.blame import is_error
from reflexgrad_benchmarks.records import Episode
from reflexgrad_benchmarks.text import count

MANY_UNREADABLE = 0.05
MANY_NOT_ON_OFFER = 0.25
"""The shares from which a result may say more about the reading of replies than the agent."""


@dataclass
class Totals:
    """Sums over episodes. `calls`, `tokens`, `cost` and `progress` are None once any is unknown."""

    episodes: int = 0
    won: int = 0
    won_in_any_trial: int = 0
    steps: int = 0
    calls: int | None = 0
    tokens: int | None = 0
    cost: float | None = 0.0
    progress: float | None = 0.0
    faults_fired: int = 0
    unreadable: int = 0
    steps_with_list: int = 0
    not_on_offer: int = 0
    calls_by_role: Counter[str] = field(default_factory=Counter)
    privileged: bool = False
    own_temperature: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    """Losses to something other than the game, by cause."""
    last_error: str | None = None

    @property
    def success_rate(self) -> float:
        """Of first trials; NaN while there is no episode."""
        return self.won / self.episodes if self.episodes else float("nan")

    def add(self, episode: Episode) -> None:
        self.episodes += 1
        self.won += episode.success
        self.won_in_any_trial += any(trial.success for trial in episode.trials)
        self.steps += episode.steps
        self.calls = _sum(self.calls, episode.calls)
        self.progress = _sum(self.progress, episode.progress)
        self.faults_fired += episode.fault_step is not None
        self.unreadable += episode.unreadable
        offers = [step.on_offer for trial in episode.trials for step in trial.steps]
        self.steps_with_list += len(offers) - offers.count(None)
        self.not_on_offer += offers.count(False)
        self.privileged |= episode.privileged
        self.own_temperature += episode.own_temperature
        for role, usage in episode.usage.items():
            if usage.calls:
                self.calls_by_role[role] += usage.calls
            self.tokens = _sum(self.tokens, usage.input_tokens, usage.output_tokens)
            self.cost = _sum(self.cost, usage.cost)
        if is_error(episode.cause):
            self.errors[str(episode.cause)] += 1
            self.last_error = episode.trials[0].detail


def quality_note(
    label: str, calls: int | None, unreadable: int, steps_with_list: int, not_on_offer: int
) -> str | None:
    """A notice if many of an agent's replies were unreadable, or many commands not on offer."""
    parts = []
    if calls and unreadable >= MANY_UNREADABLE * calls:
        parts.append(f"{unreadable:,} of {calls:,} replies were unreadable")
    if not_on_offer and not_on_offer >= MANY_NOT_ON_OFFER * steps_with_list:
        parts.append(f"{not_on_offer:,} of {steps_with_list:,} commands were not on offer")
    advice = "Read its transcripts before you trust its score."
    return f"{label}: {', and '.join(parts)}. {advice}" if parts else None


def own_temperature_note(episodes: int) -> str:
    return (
        f"In {count(episodes, 'episode')} the server rejected the temperature, or ignored it, "
        "so decoding was not as set."
    )


def _sum(*parts: Any) -> Any:
    return None if None in parts else sum(parts)
