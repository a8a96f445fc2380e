"""An OpenAI-compatible server on loopback, for tests and benchmarks: scripted, slow or faulty."""

import json
import random
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from reflexgrad_agents.models.chat import ToolCall, text_of
from reflexgrad_agents.models.protocol import Tokens

FAULTS = ("429", "500", "dropped", "slow", "malformed")


class Answer(NamedTuple):
    """An HTTP answer. Bytes go as they are, an iterator of them in chunks, all else as JSON."""

    body: Any
    status: int = 200
    headers: Mapping[str, str] = {}


class Received(NamedTuple):
    body: dict[str, Any]
    headers: dict[str, str]
    fault: str | None


def completion(
    text: str | None,
    finish_reason: str = "stop",
    message: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Answer:
    message = {"role": "assistant", "content": text, **(message or {})}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return Answer({"object": "chat.completion", "choices": [choice], **fields})


def failure(status: int, message: str, **fields: Any) -> Answer:
    return Answer({"error": {"message": message, **fields}}, status)


_BROKEN = {
    "429": failure(429, "Rate limit reached.")._replace(headers={"Retry-After": "0"}),
    "500": failure(500, "Internal error."),
    "malformed": Answer(b'{"choices": [{"message": {"cont'),
}


class LoopbackServer:
    """A mock server at `url`, which answers each request with `reply` after `latency` seconds.

    `reply` is a text, or a function from the request's body to a text, a `ToolCall` or an `Answer`.
    A share `failure_rate` of requests meets one of `faults`; a slow one is held for `stall` more
    seconds. `requests` counts them all, `answered` those that got `reply`, and `tokens` the words
    of those. `model` is what the server says it serves, by default whatever was asked for.

    Example:
        >>> with LoopbackServer("look") as server:
        ...     ZeroShot(load_model("openai/any", server.url)).act("You are in a cell.")
        'look'
    """

    def __init__(
        self,
        reply: str | Callable[[dict[str, Any]], str | ToolCall | Answer] = "look",
        *,
        model: str | None = None,
        latency: float = 0.0,
        failure_rate: float = 0.0,
        faults: Sequence[str] = FAULTS,
        stall: float = 1.0,
        seed: int = 0,
        keep_log: bool = True,
    ) -> None:
        self.reply, self.latency, self.failure_rate = reply, latency, failure_rate
        self.model, self.tokens = model, Tokens()
        self.requests = self.answered = 0
        self.injected: Counter[str] = Counter()
        self.log: list[Received] = []
        self._faults, self._stall, self._keep_log = faults, stall, keep_log
        self._random = random.Random(seed)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.respond, self._http.list_models = self._respond, self._list_models
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def _respond(self, body: dict[str, Any], headers: dict[str, str]) -> Answer | None:
        with self._lock:
            self.requests += 1
            fault = None
            if self._random.random() < self.failure_rate:
                fault = self._random.choice(self._faults)
                self.injected[fault] += 1
            if self._keep_log:
                self.log.append(Received(body, headers, fault))
        if self._closed.wait(self.latency + (self._stall if fault == "slow" else 0)):
            return None
        if fault not in (None, "slow"):
            return _BROKEN.get(fault)
        reply = self.reply(body) if callable(self.reply) else self.reply
        with self._lock:
            self.answered += 1
        if isinstance(reply, Answer):
            return reply
        return self._complete(body, reply)

    def _complete(self, body: dict[str, Any], reply: str | ToolCall) -> Answer:
        read = sum(len(text_of(message).split()) for message in body["messages"])
        written = len((reply if isinstance(reply, str) else reply.arguments).split())
        with self._lock:
            self.tokens += Tokens(read, written)
        usage = {"prompt_tokens": read, "completion_tokens": written}
        fields: dict[str, Any] = {"model": self.model or body["model"], "usage": usage}
        if isinstance(reply, str):
            return completion(reply, **fields)
        function = {"name": reply.name, "arguments": reply.arguments}
        call = {"id": reply.id or f"call_{read}", "type": "function", "function": function}
        return completion(None, "tool_calls", {"tool_calls": [call]}, **fields)

    def _list_models(self) -> Answer:
        return Answer({"object": "list", "data": [{"id": self.model}] if self.model else []})


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN
    respond: Callable[[dict[str, Any], dict[str, str]], Answer | None]
    list_models: Callable[[], Answer]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # Clients time out, and are killed.
            super().handle()

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        content, answer = self.rfile.read(size), None
        if urlsplit(self.path).path != "/v1/chat/completions":
            answer = failure(404, "Not found.")
        elif size and len(content) == size:
            headers = {name.lower(): value for name, value in self.headers.items()}
            answer = self.server.respond(json.loads(content), headers)
        if answer is None:
            self.close_connection = True
            return
        self._send(answer)

    def do_GET(self) -> None:
        is_listing = urlsplit(self.path).path == "/v1/models"
        self._send(self.server.list_models() if is_listing else failure(404, "Not found."))

    def _send(self, answer: Answer) -> None:
        headers, chunks = {"Content-Type": "application/json"}, answer.body
        if isinstance(chunks, Iterator):
            headers["Connection"] = "close"
        else:
            chunks = [chunks if isinstance(chunks, bytes) else json.dumps(chunks).encode()]
            headers["Content-Length"] = str(len(chunks[0]))
        self.send_response_only(answer.status)
        for name, value in {**headers, **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)
