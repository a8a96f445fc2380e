import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from random import Random

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexgrad_gym import fork
from reflexgrad_gym.errors import NoSolution
from reflexgrad_gym.textworld import TextWorldEnv, suite

ENV = "reflexgrad_gym/TextWorld-v0"
SUITE_TASK = "test-treasure_hunter-1"
TO_KITCHEN = ["go north", "go west"]


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    """A user's own game, with two ingredients and room to carry only a few things."""
    folder = tmp_path_factory.mktemp("own") / "games"
    recipe = (
        "tw-cooking --recipe 2 --take 2 --go 6 --open --cook --cut --drop --split test --seed 1"
    )
    suite.make(recipe, folder)
    return folder / "game.z8"


@pytest.fixture
def env(kitchen):
    env = gym.make(ENV, games=kitchen, max_episode_steps=200)
    env.reset()
    for command in TO_KITCHEN:
        env.step(command)
    return env


def copy_game(story, folder, name="game"):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(story.with_suffix(".json"), folder / f"{name}.json")
    return shutil.copy(story, folder / f"{name}.z8")


def walk(env, seed, steps=30):
    """A seeded transcript of commands on offer, with a wrong one now and then."""
    rng, (obs, _) = Random(seed), env.reset(seed=0)
    transcript = []
    for _ in range(steps):
        command = rng.choice([*obs["commands"], "dance", "go east"])
        obs, _, over, _, info = env.step(command)
        transcript.append((command, obs, over, info))
        if over:
            break
    return transcript


def wins(env):
    return [env.step(command)[1] for command in env.unwrapped.solution()][-1] == 1


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker(kitchen, tmp_path):
    check_env(gym.make(ENV, games=copy_game(kitchen, tmp_path)).unwrapped)


@pytest.mark.filterwarnings("ignore::jericho.UnsupportedGameWarning")
@pytest.mark.parametrize("name", ["game", "tw-game"])  # Jericho treats tw-* apart.
def test_words_and_commands_are_textworlds_own_without_banner_or_status_line(
    kitchen, tmp_path, name
):
    import textworld

    story = copy_game(kitchen, tmp_path, name)
    ours = gym.make(ENV, games=story)
    theirs = textworld.start(str(story), textworld.EnvInfos(admissible_commands=True))
    obs, _ = ours.reset()
    assert obs["text"].startswith(f"{obs['task']}\n\n-= Bedroom =-\n")
    assert "take {o} from {c}" in obs["templates"]
    solution = ours.unwrapped.solution()
    for commands in [*([step[0] for step in walk(ours, seed, 50)] for seed in range(4)), solution]:
        ours.reset()
        theirs.reset()
        for command in commands:
            obs, _, terminated, _, info = ours.step(command)
            state, _, done = theirs.step(command)
            reply = state.feedback.split("\n>")[0].split("Would you like to RESTART")[0]
            assert obs["text"].split() == reply.split()
            assert obs["commands"] == tuple(state.admissible_commands)
            assert (terminated, info["is_success"]) == (done, state.won)
    assert info["is_success"]


def test_the_solution_wins_after_a_detour(env):
    solved = 0
    for seed in range(6):
        if not walk(env, seed)[-1][2]:
            assert wins(env)
            assert env.unwrapped.solution() == []
            solved += 1
    assert solved


def test_a_game_that_goes_on_but_cannot_be_won_has_no_solution(tmp_path):
    import textworld

    maker = textworld.GameMaker()
    room, apple, table = maker.new_room("hall"), maker.new("f", "apple"), maker.new("s", "table")
    room.add(apple, table)
    maker.set_player(room)
    goal = textworld.generator.Event(conditions={maker.new_fact("on", apple, table)})
    maker.quests = [textworld.generator.Quest([goal])]
    maker.compile(str(tmp_path / "game.z8"))
    env = TextWorldEnv(games=tmp_path)
    env.reset()
    env.step("take apple")
    assert env.solution() == ["put apple on table"]
    assert env.step("eat apple")[2:4] == (False, False)
    with pytest.raises(NoSolution):
        env.solution()


def test_a_loss_terminates_without_success_or_solution(env):
    env.step("take purple potato from counter")
    obs, reward, terminated, _, info = env.step("cook purple potato with stove")
    assert "You lost!" in obs["text"]
    assert (reward, terminated, info["is_success"], info["refused"]) == (0, True, False, False)
    with pytest.raises(ValueError, match="No way to win"):
        env.unwrapped.solution()


@pytest.mark.parametrize(
    ("command", "refused"),
    [("look", False), (" Open Fridge.\n", False), ("go south", True), ("dance", True), ("", True)],
)
def test_refused_means_not_carried_out(env, command, refused):
    assert env.step(command)[-1]["refused"] is refused


def test_the_parsers_synonyms_and_questions_keep_the_commands_true(env):
    assert "drop knife" in env.step("get knife")[0]["commands"]
    assert env.step("take potato")[0]["text"].startswith("Which do you mean")
    assert "drop purple potato" in env.step("purple")[0]["commands"]


@pytest.mark.parametrize(
    "command",
    [
        *["look\0", "\\look", "é" * 150, "look\ngo east", "look\rgo east", "go east" + " x" * 99],
        *["go east. go west", "go east then go west", "go east THEN look", "go east, look"],
        *["take all from counter", "take knife and cookbook", "enter door", "again", "g"],
        *["save", "restore", "script", "restart", "quit", "undo", " SAVE ", "q", "script on"],
        *["transcriptions", "look. save", "me, save", "oops save", "superbrief"],
        *["tw-trace-actions", "tw-extra-infos score", "print_state", "enable print state option"],
        *["restrict commands", "ask me about *** The End ***"],
    ],
    ids=lambda command: repr(command[:24]),
)
def test_what_is_not_one_move_in_the_game_is_refused_and_changes_nothing(
    env, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    env.step("open door")
    untouched = fork(env)
    _, _, terminated, _, info = env.step(command)
    assert (info["refused"], terminated) == (True, False)
    untouched.step("dance")
    for probe in ["look", "inventory", "score", "go east"]:
        assert env.step(probe) == untouched.step(probe)
    assert not list(tmp_path.iterdir())


WORDS = "take get drop put insert open close go enter eat all and from on in with door fridge knife"
phrases = st.lists(st.sampled_from([*WORDS.split(), "counter", "east", "it"]), max_size=4)


@settings(max_examples=40)
@given(st.lists(phrases.map(" ".join) | st.text(), max_size=20))
def test_no_text_breaks_the_game_or_puts_the_commands_out_of_step(kitchen, commands):
    env = TextWorldEnv(games=kitchen)
    env.reset()
    for command in TO_KITCHEN + commands:
        obs, _, terminated, *_ = env.step(command)
        assert not terminated
    for command in obs["commands"]:
        if command.startswith(("go ", "drop ", "open ", "close ", "take ")):
            assert not fork(env).step(command)[-1]["refused"]


def test_full_hands_get_the_games_own_answer(env):
    for thing in ["knife", "yellow potato", "purple potato", "red hot pepper", "green hot pepper"]:
        obs, *_, info = env.step(f"take {thing} from counter")
    assert (obs["text"], info["refused"]) == ("You're carrying too many things already.", True)


def test_forks_and_pickles_go_their_own_ways(env):
    twin, copy = fork(env), pickle.loads(pickle.dumps(env))
    twin.step("take knife from counter")
    assert wins(copy)
    assert "knife" not in env.step("inventory")[0]["text"]
    assert "knife" in twin.step("inventory")[0]["text"]
    assert wins(twin)
    assert wins(env)


def test_threads_load_and_play_as_one_thread_does(kitchen, tmp_path):
    stories = [copy_game(kitchen, tmp_path, f"game{n}") for n in range(4)] * 2

    def play(n):
        return walk(gym.make(ENV, games=stories[n]), seed=n)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(play, range(8))) == [play(n) for n in range(8)]


def test_task_ids_are_paths_below_the_folder_and_digests_follow_the_content(kitchen, tmp_path):
    copy_game(kitchen, tmp_path / "b")
    copy_game(kitchen, tmp_path, "a é")
    (tmp_path / "._a é.z8").write_bytes(b"What macOS adds to an archive.")
    env = TextWorldEnv(data_dir=str(tmp_path))
    assert env.tasks == ["a é", "b/game"]
    assert env.digest("a é") == env.digest("b/game")
    description = tmp_path / "a é.json"
    env.reset(options={"task": "a é"})
    description.write_text("\ufeff" + description.read_text().replace("hungry", "starving"))
    os.utime(description, (1, 1))
    assert "starving" in env.reset(options={"task": "a é"})[0]["task"]
    assert env.digest("a é") != env.digest("b/game")


def test_a_story_without_its_json_is_an_error_naming_it(kitchen, tmp_path):
    shutil.copy(kitchen, tmp_path)
    with pytest.raises(FileNotFoundError, match=r"game\.json is missing"):
        TextWorldEnv(games=tmp_path)


def test_other_mistakes_in_the_arguments_are_named(kitchen, tmp_path):
    for arguments, message in [
        ({"games": tmp_path / "absent"}, "no game file or folder"),
        ({"games": tmp_path}, "neither a .z8 file nor a folder"),
        ({"games": kitchen.with_suffix(".json")}, "neither a .z8 file"),
        ({"games": []}, "empty"),
        ({"games": kitchen, "split": "train"}, "only one of"),
        ({"split": "valid"}, "split 'valid'; known: test, train"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            TextWorldEnv(**arguments)
    with pytest.raises(ValueError, match="both be task 'game'"):
        TextWorldEnv(games=[kitchen, copy_game(kitchen, tmp_path)])


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        (".z8", lambda data: b""),
        (".z8", lambda data: data[:5000]),
        (".z8", lambda data: data[:5000] + bytes(5000) + data[10000:]),
        (".json", lambda data: data[:5000]),
        (".json", lambda data: b"[" * 100_000),
        (".json", lambda data: b"{}"),
        (".json", lambda data: data.replace(b"predicates {", b"predicates {{")),
    ],
)
def test_a_damaged_file_is_an_error_naming_it(kitchen, tmp_path, suffix, damage):
    file = copy_game(kitchen, tmp_path).with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match=f"game{suffix} is"):
        TextWorldEnv(games=tmp_path).reset()


def test_the_suite_is_listed_without_making_a_game(tmp_path):
    test, train = (TextWorldEnv(split, cache_dir=tmp_path) for split in (None, "train"))
    kinds = ["cooking", "custom_quest", "treasure_hunter"]
    assert [test.category(task) for task in test.tasks] == sorted(kinds * 3)
    assert set(map(test.digest, test.tasks)).isdisjoint(map(train.digest, train.tasks))
    assert not list(tmp_path.iterdir())


def test_a_game_that_fails_to_be_made_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(suite, "recipe", lambda task: "custom --no-such-option")
    with pytest.raises(OSError, match="no-such-option"):
        TextWorldEnv(cache_dir=tmp_path).reset()
    assert all(path.suffix == ".lock" for path in tmp_path.iterdir())


def test_vector_envs_with_default_arguments_make_a_game_once_and_play_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for mode in ["async", "sync"]:  # The async workers race to make the game.
        envs = gym.make_vec(ENV, 2, mode)
        obs, _ = envs.reset(options={"task": SUITE_TASK})
        assert obs["task"][0].startswith("Welcome to TextWorld! Here is your task for today.")
        for command in envs.call("solution")[0]:
            obs, rewards, *_ = envs.step([command, "é"])
        assert list(rewards) == [1, 0]
        assert "The End" in obs["text"][0]
        envs.close()
        assert len(list(tmp_path.rglob("*.z8"))) == 1
        monkeypatch.delattr(suite, "make", raising=False)
