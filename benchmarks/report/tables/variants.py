"""Agents that differ in one thing: a process, a setting or the step limit."""

from collections.abc import Iterator

from reflexgrad_benchmarks.analysis.arms import ABLATIONS
from reflexgrad_benchmarks.analysis.comparisons import synergies
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report import cells
from reflexgrad_benchmarks.report.cells import SIGNED, estimate_cells, heading, optional
from reflexgrad_benchmarks.report.table import Row, TableMaker


@TableMaker("ablation", "Ablation", column_notes={"Gain": "A gain is in points over zero-shot."})
def ablation(study: Study) -> Iterator[Row]:
    for arms in study.by_setup.values():
        variants = [arm for arm in arms if arm.entry.name in ABLATIONS.values()]
        if len({(arm.method, arm.settings.get("gate")) for arm in variants}) < 2:
            continue
        base = study.baseline(variants[0])
        for arm in [base, *variants] if base else variants:
            slow = arm.method in {"reflexgrad", "reflexion-only"}
            yield heading(arm) | {
                "Gradients": "yes" if arm.method in {"reflexgrad", "textgrad-only"} else "no",
                "Recovery gate": str(arm.settings.get("gate", "stall")) if slow else "none",
                **estimate_cells(arm.rate),
                "Gain": None if arm is base else optional(study.gain(arm, base), SIGNED),
            }


@TableMaker(
    "synergy",
    "Synergy",
    "The joint gain over zero-shot less the two single gains, in points, tested task by task. "
    "Where the gains are negative, a positive synergy means only that losses do not add up.",
)
def synergy(study: Study) -> Iterator[Row]:
    for comparison in synergies(study):
        full, base, *halves = comparison.arms
        yield heading(full) | {
            "Joint gain": optional(study.gain(full, base), SIGNED),
            **{f"{half.method} gain": optional(study.gain(half, base), SIGNED) for half in halves},
            **cells.comparison_cells(comparison, "Synergy"),
        }


@TableMaker("sweeps", "Sweeps", "One setting varies, and all the others are equal.")
def sweeps(study: Study) -> Iterator[Row]:
    for setting, arms in study.sweeps:
        for arm in arms:
            row = heading(arm) | {"Setting": setting, "Value": str(arm.settings[setting])}
            yield row | estimate_cells(arm.rate)


@TableMaker(
    "budgets",
    "Step budgets",
    "Each step limit was played by itself. A gain is in points over the limit before.",
)
def budgets(study: Study) -> Iterator[Row]:
    for arms in study.budgets:
        for before, arm in zip([None, *arms], arms, strict=False):
            yield heading(arm) | {
                **estimate_cells(arm.rate),
                "From steps": before.setup.max_steps if before else None,
                "Gain": optional(study.gain(arm, before), SIGNED),
            }
