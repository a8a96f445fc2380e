"""The TextWorldExpress env."""

import hashlib
from collections.abc import Iterable

from reflexgrad_gym.contract import Opening, Outcome, TextEnv
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.extras import require, version
from reflexgrad_gym.java import find_java
from reflexgrad_gym.textworld_express import planner
from reflexgrad_gym.textworld_express.simulator import SIMULATOR, UNKNOWN_COMMAND
from reflexgrad_gym.textworld_express.suite import FIRST_SEEDS, GAMES, MOST_PER_GAME, Task, task_ids
from reflexgrad_gym.textworld_express.templates import templates
from reflexgrad_gym.typos import check_names, choose


class TextWorldExpressEnv(TextEnv):
    """TextWorldExpress's games, each a category. All envs and forks of a process share one JVM.

    Args:
        split: `test`, `dev` or `train`: the package's folds, with their own seeds.
        games: A list of names, or names joined by commas. The default is all eight.
        per_game: How many of the fold's first seeds each game has, up to 100.

    Example:
        env = gym.make("reflexgrad_gym/TextWorldExpress-v0", split="train", games="coin,twc")
    """

    can_fork = True

    def __init__(
        self, split: str = "test", games: str | Iterable[str] | None = None, per_game: int = 10
    ) -> None:
        check_names([split], FIRST_SEEDS, "TextWorldExpress split")
        chosen = choose(games, GAMES, "TextWorldExpress game")
        if type(per_game) is not int or not 1 <= per_game <= MOST_PER_GAME:
            raise UsageError(f"per_game is from 1 to {MOST_PER_GAME}, not {per_game!r}.")
        require("textworld-express", "textworld_express")
        find_java()
        self.split = split
        super().__init__(task_ids(split, chosen, per_game))

    def start(self, task_id: str) -> Opening:
        SIMULATOR.envs.add(self)
        task = Task.parse(task_id)
        self._position = at = SIMULATOR.start(task)
        self._avoided: planner.Exit | None = None
        return Opening(at.goal, at.outcome.text, at.outcome.commands, templates(task))

    def play(self, command: str) -> Outcome:
        offered = self._position.outcome.commands
        if (command := command.strip()) not in offered:
            return Outcome(UNKNOWN_COMMAND, offered, refused=True)
        self._position = SIMULATOR.advance(self._position, command)
        return self._position.outcome

    def category(self, task_id: str) -> str:
        return Task.parse(task_id).game

    def digest(self, task_id: str) -> str:
        recipe = f"{version('textworld-express')} {task_id} {GAMES[self.category(task_id)]}"
        return hashlib.sha256(recipe.encode()).hexdigest()

    def is_walking(self, command: str) -> bool:
        return command.startswith("move ")

    @property
    def announces_win(self) -> bool:
        return self._position.task.game not in ("arithmetic", "coin", "cookingworld", "twc")

    def solution(self) -> list[str]:
        self._require_reset()
        return planner.solution(self._position, self._avoided)

    def avoid(self, command: str) -> bool:
        self._avoided = planner.exit_used(self._position, command)
        return self._avoided is not None
