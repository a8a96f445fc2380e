"""Fetches the official games from ALFWorld's release archive."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path

# The one that alfworld 0.4.2's `alfworld-download` takes the games from.
ARCHIVE_URL = "https://github.com/alfworld/alfworld/releases/download/0.4.0/json_2.1.2_tw-pddl.zip"
GAME_IN_ARCHIVE = re.compile(r"(?:\w[^/]*/){3,}game\.tw-pddl")


def fetch_splits(release: Path, wanted: str) -> None:
    """Add to `release` each split that it lacks. A split appears whole, or not at all."""
    from filelock import FileLock

    release.mkdir(parents=True, exist_ok=True)
    with FileLock(release.with_name(".download.lock")):
        if (release / wanted).exists():  # Another process has just fetched it.
            return
        staging = release.with_name(".download")
        shutil.rmtree(staging, ignore_errors=True)  # What a killed download left.
        staging.mkdir()
        try:
            for split in _unpack(_download(staging / "games.zip"), staging):
                if not (release / split.name).exists():
                    split.rename(release / split.name)
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            raise OSError(
                f"Could not get ALFWorld's {wanted} games from {ARCHIVE_URL}: {error}. Unpack that "
                f'archive into {release.parent}, or use split="generated", which needs no download.'
            ) from error
        finally:
            shutil.rmtree(staging)


def _download(archive: Path) -> Path:
    import pooch

    pooch.HTTPDownloader(progressbar=True)(ARCHIVE_URL, str(archive), None)
    return archive


def _unpack(archive: Path, folder: Path) -> set[Path]:
    """The folders of the splits, each of which holds `<task>/<trial>/game.tw-pddl`."""
    with zipfile.ZipFile(archive) as games:
        names = filter(GAME_IN_ARCHIVE.fullmatch, games.namelist())
        return {Path(games.extract(name, folder)).parents[2] for name in names}
