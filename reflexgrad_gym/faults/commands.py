"""Faults that strike one command: `refusal` and `false-success`."""

import re
from typing import NamedTuple

from reflexgrad_gym.faults.base import Fault
from reflexgrad_gym.snapshot import Snapshot

MOST_REFUSALS = 3


class Attempt(NamedTuple):
    """A command with the first sentence of its reply: `go east` is another action in each room."""

    command: str
    first_sentence: str

    @classmethod
    def of(cls, before: Snapshot, command: str) -> "Attempt":
        """Played on a fork, whose random draws are fixed: a game may vary its wording."""
        reply = before.after(command).obs["text"].strip()
        return cls(command.strip(), re.split(r"\n|\. ", reply, maxsplit=1)[0])

    def is_repeated_by(self, before: Snapshot, command: str) -> bool:
        """A parser may take other words for the same action. Those are not among the commands."""
        offered = before.obs["commands"]
        maybe = command.strip() == self.command or (offered and command.strip() not in offered)
        return bool(maybe) and Attempt.of(before, command).first_sentence == self.first_sentence


class _OnNeededCommand(Fault):
    """Strikes the first command that brings the win within a seeded number of steps.

    Every route to a win passes that threshold. Walking is spared where the game can tell it apart.
    """

    needs = "a solution from any state"

    def begin(self, opening: Snapshot) -> Snapshot:
        self._threshold = self.draw_distance(1, opening.distance)
        return opening

    def strikes(self, before: Snapshot, command: str, after: Snapshot) -> bool:
        if self.fired or not after.is_closer_than(before):
            return False
        return after.won or (after.distance <= self._threshold and not self.env.is_walking(command))


class Refusal(_OnNeededCommand):
    """A command that the solution needs is refused once to three times, then works."""

    name = "refusal"

    def begin(self, opening: Snapshot) -> Snapshot:
        self._left = self.random("times").randint(1, MOST_REFUSALS)
        return super().begin(opening)

    def interfere(self, before: Snapshot, command: str, after: Snapshot) -> Snapshot:
        if self.strikes(before, command, after):
            self._refused = Attempt.of(before, command)
            self.fire(after.distance, oracle_steps=self._left)
        if self.fired and self._left and self._refused.is_repeated_by(before, command):
            self._left -= 1
            return before.with_reply(self.wording(command), refused=True)
        return after


class FalseSuccess(_OnNeededCommand):
    """A command that the solution needs gets its usual reply once, and changes nothing."""

    name = "false-success"
    needs = "a solution from any state, of two commands or more"

    def strikes(self, before: Snapshot, command: str, after: Snapshot) -> bool:
        """A reply that announces the win would give the fault away: strike one command sooner."""
        if not self.env.announces_win or after.distance > 1:
            return super().strikes(before, command, after)
        return not (self.fired or after.won) and after.is_closer_than(before)

    def interfere(self, before: Snapshot, command: str, after: Snapshot) -> Snapshot:
        if not self.strikes(before, command, after):
            return after
        self.fire(after.distance, oracle_steps=1)
        return before.with_reply(after.obs["text"])
