"""The thread that runs every call in flight, so that they share forward passes."""

import atexit
import queue
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

import numba
import torch

from reflexgrad_agents.models.local.network import Network, Predictions, Query
from reflexgrad_agents.models.protocol import Reply

Result = TypeVar("Result")

Decoding = Generator[Query, Predictions, Result]
"""Yields what it needs of the network, is sent the answer, and returns its result."""

_COMPUTING = threading.Lock()
_EXITING = threading.Event()


@contextmanager
def computing() -> Iterator[None]:
    """Models take turns, since a pass uses every core. Ours follow torch's number of threads."""
    with _COMPUTING, torch.inference_mode():
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore
        torch.set_num_threads(threads)  # Numba's first use resets it, as they share OpenMP.
        yield


@atexit.register
def _finish_pass() -> None:
    """Python aborts if it exits while a daemon thread is inside torch."""
    _EXITING.set()
    with _COMPUTING:
        pass


@dataclass
class _Call:
    decoding: Decoding[Reply]
    reply: Future[Reply] = field(default_factory=Future)
    query: Query = field(init=False)

    def advance(self, answer: Predictions | None) -> None:
        with suppress(InvalidStateError):  # Its caller has left.
            try:
                self.query = next(self.decoding) if answer is None else self.decoding.send(answer)
            except StopIteration as end:
                self.reply.set_result(end.value)
            except Exception as error:
                self.reply.set_exception(error)


class Engine:
    """`run` waits for one call's reply. Any number of threads may be in it at once."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._arrivals: queue.SimpleQueue[_Call] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="local model", daemon=True).start()

    def run(self, decoding: Decoding[Reply]) -> Reply:
        call = _Call(decoding)
        self._arrivals.put(call)
        try:
            return call.reply.result()
        finally:
            call.reply.cancel()  # After Ctrl-C, the call leaves the batch.

    def _serve(self) -> None:
        calls: list[_Call] = []
        while True:
            arrivals = [] if calls else [self._arrivals.get()]
            if _EXITING.is_set():
                return
            arrivals += [self._arrivals.get() for _ in range(self._arrivals.qsize())]
            calls += arrivals
            try:
                with computing():
                    for call in arrivals:
                        call.advance(None)
                    self._step([call for call in calls if not call.reply.done()])
            except BaseException as error:
                for call in calls:
                    with suppress(InvalidStateError):
                        call.reply.set_exception(error)
            calls = [call for call in calls if not call.reply.done()]

    def _step(self, calls: list[_Call]) -> None:
        answers = self.network.step([call.query for call in calls]) if calls else []
        for call, answer in zip(calls, answers, strict=True):
            if answer:
                call.advance(answer)
