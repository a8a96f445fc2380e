"""A report as data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike

from reflexgrad_benchmarks.analysis.comparisons import between_agents
from reflexgrad_benchmarks.analysis.loading import load_study
from reflexgrad_benchmarks.analysis.setups import describe
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.answers import Finding, answers
from reflexgrad_benchmarks.report.table import Table
from reflexgrad_benchmarks.report.tables import make_tables
from reflexgrad_benchmarks.run import Run
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

Folder = str | PathLike[str]


@dataclass
class Report:
    """What `build_report` returns.

    `title` names the run folders, and `conditions` says what all its figures were measured on.
    `answers` is keyed by the description of each setup, and `tables` by id. `notices` are caveats
    that go wherever a figure goes.
    """

    title: str
    conditions: str
    notices: list[str]
    answers: dict[str, list[Finding]]
    tables: dict[str, Table]
    study: Study

    @property
    def source(self) -> str:
        return f"Run {self.title}: {self.conditions}."


def build_report(
    folders: Folder | Iterable[Folder],
    *,
    focus: str | None = None,
    agents: Sequence[str] = (),
    tables: Sequence[str] = (),
) -> Report:
    """Analyse one or more run folders.

    Args:
        focus: The label of the agent to compare with the others.
        agents: The labels of the agents to keep, by default all. The others count nowhere.
        tables: The ids of the tables to make, by default all for which the runs have data. A
            report of chosen tables has no `answers`.

    Example:
        >>> report = build_report("runs/mine", agents=["react", "reflexgrad"])
        >>> report.tables["comparisons"].rows[0]["Difference"].value
    """
    runs = list(map(Run, [folders] if isinstance(folders, str | PathLike) else folders))
    if not runs:
        raise UsageError("A report needs at least one run folder.")
    study, notices = load_study(runs, [agents] if isinstance(agents, str) else agents)
    if focus is not None:
        check_names([focus], study.labels, "agent")
    study, tables = study.with_focus(focus), [tables] if isinstance(tables, str) else tables
    made = make_tables(study, tables)
    if missing := [id for id in tables if id not in made]:
        others = ", ".join(make_tables(study))
        raise UsageError(f"These runs give no table {missing[0]!r}, only: {others}.")
    family = [] if tables else between_agents(study)
    return Report(
        title=", ".join(dict.fromkeys(run.path.resolve().name for run in runs)),
        conditions=describe(list(study.by_setup)),
        notices=notices,
        answers={} if tables else {str(a.setup): answers(study, a, family) for a in study.focus},
        tables=made,
        study=study,
    )
