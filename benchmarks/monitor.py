"""Monitoring an episode: whose turn it is and since when, and what a user's code opens."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

Party = Literal["agent", "env"]

_CURRENT: ContextVar["Monitor | None"] = ContextVar("monitor")
_WITH_CODE: set["Monitor"] = set()
_NOT_DATA = (".py", ".pyc", ".so", ".env")
_NOT_A_USERS = ("site-packages", "dist-packages", "__pycache__")


class Monitor:
    """While it is entered, it keeps the `files` that each party reads, if asked to.

    `connected` says whether the agent has opened a connection of its own, and `modules` holds the
    files of the code that each party has imported meanwhile. Another thread is watched too while
    it runs a module of `agent_code`.
    """

    def __init__(
        self,
        party: Party = "agent",
        *,
        agent_files: bool = False,
        env_files: bool = False,
        agent_code: frozenset[str] = frozenset(),
    ) -> None:
        self.party, self.turns = party, 0
        self.files: dict[Party, set[str]] = {"agent": set(), "env": set()}
        self.modules: dict[Party, set[str]] = {"agent": set(), "env": set()}
        self.connected = False
        self.agent_code = agent_code
        self._watched = {"agent": agent_files, "env": env_files}
        self._written: set[str] = set()
        self._since = time.monotonic()
        self._calls: list[None] = []  # Its length changes atomically.
        self._thread = threading.get_ident()

    def __enter__(self) -> Self:
        if any(self._watched.values()):
            _install_hook()
        if self.agent_code:
            _WITH_CODE.add(self)
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _WITH_CODE.discard(self)
        _CURRENT.reset(self._token)

    def turn(self, party: Party) -> None:
        self.party, self._since = party, time.monotonic()
        self.turns += 1

    @contextmanager
    def calling_model(self) -> Iterator[None]:
        """The run's model has a deadline of its own, and what it opens is not the agent's."""
        self._calls.append(None)
        token = _CURRENT.set(None)
        try:
            yield
        finally:
            _CURRENT.reset(token)
            self._since = time.monotonic()
            self._calls.pop()

    @property
    def seconds(self) -> float:
        """For how long the party whose turn it is has shown no sign of life."""
        return 0.0 if self._calls else time.monotonic() - self._since

    @property
    def stack(self) -> str:
        frame = sys._current_frames().get(self._thread)
        return "".join(traceback.format_stack(frame, limit=8)) if frame else ""

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._watched[self.party]:
            return
        if event == "socket.connect":
            self.connected |= self.party == "agent"
        elif event == "exec":
            name = getattr(arguments[0], "co_filename", "")
            if name.endswith(".py") and (path := _users_file(name)):
                self.modules[self.party].add(path)
        elif (path := _users_file(arguments[0])) and not path.endswith(_NOT_DATA):
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):  # Its own output, such as a log.
                self._written.add(path)
                self.files[self.party].discard(path)
            elif path not in self._written:
                self.files[self.party].add(path)


def _users_file(name: Any) -> str | None:
    """A file that may be a user's code, prompt or data, by its path from the current directory."""
    if isinstance(name, int):
        return None
    file = Path(os.fsdecode(name)).absolute()
    is_other = str(file).startswith(_other_places()) or any(it in _NOT_A_USERS for it in file.parts)
    return None if is_other or file.is_dir() else os.path.relpath(file)


@cache
def _other_places() -> tuple[str, ...]:
    names = ("gym", "agents", "prompts", "benchmarks")
    packages = [sys.modules[f"reflexgrad_{name}"] for name in names]
    folders = [Path(os.__file__).parent, *(Path(it.__path__[0]) for it in packages)]
    system = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share")
    return tuple(f"{folder}{os.sep}" for folder in (*folders, *system))


def _monitors() -> list[Monitor]:
    """A thread that an agent starts has no context, so it is known by the code on its stack."""
    with suppress(LookupError):
        return [monitor] if (monitor := _CURRENT.get()) else []
    if not _WITH_CODE:
        return []
    callers = traceback.walk_stack(sys._getframe())
    names = {str(frame.f_globals.get("__name__")) for frame, _ in callers} - {__name__}
    if any(name.startswith("reflexgrad_benchmarks") for name in names):
        return []
    return [monitor for monitor in _WITH_CODE.copy() if monitor.agent_code & names]


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "exec", "socket.connect"):
            for monitor in _monitors():
                monitor.note(event, arguments)

    sys.addaudithook(hook)
