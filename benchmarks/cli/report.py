"""`reflexgrad report`"""

import gc
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from reflexgrad_benchmarks.report import Report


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
        typer.Option(
            help="Write a .html, .md, .csv or .tex file, not report.html; with --plot, a .pdf, "
            ".svg or .png. Repeats."
        ),
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(help="Only the agent of this label. Repeats.")
    ] = None,
    focus: Annotated[
        str | None, typer.Option(help="The label of the agent to compare with the others.")
    ] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(help="Only this table, such as success, faults or within:15. Repeats."),
    ] = None,
    plot: Annotated[
        list[str] | None,
        typer.Option(help="Write this figure, such as steps, calls or faults. Repeats."),
    ] = None,
    trace_mb: Annotated[
        float, typer.Option(min=0, help="Room in the HTML for prompts, replies and policies.")
    ] = 100,
) -> None:
    """Compare agents: print the tables, and write report.html into the first run folder."""
    gc.set_threshold(100_000)  # At Python's 700, collections take a fifth of a large report's time.
    from reflexgrad_benchmarks import report as reports
    from reflexgrad_benchmarks.files import write_whole
    from reflexgrad_benchmarks.text import plain

    figures = _figure_files(plot or [], out or [], runs[0])
    files = {file: _format_of(file, format) for file in out or () if file not in figures}
    if not (out or format or table or plot):
        files = {runs[0] / "report.html": Format.HTML}
    only_figures = plot and not (files or format or table)
    tables = ["success"] if only_figures else table or []
    built = reports.build_report(runs, focus=focus, agents=agent or (), tables=tables)
    # Files come first: a reader that stops early, such as `head`, ends the command.
    for file, name in figures.items():
        reports.save_plot(built, name, file)
    for file, kind in files.items():
        write_whole(file, _render(built, kind, trace_mb))
    if format in {None, Format.TERMINAL} and not only_figures:
        reports.print_report(built)
    elif format and not files:
        sys.stdout.writelines(_render(built, format, trace_mb))
    if only_figures or format is Format.CSV:  # The other formats have a place for notices.
        typer.echo("".join(f"{plain(text)}\n" for text in built.notices), nl=False, err=True)
    for file in [*figures, *files]:
        typer.echo(f"Wrote {plain(str(file))}", err=True)


def _render(built: "Report", format: Format, trace_mb: float) -> Iterable[str]:
    from reflexgrad_benchmarks.report import to_csv, to_latex, to_markdown
    from reflexgrad_benchmarks.report.page import html_parts

    if format is Format.HTML:
        return html_parts(built, trace_mb)
    renderers = {Format.MARKDOWN: to_markdown, Format.CSV: to_csv, Format.LATEX: to_latex}
    return [renderers[format](built)]


def _figure_files(plots: list[str], out: list[Path], folder: Path) -> dict[Path, str]:
    """The plot that each file gets. Without `--out`, each is a PDF in the run's folder."""
    from reflexgrad_benchmarks.report.files import PLOT_SUFFIXES
    from reflexgrad_gym.errors import UsageError

    files = [file for file in out if file.suffix.lower() in PLOT_SUFFIXES]
    if not out:
        return {folder / f"{plot.replace(':', '-')}.pdf": plot for plot in plots}
    if files and not plots:
        raise UsageError(f"--out {files[0]} is a figure: say which, such as --plot steps.")
    if plots and not files:
        raise UsageError(f"With --plot, --out must end in one of: {', '.join(PLOT_SUFFIXES)}.")
    if len(plots) > 1 and len(plots) != len(set(files)):
        raise UsageError("Give each --plot an --out of its own, in the same order.")
    return dict(zip(files, plots * len(files), strict=False))


def _format_of(file: Path, given: Format | None) -> Format:
    from reflexgrad_gym.errors import UsageError

    found = SUFFIXES.get(file.suffix.lower())
    if found is None:
        raise UsageError(f"--out {file} must end in one of: {', '.join(SUFFIXES)}.")
    if given not in {None, Format.TERMINAL, found}:
        raise UsageError(f"--format {given} does not fit --out {file}.")
    return found
