"""The fast engine against the stock one, on a sample. The `parity` tool compares every game."""

import json
from random import Random

import pytest
import typer

from reflexgrad_benchmarks.tools import parity
from reflexgrad_gym.alfworld import ALFWorldEnv
from reflexgrad_gym.alfworld.engine import load_game
from support.pddl_games import CELLAR, edited, random_game, write_split

NEW_ACTIONS = """
    (:action Soil :parameters (?a - agent ?o - object)
      :precondition (holds ?a ?o) :effect (not (isClean ?o)))
    (:action ShutAll :parameters (?a - agent)
      :precondition (exists (?r - receptacle) (opened ?r))
      :effect (forall (?r - receptacle) (when (opened ?r) (not (opened ?r)))))
    (:action Ponder :parameters (?a - agent)
      :precondition (forall (?r - receptacle) (not (opened ?r))) :effect (checked ?a))
    (:action inventory"""
NEW_WORDS = """
    action Soil { template :: "soil {o}"; feedback :: "[{x.name | not_isclean(x:object)}] reeks."; }
    action ShutAll { template :: "shut [{r.name | opened(r:receptacle)}]"; feedback :: "Slam."; }
    action Ponder { template :: "ponder"; feedback :: "Seen: [{x.id | checked(x:object)}]; cut"; }
    action inventory {"""


def compare(arguments, task, commands=None, wander=28):
    fast, stock = ALFWorldEnv(**arguments), ALFWorldEnv(**arguments, engine="stock")
    commands = commands or parity.walk(load_game(fast.game_file(task), task), task, wander)
    expected = parity.transcript(stock, task, commands)
    assert parity.transcript(fast, task, commands) == expected
    return expected


@pytest.mark.parametrize(
    ("release", "split", "number"),
    [("current", "valid_train", 0), ("current", "valid_unseen", 9), ("legacy", "valid_unseen", 20)],
)
def test_real_games(real_games, release, split, number):
    arguments = {"split": split, "data_dir": real_games / release}
    assert compare(arguments, ALFWorldEnv(**arguments).tasks[number])[-1]["is_success"]


def test_a_generated_game_with_other_verbs_feedback_preconditions_and_actions(tmp_path):
    task = "pick_clean_then_place_in_recep-generated/trial_020"
    game = edited(
        json.loads(ALFWorldEnv("generated").game_file(task)),
        pddl_domain=(
            *("(:action inventory", NEW_ACTIONS),
            *("?l - location, ?r", "?l - location ?r"),
            *("(not (opened ?r))\n            )", "(not (opened ?r)) (not (holdsAny ?a)))"),
        ),
        grammar=(
            *("action inventory {", NEW_WORDS),
            *("take {o} from {r}", "grab {o}"),
            *("You arrive at", "Behold"),
            *('"rhs": ", and "', '"rhs": " plus "'),
        ),
    )
    steps = compare(write_split(tmp_path, {task: game}), task, wander=50)
    verbs = {step["command"].split()[0] for step in steps[1:] if not step["refused"]}
    assert verbs >= {"grab", "soil", "shut", "ponder"}
    assert steps[-1]["is_success"]


@pytest.mark.parametrize("seed", range(25))
def test_random_domains(tmp_path, seed):
    game, rng, commands = random_game(seed), Random(seed), []
    state = load_game(json.dumps(game).encode(), "random")
    for _ in range(8):
        commands.append(rng.choice([c for c in state.commands if c != "finish"] or ["wait"]))
        _, state = state.play(commands[-1])
    compare(write_split(tmp_path, {"random/1": game}), "random/1", [*commands, "finish"])


@pytest.mark.parametrize("second", ["()", "(not (ajar Hatch_bar_a))", "(not (lit ?l))"])
def test_of_two_actions_with_one_command_the_same_is_chosen(tmp_path, second):
    rub = f"(:action Rub :parameters (?l - lamp) :precondition {second} :effect (lit ?l))"
    game = edited(
        CELLAR,
        pddl_domain=("(:action Push", f"{rub} (:action Push"),
        grammar=("action Push", 'action Rub {template::"light {l}"; feedback::"Rub";} action Push'),
    )
    compare(write_split(tmp_path, {"cellar/1": game}), "cellar/1", ["light lamp 1"] * 2)


def test_odd_text_is_read_in_the_same_way(tmp_path):
    texts = [
        '\n\n  a "quoted" {l.name}\t{ l.adj or l.id } {l.noun}',
        "// gone\nkept\n // too <cut> here",
        "{l.definite + (' ' + l.type)} [{l}] {x.name | spare(x:lamp)} } cut",
        "[{#list_empty# | lit(x:lamp) & !lit(y:lamp)}] # cut",
    ]
    rules = {f"t{n}": [{"rhs": text}] for n, text in enumerate(texts)}
    block = f'grammar :: """{json.dumps(rules)}"""; # a comment\n action Light'
    game = edited(CELLAR, grammar=("action Light", block, "#glow#", "#t0#/#t1#/#t2#/#t3#"))
    compare(write_split(tmp_path, {"cellar/1": game}), "cellar/1", ["light lamp 2"])


def test_the_command_passes_and_fails_when_a_recording_differs(tmp_path, capsys):
    write_split(tmp_path, {"cellar/1": CELLAR})

    def run():
        with pytest.raises(typer.Exit) as stop:
            parity.main([tmp_path], cache=tmp_path / "cache")
        return stop.value.exit_code, capsys.readouterr().out

    code, output = run()
    assert code == 0
    assert "1 games, 0 differ, 1 won" in output
    [saved] = (tmp_path / "cache").iterdir()
    saved.write_text(saved.read_text().replace("gives", "yields"))
    code, output = run()
    assert code == 1
    assert "'The hatch 1 gives.', but 'The hatch 1 yields.'" in output
