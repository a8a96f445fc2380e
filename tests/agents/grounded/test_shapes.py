"""Tasks and worlds that are not one errand in one sentence."""

import gymnasium as gym
import pytest

from reflexgrad_agents import GroundedReflexGrad, ScriptedModel
from reflexgrad_gym import with_fault
from support.harbour import afford, harbour, parsed, sailor
from support.shapes import Shapes

VILLAGE = afford(travel="walk yonder", fetch="grab parcel", deposit="give parcel to trolley")


def play(env, model, task=None, steps=50):
    env, agent = gym.wrappers.TimeLimit(env, steps), GroundedReflexGrad(model)
    obs, info = env.reset(seed=0, options=task and {"task": task})
    commands, done = [], False
    while not done:
        commands.append(agent.act(obs))
        obs, _, terminated, truncated, info = env.step(commands[-1])
        done = terminated or truncated
    return info["is_success"], commands


def by_sentence(answers):
    return lambda request: answers[request.prompt.user.removeprefix("Instruction: ")]


def back(request):
    return "walk south" if '"walk north"' in request.prompt.user else "walk north"


def test_a_verb_is_not_put_to_a_use_that_it_does_not_mean():
    clicks = ["Command: click account", "Command: click profile", "Command: click change photo"]
    answers = {"affordance": afford(travel="click yonder", fetch="none"), "actor": clicks}
    assert play(Shapes(), ScriptedModel(meaning="other", **answers), "site-0", steps=3)[0]
    assert not play(Shapes(), ScriptedModel(**answers), "site-0", steps=3)[0]


def test_a_sentence_about_two_things_is_two_goals_and_an_unseen_target_is_searched_for():
    sentences = {
        "Deliver the flour to the baker and the wool to the tailor.": parsed("flour and wool"),
        "bring flour to baker": parsed("flour", target="baker"),
        "bring wool to tailor": parsed("wool", target="tailor"),
    }
    model = ScriptedModel(
        affordance=VILLAGE,
        instruction=by_sentence(sentences),
        steps="Commands: bring flour to baker; bring wool to tailor",
        target="tailor",
        synonym="no",
        way_back=back,
    )
    won, commands = play(Shapes(), model, "errands-0")
    assert won
    assert "give flour to tailor" not in commands


@pytest.mark.parametrize("rewritten", ["none", "do not feed the goat"])
def test_what_is_forbidden_is_no_goal(rewritten):
    sentences = {
        "Do not feed the goat!": parsed("goat", change="feed", target="none"),
        "Feed the donkey.": parsed("donkey", change="feed", target="none"),
    }
    model = ScriptedModel(
        affordance=afford(travel="walk yonder", deposit="discard parcel", fetch="stroke parcel"),
        instruction=by_sentence(sentences),
        steps=f"Commands: {rewritten}",
        way_back=back,
    )
    assert play(Shapes(), model, "taboo-0")[0]


def test_every_means_all_that_the_search_finds():
    model = ScriptedModel(
        affordance=afford(travel="walk yonder"),
        instruction=parsed("brazier", "all", "douse", "none"),
        meaning=lambda request: "going" if "walk" in request.prompt.user else "other",
        scope="specific",
        way_back=back,
    )
    won, commands = play(Shapes(), model, "curfew-0")
    assert won
    assert len(commands) == 6


def test_a_pronoun_joins_its_sentence_to_the_one_before():
    sentences = {
        "Find a keg.": parsed(target="none"),
        "Put it on the barge.": parsed("item"),
        "Find a keg. Put it on the barge.": parsed(),
    }
    model = sailor(instruction=by_sentence(sentences))
    assert play(harbour("Find a keg. Put it on the barge."), model, steps=15)[0]


def test_a_place_is_the_target_wherever_the_sentence_has_it():
    model = sailor(instruction=parsed("barge", target="keg"))
    assert play(harbour("the barge wants a keg"), model, steps=15)[0]


@pytest.mark.parametrize("fault", ["refusal", "false-success", "setback"])
def test_a_remedy_that_failed_is_tried_again(fault):
    verbs = afford(fetch="take parcel", deposit="put parcel in trolley", uncover="open crate")
    env = with_fault(gym.make("reflexgrad_gym/Stall-v0", split="train"), fault)
    model = ScriptedModel(affordance=verbs, way_out="open chest")
    assert play(env, model, "train-closed-07")[0]
