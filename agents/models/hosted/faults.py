"""What a server's error means: wait, give up on the run, or change the request."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from reflexgrad_agents.models.protocol import ContextOverflow, ModelRefused, Unanswerable

_QUOTA = re.compile(
    r"quota|billing|credits|(credit|insufficient).balance|(spend|usage).limit", re.IGNORECASE
)
_RATE = re.compile(r"rate.?limit|retry (in|after)|try again in", re.IGNORECASE)
_BRIEF = re.compile(r"per.?(min|sec)", re.IGNORECASE)
_OVERFLOW = re.compile(
    r"context.(length|size|window)|max(imum)?.model.len|(prompt|input) is too long"
    r"|too many (input )?tokens|maximum number of tokens"
    r"|max_new_tokens. must be <=|higher max_tokens",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"(invalid|unknown|no such|not a valid).model|model.not.found"
    r"|model\W+(\S+ )?(does not exist|(is |was )?not found)",
    re.IGNORECASE,
)


class PassingFault(Exception):
    """Worth another attempt, after at least `wait` seconds."""

    def __init__(self, message: str, wait: float = 0.0) -> None:
        super().__init__(message)
        self.wait = wait


def explain(body: str) -> tuple[str, str]:
    """From the body of an error: its own code and type, as text, and all that it says."""
    error: Any = body
    with suppress(ValueError, RecursionError, AttributeError):
        fields = json.loads(body)
        error = fields.get("error") or fields
    if not isinstance(error, dict):
        return "", str(error)
    code, kind, parameter = error.get("code"), error.get("type"), error.get("param")
    tags = "".join(f" [{tag}]" for tag in (code or kind, parameter) if tag)
    return f"{code} {kind}", f"{error['message']}{tags}" if error.get("message") else str(error)


def classify(status: int, headers: Mapping[str, str], code: str, message: str) -> Exception:
    """`code` and `message` are as `explain` gives them."""
    wait = _retry_after(headers)
    # Messages about rate often link to a billing page, so a code counts for more than the words.
    about_rate = wait or _RATE.search(message)
    is_spent = _QUOTA.search(code) or (_QUOTA.search(message) and not about_rate)
    if status == 402 or (status in (400, 429) and is_spent and not _BRIEF.search(message)):
        return ModelRefused(f"{message} Its quota or credit is spent.")
    if status in (408, 409, 425, 429) or status >= 500:
        return PassingFault(message, wait)
    if status in (401, 403):
        return ModelRefused(f"{message} The option api_key_env names the variable with its key.")
    if status == 413 or _OVERFLOW.search(message):
        return ContextOverflow(message)
    if status in (400, 422) and not _UNKNOWN_MODEL.search(message):
        return Unanswerable(message)
    return ModelRefused(f"{message} Check the model's name, and that the base URL ends in /v1.")


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
