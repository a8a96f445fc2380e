"""Winning commands from any state, by greedy best-first search with the FF heuristic.

TextWorld's own policy is a patched walkthrough, which some games lack and some detours lose.
"""

from collections import defaultdict
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple

from reflexgrad_gym.textworld.rules import Fact, Facts, GroundAction, InformRules

MOST_STATES = 20_000


class Quest(NamedTuple):
    """Each of `wins` completes it for good; until then, each of `fails` loses the game."""

    wins: tuple[Facts, ...]
    fails: tuple[Facts, ...]
    required: bool


Quests = tuple[Quest, ...]


def still_open(quests: Quests, facts: Facts) -> Quests:
    return tuple(quest for quest in quests if not any(win <= facts for win in quest.wins))


def _lost(quests: Quests, facts: Facts) -> bool:
    return any(fail <= facts for quest in quests for fail in quest.fails)


class QuestPlanner:
    """Plans with `actions` alone. `plan` remembers its latest answers."""

    def __init__(self, actions: list[GroundAction]) -> None:
        self._actions = actions
        self._needed_by: dict[Fact, list[int]] = defaultdict(list)
        for index, action in enumerate(actions):
            for fact in action.needs:
                self._needed_by[fact].append(index)
        self._need_counts = [len(action.needs) for action in actions]
        self._adds = [sorted(action.adds) for action in actions]
        # The searches from one step and from the next pass through many of the same states.
        self._relaxed_plan = lru_cache(maxsize=256)(self._relax)
        self.plan = lru_cache(maxsize=256)(self._search)

    def __reduce__(self) -> tuple[Any, ...]:
        return QuestPlanner, (self._actions,)

    def without(self, command: str, facts: Facts) -> "QuestPlanner":
        """A planner that never does what `command` would do where `facts` hold."""
        return QuestPlanner(
            [a for a in self._actions if not (a.command == command and a.needs <= facts)]
        )

    def _search(self, facts: Facts, quests: Quests) -> list[str] | None:
        if _lost(quests, facts):
            return None
        order = count()
        frontier: list[tuple[int, int, Facts, Quests, list[str]]]
        frontier = [(0, next(order), facts, quests, [])]
        seen = {(facts, quests)}
        while frontier and len(seen) < MOST_STATES:
            *_, facts, quests, commands = heappop(frontier)
            if not any(quest.required for quest in quests):
                return commands
            relaxed = self._relaxed_plan(facts, quests)
            if relaxed is None:
                continue
            for action in self._actions:
                if not action.needs <= facts:
                    continue
                after = action.apply(facts)
                state = after, still_open(quests, after)
                if state in seen or _lost(quests, after):
                    continue
                seen.add(state)
                # To save time, a state is ranked by its parent's relaxed plan.
                estimate = len(relaxed) + (-1 if action in relaxed else 1)
                heappush(frontier, (estimate, next(order), *state, [*commands, action.command]))
        return None

    def _relax(self, facts: Facts, quests: Quests) -> set[GroundAction] | None:
        """The actions that would win if none removed a fact, or None if not even those could."""
        achievers = self._first_achievers(facts)
        plan: set[GroundAction] = set()
        for quest in quests:
            if quest.required:
                ways = [_achieving(it, achievers) for it in quest.wins if it <= achievers.keys()]
                if not ways:
                    return None
                plan |= min(ways, key=len)
        return plan

    def _first_achievers(self, facts: Facts) -> dict[Fact, GroundAction | None]:
        queue, missing = sorted(facts), self._need_counts.copy()
        achievers: dict[Fact, GroundAction | None] = dict.fromkeys(queue)
        for fact in queue:  # It grows as facts are reached.
            for index in self._needed_by.get(fact, ()):
                missing[index] -= 1
                for added in () if missing[index] else self._adds[index]:
                    if added not in achievers:
                        achievers[added] = self._actions[index]
                        queue.append(added)
        return achievers


def reachable_actions(rules: InformRules, start: Facts) -> list[GroundAction]:
    """Those that could ever help, if no action removed a fact."""
    reachable, size = set(start), 0
    while size < len(reachable):
        size = len(reachable)
        actions = [action for action in rules.actions(reachable) if action.adds]
        reachable.update(*(action.adds for action in actions))
    return _strictest(actions)


def _strictest(actions: list[GroundAction]) -> list[GroundAction]:
    """The rules offer `prepare meal` with a part of the ingredients too, but the game refuses."""
    alike = defaultdict(list)
    for action in actions:
        alike[action.command].append(action.needs)
    return [it for it in actions if not any(it.needs < needs for needs in alike[it.command])]


def _achieving(goal: Facts, achievers: dict[Fact, GroundAction | None]) -> set[GroundAction]:
    actions, wanted = set(), list(goal)
    while wanted:
        action = achievers[wanted.pop()]
        if action and action not in actions:
            actions.add(action)
            wanted += action.needs
    return actions
