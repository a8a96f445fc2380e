"""Whether a command may go on in a folder, and which folder it goes on in by default."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from reflexgrad_benchmarks.blame import is_error
from reflexgrad_benchmarks.experiment import identity
from reflexgrad_benchmarks.experiment.code import digest_of
from reflexgrad_benchmarks.experiment.conditions import Key, planned_keys
from reflexgrad_benchmarks.experiment.plan import RunPlan
from reflexgrad_benchmarks.experiment.prices import Prices
from reflexgrad_benchmarks.records import Episode, Manifest
from reflexgrad_benchmarks.run.replay import first_divergence
from reflexgrad_benchmarks.run.store import BROKEN, EPISODES, HELD, MANIFEST, Run
from reflexgrad_benchmarks.run.writer import rewrite
from reflexgrad_gym.errors import UsageError

RUNS = Path("runs")
SHOWN = 5

Result = TypeVar("Result")


class AnotherRun(UsageError):
    """The folder holds episodes that this command would not have played."""

    def __init__(self, path: Path, changes: list[str], same: str | None = None) -> None:
        more = f"; and {len(changes) - SHOWN} more" * (len(changes) > SHOWN)
        waiver = f" If the {same} plays as before, say so with --same {same}." if same else ""
        super().__init__(
            f"{path} holds a run that differs: {'; '.join(changes[:SHOWN])}{more}. "
            f"Undo the change, or use another folder.{waiver}"
        )


def in_folder(plan: RunPlan, out: Path | None, use: Callable[[Path], Result]) -> Result:
    """`use(out)`; without `out`, `use` of the first default folder that is not `AnotherRun`."""
    if out is not None:
        return use(out.expanduser())
    folders = _default_folders(plan)
    while True:
        with suppress(AnotherRun):
            return use(next(folders))


def _default_folders(plan: RunPlan) -> Iterator[Path]:
    """Those of earlier commands that this one may repeat or add to, best first. Then new ones."""
    manifest = plan.manifest
    name = re.sub(r"\W+", "-", manifest.experiment or manifest.env)[:40]
    wanted, shared = set(planned_keys(manifest)), {}
    for folder in sorted(RUNS.glob(f"{name}-{'[0-9a-f]' * 8}")):
        with suppress(OSError, ValueError):  # Another run's damage is not this one's error.
            old = Run(folder).manifest
            found = _changes(old, plan)[1]
            if not found.settings and (common := len(wanted.intersection(planned_keys(old)))):
                is_edited = bool(found.edits or found.env_edits)
                shared[folder] = not is_edited, common, (folder / MANIFEST).stat().st_mtime
    yield from sorted(shared, key=shared.__getitem__, reverse=True)
    aspects = [
        identity.of_env(manifest),
        *((it.name, it.base_url, it.options, it.precision) for it in manifest.all_models),
        *((label, identity.of_agent(manifest, label)) for label in manifest.agents),
        (manifest.games, manifest.max_steps),
    ]
    for number in itertools.count():
        digest = hashlib.sha256(ascii([aspects, number]).encode()).hexdigest()
        if (folder := RUNS / f"{name}-{digest[:8]}") not in shared:
            yield folder


def _check(path: Path, plan: RunPlan) -> tuple[Run, Manifest, identity.Changes] | None:
    """The run that the plan continues, the manifest of both, and the edits since. Writes nothing.

    None if there is nothing to keep. Raises `AnotherRun`.
    """
    if not (path / MANIFEST).exists() and not (path / EPISODES).exists():
        return None
    run = Run(path)
    new, found = _changes(run.manifest, plan)
    is_empty = next(run.episodes(), None) is None
    if found.settings and is_empty:  # As after a mistyped model name: nothing to protect.
        return None
    if found.settings:
        has_moved = not identity.changes(run.manifest, new, same_server=True).settings
        raise AnotherRun(path, found.settings, "server" if has_moved else None)
    merged = identity.merge(run.manifest, new)
    edits = [*found.env_edits, *dict.fromkeys(itertools.chain(*found.edits.values()))]
    if edits and "code" not in plan.experiment.same:
        divergence = first_divergence(run, replace(plan, manifest=merged), found)
        if divergence:
            raise AnotherRun(path, [*edits[: SHOWN - 1], divergence], "code")
    return run, merged, found


def preview(path: Path, plan: RunPlan) -> tuple[Path, set[Key]]:
    """The folder, and the episodes in it that a run would keep."""
    checked = _check(path, plan)
    return path, set(map(Key.of, checked[0].episodes() if checked else ()))


def prepare(path: Path, plan: RunPlan) -> Manifest:
    """Make the folder ready for the plan, and return its manifest. The folder must be locked."""
    checked = _check(path, plan)
    if checked is None:
        for name in (HELD, BROKEN):
            (path / name).unlink(missing_ok=True)
        return plan.manifest.model_copy(deep=True)
    run, merged, found = checked
    if (found.edits or found.env_edits) and "code" not in plan.experiment.same:
        (path / HELD).unlink(missing_ok=True)  # They were not replayed. The cache has their calls.
    mended = {
        Key.of(episode)
        for episode in (run.episodes() if found.edits else ())
        if episode.agent in found.edits and is_error(episode.cause)
    }
    if mended or merged.prices != run.manifest.prices:
        _revise(run, mended, set(planned_keys(plan.manifest)), Prices(merged))
    return merged.model_copy(deep=True)


def _revise(run: Run, mended: set[Key], planned: set[Key], prices: Prices) -> None:
    """Reprice, and drop the crashes of agents since mended. What follows a gap waits for it."""
    has_gap = False

    def kept() -> Iterator[Episode]:
        nonlocal has_gap
        for episode in run.episodes():
            if Key.of(episode) in mended:
                has_gap = True
            else:
                prices.apply_given(episode)
                yield episode

    rewrite(run.path, kept(), lambda episode: has_gap and Key.of(episode) in planned)


def _changes(old: Manifest, plan: RunPlan) -> tuple[Manifest, identity.Changes]:
    """The plan's manifest, with the files that the earlier run read as they are now."""
    new = plan.manifest.model_copy(deep=True)
    new.env_files = {path: digest_of(path) for path in old.env_files} | new.env_files
    for label in old.agents.keys() & new.agents.keys():
        read = {path: digest_of(path) for path in old.agents[label].files}
        new.agents[label].files = read | new.agents[label].files
    return new, identity.changes(old, new, "server" in plan.experiment.same)
