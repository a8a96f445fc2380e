"""Looking for what has not been seen: uncover what is here, then visit the likeliest new place."""

from collections import Counter

from reflexgrad_agents.grounded.affordances import Use
from reflexgrad_agents.grounded.language import Command, kind_of
from reflexgrad_agents.grounded.navigation import covers, depart, head_for
from reflexgrad_agents.grounded.questions import Questions
from reflexgrad_agents.grounded.world import Action, Effect, Place, World

EVEN = 0.02
"""The weight of an even chance for every kind of place, so that the model rules none out."""
MISS = 0.9
"""What is left of a kind of place's chance each time that one is searched in vain."""


class Search:
    def __init__(self, world: World, questions: Questions) -> None:
        self._world, self._questions = world, questions
        self._misses: Counter[str] = Counter()
        self.outdated = 0
        """A place that was last seen before this step is worth another visit."""

    def explore(self) -> Action | None:
        """The next step to something unseen, or None if nothing is."""
        world = self._world
        for route in world.routes():
            hidden = [c for c in covers(world, route.place) if c not in route.place.played]
            leads = self._leads(route.place)
            if hidden and not route.first:
                return Action(hidden[0], Use.UNCOVER)
            if hidden or leads:
                return depart(world, route.first or self._likeliest(leads))
        return None

    def revisit(self) -> Action | None:
        return head_for(self._world, lambda place: place.seen < self.outdated)

    def demote(self, action: Action, effect: Effect) -> str:
        """Lower the standing of what a search has just tried, and say so."""
        command = action.command
        if action.use is Use.UNCOVER:
            if effect.changed or command in covers(self._world, self._world.here):
                self._world.verbs.note(action.use, command, effect.changed)
            return ""
        self._misses.update(command.kinds)
        return f"Search elsewhere before more like '{command.text}'."

    def _leads(self, place: Place) -> list[Command]:
        world = self._world
        return [
            command
            for command in world.verbs.among(Use.TRAVEL, place.commands)
            if not world.leads_to(place, command) and command not in world.barred
        ]

    def _likeliest(self, leads: list[Command]) -> Command:
        """The lead with the best chance, for each step spent, of holding the thing."""
        world = self._world
        sizes = Counter(sorted(map(kind_of, world.destinations)))
        likely = self._questions.rank("place", sizes)
        covered = {command.kinds for command in world.verbs.among(Use.UNCOVER, world.played)}
        odds: dict[tuple[str, ...], float] = {
            (kind,): (likely[kind] + EVEN / len(sizes)) ** 0.5
            * MISS ** self._misses[kind]
            / (size * (1 + ((kind,) in covered)))
            for kind, size in sizes.items()
        }
        return max(leads, key=lambda lead: odds.get(lead.kinds, 0.0))
