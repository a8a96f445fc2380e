"""A deadline for a user's code that runs outside the schedule, which has its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")


def unless_stuck(work: Callable[[], Result], instead: Callable[[], Result | None]) -> Result:
    """The result of `work`, or of `instead` if that gives one first. It is asked twice a second."""
    outcome: Future[Result] = Future()

    def settle() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, unlike a pool's thread, cannot keep the process from ending.
    threading.Thread(target=settle, daemon=True).start()
    while not wait([outcome], timeout=0.5).done:
        if (result := instead()) is not None:
            return result
    return outcome.result()
