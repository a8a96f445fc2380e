"""Reads PDDL: typed STRIPS with `or`, `imply`, quantifiers and conditional effects."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from reflexgrad_gym.files import GameFileError
from reflexgrad_gym.query import EQUALS, Atom, Clause, Row, has_type

MAX_DEPTH = 40
MAX_TYPES = 200
MAX_EXPANSION = 50_000
"""Parts built while the `or`s of a domain are multiplied out."""

Tree = list[Any]


class EffectSchema(NamedTuple):
    atom: Atom
    adds: bool
    condition: Clause


class ActionSchema(NamedTuple):
    """`preconditions` are alternatives: any one of them allows the action."""

    name: str
    parameters: dict[str, str]
    preconditions: list[Clause]
    effects: list[EffectSchema]


class Domain(NamedTuple):
    supertypes: dict[str, set[str]]
    constants: dict[str, str]
    predicates: set[str]
    actions: list[ActionSchema]


class Problem(NamedTuple):
    types: dict[str, str]
    facts: dict[str, list[Row]]
    goals: list[Clause]


def read_domain(text: str) -> Domain:
    domain = Domain({"object": {"object"}}, {}, {EQUALS}, [])
    reader = _FormulaReader(domain)
    for section in _read_definition(text, "domain"):
        match section:
            case [":requirements" | ":functions", *_]:
                pass  # Costs matter only to a planner.
            case [":types", *names]:
                domain.supertypes.update(_supertypes(dict(_typed(names))))
            case [":constants", *names]:
                domain.constants.update(_typed(names))
            case [":predicates", *declarations]:
                domain.predicates.update(map(_declared_predicate, declarations))
            case [":action", str(name), *parts]:
                domain.actions.append(reader.action(name, parts))
            case _:
                raise _unsupported("domain section", section)
    return domain


def read_problem(text: str, domain: Domain) -> Problem:
    types, init, goals = dict(domain.constants), [], None
    for section in _read_definition(text, "problem"):
        match section:
            case [":domain" | ":requirements" | ":metric", *_]:
                pass
            case [":objects", *names]:
                types.update(_typed(names))
            case [":init", *facts]:
                init += facts
            case [":goal", goal]:
                goals = _FormulaReader(domain).condition(goal, {})
            case _:
                raise _unsupported("problem section", section)
    if goals is None:
        raise GameFileError("the problem has no goal")
    if unknown := set(types.values()) - domain.supertypes.keys():
        raise GameFileError(f"the type {min(unknown)!r} is not declared")
    missing = [
        {t for a in goal.atoms for t in a.terms if t[0] != "?"} - types.keys() for goal in goals
    ]
    if missing and all(missing):
        raise GameFileError(f"the goal names the undeclared object {min(missing[0])!r}")
    return Problem(types, _read_facts(init, types), goals)


def _read_facts(init: Tree, objects: Iterable[str]) -> dict[str, list[Row]]:
    shared = {name: name for name in objects}.__getitem__  # One copy of each long id.
    facts = defaultdict(list)
    for fact in init:  # The hottest loop of a load, hence no `match` and no string built in it.
        if type(fact) is not list or not fact or type(name := fact[0]) is not str:
            raise _unsupported("fact", fact)
        if name != "=" and name != "not":  # Numbers are a planner's, and the unstated is false.
            try:
                facts[name, len(fact)].append(tuple(map(shared, fact[1:])))
            except (KeyError, TypeError):
                raise GameFileError(f"{_shown(fact)} names an undeclared object") from None
    return {f"{name}/{size - 1}": rows for (name, size), rows in facts.items()}


def _read_definition(text: str, kind: str) -> Tree:
    text = re.sub(";.*", "", text).lower().replace("?", " ?")
    before, *pieces = text.split("(")
    top: Tree = before.split()
    stack = [top]
    for piece in pieces:
        inside, *after_each_close = piece.split(")")
        stack[-1].append(tree := inside.split())
        stack.append(tree)
        if len(stack) > MAX_DEPTH:
            raise GameFileError(f"the {kind} is nested more than {MAX_DEPTH} deep")
        for rest in after_each_close:
            if stack.pop() is top:
                raise GameFileError(f"the {kind} has a ')' too many")
            stack[-1] += rest.split()
    if len(stack) > 1:
        raise GameFileError(f"the {kind} lacks a ')'")
    match top:
        case [["define", [found, _], *sections]] if found == kind:
            return sections
    raise GameFileError(
        f"the {kind} is not one (define ({kind} ...) ...), but {_shown(top)[1:-1]!r:.60}"
    )


def _typed(words: Any) -> Iterator[tuple[str, str]]:
    """Pairs from `a b - type c`."""
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise _unsupported("typed list", words)
    names: list[str] = []
    remaining = iter([*words, "-", "object"])
    for word in remaining:
        if word == "-":
            type_name = next(remaining)
            for name in names:
                yield name, type_name
            names = []
        else:
            names.append(word)
    if names:
        raise GameFileError("a '-' has no type after it")


def _supertypes(parents: dict[str, str]) -> Iterator[tuple[str, set[str]]]:
    if len(parents) > MAX_TYPES:
        raise GameFileError(f"the domain has more than {MAX_TYPES} types")
    for name in parents:
        lineage, ancestor = set(), name
        while ancestor not in lineage:
            lineage.add(ancestor)
            ancestor = parents.get(ancestor, ancestor)
        yield name, lineage


def _declared_predicate(declaration: Any) -> str:
    match declaration:
        case [str(name), *parameters]:
            return f"{name}/{len(list(_typed(parameters)))}"
    raise _unsupported("predicate", declaration)


def _unsupported(what: str, tree: Any) -> GameFileError:
    return GameFileError(f"damaged or unsupported {what} {_shown(tree)}")


def _shown(tree: Any) -> str:
    return reprlib.repr(tree).translate(str.maketrans("[]", "()", "',"))


class _FormulaReader:
    """`scope` maps each variable as written to a name that no other quantifier uses."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.serial = count()
        self.expansion = 0

    def action(self, name: str, parts: Tree) -> ActionSchema:
        keys = parts[::2]
        if len(parts) % 2 or any(
            k not in (":parameters", ":precondition", ":effect") for k in keys
        ):
            raise _unsupported("action", [name, *parts])
        fields = dict(zip(keys, parts[1::2], strict=True))
        declared = fields.get(":parameters", [])
        scope, types = self.declare(declared, {})
        parameters = {scope[written]: type_name for written, type_name in _typed(declared)}
        allowed = self.both([types], self.condition(fields.get(":precondition") or ["and"], scope))
        effects = list(self.effects(fields.get(":effect") or ["and"], scope, [Clause()]))
        return ActionSchema(name, parameters, allowed, effects)

    def condition(self, tree: Any, scope: dict[str, str], true: bool = True) -> list[Clause]:
        """The alternative ways for `tree` to be true, or to be false."""
        match tree:
            case ["not", part]:
                return self.condition(part, scope, not true)
            case ["imply", premise, conclusion]:
                return self.condition(["or", ["not", premise], conclusion], scope, true)
            case ["and" | "or" as joint, *parts]:
                ways = [self.condition(part, scope, true) for part in parts]
                if (joint == "or") == true:
                    return [clause for way in ways for clause in way]
                clauses = [Clause()]
                for way in ways:
                    clauses = self.both(clauses, way)
                return clauses
            case ["exists" | "forall" as quantifier, declared, body]:
                scope, types = self.declare(declared, scope)
                exists = quantifier == "exists"
                witnesses = self.both([types], self.condition(body, scope, exists))
                return witnesses if exists == true else [Clause(forbidden=tuple(witnesses))]
        clause = Clause((self.atom(tree, scope),))
        return [clause if true else ~clause]

    def effects(
        self, tree: Any, scope: dict[str, str], when: list[Clause]
    ) -> Iterator[EffectSchema]:
        match tree:
            case ["and", *parts]:
                for part in parts:
                    yield from self.effects(part, scope, when)
            case ["forall", declared, body]:
                scope, types = self.declare(declared, scope)
                yield from self.effects(body, scope, self.both(when, [types]))
            case ["when", test, body]:
                yield from self.effects(body, scope, self.both(when, self.condition(test, scope)))
            case ["increase", ["total-cost"], _]:
                pass
            case ["not", literal] | literal:
                atom = self.atom(literal, scope)
                if atom.predicate == EQUALS or atom.predicate not in self.domain.predicates:
                    raise _unsupported("effect", tree)
                self.spend(len(when))
                yield from (EffectSchema(atom, literal is tree, clause) for clause in when)

    def atom(self, tree: Any, scope: dict[str, str]) -> Atom:
        match tree:
            case [str(name), *words] if all(isinstance(word, str) for word in words):
                if unbound := [word for word in words if word[0] == "?" and word not in scope]:
                    raise GameFileError(f"the variable {unbound[0]} is not declared")
                terms = tuple(scope.get(word, word) for word in words)
                if (predicate := f"{name}/{len(terms)}") in self.domain.predicates:
                    return Atom(predicate, terms)
                if name in self.domain.supertypes and len(terms) == 1:
                    return has_type(terms[0], name)
                raise GameFileError(f"no predicate {name!r} with {len(terms)} places is declared")
        raise _unsupported("formula", tree)

    def declare(self, declared: Any, scope: dict[str, str]) -> tuple[dict[str, str], Clause]:
        """An undeclared type has no objects. ALFWorld relies on it, with `?l - location,`."""
        types = dict(_typed(declared))
        if any(name[0] != "?" for name in types):
            raise _unsupported("variable list", declared)
        self.spend(len(scope) + len(types))
        scope = scope | {name: f"{name} {next(self.serial)}" for name in types}
        return scope, Clause(tuple(has_type(scope[name], types[name]) for name in types))

    def both(self, firsts: list[Clause], seconds: list[Clause]) -> list[Clause]:
        self.spend(len(seconds) * sum(clause.size for clause in firsts))
        self.spend(len(firsts) * sum(clause.size for clause in seconds))
        return [first & second for first in firsts for second in seconds]

    def spend(self, parts: int) -> None:
        self.expansion += parts
        if self.expansion > MAX_EXPANSION:
            raise GameFileError("its conditions are too large or have too many alternatives")
