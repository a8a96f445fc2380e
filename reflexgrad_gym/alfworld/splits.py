"""Where the games of a split come from."""

import os
import re
import sys
import warnings
from pathlib import Path

from reflexgrad_gym.alfworld import download, generated
from reflexgrad_gym.alfworld.download import GAME_FILE, GOALS_FILE
from reflexgrad_gym.alfworld.engine.game import read_sections
from reflexgrad_gym.errors import MissingFile
from reflexgrad_gym.files import GameFileError, in_file, read_game_file, read_json_object

RELEASE_FOLDER = "json_2.1.1"
OFFICIAL_SIZES = {"train": 3553, "valid_seen": 140, "valid_unseen": 134, "valid_train": 200}
SOLVABLE = re.compile(rb'"solvable":\s*(true|false)')
TAIL_BYTES = 4096

HOW_TO_GET_GAMES = (
    f"data_dir is the folder that holds {RELEASE_FOLDER}/. Leave it out to have an official split "
    'downloaded, or use split="generated", which needs no download.'
)


class GeneratedSplit:
    """Games that are made on demand, with the interface of `FolderSplit`."""

    tasks = generated.task_ids()

    def origin(self, task_id: str) -> str:
        return f"generated/{task_id}"

    def read(self, task_id: str) -> bytes:
        return generated.game_text(task_id).encode()


class FolderSplit:
    """The games that ALFWorld itself would play from `<data_dir>/json_2.1.1/<split>`."""

    def __init__(self, split: str, data_dir: str | os.PathLike[str] | None) -> None:
        default = os.environ.get("ALFWORLD_DATA") or "~/.cache/alfworld"
        release = Path(default if data_dir is None else data_dir).expanduser() / RELEASE_FOLDER
        self._folder = (release / split).absolute()
        self._may_download = data_dir is None and split in OFFICIAL_SIZES
        if self._may_download and not self._folder.exists():
            download.fetch_splits(release, split)
        if not self._folder.is_dir():
            present = sorted(path.name for path in release.glob("*") if path.is_dir())
            hint = f"The splits there are {', '.join(present)}. " if present else ""
            raise MissingFile(f"There is no folder {self._folder}. {hint}{HOW_TO_GET_GAMES}")
        self.tasks = [
            sys.intern(f"{task.name}/{trial.name}")  # Many envs on one split share its ids.
            for task in _folders(self._folder)
            if "movable" not in task.name and "Sliced" not in task.name
            for trial in _folders(task)
            if is_solvable(f"{trial.path}/{GAME_FILE}")
        ]
        if not self.tasks:
            raise MissingFile(
                f"{self._folder} has no <task>/<trial>/{GAME_FILE} that is marked solvable. "
                + HOW_TO_GET_GAMES
            )
        if len(self.tasks) != OFFICIAL_SIZES.get(split, len(self.tasks)):
            warnings.warn(
                f"{self._folder} has {len(self.tasks)} solvable games, but the official {split} "
                f"has {OFFICIAL_SIZES[split]}: results will not compare with published ones.",
                stacklevel=2,
            )

    def origin(self, task_id: str) -> str:
        return f"{self._folder}/{task_id}/{GAME_FILE}"

    def read(self, task_id: str) -> bytes:
        return read_game_file(self.origin(task_id))

    def goals(self, task_id: str) -> list[str]:
        """The goals that ALFRED's crowd workers wrote, in order, each on one line."""
        path = self._folder / task_id / GOALS_FILE
        try:
            annotations = read_json_object(read_game_file(path), "it")["turk_annotations"]["anns"]
            goals = [" ".join(annotation["task_desc"].split()) for annotation in annotations]
            if not any(goals):
                raise ValueError("it has none")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GameFileError(
                f"{path}: cannot read the goals at turk_annotations.anns[].task_desc: {error}"
            ) from None
        return [goal for goal in goals if goal]

    def require_goals(self) -> None:
        """Make sure that each game has its human-written goals beside it."""
        paths = (self._folder / task_id / GOALS_FILE for task_id in self.tasks)
        missing = [path for path in paths if not path.exists()]
        if missing and self._may_download:
            download.fetch_goals(self._folder.parent, missing)
            missing = [path for path in missing if not path.exists()]
        if missing:
            raise MissingFile(
                f'goals="human" needs a {GOALS_FILE} beside each game, and {len(missing)} lack '
                f"one, such as {missing[0].parent}. Unpack {download.GOALS_URL} into data_dir, "
                "or leave data_dir out to have it downloaded."
            )


def is_solvable(path: str) -> bool:
    """The flag comes near the end. Splits are large, so only a file without it there is parsed."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
            flag = SOLVABLE.search(file.read(TAIL_BYTES))
        if flag:
            return flag[1] == b"true"
        return bool(read_sections(read_game_file(path)).get("solvable"))
    except FileNotFoundError:
        return False
    except GameFileError as error:
        raise in_file(path, error) from None


def _folders(parent: os.PathLike[str]) -> list[os.DirEntry[str]]:
    return [entry for entry in os.scandir(parent) if entry.is_dir()]
