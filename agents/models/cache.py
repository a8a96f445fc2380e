"""A response cache for any model, so that no call is paid for twice."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

from reflexgrad_agents.models.protocol import (
    ContextOverflow,
    EmptyReplies,
    Model,
    Reply,
    Request,
    Tokens,
    Unanswerable,
)

_FAILURES = {kind.cause: kind for kind in (Unanswerable, ContextOverflow, EmptyReplies)}


class Store(Protocol):
    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> str:
        """Store `value` unless `key` has one already, and return the one that stands."""


class Cached:
    """Replays a call that `store` has seen: its reply or its `Unanswerable`, tokens included."""

    def __init__(self, model: Model, store: Store) -> None:
        self.model, self.store = model, store

    @property
    def name(self) -> str:
        return self.model.name

    def write(self, request: Request) -> Reply:
        return self._answer(request, None, lambda: self.model.write(request))

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        return self._answer(request, list(options), lambda: self.model.rank(request, options))

    def _answer(
        self, request: Request, options: list[str] | None, call: Callable[[], Reply]
    ) -> Reply:
        asked = [self.name, request.prompt, options]
        drawn = [float(request.temperature), request.seed, request.number]
        key = hashlib.sha256(json.dumps([asked, drawn]).encode()).hexdigest()
        return _replay(self.store.get(key) or self.store.put(key, _record(call)))


def _record(call: Callable[[], Reply]) -> str:
    try:
        return json.dumps(asdict(call()))
    except Unanswerable as error:
        return json.dumps({**asdict(Reply(str(error), tokens=error.tokens)), "cause": error.cause})


def _replay(record: str) -> Reply:
    fields = json.loads(record)
    tokens = fields["tokens"] and Tokens(**fields["tokens"])
    if "cause" in fields:
        raise _FAILURES.get(fields["cause"], Unanswerable)(fields["text"], tokens)
    return Reply(**fields | {"scores": tuple(fields["scores"]), "tokens": tokens})


class DiskStore:
    """A SQLite file. What `put` has returned survives a kill; a fault of the disk is `OSError`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._lock = threading.Lock()
        with self._alone():
            self._db = sqlite3.connect(
                self.path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT NOT NULL);"
            )

    def get(self, key: str) -> str | None:
        with self._alone():
            rows = self._db.execute("SELECT value FROM replies WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None

    def put(self, key: str, value: str) -> str:
        with self._alone():
            added = self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", (key, value))
        return value if added.rowcount else self.get(key) or value

    def close(self) -> None:
        with self._alone():
            self._db.close()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            raise OSError(f"Cannot use the response cache {self.path}: {error}.") from error
