"""Winning commands from any position.

The subgoals are the commands of the package's gold path that raise the score. The plan is the
shortest walk that does those which are left, each as soon as it can be done.
"""

from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from reflexgrad_gym.errors import NoSolution
from reflexgrad_gym.java import Position
from reflexgrad_gym.textworld_express.house import HELD, Barrier, House, Location
from reflexgrad_gym.textworld_express.simulator import SIMULATOR
from reflexgrad_gym.textworld_express.suite import Task


class Subgoal(NamedTuple):
    """Hold `needs`, be at `place` if there is one, and then give `command` if there is one."""

    needs: tuple[str, ...]
    command: str = ""
    place: Location | None = None


Exit = tuple[str, str]
"""A room and a direction."""


class Situation(NamedTuple):
    """A game without rooms has no `house`, and its subgoals are simply done in turn."""

    house: House | None
    left: tuple[Subgoal, ...]
    right_places: frozenset[tuple[str, Location]] = frozenset()
    """A thing may have other right places than the gold path's: the score shows them."""


def solution(position: Position[Task], avoided: Exit | None = None) -> list[str]:
    if position.outcome.won:
        return []
    if position.outcome.lost:
        raise NoSolution(f"{position.task} is lost.")
    house, subgoals, right_places = _situation(position)
    if house is None:
        return [subgoal.command for subgoal in subgoals]
    left = tuple(goal for goal in subgoals if not _is_put_away(goal, house, right_places))
    places = tuple((it, house.places.get(it)) for goal in left for it in goal.needs)
    if (plan := _plan(position.task, house.room, house.closed, places, left, avoided)) is None:
        raise NoSolution(f"{position.task} cannot be won from this state.")
    return list(plan)


def exit_used(position: Position[Task], command: str) -> Exit | None:
    """The way out of the present room that `command` opens or takes, if it does either."""
    house, (verb, _, direction) = _situation(position).house, command.rpartition(" ")
    return (house.room, direction) if house and verb in ("move", "open door to") else None


def _situation(position: Position[Task]) -> Situation:
    unread = []
    while position.memo is None and position.previous:
        unread.append(position)
        position = position.previous
    situation: Situation = position.memo or _initial_situation(position.task)
    for position in reversed(unread):
        position.memo = situation = _after(situation, position)
    return situation


def _after(before: Situation, position: Position[Task]) -> Situation:
    (house, left, right_places), command = before, position.command
    if position.outcome.refused:
        return before
    if house is None:
        return Situation(None, left[1:])
    house = house.after(command)
    if not command.startswith("put "):  # All else is done for good.
        left = tuple(goal for goal in left if goal.command != command)
    elif _scored(position):
        right_places |= {(_thing(command), house.places[_thing(command)])}
    return Situation(house, left, right_places)


@lru_cache(maxsize=4096)
def _initial_situation(task: Task) -> Situation:
    rooms, (_, *path) = SIMULATOR.gold_path(task)
    if not rooms:
        return Situation(None, tuple(Subgoal((), it.command) for it in path))
    house = start = House.read(rooms)
    taken: list[str] = []
    subgoals = []
    for it in path:
        house = house if it.outcome.refused else house.after(it.command)
        if not _scored(it):
            continue
        verb, thing = it.command.partition(" ")[0], _thing(it.command)
        if verb == "take":
            taken.append(thing)
        elif verb == "prepare":
            subgoals.append(Subgoal(tuple(taken), it.command, Location(house.room)))
        elif verb in ("put", "cook"):
            place = house.places[thing] if verb == "put" else Location(house.room)
            subgoals.append(Subgoal((thing,), it.command, place))
        else:
            tools = ("knife",) if verb in ("chop", "dice", "slice") else ()
            subgoals.append(Subgoal((thing, *tools), it.command))
    return Situation(start, tuple(subgoals or [Subgoal((thing,)) for thing in taken]))


def _scored(position: Position[Task]) -> bool:
    return position.previous is not None and position.score > position.previous.score


def _thing(command: str) -> str:
    return command.partition(" ")[2].rsplit(" in ", 1)[0]


def _is_put_away(
    goal: Subgoal, house: House, right_places: frozenset[tuple[str, Location]]
) -> bool:
    if not goal.command.startswith("put "):
        return False
    place = house.places[thing := goal.needs[0]]
    return place == goal.place or (thing, place) in right_places


@lru_cache(maxsize=4096)
def _plan(
    task: Task,
    room: str,
    closed: frozenset[Barrier],
    places: tuple[tuple[str, Location | None], ...],
    subgoals: tuple[Subgoal, ...],
    avoided: Exit | None,
) -> list[str] | None:
    """From only what matters, since play keeps coming back to that."""
    start = _initial_situation(task).house
    assert start
    house = House(start.exits, room, {thing: at for thing, at in places if at}, closed)
    return _shortest_walk(house, list(subgoals), avoided)


def _shortest_walk(house: House, subgoals: list[Subgoal], avoided: Exit | None) -> list[str] | None:
    order, seen = count(), set()
    plan, house, subgoals = _work_here([], house, subgoals)
    queue = [(len(plan), next(order), plan, house, subgoals)]
    while queue:
        _, _, plan, house, subgoals = heappop(queue)
        if not subgoals:
            return plan
        held = frozenset(
            it for goal in subgoals for it in goal.needs if house.places.get(it) == HELD
        )
        if (state := (house.room, house.closed, held, tuple(subgoals))) in seen:
            continue
        seen.add(state)
        for direction in house.exits[house.room]:
            if (house.room, direction) == avoided:
                continue
            way = [f"open door to {direction}"] * (house.door(direction) in house.closed)
            way.append(f"move {direction}")
            there = house
            for command in way:
                there = there.after(command)
            longer, there, left = _work_here(plan + way, there, subgoals)
            heappush(queue, (len(longer), next(order), longer, there, left))
    return None


def _work_here(
    plan: list[str], house: House, subgoals: list[Subgoal]
) -> tuple[list[str], House, list[Subgoal]]:
    """Extend `plan` by all that this room allows. The inventory has no limit, so it never hurts."""

    def do(command: str, at: Location | None) -> None:
        nonlocal house
        for step in [f"open {at.furniture}", command] if at and at in house.closed else [command]:
            plan.append(step)
            house = house.after(step)

    left: list[Subgoal] = []
    for goal in subgoals:
        for thing in goal.needs:
            if (place := house.places.get(thing)) and place.room == house.room:
                do(f"take {thing}", place)
        if (
            any(house.places.get(thing) != HELD for thing in goal.needs)
            or (goal.place and goal.place.room != house.room)
            or (left and goal.command.startswith("prepare "))
        ):
            left.append(goal)
        elif goal.command:
            do(goal.command, goal.place)
    return plan, house, left
