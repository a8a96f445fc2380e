"""One game: its story file gives the words, and its .json file the commands and the quests."""

import json
import threading
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from reflexgrad_gym.contract import Outcome
from reflexgrad_gym.errors import NoSolution, UsageError
from reflexgrad_gym.textworld.machine import (
    ONE_AT_A_TIME,
    MachineState,
    Response,
    ZMachine,
    reason_to_refuse,
)
from reflexgrad_gym.textworld.planner import (
    Quest,
    QuestPlanner,
    Quests,
    reachable_actions,
    still_open,
)
from reflexgrad_gym.textworld.rules import Facts, GroundAction, InformRules, make_fact

_LOADING = threading.Lock()  # TextWorld's parser is one shared object.


class StoryState(NamedTuple):
    """A state of play. It never changes, so forks can share it."""

    machine: MachineState
    facts: Facts
    quests: Quests
    actions: list[GroundAction]
    commands: tuple[str, ...]


class Story:
    """What all episodes of the .z8 file `story` share. `load` makes and caches them."""

    def __init__(self, story: Path) -> None:
        self._story = story
        self._machine = ZMachine(story)
        self.opening = self._machine.opening
        description = story.with_suffix(".json")
        try:
            data = json.loads(description.read_bytes())
            self.rules = InformRules(data["KB"]["logic"], dict(data["infos"]))
            # Play often comes back to a state: through a door and back, or in another episode.
            self._offers = lru_cache(maxsize=64)(partial(_offers, self.rules))
            self.objective: str = data["objective"] or self.opening
            quests = tuple(map(_read_quest, data["quests"]))
            self.start = self._position(self._machine.start, _read_facts(data["world"]), quests)
        except OSError:
            raise
        except Exception as error:  # TextWorld's parser has errors of its own.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise UsageError(f"{description} is not a TextWorld game ({cause:.200}).") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self._story,)

    def play(self, position: StoryState, command: str) -> tuple[Outcome, StoryState]:
        command = command.strip().removesuffix(".").lower()
        if reason := reason_to_refuse(command):
            return Outcome(reason, position.commands, refused=True), position
        reply = self._machine.send(position.machine, command)
        action = _action_taken(position.actions, command, reply)
        if reason := self._reason_to_undo(command, reply, action):
            return Outcome(reason, position.commands, refused=True), position
        if action and (action.adds or action.removes):
            position = self._position(reply.machine, action.apply(position.facts), position.quests)
        else:
            position = position._replace(machine=reply.machine)
        won, lost = "*** The End ***" in reply.text, "*** You lost! ***" in reply.text
        refused = not (reply.events or won or lost)
        return Outcome(reply.text, position.commands, won, lost, refused), position

    def solution(self, position: StoryState, planner: QuestPlanner | None = None) -> list[str]:
        plan = (planner or self.planner).plan(position.facts, position.quests)
        if plan is None or not self._rules_fit:
            raise NoSolution(f"No way to win {self._story} was found from this state.")
        return list(plan)

    @cached_property
    def planner(self) -> QuestPlanner:
        return QuestPlanner(reachable_actions(self.rules, self.start.facts))

    @cached_property
    def _rules_fit(self) -> bool:
        """Whether the first plan wins on the machine, which may know more than the rules say."""
        position, won = self.start, False
        for command in self.planner.plan(position.facts, position.quests) or ():
            outcome, position = self.play(position, command)
            won = outcome.won
        return won

    def _position(self, machine: MachineState, facts: Facts, quests: Quests) -> StoryState:
        return StoryState(machine, facts, still_open(quests, facts), *self._offers(facts))

    def _reason_to_undo(
        self, command: str, reply: Response, action: GroundAction | None
    ) -> str | None:
        """The parser knows more than the rules: `drop all`, or `enter door`, which they'd miss."""
        if action and action.command.lower() == command:
            return None
        if len(reply.events) > 1:
            return ONE_AT_A_TIME
        verbs = {event.partition(" ")[0] for event in reply.events + reply.inner_events}
        if action is None and verbs & self.rules.changing_verbs:
            return "You can't do it that way."
        return None


def load(story: Path) -> Story:
    edits = [path.stat().st_mtime_ns for path in (story, story.with_suffix(".json"))]
    with _LOADING:
        return _load(story, *edits)


@lru_cache(maxsize=64)
def _load(story: Path, *edits: int) -> Story:
    return Story(story)


def _offers(rules: InformRules, facts: Facts) -> tuple[list[GroundAction], tuple[str, ...]]:
    actions = rules.actions(facts)
    return actions, tuple(sorted({action.command for action in actions}))


def _action_taken(
    actions: list[GroundAction], command: str, reply: Response
) -> GroundAction | None:
    for event in reply.events:
        # `get apple` is traced as taking it, where the rules only know removing it from a table.
        removing = f"{event.replace('taking', 'removing', 1)} from "
        for action in actions:
            if action.event == event or action.event.startswith(removing):
                return action
    if reply.events:
        return next((action for action in actions if action.command.lower() == command), None)
    return None


def _read_facts(facts: list[Any]) -> Facts:
    return frozenset(
        make_fact(it["name"], [arg["name"] for arg in it["arguments"]]) for it in facts
    )


def _read_quest(quest: dict[str, Any]) -> Quest:
    wins, fails = (
        tuple(_read_facts(event["condition"]["preconditions"]) for event in quest[events])
        for events in ("win_events", "fail_events")
    )
    return Quest(wins, fails, required=bool(wins) and not quest.get("optional"))
