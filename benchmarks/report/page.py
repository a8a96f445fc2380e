"""A report as one HTML file that needs no network."""

import json
import re
import warnings
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from itertools import cycle
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FunctionLoader, StrictUndefined

from reflexgrad_benchmarks.analysis import causes
from reflexgrad_benchmarks.analysis.comparisons import between_agents
from reflexgrad_benchmarks.analysis.paper import published_success
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.answers import answers
from reflexgrad_benchmarks.report.build import Report
from reflexgrad_benchmarks.report.cells import comparison_cells, dollars, name, number
from reflexgrad_benchmarks.report.plots import make_plots
from reflexgrad_benchmarks.report.table import MARKS, Table
from reflexgrad_benchmarks.report.tables import OF_THE_FOCUS, make_tables
from reflexgrad_benchmarks.report.tables.routing import MODES
from reflexgrad_benchmarks.report.text import to_csv, to_latex, to_markdown
from reflexgrad_benchmarks.report.viewer import pack, viewer_data
from reflexgrad_gym.extras import require

TRACE_MB = 100.0
MOST_PAIRS = 3000
"""To change its focus, the page holds a test of every pair of agents: at most so many."""

_SCRIPTS = ("dom.js", "address.js", "page.js", "episode.js", "viewer.js")
_CAUSE_COLOURS = {
    causes.NOT_STUCK: "#9aa5b4",
    causes.WANDERED: "#9aa5b4",
    causes.PROGRESSING: "#8fc1e8",
    causes.LOOPED: "#eba94b",
    causes.REFUSED: "#d9594c",
    causes.MISSED: "#9b6fd6",
    causes.FAULT: "#7a2e3b",
}
_MORE_COLOURS = ("#4a90c2", "#8c5a3c", "#d86fb0", "#55606e", "#b5b541", "#e0c36a", "#2b3f8c")


def to_html(report: Report, trace_mb: float = TRACE_MB) -> str:
    """The page holds every episode, and up to `trace_mb` megabytes of prompts and policies."""
    return "".join(html_parts(report, trace_mb))


def html_parts(report: Report, trace_mb: float = TRACE_MB) -> Iterator[str]:
    """The page piece by piece, so that a large one need never be in memory."""
    require("report", "matplotlib")
    jinja = Environment(
        loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    found = sum((arm.causes for arm in report.study.arms), Counter[str]())
    more = cycle(_MORE_COLOURS)
    jinja.globals |= {
        "report": report,
        "marks": MARKS,
        "colours": {it: _CAUSE_COLOURS.get(it) or next(more) for it, _ in found.most_common()},
        "link": _link,
        "downloads": lambda table: _downloads(report, table),
        "stem": re.sub(r"[^\w.]+", "-", report.title),
    }
    parts: Any = jinja.get_template("parts.html.jinja").module
    script = "\n".join(map(_asset, _SCRIPTS))
    with ThreadPoolExecutor(1) as executor:  # zlib works there while the plots are drawn here.
        data = viewer_data(report.study, trace_mb, executor)
        other_focuses = dict(_other_focuses(report, parts))
        yield from jinja.get_template("page.html.jinja").generate(
            parts=parts,
            standings=_standings(report.study),
            focuses=[*other_focuses] and report.study.labels,
            other_focuses=other_focuses,
            figures=_figures(report),
            data=data,
            trace_mb=trace_mb,
            modes=MODES,
            style=_asset("report.css") + _asset("viewer.css"),
            script=script,
            script_digest=b64encode(sha256(script.encode()).digest()).decode(),
        )


def _standings(study: Study) -> list[dict[str, Any]]:
    """The first screen, for each setup."""
    family = between_agents(study)
    against = {comparison.arms[1]: comparison for comparison in family}
    return [
        {
            "focus": arm,
            "answers": answers(study, arm, family),
            "rows": [
                {
                    "arm": other,
                    "name": name(other),
                    "verdict": other in against and against[other].verdict,
                    "test": other in against and comparison_cells(against[other]),
                    "published": published_success(other),
                    "calls": number(other.calls),
                    "cost": dollars(other.usage.cost),
                }
                for other in sorted(study.by_setup[arm.setup], key=lambda a: -a.rate.value)
            ],
        }
        for arm in study.focus
    ]


def _other_focuses(report: Report, parts: Any) -> Iterator[tuple[str, str]]:
    """For each other agent, the HTML that changes when it is in focus, by element id."""
    study = report.study
    if sum(len(arms) ** 2 for arms in study.by_setup.values()) > MOST_PAIRS:
        return
    ids = [id for id in report.tables if id.partition(":")[0] in OF_THE_FOCUS]
    for place, label in enumerate(study.labels):
        if (other := study.with_focus(label)).focus != study.focus:
            tables = make_tables(other, ids) if ids else {}
            html = {f"table-{id}": parts.sheet(table) for id, table in tables.items()}
            html["standings"] = parts.standings(_standings(other))
            yield f"focus-{place}", pack(json.dumps(html).encode())


def _figures(report: Report) -> Iterator[dict[str, Any]]:
    from reflexgrad_benchmarks.report.drawing import draw

    for plot in make_plots(report.study):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
            svg, pdf = draw(report, plot, ["svg", "pdf"])
        text = svg.decode()
        yield {"plot": plot, "svg": text[text.index("<svg") :], "pdf": b64encode(pdf).decode()}


def _downloads(report: Report, table: Table) -> dict[str, str]:
    alone = replace(report, answers={}, tables={table.name: table})
    texts = {"csv": to_csv(alone), "md": to_markdown(alone), "tex": to_latex(alone)}
    return {suffix: b64encode(text.encode()).decode() for suffix, text in texts.items()}


def _link(filters: Mapping[str, str], **more: str) -> str:
    """The address of the viewer with these filters."""
    state = {"view": "episodes", **filters, **more}
    return "#" + urlencode({key: value for key, value in state.items() if value})


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
