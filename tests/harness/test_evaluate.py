"""`evaluate`: which agents, envs and models it takes, and what it refuses before paying."""

import gc
import json
import threading
from collections import Counter
from functools import partial

import gymnasium as gym
import pytest

from reflexgrad_agents import ScriptedModel
from reflexgrad_agents.baselines import ZeroShot
from reflexgrad_agents.models import Reply, Request
from reflexgrad_agents.models.loopback import LoopbackServer, failure
from reflexgrad_agents.reflexgrad import ReflexGrad
from reflexgrad_agents.registry import AGENT_NAMES
from reflexgrad_benchmarks import Experiment, Run, RunFailed, evaluate
from reflexgrad_benchmarks.experiment.plan import make_plan
from reflexgrad_benchmarks.report import build_report
from reflexgrad_benchmarks.run.execute import execute
from reflexgrad_prompts import Prompt
from support.doors import Doors, StringDoors
from support.drills import contents
from support.harness import Hosted, small_run
from support.paths import Paths


class Bare:
    def act(self, obs):
        return "open" if obs["step"] else "knock"


class Configured:
    def __init__(self, seed, word="knock", model: str = "my own"):
        self.words = [word, f"seed {seed} of {model}"]

    def act(self, obs):
        return self.words[obs["step"] % 2]


class Asking:
    def __init__(self, llm):
        self.llm = llm

    def act(self, obs):
        return self.llm.write(Request(Prompt("The same question."), temperature=1)).text


def commands(episode):
    return [step.command for step in episode.trials[0].steps]


def test_the_folder_holds_every_agent_task_seed_and_budget_once(tmp_path):
    results = small_run(tmp_path, ["zero-shot", "oracle"], seeds=[1, 2], max_steps=[2, 20])
    lines = [json.loads(line) for line in (tmp_path / "episodes.jsonl").read_text().splitlines()]
    assert len({(e["agent"], e["task"], e["seed"], e["max_steps"]) for e in lines}) == len(lines)
    assert Run(tmp_path).counts() == (32, 32, 0, 0)
    assert results.success_rate("oracle") == 1
    assert results.overall.calls == sum(line["calls"] for line in lines) > 0
    assert results.manifest.agents["zero-shot"].settings["memory"] == 50
    assert {"python", "reflexgrad-gym"} <= results.manifest.versions.keys()


def test_every_agent_runs_within_its_bound(tmp_path):
    plan = make_plan(Experiment(agents=AGENT_NAMES, model=Hosted(), limit=1, max_steps=7))
    results = execute(plan, tmp_path, progress=False)
    assert results.complete
    assert not results.overall.errors
    for episode in results.episodes():
        assert episode.calls <= plan.agents[episode.agent].most_calls[7]


def test_an_agent_needs_nothing_but_act_and_then_no_model_is_loaded(tmp_path):
    results = evaluate(Bare, Doors, out=tmp_path, progress=False)
    assert (results.success_rate("Bare"), results.manifest.model) == (1, None)


def test_a_constructor_gets_the_seed_and_settings_that_it_names(tmp_path):
    agents = {"plain": Configured, "loud": partial(Configured, word="shout")}
    results = small_run(tmp_path, agents, env=Doors, limit=1, max_steps=2, seeds=5)
    assert {episode.agent: commands(episode) for episode in results.episodes()} == {
        "plain": ["knock", "seed 5 of my own"],
        "loud": ["shout", "seed 5 of my own"],
    }
    assert results.manifest.agents["loud"].settings == {"word": "shout", "model": "my own"}


def test_a_required_setting_is_not_taken_for_the_model(tmp_path):
    results = small_run(tmp_path, lambda word: Configured(0, word), settings={"word": "shout"})
    assert (commands(next(results.episodes()))[0], results.manifest.model) == ("shout", None)


def test_an_agents_key_goes_into_no_file(tmp_path):
    def keyed(api_key="sk-default", hf_token=None, max_tokens=5, headers=None):
        return Bare()

    settings = {"hf_token": "sk-given", "headers": [{"Authorization": "sk-a", "X-Api-Key": "sk-b"}]}
    results = small_run(tmp_path, {"name": keyed, "settings": settings})
    (entry,) = results.manifest.agents.values()
    assert entry.settings == {"max_tokens": 5, "headers": [{}]}
    assert not any(b"sk-" in file.read_bytes() for file in tmp_path.glob("*.json*"))


def test_an_agent_that_exits_stops_the_run_with_its_cause(tmp_path):
    class Leaver:
        def act(self, obs):
            raise SystemExit(3)

    with pytest.raises(RunFailed, match=r"SystemExit\(3\)"):
        small_run(tmp_path, Leaver)


@pytest.mark.parametrize("agent", [Asking, lambda model: ZeroShot(model), "zero-shot"])
def test_seeds_and_repeated_questions_are_never_answered_from_the_cache(tmp_path, agent):
    model = Hosted()
    results = small_run(tmp_path, agent, model=model, limit=1, max_steps=2, seeds=range(10))
    assert results.overall.calls == 20
    assert len({request.sampling_seed for request in model.requests}) == 20


def test_an_episode_is_the_same_alone_and_among_others(tmp_path):
    small_run(tmp_path / "all", ["reflexgrad", "react", "random"], max_steps=7, concurrency=8)
    task = list(Run(tmp_path / "all").manifest.games)[-1]
    small_run(tmp_path / "one", "reflexgrad", max_steps=7, tasks=task)
    (alone,) = contents(tmp_path / "one").items()
    assert alone in contents(tmp_path / "all").items()


def test_a_hosted_model_has_32_episodes_in_flight_by_default(tmp_path):
    together = threading.Barrier(32, timeout=60)
    model = Hosted(before=lambda request: together.wait())
    assert small_run(tmp_path, model=model, limit=1, seeds=range(32), max_steps=1).complete


def test_garbage_is_collected_rarely_only_while_very_many_episodes_are_in_flight(tmp_path):
    usual, seen = gc.get_threshold(), set()
    gc.set_threshold(700)
    try:
        model = Hosted(before=lambda request: seen.add(gc.get_threshold()[0]))
        small_run(tmp_path, model=model, limit=1, concurrency=64)
        assert (seen, gc.get_threshold()[0]) == ({100_000}, 700)
    finally:
        gc.set_threshold(*usual)


def test_a_limit_spreads_over_the_categories_and_a_larger_one_extends_it(tmp_path):
    def sample(limit):
        results = small_run(tmp_path / str(limit), "oracle", limit=limit, concurrency=1)
        return [(episode.task, episode.category) for episode in results.episodes()]

    everything = sample(None)
    kinds = len({category for _, category in everything})
    assert sample(2 * kinds) == everything[: 2 * kinds]
    assert set(Counter(category for _, category in everything[: 2 * kinds]).values()) == {2}


def test_a_role_has_its_own_model_and_price(tmp_path):
    strong, cheap = Hosted("strong"), Hosted("cheap")
    results = small_run(
        tmp_path,
        "reflexgrad",
        model=strong,
        role_models={"evaluator": cheap},
        prices={"strong": {"input": 10, "output": 100, "cached": 1}},
        limit=1,
    )
    assert {request.role for request in cheap.requests} == {"evaluator"}
    assert "evaluator" not in {request.role for request in strong.requests}
    (episode,) = results.episodes()
    actor = episode.usage["actor"]
    assert actor.cost == pytest.approx(actor.calls * (60 * 10 + 40 * 1 + 10 * 100) / 1e6)
    assert episode.usage["evaluator"].cost is None
    assert "cost unknown" in str(results)


def test_envs_are_reused_and_closed(tmp_path):
    made, closed = [], []

    class Counted(Doors):
        max_concurrency = 1

        def __init__(self):
            super().__init__()
            made.append(self)

        def close(self):
            closed.append(self)

    small_run(tmp_path, env=Counted, seeds=range(5))
    assert len(made) == 2  # One to plan with, and one to play on.
    assert closed == made


def test_an_env_that_crashed_is_closed_and_breaks_no_other_episode(tmp_path):
    closed = []

    class Fragile(Doors):
        is_dead = False

        def reset(self, *, seed=None, options=None):
            self.is_dead |= seed == 1
            if self.is_dead:
                raise BrokenPipeError("The simulator died.")
            return super().reset(seed=seed, options=options)

        def close(self):
            closed.append(self.is_dead)

    with pytest.warns(UserWarning, match="died"):
        results = small_run(tmp_path, Bare, env=Fragile, limit=1, seeds=range(6))
    assert (results.counts(), closed.count(True)) == ((6, 5, 1, 0), 2)


def test_more_options_for_a_made_env_add_to_its_own(tmp_path):
    env = gym.make("reflexgrad_gym/ALFWorld-v0", split="generated")
    options = {"env_options": {"engine": "fast"}, "limit": 1, "progress": False}
    results = evaluate("oracle", env, out=tmp_path, **options)
    assert results.manifest.env_options["split"] == "generated"


def test_prices_of_other_models_may_stand_beside_the_one_in_use(tmp_path):
    prices = {"hosted": {"input": 1, "output": 1}, "other": {"input": 5, "output": 5}}
    assert list(small_run(tmp_path, prices=prices, limit=1).manifest.prices) == ["hosted"]


def test_a_made_env_is_played_with_its_options_and_limit(tmp_path):
    env = gym.make("reflexgrad_gym/Stall-v0", split="train", max_episode_steps=4)
    manifest = evaluate("oracle", env, limit=1, out=tmp_path, progress=False).manifest
    assert (manifest.env_options["split"], manifest.max_steps) == ("train", [4])


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        ("reflexgrat", {}, "did you mean 'reflexgrad'"),
        ("reflexgrad treshold=3", {}, "did you mean 'threshold'"),
        ("reflexgrad k=0", {}, "k: Input should be greater"),
        ("react", {"settings": {"k": 2}}, "Unknown setting 'k'"),
        (["react", "react"], {}, "Two agents have the label"),
        ("lats", {"env": StringDoors}, "fork"),
        ("oracle", {"env": partial(Paths, ["left"])}, "solution"),
        ("random", {"hide_commands": True}, "hidden or absent"),
        ("random", {"env": StringDoors}, "hidden or absent"),
        (Doors, {}, "a Doors has no act"),
        (Bare(), {}, "a name, class or factory"),
        (lambda: ReflexGrad(ScriptedModel()), {}, "calls go uncounted"),
        ("react", {"tasks": ["test-dark-0"]}, "Unknown task"),
        ("react", {"role_models": {"evalutor": Hosted()}}, "did you mean 'evaluator'"),
        ("tot", {"role_models": {"propser": Hosted()}}, "did you mean 'proposer'"),
        ("react", {"caps": {"cost": 5}}, "needs the price of hosted"),
        ("react", {"prices": {"hosetd": {"input": 1, "output": 1}}}, "did you mean 'hosted'"),
        ({"name": "react", "sweep": dict.fromkeys("abcdefghij", range(10))}, {}, "at most 1,000"),
        ("react", {"seed": 1}, "did you mean 'seeds'"),
    ],
)
def test_a_mistake_is_refused_before_any_call_or_file(tmp_path, agents, options, message):
    model = Hosted()
    agents = agents if isinstance(agents, list) else ["zero-shot", agents]
    with pytest.raises(ValueError, match=message):
        small_run(tmp_path / "run", agents, model=model, **options)
    assert not model.requests
    assert not (tmp_path / "run").exists()


def test_any_text_stays_on_one_line_of_the_file_and_out_of_the_terminal(tmp_path):
    class Odd(Hosted):
        def write(self, request):
            return Reply("go \ud83d home")

    class Echo(Asking):
        def act(self, obs):
            return super().act(obs) + "\u2028\x85é"

    results = small_run(tmp_path, {"[red]\x1b[2Jx": Echo}, model=Odd(), limit=1, max_steps=1)
    assert len((tmp_path / "episodes.jsonl").read_text(encoding="utf-8").splitlines()) == 1
    (episode,) = results.episodes()
    assert commands(episode) == ["go ? home\u2028\x85é"]
    assert results.trace(episode).calls[0].reply == "go ? home"
    assert "[red]\\x1b[2Jx" in str(results)


def test_the_table_names_the_protocol_and_marks_privilege_and_crashes(tmp_path):
    class Clumsy:
        def act(self, obs):
            if "clean" in obs["task"]:
                raise KeyError("oops")
            return "look"

    options = {"env": "alfworld", "split": "generated", "hide_commands": True}
    text = str(small_run(tmp_path, ["zero-shot", "oracle", Clumsy], limit=2, **options))
    for words in ("generated games", "3 steps", "commands hidden", "hosted", "oracle *"):
        assert words in text
    assert "Clumsy lost 1 to agent crash. KeyError: 'oops'" in text


@pytest.mark.parametrize("rejected", [True, False])
def test_a_server_that_uses_its_own_temperature_is_told_of(tmp_path, rejected):
    def reply(body):
        refuses = rejected and "temperature" in body
        return failure(400, "Unsupported parameter: temperature") if refuses else "look"

    with LoopbackServer(reply) as server:
        results = small_run(tmp_path, model="openai/any", base_url=server.url)
    for text in (str(results), str(build_report(tmp_path).notices)):
        assert ("In 4 episodes the server rejected the temperature" in text) == rejected


def test_an_env_without_text_is_not_blamed_on_the_agent(tmp_path):
    with pytest.raises(ValueError, match=r"^An observation is .* not ndarray"):
        evaluate("random", "CartPole-v1", out=tmp_path)
