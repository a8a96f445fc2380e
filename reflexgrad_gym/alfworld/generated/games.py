"""From a task id to the text of a .tw-pddl file."""

import json
from collections.abc import Iterator
from functools import lru_cache
from random import Random

from reflexgrad_gym.alfworld.generated import sources
from reflexgrad_gym.alfworld.generated.rooms import LAMP, Room, can_be, can_hold, furnish, opens
from reflexgrad_gym.alfworld.generated.tasks import TASK_TYPES, GeneratedTask, set_task

GAMES_PER_TYPE = 40
QUALITIES = ("cleanable", "coolable", "heatable", "sliceable", "toggleable")


def task_ids() -> list[str]:
    return sorted(
        f"{task_type}-generated/trial_{n:03}"
        for task_type in TASK_TYPES
        for n in range(GAMES_PER_TYPE)
    )


@lru_cache(maxsize=256)
def game_text(task_id: str) -> str:
    """The id is the seed: the same id always gives the same game."""
    task_type, rng = task_id.partition("-")[0], Random(task_id)
    goal = sources.goals()[task_type]
    task: GeneratedTask | None = None
    while task is None:
        room = furnish(rng.choice(sources.rooms()), rng)
        task = set_task(task_type, room, rng)
    sentence = rng.choice(goal["templates"]).format_map(task.slots).lower()
    return json.dumps(
        {
            "pddl_domain": sources.text("data/alfred.pddl"),
            "grammar": sources.text("data/alfred.twl2").replace("UNKNOWN GOAL", sentence),
            "pddl_problem": _problem(room, goal["pddl"].format_map(task.slots).replace("#", "-")),
            "solvable": True,
            "walkthrough": task.walkthrough,
        }
    )


def _problem(room: Room, goal: str) -> str:
    """ALFWorld's goals end with the bracket that closes the problem."""
    head = f"(define (problem FloorPlan{room.number})"
    objects, facts = "\n".join(_objects(room)), "\n".join(_facts(room))
    return f"{head}\n(:domain alfred)\n(:objects\n{objects}\n)\n(:init\n{facts}\n)\n{goal}"


def _objects(room: Room) -> Iterator[str]:
    tables = sources.constants()
    yield "agent1 - agent"
    # The domain names some kinds, so they are declared whether or not the room has them.
    fixed = tables["STATIC_RECEPTACLES"]
    yield from (f"{kind}Type - rtype" for kind in fixed)
    yield from (f"{kind}Type - otype" for kind in tables["OBJECTS"] if kind not in fixed)
    yield from (f"{thing.id} - object" for thing in room.homes)
    yield from (f"{receptacle.id} - receptacle" for receptacle in room.spots)
    yield from (f"loc_bar_{spot} - location" for spot in range(max(room.spots.values()) + 1))


def _facts(room: Room) -> Iterator[str]:
    yield "(atLocation agent1 loc_bar_0)"
    for receptacle, spot in room.spots.items():
        yield f"(receptacleType {receptacle.id} {receptacle.kind}Type)"
        yield f"(receptacleAtLocation {receptacle.id} loc_bar_{spot})"
        if opens(receptacle):
            yield f"(openable {receptacle.id})"
    for thing, home in room.homes.items():
        yield f"(objectType {thing.id} {thing.kind}Type)"
        yield f"(inReceptacle {thing.id} {home.id})"
        yield f"(objectAtLocation {thing.id} loc_bar_{room.spots[home]})"
        yield from (f"({it} {thing.id})" for it in QUALITIES if can_be(it, thing.kind))
        if thing.kind != LAMP:
            yield f"(pickupable {thing.id})"
        if thing.kind in sources.constants()["MOVABLE_RECEPTACLES_SET"]:
            yield f"(isReceptacleObject {thing.id})"
    kinds = sorted({thing.kind for thing in room.homes})
    for holder in sorted({receptacle.kind for receptacle in room.spots}):
        yield from (f"(canContain {holder}Type {it}Type)" for it in kinds if can_hold(holder, it))
