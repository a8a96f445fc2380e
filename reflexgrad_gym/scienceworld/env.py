"""The ScienceWorld env."""

import hashlib
from collections.abc import Iterable

from reflexgrad_gym.contract import Opening, Outcome, TextEnv
from reflexgrad_gym.errors import NoSolution, UsageError
from reflexgrad_gym.extras import require, version
from reflexgrad_gym.java import Position, find_java
from reflexgrad_gym.scienceworld.simulator import SIMULATOR, UNKNOWN_COMMAND, ScienceTask
from reflexgrad_gym.typos import check_names, choose

SPLITS = ("train", "dev", "test")
SIMPLIFICATIONS = (
    "easy",
    "noElectricalAction",
    "openContainers",
    "openDoors",
    "selfWateringFlowerPots",
    "teleportAction",
)
LONGEST_COMMAND = 1000


class ScienceWorldEnv(TextEnv):
    """ScienceWorld's 30 kinds of task, each a category. All envs of a process share one JVM.

    Its valid commands run to thousands, so agents get templates only. A win is a score of 100.

    Args:
        split: `test`, `dev` or `train`: the package's own variations.
        names: A list of task names, or names joined by commas. The default is all.
        per_task: How many of the split's first variations each name has. The default is all.
        simplifications: The package's, such as `easy` or `openDoors,teleportAction`.

    Example:
        env = gym.make("reflexgrad_gym/ScienceWorld-v0", names="boil,find-plant", per_task=2)
    """

    can_fork = True
    faults = ()  # They need a solution from any state.
    max_concurrency = SIMULATOR.most_games // 2

    def __init__(
        self,
        split: str = "test",
        names: str | Iterable[str] | None = None,
        per_task: int | None = None,
        simplifications: str | Iterable[str] = "",
    ) -> None:
        check_names([split], SPLITS, "ScienceWorld split")
        if per_task is not None and (type(per_task) is not int or per_task < 1):
            raise UsageError(f"per_task is at least 1, not {per_task!r}.")
        require("scienceworld", "scienceworld")
        find_java()
        from scienceworld.constants import ID2TASK

        chosen = choose(names, sorted(ID2TASK.values()), "ScienceWorld task")
        easier = (
            choose(simplifications, SIMPLIFICATIONS, "simplification") if simplifications else []
        )
        electrical = [
            name for name in chosen if "power-component" in name or "conductivity" in name
        ]
        if electrical and "noElectricalAction" in easier:
            raise UsageError(f"noElectricalAction would make {', '.join(electrical)} unwinnable.")
        self.split, self._simplifications = split, ",".join(sorted(easier))
        variations = {name: SIMULATOR.variations(name, split)[:per_task] for name in chosen}
        super().__init__([f"{name}/{number}" for name in chosen for number in variations[name]])

    def start(self, task_id: str) -> Opening:
        SIMULATOR.envs.add(self)
        name, variation = task_id.split("/")
        self._position = at = SIMULATOR.start(
            ScienceTask(name, int(variation), self._simplifications)
        )
        templates = SIMULATOR.templates[name, self._simplifications]
        return Opening(at.goal, at.outcome.text, templates=templates)

    def play(self, command: str) -> Outcome:
        command = command.strip()
        if len(command) > LONGEST_COMMAND or not command.isprintable():
            return Outcome(UNKNOWN_COMMAND, refused=True)
        self._position = SIMULATOR.advance(self._position, command)
        return self._position.outcome

    def category(self, task_id: str) -> str:
        return task_id.partition("/")[0]

    def digest(self, task_id: str) -> str:
        recipe = f"{version('scienceworld')} {task_id} {self._simplifications}"
        return hashlib.sha256(recipe.encode()).hexdigest()

    def steps_to_win(self) -> int | None:
        """In points of the score, which so becomes what `Progress` measures."""
        self._require_reset()
        return None if self._position.outcome.lost else 100 - int(self._position.score)

    def solution(self) -> list[str]:
        """What is left of the package's gold path, if playing it shows that it still wins.

        There is no planner, so after a detour that spoils it this raises `NotImplementedError`.
        """
        self._require_reset()
        position = self._position
        if position.outcome.won:
            return []
        if position.outcome.lost:
            raise NoSolution(f"{self._task_id} is lost.")
        left = SIMULATOR.gold_path(position.task)
        for earlier in position.history():
            left = left[1:] if [earlier.command] == left[:1] else left
        if (plan := _up_to_the_win(position, left)) is None:
            raise NotImplementedError(f"The gold path does not win {self._task_id} from here.")
        return plan


def _up_to_the_win(position: Position[ScienceTask], commands: list[str]) -> list[str] | None:
    for count, command in enumerate(commands, 1):
        position = SIMULATOR.advance(position, command)
        if position.outcome.won or position.outcome.lost:
            return commands[:count] if position.outcome.won else None
    return None
