"""A report as one HTML file that needs no network."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from itertools import cycle
from typing import Any

from jinja2 import Environment, StrictUndefined

from reflexgrad_benchmarks.analysis import cost, routing, stalls, success, variants
from reflexgrad_benchmarks.analysis.answers import answers
from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.failures import causes
from reflexgrad_benchmarks.analysis.published import published_success
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.table import MARKS, Plot
from reflexgrad_benchmarks.garbage import rare_collections
from reflexgrad_benchmarks.report.build import Report
from reflexgrad_benchmarks.report.text import csv_table, latex_table, markdown_table
from reflexgrad_benchmarks.report.viewer import pack
from reflexgrad_gym.extras import require

TRACE_MB = 100.0

_CAUSE_COLOURS = {
    stalls.OUT_OF_STEPS: "#9aa5b4",
    stalls.LOOPED: "#eba94b",
    stalls.REFUSED: "#d9594c",
    stalls.MISSED: "#9b6fd6",
}
_MORE_COLOURS = ("#4a90c2", "#8c5a3c", "#d86fb0", "#55606e", "#b5b541", "#3aaed8", "#7a2e3b")


@rare_collections()
def to_html(report: Report, trace_mb: float = TRACE_MB) -> str:
    """The page holds every episode, and up to `trace_mb` megabytes of prompts and policies."""
    require("report", "matplotlib")
    study = report.study
    script = "\n".join(map(_asset, ("dom.js", "episode.js", "viewer.js")))
    found = sum(map(causes, study.arms), Counter[str]())
    more = cycle(_MORE_COLOURS)
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return jinja.from_string(_asset("page.html.jinja")).render(
        report=report,
        panels=[_panel(report, focus) for focus in study.foci],
        colours={
            cause: _CAUSE_COLOURS.get(cause) or next(more) for cause, _ in found.most_common()
        },
        figures=list(_figures(study)),
        downloads={
            name: {
                "csv": csv_table(table),
                "md": markdown_table(table),
                "tex": latex_table(table, report.notices),
            }
            for name, table in report.tables.items()
        },
        packed=pack(study, trace_mb),
        trace_mb=trace_mb,
        marks=MARKS,
        style=_asset("report.css") + _asset("viewer.css"),
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _panel(report: Report, focus: Arm) -> dict[str, Any]:
    """The first screen, for one setup."""
    against = {c.minus[0]: c for c in report.contrasts if c.plus[0] is focus}
    arms = sorted(report.study.by_setup[focus.setup], key=lambda arm: -arm.rate.value)
    rows = [
        {
            "arm": arm,
            "number": report.study.arms.index(arm),
            "contrast": against.get(arm),
            "published": published_success(arm),
            "calls": cost.mean_calls(arm),
            "cost": cost.dollars(cost.mean_usage(arm, "cost")),
            "causes": causes(arm),
        }
        for arm in arms
    ]
    return {"focus": focus, "answers": answers(focus, report.contrasts), "rows": rows}


def _figures(study: Study) -> Iterator[dict[str, Any]]:
    """Each plot, with the number of its setup, or None if it spans them."""
    from reflexgrad_benchmarks.report.plots import draw, looks

    plots: list[tuple[int | None, Plot]] = [(None, variants.budgets_plot(study))]
    for number, arms in enumerate(study.by_setup.values()):
        own = [
            *variants.sweeps_plots(arms),
            cost.calls_plot(arms),
            success.steps_plot(arms),
            success.categories_plot(arms),
            routing.policy_plot(arms),
        ]
        plots += [(number, plot) for plot in own]
    names = [str(arm.name) for arm in (*study.foci, *study.arms)]
    look = looks(names + [name for _, plot in plots for name in plot.series])
    for setup, plot in plots:
        if plot.series:
            svg = None if plot.kind == "grid" else draw(plot, look)
            yield {"setup": setup, "plot": plot, "svg": svg, "look": look}


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
