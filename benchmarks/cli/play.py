"""`reflexgrad play`."""

from contextlib import closing
from functools import partial
from typing import Annotated

from typer import Context

from reflexgrad_benchmarks.cli import options
from reflexgrad_benchmarks.cli.options import given, option


def play(
    ctx: Context,
    env: options.Env = None,
    split: options.Split = None,
    data_dir: options.DataDir = None,
    env_options: options.EnvOptions = None,
    hide_commands: options.HideCommands = None,
    fault: Annotated[str, option("NAME", f"{options.FAULTS}.")] = "none",
    task: Annotated[str | None, option("ID", "Without one, the seed picks the task.")] = None,
    agent: Annotated[str | None, option("NAME", "Watch this agent. Without one, you play.")] = None,
    model: Annotated[str | None, option("NAME", "openai/NAME or local/NAME.")] = None,
    base_url: options.BaseUrl = None,
    model_options: options.ModelOptions = None,
    seed: Annotated[int, option("N", "For the env and the agent. The default is 0.")] = 0,
    max_steps: Annotated[int, option("N", "The step limit. The default is 50.")] = 50,
) -> None:
    """Play one task by hand, or watch an agent's modes, scores and recoveries."""
    from reflexgrad_agents.capabilities import Policy
    from reflexgrad_agents.models import Metered
    from reflexgrad_benchmarks.cli.live import Keyboard, Screen
    from reflexgrad_benchmarks.episode import play_episode
    from reflexgrad_benchmarks.experiment import Experiment
    from reflexgrad_benchmarks.experiment.models import load
    from reflexgrad_benchmarks.experiment.plan import make_plan, open_env

    flags = given(ctx.params | {"tasks": task, "agents": agent}, "fault", "task", "agent", "seed")
    experiment = Experiment().replace(flags | {"seeds": seed, "limit": 1})
    screen = Screen()
    player: Policy = Keyboard(screen)
    meter = None
    if agent is not None:
        plan = make_plan(experiment)
        [planned] = plan.agents.values()
        for spec in plan.models.main.values():
            meter = Metered(load(spec), planned.entry.max_calls, seed=seed)
        player = planned.factory.build(meter, seed)
    show = partial(screen.show_turn, player) if agent else lambda *_: None
    with closing(open_env(experiment, max_steps, fault)) as game:
        episode, _ = play_episode(
            game, player, meter, label=agent or "you", task=task, seed=seed, show=show
        )
    screen.show_end(player, episode)
