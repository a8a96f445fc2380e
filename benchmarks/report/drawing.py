"""A plot as a figure for a paper: its title, source and legend are inside it."""

import io
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, cycle
from math import ceil
from pathlib import Path
from textwrap import fill, wrap
from typing import Any

import matplotlib.style
from fontTools.ttLib import TTFont  # type: ignore[import-untyped]
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from reflexgrad_benchmarks.analysis.setups import describe
from reflexgrad_benchmarks.files import write_whole
from reflexgrad_benchmarks.report.build import Report
from reflexgrad_benchmarks.report.plots import Plot, Point, Series
from reflexgrad_benchmarks.report.table import MARKS
from reflexgrad_benchmarks.text import plain

# Lengths with no common factor, so that a colour returns with another marker and dash.
COLOURS = (
    *("#0072b2", "#e07b00", "#009e73", "#d0312d", "#8e5cc7", "#7a4b2a", "#e25fb0"),
    *("#222222", "#a3a500", "#35b6e0", "#1b2f8a", "#8a8f98", "#0b5d3b"),
)
MARKERS = "os^DvPX*<>hpdH"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)))

WIDTH, GAP = 5.2, 0.42
"""In inches: of a figure with one panel, and between panels."""

Look = dict[str, Any]

_STYLE = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Venues refuse Type 3 fonts, the default.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.labelspacing": 0.4,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.2,
    "axes.axisbelow": True,
    "grid.color": "#e3e6ea",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left", "bottom")},
}
_UNDATED: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


def draw(report: Report, plot: Plot, formats: Sequence[str]) -> list[bytes]:
    """The figure in each of `formats`: pdf, svg or png."""
    files = []
    salt = {"svg.hashsalt": f"{plot.id} {plot.setup}"}  # Ids must differ within one page.
    with matplotlib.style.context(["default", _STYLE | salt]):
        figure = _figure(report, plot)
        for text in figure.findobj(Text):
            text.get_fontproperties().set_file(_font_file())
        for format in formats:
            file = io.BytesIO()
            figure.savefig(file, format=format, dpi=300, metadata=_UNDATED.get(format))
            files.append(file.getvalue())
    return files


@cache
def _font_file() -> Path:
    """The default font less its OpenType layout tables, whose parsing is half of a PDF's time."""
    path = Path(matplotlib.get_cachedir(), "reflexgrad-DejaVuSans.ttf")
    if not path.exists():
        with TTFont(findfont("DejaVu Sans")) as font:
            for table in {"GDEF", "GPOS", "GSUB", "MATH"}.intersection(font.keys()):
                del font[table]
            font.save(data := io.BytesIO())
        write_whole(path, [data.getvalue()])
    return path


def _figure(report: Report, plot: Plot) -> Figure:
    """Laid out in inches, from the top. Matplotlib's layout engines take as long as the drawing."""
    is_grid, panels = plot.kind == "grid", len(plot.panels)
    across = 1 if is_grid else min(panels, 2 if panels < 5 else 3)
    width = WIDTH if across == 1 else 7.0
    left, below = 0.6, 0.48
    heights = [2.1 if across == 1 else 1.4] * ceil(panels / across)
    if is_grid:
        categories = _categories(*plot.panels.values())
        left = 0.15 + _text_width(map(_row_label, plot.names), 7.5)
        width = max(WIDTH, left + 0.45 * len(categories))
        longest = _text_width(categories, 8)
        slanted = longest * len(categories) > 0.92 * (width - left)
        left, below = (max(left, 0.87 * longest), 0.25 + longest / 2) if slanted else (left, 0.3)
        rows = (max(0.34, 0.12 * (_row_label(name).count("\n") + 1)) for name in plot.names)
        heights = [row * len(series) for row in [max(rows)] for series in plot.panels.values()]
    titles = [fill(plain(title), int(width / across / 0.085)) for title in plot.panels]
    above = 0.08 + 0.15 * max(len(title.splitlines()) for title in titles)
    source = wrap(plain(_source(report, plot)), int(width / 0.056))
    labels = [] if is_grid else [fill(plain(name), int(width / 0.08) - 8) for name in plot.names]
    columns = max(1, min(len(labels), int(width / (0.6 + _text_width(labels, 8)))))
    lines = max(label.count("\n") + 1 for label in labels or [""]) * ceil(len(labels) / columns)
    tops = list(
        accumulate((above + it + below for it in heights), initial=0.3 + 0.12 * len(source))
    )
    height = tops[-1] + 0.16 * lines + 0.1 * bool(labels)

    figure = Figure((width, height))
    figure.text(0.015, 1 - 0.08 / height, plain(plot.title), va="top", size=11.5)
    figure.text(0.015, 1 - 0.28 / height, "\n".join(source), va="top", color="#555", size=7)
    looks = _looks([*(arm.label for arm in report.study.focus), *report.study.labels], plot.names)
    pitch = (width - left - 0.12 + GAP) / across
    for number, (title, series) in enumerate(zip(titles, plot.panels.values(), strict=True)):
        row, column = divmod(number, across)
        x, y = left + column * pitch, height - tops[row] - above - heights[row]
        axes = figure.add_axes(
            (x / width, y / height, (pitch - GAP) / width, heights[row] / height)
        )
        axes.set_title(title, y=1, pad=4)
        if is_grid:
            _draw_grid(axes, series, slanted)
        else:
            _draw_series(axes, plot, series, looks)
            axes.set_xlabel(plain(plot.x_label) if number + across >= panels else "")
            axes.set_ylabel("" if column else plot.y_label)
    if labels:
        style = {"linestyle": "none"} if plot.kind == "dots" else {}
        _add_legend(figure, labels, [looks[name] | style for name in plot.names], columns)
    return figure


def _add_legend(figure: Figure, labels: list[str], looks: list[Look], columns: int) -> None:
    handles = [Line2D([], [], **look) for look in looks]
    legend = figure.legend(handles, [""] * len(labels), loc="lower center", ncols=columns)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # Given directly, one that starts with "_" may be dropped.


def _text_width(texts: Iterable[str], size: float) -> float:
    """Of the longest line, in inches."""
    font, measure = FontProperties(size=size), text_to_path.get_text_width_height_descent
    lines = (line for text in texts for line in text.splitlines())
    return max((measure(line, font, ismath=False)[0] for line in lines), default=0) / 72


def _row_label(name: str) -> str:
    return fill(plain(name), 28, break_on_hyphens=False)


def _source(report: Report, plot: Plot) -> str:
    parts = [f"Run {report.title}: {plot.setup or describe(list(report.study.by_setup))}."]
    if plot.kind != "stairs":
        parts.append("With 95% intervals.")
    marked = "".join(plot.names)
    parts += [
        f"{sign}\N{NO-BREAK SPACE}{mark.capitalize()}."
        for mark, (sign, _) in MARKS.items()
        if sign in marked
    ]
    if len({len(arm.tasks) for arm in report.study.arms}) > 1:
        parts.append("Not every agent played every task.")
    return " ".join(parts)


def _looks(agents: Sequence[str], names: Sequence[str]) -> dict[str, Look]:
    """By name. An agent looks the same in all the plots of a report."""
    signs = "".join(sign for sign, _ in MARKS.values())
    known = dict.fromkeys([*agents, *(name.rstrip(signs) for name in names)])
    styles = dict(zip(known, zip(cycle(COLOURS), cycle(MARKERS), cycle(DASHES)), strict=False))
    keys = ("color", "marker", "linestyle")
    return {
        name: dict(zip(keys, styles[name.rstrip(signs)], strict=True))
        | {"markersize": 5, "linewidth": 1.3}
        for name in names
    }


def _draw_series(axes: Axes, plot: Plot, series: Series, looks: dict[str, Look]) -> None:
    places = sorted({float(point.x) for points in series.values() for point in points})
    span = places[-1] - places[0] or 1
    for number, (name, points) in enumerate(series.items()):
        xs, ys = [float(point.x) for point in points], [point.y for point in points]
        look, turn = looks[name], (number + 0.5) / len(series)
        if plot.kind == "stairs":
            axes.plot(xs, ys, **look, drawstyle="steps-post", markevery=[])
            # Each agent's markers stand elsewhere, so that lines which coincide still show.
            marks = [x for half in (0, 1) if (x := places[0] + span * (half + turn) / 2) <= xs[-1]]
            heights = [ys[max(sum(x <= mark for x in xs) - 1, 0)] for mark in marks]
            axes.plot(marks, heights, **look, zorder=3)[0].set_linestyle("none")
        elif plot.kind == "dots":
            # A dot that later ones will cover is drawn larger, so that it shows round them.
            covering = sum(
                abs(float(other.x) - xs[0]) < span / 100 and abs(other.y - ys[0]) < 1.5
                for (other,) in list(series.values())[number + 1 :]
            )
            size: Look = {"markersize": min(6 + 4 * covering, 22), "clip_on": False, "zorder": 3}
            axes.errorbar(xs, ys, _reach(points), **look | size, elinewidth=0.8)
        else:
            shift = (turn - 0.5) * span * 0.05
            axes.errorbar([x + shift for x in xs], ys, _reach(points), **look, elinewidth=0.8)
    if plot.kind == "lines":
        axes.set_xticks(places)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set_xlim(-0.03 * (places[-1] or 1), 1.04 * (places[-1] or 1))
    axes.set_ylim((-3, 103) if plot.y_label.endswith("%") else (0, 1.1 * axes.get_ylim()[1]))
    axes.grid()


def _draw_grid(axes: Axes, series: Series, slanted: bool) -> None:
    categories = _categories(series)
    cells = [[float("nan")] * len(categories) for _ in series]
    for row, points in enumerate(series.values()):
        for category, value, interval in points:
            column = categories.index(plain(str(category)))
            cells[row][column] = value
            axes.text(column + 0.5, row + 0.5, f"{value:.0f}", ha="center", size=9)
            if interval:
                ends = "\N{EN DASH}".join(f"{end:.0f}" for end in interval)
                axes.text(column + 0.5, row + 0.84, ends, ha="center", size=6)
    axes.pcolormesh(cells, cmap="Greens", vmin=-8, vmax=190, edgecolors="white", linewidth=1.5)
    axes.set_yticks([row + 0.5 for row in range(len(series))], map(_row_label, series), size=7.5)
    slant: Look = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    places = [column + 0.5 for column in range(len(categories))]
    axes.set_xticks(places, categories, size=8, **slant)
    axes.invert_yaxis()


def _categories(*panels: Series) -> list[str]:
    points = (point for series in panels for points in series.values() for point in points)
    return list(dict.fromkeys(plain(str(point.x)) for point in points))


def _reach(points: Sequence[Point]) -> list[list[float]]:
    """How far the interval runs below and above each point."""
    intervals = [(point.y, point.interval or (point.y, point.y)) for point in points]
    return [[abs(y - interval[end]) for y, interval in intervals] for end in (0, 1)]
