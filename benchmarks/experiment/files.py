"""Experiment files: a user's own, and those that ship with the package."""

import tomllib
from os import PathLike
from pathlib import Path

from reflexgrad_benchmarks.experiment.settings import Experiment
from reflexgrad_benchmarks.experiment.values import explain
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

SHIPPED = Path(__file__).parents[1] / "experiments"
MAX_FILE_BYTES = 1 << 20


def shipped_experiments() -> dict[str, Path]:
    return {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}


def load_experiment(source: str | PathLike[str]) -> Experiment:
    """Read a TOML file, or the shipped experiment of that name: `load_experiment("ablation")`."""
    file = Path(source)
    if not file.is_file():
        name, shipped = str(source).removesuffix(".toml"), shipped_experiments()
        check_names([name], shipped, "experiment file or name")
        file = shipped[name]
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{file} is too large for an experiment file: the limit is 1 MiB.")
    try:
        data = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if not data:
            raise UsageError("it is empty.")
        return Experiment.model_validate({"name": file.stem} | data)
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text: save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file}: {explain(error)}") from None
