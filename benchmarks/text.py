"""Text to show: figures in words, and what users, games and models wrote, made safe."""

import re

_BREAKS = re.compile(r"[\t\n\v\f\r\x85\u2028\u2029]+")
_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def plain(text: str) -> str:
    """One line that cannot steer a terminal: control and direction marks are spelt out."""
    return _CONTROLS.sub(lambda mark: ascii(mark[0])[1:-1], _BREAKS.sub(" ", text))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def amount(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.0f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.4f}" if 0 < cost < 1 else f"${cost:,.2f}"
