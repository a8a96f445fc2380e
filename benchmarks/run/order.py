"""Which episodes count: a prefix of the plan, whatever the order in which they finish.

Quick episodes finish first, and are mostly wins. If they counted at once, a run that stops early
would overstate its success.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reflexgrad_benchmarks.blame import is_error
from reflexgrad_benchmarks.experiment.conditions import Key
from reflexgrad_benchmarks.records import Episode, Trial
from reflexgrad_benchmarks.run.worker import Stop
from reflexgrad_benchmarks.run.writer import Writer

FIRST_ERRORS = 3
LATER_ERRORS = 20
"""Consecutive episodes lost to errors that stop a run: from its start, and after a normal one."""

Pairing = tuple[str, str | None]
"""An agent with a model."""


@dataclass
class _Streak:
    """An episode lost to an error counts once a later one shows that its agent can play."""

    keys: deque[Key] = field(default_factory=deque)
    errors: list[Key] = field(default_factory=list)
    has_played: bool = False


class InOrder:
    """Takes the outcomes of `keys` in any order, and passes them to `commit` in that order.

    `proven` holds the pairings that have finished an episode without an error before.
    """

    def __init__(
        self,
        keys: Sequence[Key],
        writer: Writer,
        proven: set[Pairing],
        commit: Callable[[Episode], None],
    ) -> None:
        self._waiting, self._writer, self._on_commit = deque(keys), writer, commit
        self._streaks: dict[Pairing, _Streak] = defaultdict(_Streak)
        self._errors: dict[Key, Trial] = {}
        self._skipped: set[Key] = set()
        for key in keys:
            streak = self._streaks[key.agent, key.model]
            streak.keys.append(key)
            streak.has_played = (key.agent, key.model) in proven
        for streak in self._streaks.values():
            self._follow(streak)
        self._commit()

    def add(self, episode: Episode, packed_trace: bytes | None) -> Stop | None:
        """Returns a reason to stop, if this is one error too many."""
        key, trial = Key.of(episode), episode.trials[0]
        if is_error(episode.cause):
            self._errors[key] = trial.model_copy(update={"steps": []})
        self._writer.hold(episode, packed_trace)
        return self._advance(key)

    def skip(self, key: Key) -> Stop | None:
        """Pass over an episode that the agent never began: no outcome can have chosen it."""
        self._skipped.add(key)
        return self._advance(key)

    def _advance(self, key: Key) -> Stop | None:
        stop = self._follow(self._streaks[key.agent, key.model])
        self._commit()
        return stop

    def _follow(self, streak: _Streak) -> Stop | None:
        limit = LATER_ERRORS if streak.has_played else FIRST_ERRORS
        while streak.keys and len(streak.errors) < limit:
            key = streak.keys[0]
            if key in self._errors:
                streak.errors.append(key)
            elif key in self._writer.held:
                streak.has_played, limit = True, LATER_ERRORS
                self._clear(streak)
            elif key not in self._skipped:
                return None
            streak.keys.popleft()
        if streak.has_played and len(streak.errors) < limit:
            self._clear(streak)
        if not streak.errors:
            return None
        first = self._errors[key := streak.errors[0]]
        span = f"{limit} episodes in a row" if streak.has_played else "every episode so far"
        reason = f"{first.cause} in {span}, as with {key}. {first.detail or ''}"
        return Stop(reason.strip(), traceback=first.traceback)

    def _clear(self, streak: _Streak) -> None:
        while streak.errors:
            del self._errors[streak.errors.pop()]

    def _commit(self) -> None:
        while self._waiting:
            key = self._waiting[0]
            if key in self._writer.held and key not in self._errors:
                self._on_commit(self._writer.take_held(key))
            elif key not in self._skipped:
                return
            self._waiting.popleft()
