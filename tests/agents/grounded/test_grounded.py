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
from support.harbour import VERBS, Upset, afford, harbour, parsed, sailor

PLAIN = "get a keg onto the barge"
TIGHT = "get a watertight keg onto the barge"
TARRED = parsed(change="watertight")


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


def test_right_answers_waste_no_step_and_no_question_is_put_twice():
    model = sailor(instruction=TARRED)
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
    assert len({request.prompt for request in model.requests}) == len(model.requests)


def test_a_count_repeats_the_plan_with_another_thing():
    agent = GroundedReflexGrad(sailor(instruction=parsed("kegs", "two")))
    won, commands = play(harbour("get both kegs onto the barge", kegs=2), agent)
    assert won
    assert not agent.recoveries
    assert sum(command.startswith("hoist") for command in commands) == 2


def test_the_model_says_which_name_a_word_stands_for():
    model = sailor(instruction=parsed("cask", target="lighter"), subject="keg", target="barge")
    assert play(harbour("get a cask onto the lighter"), GroundedReflexGrad(model))[0]


def test_a_verb_that_the_model_left_in_the_name_is_still_the_change():
    agent = GroundedReflexGrad(sailor(instruction=parsed("tar keg")))
    assert play(harbour("get a tar keg onto the barge", work="tar"), agent)[0]
    assert not agent.recoveries


def tight():
    return harbour(TIGHT, work="tar")


MISTAKES = {
    "missed condition": (tight, {"implied": "tar X at Y"}),
    "wrong verb": (tight, {"instruction": parsed(change="paint"), "implied": "tar X at Y"}),
    "wrong place": (
        lambda: harbour("get a keg onto the lighter"),
        {
            "instruction": parsed(target="lighter"),
            "target": lambda request: "jetty\nbarge" if "lighter" in request.prompt.user else "",
        },
    ),
    "false success": (lambda: Upset(tight(), "tar", "You {}."), {"instruction": TARRED}),
    "refusal": (lambda: Upset(tight(), "tar", "A gull objects.", 3), {"instruction": TARRED}),
    "wrong thing in hand": (lambda: harbour(PLAIN, holding="oar 1"), {}),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_slow_takes_a_wrong_belief_back(mistake):
    make, answers = MISTAKES[mistake]
    agent = GroundedReflexGrad(sailor(**answers))
    won, commands = play(make(), agent)
    assert won
    assert agent.recoveries
    won, without = play(make(), GroundedReflexGrad(sailor(**answers), slow=False))
    assert not won or len(without) > len(commands)


@pytest.mark.parametrize("reply", ["You {}.", "You can't {}.", "No.", "Done!"])
def test_no_effect_is_read_from_the_state_whatever_the_reply_says(reply):
    agent = GroundedReflexGrad(sailor(outcome="done"))
    won, commands = play(Upset(harbour(PLAIN), "hoist", reply), agent)
    assert won
    assert commands.count("hoist keg 1 off skiff 2") == 2
    assert [recovery.outcome for recovery in agent.recoveries] == ["verified"]


def test_a_way_that_stays_shut_is_given_up_for_another():
    env = Upset(harbour(PLAIN), "hoist keg 1", "It is wedged.", times=50)
    won, commands = play(env, GroundedReflexGrad(sailor()))
    assert won
    assert commands[-1] == "stow keg 2 aboard barge 1"


def test_only_fast_drops_a_verb_that_uncovers_nothing():
    answers = {"affordance": afford(**VERBS | {"uncover": "hail crate\nunlash crate"})}
    won, commands = play(harbour(PLAIN), GroundedReflexGrad(sailor(**answers)))
    assert won
    assert sum(command.startswith("hail") for command in commands) == 2
    _, commands = play(harbour(PLAIN), GroundedReflexGrad(sailor(**answers), fast=False))
    assert sum(command.startswith("hail") for command in commands) > 2


def test_a_wrong_tool_costs_one_step():
    def jetty_first(request):
        return "jetty\nkiln" if "to tar" in request.prompt.user else ""

    _, direct = play(tight(), GroundedReflexGrad(sailor(instruction=TARRED)))
    won, commands = play(tight(), GroundedReflexGrad(sailor(instruction=TARRED, tool=jetty_first)))
    assert won
    assert len(commands) == len(direct) + 1


def stall_model():
    verbs = afford(fetch="take parcel", deposit="put parcel in trolley", uncover="open crate")
    return ScriptedModel(affordance=verbs)


@pytest.mark.parametrize("trap", ["closed", "dark", "high", "laden", "locked", "pinned", "wired"])
def test_slow_finds_the_way_round_an_obstacle(trap):
    env = gym.make("reflexgrad_gym/Stall-v0", split="train")
    agent = GroundedReflexGrad(stall_model())
    assert play(env, agent, f"train-{trap}-00")[0]
    assert "has no effect" in agent.recoveries[0].diagnosis


def test_slow_stays_quiet_without_a_trap():
    agent = GroundedReflexGrad(stall_model())
    assert play(gym.make("reflexgrad_gym/Stall-v0", split="train"), agent, "train-plain-00")[0]
    assert not agent.recoveries


def test_it_plays_through_a_server_that_only_writes_lists():
    right = {*VERBS.values(), "skiff", "tar X at Y", "kiln", "done"}

    def best_first(body):
        asked = body["messages"][-1]["content"]
        options = re.findall(r"^- (.*)$", asked, re.MULTILINE)
        cues = {"walk": "row", "pick": "hoist", "belongs": "stow", "lid": "unlash"}
        lead = next((verb for cue, verb in cues.items() if cue in asked), "")
        order = sorted(options, key=lambda it: not (it in right and it.startswith(lead)))
        return "\n".join(order) or TARRED

    with LoopbackServer(best_first) as server:
        agent = GroundedReflexGrad(load_model("openai/any", server.url))
        assert play(tight(), agent)[0]
    assert not agent.recoveries


@pytest.mark.parametrize("most", [0, 1, 3])
def test_it_plays_on_when_its_calls_run_out(most):
    capped, limited = Metered(sailor(), most), Metered(sailor())
    agent = GroundedReflexGrad(limited, questions=most)
    assert play(harbour(PLAIN), GroundedReflexGrad(capped)) == play(harbour(PLAIN), agent)
    assert capped.calls == limited.calls == agent.most_calls(50) == most


def test_it_needs_a_model_only_to_ask_questions():
    assert play(harbour(PLAIN), GroundedReflexGrad(questions=0))[0]
    with pytest.raises(ValueError, match="needs a model"):
        GroundedReflexGrad()


def test_without_a_list_of_commands_it_writes_them():
    agent = GroundedReflexGrad(sailor(actor=["Command: hail the barge", "Command: wait"]))
    assert [agent.act(text) for text in ("You are at sea.", "Ahoy.")] == ["hail the barge", "wait"]


def test_without_a_list_of_commands_only_the_actor_is_called():
    meter = Metered(sailor(actor="Command: hail the barge"))
    agent = GroundedReflexGrad(meter)
    for _ in range(12):
        agent.act("You are at sea.")
    assert agent.recoveries
    assert {exchange.request.role for exchange in meter.exchanges} == {"actor"}


def test_without_templates_it_looks_for_a_verb_that_is_not_yet_on_offer():
    env = gym.wrappers.TransformObservation(tight(), lambda obs: obs | {"templates": ()}, None)
    tools = {"tool": lambda request: "kiln" if "watertight" in request.prompt.user else ""}
    won, commands = play(env, GroundedReflexGrad(sailor(instruction=TARRED, **tools)))
    assert won
    assert "tar keg 1 at kiln 1" in commands
    assert len(commands) <= 33  # To come upon the verb by chance takes 37 steps or more.


def test_a_destination_may_leave_the_offer_before_it_is_reached():
    agent = GroundedReflexGrad(sailor(instruction=parsed(change="tar"), tool="kiln"))
    offers = [("hoist keg 1 off pier", "row to kiln 1"), *[("stow keg 1 aboard pier", "wait")] * 9]
    for step, offer in enumerate(offers):
        obs = {"task": TIGHT, "text": f"Tide {step}.", "commands": offer, "step": step}
        assert agent.act(obs) in offer


def test_the_actor_repeats_a_command_only_while_its_answer_changes():
    model = ScriptedModel(meaning="other", actor=lambda r: r.prompt.form[-1].choices[-1])
    agent, obs = GroundedReflexGrad(model), {"task": "Cheer up.", "commands": ("hum", "sing")}
    texts = ["Fog.", "Mist.", "Haze.", "Haze."]
    played = [agent.act(obs | {"step": step, "text": text}) for step, text in enumerate(texts)]
    assert played == ["sing", "sing", "sing", "hum"]


def test_nothing_survives_into_the_next_episode():
    agent, env = GroundedReflexGrad(sailor(implied="tar X at Y")), tight()
    assert play(env, agent) == play(env, agent)


class Dice:
    name = "dice"

    def __init__(self, seed):
        self.random = random.Random(seed)

    def rank(self, request, options):
        return Reply(scores=tuple(-20 * self.random.random() for _ in options))

    def write(self, request):
        words = ["keg", "barge", "tar", "none", "all", "two", "X", "row off", ""]
        return Reply(parsed(*self.random.choices(words, k=4)))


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
    st.integers(),
    PHRASES,
    st.lists(st.sampled_from(["row to {b}", "tar {c}", "{c} off {b}", "{a}{b}", "row off"])),
    st.lists(st.tuples(PHRASES, st.lists(COMMANDS, min_size=1)), min_size=1, max_size=25),
)
def test_any_game_gets_an_admissible_command(seed, task, templates, turns):
    agent = GroundedReflexGrad(Dice(seed))
    for step, (text, commands) in enumerate(turns):
        obs = {"task": task, "text": text, "commands": commands, "templates": templates}
        assert agent.act(obs | {"step": step}) in commands


def test_no_game_s_words_are_in_its_code_or_prompts():
    words = """
        heat hot cool cold clean slice chop dice cook eat drink examine inventory open close
        lock unlock drop climb push switch north south east west fridge microwave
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
