"""At what cost? Calls, tokens and dollars, each a mean for one task."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.comparisons import gain
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.success import rate_point
from reflexgrad_benchmarks.analysis.table import Number, Plot, Row, Table
from reflexgrad_benchmarks.records import Usage


def mean_calls(arm: Arm) -> float:
    """Of first trials, which are what success counts."""
    return fmean(episode.trials[0].calls for episode in arm.episodes.values())


def mean_usage(arm: Arm, field: str) -> float | None:
    """One field of `Usage`, over all trials and roles. One unknown part leaves it unknown."""
    episodes = arm.episodes.values()
    if any(episode.calls and not episode.usage for episode in episodes):
        return None
    if arm.is_users_own and not any(episode.calls for episode in episodes):
        return None  # It may call a model of its own, past the meter.
    return _per_episode(arm, [usage for e in episodes for usage in e.usage.values()], field)


def dollars(value: float | None) -> Number:
    return Number(value, ".4f" if value and value < 1 else ",.2f")


def compute_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        episodes = arm.episodes.values()
        retried = any(len(episode.trials) > 1 for episode in episodes)
        simulated = fmean(episode.simulated_steps for episode in episodes)
        rows.append(
            arm.heading
            | {"Success %": Number(100 * arm.rate.value), "Calls": Number(mean_calls(arm))}
            | {"Calls per point": _calls_per_point(arm, study.baseline(arm))}
            | {"Steps": Number(fmean(episode.steps for episode in episodes))}
            | {"Simulated steps": Number(simulated) if simulated else None}
            | {"Trials": Number(fmean(len(e.trials) for e in episodes)) if retried else None}
            | {"Calls, all trials": Number(fmean(e.calls for e in episodes)) if retried else None}
        )
    return Table(
        "compute",
        "Success and compute",
        rows,
        "Means for one task. Success, calls and steps are the first trial's.",
        {
            "Calls per point": "Calls per point: the calls beyond zero-shot's for each point "
            "gained over it, where there is a gain."
        },
    )


def calls_plot(arms: Sequence[Arm]) -> Plot:
    series = {str(arm.name): [rate_point(mean_calls(arm), arm.rate)] for arm in arms}
    return Plot("Success against calls", "dots", "Calls a task", series)


def tokens_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        if any(episode.calls for episode in arm.episodes.values()):
            row: Row = {title: Number(mean_usage(arm, f), ",.0f") for title, f in _TOKENS.items()}
            cost = mean_usage(arm, "cost")
            total = dollars(cost and cost * len(arm.episodes))
            rows.append(arm.heading | row | {"USD a task": dollars(cost), "USD in all": total})
    return Table(
        "tokens",
        "Tokens and cost",
        rows,
        "Means for one task, over all its trials. Cached tokens are part of the input, and "
        "reasoning tokens part of the output. If any call's figure is unknown, so is the sum.",
    )


def roles_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        by_role = defaultdict(list)
        for episode in arm.episodes.values():
            for role, usage in episode.usage.items():
                by_role[role].append(usage)
        rows += [
            arm.heading
            | {"Role": role}
            | {"Calls": Number(_per_episode(arm, usages, "calls"))}
            | {
                t: Number(_per_episode(arm, usages, _TOKENS[t]), ",.0f")
                for t in ("Input", "Output")
            }
            for role, usages in sorted(by_role.items())
            if len(by_role) > 1
        ]
    return Table("roles", "Calls and tokens by role", rows, "Means for one task, all trials.")


_TOKENS = {
    "Input": "input_tokens",
    "Cached": "cached_tokens",
    "Output": "output_tokens",
    "Reasoning": "reasoning_tokens",
}


def _per_episode(arm: Arm, usages: Sequence[Usage], field: str) -> float | None:
    values = [getattr(usage, field) for usage in usages]
    return None if None in values else sum(values) / len(arm.episodes)


def _calls_per_point(arm: Arm, base: Arm | None) -> Number | None:
    if base is None or not mean_calls(arm):
        return None
    points = (gained := gain(arm, base)) and gained.value
    if not points or points < 1e-9:
        return None
    return Number((mean_calls(arm) - mean_calls(base)) / points, "z.2f")
