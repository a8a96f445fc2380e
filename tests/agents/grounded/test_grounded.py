import json
import random
import re
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reflexgrad_agents.grounded
import reflexgrad_prompts
from reflexgrad_agents import GroundedReflexGrad, ScriptedModel, load_model
from reflexgrad_agents.models import Metered, Reply
from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_agents.reflexgrad.router import Mode, Router
from reflexgrad_benchmarks.tools import reword
from support.harbour import RIGHT_ANSWERS, harbour, sailor

PLAIN = "get a keg onto the barge"
TIGHT = "get a watertight keg onto the barge"


def play(env, agent, task=None):
    obs, info = env.reset(seed=0, options=task and {"task": task})
    commands, done = [], False
    while not done:
        commands.append(agent.act(obs))
        assert commands[-1] in obs["commands"]
        obs, _, terminated, truncated, info = env.step(commands[-1])
        done = terminated or truncated
    agent.end(obs, info["is_success"])
    return info["is_success"], commands


def test_right_answers_waste_no_step_and_each_question_is_asked_once():
    model = sailor(condition="watertight")
    agent = GroundedReflexGrad(model)
    won, commands = play(harbour(TIGHT, work="tar"), agent)
    assert won
    assert commands[commands.index("row to skiff 2") :] == [
        "row to skiff 2",
        "unlash skiff 2",
        "hoist keg 1 off skiff 2",
        "row to kiln 1",
        "tar keg 1 at kiln 1",
        "row to barge 1",
        "stow keg 1 aboard barge 1",
    ]
    assert not agent.recoveries
    assert sorted(request.role for request in model.requests) == sorted(RIGHT_ANSWERS)


def test_a_count_repeats_the_plan_with_another_thing():
    agent = GroundedReflexGrad(sailor(count="2"))
    won, commands = play(harbour("get both kegs onto the barge", kegs=2), agent)
    assert won
    assert not agent.recoveries
    assert sum(command.startswith("hoist") for command in commands) == 2


@pytest.mark.parametrize(
    ("env", "answers", "diagnosis"),
    [
        (harbour(TIGHT, work="tar"), {"condition": "none\nwatertight"}, "is not won"),
        (harbour(TIGHT, work="tar"), {"condition": "watertight", "cause": "paint\ntar"}, "not won"),
        (harbour("get both kegs onto the barge", kegs=2), {"cause": "none"}, "is not won"),
    ],
    ids=["missed condition", "wrong verb", "missed count"],
)
def test_only_slow_recovers_from_a_misread_task(env, answers, diagnosis):
    agent = GroundedReflexGrad(sailor(**answers))
    assert play(env, agent)[0]
    assert any(diagnosis in recovery.diagnosis for recovery in agent.recoveries)
    assert any(recovery.outcome == "verified" for recovery in agent.recoveries)
    for recovery in agent.recoveries:
        router = Router(agent.settings.m)
        assert [router.route(score) for score in recovery.scores][-1] is Mode.SLOW
    assert not play(env, GroundedReflexGrad(sailor(**answers), slow=False))[0]


def test_only_fast_drops_a_verb_that_uncovers_nothing():
    answers = {"uncover": "hail\nunlash"}
    won, commands = play(harbour(PLAIN), GroundedReflexGrad(sailor(**answers)))
    assert won
    assert sum(command.startswith("hail") for command in commands) == 1
    _, commands = play(harbour(PLAIN), GroundedReflexGrad(sailor(**answers), fast=False))
    assert sum(command.startswith("hail") for command in commands) > 1


def test_a_wrong_tool_costs_one_step_and_shows_in_the_policy():
    env = harbour(TIGHT, work="tar")
    _, direct = play(env, GroundedReflexGrad(sailor(condition="watertight")))
    agent = GroundedReflexGrad(sailor(condition="watertight", tool="jetty\nkiln"))
    obs, _ = env.reset()
    policies = []
    for _ in range(len(direct) + 1):
        obs, _, won, _, _ = env.step(agent.act(obs))
        policies.append(agent.policy)
    assert won
    assert any("The jetty is no way to tar keg." in policy for policy in policies)


@pytest.mark.parametrize("trap", ["dark", "high", "laden", "locked", "pinned", "wired"])
def test_slow_finds_the_way_round_a_refusal(trap):
    env = gym.make("reflexgrad_gym/Stall-v0", split="train", max_episode_steps=25)
    agent = GroundedReflexGrad(ScriptedModel("none\ntake X\nopen"))
    assert play(env, agent, f"train-{trap}-00")[0]
    assert agent.recoveries[0].diagnosis.startswith("Something blocks")


def test_a_first_guess_that_frees_the_command_is_recorded_as_verified():
    agent = GroundedReflexGrad(ScriptedModel("none\nopen"))
    won, commands = play(gym.make("reflexgrad_gym/Stall-v0", split="train"), agent, "train-dark-00")
    (recovery,) = agent.recoveries
    assert won
    assert commands[recovery.step] == recovery.plan[0]
    assert recovery.outcome == "verified"


def test_slow_stays_quiet_without_a_trap():
    agent = GroundedReflexGrad(ScriptedModel("none\ntake X\nopen"))
    assert play(gym.make("reflexgrad_gym/Stall-v0", split="train"), agent, "train-plain-00")[0]
    assert not agent.recoveries


def test_it_plays_through_a_server_that_only_writes_lists():
    right = {*RIGHT_ANSWERS.values(), "watertight"} - {"none"}

    def best_first(body):
        options = re.findall(r"^- (.*)$", body["messages"][-1]["content"], re.MULTILINE)
        return "\n".join(sorted(options, key=lambda option: option not in right))

    with LoopbackServer(best_first) as server:
        agent = GroundedReflexGrad(load_model("openai/any", server.url))
        assert play(harbour(TIGHT, work="tar"), agent)[0]
    assert not agent.recoveries
    assert not any("logprobs" in request.body for request in server.log)


@pytest.mark.parametrize("most", [0, 1, 3])
def test_it_plays_on_when_its_calls_run_out(most):
    capped, limited = Metered(sailor(), most), Metered(sailor())
    assert play(harbour(PLAIN), GroundedReflexGrad(capped))[0]
    agent = GroundedReflexGrad(limited, questions=most)
    assert play(harbour(PLAIN), agent)[0]
    assert capped.calls == limited.calls == agent.most_calls(50) == most


def test_it_needs_a_model_only_to_ask_questions():
    assert play(harbour(PLAIN), GroundedReflexGrad(questions=0))[0]
    with pytest.raises(ValueError, match="needs a model"):
        GroundedReflexGrad()


def test_it_says_that_it_needs_the_commands():
    with pytest.raises(ValueError, match="admissible commands"):
        GroundedReflexGrad(sailor()).act("You are at sea.")


def test_nothing_survives_into_the_next_episode():
    agent = GroundedReflexGrad(sailor(condition="none\nwatertight"))
    env = harbour(TIGHT, work="tar")
    assert play(env, agent) == play(env, agent)


class Dice:
    name = "dice"

    def __init__(self, seed):
        self.random = random.Random(seed)

    def rank(self, request, options):
        return Reply(scores=tuple(-20 * self.random.random() for _ in options))


@given(st.integers(), st.sampled_from(["tar", "paint", None]), st.integers(1, 2))
@settings(max_examples=30)
def test_any_ranks_give_admissible_commands(seed, work, kegs):
    play(harbour(TIGHT, work=work, kegs=kegs), GroundedReflexGrad(Dice(seed)))


PHRASES = st.lists(
    st.sampled_from(["row", "to", "keg", "keg 1", "X", "off", "a.", "(", "{x}", "\n", "é"]),
    max_size=9,
).map(" ".join)
COMMANDS = st.sampled_from(
    ["row to keg 1", "row to a", "row to (", "tar keg 1", "tar X", "row off", "keg off a", "", "é"]
)


@given(
    PHRASES,
    st.lists(st.sampled_from(["row to {b}", "tar {c}", "{c} off {b}", "{a}{b}", "row off"])),
    st.lists(st.tuples(PHRASES, st.lists(COMMANDS, min_size=1)), min_size=1, max_size=25),
)
def test_any_game_gets_an_admissible_command(task, templates, turns):
    agent = GroundedReflexGrad(Dice(0))
    for step, (text, commands) in enumerate(turns):
        obs = {"task": task, "text": text, "commands": commands, "templates": templates}
        assert agent.act(obs | {"step": step}) in commands


@pytest.mark.parametrize("wording", reword.Wording)
def test_it_wins_reworded_real_games(real_games, tmp_path, wording):
    (stock,) = real_games.glob("current/*/valid_train/pick_cool*-Cup-None-Cabinet-30/*/*")
    copy = tmp_path / "in/json_2.1.1/own/task/trial/game.tw-pddl"
    copy.parent.mkdir(parents=True)
    copy.write_bytes(stock.read_bytes())
    reword.main(tmp_path / "in", tmp_path / "out", wording)
    env = gym.make("reflexgrad_gym/ALFWorld-v0", split="own", data_dir=tmp_path / "out")
    obs, _ = env.reset()
    assert obs["task"] not in json.loads(stock.read_bytes())["grammar"]
    assert {"go to {r}", "cool {o} with {r}", "open {r}"}.isdisjoint(obs["templates"])
    answers = "cup.\nchill\ncold\nrefrigerate\nunlatch\npull open\n1"
    model = ScriptedModel(answers, tool="fridge", place="cabinet", crowded="cabinet")
    assert play(env, GroundedReflexGrad(model))[0]


def test_no_game_s_words_are_in_its_code_or_prompts():
    words = """
        heat hot cool cold clean slice chop dice cook eat drink examine inventory open close take
        put move lock unlock insert drop climb push switch north south east west fridge microwave
        sink sinkbasin lamp desklamp drawer cabinet shelf countertop receptacle recipe cookbook
        meal door chest treasure
    """
    files = [
        *Path(reflexgrad_agents.grounded.__file__).parent.glob("*.py"),
        *(reflexgrad_prompts.FOLDER / "grounded").iterdir(),
    ]
    text = " ".join(path.read_text() for path in files)
    # COOL is the router's mode, and Move is the type of what any agent decides.
    assert not set(re.findall("[a-z]+", re.sub("COOL|Move", "", text).lower())) & set(words.split())
