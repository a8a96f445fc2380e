import re

import pytest

from reflexgrad_agents import ScriptedModel
from reflexgrad_agents.baselines import TreeOfThoughts
from reflexgrad_agents.baselines.judging import read_values
from support.paths import make_paths, play, prompts

TREE = {"": ["a", "b", "c"], "a": ["a1", "a2"], "b": ["b1", "b2"], "c": ["c1"]}
WORTH = {"a": 8, "b": 6, "c": 2, "a1": 3, "a2": 4, "b1": 9, "b2": 1, "c1": 10}


def propose(request):
    supposed = re.search(r"you now type: (\w+)", request.prompt.user)
    commands = TREE[supposed[1] if supposed else ""]
    return "\n".join(f"Thought {n}: Why.\nCommand {n}: {it}" for n, it in enumerate(commands, 1))


def judge(request):
    options = re.findall(r"^Option (\d+): .*?(\w+)$", request.prompt.user, re.MULTILINE)
    return "\n".join(f"Score {number}: {WORTH[last]}" for number, last in options)


@pytest.mark.parametrize(
    ("beam", "depth", "command", "nodes"),
    [(3, 1, "a", 1), (1, 2, "a", 1), (2, 2, "b", 3), (3, 2, "c", 4)],
)
def test_the_beam_prunes_and_the_best_plan_gives_the_command(beam, depth, command, nodes):
    model = ScriptedModel(proposer=propose, judge=judge)
    assert TreeOfThoughts(model, beam=beam, depth=depth).act("Get out.") == command
    assert len(prompts(model, "proposer")) == nodes


def test_the_defaults_spend_about_100_calls_in_15_steps():
    episode, agent = play(TreeOfThoughts, ScriptedModel(proposer=propose, judge=judge))
    assert episode.calls == agent.most_calls(15) == 105


def test_the_judges_scores_are_averaged():
    scores = {2: "Score 1: 9\nScore 2: 7\nScore 3: 0", 3: "Score 1: 0\nScore 2: 7\nScore 3: 9"}
    model = ScriptedModel(proposer=propose, judge=lambda request: scores[request.number])
    assert TreeOfThoughts(model, depth=1).act("Get out.") == "b"


@pytest.mark.parametrize(
    "reply",
    [
        "Thought 1: Why.\nCommand 1: a\nThought 2: Why.\nCommand 2: a\nCommand 3: b",
        "1. **Thought:** Why.\n   **Command:** `a`\n2. Thought: Why. Action: b",
        "<think>Command: c</think>Some options:\n1. a\n2. b",
        "Command: a\nCommand: b\nCommand: c",
        "Thought 1: Why. Command 1: a Thought 2: Why. Command 2: b",
    ],
)
def test_proposals_are_distinct_and_no_more_than_asked_for(reply):
    model = ScriptedModel(proposer=reply)
    TreeOfThoughts(model, proposals=2, depth=1).act("Get out.")
    assert re.findall(r"Option \d: (.*)", prompts(model, "judge")[0]) == ["a", "b"]


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ('{\n "Thought 1": "Why.",\n "Command 1": "right",\n "Thought 2": "None."\n}', "right"),
        ("We should look for the key first.\nThere are several ways.", "left"),
        ('[{"thought": "Why.", "command": "right"}]', "left"),
    ],
)
def test_neither_prose_nor_json_is_played_as_a_command(reply, command):
    obs, _ = make_paths().reset(seed=0)
    assert TreeOfThoughts(ScriptedModel("left", proposer=reply)).act(obs) == command


def test_nothing_is_spent_on_a_choice_of_one():
    model = ScriptedModel(proposer="Command 1: a\nCommand 2: a")
    assert TreeOfThoughts(model).act("Get out.") == "a"
    assert len(model.requests) == 1


def test_without_proposals_the_actor_chooses():
    assert TreeOfThoughts(ScriptedModel("left", proposer="")).act("Get out.") == "left"


@pytest.mark.parametrize(
    ("replies", "values"),
    [
        (["Analysis: Option 2 is a 10.\nScore 1: 3\nScore 2: 7/10"], [0.3, 0.7]),
        (["**Score 2:** 7\n**Score 1:** 3"], [0.3, 0.7]),
        (["Option 1: 3\nOption 2: score: 7"], [0.3, 0.7]),
        (["1. 3\n2) 7"], [0.3, 0.7]),
        (["Score 10: 9\nScore 2: 7"], [0.5, 0.7]),
        (["Score 1: 2\nScore 2: 7", "Score 1: 4", "No idea."], [0.3, 0.7]),
        (["Score 1: 3, Score 2: 7"], [0.3, 0.7]),
        (["Score 1:\nScore 2: 7"], [0.5, 0.7]),
        (["Score 1: 3 (the best would score 10)\nScore 2: 7.5"], [0.3, 0.7]),
        (["Score 1 (go to shelf 2): 3\nScore for option 2 = 7"], [0.3, 0.7]),
        (["Option 1: go to shelf 2\nScore: 3\n\nOption 2: open box 1\nScore: 7"], [0.3, 0.7]),
        (["Option 1: go to shelf 2, score 1 - poor\nOption 2: open box 1 (7/10)"], [0.1, 0.7]),
        (["1. 2 more steps are needed\n2. Good\nOption 1 score: 3\nOption 2 score: 7"], [0.3, 0.7]),
        (["Option 1: 2 steps away.\nScore: 3\nOption 2: 7 as it is near"], [0.3, 0.7]),
        (["Ranked:\n1. Option 2: 7\n2. Option 1: 3"], [0.3, 0.7]),
        (["| Option | Score |\n|--|--|\n| 1 | 3 |\n| 2 | 7 |"], [0.3, 0.7]),
        (['{"score_1": 3, "score_2": 7}'], [0.3, 0.7]),
        (["Analysis: shelf 1 is empty.\nScores: 3, 7\nSo the second."], [0.3, 0.7]),
        (["**Scores:** 0/10 and 10/10."], [0, 1]),
        (['{"scores": [3, 7.5]}'], [0.3, 0.7]),
        (["3\n7"], [0.3, 0.7]),
        (["Scores: 3, 7, 9", "Scores: 30, 7", "Best first: 2, 1", "2, 1 is my order"], [0.5, 0.5]),
    ],
)
def test_each_score_lands_on_its_own_option(replies, values):
    assert read_values(replies, len(values)) == pytest.approx(values)
