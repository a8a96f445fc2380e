"""One JVM for all the envs and forks of a process.

A Java game cannot be copied, but it is deterministic. So a position is a task and its commands,
and the Java game that is nearest plays on to it, or one starts again.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from reflexgrad_gym.contract import Outcome
from reflexgrad_gym.java.jvm import Jvm

TaskT = TypeVar("TaskT", bound=Hashable)


@dataclass(eq=False, slots=True, repr=False)
class Position(Generic[TaskT]):
    """A state of play, and the reply that led to it. It never changes, so forks share it."""

    simulator: "Simulator[TaskT]"
    task: TaskT
    goal: str
    outcome: Outcome
    score: float
    previous: "Position[TaskT] | None" = None
    command: str = ""
    memo: Any = None
    """What a planner has worked out about this position."""

    def history(self) -> list["Position[TaskT]"]:
        """The position after each command so far."""
        positions, position = [], self
        while position.previous:
            positions.append(position)
            position = position.previous
        return positions[::-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.simulator.replay, (self.task, [it.command for it in self.history()])


class Simulator(ABC, Generic[TaskT]):
    """Its JVM starts at first use, and again if it has died or the process has forked.

    A subclass's module holds its only instance, as `SIMULATOR`.
    """

    most_games: int
    """How many Java games are kept beside one for each env. Other positions cost a replay."""
    _jvm: Jvm | None

    def __init__(self) -> None:
        self.envs: WeakSet[object] = WeakSet()
        self.start = lru_cache(maxsize=4096)(self._start)
        self.advance = lru_cache(maxsize=16384)(self._advance)
        self._forget_jvm()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_jvm)

    def __reduce__(self) -> str:
        return "SIMULATOR"

    def replay(self, task: TaskT, commands: Iterable[str]) -> Position[TaskT]:
        return reduce(self.advance, commands, self.start(task))

    @abstractmethod
    def _launch(self) -> Jvm:
        """Start the JVM, and drop whatever belonged to an earlier one."""

    @abstractmethod
    def _new_game(self) -> Any:
        """A Java object that can hold one game after another."""

    @abstractmethod
    def _begin(self, game: Any, task: TaskT) -> tuple[str, Outcome, float]:
        """The goal, the opening and the score."""

    @abstractmethod
    def _send(self, game: Any, command: str) -> tuple[Outcome, float]:
        """The reply and the score."""

    @contextmanager
    def _spare_game(self) -> Iterator[Any]:
        with self._lock:
            self._ensure_jvm()
            game = self._unused_game()
            try:
                yield game
            finally:
                self._idle.append(game)

    def _start(self, task: TaskT) -> Position[TaskT]:
        with self._lock:
            self._ensure_jvm()
            game = self._unused_game()
            return self._keep(game, Position(self, task, *self._begin(game, task)))

    def _advance(self, at: Position[TaskT], command: str) -> Position[TaskT]:
        with self._lock:
            self._ensure_jvm()
            game = self._games.pop(at, None) or self._game_at(at)
            outcome, score = self._send(game, command)
            return self._keep(game, Position(self, at.task, at.goal, outcome, score, at, command))

    def _keep(self, game: Any, position: Position[TaskT]) -> Position[TaskT]:
        if position.outcome.won or position.outcome.lost:
            self._idle.append(game)
        else:
            self._games[position] = game
        return position

    def _game_at(self, position: Position[TaskT]) -> Any:
        commands = []
        while position not in self._games and position.previous:
            commands.append(position.command)
            position = position.previous
        if (game := self._games.pop(position, None)) is None:
            game = self._unused_game()
            self._begin(game, position.task)
        for command in reversed(commands):
            self._send(game, command)
        return game

    def _unused_game(self) -> Any:
        if self._idle:
            return self._idle.pop()
        if len(self._games) < self.most_games + len(self.envs):
            return self._new_game()
        return self._games.pop(next(iter(self._games)))

    def _ensure_jvm(self) -> None:
        if self._jvm is None or not self._jvm.alive:
            self._games: dict[Position[TaskT], Any] = {}  # The longest unused comes first.
            self._idle: list[Any] = []
            self._jvm = self.jvm = self._launch()

    def _forget_jvm(self) -> None:
        self._lock = threading.Lock()
        self._jvm = None
