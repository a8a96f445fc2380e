"""The scheduler: keeps episodes in flight until all are played or the run must stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from reflexgrad_benchmarks.blame import cannot_save, traceback_of
from reflexgrad_benchmarks.experiment.conditions import Key
from reflexgrad_benchmarks.experiment.plan import RunPlan
from reflexgrad_benchmarks.records import Episode
from reflexgrad_benchmarks.run.spending import Spending
from reflexgrad_benchmarks.run.worker import Broken, Delay, Ending, Finished, Stop

TICK_SECONDS = 0.2
GRACE_SECONDS = 10
"""How long calls in flight may take to land after Ctrl-C. One that lands is not paid for again."""

ATTEMPTS = 2
BROKEN_ROUNDS = 3
"""Consecutive broken episodes that stop a run, for each slot once an episode has finished."""

GROWTH = 10
"""The assumed growth of a call's cost over an episode, until one has run to its limit."""

INTERRUPTED = Stop("interrupted", is_fault=False)


class Pool(NamedTuple):
    """What plays episodes, here or on a cluster. `slowest` is `Worker.slowest`."""

    play: Callable[[Key], Ending]
    spending: Spending
    processes: int = 1
    slowest: Callable[[], Delay] = Delay


class Schedule:
    """One thread a slot: it takes the next episode, plays it and passes the outcome to `record`.

    `record` is called by one thread at a time, and may return a reason to stop.
    """

    def __init__(
        self, plan: RunPlan, pool: Pool, record: Callable[[Key, Finished | Broken], Stop | None]
    ) -> None:
        self.stop: Stop | None = None
        self.interrupted = self.abandoned = False
        self.waiting_for: str | None = None
        self._pool, self._record, self._caps = pool, record, plan.experiment.caps
        self._episode_calls = max(
            steps if calls is None else calls
            for agent in plan.agents.values()
            for steps, calls in agent.most_calls.items()
        )
        self._growth = GROWTH if self._caps.tokens or self._caps.cost else 1
        self._leave_at: float | None = None
        self._is_over = False
        self._in_flight = 0
        self._broken_in_a_row = 0
        self._outage = BROKEN_ROUNDS
        self._taking, self._recording = threading.Lock(), threading.Lock()

    def run(self, keys: Sequence[Key], slots: int, tick: Callable[[], None]) -> None:
        self._keys, self._slots = iter(keys), slots
        # Daemons, so that a call that never returns cannot hold the process.
        threads = [threading.Thread(target=self._work, daemon=True) for _ in keys[:slots]]
        try:
            with self._catching_signals():
                for thread in threads:
                    thread.start()
                self._wait(threads, tick)
        finally:
            with self._recording:
                self._is_over = True  # An episode that ends later is not recorded.
                if self._in_flight:
                    self._stop(INTERRUPTED)

    def _wait(self, threads: list[threading.Thread], tick: Callable[[], None]) -> None:
        for thread in threads:
            while thread.is_alive():
                thread.join(TICK_SECONDS)
                self.waiting_for, stuck = self._pool.slowest()
                self._pool.spending.flush()
                tick()
                if stuck or self.interrupted:
                    self._stop(stuck or INTERRUPTED)
                if stuck and self._leave_at is None:
                    self._leave_at = time.monotonic() + min(GRACE_SECONDS, self._in_flight - 1)
                if self._leave_at is not None and time.monotonic() > self._leave_at:
                    self.abandoned = True
                    return

    def _work(self) -> None:
        try:
            while key := self._take():
                outcome = self._attempt(key)
                with self._recording:
                    self._in_flight -= 1
                    self._handle(key, outcome)
        except OSError as error:
            self._stop(Stop(cannot_save(error)))
        except BaseException as error:  # Such as an agent that calls `sys.exit`.
            self._stop(Stop(f"an episode raised {error!r}", traceback=traceback_of(error)))

    def _attempt(self, key: Key) -> Ending:
        for _ in range(ATTEMPTS):
            if not isinstance(outcome := self._pool.play(key), Broken) or self.stop:
                break
        return outcome

    def _take(self) -> Key | None:
        with self._taking:
            while not self.stop and not self._has_room():
                time.sleep(TICK_SECONDS / 10)
            with self._recording:
                key = None if self.stop else next(self._keys, None)
                self._in_flight += key is not None
                return key

    def _has_room(self) -> bool:
        """Near a cap, an episode starts only if all that are in flight can still finish."""
        if not self._caps or not self._in_flight:
            return True
        needed = (self._in_flight + 1) * self._episode_calls * self._growth
        return needed <= self._pool.spending.spent().calls_left

    def _handle(self, key: Key, outcome: Ending) -> None:
        if self._is_over:
            return
        if isinstance(outcome, Stop):
            self._stop(outcome)
            return
        if stop := self._record(key, outcome):
            self._stop(stop)
        if isinstance(outcome, Finished):
            self._learn_from(outcome.episode)
            return
        self._broken_in_a_row += 1
        if self._broken_in_a_row >= self._outage:
            reason = f"{self._broken_in_a_row} episodes broke in a row: {outcome.error}"
            self._stop(Stop(reason, traceback=outcome.traceback))

    def _learn_from(self, episode: Episode) -> None:
        if episode.calls != 0 or not self._episode_calls:  # Else it says nothing of the server.
            self._broken_in_a_row, self._outage = 0, BROKEN_ROUNDS * self._slots
            if episode.cause in ("step limit", "call cap"):
                self._growth = 1

    def _stop(self, stop: Stop) -> None:
        if self.stop is None:
            self.stop = stop
            self._pool.spending.stop(stop.reason)

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM lets calls in flight land. A second ends the wait."""

        def interrupt(*_: object) -> None:
            self._leave_at = time.monotonic() + (0 if self.interrupted else GRACE_SECONDS)
            self.interrupted = True

        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, interrupt) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)
