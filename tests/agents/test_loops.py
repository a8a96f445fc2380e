"""Agents in loops other than our own: bare strings, and vector envs."""

import gymnasium as gym
import pytest

import reflexgrad_gym  # noqa: F401
from reflexgrad_agents import ReAct, ReflexGrad, ScriptedModel, ZeroShot, play_vector
from reflexgrad_agents.baselines import Oracle
from reflexgrad_agents.view import MAX_TEXT
from reflexgrad_gym.spaces import AnyText
from support.paths import prompts


class Riddle(gym.Env):
    observation_space = action_space = AnyText()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return "Say the word.", {}

    def step(self, action):
        won = action == "xyzzy"
        return "Yes." if won else "Wrong word.", float(won), won, False, {"is_success": won}


@pytest.mark.parametrize("agent_class", [ReflexGrad, ZeroShot, ReAct])
def test_bare_strings(agent_class):
    model = ScriptedModel("5", actor=["plugh", "xyzzy"])
    agent, env = agent_class(model), Riddle()
    obs, _ = env.reset()
    obs, reward, *_ = env.step(agent.act(obs))
    obs, reward, *_ = env.step(agent.act(obs))
    assert reward == 1
    assert "Task: Say the word." in prompts(model, "actor")[-1]
    assert "Command: plugh\nGame: Wrong word." in prompts(model, "actor")[-1]

    agent.reset(task="Another task.")
    agent.act("A new room.")
    assert "Task: Another task." in prompts(model, "actor")[-1]
    assert "plugh" not in prompts(model, "actor")[-1]


def test_a_given_task_outlasts_a_first_observation_that_states_none():
    model = ScriptedModel("look")
    agent = ZeroShot(model)
    agent.reset(task="Get out.")
    for _ in range(2):
        agent.act({"text": "A cell.", "commands": None, "step": 0})
    assert ["Task: Get out." in prompt for prompt in prompts(model, "actor")] == [True, False]


def test_a_long_observation_is_cut_visibly():
    model = ScriptedModel("look")
    agent = ZeroShot(model)
    agent.reset(task="Read.")
    agent.act("start " + "x" * 10 * MAX_TEXT + " finish")
    [prompt] = prompts(model, "actor")
    assert len(prompt) < 1.1 * MAX_TEXT
    assert all(part in prompt for part in ("start", "characters left out", "finish"))


def test_the_tuple_from_reset_is_not_an_observation():
    with pytest.raises(TypeError, match="An observation is"):
        ZeroShot(ScriptedModel()).act(("text", {}))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_vector_env_pays_for_no_final_observation(mode):
    envs = gym.make_vec("reflexgrad_gym/Stall-v0", 3, mode, max_episode_steps=4)
    models = [ScriptedModel("Score: 0", actor="dance") for _ in range(3)]
    results = play_vector(envs, [ReflexGrad(model) for model in models], episodes=2, seed=0)
    envs.close()
    assert [(r.env, r.success, r.steps) for r in results] == [(n, False, 4) for n in range(3)] * 2
    assert len({result.info["task_id"] for result in results}) > 1
    for model in models:
        assert len(prompts(model, "actor")) == 8
        assert model.requests[0].role == model.requests[len(model.requests) // 2].role == "todo"


def test_sub_envs_end_at_their_own_pace():
    envs = gym.vector.SyncVectorEnv([lambda: gym.wrappers.TimeLimit(Riddle(), 3)] * 2)
    quick, slow = ScriptedModel("xyzzy"), ScriptedModel("plugh")
    results = play_vector(envs, [ZeroShot(quick), ZeroShot(slow)], episodes=2)
    assert sorted(result[:3] for result in results) == [(0, True, 1)] * 2 + [(1, False, 3)] * 2
    assert (len(quick.requests), len(slow.requests)) == (2, 6)
    assert prompts(slow, "actor")[:3] == prompts(slow, "actor")[3:]


def test_privileged_agents_can_attach_to_sync_sub_envs():
    envs = gym.make_vec("reflexgrad_gym/Stall-v0", 2, "sync")
    agents = [Oracle(), Oracle()]
    for agent, env in zip(agents, envs.envs, strict=True):
        agent.attach(env)
    assert [result.success for result in play_vector(envs, agents, episodes=2)] == [True] * 4


def test_one_agent_cannot_play_two_sub_envs():
    envs = gym.make_vec("reflexgrad_gym/Stall-v0", 2)
    with pytest.raises(ValueError, match="2 separate agents"):
        play_vector(envs, [ZeroShot(ScriptedModel())] * 2)
