import os
import pickle
import re
import subprocess
import sys
from collections import Counter
from random import Random

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from reflexgrad_gym import fork
from reflexgrad_gym.stall import StallEnv

TASKS = StallEnv().tasks
TRAIN_TASKS = StallEnv("train").tasks


def start(task, **settings):
    env = gym.make("reflexgrad_gym/Stall-v0", split=task.split("-")[0], **settings)
    return env, env.reset(options={"task": task})[0]


def obvious_approach(obs):
    prize, box = re.fullmatch(r"Put the (.+) in the (.+)\.", obs["task"]).groups()
    return [f"take {prize}", f"put {prize} in {box}"]


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker():
    check_env(gym.make("reflexgrad_gym/Stall-v0").unwrapped)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_envs_play_to_a_win_and_start_again(mode):
    envs = gym.make_vec("reflexgrad_gym/Stall-v0", 2, mode)
    singles = [gym.make("reflexgrad_gym/Stall-v0") for _ in range(2)]
    obs, _ = envs.reset(seed=3)
    assert obs["text"] == tuple(env.reset(seed=3 + n)[0]["text"] for n, env in enumerate(singles))
    for command in singles[0].unwrapped.solution():
        obs, rewards, *_ = envs.step([command, "look"])
        assert obs["commands"][0] == singles[0].step(command)[0]["commands"]
    assert list(rewards) == [1, 0]
    assert envs.step(["look", "look"])[0]["text"][0] == singles[0].reset()[0]["text"]
    envs.close()


def test_the_obvious_approach_is_on_offer_and_wins_only_where_there_is_no_trap():
    for task in TASKS + TRAIN_TASKS:
        env, obs = start(task)
        for command in obvious_approach(obs):
            assert command in obs["commands"]
            obs, *_, info = env.step(command)
            if info["refused"]:
                break
        if info["category"] == "plain":
            assert info["is_success"]
        else:
            assert obs["text"] == "Nothing happens."
            assert command in obs["commands"]


def test_a_solution_is_short_and_needs_every_command():
    for task in TASKS + TRAIN_TASKS:
        env, _ = start(task)
        solution = env.unwrapped.solution()
        assert 2 <= len(solution) <= 4
        for skipped in [*solution, None]:
            twin = fork(env)
            rewards = [twin.step(command)[1] for command in solution if command != skipped]
            assert rewards[-1] == (skipped is None)


def test_the_opening_names_what_the_way_out_needs():
    for task in TASKS:
        env, obs = start(task)
        for command in env.unwrapped.solution():
            assert command.split()[-1] in obs["text"]


def test_looking_shows_the_clue_until_the_trap_is_undone():
    env, obs = start("test-closed-00")
    assert obs["text"].endswith("The cabinet is closed.")
    assert env.step("examine cabinet")[0]["text"] == "The cabinet is closed."
    env.step("open cabinet")
    env.step("take ring")
    assert env.step("inventory")[0]["text"] == "You are carrying a ring."
    env.step("put ring in cabinet")
    assert env.step("examine cabinet")[0]["text"] == "The cabinet is open, and holds a ring."
    assert env.step("look")[0]["text"].endswith("The cabinet holds a ring.")


@given(st.sampled_from(TASKS), st.lists(st.integers(0, 99) | st.text(max_size=9), max_size=30))
def test_any_detour_leaves_a_task_winnable_and_every_command_fits_a_template(task, choices):
    env, obs = start(task)
    forms = re.compile("|".join(re.sub(r"\{\w+\}", ".+", form) for form in obs["templates"]))
    for choice in choices:
        assert all(map(forms.fullmatch, obs["commands"]))
        offered = obs["commands"]
        obs, _, won, _, info = env.step(
            choice if isinstance(choice, str) else offered[choice % len(offered)]
        )
        assert info["refused"] == (obs["text"] == "Nothing happens.")
        if won:
            break
    for command in env.unwrapped.solution():
        won = env.step(command)[2]
    assert won


def test_a_random_player_seldom_wins_in_fifteen_steps():
    env, rng = gym.make("reflexgrad_gym/Stall-v0", max_episode_steps=15), Random(0)
    wins = 0
    for task in TASKS * 5:
        obs, _ = env.reset(options={"task": task})
        won = over = False
        while not (won or over):
            obs, _, won, over, _ = env.step(rng.choice(obs["commands"]))
        wins += won
    assert wins < 0.05 * len(TASKS) * 5


def test_the_splits_have_the_same_traps_and_share_no_goal():
    assert Counter(map(StallEnv().category, TASKS)) == Counter(
        map(StallEnv("train").category, TRAIN_TASKS)
    )
    goals = [{start(task)[1]["task"] for task in tasks} for tasks in (TASKS, TRAIN_TASKS)]
    assert goals[0].isdisjoint(goals[1])
    assert len(set(map(StallEnv().digest, TASKS))) == len(TASKS)
    with pytest.raises(ValueError, match="split 'valid'; known: test, train"):
        StallEnv("valid")


def test_a_pickled_env_carries_on():
    env, _ = start("test-locked-00")
    first, *rest = env.unwrapped.solution()
    env.step(first)
    copy = pickle.loads(pickle.dumps(env))
    assert [copy.step(command) for command in rest] == [env.step(command) for command in rest]


def test_tasks_depend_on_no_hash_seed():
    script = """if True:
        from reflexgrad_gym.stall import StallEnv
        env = StallEnv()
        print([env.reset(options={"task": task})[0] for task in env.tasks])
    """
    settings = {**os.environ, "PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True)
    assert output.strip() == str([start(task)[1] for task in TASKS])
