"""ALFWorld as a Gymnasium env, on either engine."""

import hashlib
import os
import re
from collections.abc import Iterable
from typing import Literal

import gymnasium as gym

from reflexgrad_gym.alfworld.engine import State, load_game, solve
from reflexgrad_gym.alfworld.engine.grammar import Each, Field, Text, TextGrammar
from reflexgrad_gym.alfworld.planner import Step, planner_of, solution
from reflexgrad_gym.alfworld.splits import FolderSplit, GeneratedSplit
from reflexgrad_gym.alfworld.stock import StockPlayer, require_stock_engine
from reflexgrad_gym.contract import NO_EPISODE, Opening, Options, Outcome, ResetResult, TextEnv
from reflexgrad_gym.errors import NoSolution, UsageError
from reflexgrad_gym.faults import FAULTS
from reflexgrad_gym.typos import check_names

# In the order of the numbers in ALFWorld's `env.task_types`.
CATEGORIES = {
    "pick_and_place_simple": "pick",
    "look_at_obj_in_light": "look",
    "pick_clean_then_place_in_recep": "clean",
    "pick_heat_then_place_in_recep": "heat",
    "pick_cool_then_place_in_recep": "cool",
    "pick_two_obj_and_place": "pick_two",
}
# The one reply that is in TextWorld's code, and not in the game file.
REFUSAL = "Nothing happens."


class ALFWorldEnv(TextEnv):
    """Household tasks in text (Shridhar et al., 2021). See `TextEnv` for spaces and rewards.

    Args:
        split: A folder of `json_2.1.1/`, such as `valid_unseen`, or `generated`.
        data_dir: The folder that holds `json_2.1.1/`. By default it is `$ALFWORLD_DATA` or
            `~/.cache/alfworld`, and an official split that is missing there is downloaded.
        engine: `fast`, or `stock` for the alfworld package's own, which cannot fork.
        goals: `templated`, or `human` for the sentences that people wrote for the same game. Of
            its n goals, the last seed s given to `reset` picks number s mod n.

    >>> env = gym.make("reflexgrad_gym/ALFWorld-v0", split="generated")
    """

    metadata = {"render_modes": [], "translate_phrasing": True}  # noqa: RUF012
    faults = FAULTS
    announces_win = False

    def __init__(
        self,
        split: str = "valid_unseen",
        data_dir: str | os.PathLike[str] | None = None,
        engine: Literal["fast", "stock"] = "fast",
        goals: Literal["templated", "human"] = "templated",
    ) -> None:
        check_names([engine], ("fast", "stock"), "engine")
        check_names([goals], ("templated", "human"), "goals")
        if engine == "stock":
            require_stock_engine()
        self.split, self.engine, self.can_fork = split, engine, engine == "fast"
        self._games = GeneratedSplit() if split == "generated" else FolderSplit(split, data_dir)
        self.goals, self._goal_seed = goals, 0
        if goals == "human":
            self._folder().require_goals()
        self._state: State | None = None
        self._stock: StockPlayer | None = None
        self._avoided: Step | None = None
        super().__init__(self._games.tasks)

    def reset(self, *, seed: int | None = None, options: Options = None) -> ResetResult:
        if isinstance(seed, int):
            self._goal_seed = seed
        return super().reset(seed=seed, options=options)

    def start(self, task_id: str) -> Opening:
        self.close()
        content, origin = self._games.read(task_id), self._games.origin(task_id)
        if self.engine == "stock":
            self._stock = StockPlayer(content, origin)
            text, commands = self._stock.opening[:2]
            grammar, actions = self._stock.grammar, self._stock.actions
        else:
            self._state = self._start = start = load_game(content, origin)
            text, commands, grammar = start.game.intro, start.commands, start.game.grammar
            actions = [rule.action.name for rule in start.game.rules.all]
        task = _task_sentence(text)
        if goals := self._human_goals(task_id):
            templated, task = task, goals[self._goal_seed % len(goals)]
            text = text.replace(templated, task)
        return Opening(task, text, commands, _templates(grammar, actions))

    def play(self, command: str) -> Outcome:
        if self._stock:
            return self._stock.play(command)
        reply, state = self._present_state().play(command)
        self._state = state
        text = REFUSAL if reply is None else reply
        return Outcome(text, state.commands, state.won, refused=reply is None)

    def category(self, task_id: str) -> str:
        return CATEGORIES.get(task_id.partition("-")[0], "other")

    def digest(self, task_id: str) -> str:
        goals = "\n".join(self._human_goals(task_id)).encode(errors="replace")
        return hashlib.sha256(self.game_file(task_id) + goals).hexdigest()

    def game_file(self, task_id: str) -> bytes:
        """The content of a task's `.tw-pddl` file."""
        return self._games.read(task_id)

    def solution(self) -> list[str]:
        state = self._present_state()
        # From the start both are as short, and published oracle runs hold the search's choice.
        if state is self._start and not self._avoided:
            return solve(state)
        return solution(self._start, state, self._avoided)

    def steps_to_win(self) -> int | None:
        """The length of `solution()`, or None where there is none, without its wording."""
        state = self._present_state()
        if planner := planner_of(self._start):
            return planner.distance(state, self._avoided)
        try:
            return len(solve(state))
        except NoSolution:
            return None

    def avoid(self, command: str) -> bool:
        state = self._present_state()
        if not (planner := planner_of(self._start)):
            return super().avoid(command)
        if not self.is_walking(command):
            self._avoided = planner.step_of(state, command)
        return not self.is_walking(command)

    def is_walking(self, command: str) -> bool:
        return command.split()[:2] == ["go", "to"]

    @property
    def held_out(self) -> bool:
        return self.split in ("valid_seen", "valid_unseen")

    def close(self) -> None:
        if self._stock:
            self._stock.close()
        self._state = self._stock = self._avoided = None

    def _folder(self) -> FolderSplit:
        if not isinstance(self._games, FolderSplit):
            raise UsageError('Generated games have no human goals: give a split such as "train".')
        return self._games

    def _human_goals(self, task_id: str) -> list[str]:
        return self._folder().goals(task_id) if self.goals == "human" else []

    def _present_state(self) -> State:
        if self._state:
            return self._state
        if not self._stock:
            raise gym.error.ResetNeeded(NO_EPISODE)
        state = self._start = load_game(self._stock.content, self._stock.origin)
        for command in self._stock.history:
            _, state = state.play(command)
        return state


def _task_sentence(intro: str) -> str:
    stated = re.search("Your task is to: (.*)", intro)
    return stated[1].strip() if stated else intro.strip().rpartition("\n")[2]


def _templates(grammar: TextGrammar, actions: Iterable[str]) -> tuple[str, ...]:
    wordings = [grammar.actions[action] for action in actions if action in grammar.actions]
    return tuple(sorted({_form(wording.command) for wording in wordings}))


def _form(command: Text) -> str:
    """`go to [{r.name | ...}]` has the form `go to {r}`."""
    form = ""
    for part in command:
        match part:
            case str():
                form += part
            case Field(variable):
                form += f"{{{variable}}}"
            case Each(item):
                form += _form(item)
            case _:
                form += "{x}"
    return form
