"""The TextWorld env."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from reflexgrad_gym.contract import Opening, Outcome, TextEnv
from reflexgrad_gym.errors import MissingFile, UsageError
from reflexgrad_gym.extras import require
from reflexgrad_gym.faults import FAULTS
from reflexgrad_gym.textworld import suite
from reflexgrad_gym.textworld.game import load
from reflexgrad_gym.textworld.planner import QuestPlanner

PathLike = str | os.PathLike[str]


class TextWorldEnv(TextEnv):
    """TextWorld games, one command a step, without their banner and status line.

    Args:
        split: `test` (the default) or `train`, of the pinned suite.
        games: Your own .z8 files, or folders of them, in place of the suite. Each needs the .json
            file that `tw-make` wrote beside it.
        data_dir: One such folder, under the name that ALFWorld and the command line give it.
        cache_dir: Where the suite's games are kept, each made when it is first played.

    Example:
        env = gym.make("reflexgrad_gym/TextWorld-v0", split="train")
    """

    can_fork = True

    def __init__(
        self,
        split: str | None = None,
        games: PathLike | Iterable[PathLike] | None = None,
        data_dir: PathLike | None = None,
        cache_dir: PathLike | None = None,
    ) -> None:
        require("textworld", "textworld", "jericho")
        if [split, games, data_dir].count(None) < 2:
            raise UsageError("Give only one of split (for the suite), games and data_dir.")
        games = games if data_dir is None else data_dir
        self._own = {} if games is None else _find_stories(games)
        self._cache_dir = Path(cache_dir or suite.default_cache()).expanduser().absolute()
        self.split = None if self._own else split or "test"
        self.faults = None if self._own else FAULTS  # To try the suite would be to make it all.
        super().__init__(suite.task_ids(self.split) if self.split else list(self._own))

    def start(self, task_id: str) -> Opening:
        self._game = game = load(self.story_file(task_id))
        self._position = game.start
        self._detour: QuestPlanner | None = None
        return Opening(game.objective, game.opening, game.start.commands, game.rules.templates)

    def play(self, command: str) -> Outcome:
        outcome, self._position = self._game.play(self._position, command)
        return outcome

    def category(self, task_id: str) -> str:
        return super().category(task_id) if self._own else suite.kind_of(task_id)

    def digest(self, task_id: str) -> str:
        if not self._own:
            return suite.digest(task_id)
        story = self._own[task_id]
        content = story.read_bytes() + story.with_suffix(".json").read_bytes()
        return hashlib.sha256(content).hexdigest()

    def solution(self) -> list[str]:
        self._require_reset()
        return self._game.solution(self._position, self._detour)

    def avoid(self, command: str) -> bool:
        self._detour = self._game.planner.without(command, self._position.facts)
        return True

    def is_walking(self, command: str) -> bool:
        return command.startswith("go ")

    def story_file(self, task_id: str) -> Path:
        """The task's .z8 file, which is made now if it is the suite's and not yet cached."""
        return self._own[task_id] if self._own else suite.story_file(task_id, self._cache_dir)


def _find_stories(games: PathLike | Iterable[PathLike]) -> dict[str, Path]:
    """By task id: the path below the folder that was given, or the file's name, without .z8."""
    stories: dict[str, Path] = {}
    for given in [games] if isinstance(games, str | os.PathLike) else games:
        path = Path(given).expanduser().absolute()
        if not path.exists():
            raise MissingFile(f"There is no game file or folder {path}.")
        folder, found = (
            (path, sorted(path.rglob("[!.]*.z8"))) if path.is_dir() else (path.parent, [path])
        )
        if not found or found[0].suffix != ".z8":
            raise UsageError(f"{path} is neither a .z8 file nor a folder with any. See `tw-make`.")
        for story in found:
            if not (description := story.with_suffix(".json")).is_file():
                raise MissingFile(f"{description} is missing: {story.name} cannot do without.")
            task_id = story.relative_to(folder).with_suffix("").as_posix()
            if stories.setdefault(task_id, story) != story:
                raise UsageError(f"{stories[task_id]} and {story} would both be task {task_id!r}.")
    if not stories:
        raise UsageError("The list of games is empty.")
    return stories
