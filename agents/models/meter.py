"""Counting, capping and keeping the calls made to any model."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from reflexgrad_agents.models.protocol import Model, OutOfCalls, Reply, Request, Unanswerable
from reflexgrad_agents.models.wrappers import ModelWrapper
from reflexgrad_agents.replies import is_readable


class Exchange(NamedTuple):
    """One call. Only a call of `rank` has `options`."""

    request: Request
    options: tuple[str, ...]
    reply: Reply


class Metered(ModelWrapper):
    """Counts one episode's calls of `model`, and keeps them in `exchanges`.

    One call more than `max_calls` raises `OutOfCalls`. A request that comes again gets a new
    `repeat`, and so an independent sample. `seed`, if given, replaces each request's own.

    Example:
        >>> meter = Metered(ScriptedModel("look"), max_calls=30)
        >>> ZeroShot(meter).act("You are in a cell."), meter.calls_left
        ('look', 29)
    """

    deterministic = False

    def __init__(self, model: Model, max_calls: int | None = None, seed: int | None = None) -> None:
        super().__init__(model)
        self.max_calls, self.seed = max_calls, seed
        self.exchanges: list[Exchange] = []
        self._uses: Counter[tuple[int, str, str]] = Counter()
        self._started = 0
        self._lock = threading.Lock()

    @property
    def calls(self) -> int:
        return len(self.exchanges)

    @property
    def calls_left(self) -> int | None:
        return None if self.max_calls is None else self.max_calls - self._started

    @property
    def unreadable(self) -> int:
        """Replies that gave no command, score or ranking where one was asked for."""
        return sum(not _is_readable(*exchange) for exchange in self.exchanges)

    def call(self, request: Request, options: Sequence[str] | None) -> Reply:
        with self._lock:
            if self.calls_left == 0:
                raise OutOfCalls(f"The cap of {self.max_calls} calls is spent.")
            self._started += 1
            # By content, not by order of arrival, so that concurrent calls resume from the cache.
            same = (request.number, request.prompt.system, request.prompt.user)
            repeat = self._uses[same]
            self._uses[same] += 1
        seed = request.seed if self.seed is None else self.seed
        if repeat or seed != request.seed:
            request = replace(request, seed=seed, repeat=repeat)
        offered = tuple(options or ())
        try:
            reply = super().call(request, options)
        except Unanswerable as error:
            failed = Reply(tokens=error.tokens, finish_reason=error.cause, requests=error.requests)
            self.exchanges.append(Exchange(request, offered, failed))
            raise
        self.exchanges.append(Exchange(request, offered, reply))
        return reply


def _is_readable(request: Request, options: tuple[str, ...], reply: Reply) -> bool:
    if reply.structured or reply.tool_calls:
        return True
    if options:  # A written ranking that names no option leaves them all tied.
        return len(set(reply.scores)) > 1 or len(set(options)) == 1 or not reply.text
    return is_readable(reply.text, request.prompt.form)
