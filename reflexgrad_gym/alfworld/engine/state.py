"""Game states. A state never changes, so forks and threads share it freely."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any, Self

from reflexgrad_gym.alfworld.engine.game import Game, Verb
from reflexgrad_gym.alfworld.engine.grammar import negate
from reflexgrad_gym.alfworld.engine.rules import Rule, reachable
from reflexgrad_gym.files import GameFileError, in_file
from reflexgrad_gym.query import Facts, Relation, Row, Tick, work_limit


class State:
    """A game state, with its admissible `commands` and whether it is `won`. See `load_game`.

    Args:
        game: The compiled game.
        facts: What is true.
        narrated: What the grammar sees instead for some predicates, and its `not_` facts.
        tick: Bounds the work, from `work_limit`.
    """

    __slots__ = ("_narrated", "_offers", "_view", "commands", "facts", "game", "won")
    _offers: list[tuple[list[str], list[Row]]]
    commands: tuple[str, ...]
    won: bool

    def __init__(
        self,
        game: Game,
        facts: Facts,
        narrated: Facts,
        tick: Tick,
        before: "State | None" = None,
        changed: Iterable[str] = (),
    ) -> None:
        """Work out what is on offer, reusing from `before` all that `changed` cannot touch."""
        self.game, self.facts, self._narrated = game, facts, narrated
        self._view = view = facts | narrated
        offers = before._offers.copy() if before else [([], [])] * len(game.verbs)
        for number, verb in enumerate(game.verbs):
            if not before or not verb.reads.isdisjoint(changed):
                rows = verb.rule.matches(facts, tick, ())
                offers[number] = (verb.commands(rows, view, tick) if rows else [], rows)
        self._offers = offers
        if before and offers == before._offers:
            self.commands = before.commands
        else:
            self.commands = tuple(sorted({c for commands, _ in offers for c in commands}))
        if before and game.goal_reads.isdisjoint(changed):
            self.won = before.won
        else:
            self.won = any(query(facts, tick, ()) for query in game.goal_queries)

    @classmethod
    def initial(cls, game: Game) -> Self:
        return cls(game, game.facts, game.narrated_facts, work_limit())

    def play(self, command: str) -> tuple[str | None, "State"]:
        """The reply and the next state. A command that is not on offer gets no reply."""
        command = command.strip()
        if command not in self.commands:
            return None, self
        try:
            tick = work_limit()
            verb, row = self.move(command)
            state = self.after(verb.rule, row, tick)
            return verb.reply(row, state._view, tick), state
        except GameFileError as error:
            raise in_file(self.game.origin, error) from None

    def moves(self) -> Iterator[tuple[str, Rule, Row]]:
        """Each way to act, with its command. Two ways can share one."""
        for verb, (commands, rows) in zip(self.game.verbs, self._offers, strict=True):
            yield from zip(commands, repeat(verb.rule), rows)

    def move(self, command: str) -> tuple[Verb, Row]:
        """What a command that is on offer stands for."""
        moves = [
            (verb, row)
            for verb, (commands, rows) in zip(self.game.verbs, self._offers, strict=False)
            if command in commands
            for text, row in zip(commands, rows, strict=False)
            if text == command
        ]
        return moves[0] if len(moves) == 1 else min(moves, key=lambda m: m[0].rule.rank(m[1]))

    def after(self, rule: Rule, row: Row, tick: Tick) -> "State":
        changes: Facts = {}
        for predicate, adds, query in rule.effects:
            old = changes.get(predicate, self.facts[predicate]).rows
            rows = query(self.facts, tick, row)
            new = old.union(rows) if adds else old.difference(rows)
            if len(new) != len(old):
                changes[predicate] = Relation(new)
        narrated_changes = self._narrate(rule, row, tick)
        if not changes and not narrated_changes:
            return self
        facts, narrated = self.facts | changes, self._narrated | narrated_changes
        return State(self.game, facts, narrated, tick, self, {*changes, *narrated_changes})

    def _narrate(self, rule: Rule, row: Row, tick: Tick) -> Facts:
        """What a move changes in `narrated`. A `not_` fact exists once its fact is deleted."""
        narrated_changes: Facts = {}
        if self.game.narrated_fluents.isdisjoint(rule.writes):
            return narrated_changes
        for predicate, adds, query in rule.narrated_effects:
            if predicate in self.game.narrated_fluents:
                rows = [
                    fact
                    for fact in query(self.facts, tick, row)
                    if adds
                    or fact in self.facts[predicate].rows
                    or fact in self.facts[reachable(predicate)].rows
                ]
                for name, gains in ((predicate, adds), (negate(predicate), not adds)):
                    if name in self._narrated:
                        old = narrated_changes.get(name, self._narrated[name]).rows
                        narrated_changes[name] = Relation(
                            old.union(rows) if gains else old.difference(rows)
                        )
        return narrated_changes

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        facts = {name: self.facts[name].rows for name in self.game.rules.fluents}
        narrated = {name: relation.rows for name, relation in self._narrated.items()}
        return _restore, (self.game.content, self.game.origin, self.game.ids, facts, narrated)


@lru_cache(maxsize=256)
def load_game(content: bytes, origin: str) -> State:
    """The first state of the game in the bytes of a `.tw-pddl` file. Errors call it `origin`.

    Example:
        state = load_game(path.read_bytes(), path.name)
        reply, state = state.play(state.commands[0])
    """
    try:
        return State.initial(Game(content, origin))
    except GameFileError as error:
        raise in_file(origin, error) from None


def _restore(content: bytes, origin: str, ids: Row, *saved: dict[str, frozenset[Row]]) -> State:
    game = load_game(content, origin).game
    game = game if game.ids == ids else game.renumbered(ids)
    facts, narrated = ({name: Relation(rows) for name, rows in part.items()} for part in saved)
    return State(game, game.facts | facts, narrated, work_limit())
