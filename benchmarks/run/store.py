"""Reading a run folder. Only `run.json` must be there, and a run may be writing meanwhile."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from reflexgrad_benchmarks.experiment.conditions import Key, planned_keys, trace_file
from reflexgrad_benchmarks.migration import old_trace_key, upgrade_episode
from reflexgrad_benchmarks.records import FORMAT, Episode, Manifest, Trace
from reflexgrad_gym.errors import UsageError

MANIFEST = "run.json"
EPISODES = "episodes.jsonl"
BROKEN = "broken.jsonl"
HELD = "held.jsonl"
TRACES = "traces"

Record = TypeVar("Record", bound=BaseModel)


class Breakage(BaseModel):
    """A line of `broken.jsonl`: an outage or an env's error broke this episode."""

    episode: Key
    error: str
    traceback: str | None = None


class Counts(NamedTuple):
    """`planned` is the sum of the rest. A resume plays the broken and the missing episodes."""

    planned: int
    finished: int
    broken: int
    missing: int


class Run:
    """A run folder: its `manifest`, its episodes and their traces.

    Example:
        for episode in Run("runs/first").episodes():
            print(episode.agent, episode.task, episode.success)
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        file = self.path / MANIFEST
        if not file.is_file():
            raise FileNotFoundError(f"{self.path} is not a run folder: it has no {MANIFEST}.")
        data = file.read_bytes()
        if (version := _parse(_Versioned, data, file).format) > FORMAT:
            raise UsageError(f"{file} has format {version}: upgrade reflexgrad-gym to read it.")
        self.manifest = _parse(Manifest, data, file)

    def episodes(self) -> Iterator[Episode]:
        """The episodes that count, one in memory at a time, in the order of the plan."""
        seen = set()
        for episode in _read_lines(Episode, self.path / EPISODES):
            upgrade_episode(episode, self.manifest)
            if (key := Key.of(episode)) in seen:
                raise UsageError(f"{self.path / EPISODES} holds this episode twice: {key}.")
            seen.add(key)
            yield episode

    def trace(self, episode: Episode) -> Trace | None:
        """An episode's prompts, replies and policies; None if it has none in this folder."""
        if (packed := self.packed_trace(episode)) is None:
            return None
        file = self.path / Key.of(episode).trace_file
        try:
            return _parse(Trace, gzip.decompress(packed), file)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UsageError(f"{file} is damaged: {error}") from error

    def packed_trace(self, episode: Episode | Key) -> bytes | None:
        """The trace as it is stored: JSON in gzip."""
        key = episode if isinstance(episode, Key) else Key.of(episode)
        for name in filter(None, (key, old_trace_key(key, self.manifest))):
            with suppress(FileNotFoundError):
                return (self.path / trace_file(name)).read_bytes()
        return None

    def counts(self) -> Counts:
        """How far the run is."""
        planned = set(planned_keys(self.manifest))
        left = planned.difference(map(Key.of, self.episodes()))
        broken = len(left & {line.episode for line in _read_lines(Breakage, self.path / BROKEN)})
        return Counts(len(planned), len(planned) - len(left), broken, len(left) - broken)


def is_torn(line: bytes) -> bool:
    """Whether this is the start of a line whose writing was cut short."""
    if line.endswith(b"\n"):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


class _Versioned(BaseModel):
    format: int = FORMAT


def _read_lines(kind: type[Record], file: Path) -> Iterator[Record]:
    if not file.exists():
        return
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if is_torn(line):
                return
            if line.strip():
                yield _parse(kind, line, f"{file}, line {number},")


def _parse(kind: type[Record], data: bytes, source: object) -> Record:
    try:
        return kind.model_validate_json(data.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise UsageError(f"{source} is damaged: {cause}") from None
