"""`reflexgrad export`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from reflexgrad_benchmarks.cli.options import option
from reflexgrad_benchmarks.text import count, plain


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    wins: Annotated[bool, typer.Option("--wins", help="Only the episodes that were won.")] = False,
    agent: Annotated[list[str] | None, option("LABEL", "Only this agent. Repeats.")] = None,
    out: Annotated[Path | None, option("FILE", "Write a .jsonl file, and print nothing.")] = None,
) -> None:
    """Print a run's episodes as chat-format JSON Lines, for fine-tuning."""
    from reflexgrad_benchmarks.export import chats, export, json_lines

    if out:
        written = export(run, out, wins=wins, agents=agent or ())
        typer.echo(f"Wrote {count(written, 'episode')} to {plain(str(out))}", err=True)
    else:
        sys.stdout.writelines(json_lines(chats(run, wins=wins, agents=agent or ())))
