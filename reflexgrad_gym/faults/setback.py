"""The fault that takes progress back."""

from reflexgrad_gym.faults.base import Fault
from reflexgrad_gym.snapshot import Snapshot

MOST_CANDIDATES = 4


class Setback(Fault):
    """As the win comes within a seeded number of steps, an earlier helpful command is undone.

    The game goes on as if that command had never been played and all later ones had, so the agent
    stays where it is. In half of the episodes the reply says what has come undone.
    """

    name = "setback"
    needs = "a solution from any state, of two commands or more"

    def begin(self, opening: Snapshot) -> Snapshot:
        self._threshold = self.draw_distance(0, opening.distance - 1)
        self._played: tuple[str, ...] = ()
        self._helped: tuple[tuple[int, Snapshot], ...] = ()
        return opening

    def interfere(self, before: Snapshot, command: str, after: Snapshot) -> Snapshot:
        if self.fired or after.refused:
            return after
        self._played += (command,)
        if not after.is_closer_than(before):
            return after
        for undone, earlier in self._candidates(after) if after.distance <= self._threshold else ():
            now = _replay(earlier, self._played[undone + 1 :])
            if now and before.is_closer_than(now):
                self.fire(before.distance, oracle_steps=now.distance - before.distance)
                text = now.obs["text"]
                if self.random("announced").random() < 0.5:
                    text = f"{text} {self.wording(self._played[undone])}"
                return now.with_reply(text, now.refused)
        self._helped += ((len(self._played) - 1, before),)
        return after

    def _candidates(self, after: Snapshot) -> list[tuple[int, Snapshot]]:
        """The latest first. Walking is undone only as the last chance to fire."""
        latest_first = self._helped[::-1]
        walks = [it for it in latest_first if self.env.is_walking(self._played[it[0]])]
        others = [it for it in latest_first if not self.env.is_walking(self._played[it[0]])]
        return others[:MOST_CANDIDATES] + (walks[:MOST_CANDIDATES] if after.won else [])


def _replay(now: Snapshot, commands: tuple[str, ...]) -> Snapshot | None:
    """None if the commands end the game."""
    for command in commands:
        if (now := now.after(command)).over:
            return None
    return now
