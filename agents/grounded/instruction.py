"""One sentence of a task or a note, taken apart by the model."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from reflexgrad_agents.grounded.affordances import NONE
from reflexgrad_agents.grounded.language import kind_of, mentions
from reflexgrad_agents.grounded.questions import Questions
from reflexgrad_agents.grounded.world import World
from reflexgrad_agents.replies import read_field

ALL = "all"
COUNTS = {"one": 1, "two": 2, "three": 3, "several": 2, ALL: 99}
_PRONOUN = re.compile(r"\b(it|them)\b")
_LIST = re.compile(r",|\band\b")
_NEGATION = re.compile(r"\b(not|never|avoid)\b|n['\u2019]t\b", re.IGNORECASE)


class Instruction(NamedTuple):
    """The parts are in the sentence's words, not the game's, and empty where it has none.

    "Get two waxed skis to the rack" has the `subject` "skis", the `number` "two", the `change`
    "waxed" and the `target` "rack".
    """

    sentence: str
    subject: str = ""
    number: str = ""
    change: str = ""
    target: str = ""


def split(sentences: Iterable[str], world: World, questions: Questions) -> list[str]:
    """Sentences as instructions that are each about one thing. What they forbid is left out."""
    steps: list[str] = []
    for sentence in sentences:
        said = parse(sentence, world, questions)
        is_named = said.subject in sentence.lower() and not _PRONOUN.fullmatch(said.subject)
        if steps and _PRONOUN.search(sentence) and not is_named:
            steps[-1] += f" {sentence}"
            continue
        is_complex = _LIST.search(f"{said.subject} {said.target}") or _NEGATION.search(sentence)
        simpler = is_complex and read_field(questions.write("steps", sentence=sentence), "commands")
        wanted = re.split(r"; *", simpler) if simpler else [sentence]
        steps += (step for step in wanted if step != NONE and not _NEGATION.search(step))
    return steps


def parse(sentence: str, world: World, questions: Questions) -> Instruction:
    """The model's answer, put right by the names that the game is known to use."""
    reply = questions.write("instruction", sentence=sentence, numbers=COUNTS)
    labels = ("object", "number", "change", "goal")
    subject, number, change, target = (read_field(reply, x).lower().strip(" .") for x in labels)
    named = mentions(sentence, world.kinds)
    places = set(map(kind_of, world.destinations))
    if not subject:  # With no answer, the parts are the names and verbs that are spelt out.
        things = [kind for kind in named if kind not in places] or [f"{sentence}?"]
        subject, target, *_ = *things, *(kind for kind in named if kind in places), ""
        change = next(iter(mentions(sentence, world.grammar.slots)), "")

    # The model may cut a name short, and take the rest of it for another part.
    whole = (words.lower() for words in named.values() if words.lower().endswith(f" {subject}"))
    subject = next(whole, subject)
    # Or it may take the change for a part of the name.
    folded = (verb for verb in world.grammar.slots if subject.startswith(f"{verb} "))
    change = next((verb for verb in folded if subject not in named), change)
    # Or for the target.
    verbs = world.grammar.slots.keys() - world.kinds.keys()
    change = next(iter(verbs & {target}), change)
    # Or, where a sentence begins with the place, take that for the thing to be brought.
    if mentions(subject, places) and target != NONE and not mentions(target, places):
        subject, target = target, subject
    void = {NONE: ""}
    others = void | dict.fromkeys(set(subject.split()) - world.grammar.slots.keys(), "")
    return Instruction(
        sentence,
        void.get(subject, subject),
        number,
        others.get(change, change),
        (others | dict.fromkeys(verbs, "")).get(target, target),
    )
