"""The fault that closes one way to the goal, and the search for another."""

from contextlib import suppress
from functools import partial
from heapq import heappop, heappush
from itertools import count

from reflexgrad_gym.faults.base import Fault
from reflexgrad_gym.faults.commands import Attempt
from reflexgrad_gym.snapshot import Plan, Snapshot, solution_of

MOST_DETOUR_STATES = 60
FEW_COMMANDS = 6


class DeadEnd(Fault):
    """The first helpful command that the game can be won without is refused for good."""

    name = "dead-end"
    needs = "a list of commands, and a second way to win"

    def interfere(self, before: Snapshot, command: str, after: Snapshot) -> Snapshot:
        if self.fired and self._closed.is_repeated_by(before, command):
            return before.with_reply(self.wording(command), refused=True)
        if self.fired or not after.is_closer_than(before):
            return after
        closed = Attempt.of(before, command)
        around = _without(closed, before)
        if around is None:
            return after
        self._closed: Attempt = closed
        self.fire(after.distance, oracle_steps=max(1, around.distance - after.distance))
        return around.with_reply(self.wording(command), refused=True)


def _without(closed: Attempt, now: Snapshot) -> Snapshot | None:
    """The same moment, planning around `closed` from here on. None if there is no way around."""
    game = now.game.fork()
    with suppress(NotImplementedError):
        around = Snapshot(game, now.result)
        return around if game.avoid(closed.command) and around.winnable else None
    if (plan := _detour(closed, now)) is None:
        return None
    around = Snapshot(game, now.result, partial(_best_known_plan, closed))
    around.plan = plan
    return around


def _best_known_plan(closed: Attempt, now: Snapshot) -> Plan | None:
    """A search that gives up is no proof that the game is lost."""
    return _detour(closed, Snapshot(now.game, now.result)) or solution_of(now)


def _detour(closed: Attempt, start: Snapshot) -> Plan | None:
    """Best-first search for a state from which the game's own solution does without `closed`."""
    verb, order, seen = closed.command.split()[:1], count(), set()
    queue: list[tuple[int, int, int, Plan, Snapshot]] = [(0, 0, 0, (), start)]
    for _ in range(MOST_DETOUR_STATES):
        if not queue:
            break
        _, _, others, path, before = heappop(queue)
        now = before.after(path[-1]) if path else before
        if path and (now.refused or closed.is_repeated_by(before, path[-1])):
            continue
        if now.plan is None or (key := (now.plan, now.obs["commands"])) in seen:
            continue
        seen.add(key)
        if _wins_without(closed, now):
            return path + now.plan
        # Another way mostly goes on with the same verb. Other commands wait, and come once a path.
        for command in () if now.over else now.obs["commands"]:
            is_other = command != now.plan[0] and command.split()[:1] != verb
            if (total := others + is_other) <= 1 or len(now.obs["commands"]) <= FEW_COMMANDS:
                estimate = len(path) + len(now.plan) + 4 * total
                heappush(queue, (estimate, next(order), total, (*path, command), now))
    return None


def _wins_without(closed: Attempt, now: Snapshot) -> bool:
    for command in now.plan or ():
        if closed.is_repeated_by(now, command):
            return False
        if (now := now.after(command)).over:
            break
    return now.won
