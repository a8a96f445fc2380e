"""Looking for what has not been seen: uncover what is here, then visit the likeliest new place."""

from collections import Counter
from math import exp

from reflexgrad_agents.grounded.advisor import Advisor
from reflexgrad_agents.grounded.language import Command, kind_of, mentions, words
from reflexgrad_agents.grounded.ledger import Effect, Ledger, Place

TRUST = 0.3
"""The model's sense of where things are is too sure of itself, so its log-odds are scaled."""
EVEN = 0.3
"""An even chance for every kind of place is added with this weight, so that none is ruled out."""
DOUBT = 0.9
"""What is left of a kind of place's chance each time that one is searched in vain."""
PATIENCE = 12
"""After so many steps, a verb that has never been on offer is no way to uncover things."""


class Search:
    def __init__(self, task: str, ledger: Ledger, advisor: Advisor) -> None:
        self._task, self._ledger, self._advisor = task, ledger, advisor
        self._misses: Counter[str] = Counter()
        self._duds: set[str] = set()
        self._proven: str | None = None
        self._trial: str | None = None
        self._word: str | None = None

    @property
    def awaited(self) -> str | None:
        """The word of the task that is being looked for, until a thing of that name is seen."""
        seen = any(self._word in words(kind) for kind in self._ledger.kinds)
        return None if seen else self._word

    def aim(self) -> str | None:
        """Choose a word to look for. It matters only where places can be told apart by name."""
        if self.awaited is None and self._ledger.destinations:
            things = mentions(self._task, self._ledger.kinds).values()
            known = words(" ".join([*things, *self._ledger.grammar.slots]))
            unknown = [word for word in words(self._task) if word not in known and len(word) > 1]
            # The full stop tells a noun from a word that only leads up to it.
            answers = {f"{word}.": word for word in unknown}
            self._word = answers.get(self._advisor.best("object", answers, task=self._task) or "")
        return self.awaited

    def next(self, thing: str | None) -> Command | None:
        """The next step in a search for `thing`, or None once nothing is left to search."""
        ledger = self._ledger
        if covers := self.covers(ledger.here):
            return covers[0]
        for route in ledger.routes():
            if leads := self._leads(route.place):
                return route.first or self._likeliest(leads, thing)
            if self.covers(route.place):
                return route.first
        return None

    def covers(self, place: Place) -> list[Command]:
        """Untried commands that may lay something bare at a place."""
        ledger = self._ledger
        untried = [
            command
            for command in place.commands
            if len(command.names) == 1 and command not in ledger.played
        ]
        verb = self._proven or self._uncovering_verb()
        return [command for command in untried if command.verb == verb]

    def confirm(self, effect: Effect) -> None:
        """Keep to the verb on trial, once it has changed what is on offer."""
        if effect.changed and not self._proven and effect.command.verb == self._trial:
            self._proven = self._trial

    def demote(self, effect: Effect) -> str | None:
        """Lower the standing of a search step that found nothing wanted, and say so."""
        command = effect.command
        if self._ledger.travels(command) and command.names:
            self._misses.update(command.kinds)
            return f"Rank {' '.join(command.kinds)} lower as a place to search."
        if command.verb == self._trial and not self._proven:
            self._duds.add(command.verb)
            return f"Do not search with '{command.verb}'."
        return None

    def _uncovering_verb(self) -> str | None:
        ledger = self._ledger
        verbs = [
            verb
            for verb, slots in ledger.grammar.slots.items()
            if len(slots) == 1 and not ledger.travels_by(verb)
        ]
        unfit = set(self._duds)
        if self._duds or ledger.played.total() >= PATIENCE:
            unfit |= set(verbs) - {command.verb for command in ledger.ever_offered}
        ranked = self._advisor.weigh("uncover", verbs)
        self._trial = next((verb for verb in ranked if verb not in unfit), None)
        return self._trial

    def _leads(self, place: Place) -> list[Command]:
        """Commands that may go somewhere new. An untried phrase without names may be an exit."""
        ledger = self._ledger
        return [
            command
            for command in place.commands
            if ledger.leads_to(place, command) is None
            and not any(name in ledger.where for name in command.names)
            and (
                ledger.travels(command)
                or (not command.names and " " in command.text and command not in ledger.played)
            )
        ]

    def _likeliest(self, leads: list[Command], thing: str | None) -> Command:
        if any(lead.names for lead in leads):
            odds = self._odds(thing)
            return max(leads, key=lambda lead: odds.get(lead.kinds, 0.0))
        told = words(self._task)
        return max(leads, key=lambda lead: lead.text.rpartition(" ")[2].lower() in told)

    def _odds(self, thing: str | None) -> dict[tuple[str, ...], float]:
        """For each kind of place, the chance per step spent that one of them holds the thing."""
        ledger = self._ledger
        sizes = Counter(sorted(map(kind_of, ledger.destinations)))
        likely = self._advisor.contrast("place", sizes, thing)
        roomy = self._advisor.contrast("crowded", sizes, "things")
        sense = {kind: exp(TRUST * (likely[kind] + roomy[kind])) for kind in sizes}
        total = sum(sense.values()) or 1.0  # Among thousands of kinds, all can round to nothing.
        covered = {command.kinds for command in ledger.played if command.verb == self._proven}
        return {
            (kind,): (sense[kind] / total + EVEN / len(sizes))
            * DOUBT ** self._misses[kind]
            / (size * (2 if (kind,) in covered else 1))
            for kind, size in sizes.items()
        }
