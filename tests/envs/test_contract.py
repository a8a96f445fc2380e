"""What `TextEnv`, the spaces, forks and wrappers promise for every env."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from hypothesis import example, given
from hypothesis import strategies as st

from reflexgrad_gym import HideCommands, Opening, Outcome, TextEnv, can_fork, fork
from reflexgrad_gym.spaces import SHARED_BYTES, AnyText, TextTuple


class Echo(TextEnv):
    def __init__(self, tasks=("c", "a", "b")):
        super().__init__(tasks)

    def start(self, task_id):
        return Opening(f"Say win, {task_id}.", "Hello.", ("win", "lose"), ("{word}",))

    def play(self, command):
        return Outcome(command, (command[:99], ""), won=command == "win", lost=command == "lose")


def stall(**settings):
    env = gym.make("reflexgrad_gym/Stall-v0", **settings)
    env.reset(options={"task": "test-closed-00"})
    return env


def test_fifty_looks_are_truncated_and_no_success():
    env = stall()
    answers = [env.step("look") for _ in range(50)]
    assert [truncated for *_, truncated, _ in answers] == [False] * 49 + [True]
    obs, reward, terminated, _, info = answers[-1]
    assert (obs["step"], reward, terminated, info["is_success"]) == (50, 0, False, False)


def test_a_win_on_the_last_allowed_step_is_a_success():
    env = stall(max_episode_steps=3)
    *_, (_, reward, terminated, _, info) = map(env.step, env.unwrapped.solution())
    assert (reward, terminated, info["is_success"]) == (1, True, True)


@pytest.mark.parametrize("ending", ["win", "lose"])
def test_an_ending_terminates_and_a_further_step_is_an_error(ending):
    env = Echo()
    env.reset()
    _, reward, terminated, _, info = env.step(ending)
    assert terminated
    assert reward == info["is_success"] == (ending == "win")
    with pytest.raises(gym.error.ResetNeeded):
        env.step("look")
    assert env.reset()[0]["step"] == 0


def test_an_observation_holds_nothing_of_the_info():
    obs, info = Echo().reset(options={"task": "b"})
    assert obs.keys() == {"task", "text", "commands", "templates", "step"}
    assert info == {"is_success": False, "refused": False, "task_id": "b", "category": "all"}


def test_resets_visit_every_task_in_a_seeded_order_whatever_the_order_given():
    def order(tasks, seed):
        env = Echo(tasks)
        return [env.reset(seed=None if n else seed)[1]["task_id"] for n in range(16)]

    visited = order("abcdefgh", seed=1)
    assert sorted(visited[:8]) == sorted(visited[8:]) == list("abcdefgh")
    assert visited == order("hgfedcba", seed=1) != order("abcdefgh", seed=2)


def test_mistakes_are_named():
    env = Echo(["apple", "pear"])
    with pytest.raises(gym.error.ResetNeeded):
        env.step("look")
    with pytest.raises(ValueError, match="'aple'; did you mean 'apple'"):
        env.reset(options={"task": "aple"})
    with pytest.raises(ValueError, match="task_id"):
        env.reset(options={"task_id": "apple"})
    env.reset()
    with pytest.raises(TypeError, match="not 3"):
        env.step(3)
    with pytest.raises(ValueError, match="at least one task"):
        Echo([])


def test_a_fork_is_independent_and_keeps_its_wrappers_and_remaining_steps():
    env = HideCommands(stall(max_episode_steps=3))
    env.step("look")
    twin = fork(env)
    assert twin.step("take ring")[0]["commands"] == ()
    obs, _, _, truncated, _ = twin.step("inventory")
    assert (obs["text"], truncated) == ("You are carrying a ring.", True)
    obs, _, _, truncated, _ = env.step("inventory")
    assert (obs["text"], obs["step"], truncated) == ("You are carrying nothing.", 2, False)


def test_a_forks_episodes_stay_out_of_the_originals_statistics():
    env = gym.wrappers.RecordEpisodeStatistics(stall())
    env.reset(seed=0)
    twin = fork(env)
    for command in twin.unwrapped.solution():
        twin.step(command)
    assert (list(twin.return_queue), list(env.return_queue)) == ([1], [])


@pytest.mark.parametrize(
    ("name", "arguments"), [("Stall", {}), ("TextWorld", {}), ("ALFWorld", {"split": "generated"})]
)
def test_a_solution_needs_an_episode(name, arguments):
    with pytest.raises(gym.error.ResetNeeded):
        gym.make(f"reflexgrad_gym/{name}-v0", **arguments).unwrapped.solution()


def test_resetting_a_fork_leaves_the_order_of_tasks_alone():
    env, untouched = stall(), stall()
    env.reset(seed=0)
    untouched.reset(seed=0)
    twin = fork(env)
    for _ in range(200):
        twin.reset()
    assert [env.reset() for _ in range(200)] == [untouched.reset() for _ in range(200)]


def test_an_env_that_cannot_fork_says_so():
    env = gym.wrappers.TimeLimit(Echo(), 5)
    assert can_fork(stall())
    assert not can_fork(env)
    with pytest.raises(NotImplementedError, match="Echo cannot fork"):
        fork(env)


def test_hidden_commands_still_work():
    env = HideCommands(stall())
    obs, _ = env.reset(options={"task": "test-plain-00"})
    assert obs["commands"] == ()
    assert obs["templates"]
    assert [env.step(command)[1] for command in env.unwrapped.solution()] == [0, 1]


@pytest.mark.parametrize(("space", "outsider"), [(AnyText(), b"a"), (TextTuple(), ("a", 1))])
def test_spaces_sample_their_own_members_by_seed(space, outsider):
    space.seed(0)
    samples = [space.sample() for _ in range(9)]
    space.seed(0)
    assert samples == [space.sample() for _ in range(9)]
    assert all(sample in space for sample in samples)
    assert outsider not in space


@pytest.fixture(scope="module", params=[SyncVectorEnv, AsyncVectorEnv])
def echoes(request):
    envs = request.param([Echo, Echo])
    yield envs
    envs.close()


any_text = st.text(st.characters(exclude_categories=())).filter(
    lambda it: it not in ("win", "lose")
)


@given(any_text, any_text)
@example("\0a\0", "\ud800 é \U0001f600\r\n")
@example(np.str_("from NumPy"), "x" * (SHARED_BYTES - 5))
def test_any_unicode_passes_through_a_vector_env_and_never_goes_stale(echoes, first, second):
    opening, _ = echoes.reset()
    earlier, *_ = echoes.step([first, second])
    later, *_ = echoes.step([second, first])
    assert opening["text"] == ("Hello.", "Hello.")
    assert (earlier["text"], later["text"]) == ((first, second), (second, first))
    assert later["commands"] == ((second[:99], ""), (first[:99], ""))
    assert later in echoes.observation_space


@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_text_beyond_shared_memory_is_a_clear_error_and_its_advice_works():
    text = "é" * (SHARED_BYTES // 2)
    envs = AsyncVectorEnv([Echo])
    envs.reset()
    with pytest.raises(ValueError, match="'shared_memory': False"):
        envs.step([text])
    envs.close(terminate=True)
    envs = AsyncVectorEnv([Echo], shared_memory=False)
    envs.reset()
    assert envs.step([text])[0]["text"] == (text,)
    envs.close()


def test_a_spawned_worker_shares_memory_too():
    envs = gym.make_vec("reflexgrad_gym/Stall-v0", 1, "async", {"context": "spawn"})
    envs.reset(seed=0)
    assert envs.step(["dance"])[0]["text"] == ("Nothing happens.",)
    envs.close()
