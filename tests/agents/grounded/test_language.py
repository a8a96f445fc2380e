import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexgrad_agents.grounded.language import Grammar, kind_of, mentions, sentences

TEMPLATES = (
    "hoist {cargo}",
    "hoist {cargo} off {berth}",
    "haul {line} taut",
    "get {tool} to tar {cargo}",
    "get {tool} to paint {cargo}",
    "hail {berth}",
    "hail {cargo}",
    "weigh anchor",
)


@pytest.mark.parametrize(
    ("text", "verb", "names", "slots"),
    [
        ("hoist red keg", "hoist", ("red keg",), ("cargo",)),
        ("hoist keg 1 off skiff 12", "hoist", ("keg 1", "skiff 12"), ("cargo", "berth")),
        ("haul sheet taut", "haul taut", ("sheet",), ("line",)),
        ("get mop to tar keg", "get to tar", ("mop", "keg"), ("tool", "cargo")),
        ("hail barge", "hail", ("barge",), ("",)),
        ("weigh anchor", "weigh anchor", (), ()),
        ("ring the bell", "ring", ("bell",), ("",)),
        ("", "", (), ()),
    ],
)
def test_commands_are_read_by_the_templates(text, verb, names, slots):
    assert Grammar(TEMPLATES).read(text) == (text, verb, names, slots)


@pytest.mark.parametrize(
    ("text", "verb", "names"),
    [
        ("row to skiff 1", "row to", ("skiff 1",)),
        ("hoist keg 1 off skiff 12", "hoist", ("keg 1", "skiff 12")),
        ("hoist up the keg of rum out of the hold", "hoist up", ("keg of rum", "hold")),
        ("stow oar in/on barge", "stow", ("oar", "barge")),
        ("stack a on b", "stack", ("a", "b")),
        ("hail a sailor about a 2", "hail", ("sailor", "a 2")),
        ("row up", "row", ("up",)),
        ("tar atlas", "tar", ("atlas",)),
        ("wait", "wait", ()),
    ],
)
def test_without_templates_commands_are_read_as_plain_english(text, verb, names):
    grammar = Grammar(())
    assert grammar.read(text)[1:3] == (verb, names)
    assert grammar.read(grammar.example(verb))[1:3] == (verb, tuple("XY"[: len(names)]))


def test_a_verb_that_was_first_seen_bare_still_learns_its_form():
    grammar = Grammar(())
    for text in ("hoist", "hoist keg 1 off pier"):
        grammar.read(text)
    assert grammar.example("hoist") == "hoist X off Y"


@given(st.lists(st.sampled_from(["row", "to", "the", "of", " ", "/", "\n"])).map("".join))
def test_any_text_is_read_as_a_command(text):
    command = Grammar(()).read(text)
    assert text.startswith(command.verb)
    assert all(name and name in text for name in command.names)


def test_a_kind_is_a_name_without_its_number():
    assert [kind_of(name) for name in ("keg 12", "red keg", "7")] == ["keg", "red keg", "7"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Stow the Kegs by the mast", {"keg": "Kegs", "mast": "mast"}),
        ("climb the mast head", {"masthead": "mast head"}),
        ("a keggle on the masthead", {"masthead": "masthead"}),
        ("the red keg", {"red keg": "red keg"}),
    ],
)
def test_things_are_found_as_whole_words_and_the_longest_wins(text, found):
    assert mentions(text, ["keg", "mast", "masthead", "red keg"]) == found


def test_lines_are_sentences_too():
    assert sentences("Ahoy! Row out.\n----\ntar the keg") == ["Ahoy!", "Row out.", "tar the keg"]
