"""Faults in the opening: `wrong-start` and `false-hint`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from random import Random

from reflexgrad_gym.faults.base import Fault
from reflexgrad_gym.snapshot import Snapshot

LONGEST_WRONG_START = 4
MOST_WALKS = 20
MOST_TRIES_A_STEP = 12

Walk = list[tuple[str, Snapshot]]
Play = Callable[[Snapshot, str], Snapshot]


class WrongStart(Fault):
    """The episode opens after a few commands that leave the win farther away, and shows them.

    They do not count towards the step limit.
    """

    name = "wrong-start"
    needs = "a list of commands, some of which leave the win farther away"

    def begin(self, opening: Snapshot) -> Snapshot:
        rng, chosen, play = self.random("walk"), Walk(), cache(Snapshot.after)
        for _ in range(MOST_WALKS if opening.winnable else 0):
            walk = _walk(opening, rng.randint(2, LONGEST_WRONG_START), rng, play)
            if walk and opening.is_closer_than(walk[-1][1]):
                chosen = walk
                if len(walk) > 1:
                    break
        if not chosen:
            return opening
        now = chosen[-1][1]
        self.fire(opening.distance - 1, oracle_steps=now.distance - opening.distance + 1)
        shown = [f"> {command}\n{after.obs['text']}" for command, after in chosen]
        return now.with_reply("\n\n".join([opening.obs["text"], *shown]))


def _walk(opening: Snapshot, length: int, rng: Random, play: Play) -> Walk:
    """Commands that never help and leave the game winnable: harmful ones, where any are found."""
    walk, now = Walk(), opening
    while len(walk) < length:
        tried = _interleave_verbs(_shuffled(now.obs["commands"], rng))[:MOST_TRIES_A_STEP]
        chosen = None
        for command, after in _unhelpful(now, tried, play):
            if now.is_closer_than(after):
                chosen = command, after
                break
            # Harm often takes two commands, the first of which only makes the second possible.
            if not chosen and _changes_state(walk, now, command, play):
                chosen = command, after
        if not chosen:
            break
        walk.append(chosen)
        now = chosen[1]
    return walk


def _changes_state(walk: Walk, now: Snapshot, command: str, play: Play) -> bool:
    """Whether a command changes the game, and not just back to how it was earlier in the walk."""
    after = play(now, command)
    if after.obs["commands"] == now.obs["commands"]:
        return play(after, command).refused
    return all(after.obs["commands"] != earlier.obs["commands"] for _, earlier in walk)


def _interleave_verbs(commands: list[str]) -> list[str]:
    """So that a few tries are not all spent on the verb with the most commands."""
    turns: defaultdict[str, Iterator[int]] = defaultdict(count)
    return sorted(commands, key=lambda command: next(turns[_verb(command)]))


def _verb(command: str) -> str:
    return command.partition(" ")[0]


class FalseHint(Fault):
    """The opening ends with advice to start with a command that is on offer and leads nowhere.

    Where it can, the advice uses the verb of a command that does help.
    """

    name = "false-hint"
    needs = "a list of commands, some of which do not help"

    def begin(self, opening: Snapshot) -> Snapshot:
        if not opening.winnable:
            return opening
        commands = _shuffled(opening.obs["commands"], self.random("hint"))
        helpful = next((it for it in commands if opening.after(it).is_closer_than(opening)), "")
        commands.sort(key=lambda it: _verb(it) != _verb(helpful))
        idle = None
        for command, after in _unhelpful(opening, commands):
            added = set(after.obs["commands"]).difference(opening.obs["commands"])
            if after.obs["commands"] == opening.obs["commands"]:
                idle = idle or command
            elif not any(after.after(it).is_closer_than(opening) for it in sorted(added)):
                return self._hinting(command, opening)
        return self._hinting(idle, opening) if idle else opening

    def _hinting(self, command: str, opening: Snapshot) -> Snapshot:
        self.fire(opening.distance - 1, oracle_steps=1)
        return opening.with_reply(f"{opening.obs['text']}\n\n{self.wording(command)}")


def _unhelpful(
    now: Snapshot, commands: list[str], play: Play = Snapshot.after
) -> Iterator[tuple[str, Snapshot]]:
    """Those that the game carries out, and that leave the win no closer but still possible."""
    for command in commands:
        after = play(now, command)
        if not (after.refused or after.over) and after.winnable and not after.is_closer_than(now):
            yield command, after


def _shuffled(commands: tuple[str, ...], rng: Random) -> list[str]:
    return rng.sample(commands, len(commands))
