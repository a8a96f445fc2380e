"""Whatever a game file holds, it plays or gets an error that names the file and the cause."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexgrad_gym.alfworld.engine import load_game, solve
from reflexgrad_gym.errors import NoSolution
from reflexgrad_gym.files import GameFileError
from support.pddl_games import CELLAR, edited, random_game

pytestmark = pytest.mark.filterwarnings("error")

EFFECT, TEST, REPLY = ":effect (lit ?l)", "(not (lit ?l))", "The {d.name} gives."
TOKEN = r'"""|::|[\w?:-]+|\s+|.'
STRAYS = [*'()-?="#{]|\\\0é', "()", "?z", "not", "when"]
MANY_LAMPS = ("Lamp_bar_b -", " ".join(["Lamp_bar_b", *(f"l{n}" for n in range(99)), "-"]))


def play(game):
    content = game if isinstance(game, bytes) else json.dumps(game).encode()
    state = start = load_game(content, "the/file")
    for _ in range(3):
        for command in state.commands[:4]:
            _, state = state.play(command)
    with suppress(NoSolution):
        solve(start, max_states=20)


@pytest.mark.parametrize("section", ["pddl_domain", "pddl_problem", "grammar"])
@settings(max_examples=200)
@given(game=st.sampled_from([CELLAR, random_game(1), random_game(2)]), rng=st.randoms())
def test_damage_gets_a_named_error_or_none(section, game, rng):
    tokens = re.findall(TOKEN, game[section])
    for _ in range(rng.randint(1, 3)):
        place, new = rng.randrange(len(tokens)), rng.choice(rng.choice([tokens, STRAYS]))
        tokens[place : place + rng.choice([0, 1, 1, 4])] = [new]
    message = "the/file: "
    try:
        play(game | {section: "".join(tokens)})
    except GameFileError as error:
        message = str(error)
    assert message.startswith("the/file: ")


def rules(**texts):
    block = json.dumps({name: [{"rhs": text}] for name, text in texts.items()})
    return "action Light", f'grammar :: """{block}"""; action Light'


BAD_FILES = {
    "not valid JSON": b"\xff\x00{",
    "not a JSON object": b"[]",
    "no 'grammar' text": CELLAR | {"grammar": 1},
    "larger than the limit": b" " * 3_000_000,
    "nested too deeply": b"[" * 500_000,
    "nested more than 40": edited(CELLAR, pddl_domain=(TEST, "(not " * 9999 + ")" * 9999)),
    r"lacks a '\)'": edited(CELLAR, pddl_problem=("(:init", "((:init")),
    "undeclared object": edited(CELLAR, pddl_problem=("(spare Lamp_bar_b", "(spare Lamp")),
    "goal names the undeclared object 'hatch'": edited(
        CELLAR, pddl_problem=("(ajar Hatch_bar_a", "(ajar Hatch")
    ),
    "but 'stray ": edited(CELLAR, pddl_problem=("(define", "stray (define")),
    r"section \(:derived": edited(CELLAR, pddl_domain=("(:types", "(:derived (a) (b)) (:types")),
    r"unsupported formula \(>": edited(CELLAR, pddl_domain=(TEST, "(> (fuel ?l) 0)")),
    r"\?m is not declared": edited(CELLAR, pddl_domain=(EFFECT, ":effect (lit ?m)")),
    "too many alternatives": edited(
        CELLAR, pddl_domain=(TEST, f"(and {f'(or (lit ?l) {TEST})' * 60})")
    ),
    "too much work": edited(
        CELLAR,
        pddl_domain=("(?l - lamp) :pre", "(?l ?m ?n ?o ?p ?q - lamp) :pre"),
        pddl_problem=MANY_LAMPS,
    ),
    "grammar take too much": edited(
        CELLAR,
        grammar=rules(intro="#0#", **{f"{n}": f"#{n + 1}#" * 9 for n in range(30)}, **{"30": "ha"}),
    ),
    "much work to evaluate": edited(CELLAR, grammar=rules(intro="#a#" * 9999, a="ha" * 400_000)),
    "rules nest more than": edited(CELLAR, grammar=rules(intro="again #intro#")),
    "no words for the action 'push'": edited(CELLAR, grammar=("action Push", "action Pull")),
    "no rule that applies for #gone#": edited(CELLAR, grammar=(REPLY, "#gone#")),
    "uses 'q' where it has no value": edited(CELLAR, grammar=(REPLY, "{q.name}")),
    "a backslash may only": edited(CELLAR, grammar=(REPLY, r"{d.name + '\n\\\o'}")),
    "condition 'lit x' is damaged": edited(CELLAR, grammar=("lit(x:lamp)", "lit x")),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_the_cause_is_named(cause):
    with pytest.raises(GameFileError, match=f"^the/file: .*{cause}"):
        play(BAD_FILES[cause])


@pytest.mark.parametrize("code", ["open('ran', 'w')", "d.__class__", "d.name.upper", "(x := 1)"])
def test_grammar_text_is_never_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GameFileError, match=r"expression .* is not supported"):
        play(edited(CELLAR, grammar=(REPLY, f"{{{code}}}")))
    assert not list(tmp_path.iterdir())


def test_names_that_look_like_code_stay_names():
    odd = ("lit", "'''+1/0#\\")
    game = edited(CELLAR, pddl_domain=(*odd, "?l", '?"]1/0'), grammar=("{l}", "it"))
    assert solve(load_game(json.dumps(game).encode(), "odd")) == ["light it", "push hatch 1"]
