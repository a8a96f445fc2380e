"""`extra.expert_plan`, which costs nothing until it is read."""

from collections import UserList
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from reflexgrad_gym.alfworld.engine import State, load_game
from reflexgrad_gym.alfworld.planner import solution
from reflexgrad_gym.errors import NoSolution
from reflexgrad_gym.files import read_game_file

NO_PLAN = "look"
"""The alfworld package's expert falls back on this too, so `plan[0]` is always there."""


def open_game(gamefile: str, ids: Sequence[str] = ()) -> State:
    """A file's first state, with its objects numbered in the order of `ids` if there are any."""
    start = load_game(read_game_file(gamefile), str(gamefile))
    return State.initial(start.game.renumbered(ids)) if ids else start


class ExpertPlan(UserList[str], list[str]):  # type: ignore[misc]
    """A list of commands that win, which is worked out on first use.

    It holds a path and the commands so far, not a game, so it is cheap to keep or to send to
    another process unread. It is a `list` as well for `json` and `isinstance`.
    """

    _position: tuple[str, Sequence[str], Sequence[str]]

    @classmethod
    def after(cls, gamefile: str, ids: Sequence[str], history: Sequence[str]) -> Self:
        plan = cls.__new__(cls)
        plan._position = gamefile, ids, history
        return plan

    @cached_property
    def data(self) -> list[str]:  # type: ignore[override]
        gamefile, ids, history = self._position
        state = start = open_game(gamefile, ids)
        for command in history:
            _, state = state.play(command)
        try:
            return solution(start, state) or [NO_PLAN]
        except NoSolution:
            return [NO_PLAN]

    def __copy__(self) -> list[str]:  # type: ignore[override]
        return list(self.data)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return (list, (self.data,)) if "data" in vars(self) else (self.after, self._position)
