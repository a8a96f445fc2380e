"""On the real simulator. Some games are held out, so no failure here may print their text."""

import gc
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from random import Random
from unittest.mock import Mock

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexgrad_gym import TaskGroups, check_env, extras, fork, with_fault
from reflexgrad_gym.errors import NoSolution, UsageError
from reflexgrad_gym.textworld_express import GAMES, TextWorldExpressEnv
from reflexgrad_gym.textworld_express.simulator import SIMULATOR
from reflexgrad_gym.textworld_express.suite import Task

ENV = "reflexgrad_gym/TextWorldExpress-v0"

pytestmark = pytest.mark.skipif(
    not (find_spec("textworld_express") and shutil.which("java")),
    reason="needs textworld-express and Java",
)


def started(task):
    env = TextWorldExpressEnv(task.split("-")[0], per_game=100)
    return env, env.reset(options={"task": task})[0]


def walk(env, obs, seed, steps=20):
    """Half the oracle and half at random, a step at a time."""
    rng = Random(seed)
    for _ in range(steps):
        command = rng.choice([env.solution()[0], rng.choice([*obs["commands"], "xyzzy"])])
        obs, _, over, _, info = env.step(command)
        yield command, obs, over, info
        if over:
            return


def wins(env):
    steps = [env.step(command) for command in env.solution()]
    return steps[-1][1] == 1 and not any(step[-1]["refused"] for step in steps)


def forget():
    SIMULATOR.start.cache_clear()
    SIMULATOR.advance.cache_clear()


@pytest.fixture(scope="module")
def package():
    import textworld_express

    theirs = textworld_express.TextWorldExpressEnv()
    yield theirs
    theirs.close()
    theirs.close = lambda: None  # Its `__del__` would write to the closed process.


def test_the_tasks_are_the_first_seeds_of_each_fold():
    assert len(TextWorldExpressEnv().tasks) == 80
    env = TextWorldExpressEnv("train", " twc, coin,", per_game=2)
    assert env.tasks == ["train-coin-00", "train-coin-01", "train-twc-00", "train-twc-01"]
    assert env.tasks == TextWorldExpressEnv("train", ["coin", "twc", "coin"], 2).tasks
    assert env.category("train-twc-01") == "twc"
    assert len(set(map(env.digest, env.tasks))) == 4


def test_it_passes_the_checker():
    assert check_env(gym.make(ENV, split="dev", games="coin,twc"))[-2:] == ["forks", "solutions"]


@pytest.mark.parametrize("game", GAMES)
def test_envs_that_take_turns_each_get_the_packages_own_game(package, game):
    tasks = [f"dev-{game}-00", f"dev-{game}-00", f"test-{game}-01"]
    walks = [walk(*started(task), seed) for seed, task in enumerate(tasks)]
    turns = [[next(steps, None) for steps in walks] for _ in range(20)]
    for task, steps in zip(map(Task.parse, tasks), zip(*turns, strict=True), strict=True):
        package.reset(task.seed, task.split, game, GAMES[game])
        for command, obs, over, info in filter(None, steps):
            text, _, done, theirs = package.step(command)
            same = [
                obs["task"] == theirs["taskDescription"],
                obs["text"] == text.strip(),
                set(obs["commands"]) == set(theirs["validActions"]),
                (over, info["is_success"]) == (done, theirs["tasksuccess"]),
            ]
            assert all(same)


@pytest.mark.parametrize("game", GAMES)
@settings(max_examples=8)
@given(number=st.integers(0, 99), seed=st.integers(0, 999))
def test_the_solution_wins_from_any_state_and_the_templates_fit(game, number, seed):
    env, obs = started(f"train-{game}-{number:02}")
    forms = re.compile("|".join(re.sub("{.*?}", ".+", form) for form in obs["templates"]))
    distance = len(env.solution())
    assert distance <= 15
    for _, later, over, _ in walk(env, obs, seed):
        if not over:
            fit, won = all(map(forms.fullmatch, later["commands"])), wins(env.fork())
            before, distance = distance, len(env.solution())
            assert (fit, won) == (True, True)
            assert distance >= before - 1 or game == "twc"  # It may find a nearer right place.


def test_a_dead_end_is_planned_around():
    env, fired = with_fault(gym.make(ENV, split="train", games="coin"), "dead-end"), 0
    for task in env.unwrapped.tasks:
        env.reset(seed=0, options={"task": task})
        over = False
        while not over:
            _, reward, terminated, truncated, info = env.step(env.get_wrapper_attr("solution")()[0])
            over = terminated or truncated
        assert reward == 1
        fired += info["fault_step"] is not None
    assert fired


def test_a_lost_game_has_no_solution():
    env, _ = started("train-arithmetic-05")
    env.step("take 2 oranges")
    assert env.step("put 2 oranges in box")[1:3] == (0, True)
    with pytest.raises(NoSolution):
        env.solution()


def test_a_closed_door_refuses():
    env, _ = started("train-coin-01")
    door = next(command for command in env.solution() if command.startswith("open"))
    for command in env.solution()[: env.solution().index(door)]:
        env.step(command)
    move = door.replace("open door to", "move")
    commands = [move, f" {door}\n", door, move, "help"]
    assert [env.step(it)[-1]["refused"] for it in commands] == [True, False, True, False, True]


def test_forks_pickles_and_threads_share_one_jvm_and_few_java_games(monkeypatch):
    def play(seed):
        env, obs = started(f"train-cookingworld-{seed % 3:02}")
        return [(step, wins(env.fork())) for step in walk(env, obs, seed, 5) if not step[2]]

    alone, jvm = list(map(play, range(12))), SIMULATOR.jvm
    forget()
    monkeypatch.setattr(SIMULATOR, "most_games", 2)
    monkeypatch.setattr(SIMULATOR, "envs", Mock(__len__=lambda _: 0))
    monkeypatch.setattr(SIMULATOR, "_games", {})
    monkeypatch.setattr(SIMULATOR, "_idle", [])
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(play, range(12))) == alone
    assert (SIMULATOR.jvm, len(SIMULATOR._games) + len(SIMULATOR._idle)) == (jvm, 2)
    env, _ = started("train-twc-00")
    env.step(env.solution()[0])
    copy = pickle.loads(pickle.dumps(env))
    assert copy.solution() == env.solution()
    assert wins(copy)
    assert wins(fork(env))


def test_a_vector_env_wider_than_the_pool_of_java_games_replays_nothing(monkeypatch):
    forget()
    monkeypatch.setattr(SIMULATOR, "most_games", 2)
    monkeypatch.setattr(SIMULATOR, "_games", {}, raising=False)
    monkeypatch.setattr(SIMULATOR, "_idle", [], raising=False)
    envs = TaskGroups(gym.make_vec(ENV, 6, "sync", split="train", games="coin"))
    envs.reset(seed=0)
    monkeypatch.setattr(SIMULATOR, "_send", send := Mock(wraps=SIMULATOR._send))
    for _ in range(3):
        envs.step(["inventory"] * 6)
    assert send.call_count == 18


def test_an_episode_outlives_its_jvm():
    forget()
    env, _ = started("train-twc-07")
    env.step("inventory")
    SIMULATOR.jvm.close()
    assert wins(env)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_envs_work_in_a_process_that_has_played(mode):
    env, _ = started("train-coin-02")
    plan = env.solution()
    forget()
    envs = gym.make_vec(ENV, 2, mode, split="train")
    envs.reset(options={"task": "train-coin-02"})
    assert [list(envs.step([command, "é"])[1]) for command in plan][-1] == [1, 0]
    envs.close()
    gc.collect()
    assert wins(env)


@pytest.mark.parametrize("ending", ["", "os.kill(os.getpid(), 9)"])
def test_no_java_process_is_left_behind(ending):
    script = (
        "import os; from reflexgrad_gym.textworld_express import TextWorldExpressEnv, simulator;"
        "TextWorldExpressEnv(games='coin').reset();"
        f"print(simulator.SIMULATOR.jvm._process.pid, flush=True); {ending}"
    )
    pid = int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout)
    for _ in range(300):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        if state[:1] in (b"", b"Z"):
            return
        time.sleep(0.1)
    pytest.fail("The JVM is still running.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "valid"}, "known: train, dev, test"),
        ({"games": "coin,cooking"}, "did you mean 'cookingworld'"),
        ({"games": []}, "at least one"),
        ({"games": 3}, "game '3'"),
        ({"per_game": 0}, "from 1 to 100"),
        ({"per_game": "ten"}, "from 1 to 100"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        TextWorldExpressEnv(**options)


def test_a_missing_java_or_extra_gets_one_line(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    monkeypatch.setenv("JAVA_HOME", os.fspath(tmp_path))
    with pytest.raises(UsageError, match=r"\AThis env needs Java.*JAVA_HOME\.\Z"):
        TextWorldExpressEnv()
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    with pytest.raises(UsageError, match=r"pip install .*\[textworld-express\]"):
        TextWorldExpressEnv()
