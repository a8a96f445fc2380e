"""Totals of episodes, and the words for a run."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from reflexgrad_benchmarks.records import Episode, Manifest
from reflexgrad_benchmarks.text import count

ORDINARY_CAUSES = frozenset({None, "step limit", "game lost", "gave up", "call cap"})


@dataclass
class Totals:
    """Sums over finished episodes. `tokens` and `cost` are None once any part is unknown."""

    episodes: int = 0
    won: int = 0
    won_in_any_trial: int = 0
    steps: int = 0
    calls: int = 0
    tokens: int | None = 0
    cost: float | None = 0.0
    calls_by_role: Counter[str] = field(default_factory=Counter)
    privileged: bool = False
    own_temperature: int = 0
    mishaps: Counter[str] = field(default_factory=Counter)
    """Losses to something other than the game, by cause."""
    last_mishap: str | None = None

    @property
    def success_rate(self) -> float:
        """Of first trials; NaN while there is no episode."""
        return self.won / self.episodes if self.episodes else float("nan")

    def add(self, episode: Episode) -> None:
        self.episodes += 1
        self.won += episode.success
        self.won_in_any_trial += any(trial.success for trial in episode.trials)
        self.steps += episode.steps
        self.calls += episode.calls
        self.privileged |= episode.privileged
        self.own_temperature += episode.own_temperature
        for role, usage in episode.usage.items():
            self.calls_by_role[role] += usage.calls
            self.tokens = _sum(self.tokens, usage.input_tokens, usage.output_tokens)
            self.cost = _sum(self.cost, usage.cost)
        if episode.cause not in ORDINARY_CAUSES:
            self.mishaps[str(episode.cause)] += 1
            self.last_mishap = episode.trials[0].detail


def describe(manifest: Manifest) -> str:
    """One line that says what was played, by which model, and under which limits."""
    split = manifest.env_options.get("split")
    where = f"{manifest.env} {split}" if split else manifest.env
    if split == "generated":
        where = f"{manifest.env}, generated games (not an official split)"
    roles = (f"{role}: {model}" for role, model in manifest.role_models.items())
    parts = [
        where,
        count(len(manifest.games), "task"),
        count(len(manifest.seeds), "seed"),
        f"{', '.join(map(str, manifest.max_steps))} steps",
        *(["commands hidden"] if manifest.hide_commands else []),
        manifest.model or "no model",
        *roles,
    ]
    return " | ".join(parts)


def own_temperature_note(episodes: int) -> str:
    return (
        f"In {count(episodes, 'episode')} the server rejected the temperature and used its own, "
        "so decoding was not as set."
    )


def _sum(*parts: Any) -> Any:
    return None if None in parts else sum(parts)
