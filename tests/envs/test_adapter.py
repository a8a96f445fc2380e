import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit

from reflexgrad_gym import Adapter, ContractError, can_solve, fork
from support.doors import DictDoors, StringDoors


def reporting(report):
    env = StringDoors(doors=1)
    env.report = report
    return env


def test_the_first_string_is_the_task():
    env = Adapter(StringDoors(doors=1))
    env.reset(seed=0)
    obs, *_, info = env.step("wait")
    assert obs == {
        "task": "You must open 0.",
        "text": "Nothing happens.",
        "commands": (),
        "templates": (),
        "step": 1,
    }
    assert (env.tasks, info["task_id"], info["is_success"]) == (["default"], "default", False)


def test_an_env_with_tasks_keeps_them():
    env = Adapter(DictDoors(doors=1))
    obs, info = env.reset(options={"task": "b"})
    assert (env.tasks, info["category"]) == (["a", "b"], "room b")
    assert (obs["task"], obs["commands"]) == ("Leave room b.", ("wait", "open 0"))


@pytest.mark.parametrize("env", [StringDoors, DictDoors])
def test_gymnasiums_checker_passes(env):
    check_env(Adapter(env()), skip_render_check=True)


@pytest.mark.parametrize(("command", "won"), [("open 0", True), ("open 7", False)])
def test_neither_a_reward_nor_the_end_is_a_win(command, won):
    env = Adapter(StringDoors(doors=1))
    env.reset()
    _, reward, terminated, _, info = env.step(command)
    assert (reward, terminated, info["is_success"]) == (won, True, won)


def test_without_tasks_the_seed_reaches_the_env():
    env = Adapter(StringDoors(doors=1000))
    assert env.reset(seed=5)[0]["text"] == StringDoors(doors=1000).reset(seed=5)[0]
    assert env.reset(seed=5)[0] != env.reset(seed=6)[0]


def test_a_seeded_task_is_the_same_under_every_seed_of_the_run():
    env = Adapter(StringDoors(doors=1000), seeded_tasks=12)
    assert env.tasks[9:] == ["seed-09", "seed-10", "seed-11"]
    texts = {env.reset(seed=seed, options={"task": "seed-07"})[0]["text"] for seed in (1, 2)}
    assert texts == {StringDoors(doors=1000).reset(seed=7)[0]}


@pytest.mark.parametrize(("env", "count"), [(DictDoors, 3), (StringDoors, -1), (StringDoors, "3")])
def test_seeded_tasks_are_a_count_for_an_env_without_tasks(env, count):
    with pytest.raises(ValueError, match="seeded_tasks"):
        Adapter(env(), seeded_tasks=count)


def test_an_end_without_a_verdict_is_refused_and_another_key_can_be_named():
    silent = Adapter(reporting(lambda won: {"won": np.bool_(won)}))
    silent.reset()
    with pytest.raises(ContractError, match=r"without info\['is_success'\].*\['won'\]"):
        silent.step("open 0")
    told = Adapter(silent.env, success_key="won")
    told.reset()
    assert told.step("open 0")[-1]["is_success"] is True


def test_silence_at_the_step_limit_is_a_loss_unless_there_was_a_reward():
    limited = TimeLimit(reporting(lambda won: {}), 1)
    env = Adapter(limited)
    env.reset()
    *_, truncated, info = env.step("wait")
    assert (truncated, info["is_success"]) == (True, False)
    env = Adapter(gym.wrappers.TransformReward(limited, lambda reward: 1.0))
    env.reset()
    with pytest.raises(ContractError, match="is_success"):
        env.step("wait")


@pytest.mark.parametrize("verdict", [0.5, 100, "False", None])
def test_a_score_is_no_verdict(verdict):
    env = Adapter(reporting(lambda won: {"is_success": verdict}))
    env.reset()
    with pytest.raises(ContractError, match="True or False"):
        env.step("wait")


def test_a_fork_has_its_own_env_and_step_count():
    class Forking(StringDoors):
        can_fork = True

        def fork(self):
            twin = Forking()
            twin.goal = self.goal
            return twin

    env = Adapter(TimeLimit(Forking(), 2))
    env.reset()
    twin = fork(env)
    assert [twin.step("wait")[3], twin.step("wait")[3], env.step("wait")[3]] == [False, True, False]


def test_a_solution_is_the_envs_own_if_it_has_one():
    inner = StringDoors(doors=1)
    inner.solution = lambda: ("open 0",)
    assert (can_solve(Adapter(inner)), Adapter(inner).solution()) == (True, ["open 0"])
    assert not can_solve(Adapter(gym.Env()))
