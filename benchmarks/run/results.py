"""What a command achieved: its run folder, totals, and why it ended."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.text import Text

from reflexgrad_benchmarks.records import Episode, Manifest
from reflexgrad_benchmarks.run.display import table
from reflexgrad_benchmarks.run.folder import Run
from reflexgrad_benchmarks.run.ledger import Spent
from reflexgrad_benchmarks.run.summary import Totals, describe, own_temperature_note
from reflexgrad_benchmarks.text import amount, count, dollars, plain


class Results(Run):
    """A run folder, with totals of the episodes that were asked for. Printing it gives a table."""

    def __init__(self, path: Path, asked: Manifest) -> None:
        super().__init__(path)
        self.asked = asked
        self.totals = {
            (label, steps): Totals() for label in asked.agents for steps in asked.max_steps
        }
        """By label and step limit."""
        self.overall = Totals()
        self.planned = len(self.totals) * len(asked.games) * len(asked.seeds)
        self.broken = 0
        self.last_error: str | None = None
        self.stopped: str | None = None
        """Why the run ended early, if it did."""
        self.failed = False
        self.interrupted = False
        self.spent = Spent()

    @property
    def complete(self) -> bool:
        return self.overall.episodes == self.planned

    def success_rate(self, label: str, max_steps: int | None = None) -> float:
        """From 0 to 1, at the largest step limit unless one is given."""
        return self.totals[label, max_steps or max(self.asked.max_steps)].success_rate

    def add(self, episode: Episode) -> None:
        self.totals[episode.agent, episode.max_steps].add(episode)
        self.overall.add(episode)

    def __rich__(self) -> RenderableType:
        title = Text(plain(describe(self.asked)), style="bold")
        return Group(title, self._table(), *(Text(plain(note)) for note in self._notes()))

    def __str__(self) -> str:
        console = Console(color_system=None, width=120)
        with console.capture() as capture:
            console.print(self)
        return capture.get().rstrip()

    def _table(self) -> RenderableType:
        retried = any(row.won_in_any_trial > row.won for row in self.totals.values())
        rows = []
        for (label, steps), row in self.totals.items():
            cells = {"agent": f"{label} *" if row.privileged else label}
            if len(self.asked.max_steps) > 1:
                cells["budget"] = str(steps)
            cells["won"] = f"{row.won}/{row.episodes}"
            cells["success"] = f"{row.success_rate:.1%}" if row.episodes else "-"
            if retried:
                cells["any trial"] = f"{row.won_in_any_trial}/{row.episodes}"
            for name, total in (("steps", row.steps), ("calls", row.calls)):
                cells[f"{name}/task"] = f"{total / row.episodes:.1f}" if row.episodes else "-"
            rows.append(cells | {"tokens": amount(row.tokens), "cost": dollars(row.cost)})
        return table(rows)

    def _notes(self) -> Iterator[str]:
        if self.overall.privileged:
            yield "* Privileged: it saw the env itself (its solution, or forks of it)."
        if self.overall.own_temperature:
            yield own_temperature_note(self.overall.own_temperature)
        for (label, _), row in self.totals.items():
            if row.mishaps:
                causes = ", ".join(f"{times} to {cause}" for cause, times in row.mishaps.items())
                yield f"{label} lost {causes}. {row.last_mishap or '':.300}"
        # A role that was given a model is listed even with no calls, which shows a wrong name.
        roles = dict.fromkeys(self.asked.role_models, 0) | self.overall.calls_by_role
        if len(roles) > 1:
            counts = (f"{role} {roles[role]:,}" for role in sorted(roles))
            yield f"Calls by role: {', '.join(counts)}."
        if self.spent.calls:
            spent = self.spent
            yield (
                f"Sent to the model, over all resumes: {count(spent.calls, 'call')}, "
                f"{amount(spent.tokens)} tokens, cost {dollars(spent.cost)}, "
                f"retries {spent.retries:,}."
            )
        if self.broken:
            yield f"{count(self.broken, 'episode')} broken, the last by: {self.last_error:.300}"
        if not self.complete:
            # A fault is told by the error that follows.
            why = f"; {self.stopped}" if self.stopped and not self.failed else ""
            yield f"Unfinished: {self.overall.episodes:,} of {count(self.planned, 'episode')}{why}."
