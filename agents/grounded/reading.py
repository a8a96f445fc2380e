"""What an instruction may mean in the game's own names, and how likely each meaning still is."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from heapq import nlargest
from itertools import product
from math import prod
from typing import Any, NamedTuple

from reflexgrad_agents.grounded.affordances import Use
from reflexgrad_agents.grounded.instruction import COUNTS, Instruction
from reflexgrad_agents.grounded.language import kind_of, mentions
from reflexgrad_agents.grounded.questions import Questions, shares
from reflexgrad_agents.grounded.world import World

UNSEEN = "none of these"
UNSAID = 0.15
"""The weight of a meaning that departs from the instruction's words."""
BEAM = 6
"""How many meanings of each part are kept."""

Weights = dict[Any, float]


class Reading(NamedTuple):
    """Apply `verb` to `times` things of the kind `subject`, and bring each to `target`."""

    subject: str
    verb: str | None = None
    target: str | None = None
    times: int = 1

    def __str__(self) -> str:
        things = f"{self.times} {self.subject}"
        steps = [f"{self.verb or 'get'} {things}", self.target and f"bring it to {self.target}"]
        return ", then ".join(filter(None, steps))


class Readings:
    """Words are taken literally where they can be. `widen` asks what else they may mean."""

    def __init__(self, world: World, questions: Questions, notes: list[str]) -> None:
        self._world, self._questions, self._notes = world, questions, notes
        self._doubts: dict[tuple[tuple[str, frozenset[Any]], ...], float] = {}
        self._candidates: list[str] = []
        self._checked: set[tuple[str, str]] = set()
        self.has_failed = False
        """Whether a reading was tried, and found wanting."""

    def widen(self) -> None:
        """Let the subject be any thing that has been seen so far."""
        self._candidates = sorted(
            self._world.kinds.keys() - {*map(kind_of, self._world.destinations)}
        )

    def doubt(self, blame: Mapping[str, Collection[Any]], factor: float) -> None:
        """Lower every reading whose parts are among those in `blame`."""
        key = tuple((part, frozenset(values)) for part, values in blame.items())
        self._doubts[key] = self._doubts.get(key, 1.0) * factor

    def best(self, said: Instruction, is_one_of_many: bool) -> tuple[Reading, float]:
        """The likeliest reading, and its share of the weight."""
        weights = self._weigh(said, is_one_of_many)
        best = max(weights, key=weights.__getitem__)
        # A model picks a name even where none fits, so each pick is put to it again, alone.
        checks = {"subject": not self._is_inferred, "target": self._may_lie_ahead}
        for part in filter(checks.get, checks):
            words, name = getattr(said, part), getattr(best, part)
            is_guess = words and name not in (None, UNSEEN) and not _literal(words, [name])
            if is_guess and not is_one_of_many and (part, name) not in self._checked:
                self._checked.add((part, name))
                fits = self._questions.rank("synonym", ["yes", "no"], words=words, kind=name)
                self.doubt({part: [name]}, min(fits["yes"] / fits["no"], 1))
                return self.best(said, is_one_of_many)
        return best, weights[best] / (sum(weights.values()) or 1.0)

    @property
    def _is_inferred(self) -> bool:
        """Whether a word that names nothing in all the world is to be worked out from a note."""
        return self._world.is_explored and bool(self._notes)

    @property
    def _may_lie_ahead(self) -> bool:
        return not (self._world.is_explored or self._world.lists_places)

    def _weigh(self, said: Instruction, is_one_of_many: bool) -> dict[Reading, float]:
        subjects = self._subjects(said)
        if [*subjects] == [UNSEEN]:
            return {Reading(UNSEEN): 1.0}
        count = COUNTS.get(said.number, 1)
        is_plural = said.subject.endswith("s") and said.subject not in subjects
        one_more = UNSAID ** (2 - is_plural)
        counts = {count + more: one_more**more for more in range(BEAM)}
        parts: tuple[Weights, ...] = (
            subjects,
            self._verbs(said),
            self._targets(said, is_one_of_many),
            counts,
        )
        weights = {}
        for choice in product(*(nlargest(BEAM, p.items(), key=lambda x: x[1]) for p in parts)):
            reading = Reading(*(value for value, _ in choice))
            weights[reading] = prod(weight for _, weight in choice) * self._trust(reading)
        return weights

    def _trust(self, reading: Reading) -> float:
        return prod(
            factor
            for blame, factor in self._doubts.items()
            if all(getattr(reading, part) in values for part, values in blame)
        )

    def _names(self, literal: Weights, guess: Callable[[], Weights], otherwise: Weights) -> Weights:
        """A literal name stands alone until it fails. With none, `otherwise` adds to a guess."""
        if literal:
            return literal | (_scaled(guess()) | {UNSEEN: 0.0} if self.has_failed else {})
        return {name: guess().get(name, 0) + otherwise.get(name, 0) for name in guess() | otherwise}

    def _subjects(self, said: Instruction) -> Weights:
        world, literal = self._world, _literal(said.subject, self._world.kinds)

        @cache
        def guess() -> Weights:
            ruled_out = {*literal, *(world.fixtures if said.target else ())}
            options = [kind for kind in self._candidates if kind not in ruled_out]
            notes = options and self._is_inferred and self._notes
            thought = notes and self._questions.write("thought", said=said, notes=notes)
            asked = self._questions.rank("subject", [UNSEEN, *options], said=said, thought=thought)
            return _spelt_alike(asked, said.subject)

        # A model picks the nearest thing that it is shown, however much is still to be searched.
        is_for_the_actor = not (self._is_inferred or world.lists_places)
        unseen = UNSAID * (2 * (not world.is_explored) or is_for_the_actor)
        return self._names(literal, guess, {UNSEEN: unseen})

    def _targets(self, said: Instruction, is_one_of_many: bool) -> Weights:
        known = self._world.fixtures | self._world.portable
        literal = _literal(said.target, known) if said.target else {None: 1.0}

        @cache
        def guess() -> Weights:
            options = sorted(self._world.fixtures - literal.keys())
            if said.target and not is_one_of_many:
                asked = self._questions.calibrated("target", options, said.target)
            else:
                asked = self._questions.rank("destination", options, said=said)
            return _spelt_alike(asked, said.target)

        unseen = UNSAID * (2 * self._may_lie_ahead or 1 / 2)
        return self._names(literal, guess, {UNSEEN: unseen, None: UNSAID**2})

    def _verbs(self, said: Instruction) -> Weights:
        grammar, serves = self._world.grammar, self._world.verbs.serves
        verbs = {grammar.example(v): v for v in grammar.slots if not serves(Use.TRAVEL, v)}
        stated = {form: 1.0 for form, verb in verbs.items() if verb == said.change}
        implied = self._questions.rank("implied", verbs if self.has_failed else (), said=said)
        if said.change and not stated:
            stated = self._questions.calibrated("verb", verbs, said.change)
            if self._world.verbs.may_be_unseen(said.change):
                # Until its verb is on offer, the word stands in for it.
                verbs[said.change] = said.change
                unfit = [form for form in stated if any(serves(use, verbs[form]) for use in Use)]
                stated[said.change] = UNSAID + sum(map(stated.pop, unfit))
        weights: Weights = defaultdict(float, {None: max(not stated, UNSAID**2)})
        for form, chance in [*stated.items(), *_scaled(implied).items()]:
            # To get a thing and to bring it are part of any plan, so those verbs count as none.
            is_routine = serves(Use.FETCH, verbs[form]) or serves(Use.DEPOSIT, verbs[form])
            weights[None if is_routine else verbs[form]] += chance
        return weights


def _scaled(weights: Weights) -> Weights:
    return {option: UNSAID * weight for option, weight in weights.items()}


def _literal(phrase: str, kinds: Iterable[str]) -> Weights:
    """The name that ends a phrase, if one does."""
    return {kind: 1.0 for kind, words in mentions(phrase, kinds).items() if phrase.endswith(words)}


def _spelt_alike(chances: dict[str, float], phrase: str) -> Weights:
    """A name gains from each word of the phrase that it holds."""
    stems = [word.removesuffix("s") for word in re.findall(r"\w{4,}", phrase)]
    gains = {kind: sum(stem in kind.lower() for stem in stems) for kind in chances}
    return shares({kind: chance / UNSAID ** gains[kind] for kind, chance in chances.items()})
