"""Cells, and runs of cells, that several tables share."""

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.comparisons import Comparison
from reflexgrad_benchmarks.analysis.statistics import Estimate, percent
from reflexgrad_benchmarks.report.table import MARKS, AgentCell, Cell, Row

SIGNED = "+z.1f"


def number(value: float | None, spec: str = ".1f") -> Cell:
    """None is a figure that exists but is not known."""
    return Cell("unknown" if value is None else format(value, spec), {"": value})


def optional(value: float | None, spec: str = ".1f") -> Cell | None:
    """Blank where there is no such figure."""
    return None if value is None else number(value, spec)


def share(part: float, whole: float) -> Cell | None:
    return optional(percent(part, whole))


def dollars(value: float | None) -> Cell:
    return number(value, ".4f" if value and value < 1 else ",.2f")


def p_value(value: float) -> Cell:
    return Cell("<0.001" if value < 0.001 else f"{value:.3f}", {"": value})


def interval(low: float, high: float, spec: str = ".1f") -> Cell:
    return Cell(f"{low:{spec}} to {high:{spec}}", {" low": low, " high": high})


def name(arm: Arm, **filters: str) -> AgentCell:
    """`filters` narrow the episodes to which the page links it."""
    marks = tuple(mark for mark in MARKS if getattr(arm, mark))
    text = arm.label + "".join(MARKS[mark][0] for mark in marks)
    episodes = {"agent": arm.label, "setup": arm.setup.label or ""} | filters
    return AgentCell(text, {"": arm.label, " marks": " ".join(marks) or None}, marks, episodes)


def heading(arm: Arm, **filters: str) -> Row:
    """The cells that start an agent's row."""
    return {"Setup": arm.setup.label, "Agent": name(arm, **filters)}


def estimate_cells(estimate: Estimate, column: str = "Success %", spec: str = ".1f") -> Row:
    value, low, high = (100 * figure for figure in estimate)
    return {column: number(value, spec), "95% interval": interval(low, high, spec)}


def comparison_cells(comparison: Comparison, column: str = "Difference") -> Row:
    difference = estimate_cells(comparison.test.difference, column, SIGNED)
    return difference | {"Paired p": p_value(comparison.p)}
