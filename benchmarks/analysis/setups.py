"""What must be equal before two results are pooled or compared."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from reflexgrad_benchmarks.records import Manifest
from reflexgrad_benchmarks.run.resume import NEUTRAL_ENV_OPTIONS
from reflexgrad_benchmarks.text import count

# Every other field of a manifest, and any that it gains, sets runs apart.
_NOT_OF_THE_SETUP = {
    *("format", "experiment", "agents", "seeds", "prices"),
    *("prompts", "base_url", "precisions", "versions"),  # A report says so when these differ.
}


@dataclass(eq=False)
class Setup:
    """An env with its options and games, a model and a step limit.

    `label` names what tells it from the report's other setups, and is None if there are none.
    """

    aspects: dict[str, Any]
    label: str | None = field(default=None, init=False)
    games_tag: str = field(default="", init=False)
    telling_options: list[str] = field(default_factory=list, init=False)
    """A model has many options: only those that differ within the report are spelt out."""

    @classmethod
    def of(cls, manifest: Manifest, max_steps: int) -> "Setup":
        aspects = manifest.model_dump(exclude=_NOT_OF_THE_SETUP)
        aspects["max_steps"] = max_steps
        for option in NEUTRAL_ENV_OPTIONS:
            aspects["env_options"].pop(option, None)
        return cls(aspects)

    @property
    def max_steps(self) -> int:
        return int(self.aspects["max_steps"])

    @property
    def model_aspects(self) -> set[str]:
        return {aspect for aspect in self.aspects if "model" in aspect}

    def differences(self, other: "Setup") -> set[str]:
        return {aspect for aspect, value in self.aspects.items() if value != other.aspects[aspect]}

    def describe(self, aspects: Collection[str]) -> str:
        words = (self._words(aspect) for aspect in self.aspects if aspect in aspects)
        return ", ".join(filter(None, words))

    def __str__(self) -> str:
        return self.describe([aspect for aspect, value in self.aspects.items() if value])

    def _words(self, aspect: str) -> str:
        value = self.aspects[aspect]
        match aspect:
            case "env" | "model":
                return str(value or "no model")
            case "max_steps":
                return count(value, "step")
            case "games":
                return count(len(value), "task") + self.games_tag
            case "model_options":
                return ", ".join(f"{key}={value.get(key)}" for key in self.telling_options)
            case "hide_commands":
                return "commands hidden" if value else "commands shown"
        if value and isinstance(value, dict):
            return ", ".join(f"{key}={item}" for key, item in value.items())
        return f"{aspect.replace('_', ' ')}: {value or 'none'}"


def label_setups(setups: Sequence[Setup]) -> None:
    if len(setups) < 2:
        return
    varying = set().union(*map(setups[0].differences, setups))
    options = [setup.aspects["model_options"] for setup in setups]
    keys = sorted(set().union(*options))
    telling = [key for key in keys if any(o.get(key) != options[0].get(key) for o in options)]
    for setup in setups:
        setup.telling_options = telling
        games = setup.aspects["games"]
        others = (other.aspects["games"] for other in setups)
        if any(len(other) == len(games) and other != games for other in others):
            digest = hashlib.sha256(json.dumps(games, sort_keys=True).encode()).hexdigest()
            setup.games_tag = f" (set {digest[:6]})"
        setup.label = setup.describe(varying)
