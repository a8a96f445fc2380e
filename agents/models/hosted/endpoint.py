"""One request to a server, on the openai SDK's HTTP client, tried until it is answered."""

import json
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from random import SystemRandom
from time import monotonic, sleep
from typing import Any

import httpx2
import openai
from pydantic_core import to_json

from reflexgrad_agents.models.billing import Bill
from reflexgrad_agents.models.hosted.address import Address
from reflexgrad_agents.models.hosted.completion import Completion, read_usage
from reflexgrad_agents.models.hosted.errors import (
    InternalError,
    TransientError,
    classify,
    read_error,
)
from reflexgrad_agents.models.protocol import ModelUnavailable
from reflexgrad_prompts.size import clip

LONGEST_WAIT = 600
"""A server that asks for more seconds than this counts as unavailable."""

LARGEST_ANSWER = 2**26
RETRIES_UNREACHED = 3
"""Where no connection has ever been made, the address is probably wrong."""
_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout, UnicodeError)
_PUBLIC_HEADERS = {"accept", "content-length", "content-type", "host", "user-agent"}


class Endpoint:
    """Posts chat completions to `address`, with `retries` and exponential backoff.

    The SDK sets up headers, TLS and proxies. Its own request path would double a call's CPU time,
    and its retries would repeat a spent quota, miss an error inside a 200, and go unmetered.
    """

    def __init__(self, address: Address, timeout: float, retries: int, backoff: float) -> None:
        self._address, self._retries, self._backoff = address, retries, backoff
        self._timeout, self._reached = timeout, False
        self._url = httpx2.URL(f"{address.url}/chat/completions")
        self._new_client = partial(
            openai.DefaultHttpxClient,
            verify=httpx2.create_ssl_context(),
            event_hooks={"request": [partial(_guard_redirect, self._url)]},
        )
        # A client for each call in flight: a shared one scans all its connections on every call.
        self._idle = deque([self._new_client()])
        self._headers = _headers(self._idle[0], address)
        weakref.finalize(self, _close, self._idle)

    def complete(self, body: dict[str, Any], bill: Bill, retry: bool = True) -> Completion:
        """Each answer is charged to `bill`, and so is a failure that reports its usage."""
        content, failures = to_json(body), 0
        while True:
            bill.admit()
            try:
                return self._attempt(content, bill)
            except TransientError as fault:
                retries = self._retries if self._reached else min(self._retries, RETRIES_UNREACHED)
                if not retry or failures >= retries or fault.wait > LONGEST_WAIT:
                    asked = f" It asks for a wait of {fault.wait:.0f} s." if fault.wait else ""
                    kind = InternalError if fault.status == 500 else ModelUnavailable
                    raise kind(f"{fault}{asked} Attempts: {failures + 1}.") from None
                self.back_off(failures, bill, fault.wait)
            failures += 1

    def back_off(self, failures: int, bill: Bill, at_least: float = 0.0) -> None:
        """Exponential backoff with jitter."""
        sleep(max(at_least, self._backoff * 2 ** min(failures, 5) * SystemRandom().uniform(0.5, 1)))
        bill.retries += 1

    def list_models(self) -> list[dict[str, Any]]:
        """The entries of `GET /models`, or none. It is tried once."""
        try:
            _, text = self._send("GET", f"{self._address.url}/models", None, min(self._timeout, 5))
            return [entry for entry in json.loads(text)["data"] if isinstance(entry, dict)]
        except (httpx2.RequestError, ValueError, LookupError, TypeError, RecursionError):
            return []

    def _attempt(self, content: bytes, bill: Bill) -> Completion:
        try:
            answer, text = self._send("POST", self._url, content, self._timeout)
        except (httpx2.RequestError, UnicodeError) as error:  # The latter: a malformed host name.
            self._reached |= not isinstance(error, _NO_CONNECTION)
            raise TransientError(self.report(f"gave no answer: {error}")) from None
        self._reached = True
        body: Any = None
        completion = None
        with suppress(ValueError, RecursionError):
            body = json.loads(text)
            completion = Completion(body)
        if answer.is_success and completion and not (completion.is_broken_off or body.get("error")):
            bill.charge(completion.tokens)
            return completion
        if tokens := read_usage(body):
            bill.charge(tokens)
        failure = read_error(text.strip() or answer.reason_phrase)
        # Gateways answer 200 before they know, and put the status in the body.
        if status := failure.status if answer.is_success else answer.status_code:
            shown = self.report(f"answered {status}: {failure.message}")
            raise classify(status, answer.headers, failure, shown)
        if completion and completion.is_broken_off:
            raise TransientError(self.report(f"broke a reply off: {completion.finish_reason}"))
        raise TransientError(self.report(f"sent no chat completion, but: {text}"))

    def _send(
        self, method: str, url: httpx2.URL | str, content: bytes | None, seconds: float
    ) -> tuple[httpx2.Response, str]:
        """httpx's timeouts limit only silence, so a server that drips needs a deadline too."""
        deadline = monotonic() + seconds
        timeouts = {"timeout": httpx2.Timeout(seconds, connect=min(seconds, 15)).as_dict()}
        request = httpx2.Request(
            method, url, headers=self._headers, content=content, extensions=timeouts
        )
        with self._borrow_client() as client, closing(client.send(request, stream=True)) as answer:
            received = bytearray()
            for chunk in answer.iter_bytes():
                received += chunk
                if monotonic() > deadline:
                    raise httpx2.ReadTimeout(f"timed out after {seconds:g} s of an endless answer")
                if len(received) > LARGEST_ANSWER:
                    raise httpx2.ReadError(f"it sent over {LARGEST_ANSWER:,} bytes")
        return answer, received.decode(errors="replace")

    @contextmanager
    def _borrow_client(self) -> Iterator[httpx2.Client]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            yield client
        finally:
            self._idle.append(client)

    def report(self, event: str) -> str:
        """One short line that is safe to print and to save."""
        printable = "".join(c if c.isprintable() else " " for c in event[:10_000])
        return f"{self._address.url} {clip(self._address.without_key(printable), 200).rstrip('.')}."


def _headers(client: httpx2.Client, address: Address) -> httpx2.Headers:
    """The SDK takes headers from `OPENAI_*` variables. Another server gets none of them."""
    sdk = openai.OpenAI(base_url=address.url, api_key=address.key or "none", http_client=client)
    headers = httpx2.Headers(dict.fromkeys(("Accept", "Content-Type"), "application/json"))
    headers["User-Agent"] = sdk.user_agent
    if address.key:
        headers["Authorization"] = f"Bearer {address.key}"
    for name, value in sdk.default_headers.items() if address.is_home else ():
        if isinstance(value, str) and not name.startswith("X-Stainless"):  # Its own statistics.
            headers[name] = value
    return headers


def _guard_redirect(asked: httpx2.URL, request: httpx2.Request) -> None:
    """httpx keeps `Authorization` from another server, but a key may be in a header of any name."""
    if "authorization" not in request.headers and request.url.origin != asked.origin:
        for name in request.headers.keys() - _PUBLIC_HEADERS:
            del request.headers[name]


def _close(clients: deque[httpx2.Client]) -> None:
    while clients:
        clients.pop().close()
