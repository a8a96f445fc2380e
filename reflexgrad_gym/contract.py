"""The interface of a text env, and the base class that implements it."""

import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, SupportsFloat, TypedDict

import gymnasium as gym
import numpy as np

from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.returns import checked
from reflexgrad_gym.spaces import AnyText, TextTuple
from reflexgrad_gym.typos import check_names

NO_EPISODE = "No episode is in progress: call reset() first."


class Observation(TypedDict):
    """All that an agent may know: the goal, the latest reply, and what it may type.

    `commands` are the admissible commands, and `templates` their forms, such as `open {o}`.
    """

    task: str
    text: str
    commands: tuple[str, ...]
    templates: tuple[str, ...]
    step: int


class Opening(NamedTuple):
    """What `TextEnv.start` returns: the first `Observation`, without its `step`.

    >>> opening = Opening("Get in.", "A door.", commands=("knock",), templates=("open {o}",))
    """

    task: str
    text: str
    commands: tuple[str, ...] = ()
    templates: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """What `TextEnv.play` returns. `refused` means that the command was not carried out.

    >>> outcome = Outcome("It is locked.", commands=("knock",), refused=True)
    """

    text: str
    commands: tuple[str, ...] = ()
    won: bool = False
    lost: bool = False
    refused: bool = False


Options = dict[str, Any] | None
ResetResult = tuple[Observation, dict[str, Any]]
StepResult = tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]


class TextEnv(gym.Env[Observation, str]):
    """The base of a text env: pass it the task ids, and write `start` and `play`.

    - An action is any string, and an observation an `Observation`.
    - The reward is 1 for the command that wins, else 0.
    - `reset(options={"task": id})` starts that task. Other resets go through all the tasks in a
      seeded order before any comes again.
    - A win or a loss terminates, and a further step raises. The step limit is `TimeLimit`'s.
    - `info` has `is_success`, `refused`, `task_id` and `category`. Agents never see it.

    >>> class Knock(TextEnv):
    ...     def start(self, task_id):
    ...         return Opening("Get in.", "A door.", commands=("knock", "wait"))
    ...
    ...     def play(self, command):
    ...         return Outcome(f"You {command}.", ("knock", "wait"), won=command == "knock")
    >>> Knock(tasks=["door"]).reset()[0]["task"]
    'Get in.'
    """

    can_fork = False
    pinned_task: str | None = None
    """While set, each reset that names no task plays this one, a vector env's autoreset too."""
    faults: tuple[str, ...] | None = None
    """The faults that suit this env. With None, `with_fault` tries a fault on a few tasks."""

    def __init__(self, tasks: Sequence[str]) -> None:
        self.tasks = sorted(tasks)
        if not self.tasks:
            raise UsageError(f"{type(self).__name__} needs at least one task.")
        self.observation_space = gym.spaces.Dict(  # type: ignore[assignment]
            task=AnyText(),
            text=AnyText(),
            commands=TextTuple(),
            templates=TextTuple(),
            step=gym.spaces.Discrete(2**31 - 1),
        )
        self.action_space = AnyText()
        self._known_tasks = dict.fromkeys(self.tasks)
        self._unplayed: Sequence[int] = ()
        self._playing = False

    @abstractmethod
    def start(self, task_id: str) -> Opening:
        """Begin a task. Draw any randomness from `self.np_random`."""

    @abstractmethod
    def play(self, command: str) -> Outcome:
        """Answer one command, whatever its text."""

    def category(self, task_id: str) -> str:
        """The kind of a task, without starting it."""
        return "all"

    def digest(self, task_id: str) -> str:
        """A fingerprint that changes when the task's content does."""
        return hashlib.sha256(task_id.encode()).hexdigest()

    def solution(self) -> list[str]:
        """Commands that win from the present state. Raise `NoSolution` where there are none."""
        raise NotImplementedError(f"{type(self).__name__} does not know its solutions.")

    def avoid(self, command: str) -> bool:
        """Have `solution` do without this command from now on. False declines to.

        Without this method, the fault `dead-end` searches forks for another way, which is slower.
        """
        raise NotImplementedError(f"{type(self).__name__} cannot plan around a command.")

    def is_walking(self, command: str) -> bool:
        """Whether a command only takes the player elsewhere. Faults spare those if they can."""
        return False

    @property
    def announces_win(self) -> bool:
        """Whether the winning reply may tell that the game is won: `false-success` spares it."""
        return True

    @property
    def held_out(self) -> bool:
        """Whether this is a test split, on which faults use wordings that tuning never sees."""
        return getattr(self, "split", None) == "test"

    def fork(self) -> Self:
        """An independent env in the same state. `reflexgrad_gym.fork` keeps the wrappers too.

        This shallow copy is right for an env that replaces its state and never changes it in
        place. Any other env that sets `can_fork` extends it.
        """
        if not self.can_fork:
            raise NotImplementedError(f"This {type(self).__name__} cannot fork.")
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        twin._np_random = None  # A reset of the fork must not draw from this env's generator.
        return twin

    def restore(self, saved: Self) -> None:
        """Take on the state of a fork, which stays as it is. The random generator goes on."""
        kept = {it: getattr(self, it) for it in ("_np_random", "_np_random_seed", "pinned_task")}
        self.__dict__ = saved.fork().__dict__ | kept

    def reset(self, *, seed: int | None = None, options: Options = None) -> ResetResult:
        super().reset(seed=seed)
        if seed is not None:
            self._unplayed = ()
        task_id = self._choose_task(options or {})
        self._playing = False
        self._opening = checked(self.start(task_id), Opening, self, "start")
        self._task_id, self._category = task_id, self.category(task_id)
        self._step = 0
        self._playing = True
        return self._observe(Outcome(self._opening.text, self._opening.commands))

    def step(self, action: str) -> StepResult:
        if not self._playing:
            raise gym.error.ResetNeeded(NO_EPISODE)
        if not isinstance(action, str):
            raise TypeError(f"An action is a string, not {action!r}.")
        outcome = checked(self.play(action), Outcome, self, "play")
        self._step += 1
        self._playing = not (outcome.won or outcome.lost)
        observation, info = self._observe(outcome)
        return observation, float(outcome.won), not self._playing, False, info

    def _require_reset(self) -> None:
        if not hasattr(self, "_opening"):
            raise gym.error.ResetNeeded(NO_EPISODE)

    def _choose_task(self, options: dict[str, Any]) -> str:
        check_names(options, ["task"], "reset option")
        if isinstance(options.get("task"), list | tuple | np.ndarray):
            raise UsageError(
                "One env plays one task. To give each sub-env of a vector env its own, wrap it in "
                "reflexgrad_gym.TaskGroups."
            )
        if (task_id := options.get("task", self.pinned_task)) is not None:
            check_names([task_id], self._known_tasks, "task")
            return str(task_id)
        order = self._unplayed or self.np_random.permutation(len(self.tasks)).tolist()
        self._unplayed = order[1:]
        return self.tasks[order[0]]

    def _observe(self, outcome: Outcome) -> ResetResult:
        observation: Observation = {
            "task": self._opening.task,
            "text": outcome.text,
            "commands": outcome.commands,
            "templates": self._opening.templates,
            "step": self._step,
        }
        info = {
            "is_success": outcome.won,
            "refused": outcome.refused,
            "task_id": self._task_id,
            "category": self._category,
        }
        return observation, info
