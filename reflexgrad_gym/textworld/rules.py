"""A game's rules over plain facts: which actions are admissible, and what each changes.

TextWorld has this too, on objects that are slow to match and to copy.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from reflexgrad_gym.query import Atom, Clause, Relation, Row, compile_query, has_type

Fact = str
"""A predicate and its entities, joined by tabs. Planning hashes facts often, which a str caches."""

Facts = frozenset[Fact]
_relation = lru_cache(maxsize=256)(Relation)  # An action touches few predicates: keep the indexes.


def make_fact(predicate: str, entities: Iterable[str]) -> Fact:
    return "\t".join((predicate, *entities))


class GroundAction(NamedTuple):
    """A grounded rule. `event` is how Inform 7's trace names it."""

    command: str
    event: str
    needs: Facts
    removes: Facts
    adds: Facts

    def apply(self, facts: Facts) -> Facts:
        return (facts - self.removes) | self.adds


class InformRule:
    """One of TextWorld's rules. `matches` finds the rows of entities that can fill its `slots`."""

    def __init__(self, rule: Any, wording: Any) -> None:
        self.source, self.command, self.event = rule, wording.command, wording.event
        self.changes_facts = set(rule.preconditions) != set(rule.postconditions)
        tested = [slot for fact in rule.preconditions for slot in fact.parameters]
        slots = [*tested, *rule.placeholders]
        # A name in capitals is a constant, such as the player, `P`.
        terms = {it: it.name if it.name.isupper() else f"?{it.name}" for it in slots}
        atoms = [
            Atom(f"{fact.name}/{len(fact.parameters)}", tuple(terms[it] for it in fact.parameters))
            for fact in rule.preconditions
        ]
        atoms += [has_type(term, slot.type) for slot, term in terms.items() if term[0] == "?"]
        self.slots = [slot.name for slot in terms]
        self.matches = compile_query(Clause(tuple(atoms)), (), list(terms.values()))


@cache
def _parse(document: str) -> tuple[list[InformRule], dict[str, set[str]]]:
    """The rules and each type's subtypes. Games of one kind share them, and parsing is slow."""
    from textworld.logic import GameLogic

    logic = GameLogic.parse(document)
    rules = [InformRule(rule, logic.inform7.commands[name]) for name, rule in logic.rules.items()]
    # Of two actions with one event, TextWorld takes that with more conditions.
    rules.sort(key=lambda rule: (-len(rule.source.preconditions), rule.source.name))
    return rules, {kind.name: {sub.name for sub in kind.subtypes} for kind in logic.types}


class InformRules:
    """The rules of `document`, for the entities of one game."""

    def __init__(self, document: str, entities: Mapping[str, Mapping[str, Any]]) -> None:
        self._rules, subtypes = _parse(document)
        self._names = {key: entity["name"] for key, entity in entities.items()}
        self._types = {
            has_type("", kind).predicate: Relation(
                (key,) for key, entity in entities.items() if entity["type"] in family
            )
            for kind, family in subtypes.items()
        }
        self._actions: dict[tuple[InformRule, Row], GroundAction] = {}
        self.templates = tuple(sorted({rule.command for rule in self._rules}))
        self.changing_verbs = {r.event.split()[0] for r in self._rules if r.changes_facts}

    def actions(self, facts: Iterable[Fact]) -> list[GroundAction]:
        """Every action whose preconditions hold."""
        rows = defaultdict(list)
        for predicate, row in map(_split, facts):
            rows[predicate].append(row)
        relations = defaultdict(Relation, self._types)
        relations |= {name: _relation(frozenset(found)) for name, found in rows.items()}
        no_limit = repeat(True).__next__
        return [
            self._actions.get((rule, row)) or self._ground(rule, row)
            for rule in self._rules
            for row in sorted(rule.matches(relations, no_limit, ()))
            if len(set(row)) == len(row)
        ]

    def _ground(self, rule: InformRule, row: Row) -> GroundAction:
        entities = dict(zip(rule.slots, row, strict=True))
        names = {slot: self._names.get(entity) for slot, entity in entities.items()}
        before, after = (
            frozenset(make_fact(it.name, [entities[p.name] for p in it.parameters]) for it in side)
            for side in (rule.source.preconditions, rule.source.postconditions)
        )
        command, event = rule.command.format_map(names), rule.event.format_map(names).lower()
        self._actions[rule, row] = GroundAction(
            command, event, before, before - after, after - before
        )
        return self._actions[rule, row]


@lru_cache(maxsize=8192)
def _split(fact: Fact) -> tuple[str, Row]:
    predicate, *entities = fact.split("\t")
    return f"{predicate}/{len(entities)}", tuple(entities)
