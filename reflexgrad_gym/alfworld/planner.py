"""Shortest solutions of ALFWorld's six task types, in microseconds.

A task of these types is a few steps at known receptacles, so the planner lists their possible
orders and takes the shortest. The general search, a hundred times slower, solves other games.
"""

from collections.abc import Iterator
from itertools import permutations, product
from operator import itemgetter
from weakref import WeakKeyDictionary

from reflexgrad_gym.alfworld.engine import Game, State, solve
from reflexgrad_gym.errors import NoSolution

GO, OPEN, TAKE, PUT, USE = "gotolocation", "openobject", "pickupobject", "putobject", "toggleobject"
STAND = ""
"""Being at a receptacle, which takes no command once there."""

# For each condition that a goal may ask for: its action, what allows it, and the types of its tool.
TREATMENTS = {
    "isclean/1": ("cleanobject", "cleanable/1", ("sinktype", "sinkbasintype")),
    "ishot/1": ("heatobject", "heatable/1", ("microwavetype",)),
    "iscool/1": ("coolobject", "coolable/1", ("fridgetype",)),
}
PLACE = ["inreceptacle/2", "objecttype/2", "receptacletype/2"]
LOOK = [
    *("atlocation/2", "holds/2", "inreceptacle/2", "istoggled/1", "objecttype/2", "objecttype/2"),
    *("receptacleatlocation/2", "toggleable/1"),
]
GOALS = [
    LOOK,
    PLACE,
    sorted(PLACE * 2),
    *(sorted([*PLACE, condition, able]) for condition, (_, able, _) in TREATMENTS.items()),
]

MOVING = ("atlocation/2", "holds/2", "inreceptacle/2", "opened/1")
MOST_CACHED = 48

Step = tuple[str, str, str]
"""An action, its object or "", and its receptacle."""
Route = list[Step]


_PLANNERS: WeakKeyDictionary[Game, "Planner | None"] = WeakKeyDictionary()


def solution(start: State, state: State, closed: Step | None = None) -> list[str]:
    """Commands that win from `state`, in the game that began at `start`, without `closed`."""
    if planner := planner_of(start):
        if (route := planner.route(state, closed)) is None:
            raise NoSolution(f"{state.game.origin}: the goal cannot be reached from this state.")
        if (commands := _commands(route, state)) is not None:
            return commands
    return solve(state)


def planner_of(start: State) -> "Planner | None":
    """None unless the goal is one of the six types, and the game's own rules confirm a route."""
    if start.game not in _PLANNERS:
        _PLANNERS[start.game] = _confirmed_planner(start)
    return _PLANNERS[start.game]


def _confirmed_planner(start: State) -> "Planner | None":
    atoms = [atom for goal in start.game.goals for atom in goal.atoms if not atom.is_type]
    if sorted(atom.predicate for atom in atoms) not in GOALS:
        return None
    try:
        planner = Planner(start)
        route = planner.route(start)
        return planner if route is not None and _commands(route, start) is not None else None
    except KeyError:  # The game lacks one of ALFWorld's predicates.
        return None


def _commands(route: Route, state: State) -> list[str] | None:
    """The route in the game's words, or None if it does not win."""
    commands: list[str] = []
    for action, thing, receptacle in route:
        for command, rule, row in state.moves():
            if rule.action.name == action and receptacle in row and (not thing or thing in row):
                commands.append(command)
                _, state = state.play(command)
                break
        else:
            return None
    return commands if state.won else None


def _includes(route: Route, step: Step | None) -> bool:
    """A lamp can be on two receptacles, and the command to use it names neither."""
    width = 2 if step and step[0] == USE else 3
    return step is not None and any(it[:width] == step[:width] for it in route)


class Planner:
    """The planner of the game that begins at `start`. It holds what never changes in play."""

    def __init__(self, start: State) -> None:
        facts = {name: start.facts[name].rows for name in start.game.rules.reads}
        atoms = start.game.goals[0].atoms
        asked = [atom.predicate for atom in atoms]
        *lamp_type, thing_type = (it.terms[1] for it in atoms if it.predicate == "objecttype/2")
        place_types = [it.terms[1] for it in atoms if it.predicate == "receptacletype/2"]

        self._location = {row[0]: row[1] for row in sorted(facts["receptacleatlocation/2"])}
        self._type = {row[0]: row[1] for row in facts["objecttype/2"] | facts["receptacletype/2"]}
        self._fits = facts["cancontain/2"]
        self._openable = {receptacle for (receptacle,) in facts["openable/1"]}
        self._condition = next((name for name in asked if name in TREATMENTS), None)
        self._treatment, able, tool_types = TREATMENTS.get(self._condition or "", ("", "", ()))
        self._count = len(place_types)
        self._deciding = [*MOVING, self._condition or "istoggled/1"]
        self._distances: dict[object, int] = {}
        self._things = [it for it in self._all(thing_type) if not able or (it,) in facts[able]]
        self._portable = {thing for (thing,) in facts["pickupable/1"]}
        self._lamps = [] if place_types else self._all(*lamp_type)
        self._places = [it for it in self._all(*place_types) if it in self._location]
        self._tools = [it for it in self._all(*tool_types) if it in self._location]

    def distance(self, state: State, closed: Step | None = None) -> int | None:
        """The length of `route`. Most commands of a lost agent lead to a state seen before."""
        key = (closed, *[state.facts[name].rows for name in self._deciding])
        if (known := self._distances.get(key)) is not None:
            return known
        if (route := self.route(state, closed)) is None:
            return None
        if len(self._distances) >= MOST_CACHED:
            self._distances.clear()
        self._distances[key] = len(route)
        return len(route)

    def route(self, state: State, closed: Step | None = None) -> Route | None:
        """One `Step` for each command of a shortest win that does without `closed`."""
        if state.won:
            return []
        now = _StateView(self, state)
        routes = self._placing(now) if self._count else self._looking(now)
        best: Route | None = None
        measured = [(len(now.expanded(route)), route) for route in routes]
        for length, route in sorted(measured, key=itemgetter(0)):
            takes = [action for action, *_ in route if action in (TAKE, PUT)]
            hands_full = bool(now.held) and takes[:1] == [TAKE]
            least = length + hands_full
            if best and least > len(best):
                break
            for way in self._freeing_hands(route, now) if hands_full else [route]:
                if best and len(best) <= least:
                    break
                steps = now.expanded(way)
                if not _includes(steps, closed) and (not best or len(steps) < len(best)):
                    best = steps
        return best

    def step_of(self, state: State, command: str) -> Step:
        """What a command that is on offer stands for."""
        verb, row = state.move(command)
        receptacle = next((it for it in row if it in self._location), "")
        thing = next((it for it in row if it in self._type and it != receptacle), "")
        return verb.rule.action.name, thing, receptacle

    def _all(self, *types: str) -> list[str]:
        return sorted(it for it, kind in self._type.items() if kind in types)

    def _placing(self, now: "_StateView") -> Iterator[Route]:
        for place in self._places:
            ways = [list(self._delivering(thing, place, now)) for thing in self._things]
            for chosen in permutations(ways, self._count):
                for parts in product(*chosen):
                    route = [step for part in parts for step in part]
                    # What is in hand now is gone once another thing has been taken.
                    if not (parts[0] and route[len(parts[0]) :][:1] == [(PUT, now.held, place)]):
                        yield route

    def _delivering(self, thing: str, place: str, now: "_StateView") -> Iterator[Route]:
        treatments: list[Route] = [[]]
        if self._condition and (thing,) not in now.facts[self._condition].rows:
            treatments = [[(self._treatment, thing, tool)] for tool in self._tools]
        elif place in now.sources(thing):
            yield []
            return
        for fetch, treat in product(self._fetching(thing, now), treatments):
            # A thing can be in two receptacles, and taking it from one leaves it in the other.
            if place in now.sources(thing) and (TAKE, thing, place) not in fetch:
                yield [*fetch, *treat]
            elif self._takes(place, thing):
                yield [*fetch, *treat, (PUT, thing, place)]

    def _looking(self, now: "_StateView") -> Iterator[Route]:
        for lamp, thing in product(self._lamps, self._things):
            for stand, fetch in product(now.sources(lamp), self._fetching(thing, now)):
                be_there, use = (STAND, "", stand), (USE, lamp, stand)
                if (lamp,) in now.facts["istoggled/1"].rows:
                    yield [*fetch, be_there]
                else:
                    yield [*fetch, use]
                    yield [use, *fetch, be_there]

    def _fetching(self, thing: str, now: "_StateView") -> list[Route]:
        if thing == now.held:
            return [[]]
        return [[(TAKE, thing, it)] for it in now.sources(thing) if thing in self._portable]

    def _freeing_hands(self, route: Route, now: "_StateView") -> Iterator[Route]:
        """The route with each way to put down what is held before the first take."""
        first_take = [action for action, *_ in route].index(TAKE)
        for receptacle in self._location:
            if self._takes(receptacle, now.held):
                for at in range(first_take + 1):
                    yield [*route[:at], (PUT, now.held, receptacle), *route[at:]]

    def _takes(self, receptacle: str, thing: str) -> bool:
        return (self._type.get(receptacle), self._type.get(thing)) in self._fits


class _StateView:
    """What the planner reads of one state."""

    def __init__(self, planner: Planner, state: State) -> None:
        self.facts = facts = state.facts
        self._location = planner._location
        self._here = next((place for _, place in facts["atlocation/2"].rows), "")
        self._shut = planner._openable.difference(it for (it,) in facts["opened/1"].rows)
        self.held = next((thing for _, thing in facts["holds/2"].rows), "")

    def sources(self, thing: str) -> list[str]:
        rows = self.facts["inreceptacle/2"][0b01].get(thing, ())
        return sorted(receptacle for _, receptacle in rows if receptacle in self._location)

    def expanded(self, route: Route) -> Route:
        """The route with the walking and the opening that it needs."""
        steps: Route = []
        here = self._here
        for step in route:
            action, _, receptacle = step
            if self._location[receptacle] != here:
                here = self._location[receptacle]
                steps.append((GO, "", receptacle))
            needs_opening = action in (TAKE, PUT) and receptacle in self._shut
            if needs_opening and (OPEN, "", receptacle) not in steps:
                steps.append((OPEN, "", receptacle))
            if action != STAND:
                steps.append(step)
        return steps
