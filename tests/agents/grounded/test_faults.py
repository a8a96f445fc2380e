"""Failed calls, and worlds unlike the shipped ones."""

import math

from reflexgrad_agents import GroundedReflexGrad
from reflexgrad_agents.grounded.goal import Goal
from reflexgrad_agents.grounded.language import Command
from reflexgrad_agents.grounded.plan import MAX_GOALS
from reflexgrad_agents.models import Reply
from reflexgrad_agents.models.protocol import ModelUnavailable
from support.harbour import harbour, parsed, sailor

TIGHT = "get a watertight keg onto the barge"


def observe(task, commands, templates, step=0):
    return {"task": task, "text": "", "commands": commands, "templates": templates, "step": step}


class FailsOnce:
    name = "fails-once"

    def __init__(self, model, at):
        self.model, self.at, self.calls = model, at, 0

    def write(self, request):
        self.calls += 1
        if self.calls == self.at:
            raise ModelUnavailable("Try again.")
        return self.model.write(request)

    def rank(self, request, options):
        self.write(request)
        return self.model.rank(request, options)


def play_with_retries(model):
    agent, env = GroundedReflexGrad(model), harbour(TIGHT, work="tar")
    obs, _ = env.reset()
    commands, done = [], False
    while not done:
        try:
            commands.append(agent.act(obs))
        except ModelUnavailable:
            commands.append(agent.act(obs))
        obs, _, terminated, truncated, _ = env.step(commands[-1])
        done = terminated or truncated
    return commands, agent.recoveries


def test_a_failed_call_changes_nothing_once_act_is_repeated():
    answers = {"implied": "tar X at Y"}  # The condition is missed, so SLOW has questions too.
    sound = FailsOnce(sailor(**answers), at=None)
    expected = play_with_retries(sound)
    for call in range(1, sound.calls + 1):
        assert play_with_retries(FailsOnce(sailor(**answers), at=call)) == expected


def test_a_template_may_be_all_slot():
    agent = GroundedReflexGrad(questions=0, m=1, cooldown=0)
    templates = ["tar {cargo}", "{choice}"]
    for step, command in enumerate(["keg", "big", "big", "big keg"]):
        assert agent.act(observe("fetch the big keg", [command], templates, step)) == command


def test_it_searches_among_thousands_of_kinds_of_place():
    commands = [f"row to berth{number}" for number in range(3000)]
    agent = GroundedReflexGrad(sailor())
    assert agent.act(observe(TIGHT, commands, ["row to {berth}"])) in commands


def test_work_grows_in_step_with_the_commands_that_fit(monkeypatch):
    reads, kinds = [], Command.kinds.fget
    monkeypatch.setattr(Command, "kinds", property(lambda c: reads.append(c) or kinds(c)))
    commands = ["tar keg 1", *(f"stow keg {number} on barge" for number in range(300))]
    templates = ["tar {cargo}", "stow {cargo} on {berth}"]
    assert GroundedReflexGrad(questions=0).act(observe(TIGHT, commands, templates)) in commands
    assert len(reads) < 20 * len(commands)


def play_against(agent, task, offer, templates, steps):
    """`offer` gives the commands on offer from those that were played."""
    played = []
    for step in range(steps):
        played.append(agent.act(observe(task, offer(played), templates, step)))
    return played


def test_a_refused_thing_is_left_for_another_in_a_world_of_one_room():
    def offer(played):
        is_held = "hoist keg 2 off pier" in played
        second = "stow keg 2 aboard barge" if is_held else "hoist keg 2 off pier"
        return ["hoist keg 1 off pier", second]

    templates = ["hoist {cargo} off {berth}", "stow {cargo} aboard {berth}"]
    played = play_against(GroundedReflexGrad(sailor()), TIGHT, offer, templates, 12)
    assert "stow keg 2 aboard barge" in played


def test_a_failed_command_that_has_left_the_offer_is_not_played_again():
    def offer(played):
        return ["wait"] if played else ["tar keg 1"]

    agent = GroundedReflexGrad(sailor(instruction=parsed(change="tar"), outcome="failed"))
    played = play_against(agent, TIGHT, offer, ["tar {cargo}", "row to {berth}"], 4)
    assert played == ["tar keg 1", "wait", "wait", "wait"]


def test_it_plays_on_when_options_are_impossible():
    class Certain(FailsOnce):
        def rank(self, request, options):
            return Reply(scores=(-0.5, *[-math.inf] * (len(options) - 1)))

    model = Certain(sailor(instruction=parsed(change="watertight")), at=None)
    commands, _ = play_with_retries(model)
    assert len(commands) > 5


def test_with_no_list_and_no_call_left_it_plays_what_it_wrote_before():
    agent = GroundedReflexGrad(sailor(actor="Command: hail the barge"), questions=3)
    assert {agent.act(f"Wave {number}.") for number in range(9)} == {"hail the barge"}


def test_a_plan_keeps_to_its_limit_however_the_sentences_split():
    model = sailor(instruction=parsed("keg and oar"), steps="Commands: get keg; get oar")
    agent = GroundedReflexGrad(model)
    agent.act(observe("Get a keg and an oar. " * MAX_GOALS, ["row to barge"], ["row to {berth}"]))
    assert len(agent.plan.goals) == MAX_GOALS


def test_revising_many_goals_rereads_each_a_few_times(monkeypatch):
    rereads, reread = [], Goal.reread
    monkeypatch.setattr(Goal, "reread", lambda goal: rereads.append(goal) or reread(goal))
    things = [f"cask{letter}" for letter in "abcdefghijkl"]

    def offer(played):
        return ["wait", *(f"hoist {it}" for it in things if f"hoist {it}" not in played)]

    task = " ".join(f"Get the {thing}." for thing in things)
    agent = GroundedReflexGrad(questions=0)
    play_against(agent, task, offer, ["hoist {cargo}", "wait"], len(things) + 1)
    assert agent.recoveries
    assert len(rereads) < 20 * len(things)
