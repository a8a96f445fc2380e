"""Which of a game's verbs travel, fetch, deposit and uncover: guessed, then put to the test."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from reflexgrad_agents.grounded.language import Command, Grammar
from reflexgrad_agents.grounded.questions import SURE, Questions

NONE, OTHER = "none", "other"
EVIDENCE = 4.0
"""The odds by which what a verb did counts for or against it."""
VOTES = 3
"""What the model's choice of the verb that travels is worth, in steps that show it."""


class Use(StrEnum):
    TRAVEL = "travel"
    FETCH = "fetch"
    DEPOSIT = "deposit"
    UNCOVER = "uncover"
    INSPECT = "inspect"


_EXAMPLES = {
    Use.TRAVEL: ("going", "yonder"),
    Use.FETCH: ("taking", "parcel", "trolley"),
    Use.DEPOSIT: ("placing", "parcel", "trolley"),
    Use.UNCOVER: ("opening", "crate"),
    Use.INSPECT: ("reading", "leaflet"),
}
"""For each use, what the questions call it, and the names that they speak of."""


class Affordances:
    """The model ranks the game's templates for each use. Verbs that share a first word are one."""

    def __init__(self, grammar: Grammar, questions: Questions) -> None:
        self._grammar, self._questions = grammar, questions
        self._odds: dict[tuple[Use, str], float] = {}
        self._verbs: dict[tuple[Use, int], set[str]] = {}
        self._votes: Counter[str] = Counter()

    @property
    def has_errands(self) -> bool:
        """Whether, by the model's word, there are places to go to or things to carry about."""
        travel, fetch, deposit = (
            self._likeliest(use) for use in (Use.TRAVEL, Use.FETCH, Use.DEPOSIT)
        )
        return bool(travel or (fetch and (deposit or self._grammar.is_inferred)))

    def serves(self, use: Use, verb: str) -> bool:
        """Whether a verb is taken to have a use. Until the evidence parts them, ties all do."""
        family = _family(verb)
        guessed = self._likeliest(Use.TRAVEL) == {family}
        travels = self._votes[family] + VOTES * guessed > 0
        return travels if use is Use.TRAVEL else not travels and family in self._likeliest(use)

    def may_be_unseen(self, word: str) -> bool:
        """Whether a word may call for a verb that has none of the uses, and is yet to turn up."""
        return self._grammar.is_inferred and self._fits(f"{word} X", OTHER)

    def among(self, use: Use, commands: Iterable[Command]) -> list[Command]:
        return [command for command in commands if self.serves(use, command.verb)]

    def note(self, use: Use, command: Command, worked: bool) -> None:
        """One success outweighs any number of failures, which may have had other causes."""
        key = use, _family(command.verb)
        odds = self._odds.get(key, 1.0)
        self._odds[key] = EVIDENCE if worked or odds > 1 else odds / EVIDENCE
        self._verbs.clear()

    def note_opening(self, offered: list[Command]) -> None:
        """One does not travel to what can be picked up, and far things allow nothing else."""
        named = [command for command in offered if command.names]
        lying = {c.names[:1] for c in named if self._likeliest(Use.FETCH) == {_family(c.verb)}}
        are_far = len({command.verb for command in named}) == 1 and len(named) > VOTES
        for command in named:
            if command.names in lying or are_far:
                self.vote(command, travels=command.names not in lying)

    def vote(self, command: Command, travels: bool) -> None:
        """Whether a verb travels is put to a vote, so that one strange step does not decide it."""
        self._votes[_family(command.verb)] += 2 * travels - 1

    def _likeliest(self, use: Use) -> set[str]:
        # Without templates, verbs turn up as play goes on.
        key = use, len(self._grammar.forms) + len(self._grammar.slots)
        if key not in self._verbs:
            odds = {
                verb: chance * self._odds.get((use, _family(verb)), 1.0)
                for verb, chance in self._ask(use).items()
                if use is Use.FETCH or self._likeliest(Use.FETCH) != {_family(verb)}
            }
            most = max(odds.values())
            best = [verb for verb in odds if odds[verb] == most and verb != NONE]
            self._verbs[key] = {_family(verb) for verb in best if self._may_mean(verb, use)}
        return self._verbs[key]

    def _ask(self, use: Use) -> dict[str, float]:
        grammar, (_, *names) = self._grammar, _EXAMPLES[use]
        verbs = [v for v in grammar.forms if 0 < len(grammar.slots.get(v, ())) <= len(names)]
        verbs += [v for v in grammar.forms if use is Use.TRAVEL and v not in grammar.slots]
        examples = {grammar.example(verb, names): verb for verb in verbs}
        ranked = self._questions.rank("affordance", [*examples, NONE], use=use)
        return {examples.get(text, NONE): chance for text, chance in ranked.items()}

    def _may_mean(self, verb: str, use: Use) -> bool:
        """A model picks a verb for a use even in a game that has none, so its pick is checked."""
        return self._fits(self._grammar.example(verb), _EXAMPLES[use][0])

    def _fits(self, command: str, meant: str) -> bool:
        meanings = [meant, *(meaning for meaning, *_ in _EXAMPLES.values()), OTHER]
        chances = self._questions.rank("meaning", meanings, command=command)
        return chances[meant] > (1 - SURE) * max(chances.values())


def _family(verb: str) -> str:
    return verb.partition(" ")[0]
