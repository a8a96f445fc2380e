"""The one rule of blame: an episode is lost only through what the agent did."""

import traceback
from collections.abc import Iterator

from reflexgrad_agents.models.protocol import ModelError, OutOfCalls, Unanswerable
from reflexgrad_gym.errors import ContractError

CRASH = "agent crash"
FAIR_LOSSES = frozenset({"step limit", "game lost", "gave up", "call cap"})
"""Any other cause is an error: it may be the agent's doing, or a sign of a faulty set-up."""

CLIENT_LIBRARIES = {
    *("aiohttp", "anthropic", "boto3", "botocore", "cohere", "google", "groq", "http", "httpx"),
    *("httpx2", "litellm", "mistralai", "ollama", "openai", "requests", "urllib", "urllib3"),
}


class Lost(Exception):
    """The trial ends here, through the agent's own doing."""

    def __init__(self, cause: str, detail: str | None = None, traceback: str | None = None) -> None:
        self.cause, self.detail, self.traceback = cause, detail, traceback


class Outage(Exception):
    """A server that the agent calls by itself has failed. The episode can be played again."""


def is_error(cause: str | None) -> bool:
    return cause is not None and cause not in FAIR_LOSSES


def blame(error: Exception) -> Exception:
    """What an error that came out of an agent means: `Lost`, or a fault that is not its own."""
    for link in _chain(error):
        if isinstance(link, OutOfCalls):
            return Lost("call cap")
        if isinstance(link, Unanswerable):
            return Lost(link.cause, str(link))
        if isinstance(link, ModelError | ContractError | MemoryError):
            return link
    for link in _chain(error):
        is_remote = type(link).__module__.partition(".")[0] in CLIENT_LIBRARIES
        # The SDK raises that for a reply which the agent's own token limit has cut.
        is_remote &= type(link).__name__ != "LengthFinishReasonError"
        if is_remote or isinstance(link, ConnectionError | TimeoutError):
            return Outage(f"the agent's own request failed: {summary_of(link)}")
    return Lost(CRASH, summary_of(error), traceback_of(error))


def summary_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def cannot_save(error: OSError) -> str:
    return f"the run folder cannot be written ({error})"


def traceback_of(error: BaseException) -> str:
    """From the last frame of the episode loop, since those above it tell a user nothing."""
    start = link = error.__traceback__
    while link:
        if link.tb_frame.f_globals.get("__name__") == "reflexgrad_benchmarks.episode":
            start = link.tb_next or link
        link = link.tb_next
    return "".join(traceback.format_exception(type(error), error, start))[-20_000:]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """An agent or its SDK may wrap an error in one of its own, or gather several in a group."""
    for _ in range(20):
        if error is None:
            return
        yield error
        is_group = isinstance(error, BaseExceptionGroup)
        error = error.exceptions[0] if is_group else error.__cause__  # type: ignore[attr-defined]
