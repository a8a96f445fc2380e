"""Reading game and task files: a limit on their size, and errors that name the cause."""

import json
import os
from typing import Any

from reflexgrad_gym.errors import UsageError

MAX_BYTES = 2_000_000
"""About twenty times the largest official ALFWorld game."""


class GameFileError(UsageError):
    """A game file is damaged, too large, or uses something that the engine does not support."""


def read_game_file(path: str | os.PathLike[str]) -> bytes:
    """The file's bytes, or enough of them to show that it is too large."""
    with open(path, "rb") as file:  # noqa: PTH123
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES + 1))


def read_json_object(text: str | bytes, what: str) -> dict[str, Any]:
    """Errors call the text `what`."""
    if len(text) > MAX_BYTES:
        raise GameFileError(f"{what} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        value = json.loads(text)
    except RecursionError:
        raise GameFileError(f"{what} is nested too deeply") from None
    except ValueError as error:
        raise GameFileError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise GameFileError(f"{what} is not a JSON object")
    return value


def in_file(origin: str, error: Exception) -> GameFileError:
    """The same error, with the file's name in front."""
    return GameFileError(f"{origin}: {error}.")
