"""Writing one of a report's plots to a file."""

from os import PathLike
from pathlib import Path

from reflexgrad_benchmarks.files import write_whole
from reflexgrad_benchmarks.report.build import Report
from reflexgrad_benchmarks.report.plots import find_plot
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.extras import require

PLOT_SUFFIXES = (".pdf", ".svg", ".png")


def save_plot(report: Report, plot: str, path: str | PathLike[str]) -> None:
    """Write the plot of that id to a .pdf, .svg or .png file.

    Example:
        >>> save_plot(build_report("runs/mine"), "steps", "steps.pdf")
    """
    suffix = Path(path).suffix.lower()
    if suffix not in PLOT_SUFFIXES:
        raise UsageError(f"A plot's file must end in one of {', '.join(PLOT_SUFFIXES)}: {path}")
    found = find_plot(report.study, plot)
    require("report", "matplotlib")
    from reflexgrad_benchmarks.report.drawing import draw

    write_whole(Path(path), draw(report, found, [suffix[1:]]))
