"""Turns the grammar's text into words, for one game in one state."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from reflexgrad_gym.alfworld.engine.grammar import (
    Each,
    Field,
    Placeholder,
    Symbol,
    Text,
    TextCondition,
    TextGrammar,
)
from reflexgrad_gym.files import GameFileError
from reflexgrad_gym.query import (
    EQUALS,
    Atom,
    Clause,
    Facts,
    Query,
    Row,
    Tick,
    compile_query,
    has_type,
)

MAX_DEPTH = 50
CHARACTERS_PER_TICK = 100
EMPTY = (Symbol("list_empty"),)
COMMA = (Symbol("list_separator"),)
LAST_COMMA = (Symbol("list_last_separator"),)


def has_exact_type(term: str, type_name: str) -> Atom:
    return has_type(term, f"exactly {type_name}")


class Scope:
    """The placeholders that have values, of which the first `parameters` are an action's."""

    def __init__(self, placeholders: tuple[Placeholder, ...], parameters: int) -> None:
        self.placeholders, self.parameters = placeholders, parameters
        self.slots = {placeholder.name: slot for slot, placeholder in enumerate(placeholders)}
        self._queries: dict[str, tuple[Query, Scope]] = {}

    def query(self, condition: TextCondition) -> tuple[Query, "Scope"]:
        """The query that extends this scope's values by `condition`, and their new scope."""
        if condition.text not in self._queries:
            self._queries[condition.text] = self._compile(condition)
        return self._queries[condition.text]

    def _compile(self, condition: TextCondition) -> tuple[Query, "Scope"]:
        used = dict.fromkeys(term for _, terms in condition.facts for term in terms)
        old = self.placeholders
        new = [placeholder for placeholder in used if placeholder not in old]
        variable = {p: f"?{slot}" for slot, p in enumerate([*old, *new])}
        # TextWorld knows a parameter's value by its declared type, so a subtype matches no fact.
        exact = {p: (has_exact_type(variable[p], p.type),) for p in old[: self.parameters]}
        atoms = [Atom(name, tuple(map(variable.__getitem__, ps))) for name, ps in condition.facts]
        atoms += [atom for p in used for atom in exact.get(p, ())]
        atoms += [has_type(variable[p], p.type) for p in new]
        # No two placeholders stand for the same thing.
        repeats = [
            Clause((Atom(EQUALS, (variable[p], variable[other])), *exact.get(other, ())))
            for count, p in enumerate(new)
            for other in [*old, *new[:count]]
        ]
        names = list(variable.values())
        query = compile_query(Clause(tuple(atoms), tuple(repeats)), names[: len(old)], names)
        return query, Scope((*old, *new), self.parameters) if new else self


@lru_cache(maxsize=256)
def action_scope(parameters: tuple[Placeholder, ...]) -> Scope:
    return Scope(parameters, len(parameters))


class Narrator:
    """Expands a grammar's texts, given each object's type and readable name."""

    def __init__(self, grammar: TextGrammar, types: dict[str, str], names: dict[str, str]) -> None:
        self._rules, self._types = grammar.rules, types
        self._fields: dict[str, Callable[[str], str]] = {
            "id": str,
            "type": types.__getitem__,
            "name": names.__getitem__,
        }

    def say(
        self, text: Text, facts: Facts, tick: Tick, scope: Scope, values: Row, depth: int = 0
    ) -> str:
        if depth > MAX_DEPTH:
            raise GameFileError(f"the grammar's rules nest more than {MAX_DEPTH} deep")
        said = ""
        for part in text:
            if isinstance(part, str):
                words = part
            elif isinstance(part, Field):
                if part.variable not in scope.slots:
                    raise GameFileError(f"the grammar uses {part.variable!r} where it has no value")
                words = self._fields[part.field](values[scope.slots[part.variable]])
            elif isinstance(part, Symbol):
                chosen = self._choose(part, facts, tick, scope, values)
                words = self.say(chosen, facts, tick, scope, values, depth + 1)
            else:
                words = self._say_each(part, facts, tick, scope, values, depth + 1)
            tick()
            if len(words) > CHARACTERS_PER_TICK:
                for _ in range(len(words) // CHARACTERS_PER_TICK):
                    tick()
            said += words
        return said

    def footprint(self, texts: Iterable[Text], tick: Tick) -> tuple[list[TextCondition], set[str]]:
        """Every condition that saying `texts` might test, and every variable that it might name."""
        conditions, variables, symbols = [], set(), set()
        parts: list[object] = [part for text in texts for part in text]
        while parts and tick():
            part = parts.pop()
            if isinstance(part, Field):
                variables.add(part.variable)
            elif isinstance(part, TextCondition):
                conditions.append(part)
            elif isinstance(part, Each):
                parts += (part.condition, *part.item, *(EMPTY + COMMA + LAST_COMMA) * part.listed)
            elif isinstance(part, Symbol) and part not in symbols:
                symbols.add(part)
                for condition, text in self._rules.get(part.name, ()):
                    parts += (condition, *text)
        return conditions, variables

    def _choose(self, symbol: Symbol, facts: Facts, tick: Tick, scope: Scope, values: Row) -> Text:
        for condition, text in self._rules.get(symbol.name, ()):
            if condition is None or (tick() and scope.query(condition)[0](facts, tick, values)):
                return text
        raise GameFileError(f"the grammar has no rule that applies for #{symbol.name}#")

    def _say_each(
        self, each: Each, facts: Facts, tick: Tick, scope: Scope, values: Row, depth: int
    ) -> str:
        item, condition, listed = each
        inner, rows = scope, [values]
        if condition:
            query, inner = scope.query(condition)
            rows = self._in_order(query(facts, tick, values), condition, inner, len(values))
        if listed and not rows:
            return self.say(EMPTY, facts, tick, scope, values, depth)
        said = ""
        for number, row in enumerate(rows, 1):
            if listed and number > 1:
                comma = LAST_COMMA if number == len(rows) else COMMA
                said += self.say(comma, facts, tick, scope, values, depth)
            said += self.say(item, facts, tick, inner, row, depth)
        return said

    def _in_order(
        self, rows: list[Row], condition: TextCondition, scope: Scope, old: int
    ) -> list[Row]:
        """Matches sort by id, except that things of a subtype come after those of the type."""
        types, placeholders = self._types, scope.placeholders
        if len(rows) < 2 or all(
            types[row[slot]] == placeholders[slot].type
            for slot in range(old, len(placeholders))
            for row in rows
        ):
            return sorted(rows)

        def place(row: Row) -> Iterable[Any]:
            for _, terms in condition.facts:
                ids = [row[placeholders.index(term)] for term in terms]
                subtypes = [
                    (n, types[id_]) for n, id_ in enumerate(ids) if types[id_] != terms[n].type
                ]
                yield len(subtypes), subtypes, ids

        return sorted(rows, key=lambda row: list(place(row)))
