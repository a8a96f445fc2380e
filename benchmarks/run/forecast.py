"""A dry run: the episodes that a plan would play, and the most calls that they can take."""

import os
from collections import Counter
from pathlib import Path
from unittest import mock

from rich.console import Group, RenderableType
from rich.text import Text

from reflexgrad_benchmarks.run.display import table
from reflexgrad_benchmarks.run.experiment import Experiment
from reflexgrad_benchmarks.run.folder import Key, planned_keys
from reflexgrad_benchmarks.run.plan import Plan, make_plan
from reflexgrad_benchmarks.run.summary import describe
from reflexgrad_benchmarks.run.writer import earlier_run
from reflexgrad_benchmarks.text import amount, count, plain


def plan_without_keys(experiment: Experiment) -> Plan:
    """A dry run sends nothing, so it must not ask for a key."""
    tables = [experiment.model_options, *(role.options for role in experiment.role_models.values())]
    names = (str(options.get("api_key_env") or "OPENAI_API_KEY") for options in tables)
    with mock.patch.dict(os.environ, dict.fromkeys(names, "unused")):
        return make_plan(experiment)


def forecast(plan: Plan, folder: Path) -> RenderableType:
    """Episodes that the folder already holds are left out."""
    earlier = earlier_run(folder.expanduser(), plan.manifest)
    done = set(map(Key.of, earlier.episodes())) if earlier else set()
    left = Counter(
        (key.agent, key.max_steps) for key in planned_keys(plan.manifest) if key not in done
    )
    rows, bounds = [], []
    for label, entrant in plan.entrants.items():
        for steps, each in entrant.most_calls.items():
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
    for model in plan.lineup.names:
        price = plan.manifest.prices.get(model)
        rates = f"${price['input']:g} in, ${price['output']:g} out" if price else "unknown"
        lines.append(f"Price of a million tokens of {model}: {rates}.")
    title = Text(plain(describe(plan.manifest)), style="bold")
    return Group(title, table(rows), *(Text(plain(line)) for line in lines))
