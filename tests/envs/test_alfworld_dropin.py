"""`get_environment`: one script on the alfworld package's and on ours, and what only ours does."""

import copy
import gc
import json
import pickle
import random
import weakref

import gymnasium as gym
import pytest
from alfworld.agents.environment import get_environment as stock_get_environment

from reflexgrad_gym.alfworld import AlfredTWEnv, get_environment
from reflexgrad_gym.alfworld.dropin import expert
from reflexgrad_gym.alfworld.engine import load_game
from reflexgrad_gym.errors import UsageError
from support.stock_interface import config, write_games

SEEN, UNSEEN = "eval_in_distribution", "eval_out_of_distribution"


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    return write_games(tmp_path_factory.mktemp("games"))


def script(get, settings, split, batch_size, seed, resets, steps):
    """Prints all that the interface gives. `repr` tells lists from tuples and 1 from True."""

    def show(*results):
        *values, infos = results
        if plans := infos.get("extra.expert_plan"):  # The experts differ, but not in their shape.
            infos["extra.expert_plan"] = [(isinstance(p, list), type(p[0])) for p in plans]
            infos.pop("facts", None)  # TextWorld's objects, which the stock expert asks for.
        print(repr(values), sorted(infos.items()), env.render("text"))
        return infos["admissible_commands"]

    random.seed(seed)
    choices = random.Random(seed)
    base = get("AlfredTWEnv")(settings, train_eval=split)
    print(base.num_games, base.game_files)
    env = base.init_env(batch_size=batch_size)
    if seed is not None:
        print(env.seed(seed))
    else:
        choices.seed(0)
    for number in range(resets):
        env.skip(number % 3)
        offers = show(*env.reset())
        for _ in range(steps):
            commands = [choices.choice([*offer, *offer, " dance"]) for offer in offers]
            offers = show(*env.step(commands))
    env.render()
    env.close()


def same_output(capsys, *arguments):
    script(stock_get_environment, *arguments)
    expected = capsys.readouterr().out
    script(get_environment, *arguments)
    assert capsys.readouterr().out == expected
    return expected


@pytest.mark.parametrize(
    ("settings", "split", "batch_size", "seed", "resets"),
    [
        ({"steps": 4}, "train", 1, None, 8),
        ({"steps": 0, "types": [2, 5, 9], "goal_desc_human_anns_prob": 1}, SEEN, 1, 7, 5),
        ({"steps": 3, "method": "dagger", "games": 3, "domain_randomization": True}, SEEN, 2, 1, 4),
        ({"steps": 4, "games": 5}, "train", 2, 42, 6),
        ({"steps": 4, "types": [1, 3, 4]}, UNSEEN, 8, 3, 4),
        ({"steps": 5, "domain_randomization": True}, "train", 1, 5, 7),
    ],
)
def test_the_same_script_prints_the_same(games, capsys, settings, split, batch_size, seed, resets):
    printed = same_output(capsys, config(games, **settings), split, batch_size, seed, resets, 6)
    assert "gives way" in printed
    assert "Nothing happens." in printed


@pytest.mark.parametrize(
    ("settings", "batch_size"), [({"domain_randomization": True}, 1), ({"method": "dagger"}, 2)]
)
def test_and_on_real_games(real_games, capsys, settings, batch_size):
    folder = real_games / "current/json_2.1.1/valid_train"
    same_output(
        capsys, config(folder, steps=5, types=[2], **settings), "train", batch_size, 0, 1, 6
    )


def test_the_games_of_a_release_are_listed_alike(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games / "current"))
    settings = config("$ALFWORLD_DATA/./json_2.1.1/valid_unseen/")
    ours = AlfredTWEnv(settings, UNSEEN)
    assert ours.game_files == stock_get_environment("AlfredTWEnv")(settings, UNSEEN).game_files
    assert ours.num_games == 134


def test_a_download_without_trajectories_is_found_in_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("ALFWORLD_DATA")
    for file in list(write_games(tmp_path / ".cache/alfworld/train").rglob("traj_data.json")):
        file.unlink()
    assert AlfredTWEnv(config("${ALFWORLD_DATA}/train", types=[2, 3])).num_games == 2


def test_a_subclass_may_choose_the_games(games):
    class OneGame(AlfredTWEnv):
        def __init__(self, settings, file):
            self.config, self.train_eval, self.game_files = settings, "eval", [file]
            self.get_game_logic()

    file = pickle.loads(pickle.dumps(AlfredTWEnv(config(games)))).game_files[2]
    settings = config(games) | {"logic": {"domain": file, "grammar": file}}
    assert OneGame(settings, file).init_env(2).reset()[1]["extra.gamefile"] == [file, file]


@pytest.mark.parametrize("randomize", [False, True])
def test_following_the_expert_wins_after_a_detour(real_games, randomize):
    folder = real_games / "current/json_2.1.1/valid_train"
    settings = config(folder, method="dagger", domain_randomization=randomize)
    env = AlfredTWEnv(settings).init_env(12)
    _, infos = env.reset()
    *_, infos = env.step([offer[3] for offer in infos["admissible_commands"]])
    for _ in range(20):
        plans = pickle.loads(pickle.dumps(infos["extra.expert_plan"]))
        _, scores, _, infos = env.step([plan[0] for plan in plans])
    assert scores == (1,) * 12
    assert infos["extra.expert_plan"] == [["look"]] * 12


def test_a_plan_is_a_list_that_is_worked_out_only_when_read(games, monkeypatch):
    solved = []
    monkeypatch.setattr(expert, "solution", lambda _, state: solved.append(state) or ["a", "b"])
    env = AlfredTWEnv(config(games, method="dagger")).init_env(1)

    def plan():
        return copy.deepcopy(pickle.loads(pickle.dumps(env.reset()[1])))["extra.expert_plan"][0]

    assert isinstance(plan(), list)
    assert not solved
    assert json.dumps(plan()) == '["a", "b"]'
    assert ", ".join(plan()) == "a, b"
    assert ["x"] + plan()[1:] == ["x", "b"]  # noqa: RUF005
    assert list(plan()) == copy.copy(plan()) == plan() == ["a", "b"]
    assert "b" in plan()
    edited = plan()
    assert edited.pop(0) == "a"
    assert pickle.loads(pickle.dumps(edited)) == ["b"]


def test_a_reset_frees_the_last_games_without_the_cycle_collector(games):
    env = AlfredTWEnv(config(games, method="dagger")).init_env(1)
    kept = env.reset()
    game = weakref.ref(expert.open_game(kept[1]["extra.gamefile"][0]).game)
    gc.disable()
    try:
        load_game.cache_clear()
        assert game()
        env.reset()
        assert not game()
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["AlfredThorEnv", "AlfredHybrid", "Other"])
def test_other_environments_are_refused_by_name(name):
    with pytest.raises(NotImplementedError, match=f"'{name}' is not supported"):
        get_environment(name)


def test_mistakes_name_their_cause(games, tmp_path):
    base = AlfredTWEnv(config(games))
    empty = copy.copy(base)
    empty.game_files = []
    for message, mistake in {
        "eval_id_data_path is .*alfworld-download": lambda: AlfredTWEnv(config(tmp_path), SEEN),
        r"task_types \[9\]": lambda: AlfredTWEnv(config(games, types=[9])),
        "no env.goal_desc": lambda: AlfredTWEnv("base_config.yaml"),
        "Unknown train_eval 'test'": lambda: AlfredTWEnv(config(games), "test"),
        "training_method is 'ppo'": lambda: AlfredTWEnv(config(games, method="ppo")).init_env(1),
        "batch_size": lambda: base.init_env(0),
        "game_files is empty": lambda: empty.init_env(1).reset(),
    }.items():
        with pytest.raises(ValueError, match=message):
            mistake()


def test_a_bad_step_changes_no_game(games):
    env = AlfredTWEnv(config(games, steps=1)).init_env(2)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(["a", "b"])
    env.reset()
    for commands in ("ab", ["light lamp 1"], ["light lamp 1", None]):
        with pytest.raises(UsageError):
            env.step(commands)
    assert env.step(["dance", "dance"])[0] == ("Nothing happens.",) * 2
