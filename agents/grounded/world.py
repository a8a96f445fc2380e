"""The evidence: the map, where each thing was seen, and what each command changed."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from reflexgrad_agents.grounded.affordances import Affordances, Use
from reflexgrad_agents.grounded.language import Command, Grammar, kind_of, sentences
from reflexgrad_agents.grounded.questions import SURE, Questions
from reflexgrad_gym.contract import Observation

CURT = 2
"""A reply of more sentences than this is no refusal."""
_NUMBERED = re.compile(r"[^\W\d]+ \d+\b")


@dataclass(eq=False)
class Place:
    """`commands` were last on offer here, at step `seen`. `exits` holds where each one led."""

    text: str
    commands: list[Command] = field(default_factory=list)
    exits: dict[Command, "Place"] = field(default_factory=dict)
    played: set[Command] = field(default_factory=set)
    seen: int = 0


class Action(NamedTuple):
    """A command and what it is played for. `is_subgoal` marks one that the task itself asks."""

    command: Command
    use: Use | None = None
    is_subgoal: bool = False


class Effect(NamedTuple):
    """What a command did. `changed` is about the commands on offer, which stand for the state."""

    command: Command
    reply: str
    changed: bool
    worked: bool


class Route(NamedTuple):
    """A place, and the first command on the way there: None for the present place."""

    place: Place
    first: Command | None


class World:
    """Learns a game from the commands that it offers."""

    def __init__(self, obs: Observation, questions: Questions) -> None:
        self._questions = questions
        self.grammar = Grammar(obs["templates"])
        self.step = 0
        self.played: Counter[Command] = Counter()
        self.barred: set[Command] = set()
        """Commands that had no effect, and were given up."""
        self.kinds: dict[str, set[str]] = defaultdict(set)
        """Each kind of thing seen, with the labels of the slots that it has filled."""
        self.sightings: dict[str, list[Place]] = {}
        """For each name, the places where it may be, the likeliest last."""
        self.destinations: dict[str, Command] = {}
        self.portable: set[str] = set()
        self.at_hand: set[str] = set()
        self.carried: set[str] = set()
        self.is_explored = False
        """Whether every exit has been taken, and every cover lifted."""

        self.here = Place(obs["text"].replace(obs["task"], "").strip())
        self._titled = dict.fromkeys(sentences(self.here.text), self.here)
        self._named: dict[Command, Place] = {}
        offered = [self.grammar.read(text) for text in obs["commands"]]
        self.verbs = Affordances(self.grammar, questions)
        self.verbs.note_opening(offered)
        self._note_offer(offered)

    @property
    def offered(self) -> list[Command]:
        return [command for command in self.here.commands if command not in self.barred]

    @property
    def words_known(self) -> int:
        """It grows whenever a kind of thing or a verb turns up."""
        return len(self.kinds) + len(self.grammar.slots)

    @property
    def lists_places(self) -> bool:
        """Whether commands name the places that they lead to, as directions do not."""
        return bool(self._named)

    @property
    def fixtures(self) -> set[str]:
        """The kinds that commands have named, though never to fetch one."""
        return {kind for kind, slots in self.kinds.items() if slots} - self.portable

    @property
    def shut(self) -> set[str]:
        """The things on which a command was given up."""
        fetching = self.verbs.among(Use.FETCH, self.barred)
        return {
            name for c in self.barred for name in (c.names[:1] if c in fetching else c.names[-1:])
        }

    def travels(self, command: Command) -> bool:
        return self.verbs.serves(Use.TRAVEL, command.verb)

    def record(self, action: Action, obs: Observation) -> Effect:
        command, reply = action.command, obs["text"]
        offered = [self.grammar.read(text) for text in obs["commands"]]
        before, after = set(self.here.commands), set(offered)
        changed = before != after
        unrelated = (
            any(set(command.names).isdisjoint(other.names) for other in side)
            for side in (after - before, before - after)
        )
        went = (all(unrelated) and not action.is_subgoal) or (changed and action.use is Use.TRAVEL)
        is_listed = bool(before or after)
        worked = not is_listed or self._worked(action, reply, changed)
        self.step += 1
        self.played[command] += 1
        if worked and is_listed:
            self.verbs.vote(command, travels=went)
            self._note_success(action, reply, offered)
        self._note_offer(offered)
        return Effect(command, reply, changed, worked)

    def forget(self, name: str) -> None:
        """The thing is not here after all. Where it was first seen is the next place to look."""
        places = self.sightings.get(name, [])  # A destination may never have been in sight.
        self.sightings[name] = [place for place in reversed(places) if place is not self.here]

    def leads_to(self, place: Place, command: Command) -> Place | None:
        return place.exits.get(command) or self._named.get(command)

    def routes(self) -> Iterator[Route]:
        """The shortest known way to each place, nearest first."""
        queue, reached = deque([Route(self.here, None)]), {self.here}
        while queue:
            route = queue.popleft()
            yield route
            for command in route.place.commands:
                place = self.leads_to(route.place, command)
                if place and place not in reached and command not in self.barred:
                    reached.add(place)
                    queue.append(Route(place, route.first or command))

    def _worked(self, action: Action, reply: str, changed: bool) -> bool:
        """To move a thing, or to come to one, shows in the offer. Of the rest the model judges."""
        command, travels = action.command, self.travels(action.command)
        has_landmarks = self.lists_places or self.at_hand - self.carried - self.destinations.keys()
        if action.use in (Use.FETCH, Use.DEPOSIT) or (travels and has_landmarks):
            return changed
        if not (action.is_subgoal or (action.use and not changed)) or len(sentences(reply)) > CURT:
            return True
        text = command.text
        for name, stand_in in zip(command.names, "XYZ", strict=False):
            text, reply = text.replace(name, stand_in), reply.replace(name, stand_in)
        verdict = self._questions.rank("outcome", ["done", "failed"], command=text, reply=reply)
        # Without a change, only a sure answer counts as a success; with one, as a failure.
        return verdict["done"] > abs(changed - SURE) or verdict["done"] == verdict["failed"]

    def _note_success(self, action: Action, reply: str, offered: list[Command]) -> None:
        command = action.command
        had, self.at_hand = self.at_hand, self._names_at_hand(offered)
        self.here.played.add(command)
        is_on_a_place = self.destinations.keys() >= set(command.names)
        if self.travels(command):
            self._arrive(command, reply, offered)
            self.carried = had.difference(self.destinations)
        elif self.verbs.serves(Use.FETCH, command.verb) and not is_on_a_place:
            self.carried.update(command.names[:1])
            self.verbs.note(Use.FETCH, command, worked=command not in offered)
        elif action.use is Use.UNCOVER:
            self.here.text += f"\n{reply}"
            self._note_mentions(reply)

    def _arrive(self, command: Command, text: str, offered: list[Command]) -> None:
        origin = self.here
        if self.at_hand.intersection(command.names) and command not in offered:
            self.here = self._named.setdefault(command, Place(text))
        else:
            self.here = self._titled.setdefault([*sentences(text), ""][0], Place(text))
            origin.exits[command] = self.here
            self._guess_way_back(command, origin, offered)
        self.here.text = text
        self._note_mentions(text)

    def _guess_way_back(self, way: Command, origin: Place, offered: list[Command]) -> None:
        exits = {command.text: command for command in offered if self.travels(command)}
        if exits and origin not in self.here.exits.values():
            back = self._questions.best("way_back", sorted(exits), way=way.text)
            self.here.exits.setdefault(exits[back], origin)

    def _names_at_hand(self, offered: list[Command]) -> set[str]:
        return {name for command in offered if not self.travels(command) for name in command.names}

    def _note_offer(self, offered: list[Command]) -> None:
        if any(self._named.get(command) is self.here for command in offered):
            self.here = Place("")  # The way here is on offer, so the agent has been moved.
        self.here.commands, self.here.seen = offered, self.step
        self.at_hand = self._names_at_hand(offered)
        for command in offered:
            for name, slot in zip(command.names, command.slots, strict=True):
                self.kinds[kind_of(name)].add(slot)
                if self.travels(command):
                    self.destinations[name] = command
                else:
                    self._sight(name)
        lying = {name for c in self.verbs.among(Use.FETCH, offered) for name in c.names[:1]}
        self.portable.update(map(kind_of, lying))
        held = {name for c in self.verbs.among(Use.DEPOSIT, offered) for name in c.names[:1]}
        self.carried = ((self.carried | held) & self.at_hand) - lying - self.destinations.keys()

    def _note_mentions(self, text: str) -> None:
        """Where names end in a number, the text also shows things that no command names."""
        has_numbers = any(map(_NUMBERED.fullmatch, self.at_hand))
        for name in _NUMBERED.findall(text):
            if has_numbers and name not in self.destinations:
                self.kinds.setdefault(kind_of(name), set())
                self._sight(name)

    def _sight(self, name: str) -> None:
        self.sightings.setdefault(name, []).append(self.here)
