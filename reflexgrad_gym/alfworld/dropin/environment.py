"""`get_environment` and `AlfredTWEnv`: from ALFWorld's config to a batch of games."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from reflexgrad_gym.alfworld.download import GAME_FILE, GOALS_FILE
from reflexgrad_gym.alfworld.dropin.batch import BatchEnv
from reflexgrad_gym.alfworld.env import CATEGORIES
from reflexgrad_gym.alfworld.splits import is_solvable
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.files import read_game_file
from reflexgrad_gym.typos import check_names

TASK_TYPES = dict(enumerate(CATEGORIES, 1))
DATA_PATHS = {
    "train": "dataset.data_path",
    "eval_in_distribution": "dataset.eval_id_data_path",
    "eval_out_of_distribution": "dataset.eval_ood_data_path",
}
STEP_LIMITS = {
    "dqn": "rl.training.max_nb_steps_per_episode",
    "dagger": "dagger.training.max_nb_steps_per_episode",
}
TASK_TYPE = re.compile(rb'"task_type"\s*:\s*"([^"]*)"')
DATA_VARIABLE = re.compile(r"\$(ALFWORLD_DATA\b|\{ALFWORLD_DATA\})")


class UnsupportedSetting(UsageError, NotImplementedError):
    """A setting that the text engine cannot honour. The alfworld package raises the second base."""


def get_environment(env_type: str) -> type["AlfredTWEnv"]:
    """Stands in for `alfworld.agents.environment.get_environment`, for `"AlfredTWEnv"` alone.

    Example:
        games = get_environment("AlfredTWEnv")(config, train_eval="eval_out_of_distribution")
        env = games.init_env(batch_size=8)
        obs, infos = env.reset()
        obs, scores, dones, infos = env.step(["look"] * 8)
    """
    if env_type != "AlfredTWEnv":
        raise UnsupportedSetting(
            f"The environment {env_type!r} is not supported: only the text games are, as "
            "'AlfredTWEnv'. AlfredThorEnv and AlfredHybrid need the alfworld package and AI2-THOR."
        )
    return AlfredTWEnv


class AlfredTWEnv:
    """The games that a config selects. It prints what the alfworld package's class prints.

    Args:
        config: ALFWorld's `base_config.yaml`, loaded.
        train_eval: `train`, `eval_in_distribution` or `eval_out_of_distribution`.

    Attributes:
        game_files: The games' paths, in the file system's order. `init_env` plays what is here.
        num_games: How many were found.

    Example:
        env = AlfredTWEnv(config, "eval_out_of_distribution").init_env(batch_size=8)
    """

    def __init__(self, config: Mapping[str, Any], train_eval: str = "train") -> None:
        print("Initializing AlfredTWEnv...")
        self.config, self.train_eval = config, train_eval
        if _setting(config, "env.goal_desc_human_anns_prob") > 0:
            print(
                "Warning! Changing `goal_desc_human_anns_prob` should be done with the script "
                "`alfworld-generate`. Ignoring it and loading games as they are."
            )
        self.collect_game_files()

    def collect_game_files(self, verbose: bool = False) -> None:
        """Fill `game_files` from the config. `verbose` is accepted and has no effect."""
        check_names([self.train_eval], DATA_PATHS, "train_eval")
        key, numbers = DATA_PATHS[self.train_eval], _setting(self.config, "env.task_types")
        folder = _expand(str(_setting(self.config, key)))
        task_types = [TASK_TYPES[number] for number in numbers if number in TASK_TYPES]
        found = list(_find_games(folder, task_types))
        if not found:
            raise UsageError(
                f"{key} is {folder}, which holds no solvable {GAME_FILE} of env.task_types "
                f"{numbers}. To download the games, run `alfworld-download`, or make "
                "reflexgrad_gym/ALFWorld-v0 once with the split that you need."
            )
        print(f"Overall we have {len(found)} games in split={self.train_eval}")
        training = self.train_eval == "train"
        limit = _setting(self.config, f"dataset.num_{'train' if training else 'eval'}_games")
        self.game_files = found[:limit] if limit > 0 else found
        self.num_games = len(self.game_files)
        print(f"{'Training' if training else 'Evaluating'} with {self.num_games} games")

    def get_game_logic(self) -> None:
        """Read the config's domain and grammar into `game_logic`. Play uses each game's own."""
        self.game_logic = {
            name: Path(_expand(_setting(self.config, key))).read_text(encoding="utf-8")
            for name, key in {"pddl_domain": "logic.domain", "grammar": "logic.grammar"}.items()
        }

    def init_env(self, batch_size: int) -> BatchEnv:
        """An env that plays `batch_size` of `game_files` at a time, all in this process."""
        method = _setting(self.config, "general.training_method")
        if method not in STEP_LIMITS:
            raise UnsupportedSetting(
                f"general.training_method is {method!r}, but must be 'dqn' or 'dagger'."
            )
        training = self.train_eval == "train"
        return BatchEnv(
            self.game_files,
            batch_size,
            max_episode_steps=_setting(self.config, STEP_LIMITS[method]),
            domain_randomization=training and _setting(self.config, "env.domain_randomization"),
            expert_plan=training and method == "dagger",
        )


def _setting(config: Mapping[str, Any], key: str) -> Any:
    try:
        return reduce(getitem, key.split("."), config)
    except (KeyError, TypeError):
        raise UsageError(f"The config has no {key}: pass base_config.yaml, loaded.") from None


def _expand(path: str) -> str:
    """Importing the alfworld package gives $ALFWORLD_DATA a default, on which configs rely."""
    default = str(Path("~/.cache/alfworld").expanduser())
    return DATA_VARIABLE.sub(lambda _: default, os.path.expandvars(path))


def _find_games(folder: str, task_types: Collection[str]) -> Iterator[str]:
    """In the alfworld package's order, which decides what a limit keeps and a seed deals."""
    trials = {
        root: GOALS_FILE in files
        for root, _, files in os.walk(folder, topdown=False)
        if GAME_FILE in files and not re.search("movable|Sliced", root.removeprefix(folder))
    }
    # The alfworld package skips a game with no trajectory, so it finds none in a bare download.
    for root in [root for root, has_trajectory in trials.items() if has_trajectory] or trials:
        trial = Path(root)
        if trials[root]:  # Parsing all of these large files would take seconds.
            stated = TASK_TYPE.search((trial / GOALS_FILE).read_bytes())
            if not stated:
                raise UsageError(f"{trial / GOALS_FILE} has no task_type.")
            task_type = stated[1].decode()
        else:
            task_type = trial.parent.name.partition("-")[0]
        if task_type in task_types:
            path = os.path.join(root, GAME_FILE)  # noqa: PTH118 (Path would respell the folder.)
            if is_solvable(path):
                yield path
            elif b'"solvable"' not in read_game_file(path):
                print(f"-> Skipping missing solvable key! {path}")
