"""Calls, tokens and dollars."""

from collections.abc import Iterator
from statistics import fmean

from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.cells import dollars, heading, number, optional
from reflexgrad_benchmarks.report.table import Row, TableMaker


@TableMaker(
    "compute",
    "Success and compute",
    "Means for one task. Success, calls and steps are the first trial's.",
    {
        "Calls per point": "Calls per point: the calls beyond zero-shot's for each point gained "
        "over it, where there is a gain."
    },
)
def compute(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        episodes = arm.episodes.values()
        trials = fmean(len(episode.all_wins) for episode in episodes)
        yield heading(arm) | {
            "Success %": number(100 * arm.rate.value),
            "Calls": number(arm.mean_calls()),
            "Calls per point": optional(study.calls_per_point(arm), "z.2f"),
            "Steps": number(fmean(episode.steps for episode in episodes)),
            "Simulated steps": optional(fmean(it.simulated_steps for it in episodes) or None),
            "Trials": number(trials) if trials > 1 else None,
            "Calls, all trials": number(arm.mean_calls(all_trials=True)) if trials > 1 else None,
        }


@TableMaker(
    "tokens",
    "Tokens and cost",
    "Means for one task, over all its trials. Cached tokens are part of the input, and reasoning "
    "tokens part of the output. If any call's figure is unknown, so is the sum.",
)
def tokens(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        if arm.mean_calls(all_trials=True) != 0:
            row, cost = heading(arm), arm.mean_usage("cost")
            for kind in ("input", "cached", "output", "reasoning"):
                row[kind.capitalize()] = number(arm.mean_usage(f"{kind}_tokens"), ",.0f")
            total = cost and cost * len(arm.episodes)
            yield row | {"USD a task": dollars(cost), "USD in all": dollars(total)}


@TableMaker("roles", "Calls and tokens by role", "Means for one task, all trials.")
def by_role(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        roles = sorted({role for episode in arm.episodes.values() for role in episode.usage})
        for role in roles if len(roles) > 1 else ():
            yield heading(arm) | {
                "Role": role,
                "Calls": number(arm.mean_usage("calls", role)),
                "Input": number(arm.mean_usage("input_tokens", role), ",.0f"),
                "Output": number(arm.mean_usage("output_tokens", role), ",.0f"),
            }
