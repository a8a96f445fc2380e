"""Our value for each published figure, under the stable id by which `paper.toml` names it."""

from itertools import pairwise
from statistics import fmean

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.comparisons import (
    gains_between_models,
    synergies,
    welch_of_gains,
)
from reflexgrad_benchmarks.analysis.statistics import percent, welch
from reflexgrad_benchmarks.analysis.study import Study

Value = float | tuple[float, float] | str | None
"""A number, a range or words. None where the runs do not give the figure."""


def figure(study: Study, arm: Arm, id: str) -> Value:
    """An id may end in an argument: `success`, `category:clean`."""
    match id.split(":"):
        case ["success"]:
            return 100 * arm.rate.value
        case ["success-by-trial", trial]:
            return arm.success_by_trial(int(trial))
        case ["category", name]:
            return 100 * rate.value if (rate := arm.category_rates.get(name)) else None
        case ["calls"]:
            return arm.calls
        case ["calls-per-point"]:
            return study.calls_per_point(arm)
        case ["welch-t" | "welch-p" as kind, method]:
            rivals = (other.over_seeds for other in study.rivals(arm) if other.method == method)
            test = welch(arm.over_seeds, next(rivals, None))
            return None if test is None else test.t if kind == "welch-t" else test.p
        case ["model-gain-p"]:
            tests = (welch_of_gains(it) for it in gains_between_models(study) if it.arms[0] is arm)
            return next((test.p for test in tests if test), None)
        case ["synergy"]:
            own = (it.test for it in synergies(study) if it.arms[0] is arm)
            return next((100 * test.difference.value for test in own), None)
        case ["sweep-range", settings]:
            sweeps = (arms for key, arms in study.sweeps if key in settings.split(","))
            rates = [100 * it.rate.value for arms in sweeps if arm in arms for it in arms]
            return (min(rates), max(rates)) if rates else None
        case ["budget-gain", steps]:
            lower = next((a for it in study.budgets for a, b in pairwise(it) if b is arm), None)
            return study.gain(arm, lower) if lower and lower.setup.max_steps == int(steps) else None
        case ["mode-share", mode]:
            return percent(getattr(arm.counts, mode), arm.counts.routed)
        case ["policy-tokens", step]:
            return fmean(sizes) if (sizes := arm.policy_sizes.get(int(step))) else None
        case ["loops"]:
            return arm.counts.loops / len(arm.episodes)
        case ["false-positives"]:
            return percent(arm.counts.false_positives, arm.counts.scored)
        case ["causes"]:
            return ", ".join(f"{cause} {n}" for cause, n in arm.causes.most_common()) or None
    raise KeyError(id)
