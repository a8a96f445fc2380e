"""Quantised weights on disk: written once, then memory-mapped, so that processes share them."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from torch import Tensor

from reflexgrad_agents.models.local import int8

FORMAT = 1
"""To be raised whenever `int8.pack` gives other bytes."""

REOPEN_BYTES = 2**29
"""A checkpoint's pages stay resident while it is open, so it is reopened after so many written."""

Matrices = Callable[[], dict[str, Tensor]]
"""Opens a checkpoint, and gives the weights of its linear layers by name."""


def int8_layers(checkpoint: Path, load: Matrices) -> dict[str, int8.Int8Linear]:
    shapes, file = {name: weight.shape for name, weight in load().items()}, _file_for(checkpoint)
    sizes = [*map(int8.packed_size, shapes.values())]

    def is_whole() -> bool:
        return file.exists() and file.stat().st_size == sum(sizes)

    if not is_whole():
        try:
            with FileLock(file.parent / "lock"):
                if not is_whole():
                    _write(file, list(shapes), load)
        except OSError as error:
            raise OSError(
                f"its int8 weights need {sum(sizes) / 1e9:.1f} GB in {file.parent}: {error}. "
                "Make room there, or set XDG_CACHE_HOME to another folder."
            ) from error
    parts = np.split(np.asarray(np.memmap(file, np.uint8, "r")), np.cumsum(sizes))
    return dict(zip(shapes, map(int8.Int8Linear, shapes.values(), parts), strict=True))


def _file_for(checkpoint: Path) -> Path:
    """A folder for each checkpoint, and a name that changes with its files."""
    files = sorted(it for it in checkpoint.iterdir() if it.suffix in (".safetensors", ".bin"))
    stamps = [(it.name, it.stat().st_size, it.stat().st_mtime_ns) for it in files]
    folder = user_cache_path("reflexgrad-gym") / "int8" / _digest(checkpoint.resolve().parts)
    return folder / f"{_digest((FORMAT, stamps))}.{int8.packing()}"


def _write(file: Path, names: list[str], load: Matrices) -> None:
    for outdated in file.parent.glob(f"*{file.suffix}"):
        outdated.unlink()
    draft = file.with_name("draft")
    try:
        with draft.open("wb") as out:
            weights, opened_at = load(), 0
            for name in names:
                if out.tell() - opened_at > REOPEN_BYTES:
                    del weights
                    weights, opened_at = load(), out.tell()
                out.writelines(part.data for part in int8.pack(weights[name]))
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
