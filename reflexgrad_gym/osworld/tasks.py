"""OSWorld's task files: `evaluation_examples/examples/<domain>/<id>.json`."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reflexgrad_gym.errors import MissingFile, UsageError
from reflexgrad_gym.files import read_game_file, read_json_object

EXAMPLES = "evaluation_examples"

HOST_CODE_METRICS = ("check_gnome_favorite_apps", "check_python_file_by_test_suite")
"""OSWorld's metrics that take text from the VM and run it as Python on the host."""

DRIVE_SETTINGS = f"{EXAMPLES}/settings/googledrive/settings.yml"

Task = dict[str, Any]


def find_checkout(data_dir: str | Path) -> Path:
    """The folder that holds `evaluation_examples/`, given itself or that one."""
    folder = Path(data_dir).expanduser().absolute()
    checkout = folder.parent if folder.name == EXAMPLES else folder
    if not (checkout / EXAMPLES / "examples").is_dir():
        raise MissingFile(
            f"{checkout} has no {EXAMPLES}/examples/. Give data_dir a clone of "
            "https://github.com/xlang-ai/OSWorld."
        )
    return checkout


def load_tasks(checkout: Path, split: str | None) -> dict[str, Task]:
    """Tasks by `<domain>/<id>`: those that the list `<split>.json` names, or else all."""
    folder = checkout / EXAMPLES
    if split is None:
        files = folder.glob("examples/*/[!.]*.json")
        ids = [f"{file.parent.name}/{file.stem}" for file in files]
    else:
        ids = _listed(folder, split)
    if not ids:
        raise UsageError(f"No OSWorld tasks in {folder / (f'{split}.json' if split else '')}.")
    return {task_id: _read_task(folder / "examples" / f"{task_id}.json") for task_id in ids}


def playable(tasks: dict[str, Task], checkout: Path, host_code: bool, proxy: bool) -> list[str]:
    """The tasks that are safe and can be won with this set-up. A warning names the others."""
    by_reason: dict[str, list[str]] = {}
    for task_id, task in sorted(tasks.items()):
        reason = ""
        if not host_code and _runs_host_code(task):
            reason = (
                "their evaluators run code from the VM on this machine: {}. "
                "allow_host_code=True keeps them."
            )
        elif not proxy and task.get("proxy"):
            reason = "they need a proxy: {}. Set OSWorld's up, then give desktop `enable_proxy`."
        elif _lacks_account(task, checkout):
            reason = f"they need Google credentials under {EXAMPLES}/settings/: {{}}."
        by_reason.setdefault(reason, []).append(task_id)
    kept = by_reason.pop("", [])
    for reason, left_out in by_reason.items():
        warnings.warn(f"Left out, since {reason.format(', '.join(left_out))}", stacklevel=3)
    return kept


def _runs_host_code(task: Task) -> bool:
    func = task["evaluator"]["func"]
    return any(name in HOST_CODE_METRICS for name in (func if isinstance(func, list) else [func]))


def _lacks_account(task: Task, checkout: Path) -> bool:
    """Whether it signs in to Google, and a file that the sign-in reads is not there."""
    for name in _settings_files(task):
        if not (settings := checkout / name).is_file():
            return True
        # OSWorld ships PyDrive's settings, but not the secrets and the token that they name.
        named = re.findall(r"^\w+_file: *['\"]?([^'\"\s]+)", settings.read_text("utf-8-sig"), re.M)
        if not all((checkout / path).is_file() for path in named):
            return True
    return False


def _settings_files(part: object) -> Iterator[str]:
    if isinstance(part, dict):
        options = part.get("parameters", part)
        if part.get("type") in ("googledrive", "googledrive_file", "login"):
            yield options.get("settings_file", DRIVE_SETTINGS)
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            yield from _settings_files(inner)


def _listed(folder: Path, split: str) -> list[str]:
    file = folder / f"{split.removesuffix('.json')}.json"
    if not file.is_file():
        known = sorted(path.stem for path in folder.glob("*.json"))
        raise UsageError(f"Unknown split {split!r}; {folder} has {known}.")
    domains = read_json_object(read_game_file(file), str(file))
    if not all(isinstance(names, list) for names in domains.values()):
        raise UsageError(f"{file} must map each domain to a list of task ids.")
    return [f"{domain}/{name}" for domain, names in domains.items() for name in names]


def _read_task(file: Path) -> Task:
    task = read_json_object(read_game_file(file), str(file))
    for key, kind in {"id": str, "instruction": str, "evaluator": dict}.items():
        if not (task.get(key) and isinstance(task[key], kind)):
            raise UsageError(f"{file} is not an OSWorld task: it needs {key!r}, a {kind.__name__}.")
    if "func" not in task["evaluator"]:
        raise UsageError(f"{file} is not an OSWorld task: its evaluator has no 'func'.")
    return task
