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
            "Calls": number(arm.calls),
            "Calls per point": optional(study.calls_per_point(arm), "z.2f"),
            "Steps": number(fmean(episode.steps for episode in episodes)),
            "Simulated steps": optional(fmean(it.simulated_steps for it in episodes) or None),
            "Trials": number(trials) if trials > 1 else None,
            "Calls, all trials": number(arm.all_calls) if trials > 1 else None,
        }


@TableMaker(
    "tokens",
    "Tokens and cost",
    "Means for one task, over all its trials. Cached tokens are part of the input, and reasoning "
    "tokens part of the output. If any call's figure is unknown, so is the sum.",
)
def tokens(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        if arm.all_calls != 0:
            usage = arm.usage
            yield heading(arm) | {
                "Input": number(usage.input_tokens, ",.0f"),
                "Cached": number(usage.cached_tokens, ",.0f"),
                "Output": number(usage.output_tokens, ",.0f"),
                "Reasoning": number(usage.reasoning_tokens, ",.0f"),
                "USD a task": dollars(usage.cost),
                "USD in all": dollars(usage.cost and usage.cost * len(arm.episodes)),
            }


@TableMaker("roles", "Calls and tokens by role", "Means for one task, all trials.")
def by_role(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        for role, usage in arm.usage_by_role.items() if len(arm.usage_by_role) > 1 else ():
            yield heading(arm) | {
                "Role": role,
                "Calls": number(usage.calls),
                "Input": number(usage.input_tokens, ",.0f"),
                "Output": number(usage.output_tokens, ",.0f"),
            }
