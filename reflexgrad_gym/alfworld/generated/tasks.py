"""A task of a given type in a furnished room, with the commands that win it."""

from random import Random
from typing import NamedTuple

from reflexgrad_gym.alfworld.generated.rooms import LAMP, Entity, Room, can_be, can_hold, opens

LOOK, PLACE, PLACE_TWO = "look_at_obj_in_light", "pick_and_place_simple", "pick_two_obj_and_place"
TREATMENTS = {
    "pick_clean_then_place_in_recep": ("clean", "SinkBasin"),
    "pick_cool_then_place_in_recep": ("cool", "Fridge"),
    "pick_heat_then_place_in_recep": ("heat", "Microwave"),
}
TASK_TYPES = (LOOK, PLACE, PLACE_TWO, *TREATMENTS)


class GeneratedTask(NamedTuple):
    """`slots` fill ALFWorld's goal and its sentence."""

    slots: dict[str, str]
    walkthrough: list[str]


class _Walkthrough:
    def __init__(self, room: Room) -> None:
        self.commands: list[str] = []
        self._room = room
        self._spot: int | None = None
        self._opened: set[Entity] = set()

    def do_at(self, receptacle: Entity, command: str, *, inside: bool = False) -> None:
        if self._spot != self._room.spots[receptacle]:
            self._spot = self._room.spots[receptacle]
            self.commands.append(f"go to {receptacle.name}")
        if inside and opens(receptacle) and receptacle not in self._opened:
            self._opened.add(receptacle)
            self.commands.append(f"open {receptacle.name}")
        self.commands.append(command)

    def take(self, thing: Entity) -> None:
        home = self._room.homes[thing]
        self.do_at(home, f"take {thing.name} from {home.name}", inside=True)


def set_task(task_type: str, room: Room, rng: Random) -> GeneratedTask | None:
    """None where the room does not have what such a task needs."""
    kinds = sorted({thing.kind for thing in room.homes} - {LAMP})
    if task_type == LOOK:
        return _look(rng.choice(kinds), room, rng)
    if treatment := TREATMENTS.get(task_type):
        verb, appliance = treatment
        kinds = [kind for kind in kinds if can_be(f"{verb}able", kind)]
        if not kinds or not room.receptacles(appliance):
            return None
    return _deliver(rng.choice(kinds), 2 if task_type == PLACE_TWO else 1, treatment, room, rng)


def _look(kind: str, room: Room, rng: Random) -> GeneratedTask | None:
    if not room.things(LAMP):
        return None
    (lamp,) = room.things(LAMP)
    walk = _Walkthrough(room)
    walk.take(rng.choice(room.things(kind)))
    walk.do_at(room.homes[lamp], f"use {lamp.name}")
    return GeneratedTask({"obj": kind, "toggle": LAMP}, walk.commands)


def _deliver(
    kind: str, count: int, treatment: tuple[str, str] | None, room: Room, rng: Random
) -> GeneratedTask | None:
    things = room.things(kind)
    # An untreated thing that is already there would be a head start, or a win before any move.
    barred = {treatment[1]} if treatment else {room.homes[thing].kind for thing in things}
    targets = sorted({it.kind for it in room.spots if can_hold(it.kind, kind)} - barred)
    if len(things) < count or not targets:
        return None
    target = rng.choice(room.receptacles(rng.choice(targets)))
    walk = _Walkthrough(room)
    for thing in rng.sample(things, count):
        walk.take(thing)
        if treatment:
            verb, appliance = treatment[0], rng.choice(room.receptacles(treatment[1]))
            walk.do_at(appliance, f"{verb} {thing.name} with {appliance.name}")
        walk.do_at(target, f"move {thing.name} to {target.name}", inside=True)
    return GeneratedTask({"obj": kind, "recep": target.kind}, walk.commands)
