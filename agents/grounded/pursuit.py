"""Getting a subgoal's command on offer, and playing it."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from reflexgrad_agents.grounded.advisor import Advisor
from reflexgrad_agents.grounded.goal import Goal, Subgoal
from reflexgrad_agents.grounded.language import Command, kind_of
from reflexgrad_agents.grounded.ledger import Ledger
from reflexgrad_agents.grounded.search import Search


class Purpose(Enum):
    MEET = auto()
    """The subgoal's own command."""
    WORK = auto()
    """A command on one of its things, which may make more possible."""
    APPROACH = auto()
    """A step towards a thing whose place is known."""
    TRY = auto()
    """A step towards what is only guessed to be the subgoal's tool."""
    SEARCH = auto()
    GUESS = auto()


class Choice(NamedTuple):
    command: Command
    purpose: Purpose
    subgoal: Subgoal | None = None
    tool: str | None = None


class Pursuit:
    def __init__(self, ledger: Ledger, advisor: Advisor, search: Search) -> None:
        self._ledger, self._advisor, self._search = ledger, advisor, search
        self._failed_tools: set[tuple[str | None, str]] = set()

    def advance(self, goal: Goal, subgoal: Subgoal) -> Choice | None:
        """The next command for a subgoal, or None if it is blocked."""
        fitting = [command for command in self._untried(subgoal) if subgoal.fits(command)]
        covers = self._search.covers(self._ledger.here)
        covers = [c for c in covers if subgoal.things_in(c) not in ([], [subgoal.things[0]])]
        # Until a thing is uncovered, the right way to join it to another may not be on offer.
        if covers and subgoal.verb is None and self._is_ready(subgoal, subgoal.things[0]):
            return Choice(covers[0], Purpose.WORK, subgoal)
        if fitting:
            question = "verb" if subgoal.verb else "last_step"
            return Choice(
                goal.pick(question, self._fittest(subgoal, fitting)), Purpose.MEET, subgoal
            )
        for thing in subgoal.things if subgoal.verb is None else subgoal.things[:1]:
            if choice := self._ready(goal, subgoal, thing):
                return choice
        for tool in self._tools(subgoal):
            if choice := self._ready(goal, subgoal, tool):
                return choice._replace(purpose=Purpose.TRY, tool=tool)
        return None

    def demote(self, subgoal: Subgoal, tool: str) -> str | None:
        """Give up, for the episode, a tool that has been reached to no avail, and say so."""
        names = self._names(subgoal, tool)
        if any(map(subgoal.fits, self._ledger.offered)) or not self._at_hand(names):
            return None
        if self._probes(subgoal, names) and not self._is_ready(subgoal, tool):
            return None
        failed = {tool, *subgoal.exhausted}
        self._failed_tools |= {(subgoal.verb, kind) for kind in failed}
        return f"The {tool} is no way to {subgoal}."

    def _fittest(self, subgoal: Subgoal, commands: list[Command]) -> list[Command]:
        """Those that name most of its things, and then those whose verb suits other things too.

        A verb that is bound to one thing does something special, which no reading has asked for.
        """
        verbs = {command.verb for command in commands}
        uses = {(c.verb, c.kinds) for c in self._ledger.ever_offered if c.verb in verbs}
        breadth = Counter(verb for verb, _ in uses)
        merits = {c: (len(subgoal.things_in(c)), breadth[c.verb] > 1) for c in commands}
        most = max(merits.values())
        return [command for command in commands if merits[command] == most]

    def _ready(self, goal: Goal, subgoal: Subgoal, thing: str) -> Choice | None:
        """Find a thing, go to it, and work on it until more is possible with it."""
        names = self._names(subgoal, thing)
        if self._is_ready(subgoal, thing):
            return None
        if not names:
            command = self._search.next(kind_of(thing))
            return command and Choice(command, Purpose.SEARCH, subgoal)
        if probes := self._probes(subgoal, names):
            return Choice(goal.pick("first_step", probes), Purpose.WORK, subgoal)
        if self._at_hand(names):
            subgoal.exhausted.add(thing)
        command = None if thing in subgoal.exhausted else self._way_to(names)
        return command and Choice(command, Purpose.APPROACH, subgoal)

    def _is_ready(self, subgoal: Subgoal, thing: str) -> bool:
        return any(map(self._ledger.is_worked, self._names(subgoal, thing)))

    def _probes(self, subgoal: Subgoal, names: list[str]) -> list[Command]:
        """Commands on a thing alone, so that they undo nothing that other things have gained."""
        ledger = self._ledger
        own = set(names).difference(ledger.destinations)
        ready = [t for t in subgoal.things if self._is_ready(subgoal, t)]
        return [
            command
            for command in self._untried(subgoal)
            if own.intersection(command.names) and set(subgoal.things_in(command)).isdisjoint(ready)
        ]

    def _tools(self, subgoal: Subgoal) -> list[str]:
        """What may fill a verb's other slot, likeliest first: things that have filled its like."""
        ledger, subject = self._ledger, subgoal.things[0]
        slots = ledger.grammar.slots.get(subgoal.verb or "", ())
        if len(slots) < 2:
            return []
        free = set(slots) - ledger.kinds[subject]
        others = sorted(ledger.kinds.keys() - {subject})
        fitting = [kind for kind in others if ledger.kinds[kind] & free] or others
        shown = {kind for c in ledger.ever_offered if c.verb == subgoal.verb for kind in c.kinds}
        ranked = self._advisor.contrast("tool", fitting, subgoal.verb)
        tools = [tool for tool in ranked if (subgoal.verb, tool) not in self._failed_tools]
        return sorted(tools, key=lambda tool: tool not in shown)

    def _way_to(self, names: list[str]) -> Command | None:
        ledger = self._ledger
        places = [ledger.where.get(name) for name in names]
        for route in ledger.routes():
            if route.place in places:
                return route.first
        for route in ledger.routes():
            for command in route.place.commands:
                untried = ledger.leads_to(route.place, command) is None
                if untried and ledger.travels(command) and set(command.names) & set(names):
                    return route.first or command
        return None

    def _names(self, subgoal: Subgoal, thing: str) -> list[str]:
        known = self._ledger.where | self._ledger.destinations
        return [name for name in known if subgoal.is_thing(name, thing)]

    def _at_hand(self, names: list[str]) -> bool:
        return any(self._ledger.where.get(name) is self._ledger.here for name in names)

    def _untried(self, subgoal: Subgoal) -> list[Command]:
        ledger = self._ledger
        masked = subgoal.tried.union(ledger.refused)
        return [c for c in ledger.offered if c not in masked and not ledger.travels(c)]
