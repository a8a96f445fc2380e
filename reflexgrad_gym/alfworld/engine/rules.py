"""What a domain's actions allow and change.

The stock engine grounds every action ahead of play, through the Fast Downward planner, and drops
each effect that it can tell will never matter. That shows in the game, so the same test is made
here: an action left with no effect is not offered, and the grammar sees every effect that
is left, whether its `when` holds or not.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from reflexgrad_gym.alfworld.engine.pddl import ActionSchema, EffectSchema, read_domain
from reflexgrad_gym.files import GameFileError
from reflexgrad_gym.query import (
    EQUALS,
    Atom,
    Clause,
    Facts,
    Query,
    Relation,
    Row,
    compile_query,
    has_type,
    work_limit,
)

MAX_RULES = 1_000
MAX_SIZE = 30_000
"""Over all rules, the size of the precondition times that of the effects."""
MAX_EXPLORATION = 2_000_000

Fact = tuple[str, Row]
Causes = dict[Fact, tuple[Clause, Row]]


def reachable(predicate: str) -> str:
    """The name of the relation that lists every row that `predicate` could ever have."""
    return f"reachable {predicate}"


class Rules:
    """A compiled domain, which all its games share. Fluents are the predicates that change."""

    def __init__(self, text: str) -> None:
        self.domain = read_domain(text)
        actions = [action for action in self.domain.actions if action.effects]
        effects = [effect for action in actions for effect in action.effects]
        count = sum(len(action.preconditions) for action in actions)
        if count > MAX_RULES or sum(map(_size, actions)) > MAX_SIZE:
            raise GameFileError("the domain's actions are too many or too large")
        self.fluents = frozenset(effect.atom.predicate for effect in effects)
        self.conditional = {e.atom.predicate for e in effects if e.condition != Clause()}
        self.all = [
            Rule(action, precondition, self.fluents)
            for action in actions
            for precondition in action.preconditions
        ]
        tests = [rule.precondition for rule in self.all] + [e.condition for e in effects]
        self.reads = {atom.predicate for clause in tests for atom in clause.all_atoms()}

    def explore(self, facts: Facts, strict: bool) -> Iterator[tuple[Facts, Causes]]:
        """Ever larger sets of facts that play could reach if nothing were ever deleted.

        With each comes the match that first added each fact. Unless `strict`, negations and the
        types of an effect's own variables are ignored, as the stock engine ignores them here.
        """
        tick = work_limit(MAX_EXPLORATION)
        causes: Causes = {}
        while True:
            yield facts, causes
            new: dict[str, list[Row]] = {}
            for rule in self.all:
                for atom, clause, query in rule.relaxed[strict]:
                    known, width = facts[atom.predicate].rows, len(atom.terms)
                    rows = [row for row in query(facts, tick, ()) if row[:width] not in known]
                    for row in sorted(rows):
                        if (fact := (atom.predicate, row[:width])) not in causes:
                            causes[fact] = clause, row[width:]
                            new.setdefault(atom.predicate, []).append(row[:width])
            if not new:
                return
            facts = facts | {name: Relation(facts[name].rows.union(new[name])) for name in new}


compile_rules = lru_cache(maxsize=16)(Rules)


def _size(action: ActionSchema) -> int:
    effects = sum(effect.condition.size for effect in action.effects)
    return effects * sum(clause.size + effects for clause in action.preconditions)


def variables_of(clause: Clause) -> list[str]:
    return list(dict.fromkeys(variable for atom in clause.atoms for variable in atom.variables))


def ground(clause: Clause, row: Row, fluents: frozenset[str]) -> list[Fact]:
    """The fluent facts that `clause` needs, given a value for each of its variables."""
    values = dict(zip(variables_of(clause), row, strict=True))
    return [
        (atom.predicate, tuple([values.get(term, term) for term in atom.terms]))
        for atom in clause.atoms
        if atom.predicate in fluents
    ]


def relax(clause: Clause, fluents: frozenset[str]) -> Clause:
    """`clause` without the negations that play could change."""
    fixed = [
        part
        for part in clause.forbidden
        if fluents.isdisjoint(atom.predicate for atom in part.all_atoms())
    ]
    return Clause(clause.atoms, tuple(fixed))


class Rule:
    """One action under one alternative of its precondition.

    `matches` finds the rows of values that allow it. A row starts with the action's parameters.
    """

    def __init__(self, action: ActionSchema, precondition: Clause, fluents: frozenset[str]) -> None:
        self.action, self.precondition, self._fluents = action, precondition, fluents
        self._variables = variables_of(precondition)
        self.reads = frozenset(atom.predicate for atom in precondition.all_atoms())
        self.writes = frozenset(effect.atom.predicate for effect in action.effects)
        useful = [self._kept(effect) & self._can_delete(effect) for effect in action.effects]
        offered = precondition
        if Clause() not in useful:
            offered &= ~Clause(forbidden=tuple(useful))
        # Few facts of a fluent tend to hold at once, so loops had better start from one.
        atoms = sorted(offered.atoms, key=lambda atom: atom.predicate not in fluents)
        self.matches = compile_query(offered._replace(atoms=tuple(atoms)), (), self._variables)

    @cached_property
    def effects(self) -> list[tuple[str, bool, Query]]:
        """Each effect's predicate, whether it adds, and the rows that it does so for.

        Deletions come first, so a fact that is both added and deleted holds.
        """
        effects = sorted(self.action.effects, key=lambda effect: effect.adds)
        return [self._compile(effect, effect.condition) for effect in effects]

    @cached_property
    def narrated_effects(self) -> list[tuple[str, bool, Query]]:
        """The same, as the grammar sees them. Here deletions come last."""
        effects = sorted(self.action.effects, key=lambda effect: not effect.adds)
        return [self._compile(effect, self._kept(effect)) for effect in effects]

    @cached_property
    def relaxed(self) -> dict[bool, list[tuple[Atom, Clause, Query]]]:
        """For `Rules.explore`, strict or not: each added atom, what it needs, and the rows."""
        found: dict[bool, list[tuple[Atom, Clause, Query]]] = {False: [], True: []}
        for atom, adds, condition in self.action.effects:
            exact = relax(self.precondition & condition, self._fluents)
            untyped = [has_type(a.terms[0], "object") if a.is_type else a for a in condition.atoms]
            loose = Clause((*self.precondition.atoms, *untyped))
            for strict, clause in ((True, exact), (False, loose)) if adds else ():
                query = compile_query(clause, (), [*atom.terms, *variables_of(clause)])
                found[strict].append((atom, clause, query))
        return found

    def rank(self, row: Row) -> tuple[list[Fact], str, Row]:
        """When two moves share a command, the stock engine makes the one that sorts first."""
        literals = Clause((*self.precondition.atoms, *_negated(self.precondition)))
        facts = ground(literals, row, self._fluents)
        return sorted({(name.partition("/")[0], ids) for name, ids in facts}), self.action.name, row

    def _compile(self, effect: EffectSchema, condition: Clause) -> tuple[str, bool, Query]:
        query = compile_query(condition, self._variables, effect.atom.terms)
        return effect.atom.predicate, effect.adds, query

    def _kept(self, effect: EffectSchema) -> Clause:
        """Where the stock engine keeps `effect`, going by nothing that changes in play."""
        atom, adds, condition = effect
        known = self.precondition
        atoms = tuple(
            Atom(reachable(a.predicate), a.terms) if a.predicate in self._fluents else a
            for a in condition.atoms
        )
        dropped = [
            *(Clause((a,)) for a in _negated(condition) if a.predicate not in self._fluents),
            *_coincidences(condition.atoms, _negated(known)),
            *_coincidences(_negated(condition), known.atoms),
            *_coincidences((atom,), known.atoms if adds else _negated(known & condition)),
        ]
        for other in () if adds else self.action.effects:
            if other.adds and other.condition == condition:
                dropped += _coincidences((atom,), (other.atom,))
            elif other.adds and self._is_fixed(other.condition):
                dropped += [other.condition & c for c in _coincidences((atom,), (other.atom,))]
        return Clause(atoms, tuple(dropped))

    def _can_delete(self, effect: EffectSchema) -> Clause:
        """Deleting a fact that could never hold is no effect either."""
        if effect.adds or effect.atom in self.precondition.atoms:
            return Clause()
        return Clause((Atom(reachable(effect.atom.predicate), effect.atom.terms),))

    def _is_fixed(self, clause: Clause) -> bool:
        plain = len(_negated(clause)) == len(clause.forbidden)
        return plain and self._fluents.isdisjoint(atom.predicate for atom in clause.all_atoms())


def _negated(clause: Clause) -> tuple[Atom, ...]:
    """The atoms under a plain `not`."""
    return tuple(
        part.atoms[0]
        for part in clause.forbidden
        if part.size == 2 and part.atoms and not part.atoms[0].is_type
    )


def _coincidences(firsts: tuple[Atom, ...], seconds: tuple[Atom, ...]) -> Iterator[Clause]:
    """The ways in which an atom of `firsts` is the same fact as one of `seconds`."""
    for first in firsts:
        for second in seconds:
            if first.predicate == second.predicate:
                pairs = zip(first.terms, second.terms, strict=True)
                yield Clause(tuple(Atom(EQUALS, pair) for pair in pairs if pair[0] != pair[1]))
