"""A game's rules over plain facts: which actions are open, and what each changes.

TextWorld has this too, on objects that are slow to match and to copy.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

Fact = tuple[str, ...]
"""A predicate and its entities: ("at", "P", "r_0")."""

Facts = frozenset[Fact]
Row = tuple[str, ...]
"""The entities that fill a rule's slots, as far as they are known."""

Table = dict[object, list[Row]]
Key = Callable[[Row], object]

EXISTS = ""
"""The predicate of a slot that only has to be filled by something of its type."""


class Action(NamedTuple):
    """`event` is how Inform 7's trace names the action."""

    command: str
    event: str
    needs: Facts
    removes: Facts
    adds: Facts

    def apply(self, facts: Facts) -> Facts:
        return (facts - self.removes) | self.adds


class Lookup(NamedTuple):
    """A way into one predicate's facts: from the positions that are known to the others."""

    predicate: str
    known: tuple[int, ...]
    wanted: tuple[int, ...]
    wanted_types: tuple[str, ...]


class Rule:
    """One of TextWorld's rules, as a chain of lookups that fill its slots in order."""

    def __init__(self, rule: Any, wording: Any) -> None:
        self.source, self.command, self.event = rule, wording.command, wording.event
        self.changes_facts = set(rule.preconditions) != set(rule.postconditions)
        self.slots = [slot for slot in rule.placeholders if slot.name.isupper()]
        self.constants = tuple(slot.name for slot in self.slots)
        self.lookups = [self._look_up(it.name, it.parameters) for it in rule.preconditions]
        free = [slot for slot in rule.placeholders if slot not in self.slots]
        self.lookups += [self._look_up(EXISTS, [slot]) for slot in free]

    def _look_up(self, predicate: str, slots: list[Any]) -> tuple[Lookup, Key]:
        known = {at: self.slots.index(it) for at, it in enumerate(slots, 1) if it in self.slots}
        wanted = {at: it for at, it in enumerate(slots, 1) if at not in known}
        self.slots += wanted.values()
        types = tuple(slot.type for slot in wanted.values())
        return Lookup(predicate, tuple(known), tuple(wanted), types), _key(known.values())


@cache
def _parse(document: str) -> tuple[list[Rule], dict[str, set[str]]]:
    """The rules and each type's subtypes. Games of one kind share them, and parsing is slow."""
    from textworld.logic import GameLogic

    logic = GameLogic.parse(document)
    rules = [Rule(rule, logic.inform7.commands[name]) for name, rule in logic.rules.items()]
    # Of two actions with one event, TextWorld takes that with more conditions.
    rules.sort(key=lambda rule: (-len(rule.source.preconditions), rule.source.name))
    return rules, {kind.name: {sub.name for sub in kind.subtypes} for kind in logic.types}


class Rules:
    """The rules of `document`, for the entities of one game."""

    def __init__(self, document: str, entities: Mapping[str, Mapping[str, Any]]) -> None:
        self._rules, subtypes = _parse(document)
        self._names = {key: entity["name"] for key, entity in entities.items()}
        self._members = {
            kind: {key for key, entity in entities.items() if entity["type"] in family}
            for kind, family in subtypes.items()
        }
        self._existence: set[Fact] = {(EXISTS, key) for key in entities}
        self._tables: dict[Lookup, tuple[set[Fact], Table]] = {}
        self._actions: dict[tuple[Rule, Row], Action] = {}
        self.templates = tuple(sorted({rule.command for rule in self._rules}))
        self.changing_verbs = {r.event.split()[0] for r in self._rules if r.changes_facts}

    def actions(self, facts: Iterable[Fact]) -> list[Action]:
        """Every action whose conditions hold."""
        by_predicate: dict[str, set[Fact]] = defaultdict(set, {EXISTS: self._existence})
        for fact in facts:
            by_predicate[fact[0]].add(fact)
        tables: dict[Lookup, Table] = {}
        actions = []
        for rule in self._rules:
            rows = [rule.constants]
            for lookup, key in rule.lookups:
                table = tables.get(lookup)
                if table is None:
                    table = tables[lookup] = self._table(lookup, by_predicate[lookup.predicate])
                rows = [row + more for row in rows for more in table.get(key(row), ())]
                if not rows:
                    break
            for row in sorted(rows):
                if len(set(row)) == len(row):
                    actions.append(self._actions.get((rule, row)) or self._ground(rule, row))
        return actions

    def _table(self, lookup: Lookup, source: set[Fact]) -> Table:
        """An action touches few predicates, so a lookup's last table is usually still right."""
        last = self._tables.get(lookup)
        if last and last[0] == source:
            return last[1]
        size = 1 + len(lookup.known) + len(lookup.wanted)
        facts = [fact for fact in source if len(fact) == size]
        for at, kind in zip(lookup.wanted, lookup.wanted_types, strict=True):
            members = self._members[kind]
            facts = [fact for fact in facts if fact[at] in members]
        table, key = defaultdict(list), _key(lookup.known)
        for fact in facts:
            table[key(fact)].append(tuple([fact[at] for at in lookup.wanted]))
        self._tables[lookup] = source, table
        return table

    def _ground(self, rule: Rule, row: Row) -> Action:
        entities = {slot.name: entity for slot, entity in zip(rule.slots, row, strict=True)}
        names = {slot: self._names.get(entity) for slot, entity in entities.items()}
        before, after = (
            frozenset((it.name, *(entities[slot.name] for slot in it.parameters)) for it in side)
            for side in (rule.source.preconditions, rule.source.postconditions)
        )
        command, event = rule.command.format_map(names), rule.event.format_map(names).lower()
        action = Action(command, event, before, before - after, after - before)
        self._actions[rule, row] = action
        return action


def _key(positions: Collection[int]) -> Key:
    return itemgetter(*positions) if positions else itemgetter(slice(0))
