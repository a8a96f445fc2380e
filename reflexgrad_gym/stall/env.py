"""The Stall env."""

import hashlib

from reflexgrad_gym.contract import Opening, Outcome, TextEnv
from reflexgrad_gym.stall.puzzles import kind_of, make_puzzle, task_ids
from reflexgrad_gym.stall.scene import TEMPLATES, Scene


class StallEnv(TextEnv):
    """Put one thing in one container, where the obvious way gets only "Nothing happens."

    One sentence of the opening text says why. Solutions take 2 to 4 commands, and no task can be
    lost. A task's category is its trap; `plain` tasks have none. See `TextEnv` for the rest.

    Args:
        split: `test`, or `train` for demonstrations and tuning. They share no task.

    >>> env = gym.make("reflexgrad_gym/Stall-v0", split="train")
    """

    can_fork = True
    announces_win = False
    # A task has one way to win, and no command leaves that farther away than at the start.
    faults = ("refusal", "false-success", "setback", "false-hint")

    def __init__(self, split: str = "test") -> None:
        super().__init__(task_ids(split))
        self.split = split

    def start(self, task_id: str) -> Opening:
        puzzle = make_puzzle(task_id)
        self._scene = scene = Scene.opening(puzzle)
        task = f"Put the {puzzle.prize} in the {puzzle.box}."
        return Opening(task, scene.description(), scene.commands, TEMPLATES)

    def play(self, command: str) -> Outcome:
        answer = self._scene.after(command.strip())
        if answer is None:
            return Outcome("Nothing happens.", self._scene.commands, refused=True)
        text, self._scene = answer
        return Outcome(text, self._scene.commands, won=self._scene.won)

    def category(self, task_id: str) -> str:
        return kind_of(task_id)

    def digest(self, task_id: str) -> str:
        return hashlib.sha256(repr(make_puzzle(task_id)).encode()).hexdigest()

    def solution(self) -> list[str]:
        self._require_reset()
        return self._scene.solution()
