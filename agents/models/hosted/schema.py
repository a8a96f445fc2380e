"""Structured outputs: a prompt's form as a JSON schema, and the answer as lines again."""

import json
import re
from collections.abc import Sequence
from typing import Any

from reflexgrad_prompts import Line

MOST_CHOICES = 250
"""OpenAI limits the total length of a larger enum."""


class FieldsFormat:
    """A field for each line of a form."""

    def __init__(self, form: Sequence[Line]) -> None:
        self._lines: dict[str, Line] = {}
        for number, line in enumerate(form, 1):
            name = line.label.rstrip(": ") or "answer"
            self._lines[f"{name} {number}" if name in self._lines else name] = line

    def response_format(self) -> dict[str, Any]:
        return _strict_object({name: _one_of(line.choices) for name, line in self._lines.items()})

    def text(self, fields: dict[str, Any]) -> str | None:
        """The fields as the prompt's own words ask for them, or None to leave them as JSON."""
        if "\n" in str(fields.get("Command", "")).strip():  # Source code keeps its lines.
            return None
        lines = (f"{line.label} {_one_line(fields[name])}" for name, line in self._lines.items())
        return "\n".join(line.strip() for line in lines)

    def is_answered(self, text: str) -> bool:
        """Whether the text opens with a whole answer, so that a cut further on does no harm."""
        written = [line.strip("*#> ") for line in text.splitlines()[:-1] if line.strip()]
        form = list(self._lines.values())
        if len(written) < len(form):
            return False
        pairs = zip(written, form, strict=False)
        return all(it.startswith(line.label) or it in line.choices for it, line in pairs)


class ListFormat:
    """A list of any length: of `choices` if there are any, else of free text, numbered."""

    def __init__(self, choices: Sequence[str] = ()) -> None:
        self._choices = choices

    def response_format(self) -> dict[str, Any]:
        return _strict_object({"list": {"type": "array", "items": _one_of(self._choices)}})

    def text(self, fields: dict[str, Any]) -> str | None:
        if not isinstance(fields["list"], list):
            return None
        items = (re.sub(r"^\d+[.)] ", "", _one_line(item)) for item in fields["list"])
        return "\n".join(f"{number}. {item}" for number, item in enumerate(items, 1))

    def is_answered(self, text: str) -> bool:
        first = text.strip().partition("\n")[0]
        return "\n" in text and (first.startswith(("1.", "- ")) or first in self._choices)


ReplyFormat = FieldsFormat | ListFormat


def format_of(form: Sequence[Line]) -> ReplyFormat | None:
    """Numbered free lines stand for a list, whose length the prompt's words give."""
    if not form:
        return None
    is_list = all(re.fullmatch(r"\d+\.", line.label) and not line.choices for line in form)
    return ListFormat() if is_list else FieldsFormat(form)


def _strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": schema},
    }


def read_fields(text: str, asked: Any) -> tuple[dict[str, Any] | None, bool]:
    """A reply's JSON object if it has the fields of the `response_format`, and if it is valid.

    A server may ignore a schema and still answer 200. Only strings, enums and arrays are checked.
    """
    try:
        schema, fields = asked["json_schema"]["schema"], json.loads(text)
    except (LookupError, TypeError, ValueError, RecursionError):
        return None, False
    if not isinstance(fields, dict) or not fields.keys() >= set(schema.get("required", ())):
        return None, False
    rules = schema.get("properties", {})
    return fields, all(_fits(fields[name], rules[name]) for name in fields.keys() & rules.keys())


def _fits(value: Any, rule: Any) -> bool:
    kind = rule.get("type") if isinstance(rule, dict) else None
    if kind == "array":
        return isinstance(value, list) and all(_fits(item, rule.get("items")) for item in value)
    return kind != "string" or (isinstance(value, str) and value in rule.get("enum", [value]))


def _one_of(choices: Sequence[str]) -> dict[str, Any]:
    if not 0 < len(choices) <= MOST_CHOICES or not "".join(choices).isprintable():
        return {"type": "string"}
    return {"type": "string", "enum": list(dict.fromkeys(choices))}


def _one_line(value: Any) -> str:
    return " ".join(line.strip() for line in str(value).splitlines())
