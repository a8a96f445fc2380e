"""Getting to a thing whose place is known, and getting hold of it or rid of it."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from reflexgrad_agents.grounded.affordances import Use
from reflexgrad_agents.grounded.language import Command, kind_of
from reflexgrad_agents.grounded.world import Action, Place, World

ROUNDS = 3
"""How often one obstacle is tackled before another way is looked for."""


class Impasse(NamedTuple):
    """Why a goal has no next action.

    Either a thing is `unseen`, so that a search may help, or a name is `absent` from the place
    where it was expected, or else the game does not offer what the goal needs. `blame` holds the
    parts of the goal's reading that may be wrong, or `is_certain` to be.
    """

    diagnosis: str
    blame: Mapping[str, Collection[Any]] = {}
    unseen: bool = False
    absent: str | None = None
    is_certain: bool = False


def locate(world: World, kind: str, spent: Collection[str] = ()) -> str | None:
    """The handiest known thing of a kind."""
    known = [name for name, places in world.sightings.items() if places] + [*world.destinations]
    names = [name for name in known if kind in (name, kind_of(name)) and name not in spent]
    return max(names, key=lambda n: (n in world.carried, n in world.at_hand), default=None)


def approach(world: World, name: str, fetch: bool = False) -> Action | Impasse | None:
    """The next step to have a thing at hand or, with `fetch`, in hand. None once it is."""
    if name in world.at_hand:
        ways = [c for c in world.verbs.among(Use.FETCH, world.offered) if c.names[:1] == (name,)]
        return Action(ways[0], Use.FETCH) if fetch and ways else None
    way = world.destinations.get(name)
    places = world.sightings.get(name, [])[-1:]
    if way in world.offered:
        return depart(world, way)
    step = head_for(world, lambda place: place in places or way in place.commands)
    return step or Impasse(f"No command names {name} where I expected it.", absent=name)


def release(world: World, name: str) -> Action | None:
    """The next step to be rid of a carried thing: here, or wherever that may be possible."""

    def ways(commands: list[Command]) -> list[Command]:
        return [c for c in world.verbs.among(Use.DEPOSIT, commands) if c.names[:1] == (name,)]

    if here := ways(world.offered):
        return Action(here[0], Use.DEPOSIT)
    exits = world.verbs.among(Use.TRAVEL, world.offered)
    return head_for(world, lambda place: bool(ways(place.commands))) or next(
        (depart(world, way) for way in sorted(exits, key=world.played.__getitem__)), None
    )


def head_for(world: World, wanted: Callable[[Place], bool]) -> Action | None:
    """The first step to the nearest other place that is `wanted`."""
    ways = (route.first for route in world.routes() if route.first and wanted(route.place))
    return next((depart(world, way) for way in ways), None)


def depart(world: World, way: Command) -> Action:
    """Take an exit. One that was never taken may have to be uncovered first."""
    is_new = not world.leads_to(world.here, way)
    for command in world.verbs.among(Use.UNCOVER, world.offered):
        if is_new and command.names == way.names and command not in world.here.played:
            return Action(command, Use.UNCOVER)
    return Action(way, Use.TRAVEL)


def covers(world: World, place: Place) -> list[Command]:
    """The commands that may lay things bare at a place, apart from those on its exits."""
    exits = {command.names for command in world.verbs.among(Use.TRAVEL, place.commands)}
    return [
        command
        for command in world.verbs.among(Use.UNCOVER, place.commands)
        if command.names not in exits and command not in world.barred
    ]
