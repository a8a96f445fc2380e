"""Each game's command forms."""

import re
from functools import cache

from reflexgrad_gym.textworld_express.simulator import SIMULATOR
from reflexgrad_gym.textworld_express.suite import Task

_BASIC = ("inventory", "look around", "take {object}")
_DOORS = ("open door to {direction}", "close door to {direction}", "move {direction}")
_PUT = ("put {object} in {container}",)
_CONTAINERS = ("open {container}", "close {container}", *_PUT)
_COOKING = (
    *(f"{verb} {{object}}" for verb in ("chop", "dice", "eat", "examine", "read", "slice")),
    "cook {object} in {appliance}",
    "prepare meal",
)
_WRITTEN = {
    "arithmetic": (*_BASIC, *_PUT, "read {object}"),
    "coin": (*_BASIC, *_DOORS),
    "cookingworld": (*_BASIC, *_DOORS, *_CONTAINERS, *_COOKING),
    "twc": (*_BASIC, *_CONTAINERS, "move {direction}"),
}


@cache
def templates(task: Task) -> tuple[str, ...]:
    """Held-out games are kept out of this file: their forms come from what the gold path meets."""
    if task.game in _WRITTEN:
        return tuple(sorted(_WRITTEN[task.game]))
    _, path = SIMULATOR.gold_path(task)
    offered = {it for at in path for it in at.outcome.commands}
    return tuple(sorted(set(map(_form, offered))))


def _form(command: str) -> str:
    for form in _WRITTEN["cookingworld"]:
        if re.fullmatch(re.sub("{.*?}", ".+", form), command):
            return form
    return re.sub(" .*", " {object}", command)
