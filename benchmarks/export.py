"""A run's episodes as chat-format JSON Lines, for supervised fine-tuning."""

import json
import warnings
from collections.abc import Collection, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from reflexgrad_benchmarks.files import write_whole
from reflexgrad_benchmarks.records import Episode
from reflexgrad_benchmarks.run.store import BROKEN, EPISODES, HELD, MANIFEST, Run
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

FIELDS = ("agent", "task", "category", "seed", "max_steps", "fault", "success", "privileged")


def chats(
    run: str | PathLike[str], *, wins: bool = False, agents: Collection[str] = ()
) -> Iterator[dict[str, Any]]:
    """A row for each episode's first trial: its `messages`, and the fields that say which it is.

    Args:
        run: A run folder.
        wins: Keep only the episodes that were won.
        agents: Keep only the agents with these labels. By default all are kept.

    Example:
        dataset = datasets.Dataset.from_list(list(chats("runs/train", wins=True)))
    """
    folder, labels = Run(run), [agents] if isinstance(agents, str) else agents
    check_names(labels, folder.manifest.agents, "agent")
    warned = set()
    for episode in folder.episodes():
        chosen = (episode.success or not wins) and (episode.agent in labels or not labels)
        if not (chosen and episode.trials and episode.trials[0].steps):
            continue
        if episode.privileged and episode.agent not in warned:
            warned.add(episode.agent)
            warnings.warn(
                f"{episode.agent} saw the env's solution or forks of it, so its episodes teach a "
                "model to act on what it has not been shown.",
                stacklevel=2,
            )
        # No nulls: `datasets` takes each column's type from the first rows of a file.
        fields = {name: getattr(episode, name) for name in FIELDS} | {"model": episode.model or ""}
        yield {"messages": _messages(episode), **fields}


def _messages(episode: Episode) -> list[dict[str, str]]:
    """The game is the user. Its last reply is left out, since no command follows it."""
    shown, messages = episode.opening, []
    if episode.goal not in shown:
        shown = f"{episode.goal}\n\n{shown}"
    for step in episode.trials[0].steps:
        messages.append({"role": "user", "content": shown})
        messages.append({"role": "assistant", "content": step.command})
        shown = step.reply
    return messages


def json_lines(rows: Iterator[dict[str, Any]]) -> Iterator[str]:
    """Raises at once if there is no row, since `datasets` cannot load an empty file."""
    if (first := next(rows, None)) is None:
        raise UsageError("There is nothing to export: no episode of this run passes the filters.")
    return (f"{json.dumps(row)}\n" for row in chain([first], rows))


def export(run: Path, file: Path, *, wins: bool = False, agents: Collection[str] = ()) -> int:
    """Write `chats` to a .jsonl file, whole or not at all, and return their number."""
    if file.suffix.lower() != ".jsonl":
        raise UsageError(f"--out {file} must end in .jsonl.")
    real = file.resolve()
    if real.name.lower() in (EPISODES, BROKEN, HELD) and (real.parent / MANIFEST).exists():
        raise UsageError(f"{file} belongs to a run: choose another name.")
    return write_whole(file, json_lines(chats(run, wins=wins, agents=agents)))
