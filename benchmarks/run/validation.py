"""An error as one line, even one of Pydantic's."""

from pydantic import ValidationError


def explain(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] not in {"value_error", "missing"}:
        message += f" (got {first['input']!r:.80})."
    return f"{place}: {message}" if place else message
