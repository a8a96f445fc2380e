"""Running an agent's `async` methods from code that is not async."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any

_MOST_THREADS = 4096
"""For `asyncio.to_thread`, whose default of a few would limit the calls in flight."""

_STARTING = threading.Lock()


def wait(result: Any, run: Callable[[Coroutine[Any, Any, Any]], Any] | None = None) -> Any:
    """Await `result` if it is awaitable, by default on one event loop that all threads share.

    Agents may share a client or a semaphore, and each of those works in one loop only.
    """
    if result is None or isinstance(result, str | bool) or not inspect.isawaitable(result):
        return result
    value, error = (run or _run_on_shared_loop)(_settle(result))
    if error:
        raise error
    return value


@contextmanager
def own_loop() -> Iterator[Callable[[Any], Any]]:
    """A `wait` with an event loop in this thread, for an agent whose calls block."""
    with closing(asyncio.Runner(loop_factory=_new_loop)) as runner:  # It starts at its first use.
        yield partial(wait, run=runner.run)


async def _settle(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except BaseException as error:  # `SystemExit` would end the loop, and all its other agents.
        return None, error


def _run_on_shared_loop(coroutine: Coroutine[Any, Any, Any]) -> Any:
    with _STARTING:
        loop = _shared_loop()
    return asyncio.run_coroutine_threadsafe(coroutine, loop).result()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    loop = _new_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
    return loop
