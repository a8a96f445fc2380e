"""Where the player and each thing is: as much of a game as planning needs."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

DIRECTIONS = ("north", "south", "east", "west")


class Location(NamedTuple):
    """A piece of furniture, or with "" the floor."""

    room: str
    furniture: str = ""


HELD = Location("")

Barrier = Location | frozenset[str]
"""Furniture that opens, or the door between two rooms."""


class House(NamedTuple):
    exits: Mapping[str, Mapping[str, str]]
    room: str
    places: Mapping[str, Location]
    closed: frozenset[Barrier]

    @classmethod
    def read(cls, rooms: list[dict[str, Any]]) -> Self:
        """From the simulator's object tree, whose first room is the player's."""
        exits: dict[str, dict[str, str]] = {}
        places: dict[str, Location] = {}
        closed: set[Barrier] = set()
        for room in rooms:
            name = room["name"]
            exits[name] = {}
            for direction in DIRECTIONS:
                if beyond := room.get(f"location{direction.title()}"):
                    exits[name][direction] = beyond
                    if (door := room.get(f"door{direction.title()}")) and not door["isOpen"]:
                        closed.add(frozenset((name, beyond)))
            for thing in room["contents"].values():
                places[thing["name"]] = Location(name)
                places |= dict.fromkeys(thing["contents"], Location(name, thing["name"]))
                if thing["isOpenable"] and not thing["isOpen"]:
                    closed.add(Location(name, thing["name"]))
        return cls(exits, rooms[0]["name"], places, frozenset(closed))

    def door(self, direction: str) -> Barrier:
        return frozenset((self.room, self.exits[self.room][direction]))

    def after(self, command: str) -> Self:
        """The house once the game has carried out `command`."""
        verb, _, rest = command.partition(" ")
        match verb:
            case "move":
                return self._replace(room=self.exits[self.room][rest])
            case "open" | "close":
                direction = rest.removeprefix("door to ")
                it = {self.door(direction) if direction != rest else Location(self.room, rest)}
                return self._replace(
                    closed=self.closed - it if verb == "open" else self.closed | it
                )
            case "take" | "prepare":
                return self._replace(places={**self.places, rest: HELD})
            case "put":
                thing, _, furniture = rest.rpartition(" in ")
                return self._replace(places={**self.places, thing: Location(self.room, furniture)})
        return self
