"""Reads TextWorld's grammar format: a command and a reply for each action, and text rules."""

import ast
import re
import reprlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from reflexgrad_gym.files import GameFileError, read_json_object

MAX_EXPRESSION = 300
MAX_CONDITION = 2_000
# Besides its id, type and name, TextWorld gives each thing the same fields.
FIXED_FIELDS: dict[str, "Text | None"] = {
    "definite": ("the",),
    "indefinite": ("a",),
    **dict.fromkeys(["noun", "adj", "desc", "room_type", "synonyms"]),
}


class Placeholder(NamedTuple):
    name: str
    type: str


class TextCondition(NamedTuple):
    """Facts that must all be there, as in `holds(a:agent, o:object) & ishot(o:object)`."""

    text: str
    facts: tuple[tuple[str, tuple[Placeholder, ...]], ...]


class Symbol(NamedTuple):
    """`#name#`: the first text rule of that name whose condition holds."""

    name: str


class Field(NamedTuple):
    """`o.name`, `o.id` or `o.type`."""

    variable: str
    field: str


class Each(NamedTuple):
    """`{item | condition}`: the item for each match. In square brackets, they form a list."""

    item: "Text"
    condition: TextCondition | None
    listed: bool


Text = tuple[str | Symbol | Field | Each, ...]


class ActionText(NamedTuple):
    command: Text
    reply: Text


class TextGrammar(NamedTuple):
    actions: dict[str, ActionText]
    rules: dict[str, list[tuple[TextCondition | None, Text]]]


_GAP = r"(?:\s|#.*)*+"
_FIELD = re.compile(rf'{_GAP}(\w+){_GAP}::{_GAP}(?:"""((?:[^"]++|"(?!""))*+)"""|"([^"]*)"){_GAP};')
_ACTION = re.compile(rf"{_GAP}action\s{_GAP}([\w/-]+){_GAP}\{{")
_ACTION_END = re.compile(rf"{_GAP}\}}")
_END = re.compile(rf"{_GAP}\Z")

_TAG = r"\#(?P<{}>[\w()/!<>\-\s,.]++)\#"
_PLAIN = r'[^;|"<>\[\]\#{}]'
_PART = re.compile(
    rf"""\t*+(?:
        (?P<listed>\[\t*+)? \{{\t*+ (?:{_TAG.format("item")} | (?P<expression>[^|\[\]{{}}\n<>]++))
            (?:\s*+\|\s*+ (?P<condition>[^;|{{}}\n\[\]\#]++))? \t*+\}} (?(listed)\t*+\])
        | {_TAG.format("symbol")}
        | "(?P<quoted>{_PLAIN}*+)"
        | (?P<plain>{_PLAIN}++)
    )""",
    re.VERBOSE,
)
_ODD_ESCAPE = re.compile(r"""(?:[^\\]|\\[nt'"\\])*+\\""")
_FACT = re.compile(r"\s*(!?)([\w/]+)\s*\(([^()]*)\)\s*")
_PLACEHOLDER = re.compile(r"\s*+([\w']+)\s*+(?::\s*([\w/-]+))?\s*")


def read_grammar(source: str) -> TextGrammar:
    grammar = TextGrammar({}, {})
    position = 0
    while not _END.match(source, position):
        if action := _ACTION.match(source, position):
            fields, position = {}, action.end()
            while field := _FIELD.match(source, position):
                fields[field[1]], position = field[2] or field[3] or "", field.end()
            end = _ACTION_END.match(source, position)
            if not end or not {"template", "feedback"} <= fields.keys():
                raise GameFileError(f"the grammar's action {action[1]} is damaged")
            wording = ActionText(read_text(fields["template"]), read_text(fields["feedback"]))
            grammar.actions[action[1].lower()] = wording
            grammar.rules.update(_read_rules(fields.get("grammar", "{}")))
            position = end.end()
        elif (field := _FIELD.match(source, position)) and field[1] == "grammar":
            grammar.rules.update(_read_rules(field[2] or ""))
            position = field.end()
        else:
            raise GameFileError(f"the grammar is damaged at {source[position:].strip()[:40]!r}")
    return grammar


@lru_cache(maxsize=64)
def _read_rules(block: str) -> dict[str, list[tuple[TextCondition | None, Text]]]:
    rules = read_json_object(re.sub(r"\n[ \t]*+#.*", "\n", block), "a block of the grammar")
    return {name: list(_read_choices(name, choices)) for name, choices in rules.items()}


def _read_choices(name: str, choices: Any) -> Iterator[tuple[TextCondition | None, Text]]:
    for choice in choices if isinstance(choices, list) else [None]:
        match choice:
            case {"rhs": str(text), **rest} if not rest.get("condition"):
                yield None, read_text(text)
            case {"rhs": str(text), "condition": str(condition)}:
                yield _read_condition(condition), read_text(text)
            case _:
                raise GameFileError(f"the text rule {name!r} is damaged")


@lru_cache(maxsize=512)
def read_text(source: str) -> Text:
    """As in TextWorld, text ends silently at a character that has no meaning there, like `;`."""
    parts: list[str | Symbol | Field | Each] = []
    source, position = re.sub(r"\A(?://.*|\s*)\n?", "", source), 0
    while part := _PART.match(source, position):
        position = part.end()
        if part["symbol"]:
            parts.append(Symbol(part["symbol"]))
        elif part["item"] or part["expression"]:
            item = (Symbol(part["item"]),) if part["item"] else _read_expression(part["expression"])
            condition = _read_condition(part["condition"]) if part["condition"] else None
            listed = bool(part["listed"])
            parts += [Each(item, condition, listed)] if condition or listed else item
        else:
            parts.append(part["plain"] or part["quoted"])
    return tuple(parts)


@lru_cache(maxsize=512)
def _read_condition(text: str) -> TextCondition:
    if len(text) > MAX_CONDITION:
        raise GameFileError(f"a condition of the grammar is over {MAX_CONDITION:,} characters long")
    facts = []
    for written in text.split("&"):
        fact = _FACT.fullmatch(written)
        terms = fact[3].split(",") if fact and fact[3].strip() else []
        found = [match for term in terms if (match := _PLACEHOLDER.fullmatch(term))]
        if not fact or len(found) < len(terms):
            raise GameFileError(f"the grammar's condition {reprlib.repr(text)} is damaged")
        name = negate(fact[2]) if fact[1] else fact[2]
        placeholders = tuple(Placeholder(term[1], term[2] or term[1]) for term in found)
        facts.append((f"{name}/{len(terms)}", placeholders))
    return TextCondition(text, tuple(facts))


def negate(predicate: str) -> str:
    return predicate.removeprefix("not_") if predicate.startswith("not_") else f"not_{predicate}"


def _read_expression(source: str) -> Text:
    """Expressions look like Python and are parsed as such, but are never run."""

    def convert(node: ast.expr) -> Text | None:
        match node:
            case ast.Constant(None):
                return None
            case ast.Constant(str(value)):
                return (value,) if value else ()
            case ast.Name(variable):
                return (Field(variable, "name"),)
            case ast.Attribute(ast.Name(variable), "id" | "type" | "name" as field):
                return (Field(variable, field),)
            case ast.Attribute(ast.Name(), field) if field in FIXED_FIELDS:
                return FIXED_FIELDS[field]
            case ast.BinOp(left, ast.Add(), right):
                first, second = convert(left), convert(right)
                if first is None or second is None:
                    raise SyntaxError("it adds a field that has no value")
                return first + second
            case ast.BoolOp(ast.Or(), operands):
                choices = list(map(convert, operands))
                return next(filter(None, choices), choices[-1])
        raise SyntaxError("only fields, strings, '+' and 'or' are allowed")

    try:
        if len(source) > MAX_EXPRESSION:
            raise SyntaxError(f"it is longer than {MAX_EXPRESSION} characters")
        if _ODD_ESCAPE.match(source):  # Python would print a warning of its own.
            raise SyntaxError("a backslash may only stand before n, t, a quote or a backslash")
        text = convert(ast.parse(source.strip(), mode="eval").body)
    except (SyntaxError, ValueError) as error:
        raise GameFileError(
            f"the grammar's expression {reprlib.repr(source)} is not supported: {error.args[0]}"
        ) from None
    return ("None",) if text is None else text
