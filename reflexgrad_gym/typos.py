"""The one message for a name that is not among the known ones."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from textwrap import shorten


def check_names(given: Iterable[str], known: Collection[str], kind: str) -> None:
    """Raise a `ValueError` for the first unknown name, with the likely one or else the list."""
    for name in given:
        if name in known:
            continue
        by_lower_case = {it.lower(): it for it in known}
        if close := get_close_matches(str(name)[:200].lower(), by_lower_case, n=1):
            hint = f"did you mean {by_lower_case[close[0]]!r}?"
        else:
            hint = f"known: {shorten(', '.join(known), 400) or 'none'}."
        raise ValueError(f"Unknown {kind} {name!r:.200}; {hint}")
