"""Agents that are async, take an SDK client or bring their own, and the vector loop's agreement."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import openai
import pydantic
import pytest

from reflexgrad_agents import Reflexion, ScriptedModel, play_vector
from reflexgrad_agents.baselines import Oracle
from reflexgrad_agents.models.loopback import LoopbackServer, completion, failure
from reflexgrad_benchmarks import RunFailed
from reflexgrad_benchmarks.envs import make_env
from reflexgrad_benchmarks.episode import play_episode
from support.harness import Hosted, small_run


def asked(obs):
    return {"model": "any", "messages": [{"role": "user", "content": obs["text"]}]}


class WithClient:
    def __init__(self, client):
        self.client = client

    def act(self, obs):
        return self.client.chat.completions.create(**asked(obs)).choices[0].message.content


class WithAsyncClient:
    def __init__(self, async_client):
        self.client = async_client

    async def act(self, obs):
        return (await self.client.chat.completions.create(**asked(obs))).choices[0].message.content


class WithOwnClient(WithClient):
    def __init__(self, url="http://127.0.0.1"):
        super().__init__(openai.OpenAI(base_url=url, api_key="none", max_retries=0))


class Waiting:
    async def act(self, obs):
        await asyncio.sleep(0)
        return "look"


@pytest.mark.parametrize("agent", [WithClient, WithAsyncClient])
def test_a_clients_calls_are_counted_and_capped(tmp_path, agent):
    with LoopbackServer() as server:
        options = {"model": f"openai/m@{server.url}", "limit": 2}
        small_run(tmp_path, agent, caps={"calls": 4}, **options)
        assert server.requests == 4
        results = small_run(tmp_path, agent, **options)
    assert results.overall.calls == server.requests == 6
    assert results.overall.tokens == server.tokens.input + server.tokens.output


def test_an_async_agent_that_blocks_keeps_its_tasks_for_the_episode_and_no_longer(tmp_path):
    tasks = []

    class Background(WithClient):
        async def act(self, obs):
            if obs["step"] == 0:
                tasks.append(asyncio.create_task(asyncio.Event().wait()))
            assert not tasks[-1].done()
            return super().act(obs)

    results = small_run(tmp_path, Background, limit=2, concurrency=1)
    assert results.overall.calls == 6
    assert [task.cancelled() for task in tasks] == [True, True]


def test_an_async_attach_may_refuse_the_env_before_any_call(tmp_path):
    class Picky(Waiting):
        async def attach(self, env):
            raise ValueError("it needs forks.")

    with pytest.raises(ValueError, match="it needs forks"):
        small_run(tmp_path, Picky)


def test_an_agent_with_its_own_client_is_unknown_and_never_free(tmp_path):
    with LoopbackServer() as server:
        options = {"settings": {"url": server.url}, "limit": 1}
        results = small_run(tmp_path / "a", [WithOwnClient, Waiting], **options)
        with pytest.raises(ValueError, match="no cap can hold"):
            small_run(tmp_path / "b", WithOwnClient, caps={"calls": 5}, **options)
    own, plain = results.totals.values()
    assert (own.calls, own.tokens, own.cost) == (None, None, None)
    assert (plain.calls, plain.cost, plain.steps) == (0, 0, 3)


def test_a_connection_beside_the_runs_client_is_noticed_unless_vouched_for(tmp_path):
    class Both(WithClient):
        def act(self, obs):
            WithOwnClient(server.url).act(obs)
            return super().act(obs)

    with LoopbackServer() as server:
        assert small_run(tmp_path / "a", Both, limit=1).overall.calls is None
        with pytest.raises(RunFailed, match="has opened a connection"):
            small_run(tmp_path / "b", Both, limit=1, caps={"calls": 9})
        Both.calls_own_model = False
        assert small_run(tmp_path / "c", Both, limit=1).overall.calls == 3


def test_in_an_agents_thread_its_own_connections_are_noticed_and_the_runs_are_not(tmp_path):
    class Threaded(WithClient):
        def __init__(self, client, url=None):
            self.client = WithOwnClient(url).client if url else client

        def act(self, obs):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(super().act, obs).result()

    with LoopbackServer() as server:
        options = {"model": f"openai/m@{server.url}", "limit": 1}
        assert small_run(tmp_path / "a", Threaded, **options).overall.calls == 3
        options["settings"] = {"url": server.url}
        assert small_run(tmp_path / "b", Threaded, **options).overall.calls is None


def test_a_reply_cut_by_the_agents_own_limit_is_no_outage(tmp_path):
    class Terse(WithClient):
        def act(self, obs):
            form = pydantic.create_model("Form", command=str)
            return self.client.chat.completions.parse(**asked(obs), response_format=form)

    with (
        LoopbackServer(lambda body: completion('{"comm', "length")) as server,
        pytest.raises(RunFailed, match=r"agent crash.*LengthFinishReasonError"),
    ):
        small_run(tmp_path, Terse, model=f"openai/m@{server.url}", limit=1)


def test_an_outage_of_an_agents_own_server_is_no_loss(tmp_path):
    with LoopbackServer(lambda body: failure(503, "Down.")) as server:
        options = {"settings": {"url": server.url}, "concurrency": 1}
        with pytest.raises(RunFailed, match="own request failed") as stop:
            small_run(tmp_path, WithOwnClient, **options)
        assert stop.value.results.overall.episodes == 0
        server.reply = "look"
        assert small_run(tmp_path, WithOwnClient, **options).complete


@pytest.mark.parametrize("agent", [Waiting, "zero-shot"])
def test_recovering_goes_round_any_agent(tmp_path, agent):
    model = ScriptedModel("look", evaluator="Score: 0")
    spec = {"name": agent, "recovering": {"m": 2}}
    [episode] = small_run(tmp_path, spec, model=model, limit=1, max_steps=4).episodes()
    assert episode.agent.endswith(" recovering.m=2")
    assert [recovery.step for recovery in episode.trials[0].recoveries] == [2]
    assert episode.calls == len(model.requests)


def test_recovering_is_a_word_of_the_command_line(cli):
    output = cli(
        "--dry-run --model openai/m@http://127.0.0.1:9/v1 --agent", "random recovering=true"
    )
    assert "random recovering=True" in output[1]
    assert "at most 0 calls" not in output[1]


class Fickle:
    """It is paced, says `put` where the game says `move`, and gives up on its second episode."""

    episodes = 0

    def __init__(self, commands):
        self.commands = commands

    def pace(self, steps):
        self.limit = steps

    async def gives_up(self, obs):
        self.episodes += obs["step"] == 0
        return self.episodes == 2 and obs["step"] == self.limit // 10

    async def act(self, obs):
        command = self.commands[min(obs["step"], len(self.commands) - 1)]
        is_move = command.startswith("move")
        return command.replace("move", "put").replace(" to ", " in ") if is_move else command


def test_a_vector_env_plays_as_the_harness_does():
    env = make_env("alfworld", max_steps=20, split="generated")
    for seed in range(20):
        env.reset(seed=seed)
        if (solution := env.unwrapped.solution())[-1].startswith("move"):
            break
    alone = Fickle(solution)
    episodes = [play_episode(env, alone, label="", seed=seed)[0] for _ in range(2)]
    envs = gym.make_vec("reflexgrad_gym/ALFWorld-v0", 1, split="generated", max_episode_steps=20)
    results = play_vector(envs, [Fickle(solution)], episodes=3, seed=seed)
    expected = [(True, len(solution)), (False, 2)]
    assert [(it.success, it.steps) for it in episodes] == expected
    assert [(it.success, it.steps) for it in results] == [*expected, (False, 20)]


def test_in_a_vector_env_an_agent_is_asked_once_a_step_and_a_result_names_its_own_task():
    class Quitter:
        def __init__(self, quits):
            self.quits, self.seen = quits, []

        def gives_up(self, obs):
            self.seen.append(obs["step"])
            return self.quits

        def act(self, obs):
            return "look"

    envs = gym.make_vec("reflexgrad_gym/Stall-v0", 2, max_episode_steps=2)
    quitter, player = Quitter(True), Quitter(False)
    results = play_vector(envs, [quitter, player], episodes=3, seed=0)
    alone = gym.make("reflexgrad_gym/Stall-v0")
    tasks = [alone.reset(seed=seed)[1]["task_id"] for seed in (0, None, None)]
    assert len(set(tasks)) > 1
    assert [it.info["task_id"] for it in results if it.env == 0] == tasks
    assert player.seen == [0, 1] * 3


def test_a_vector_env_hands_each_privileged_agent_its_env():
    envs = gym.make_vec("reflexgrad_gym/Stall-v0", 2)
    assert [it.success for it in play_vector(envs, [Oracle(), Oracle()], seed=0)] == [True, True]


def test_a_vector_env_refuses_trials():
    with pytest.raises(ValueError, match="takes 3 trials"):
        play_vector(gym.make_vec("reflexgrad_gym/Stall-v0", 1), [Reflexion(Hosted())])
