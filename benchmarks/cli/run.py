"""`reflexgrad run`."""

import os
import shlex
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from reflexgrad_benchmarks.cli import options
from reflexgrad_benchmarks.cli.options import PAIR, given, option
from reflexgrad_benchmarks.text import plain

if TYPE_CHECKING:
    from reflexgrad_benchmarks.run.results import Results

INTERRUPTED = 130


class RunCommand(TyperCommand):
    """Typer has no option whose value is optional, so a bare `--ray` is given one here."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def is_address(word: str) -> bool:
            return word in {"auto", "local"} or (":" in word and not word.startswith("-"))

        filled = [
            "--ray=local" if word == "--ray" and not is_address(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


def run(
    experiment: Annotated[
        str | None,
        Argument(help="A TOML file, or the name of a shipped one. Flags override it."),
    ] = None,
    env: options.Env = None,
    split: options.Split = None,
    data_dir: options.DataDir = None,
    env_option: options.EnvOptions = None,
    hide_commands: options.HideCommands = False,
    task: Annotated[list[str] | None, option("ID", "Only this task. Repeats.")] = None,
    limit: Annotated[
        int | None, option("N", "A fixed sample of tasks, spread over the categories.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        option(
            "NAME",
            "reflexgrad (the default), react, zero-shot, ..., or module:Class. "
            "Repeats, and takes settings: 'reflexgrad k=2'.",
        ),
    ] = None,
    setting: Annotated[
        list[str] | None, option(PAIR, "For every agent that has this setting.", "--set")
    ] = None,
    calls_per_task: Annotated[
        int | None, option("N", "The most model calls of one episode.")
    ] = None,
    seed: Annotated[list[int] | None, option("N", "Repeats. The default is 0.")] = None,
    max_steps: Annotated[
        list[int] | None, option("N", "The step limit. Repeats. The default is 50.")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    model_option: options.ModelOptions = None,
    role_model: Annotated[
        list[str] | None,
        option("ROLE=NAME[@URL]", "Another model for one role, such as evaluator."),
    ] = None,
    price: Annotated[
        list[str] | None, option("MODEL=IN,OUT[,CACHED]", "US dollars for a million tokens.")
    ] = None,
    cap_calls: Annotated[int | None, option("N", "Stop the run at so many calls.")] = None,
    cap_tokens: Annotated[int | None, option("N", "Stop the run at so many tokens.")] = None,
    cap_cost: Annotated[float | None, option("USD", "Stop the run at this cost.")] = None,
    concurrency: Annotated[
        int | None, option("N", "Episodes in flight: 32 on a server, else 1.")
    ] = None,
    ray: Annotated[
        str | None, option("[ADDRESS]", "Run on Ray: a new local cluster, or HOST:PORT or auto.")
    ] = None,
    out: Annotated[
        Path | None, option("DIR", "The run folder. The default is one under runs/.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count the episodes and calls, and play nothing.")
    ] = False,
) -> None:
    """Play agents on an env's tasks. The same command resumes."""
    from rich.console import Console

    from reflexgrad_benchmarks.run.execute import default_folder, execute
    from reflexgrad_benchmarks.run.experiment import Experiment, load_experiment, read_pairs
    from reflexgrad_benchmarks.run.plan import make_plan

    flags = given(
        env=env,
        split=split,
        data_dir=data_dir,
        env_options=read_pairs(env_option or ()),
        hide_commands=hide_commands or None,
        tasks=task,
        limit=limit,
        agents=agent,
        settings=read_pairs(setting or ()),
        calls_per_task=calls_per_task,
        seeds=seed,
        max_steps=max_steps,
        model=model,
        base_url=base_url,
        model_options=read_pairs(model_option or ()),
        role_models={
            role: _role_model(text) for role, text in read_pairs(role_model or ()).items()
        },
        prices={name: _price(text) for name, text in read_pairs(price or ()).items()},
        caps=given(calls=cap_calls, tokens=cap_tokens, cost=cap_cost),
        concurrency=concurrency,
    )
    base = Experiment() if experiment is None else load_experiment(experiment)
    chosen = base.replace(flags)
    console = Console(width=None if sys.stdout.isatty() else 200)
    if dry_run:
        from reflexgrad_benchmarks.run.forecast import forecast, plan_without_keys

        plan = plan_without_keys(chosen)
        console.print(forecast(plan, out or default_folder(plan.manifest)))
        return
    plan = make_plan(chosen)
    folder = out or default_folder(plan.manifest)
    results = execute(plan, folder, ray=True if ray == "local" else ray or False)
    console.print(results)
    _finish(results)


def _role_model(text: object) -> dict[str, str]:
    name, has_url, rest = str(text).partition("@http")
    return {"model": name, "base_url": f"http{rest}"} if has_url else {"model": name}


def _price(text: object) -> dict[str, str]:
    figures = str(text).split(",")
    if len(figures) not in {2, 3}:
        raise ValueError(f"A price is MODEL=IN,OUT or MODEL=IN,OUT,CACHED, not {text!r}.")
    return dict(zip(("input", "output", "cached"), figures, strict=False))


def _finish(results: "Results") -> None:
    folder = plain(shlex.quote(str(results.path)))
    following = (
        f"Next: reflexgrad report {folder}" if results.complete else "The same command resumes."
    )
    print(f"Saved in {folder}. {following}", flush=True)
    if results.interrupted:
        if threading.active_count() > 1:  # Python would wait for calls that have not come back.
            os._exit(INTERRUPTED)
        raise typer.Exit(INTERRUPTED)
    if results.failed:
        raise OSError(f"The run stopped: {results.stopped}")
    if results.broken:
        raise typer.Exit(1)
