"""Groups of sub-envs on one task, and the dense reward."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from reflexgrad_gym import ProgressReward, TaskGroups, fork, with_fault
from reflexgrad_gym.errors import UsageError

STALL = "reflexgrad_gym/Stall-v0"


def groups(num_envs, group_size, mode="sync", **options):
    return TaskGroups(gym.make_vec(STALL, num_envs, mode, **options), group_size)


def tasks(envs, **arguments):
    return list(envs.reset(**arguments)[1]["task_id"])


def test_groups_share_a_task_and_go_through_all_before_any_comes_again():
    envs = groups(6, 3)
    rounds = [tasks(envs, seed=1)] + [tasks(envs) for _ in range(len(envs.tasks) // 2 - 1)]
    assert all(each == [each[0]] * 3 + [each[3]] * 3 for each in rounds)
    assert sorted(task for each in rounds for task in each[::3]) == envs.tasks
    assert tasks(envs) != rounds[0]
    assert [tasks(envs, seed=1), tasks(envs)] == rounds[:2]
    assert tasks(envs, seed=2) != rounds[0]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_chosen_tasks_outlast_autoresets(mode):
    envs = groups(4, 2, mode, max_episode_steps=1)
    a, b, c, d = envs.tasks[:4]
    for asked, played in [(a, [a] * 4), ([a, b], [a, a, b, b]), (np.array([d, c, b, a]), None)]:
        assert tasks(envs, options={"task": asked}) == list(played or asked)
        for _ in range(4):
            obs, *_, info = envs.step(["look"] * 4)
            assert list(info["task_id"]) == list(played or asked)
        assert list(obs["step"]) == [0] * 4
    envs.close()


def test_a_masked_reset_leaves_the_others_alone():
    envs = groups(4, 2)
    first, mask = tasks(envs, seed=0), np.array([False, True, False, False])
    envs.step(["look"] * 4)
    obs, info = envs.reset(options={"reset_mask": mask})
    assert (list(obs["step"]), info["task_id"][1]) == ([1, 0, 1, 1], first[1])
    envs.reset(options={"reset_mask": mask, "task": envs.tasks[0]})
    assert list(envs.unwrapped.get_attr("pinned_task")) == [first[0], envs.tasks[0], *first[2:]]


def test_a_group_meets_the_same_fault():
    env = with_fault(gym.make("reflexgrad_gym/ALFWorld-v0", split="generated"), "wrong-start")
    envs = TaskGroups(gym.vector.SyncVectorEnv([partial(fork, env)] * 8), group_size=4)
    for seed in (0, None, None):
        texts = envs.reset(seed=seed)[0]["text"]
        assert texts == (texts[0],) * 4 + (texts[4],) * 4


def test_mistakes_name_their_cause():
    with pytest.raises(UsageError, match="5 sub-envs do not make groups of 2"):
        groups(5, 2)
    envs = groups(4, 2)
    with pytest.raises(UsageError, match="2 groups or of the 4 sub-envs, not 3"):
        envs.reset(options={"task": envs.tasks[:3]})
    with pytest.raises(UsageError, match="Unknown task 'nowhere'"):
        envs.reset(options={"task": "nowhere"})
    with pytest.raises(UsageError, match="TaskGroups"):
        envs.unwrapped.reset(options={"task": envs.tasks[:4]})


def test_progress_pays_once_and_undoing_it_costs_as_much():
    env = ProgressReward(gym.make("reflexgrad_gym/ALFWorld-v0", split="generated"), weight=2)
    envs = TaskGroups(gym.vector.SyncVectorEnv([partial(fork, env)] * 2), group_size=2)
    envs.reset(options={"task": "pick_and_place_simple-generated/trial_001"})
    *fetch, carry, put = envs.unwrapped.envs[0].unwrapped.solution()
    take = fetch[-1]
    undo = take.replace("take", "move").replace("from", "to")
    commands = [*fetch, undo, take, carry, put]
    rewards = np.array([envs.step([command, "look"])[1] for command in commands])
    share = 2 / (len(fetch) + 2)
    assert rewards[:, 0] == pytest.approx([share] * len(fetch) + [-share, share, share, share + 1])
    assert not rewards[:, 1].any()


def test_the_spec_of_a_dense_reward_gives_the_same_env():
    env = ProgressReward(gym.make("reflexgrad_gym/Stall-v0"), weight=2)
    twin = gym.make(env.spec)
    twin.reset(options={"task": "test-plain-00"})
    assert (str(twin), twin.step("take comb")[1]) == (str(env), 1)
