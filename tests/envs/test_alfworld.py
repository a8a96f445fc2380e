import copy
import gc
import json
import os
import pickle
import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from random import Random

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from reflexgrad_gym import can_fork, fork
from reflexgrad_gym.alfworld import ALFWorldEnv, GameFileError, TranslatePhrasing, stock
from reflexgrad_gym.alfworld.engine import load_game
from reflexgrad_gym.errors import NoSolution
from support.pddl_games import CELLAR, edited, write_split

ALFWORLD = "reflexgrad_gym/ALFWorld-v0"
ENGINES = pytest.mark.parametrize("engine", ["fast", "stock"])
PICK = "pick_and_place_simple-generated/trial_000"
WIN = ["light lamp 2", "push hatch 1"]


@pytest.fixture
def cellar(tmp_path):
    return write_split(tmp_path, {"cellar/1": CELLAR})


def wander(env, seed, steps=25):
    rng = Random(seed)
    seen = [env.reset(seed=seed)[0]]
    for _ in range(steps):
        observation, _, won, _, _ = env.step(rng.choice([*seen[-1]["commands"], "sing"]))
        seen.append(observation)
        if won:
            break
    return seen


@ENGINES
def test_a_game_plays_from_its_file_alone(cellar, engine):
    env = gym.make(ALFWORLD, **cellar, engine=engine)
    assert env.reset()[0] == {
        "task": "Get out.",
        "text": "It is dark.\n\nGet out.",
        "commands": ("light lamp 1", "light lamp 2"),
        "templates": ("light {l}", "push {d}"),
        "step": 0,
    }
    for command in ["push hatch 1", "Light lamp 1", "light  lamp 1", "", "\0é\ud800"]:
        observation, *_, info = env.step(command)
        assert (observation["text"], info["refused"]) == ("Nothing happens.", True)
    observation, *_, info = env.step(" light lamp 1\n")
    assert (observation["text"], info["refused"]) == ("Lit: lamp 1, beside none.", False)
    assert env.unwrapped.solution() == WIN
    assert env.step(WIN[0])[0]["text"] == "Lit: lamp 2, beside a lamp 1."
    _, reward, terminated, _, info = env.step(WIN[1])
    assert (reward, terminated, info["is_success"]) == (1, True, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step("light lamp 1")


@ENGINES
def test_it_passes_check_env_without_warnings(cellar, engine):
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(ALFWORLD, **cellar, engine=engine).unwrapped)


@ENGINES
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_envs_work_with_default_arguments(cellar, engine, mode):
    envs = gym.make_vec(ALFWORLD, 2, mode, **cellar, engine=engine)
    envs.reset(seed=0)
    assert envs.step([WIN[0], "é"])[0]["text"] == ("Lit: lamp 2, beside none.", "Nothing happens.")
    assert envs.step([WIN[1]] * 2)[2].tolist() == [True, False]
    envs.close()


def test_fifty_looks_are_truncated_and_a_win_on_the_last_step_counts():
    env = gym.make(ALFWORLD, split="generated")
    env.reset(options={"task": PICK})
    solution, twin = env.unwrapped.solution(), fork(env)
    *_, (_, _, terminated, truncated, info) = map(env.step, ["look"] * 50)
    assert (terminated, truncated, info["is_success"]) == (False, True, False)
    *_, (*_, truncated, info) = map(twin.step, ["look"] * (50 - len(solution)) + solution)
    assert (truncated, info["is_success"]) == (True, True)


@pytest.mark.parametrize(
    ("engine", "duplicate"),
    [("fast", fork)]
    + [
        (engine, duplicate)
        for engine in ("fast", "stock")
        for duplicate in (copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env)))
    ],
)
def test_a_copy_goes_on_from_the_same_state_alone(cellar, engine, duplicate):
    env = TranslatePhrasing(gym.make(ALFWORLD, **cellar, engine=engine))
    env.reset()
    env.step("light lamp 1")
    assert can_fork(env) == (engine == "fast")
    twin = duplicate(env)
    assert twin.step(WIN[0])[0]["text"] == "Lit: lamp 2, beside a lamp 1."
    assert twin.step(WIN[1])[2]
    twin.close()
    assert env.step(WIN[1])[4]["refused"]


def test_a_pickle_keeps_what_only_the_narration_knows(tmp_path):
    game = edited(
        CELLAR,
        pddl_domain=(":effect (ajar ?d)", ":effect (forall (?l - lamp) (not (lit ?l)))"),
        grammar=("| lit(", "| not_lit("),
    )
    state = load_game(json.dumps(game).encode(), "cellar")
    for command in WIN:
        _, state = state.play(command)
    load_game.cache_clear()
    reply, _ = pickle.loads(pickle.dumps(state)).play("light lamp 1")
    assert reply == "Lit: lamp 1, beside a lamp 2."


def test_sixteen_threads_give_the_serial_transcripts():
    def play(seed):
        return wander(gym.make(ALFWORLD, split="generated"), seed % 8)

    load_game.cache_clear()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(16) as pool:
            threaded = list(pool.map(play, range(32)))
    finally:
        sys.setswitchinterval(interval)
    load_game.cache_clear()
    assert threaded == list(map(play, range(32)))


def test_the_stock_engine_works_in_threads_and_leaves_argv_alone(cellar):
    arguments = sys.argv.copy()
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: wander(ALFWorldEnv(**cellar, engine="stock"), n), range(8))
    assert list(found) == [wander(ALFWorldEnv(**cellar), n) for n in range(8)]
    assert sys.argv == arguments


def test_stock_envs_one_after_another_share_one_engine(cellar, monkeypatch):
    monkeypatch.setattr(stock, "_IDLE_ENGINES", [])
    for _ in range(3):
        ALFWorldEnv(**cellar, engine="stock").reset()
    assert len(stock._IDLE_ENGINES) == 1


def test_memory_stops_growing_once_the_cache_of_games_is_full(tmp_path):
    games = {f"cellar/{n}": edited(CELLAR, grammar=("Get out", f"Go {n}")) for n in range(1200)}
    env = ALFWorldEnv(**write_split(tmp_path, games))
    sizes = []
    tracemalloc.start()
    for _ in range(2):
        for _ in range(600):  # No game comes twice, so a cache without a bound would double.
            env.reset()
            env.step(WIN[0])
        gc.collect()
        # Blocks, since bytes jump whenever Python resizes its table of interned strings.
        sizes.append(len(tracemalloc.take_snapshot().traces))
    tracemalloc.stop()
    assert sizes[1] < sizes[0] * 1.1


def test_no_hash_seed_changes_ids_transcripts_or_solutions():
    script = """if True:
        from reflexgrad_gym.alfworld import ALFWorldEnv
        env = ALFWorldEnv("generated")
        for task in env.tasks[::40]:
            print(env.reset(options={"task": task}), *map(env.step, env.solution()))"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    }
    assert len(outputs) == 1


def test_the_solver_wins_every_type_of_task_from_wherever_a_walk_ends():
    env, won = gym.make(ALFWORLD, split="generated"), set()
    for seed in range(30):
        wander(env, seed)
        for command in env.unwrapped.solution():
            *_, info = env.step(command)
        assert info["is_success"]
        won.add(info["category"])
    assert won == {"pick", "look", "clean", "heat", "cool", "pick_two"}


def test_the_solver_says_when_there_is_no_way(tmp_path):
    game = edited(CELLAR, pddl_problem=("(near Lamp_bar_a Hatch_bar_a)", ""))
    env = ALFWorldEnv(**write_split(tmp_path, {"cellar/1": game}))
    env.reset()
    with pytest.raises(NoSolution, match=r"cellar/1.*cannot be reached"):
        env.solution()


@pytest.mark.parametrize(
    ("release", "split", "size"),
    [
        ("current", "valid_train", 200),
        ("current", "valid_unseen", 134),
        ("legacy", "valid_unseen", 134),
    ],
)
def test_the_solution_wins_every_real_game_within_fifteen_steps(real_games, release, split, size):
    with warnings.catch_warnings(action="error"):
        env = gym.make(ALFWORLD, split=split, data_dir=real_games / release, max_episode_steps=15)
    assert len(env.unwrapped.tasks) == size
    for task in env.unwrapped.tasks:
        env.reset(options={"task": task})
        *_, (*_, info) = map(env.step, env.unwrapped.solution()[:15])
        assert info["is_success"], task


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    "form", ["move {} to {}", "put {} in/on {}", "put {} in {}", "put {} on {}"]
)
def test_only_the_wrapper_translates_putting_down(tmp_path, legacy, form):
    game = json.loads(ALFWorldEnv("generated").game_file(PICK))
    if legacy:
        game = edited(game, grammar=("move {o} to {r}", "put {o} in/on {r}"))
    env = TranslatePhrasing(gym.make(ALFWORLD, **write_split(tmp_path, {PICK: game})))
    env.reset()
    *before, last = env.unwrapped.solution()
    assert not any(env.step(command)[4]["translated"] for command in before)
    words = last.split()
    said = form.format(" ".join(words[1:3]), " ".join(words[4:]))
    assert fork(env.env).step(said)[4]["is_success"] == (said == last)
    info = fork(env).step(said)[4]
    assert (info["is_success"], info["translated"]) == (True, said != last)


def test_the_wrapper_leaves_a_games_own_verbs_alone(tmp_path):
    game = edited(CELLAR, grammar=("light {l}", "put {l} on fire", "push {d}", "move {d} to it"))
    env = TranslatePhrasing(gym.make(ALFWORLD, **write_split(tmp_path, {"cellar/1": game})))
    env.reset()
    info = env.step("put lamp 1 on fire")[4]
    assert (info["translated"], info["refused"]) == (False, False)


def test_only_games_that_alfworld_would_play_are_tasks(tmp_path):
    unflagged = {key: value for key, value in CELLAR.items() if key != "solvable"}
    games = {
        "b/2": CELLAR,
        "a/flag first": {"solvable": True, "padding": " " * 9000, **CELLAR},
        "a/with BOM and CRLF": json.dumps(CELLAR, indent=1)
        .replace("\n", "\r\n")
        .encode("utf-8-sig"),
        "a/unsolvable": CELLAR | {"solvable": False},
        "a/unflagged": unflagged | {"note": '"solvable": true'},
        "pick_and_place_with_movable_recep-Pen/1": CELLAR,
    }
    env = ALFWorldEnv(**write_split(tmp_path, games))
    assert env.tasks == ["a/flag first", "a/with BOM and CRLF", "b/2"]
    assert {env.reset()[0]["task"] for _ in env.tasks} == {"Get out."}


def test_an_edited_file_has_another_digest_and_is_read_again(cellar, tmp_path):
    env = ALFWorldEnv(**cellar)
    env.reset()
    before = env.digest("cellar/1")
    write_split(tmp_path, {"cellar/1": edited(CELLAR, grammar=("Get out", "Get off"))})
    assert env.digest("cellar/1") != before
    assert env.reset()[0]["task"] == "Get off."


def test_an_official_split_of_another_size_is_said_loudly(tmp_path):
    with pytest.warns(UserWarning, match="has 1 solvable games.* has 134"):
        ALFWorldEnv(**write_split(tmp_path, {"cellar/1": CELLAR}, "valid_unseen"))


def test_a_wrong_folder_split_or_engine_fails_at_once_and_says_what_to_do(cellar, tmp_path):
    (tmp_path / "json_2.1.1" / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match=r"no folder.*nowhere.*generated"):
        ALFWorldEnv(data_dir=tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError, match="The splits there are empty, own"):
        ALFWorldEnv("onw", tmp_path)
    with pytest.raises(FileNotFoundError, match=r"marked solvable.*downloaded"):
        ALFWorldEnv("empty", tmp_path)
    with pytest.raises(ValueError, match="'quick'"):
        ALFWorldEnv(**cellar, engine="quick")


@ENGINES
def test_a_damaged_file_is_named_and_never_skipped(tmp_path, engine):
    games = {"cellar/1": edited(CELLAR, pddl_domain=(":effect (lit ?l)", ":effect (lot ?l)"))}
    env = ALFWorldEnv(**write_split(tmp_path, games), engine=engine)
    with pytest.raises(GameFileError, match=r"cellar/1/game.tw-pddl: .*lot"):
        env.reset()
    with pytest.raises(GameFileError, match=r"cellar/2/game.tw-pddl: .*not valid JSON"):
        ALFWorldEnv(**write_split(tmp_path, {"cellar/2": json.dumps(CELLAR).encode()[:99]}))
