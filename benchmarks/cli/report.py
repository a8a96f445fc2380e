"""`reflexgrad report`"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    CSV = "csv"
    LATEX = "latex"
    HTML = "html"


SUFFIXES = {".md": Format.MARKDOWN, ".csv": Format.CSV, ".tex": Format.LATEX, ".html": Format.HTML}


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    format: Annotated[
        Format | None, typer.Option(help="Print this format, and write no report.html.")
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(help="Write a .html, .md, .csv or .tex file, not report.html. Repeats."),
    ] = None,
    focus: Annotated[
        str | None, typer.Option(help="The label of the agent to compare with the others.")
    ] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(help="Only this table, such as success or within:15. Repeats."),
    ] = None,
    trace_mb: Annotated[
        float, typer.Option(min=0, help="Room in the HTML for prompts, replies and policies.")
    ] = 100,
) -> None:
    """Compare agents: print the tables, and write report.html into the first run folder."""
    files = {file: _format_of(file, format) for file in out or ()}
    if not (out or format or table):
        files = {runs[0] / "report.html": Format.HTML}
    from reflexgrad_benchmarks import report as reports
    from reflexgrad_benchmarks.text import plain

    built = reports.build_report(runs, focus=focus, tables=table or ())
    renderers = {
        Format.MARKDOWN: lambda: reports.to_markdown(built),
        Format.CSV: lambda: reports.to_csv(built),
        Format.LATEX: lambda: reports.to_latex(built),
        Format.HTML: lambda: reports.to_html(built, trace_mb),
    }
    if format in {None, Format.TERMINAL}:
        reports.print_report(built)
    else:
        if not out:
            sys.stdout.write(renderers[format]())
        if format is Format.CSV:  # The other formats have a place for notices.
            typer.echo("".join(f"{plain(text)}\n" for text in built.notices), nl=False, err=True)
    for file, kind in files.items():
        text = renderers[kind]()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        typer.echo(f"Wrote {plain(str(file))}", err=True)


def _format_of(file: Path, given: Format | None) -> Format:
    found = SUFFIXES.get(file.suffix.lower())
    if found is None:
        raise ValueError(f"--out {file} must end in one of: {', '.join(SUFFIXES)}.")
    if given not in {None, Format.TERMINAL, found}:
        raise ValueError(f"--format {given} does not fit --out {file}.")
    return found
