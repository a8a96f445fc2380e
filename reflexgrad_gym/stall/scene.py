"""A puzzle in play: what the room shows, and what each command does."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from reflexgrad_gym.stall.puzzles import Puzzle

HANDS, FLOOR = "hands", "floor"
TEMPLATES = (
    "climb {thing}",
    "drop {item}",
    "examine {thing}",
    "inventory",
    "look",
    "open {container}",
    "push {thing}",
    "put {item} in {container}",
    "switch on {thing}",
    "take {item}",
    "unlock {container} with {item}",
)


class SceneAction(NamedTuple):
    """`phrase` is the command with its articles: "put the coin in the box"."""

    kind: str
    phrase: str
    thing: str = ""
    destination: str = ""


class Scene:
    """One state of a puzzle. It never changes, so forks can share it."""

    def __init__(
        self, puzzle: Puzzle, places: dict[str, str], worked: frozenset[str], trapped: bool
    ) -> None:
        self.puzzle, self.places, self.worked, self.trapped = puzzle, places, worked, trapped
        self.won = places[puzzle.prize] == puzzle.box

    @classmethod
    def opening(cls, puzzle: Puzzle) -> "Scene":
        places = {item: HANDS if item in puzzle.carried else FLOOR for item in puzzle.items}
        return cls(puzzle, places, frozenset(), trapped=bool(puzzle.trap.remedy))

    @cached_property
    def actions(self) -> dict[str, SceneAction]:
        """What is on offer. That includes what the trap blocks: the list must not give it away."""
        puzzle = self.puzzle
        actions = [
            SceneAction("look", "look"),
            SceneAction("inventory", "inventory"),
            *(
                SceneAction("examine", f"examine the {it}", it)
                for it in puzzle.items + puzzle.boxes
            ),
            *(SceneAction("open", f"open the {box}") for box in puzzle.boxes),
        ]
        for verb, fixture in puzzle.fixtures:
            if fixture not in self.worked:
                actions.append(SceneAction("work", f"{verb} the {fixture}", fixture))
        for item, place in self.places.items():
            if place != HANDS:
                actions.append(SceneAction("move", f"take the {item}", item, HANDS))
                continue
            actions.append(SceneAction("move", f"drop the {item}", item, FLOOR))
            for box in puzzle.boxes:
                actions.append(SceneAction("move", f"put the {item} in the {box}", item, box))
                if item in puzzle.keys:
                    actions.append(SceneAction("open", f"unlock the {box} with the {item}"))
        return {action.phrase.replace(" the ", " "): action for action in actions}

    @cached_property
    def commands(self) -> tuple[str, ...]:
        return tuple(sorted(self.actions))

    def after(self, command: str) -> "tuple[str, Scene] | None":
        """The reply and the next scene, or None where the command does nothing."""
        trap, action = self.puzzle.trap, self.actions.get(command)
        if action is None or (self.trapped and fnmatchcase(command, trap.blocks)):
            return None
        freed = self.trapped and command == trap.remedy
        places, worked = self.places, self.worked
        match action.kind:
            case "look":
                return self.description(), self
            case "inventory":
                return f"You are carrying {_listing(self._items_at(HANDS))}.", self
            case "examine":
                return self._close_look(action.thing), self
            case "open" if not freed:
                return None
            case "move":
                places = {**places, action.thing: action.destination}
            case "work":
                worked |= {action.thing}
        reply = f"You {action.phrase}. {trap.relief}" if freed else f"You {action.phrase}."
        return reply, Scene(self.puzzle, places, worked, self.trapped and not freed)

    def description(self) -> str:
        puzzle = self.puzzle
        fixtures = [fixture for _, fixture in puzzle.fixtures]
        sentences = [
            f"You are in the {puzzle.room}, with {_listing([*puzzle.boxes, *fixtures])}.",
            f"Lying about, you see {_listing(self._items_at(FLOOR))}.",
        ]
        for box in puzzle.boxes:
            if contents := self._items_at(box):
                sentences.append(f"The {box} holds {_listing(contents)}.")
        if self.trapped:
            sentences.append(puzzle.trap.clue)
        return " ".join(sentences)

    def solution(self) -> list[str]:
        """A shortest way to win."""
        if self.won:
            return []
        puzzle, remedy = self.puzzle, self.puzzle.trap.remedy
        keys = [key for key in puzzle.keys if remedy.endswith(key)]
        way_out = [*self._fetch(keys), remedy] if self.trapped else []
        return [*way_out, *self._fetch([puzzle.prize]), f"put {puzzle.prize} in {puzzle.box}"]

    def _fetch(self, items: list[str]) -> list[str]:
        return [f"take {item}" for item in items if self.places[item] != HANDS]

    def _items_at(self, place: str) -> list[str]:
        return [item for item, at in self.places.items() if at == place]

    def _close_look(self, thing: str) -> str:
        trap = self.puzzle.trap
        if self.trapped and re.search(rf"\b{thing}\b", trap.clue):
            return trap.clue
        if thing in self.puzzle.boxes:
            return f"The {thing} is open, and holds {_listing(self._items_at(thing))}."
        return f"You notice nothing special about the {thing}."


def _listing(things: list[str]) -> str:
    *others, last = [f"{'an' if it[0] in 'aeiou' else 'a'} {it}" for it in things] or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last
