"""Published figures beside ours: each is like for like, or says why it is not."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from reflexgrad_agents.registry import find_agent
from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.paper import FIGURES, GPT, MODEL_NAMES, QWEN, Figure
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.table import Abridged, Cell, Number, Range, Table
from reflexgrad_benchmarks.text import count

_EITHER_MODEL = f"{MODEL_NAMES[GPT]}|{MODEL_NAMES[QWEN]}"


class _Match(NamedTuple):
    figure: Figure
    arm: Arm
    ours: Cell
    obstacles: list[str]


def published_success(arm: Arm) -> Cell:
    """The paper's success for this very agent and setup, if it has one."""
    for figure in FIGURES:
        if figure.table == "success" and _is_about(figure, arm) and not _obstacles(figure, arm):
            return figure.value
    return None


def published_table(study: Study, tables: Sequence[Table]) -> Table:
    """Our figures are looked up in `tables`, so each is worked out only once."""
    by_name = {table.name: table for table in tables}
    candidates = defaultdict(list)
    for figure, arm in product(FIGURES, study.arms):
        if _is_about(figure, arm) and (ours := _ours(figure, arm, by_name[figure.table])):
            match = _Match(figure, arm, ours, _obstacles(figure, arm))
            candidates[figure.measure, figure.agent].append(match)
    closest = []
    for group in candidates.values():
        fewest = min(len(match.obstacles) for match in group)
        closest += [match for match in group if len(match.obstacles) == fewest]
    counts = Counter(obstacle for match in closest for obstacle in match.obstacles)
    common = [obstacle for obstacle, times in counts.items() if times == len(closest)]
    rows = [
        arm.heading
        | {"Measure": figure.measure, "This run": str(ours)}
        | {"Published": str(figure.value), "Published for": figure.model or "not known"}
        | {"Like for like": _verdict(obstacles, common)}
        for figure, arm, ours, obstacles in closest
    ]
    explanation = (
        "Published figures are quoted, not measured here: from Kadu and Krishnan, ReflexGrad, "
        "arXiv 2511.14584, or, for Qwen2.5-1.5B, from the GiGPO paper. Like for like means the "
        "same model, tasks, step limit and settings; the prompts and the code are still ours."
    )
    if common:
        explanation = f"No row is like for like: {'; '.join(common)}. {explanation}"
    return Table("published", "Published figures", rows, explanation)


def _verdict(obstacles: Sequence[str], common: Sequence[str]) -> Abridged:
    if not obstacles:
        return Abridged("yes", "yes")
    own = "; ".join(obstacle for obstacle in obstacles if obstacle not in common)
    return Abridged(f"no: {own}" if own else "no", f"no: {'; '.join(obstacles)}")


def _is_about(figure: Figure, arm: Arm) -> bool:
    env = rf"(?i)(reflexgrad_gym/)?{figure.suite.env}(-v\d+)?"
    return figure.agent == arm.method and bool(re.fullmatch(env, arm.setup.aspects["env"]))


def _ours(figure: Figure, arm: Arm, table: Table) -> Cell:
    """Our cell for a figure. Several make a range if they are numbers, and else a list."""
    whose = {"Setup": arm.setup.label} if figure.table == "sweeps" else arm.heading
    cells = [
        cell
        for row in table.rows
        if whose.items() <= row.items()
        and all(re.fullmatch(text, str(row.get(key))) for key, text in figure.where.items())
        for column, cell in row.items()
        if cell is not None and re.fullmatch(figure.column, column)
    ]
    if len(cells) < 2:
        return cells[0] if cells else None
    values = [cell.value for cell in cells if isinstance(cell, Number) and cell.value is not None]
    return Range(min(values), max(values)) if values else ", ".join(map(str, cells))


def _obstacles(figure: Figure, arm: Arm) -> list[str]:
    return [*_setup_obstacles(figure, arm), *_agent_obstacles(arm), *filter(None, [figure.caveat])]


def _setup_obstacles(figure: Figure, arm: Arm) -> Iterator[str]:
    aspects, suite = arm.setup.aspects, figure.suite
    name = (aspects["model"] or "").rpartition("/")[2]
    if not re.fullmatch(MODEL_NAMES.get(figure.model or "", _EITHER_MODEL), name):
        yield "another model"
    elif figure.model is None:
        yield "its model is not known"
    if aspects["role_models"]:
        yield "several models"
    split = aspects["env_options"].get("split", suite.split)
    if split != suite.split:
        yield f"split {split}"
    if len(aspects["games"]) != suite.tasks:
        yield f"{count(len(aspects['games']), 'task')}, not {suite.tasks}"
    if arm.setup.max_steps != figure.steps:
        yield f"{count(arm.setup.max_steps, 'step')}, not {figure.steps}"
    if aspects["hide_commands"]:
        yield "commands hidden"
    if suite.caveat:
        yield suite.caveat


def _agent_obstacles(arm: Arm) -> Iterator[str]:
    agent, implied = find_agent(arm.method)
    defaults = agent.Settings(**implied).model_dump(mode="json")  # They are the paper's.
    if changed := [key for key, value in defaults.items() if arm.settings.get(key, value) != value]:
        yield f"other {', '.join(changed)}"
    if arm.entry.max_calls is not None:
        yield "calls capped"
    if arm.unfinished:
        yield "unfinished"
