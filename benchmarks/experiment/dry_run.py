"""A dry run: the episodes that a plan would play, and the most calls that they can take."""

import os
from collections import Counter
from collections.abc import Container
from pathlib import Path
from unittest import mock

from rich.console import Group, RenderableType
from rich.text import Text

from reflexgrad_benchmarks.experiment.conditions import Key, planned_keys
from reflexgrad_benchmarks.experiment.plan import RunPlan, make_plan
from reflexgrad_benchmarks.experiment.prices import Prices
from reflexgrad_benchmarks.experiment.settings import Experiment
from reflexgrad_benchmarks.terminal import describe, table
from reflexgrad_benchmarks.text import amount, count, plain


def plan_without_keys(experiment: Experiment) -> RunPlan:
    """A dry run sends nothing, so it must not ask for a key."""
    specs = [*experiment.models, *experiment.role_models.values()]
    tables = [experiment.model_options, *(spec.options for spec in specs)]
    names = (str(options.get("api_key_env") or "OPENAI_API_KEY") for options in tables)
    with mock.patch.dict(os.environ, dict.fromkeys(names, "unused")):
        return make_plan(experiment)


def forecast(plan: RunPlan, folder: Path, done: Container[Key]) -> RenderableType:
    """The episodes that are `done` are left out."""
    left = Counter(
        (key.agent, key.max_steps) for key in planned_keys(plan.manifest) if key not in done
    )
    rows, bounds = [], []
    for label, agent in plan.agents.items():
        for steps, each in agent.most_calls.items():
            bounds.append(None if each is None else each * left[label, steps])
            rows.append(
                {
                    "agent": label,
                    "budget": str(steps),
                    "episodes to play": amount(left[label, steps]),
                    "most calls each": amount(each),
                    "most calls": amount(bounds[-1]),
                }
            )
    most = f"at most {count(sum(filter(None, bounds)), 'call')}"
    if None in bounds:
        most = "with no known bound on calls: give --calls-per-task"
    lines = [f"{count(left.total(), 'episode')} to play into {folder}, {most}."]
    prices = Prices(plan.manifest)
    for model in dict.fromkeys(entry.name for entry in plan.manifest.all_models):
        rates = prices.rates(model)
        words = f"${rates[0]:g} in, ${rates[1]:g} out" if rates else "unknown"
        lines.append(f"Price of a million tokens of {model}: {words}.")
    title = Text(plain(describe(plan.manifest)), style="bold")
    return Group(title, table(rows), *(Text(plain(line)) for line in lines))
