"""A response cache for any model, so that no call is paid for twice."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakValueDictionary

from reflexgrad_agents.models.chat import Chat, ToolCall
from reflexgrad_agents.models.protocol import Model, Reply, Request, Tokens
from reflexgrad_agents.models.wrappers import ModelWrapper

_REMEDY = "It is damaged. Delete it and run again: finished episodes are kept elsewhere."


class Store(Protocol):
    """Where `Cached` keeps its replies: texts by key."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> str:
        """Store `value` unless `key` has one already, and return the one that stands."""


class Cached(ModelWrapper):
    """Replays each reply of `model` that `store` has, tokens included. A failure is never stored.

    The key is the request and `identity`, by default the model's name. A deterministic answer
    (see `Model`) has no seed or call number in its key, and calls in flight at once share it.

    Example:
        >>> model = Cached(ScriptedModel(["look", "dig"]), DiskStore("replies.db"))
        >>> [model.write(Request(Prompt("Your command?"))).text for _ in range(2)]
        ['look', 'look']
    """

    def __init__(self, model: Model, store: Store, identity: str | None = None) -> None:
        super().__init__(model)
        self.store, self._identity = store, identity
        self._in_flight: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def call(self, request: Request, options: Sequence[str] | None) -> Reply:
        key = self._key(request, None if options is None else list(options))
        with self._lock:
            turn = self._in_flight.setdefault(key, threading.Lock())
        with turn:
            stored = self.store.get(key)
            return _replay(stored or self.store.put(key, _record(super().call(request, options))))

    def _key(self, request: Request, options: list[str] | None) -> str:
        prompt = request.prompt
        if isinstance(prompt, Chat):
            asked: Any = [prompt.messages, prompt.tools, sorted(prompt.params.items())]
        else:
            asked = [prompt.user, prompt.system, prompt.form]
        drawn = [float(request.temperature), request.seed, request.number]
        if self.deterministic and (options is not None or not request.temperature):
            drawn = []
        elif request.repeat:
            drawn.append(request.repeat)
        key = json.dumps([[self._identity or self.name, asked, options], drawn])
        return hashlib.sha256(key.encode()).hexdigest()


def _record(reply: Reply) -> str:
    return json.dumps(reply, default=lambda it: {name: getattr(it, name) for name in it.__slots__})


def _replay(record: str) -> Reply:
    try:
        fields = json.loads(record)
        fields["scores"] = tuple(fields["scores"])
        fields["tokens"] = fields["tokens"] and Tokens(**fields["tokens"])
        fields["tool_calls"] = tuple(ToolCall(*call) for call in fields.get("tool_calls", ()))
        return Reply(**fields)
    except (ValueError, TypeError, KeyError) as error:
        raise OSError(
            f"Cannot read the response cache (in a run, cache.sqlite). {_REMEDY}"
        ) from error


class DiskStore:
    """A `Store` in the SQLite file `path`. It survives a kill; a fault of the disk is `OSError`.

    Example:
        >>> store = DiskStore("replies.db")
        >>> store.put("key", "first"), store.put("key", "second")
        ('first', 'first')
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._lock = threading.Lock()
        with self._locked():
            self._db = sqlite3.connect(
                self.path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT NOT NULL);"
            )
            if self._db.execute("PRAGMA user_version").fetchone() == (0,):  # 0.1.0 kept failures.
                self._db.executescript(
                    """DELETE FROM replies WHERE value LIKE '%, "cause": "%';"""
                    "PRAGMA user_version = 1;"
                )

    def get(self, key: str) -> str | None:
        with self._locked():
            rows = self._db.execute("SELECT value FROM replies WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None

    def put(self, key: str, value: str) -> str:
        with self._locked():
            added = self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", (key, value))
        return value if added.rowcount else self.get(key) or value

    def close(self) -> None:
        with self._locked():
            self._db.close()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            # SQLite's other faults, such as a full disk, have subclasses of their own.
            remedy = f" {_REMEDY}" if type(error) is sqlite3.DatabaseError else ""
            raise OSError(f"Cannot use the response cache {self.path}: {error}.{remedy}") from error
