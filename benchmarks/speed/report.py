"""How long a report takes to build and to open, and its paired test beside SciPy's.

The runs are made of real ReflexGrad episodes, with full traces, played by a scripted model.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import stats

from reflexgrad_agents import ReflexGrad, ScriptedModel
from reflexgrad_agents.models import Metered, Request
from reflexgrad_benchmarks.analysis.statistics import sign_flip_p
from reflexgrad_benchmarks.envs import make_env
from reflexgrad_benchmarks.episode import play_episode
from reflexgrad_benchmarks.experiment import planned_keys
from reflexgrad_benchmarks.records import AgentEntry, Episode, Manifest, ModelEntry
from reflexgrad_benchmarks.run.writer import Writer, pack
from reflexgrad_benchmarks.speed import seconds

TASKS, AGENTS, STEPS = 134, 10, 15
BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def play_samples() -> list[tuple[Episode, bytes | None]]:
    """One episode for each task. The model's words are random, so that they compress badly."""
    env = make_env("alfworld", max_steps=STEPS, split="generated")
    draws = random.Random(0)
    words = env.reset(seed=0)[0]["text"].split() + (__doc__ or "").split()

    def prose(request: Request) -> str:
        return " ".join(draws.choices(words, k=30))

    def command(request: Request) -> str:
        if draws.random() < 0.6:
            return draws.choice(["look", "wait"])
        return str(env.get_wrapper_attr("solution")()[0])

    def score(request: Request) -> str:
        return f"{prose(request)}\nScore: {draws.choice([0, 1, 2, 3, 7])}"

    samples = []
    for seed in range(TASKS):
        model = Metered(ScriptedModel(prose, actor=command, evaluator=score))
        episode, trace = play_episode(env, ReflexGrad(model), model, label="", seed=seed)
        samples.append((episode, pack(trace)))
    return samples


def write_run(folder: Path, samples: list[tuple[Episode, bytes | None]], seeds: int) -> None:
    manifest = Manifest(
        env="synthetic",
        models={"scripted": ModelEntry(name="scripted")},
        agents={f"agent {n}": AgentEntry(name="reflexgrad") for n in range(AGENTS)},
        seeds=list(range(seeds)),
        max_steps=[STEPS],
        games={f"task {n}": "" for n in range(TASKS)},
    )
    draws = random.Random(0)
    with Writer(folder, manifest) as writer:
        for key in planned_keys(manifest):
            episode, trace = draws.choice(samples)
            writer.add(episode.model_copy(update=key._asdict()), trace)


def seconds_to_open(page_file: Path) -> str:
    """Until the whole file is loaded and the viewer shows an episode."""
    if not (find_spec("playwright") and (chromium := shutil.which("chromium"))):
        return "needs Playwright and Chromium"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS).new_page()
        took = seconds(lambda: (page.goto(page_file.as_uri()), page.wait_for_selector(".episode")))
    return f"{took:.1f} s"


def time_command(folder: Path, *flags: str) -> str:
    command = [sys.executable, "-m", "reflexgrad_benchmarks", "report", str(folder), *flags]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return f"{time.perf_counter() - start:.1f} s and {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def time_test(tasks: int) -> str:
    gaps = np.random.default_rng(0).integers(-10, 11, tasks)
    ours = seconds(lambda: sign_flip_p(gaps.tolist()))
    peer = seconds(lambda: stats.permutation_test([gaps], np.sum, permutation_type="samples"))
    return f"{1000 * ours:.1f} ms, against SciPy's {1000 * peer:,.0f} ms for 9,999 resamples"


def main() -> None:
    samples = play_samples()
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            folder, page = Path(name), Path(name, "report.html")
            write_run(folder, samples, seeds=scale)
            print(f"A report of {TASKS * AGENTS * scale:,} episodes: {time_command(folder)}")
            print(f"Its page of {page.stat().st_size / 1e6:.0f} MB opens: {seconds_to_open(page)}")
            print(f"One figure as PDF: {time_command(folder, '--plot=steps')}")
        print(f"The paired test on {TASKS * scale:,} tasks: {time_test(TASKS * scale)}\n")


if __name__ == "__main__":
    main()
