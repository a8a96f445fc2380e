"""Reading a game's commands by its own templates, and finding its names in free text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import cycle
from typing import NamedTuple, cast

from reflexgrad_agents.view import SLOT

_PREPOSITION = (
    "(?:aboard|about|above|across|against|around|at|behind|below|beneath|beside|by|down|for|from"
    "|in|inside|into|near|off|on|onto|out|over|through|to|towards?|under|up|upon|using|with)"
)
_JOINT = f" {_PREPOSITION}(?:[ /](?:{_PREPOSITION}|of))* "
_NAME = rf"(?:(?:the|an?) (?!{_PREPOSITION} |\d+\b))?(.+?)"
_IMPERATIVE = re.compile(
    f"([^ ]*(?: {_PREPOSITION}(?= [^ ]))*)(?: {_NAME}(?:({_JOINT}){_NAME})?)? *", re.DOTALL
)
"""Splits any text into a verb with its particles, a name, prepositions and a second name."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


class Command(NamedTuple):
    """`names` fill the slots that are labelled `slots`. A command with no slot is all verb."""

    text: str
    verb: str
    names: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(map(kind_of, self.names))


class Grammar:
    """Splits commands into a verb and names. `slots` and `forms` are keyed by verb."""

    def __init__(self, templates: Sequence[str]) -> None:
        labels: dict[tuple[str, ...], list[str]] = {}
        for template in templates:
            pieces = SLOT.split(template)
            form, slots = tuple(pieces[::2]), pieces[1::2]
            # Where two templates differ only in a label, a command cannot show which it fits.
            earlier = labels.get(form, slots)
            labels[form] = [a if a == b else "" for a, b in zip(earlier, slots, strict=True)]
        leads = Counter(form[0] for form in labels if len(form) > 2)
        forms = [
            (form, _verb(form, shared_lead=leads[form[0]] > 1), tuple(labels[form]))
            for form in sorted(labels, key=lambda form: -len("".join(form)))
        ]
        self._patterns = [(_pattern(form), verb, slots) for form, verb, slots in forms]
        by_size = sorted(forms, key=lambda entry: (entry[1], len(entry[2])))
        self.slots = {verb: slots for _, verb, slots in by_size if slots}
        self.forms = {verb: form for form, verb, _ in by_size}
        self.is_inferred = not templates
        """Whether it has no templates, so that verbs turn up only as they come on offer."""
        self.read = cache(self._parse)

    def example(self, verb: str, names: Sequence[str] = "XYZ") -> str:
        """A command with this verb, and `names` in its slots."""
        head, *rest = self.forms[verb]
        return head + "".join(name + fixed for name, fixed in zip(cycle(names), rest))

    def _parse(self, text: str) -> Command:
        for pattern, verb, slots in self._patterns:
            if match := pattern.match(text):
                return Command(text, verb, match.groups(), slots)
        return self._infer(text)

    def _infer(self, text: str) -> Command:
        """Read a command that fits no template as plain English, and learn its form."""
        verb, first, joint, second = cast(re.Match[str], _IMPERATIVE.fullmatch(text)).groups("")
        if not first:
            self.forms.setdefault(verb, (verb,))
            return Command(text, verb)
        names = tuple(filter(None, (first, second)))
        if verb not in self.slots:  # It may have been seen bare.
            self.forms[verb] = f"{verb} ", *filter(None, [joint]), ""
            self.slots[verb] = ("",) * len(names)
        return Command(text, verb, names, ("",) * len(names))


def _verb(form: tuple[str, ...], shared_lead: bool) -> str:
    """A form's first words, or all of them where the first do not tell it from another."""
    if len(form) > 2 and form[0].strip() and not shared_lead:
        return form[0].strip()
    return " ".join("".join(form).split())


def _pattern(form: tuple[str, ...]) -> re.Pattern[str]:
    """Its groups are the names between a form's fixed parts. Being atomic, they never backtrack."""
    fixed = [*map(re.escape, form)]
    fixed[-1] += r"\Z"
    slots = (f"(?>(.+?){after or ' '})" for after in fixed[1:])
    return re.compile(fixed[0] + "".join(slots), re.DOTALL)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str:
    """A name less the number that tells it from others of its kind."""
    return re.sub(r"(?<=\S) \d+$", "", name)


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if re.search(r"\w", part)]


def mentions(text: str, kinds: Iterable[str]) -> dict[str, str]:
    """The kinds that a text speaks of, in its order, each with its spelling there.

    Case, spaces and a plural ending do not count, and the longest name wins.
    """
    by_letters = {"".join(re.findall(r"\w+", kind.lower())): kind for kind in kinds}
    longest = max(map(len, by_letters), default=0) + len("es")
    tokens = list(re.finditer(r"\w+", text))
    found: dict[str, str] = {}
    start = 0
    while start < len(tokens):
        letters, match, after = "", None, start + 1
        for end in range(start, len(tokens)):
            letters += tokens[end][0].lower()
            if len(letters) > longest:
                break
            for stem in (letters.removesuffix("es"), letters.removesuffix("s"), letters):
                if stem in by_letters:
                    match, after = by_letters[stem], end + 1
        if match is not None:
            found.setdefault(match, text[tokens[start].start() : tokens[after - 1].end()])
        start = after
    return found
