"""Every word that a model is shown: Jinja templates, and the baselines' demonstrations.

A template's body is the user message. It may also set `system`, and `form`: the lines of the
reply that it asks for. Stable text goes first and changing text last, for prefix caches.
"""

from collections.abc import MutableMapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

FOLDER = Path(__file__).parent


class Line(NamedTuple):
    """One line of a reply: `label`, a space, then one of `choices`, or free text if none."""

    label: str
    choices: tuple[str, ...] = ()
    max_tokens: int = 48


class Prompt(NamedTuple):
    """What a model is asked.

    `form` repeats, as data, the reply format that the text asks for. An in-process model is held
    to it; a server sees only the text, so replies are always parsed with care.
    """

    user: str
    system: str = ""
    form: tuple[Line, ...] = ()


def render(template: str, /, **values: Any) -> Prompt:
    """Fill in `<template>.jinja`. A name that is missing from `values` is an error."""
    page = _templates().get_template(f"{template}.jinja").make_module(values)
    system, form = getattr(page, "system", ""), getattr(page, "form", ())
    return Prompt(str(page).strip(), system.strip(), tuple(form))


class _Environment(jinja2.Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """A plain dict: to walk Jinja's own ChainMap takes a third of a render."""
        return {**self.globals, **(d or {})}


@cache
def _templates() -> jinja2.Environment:
    templates = _Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals["line"] = _line
    return templates


def _line(label: str, choices: Sequence[str] = (), max_tokens: int = 48) -> Line:
    return Line(label, tuple(choices), max_tokens)
