"""The episode viewer's data: gzip in base64, which the page unpacks only when it is looked at."""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

from reflexgrad_benchmarks.analysis.arms import Arm, threshold_of
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.summary import EpisodeSummary
from reflexgrad_benchmarks.report.cells import name

CHUNK = 200
"""Episodes that are packed together. Those of one task share most of their text."""

_Entry = tuple[Arm, EpisodeSummary]


def viewer_data(study: Study, trace_mb: float, executor: Executor) -> Iterator[tuple[str, str]]:
    """Element ids with their data. Records are packed on `executor`, starting at once."""
    entries = [(arm, episode) for arm in study.arms for episode in arm.episodes.values()]
    entries.sort(key=lambda entry: (entry[1].key.task, entry[1].key.seed))
    starts = range(0, len(entries), CHUNK)
    chunks = executor.map(_pack_records, (entries[start : start + CHUNK] for start in starts))
    return _all_data(study, entries, chunks, room=trace_mb * 1e6)


def pack(data: bytes) -> str:
    return b64encode(gzip.compress(data, compresslevel=4, mtime=0)).decode()


def _pack_records(entries: Sequence[_Entry]) -> str:
    return pack(b"[%s]" % b",".join(episode.record for _, episode in entries))


def _all_data(
    study: Study, entries: Sequence[_Entry], chunks: Iterator[str], room: float
) -> Iterator[tuple[str, str]]:
    """Traces go in as they are stored, for as long as they fit: seed by seed, and losses first."""
    left_out = set()
    numbered = enumerate(episode for _, episode in entries)
    for number, episode in sorted(numbered, key=lambda it: (it[1].key.seed, it[1].success)):
        if (packed := episode.run.packed_trace(episode.key)) is None:
            continue
        if (size := len(packed) * 4 / 3) <= room:
            yield f"trace-{number}", b64encode(packed).decode()
            room -= size
        else:
            left_out.add(number)
    yield from ((f"chunk-{number}", chunk) for number, chunk in enumerate(chunks))
    yield "index", pack(json.dumps(_index(study, entries, left_out)).encode())


def _index(study: Study, entries: Sequence[_Entry], left_out: set[int]) -> dict[str, Any]:
    """What the list and its filters need."""
    numbers = {arm: number for number, arm in enumerate(study.arms)}
    rows = [
        {
            "arm": numbers[arm],
            "task": episode.key.task,
            "seed": str(episode.key.seed),
            "goal": episode.goal,
            "category": episode.category,
            "cause": episode.cause,
            "strips": episode.strips,
            "events": _events(episode),
        }
        for arm, episode in entries
    ]
    arms = [
        {"label": arm.label, "name": name(arm).text, "setup": arm.setup.label or ""}
        | {"threshold": threshold_of(arm.entry)}
        for arm in study.arms
    ]
    return {"chunk": CHUNK, "arms": arms, "rows": rows, "leftOut": sorted(left_out)}


def _events(episode: EpisodeSummary) -> list[str]:
    events = ["recovery"] if episode.recoveries else []
    if episode.fault_step is not None:
        events.append("fault")
        if episode.regain_steps is not None:
            events.append("regained")
        elif episode.progress is not None:
            events.append("not-regained")
    return events
