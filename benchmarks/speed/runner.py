"""The harness: `python -m reflexgrad_benchmarks.speed.runner [scale] [rate] [features]`."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

from rich.console import Console

from reflexgrad_agents import ScriptedModel, ZeroShot
from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_benchmarks import evaluate
from reflexgrad_benchmarks.export import export
from reflexgrad_benchmarks.terminal import table
from reflexgrad_gym import FAULTS, Observation
from reflexgrad_gym.typos import check_names

MODULE = "reflexgrad_benchmarks.speed.runner"
LATENCY = 0.5
STEPS = 15
SYSTEM: Any = {"role": "system", "content": "word " * 400}

Rows = Iterator[dict[str, str]]
cpu_seconds = partial(timeit, setup=gc.enable, timer=time.process_time, number=1)


class ClientAgent:
    """Sends its whole conversation through the run's SDK client."""

    def __init__(self, client: Any) -> None:
        self.messages = [SYSTEM]
        self.create = partial(client.chat.completions.create, model="any", messages=self.messages)

    def act(self, obs: Observation) -> Any:
        self.messages.append({"role": "user", "content": obs["text"]})
        return self.create().choices[0].message.content


class AsyncClientAgent(ClientAgent):
    def __init__(self, async_client: Any) -> None:
        super().__init__(async_client)

    async def act(self, obs: Observation) -> Any:
        self.messages.append({"role": "user", "content": obs["text"]})
        return (await self.create()).choices[0].message.content


class AsyncAgent(ZeroShot):
    async def act(self, obs: Any) -> str:  # type: ignore[override]
        return super().act(obs)


def rate(folder: Path) -> Rows:
    """Calls a second at a fixed latency. The bare threads play no game."""
    for slots in (64, 640):
        row = {"In flight": str(slots), "Ideal": f"{slots / LATENCY:,.0f}"}
        for agent in ("zero-shot", f"{MODULE}:ClientAgent", f"{MODULE}:AsyncClientAgent"):
            flags = f"--agent={agent}", f"--max-steps={STEPS}", f"--concurrency={slots}"
            run = partial(_run, flags=flags, episodes=slots, out=folder / f"{agent}{slots}")
            row[agent.rpartition(":")[2]] = _calls_a_second(run, slots)
        yield row | {"Bare SDK threads": _calls_a_second(partial(_sdk, slots=slots), slots)}


def scale(folder: Path) -> Rows:
    """Memory and disk, for episodes of two steps."""
    for episodes in (1_344, 13_440):
        with LoopbackServer(keep_log=False) as server:
            flags, out = ("--agent=zero-shot", "--max-steps=2"), folder / str(episodes)
            peak = _run(server.url, flags, episodes, out)
        size = sum(file.stat().st_size for file in out.rglob("*.*"))
        mib = {"Peak memory, MiB": f"{peak / 2**10:.0f}", "On disk, MiB": f"{size / 2**20:.0f}"}
        yield {"Episodes": f"{episodes:,}", **mib}


def features(folder: Path) -> Rows:
    """The CPU time of `evaluate` with a model that answers at once, in five-step episodes."""
    models = [type("Named", (ScriptedModel,), {"name": name})("look") for name in "abc"]

    def measure(episodes: int) -> dict[str, float]:
        def run(out: str, agent: Any = ZeroShot, conditions: int = 1, **options: Any) -> float:
            seeds = range(episodes // conditions // 6)
            options = {"model": models[0], "seeds": seeds, "limit": 6, "max_steps": 5, **options}
            options |= {"split": "generated", "out": folder / f"{out}{episodes}", "progress": False}
            return cpu_seconds(lambda: evaluate({"agent": agent}, "alfworld", **options))

        # An edit that changes no episode: all are replayed from the cache.
        edited = type("AsyncAgent", (AsyncAgent,), {"unused": 1})
        return {
            "One model": run("one"),
            "Three models": run("models", conditions=3, model=models),
            "Six faults and none": run("faults", conditions=7, faults=list(FAULTS)),
            "Async agent": run("async", AsyncAgent),
            "Resume, all finished": run("async", AsyncAgent),
            "Resume after an edit": run("async", edited),
            "Export": cpu_seconds(partial(export, folder / f"one{episodes}", folder / "out.jsonl")),
        }

    _, usual, large = map(measure, (42, 126, 1_260))  # The first warms up.
    for name in usual:
        yield {"CPU, s": name, "126 episodes": f"{usual[name]:.2f}", "1,260": f"{large[name]:.2f}"}


def _calls_a_second(run: Callable[[str], object], slots: int) -> str:
    """From the first request to the last answer."""
    times = []

    def reply(_: object) -> str:
        times.append(time.perf_counter())
        return "look"

    with LoopbackServer(reply, latency=LATENCY, keep_log=False) as server:
        run(server.url)
    if len(times) != slots * STEPS:
        raise RuntimeError(f"{len(times)} calls were made, not {slots * STEPS}.")
    return f"{len(times) / (times[-1] - times[0] + LATENCY):,.0f}"


def _run(url: str, flags: tuple[str, ...], episodes: int, out: Path) -> int:
    """Run the command, and return its peak memory in KiB."""
    command = [sys.executable, "-m", "reflexgrad_benchmarks", "run", *flags, f"--out={out}"]
    command += ["--env=alfworld", "--split=generated", "--limit=32", f"--model=openai/mock@{url}"]
    command += (f"--seed={seed}" for seed in range(episodes // 32))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return usage.ru_maxrss


def _sdk(url: str, slots: int) -> None:
    """In a process of its own, as the command is."""
    script = f"from {MODULE} import call_sdk; call_sdk({url!r}, {slots})"
    subprocess.run([sys.executable, "-c", script], check=True)


def call_sdk(url: str, slots: int) -> None:
    import openai

    create = openai.OpenAI(base_url=url, api_key="none").chat.completions.create
    with ThreadPoolExecutor(slots) as pool:
        list(pool.map(lambda _: create(model="mock", messages=[SYSTEM]), range(slots * STEPS)))


def main() -> None:
    # A child's peak memory is never below its parent's, so `scale` goes first.
    parts = {part.__name__: part for part in (scale, rate, features)}
    check_names(sys.argv[1:], parts, "part")
    for name in [name for name in parts if name in sys.argv] or parts:
        with tempfile.TemporaryDirectory() as folder:
            Console().print(table(list(parts[name](Path(folder)))), "")


if __name__ == "__main__":
    main()
