"""`reflexgrad run`."""

import os
import shlex
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from reflexgrad_benchmarks.cli import options
from reflexgrad_benchmarks.cli.options import PAIR, Many, given, option
from reflexgrad_benchmarks.text import plain

if TYPE_CHECKING:
    from reflexgrad_benchmarks.run.results import Results

INTERRUPTED = 130


class RunCommand(options.OnceEach):
    """Typer has no option whose value is optional, so a bare `--ray` is given one here."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def is_address(word: str) -> bool:
            return word in {"auto", "local"} or (":" in word and not word.startswith("-"))

        filled = [
            "--ray=local" if word == "--ray" and not is_address(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


_AGENTS = (
    "reflexgrad (the default), react, zero-shot, ..., or module:Class. "
    "Repeats, and takes settings: 'reflexgrad k=2'."
)
_FAULTS = f"{options.FAULTS}. Repeats; each has a clean twin."


def run(
    ctx: typer.Context,
    experiment: Annotated[
        str | None, Argument(help="A TOML file, or the name of a shipped one. Flags override it.")
    ] = None,
    env: options.Env = None,
    split: options.Split = None,
    data_dir: options.DataDir = None,
    env_options: options.EnvOptions = None,
    hide_commands: options.HideCommands = None,
    tasks: Annotated[Many, option("ID", "Only this task. Repeats.", "--task")] = None,
    limit: Annotated[int | None, option("N", "A stratified sample of the tasks.")] = None,
    agents: Annotated[Many, option("NAME", _AGENTS, "--agent")] = None,
    settings: Annotated[Many, option(PAIR, "For every agent that has it.", "--set")] = None,
    calls_per_task: Annotated[int | None, option("N", "An episode's call budget.")] = None,
    seeds: Annotated[list[int] | None, option("N", "Repeats. The default is 0.", "--seed")] = None,
    max_steps: Annotated[
        list[int] | None, option("N", "The step limit. Repeats. The default is 50.")
    ] = None,
    faults: Annotated[Many, option("NAME", _FAULTS, "--fault")] = None,
    track_progress: Annotated[
        bool | None, option("", "Record progress, if the env can tell. On by default.")
    ] = None,
    model: Annotated[
        Many, option("NAME[@URL]", "openai/NAME or local/NAME. Repeats. The default is local.")
    ] = None,
    base_url: options.BaseUrl = None,
    model_options: options.ModelOptions = None,
    role_models: Annotated[
        Many, option("ROLE=NAME[@URL]", "The model of one role, such as evaluator.", "--role-model")
    ] = None,
    prices: Annotated[
        Many, option("MODEL=IN,OUT[,CACHED]", "US dollars for a million tokens.", "--price")
    ] = None,
    cap_calls: Annotated[int | None, option("N", "Stop the run after N calls.")] = None,
    cap_tokens: Annotated[int | None, option("N", "Stop the run after N tokens.")] = None,
    cap_cost: Annotated[float | None, option("USD", "Stop the run at this cost.")] = None,
    concurrency: Annotated[
        int | None, option("N", "Episodes in flight: 32 on a server, 8 on a local model.")
    ] = None,
    step_timeout: Annotated[
        float | None, option("SECONDS", "Stop if an agent or env hangs. The default is 600.")
    ] = None,
    unanswered: Annotated[
        str | None, option("stop|lose", "After a context overflow or empty replies. Default: stop.")
    ] = None,
    same: Annotated[
        Many, option("server|code", "Resume although the server has moved, or code was edited.")
    ] = None,
    ray: Annotated[
        str | None, option("[ADDRESS]", "Run on Ray: a new local cluster, or HOST:PORT or auto.")
    ] = None,
    out: Annotated[Path | None, option("DIR", "The run folder. By default, under runs/.")] = None,
    dry_run: Annotated[bool, option("", "Only count the episodes and calls.", "--dry-run")] = False,
) -> None:
    """Play agents on an env's tasks. The same command resumes."""
    from rich.console import Console

    from reflexgrad_benchmarks.experiment import Experiment, load_experiment
    from reflexgrad_benchmarks.experiment.plan import make_plan
    from reflexgrad_benchmarks.run.execute import execute

    flags = given(ctx.params, "experiment", "ray", "out", "dry_run")
    caps = [name for name in flags if name.startswith("cap_")]
    flags["caps"] = {name.removeprefix("cap_"): flags.pop(name) for name in caps}
    base = Experiment() if experiment is None else load_experiment(experiment)
    chosen = base.replace(flags)
    console = Console(width=None if sys.stdout.isatty() else 200)
    if dry_run:
        from reflexgrad_benchmarks.experiment.dry_run import forecast, plan_without_keys
        from reflexgrad_benchmarks.run.resume import in_folder, preview

        plan = plan_without_keys(chosen)
        console.print(forecast(plan, *in_folder(plan, out, lambda path: preview(path, plan))))
        return
    results = execute(make_plan(chosen), out, ray=True if ray == "local" else ray or False)
    console.print(results)
    _finish(results)


def _finish(results: "Results") -> None:
    folder = plain(shlex.quote(str(results.path)))
    following = (
        f"Next: reflexgrad report {folder}" if results.complete else "The same command resumes."
    )
    print(f"Saved in {folder}. {following}", flush=True)
    for line in (results.traceback or "").splitlines():
        print(plain(line), file=sys.stderr)
    if results.failed:
        print(f"Error: The run stopped: {plain(str(results.stopped))}", file=sys.stderr, flush=True)
    status = INTERRUPTED if results.interrupted else int(results.failed or results.broken > 0)
    if results.abandoned and any(not it.daemon for it in threading.enumerate()[1:]):
        # Python would wait for the threads of an episode that has not come back.
        os._exit(status)
    raise typer.Exit(status)
