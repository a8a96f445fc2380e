"""Jericho's interpreter, on a story in memory. Importing this loads jericho."""

import os

from jericho import FrotzEnv


class Frotz(FrotzEnv):  # type: ignore[misc]
    def load(self, story: bytes, seed: int) -> None:
        """Jericho's own takes a path, and hashes that file three times to spot a classic game."""
        self._story = story  # The library keeps a pointer into it.
        any_small_file = os.fsencode(__file__)  # It is hashed all the same, and needs a suffix.
        opening = self.frotz_lib.setup(any_small_file, seed, story, len(story))
        self.opening: str = opening.decode("cp1252")
