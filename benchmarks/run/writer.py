"""Writing a run folder so that it is whole whenever the process dies.

A line of `episodes.jsonl` is the commit: its trace is written first, and a line that was cut
short is dropped. Other files are replaced in one step. An episode that finishes ahead of its turn
waits in `held.jsonl`, which reports do not read.
"""

import gzip
import json
import mmap
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from reflexgrad_benchmarks.blame import is_error
from reflexgrad_benchmarks.experiment.conditions import Key
from reflexgrad_benchmarks.files import write_whole
from reflexgrad_benchmarks.records import Episode, Manifest, Trace
from reflexgrad_benchmarks.run.store import (
    BROKEN,
    EPISODES,
    HELD,
    MANIFEST,
    TRACES,
    Breakage,
    is_torn,
)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One process at a time may write a folder."""
    path.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path / ".lock", blocking=False))
        except Timeout:
            raise OSError(f"Another process is running in {path}.") from None
        yield


class Writer:
    """Writes `manifest` to a folder, and then episodes, while it is entered."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest
        self.held: dict[Key, tuple[int, int]] = {}
        """Where each episode that waits is in its file. Their number must not weigh on memory."""

    def __enter__(self) -> Self:
        (self.path / TRACES).mkdir(parents=True, exist_ok=True)
        self.save_manifest()
        with ExitStack() as stack:
            self._episodes = stack.enter_context(_open_log(self.path / EPISODES))
            stack.callback(self._tidy)
            self._held = stack.enter_context(_open_log(self.path / HELD))
            self._find_held()
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *error: object) -> None:
        self._close()

    def save_manifest(self) -> None:
        text, file = _encode(self.manifest, indent=2) + b"\n", self.path / MANIFEST
        if not file.exists() or file.read_bytes() != text:
            write_whole(file, [text])

    def add(self, episode: Episode, packed_trace: bytes | None = None) -> None:
        self._add_trace(episode, packed_trace)
        _append(self._episodes, _as_line(episode))

    def hold(self, episode: Episode, packed_trace: bytes | None) -> None:
        self._add_trace(episode, packed_trace)
        line = _as_line(episode)
        self.held[Key.of(episode)] = _append(self._held, line), len(line)

    def take_held(self, key: Key) -> Episode:
        start, size = self.held.pop(key)
        self._held.seek(start)
        return Episode.model_validate_json(self._held.read(size))

    def add_breakage(self, breakage: Breakage) -> None:
        with _open_log(self.path / BROKEN) as log:
            _append(log, _as_line(breakage))

    def _add_trace(self, episode: Episode, packed_trace: bytes | None) -> None:
        if packed_trace is not None:
            (self.path / Key.of(episode).trace_file).write_bytes(packed_trace)

    def _find_held(self) -> None:
        """An error that never came to count is played again: the set-up may have been mended."""
        start = 0
        with (self.path / HELD).open("rb") as lines:
            for line in lines:
                with suppress(ValidationError):
                    episode = Episode.model_validate_json(line)
                    if not is_error(episode.cause):
                        self.held[Key.of(episode)] = start, len(line)
                start += len(line)

    def _tidy(self) -> None:
        if not self.held:
            (self.path / HELD).unlink(missing_ok=True)


def rewrite(path: Path, episodes: Iterable[Episode], holds: Callable[[Episode], bool]) -> None:
    """Make these the folder's episodes. Those that `holds` picks wait for their turn again."""

    def lines() -> Iterator[bytes]:
        with _open_log(path / HELD) as held:
            for episode in episodes:
                if holds(episode):
                    _append(held, _as_line(episode))
                else:
                    yield _as_line(episode)

    write_whole(path / EPISODES, lines())


def pack(trace: Trace) -> bytes | None:
    """A trace as it is stored; None if there is nothing in it."""
    if not trace.calls and not trace.policies:
        return None
    return gzip.compress(_encode(trace), compresslevel=6, mtime=0)


def _encode(record: BaseModel, indent: int | None = None) -> bytes:
    try:
        return record.model_dump_json(indent=indent).encode()
    except ValueError:  # Half a surrogate pair, which a server's JSON can hold and UTF-8 cannot.
        return json.dumps(record.model_dump(), ensure_ascii=False).encode(errors="replace")


def _as_line(record: BaseModel) -> bytes:
    line = _encode(record)
    if not line.isascii():
        for mark in "\x85\u2028\u2029":  # JSON allows them raw, and `splitlines` breaks at them.
            line = line.replace(mark.encode(), b"\\u%04x" % ord(mark))
    return line + b"\n"


def _open_log(file: Path) -> FileIO:
    """Open for appending, after a whole line."""
    log = file.open("a+b", buffering=0)
    if size := log.tell():
        with mmap.mmap(log.fileno(), 0, access=mmap.ACCESS_READ) as data:
            tail = data[data.rfind(b"\n") + 1 :]
        if is_torn(tail):
            log.truncate(size - len(tail))
        elif tail:
            log.write(b"\n")
    return log


def _append(log: FileIO, line: bytes) -> int:
    """All of the line or none, since a full disk takes a part first. Returns where it starts."""
    size = log.seek(0, os.SEEK_END)
    try:
        while line:
            line = line[log.write(line) :]
    except OSError:
        log.truncate(size)
        raise
    return size
