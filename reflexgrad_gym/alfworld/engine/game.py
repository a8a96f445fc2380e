"""A compiled game: the rules of its domain, joined to its own objects, goal and grammar."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from functools import cache, partial
from itertools import chain
from operator import itemgetter
from typing import Any, Self

from reflexgrad_gym.alfworld.engine.grammar import Placeholder, Symbol, negate, read_grammar
from reflexgrad_gym.alfworld.engine.names import readable_names
from reflexgrad_gym.alfworld.engine.narration import Narrator, action_scope, has_exact_type
from reflexgrad_gym.alfworld.engine.pddl import Problem, read_problem
from reflexgrad_gym.alfworld.engine.rules import Rule, Rules, compile_rules, reachable
from reflexgrad_gym.files import GameFileError, read_json_object
from reflexgrad_gym.query import (
    Facts,
    Relation,
    Row,
    Tick,
    compile_query,
    has_type,
    work_limit,
)

INTRO = (Symbol("intro"),)
NO_ROWS = Relation()


def read_sections(content: bytes) -> dict[str, Any]:
    """The JSON envelope of a `.tw-pddl` file."""
    sections = read_json_object(content, "the file")
    for name in ("pddl_domain", "pddl_problem", "grammar"):
        if not isinstance(sections.get(name), str):
            raise GameFileError(f"the file has no {name!r} text")
    return sections


class Game:
    """All that stays fixed while one `.tw-pddl` file is played. A `State` holds the rest.

    Args:
        content: The file's bytes.
        origin: What errors call the file.
    """

    def __init__(self, content: bytes, origin: str) -> None:
        self.content, self.origin = content, origin
        sections = read_sections(content)
        self.rules = compile_rules(sections["pddl_domain"])
        self.grammar = read_grammar(sections["grammar"])
        problem = read_problem(sections["pddl_problem"], self.rules.domain)
        self.goals = problem.goals
        self.goal_queries = [compile_query(goal, (), ()) for goal in self.goals]
        self.goal_reads = {atom.predicate for goal in self.goals for atom in goal.all_atoms()}

        self._types = problem.types
        tick = work_limit()
        # Objects that no fact mentions take no number.
        self._name(sorted(set(chain.from_iterable(chain(*problem.facts.values())))), tick)

        texts = [INTRO, *chain.from_iterable(verb.wording for verb in self.verbs)]
        tested = [fact for test in self.narrator.footprint(texts, tick)[0] for fact in test.facts]
        narrated = {predicate for predicate, _ in tested}
        # The narration's view of these fluents can differ from the truth: see `rules`.
        self.narrated_fluents = {
            fluent
            for fluent in self.rules.fluents
            if negate(fluent) in narrated
            or (fluent in narrated and fluent in self.rules.conditional)
        }
        facts = self._initial_facts(problem, narrated, {p for _, ps in tested for p in ps})
        # Nothing here refers back to the game, so it is freed as soon as its last episode ends.
        explore = cache(partial(_reachable_facts, self.rules, facts))
        self.facts = facts | {reachable(it): _Reachable(explore, it) for it in self.rules.fluents}
        self.narrated_facts = {
            name: self.facts.get(name, NO_ROWS)
            for fluent in self.narrated_fluents
            for name in (fluent, negate(fluent))
            if name not in self.rules.fluents - self.rules.conditional
        }
        self.intro = self._say_intro()

    def renumbered(self, ids: Sequence[str]) -> Self:
        """The same game with its objects numbered in the order of `ids`, a shuffle of its own."""
        twin = copy(self)
        twin._name(ids, work_limit())
        twin.intro = twin._say_intro()
        return twin

    def _say_intro(self) -> str:
        return self.narrator.say(INTRO, self.facts, work_limit(), action_scope(()), ())

    def _name(self, ids: Sequence[str], tick: Tick) -> None:
        self.ids = tuple(ids)
        names = {id_: id_ for id_ in self._types} | readable_names(ids)
        self.narrator = Narrator(self.grammar, self._types, names)
        self.verbs = [Verb(rule, self, tick) for rule in self.rules.all]

    def _initial_facts(
        self, problem: Problem, narrated: set[str], placeholders: set[Placeholder]
    ) -> Facts:
        """A relation for each predicate and type that some query may ask about."""
        asked = self.rules.reads | self.rules.fluents | self.goal_reads | narrated
        things: dict[str, list[Row]] = defaultdict(list)
        for id_, type_name in problem.types.items():
            things[type_name].append((id_,))
        rows: dict[str, list[Row]] = defaultdict(list, problem.facts)
        for type_name, supertypes in self.rules.domain.supertypes.items():
            rows[has_exact_type("", type_name).predicate] = things[type_name]
            for supertype in supertypes:
                rows[has_type("", supertype).predicate] += things[type_name]
        for type_name in ["object", *(placeholder.type for placeholder in placeholders)]:
            asked |= {has_type("", type_name).predicate, has_exact_type("", type_name).predicate}
        for verb in self.verbs:
            asked |= {has_exact_type("", p.type).predicate for p in verb.scope.placeholders}
        return {name: Relation(rows[name]) if rows[name] else NO_ROWS for name in asked}


def _reachable_facts(rules: Rules, start: Facts) -> Facts:
    """Costly, and needed only by games whose actions or grammar differ from ALFWorld's."""
    *_, (facts, _) = rules.explore(start, strict=False)
    return facts


class _Reachable(Relation):
    """Finds its rows only if a query asks for them."""

    __slots__ = ("_explore", "_predicate")

    def __init__(self, explore: Callable[[], Facts], predicate: str) -> None:
        self._explore, self._predicate = explore, predicate

    @property
    def rows(self) -> frozenset[Row]:  # type: ignore[override]
        return self._explore()[self._predicate].rows


class Verb:
    """A rule, with the command and the reply that one game's grammar gives it."""

    def __init__(self, rule: Rule, game: Game, tick: Tick) -> None:
        name, parameters = rule.action.name, rule.action.parameters
        if name not in game.grammar.actions:
            raise GameFileError(f"the grammar has no words for the action {name!r}")
        self.rule, self.wording, self._narrator = rule, game.grammar.actions[name], game.narrator
        placeholders = (Placeholder(v[1:].split()[0], kind) for v, kind in parameters.items())
        self.scope = action_scope(tuple(placeholders))

        # A command is worded once for the values that it depends on, unless play can change it.
        conditions, variables = game.narrator.footprint([self.wording.command], tick)
        tested = {name for test in conditions for name, _ in test.facts}
        used = {p for test in conditions for _, terms in test.facts for p in terms}
        searches = not used.issubset(self.scope.placeholders)
        slots = [
            slot
            for slot, p in enumerate(self.scope.placeholders)
            if searches or p in used or p.name in variables
        ]
        self._key: Callable[[Row], Any] = itemgetter(*slots) if slots else itemgetter(slice(0))
        self._lasting = game.rules.fluents.isdisjoint([*tested, *map(negate, tested)])
        self._commands: dict[Any, str] = {}
        self.reads = rule.reads | tested

    def commands(self, rows: list[Row], view: Facts, tick: Tick) -> list[str]:
        known, key = self._commands, self._key
        return [known.get(key(row)) or self._word(row, view, tick) for row in rows]

    def reply(self, row: Row, view: Facts, tick: Tick) -> str:
        values = row[: self.scope.parameters]
        return self._narrator.say(self.wording.reply, view, tick, self.scope, values)

    def _word(self, row: Row, view: Facts, tick: Tick) -> str:
        values = row[: self.scope.parameters]
        command = self._narrator.say(self.wording.command, view, tick, self.scope, values)
        if self._lasting:
            self._commands[self._key(row)] = command
        return command
