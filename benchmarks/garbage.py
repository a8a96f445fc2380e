"""Keeping Python's cycle collector out of work that makes many objects and few cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS = 100_000
"""New objects between two collections. At Python's 700, they take most of the time of reading a
large run, and a tenth of that of a call among hundreds in flight."""


@contextmanager
def rare_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], OBJECTS))  # 0 means never.
    try:
        yield
    finally:
        gc.set_threshold(*usual)
