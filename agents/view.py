"""What an agent has seen of one episode, kept to a size that fits in a prompt."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from reflexgrad_gym.contract import Observation
from reflexgrad_prompts import render

MAX_TEXT = 12_000
"""The most characters of one game reply that an agent takes in."""
MAX_HISTORY = 24_000
"""When the remembered replies are longer in all, the oldest are cut to `OLD_TEXT` characters."""
OLD_TEXT = 400
MAX_ECHOED_TASK = 2_000
"""The most of the opening text that is shown again as the task, where a game states none."""
SLOT = re.compile(r"\{([^{}]*)\}")
"""Where a name goes in one of `obs["templates"]`. The group is its label."""

State = tuple[str, ...] | str
"""What tells states apart without knowing the game: the admissible commands, or else the text."""


class Move(NamedTuple):
    """A command, and the thought that led to it."""

    command: str
    thought: str = ""


class Transition(NamedTuple):
    """One step: the game's text before a command, the command, and the game's reply."""

    before: str
    command: str
    after: str
    thought: str = ""


class View(NamedTuple):
    """An episode so far. It is immutable, so a tree search can branch from it.

    Attributes:
        obs: The latest observation.
        opening: The game's first text.
        transitions: The latest steps, oldest first; `forgotten` counts those before them.
        step_limit: The episode's limit, if the loop has told the agent.
        tried: With `no_repeats`, how often each command was played, by state; otherwise None.
    """

    obs: Observation
    opening: str
    transitions: tuple[Transition, ...] = ()
    forgotten: int = 0
    step_limit: int | None = None
    tried: Mapping[State, Mapping[str, int]] | None = None

    @classmethod
    def first(cls, obs: Observation | str, task: str | None = None) -> "View":
        seen = _take_in(obs, task or "", step=0)
        if seen["task"] in ("", seen["text"]):
            seen["task"] = _cut(seen["text"], MAX_ECHOED_TASK)
        return cls(seen, seen["text"])

    @property
    def step(self) -> int:
        """How many commands have been answered."""
        return self.obs["step"]

    @property
    def steps_left(self) -> int | None:
        """How many more commands can be played; None where the limit is unknown."""
        limit = self.step_limit
        return limit - self.step if limit is not None and limit > self.step else None

    @property
    def offer(self) -> tuple[str, ...]:
        """The commands that the actor is shown: with `no_repeats`, the least tried here."""
        commands, tried = self.obs["commands"], self.tried_here
        return least_counted(commands, tried) if tried else commands

    @property
    def tried_here(self) -> Mapping[str, int]:
        """With `no_repeats`, how often each command was played in the present state."""
        return self.tried.get(self._state, {}) if self.tried else {}

    @property
    def _state(self) -> State:
        return tuple(sorted(self.obs["commands"])) or self.obs["text"]

    def after(self, move: Move, obs: Observation | str, memory: int) -> "View":
        """The view once `obs` has answered `move`, keeping the last `memory` transitions."""
        seen = _take_in(obs, "", self.step + 1)
        seen["task"] = self.obs["task"]
        latest = Transition(self.obs["text"], move.command, seen["text"], move.thought)
        kept = [*self.transitions, latest][-memory:]
        excess = sum(len(transition.after) for transition in kept) - MAX_HISTORY
        for place, old in enumerate(kept[:-1] if excess > 0 else ()):
            if excess > 0 and len(old.after) > 2 * OLD_TEXT:
                kept[place] = old._replace(after=_cut(old.after, OLD_TEXT))
                excess -= len(old.after) - len(kept[place].after)
        tried = self.tried
        if tried is not None:
            here = self.tried_here
            tried = {**tried, self._state: {**here, move.command: here.get(move.command, 0) + 1}}
        forgotten = seen["step"] - len(kept)
        return View(seen, self.opening, tuple(kept), forgotten, self.step_limit, tried)


def least_counted(commands: tuple[str, ...], counts: Mapping[str, int]) -> tuple[str, ...]:
    fewest = min((counts.get(command, 0) for command in commands), default=0)
    return tuple(command for command in commands if counts.get(command, 0) == fewest)


def _take_in(obs: Observation | str, task: str, step: int) -> Observation:
    if isinstance(obs, str):
        obs = Observation(task="", text=obs, commands=(), templates=(), step=step)
    elif not isinstance(obs, Mapping) or not isinstance(obs.get("text"), str):
        raise TypeError(f"An observation is a string or a dict with 'text', not {obs!r:.200}.")
    return Observation(
        task=_cut(obs.get("task") or task, MAX_TEXT),
        text=_cut(obs["text"], MAX_TEXT),
        commands=tuple(obs.get("commands") or ()),
        templates=tuple(obs.get("templates") or ()),
        step=step,
    )


def _cut(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    half = size // 2
    return render("cut", head=text[:half], tail=text[-half:], count=len(text) - size).user
