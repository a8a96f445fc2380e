"""A report as data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike

from reflexgrad_benchmarks.analysis import comparisons, cost, failures, routing, success, variants
from reflexgrad_benchmarks.analysis.answers import Answer, answers
from reflexgrad_benchmarks.analysis.gather import gather
from reflexgrad_benchmarks.analysis.published import published_table
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.table import Table
from reflexgrad_benchmarks.garbage import rare_collections
from reflexgrad_benchmarks.run import Run

Folder = str | PathLike[str]


@dataclass
class Report:
    """`answers` is keyed by the description of each setup, and `tables` by name."""

    title: str
    notices: list[str]
    answers: dict[str, list[Answer]]
    tables: dict[str, Table]
    study: Study
    contrasts: list[comparisons.Contrast]


@rare_collections()
def build_report(
    folders: Folder | Iterable[Folder], *, focus: str | None = None, tables: Sequence[str] = ()
) -> Report:
    """Analyse run folders. `focus` is the label of the agent to compare with the others.

    By default a report holds every table for which the runs have data. If `tables` names some, it
    holds those and the notices, and no answers. `within:N` names success within N steps.
    """
    runs = list(map(Run, [folders] if isinstance(folders, str | PathLike) else folders))
    if not runs:
        raise ValueError("A report needs at least one run folder.")
    arms, notices = gather(runs)
    study = Study(arms, focus)
    contrasts = comparisons.compare(study)
    available = {table.name: table for table in _tables(study, contrasts) if table.rows}
    for name in tables:
        if steps := re.fullmatch(r"within:([1-9][0-9]{0,8})", name):
            available[name] = success.within_table(study, int(steps[1]))
            if not available[name].rows:
                raise ValueError(f"The table {name!r} needs a step limit of at least {steps[1]}.")
        elif name not in available:
            raise ValueError(f"These runs give no table {name!r}, only: {', '.join(available)}.")
    return Report(
        title=", ".join(dict.fromkeys(run.path.resolve().name for run in runs)),
        notices=notices,
        answers={} if tables else {str(arm.setup): answers(arm, contrasts) for arm in study.foci},
        tables={name: available[name] for name in tables or available},
        study=study,
        contrasts=contrasts,
    )


def _tables(study: Study, contrasts: Sequence[comparisons.Contrast]) -> list[Table]:
    ours = [
        success.success_table(study),
        comparisons.comparisons_table(contrasts),
        comparisons.tests_table(contrasts),
        cost.compute_table(study),
        cost.tokens_table(study),
        cost.roles_table(study),
        variants.ablation_table(study),
        comparisons.synergy_table(study),
        comparisons.models_table(study),
        variants.sweeps_table(study),
        variants.budgets_table(study),
        success.within_table(study),
        success.trials_table(study),
        success.categories_table(study),
        failures.failures_table(study),
        failures.stalls_table(study),
        routing.modes_table(study),
        routing.recoveries_table(study),
        routing.policy_table(study),
        routing.evaluator_table(study),
        failures.checklist_table(study),
    ]
    return [*ours, published_table(study, ours)]
