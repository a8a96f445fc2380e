"""The results of a run: its folder, its totals, and why it ended."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.text import Text

from reflexgrad_benchmarks.experiment.conditions import Key, planned_keys
from reflexgrad_benchmarks.records import NO_FAULT, Episode, Manifest
from reflexgrad_benchmarks.run.spending import Spent
from reflexgrad_benchmarks.run.store import Run
from reflexgrad_benchmarks.run.summary import Totals, own_temperature_note, quality_note
from reflexgrad_benchmarks.terminal import describe, table
from reflexgrad_benchmarks.text import amount, count, dollars, plain
from reflexgrad_gym.typos import check_names

_HEADINGS = {"model": "model", "max_steps": "budget", "fault": "fault"}
"""The conditions that have rows of their own. Tasks and seeds are summed over."""

RowKey = tuple[str, str | None, int, str]


class Results(Run):
    """A run folder, with totals of the episodes that were asked for. Printing it gives a table.

    `rows` holds `Totals` by label, model, step limit and fault. Of the episodes, this command has
    `played` some and `kept` others; `held` ones have finished, but wait for an earlier one.

    Example:
        results = evaluate("oracle", "stall", faults="setback", limit=8)
        print(results.success_rate("oracle", fault="setback"), results.spent.cost)
    """

    def __init__(self, path: Path, asked: Manifest) -> None:
        super().__init__(path)
        self.asked = asked
        self.planned = self.played = self.kept = self.held = self.broken = 0
        rows: dict[str, dict[RowKey, Totals]] = {label: {} for label in asked.agents}
        for key in planned_keys(asked):
            self.planned += 1
            if _row(key) not in rows[key.agent]:
                rows[key.agent][_row(key)] = Totals()
        self.rows = {key: row for group in rows.values() for key, row in group.items()}
        self.overall = Totals()
        self._by_agent: dict[str, Totals] = defaultdict(Totals)
        self.last_error: str | None = None
        self.traceback: str | None = None
        self.stopped: str | None = None
        """Why the run ended early, if it did."""
        self.failed = False
        self.interrupted = False
        self.abandoned = False
        """Whether an episode was left running in its thread."""
        self.spent = Spent()

    @property
    def complete(self) -> bool:
        return self.overall.episodes == self.planned

    @property
    def totals(self) -> dict[tuple[str, int], Totals]:
        """By label and step limit, with the first model and no fault."""
        return {
            (label, steps): row
            for (label, model, steps, fault), row in self.rows.items()
            if fault == NO_FAULT and model in (None, self.asked.model)
        }

    def success_rate(
        self,
        label: str,
        max_steps: int | None = None,
        *,
        fault: str = NO_FAULT,
        model: str | None = None,
    ) -> float:
        """From 0 to 1. By default, at the largest step limit and with the first model."""
        check_names([label], self.asked.agents, "agent")
        check_names([fault], self.asked.faults, "fault")
        model = (model or self.asked.model) if self.asked.agents[label].uses_model else None
        return self.rows[label, model, max_steps or max(self.asked.max_steps), fault].success_rate

    def add(self, episode: Episode) -> None:
        for totals in (self.rows[_row(episode)], self._by_agent[episode.agent], self.overall):
            totals.add(episode)

    def __rich__(self) -> RenderableType:
        title = Text(plain(describe(self.asked)), style="bold")
        return Group(title, self._table(), *(Text(plain(note)) for note in self._notes()))

    def __str__(self) -> str:
        console = Console(color_system=None, width=120)
        with console.capture() as capture:
            console.print(self)
        return capture.get().rstrip()

    def _table(self) -> RenderableType:
        asked, overall = self.asked, self.overall
        counts = map(len, (asked.models, asked.max_steps, asked.faults))
        varying = [heading for heading, n in zip(_HEADINGS.values(), counts, strict=True) if n > 1]
        rows = []
        for (label, *conditions), row in self.rows.items():
            cells = {"agent": f"{label} *" if row.privileged else label}
            values = dict(zip(_HEADINGS.values(), conditions, strict=True))
            cells |= {heading: str(values[heading] or "-") for heading in varying}
            if "fault" in varying:
                cells["fired"] = "-" if values["fault"] == NO_FAULT else str(row.faults_fired)
            cells["won"] = f"{row.won}/{row.episodes}"
            cells["success"] = _mean(row.won, row, ".1%")
            if overall.won_in_any_trial > overall.won:
                cells["any trial"] = f"{row.won_in_any_trial}/{row.episodes}"
            if overall.episodes and overall.progress is not None:
                cells["progress"] = _mean(row.progress, row, ".2f")
            cells["steps/task"] = _mean(row.steps, row, ".1f")
            cells["calls/task"] = _mean(row.calls, row, ".1f")
            rows.append(cells | {"tokens": amount(row.tokens), "cost": dollars(row.cost)})
        return table(rows)

    def _notes(self) -> Iterator[str]:
        if self.overall.privileged:
            yield "* Privileged: it saw the env itself (its solution, or forks of it)."
        if self.overall.own_temperature:
            yield own_temperature_note(self.overall.own_temperature)
        for label, row in self._by_agent.items():
            yield from _agent_notes(label, row)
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
        yield f"Played {count(self.played, 'episode')}, and kept {self.kept:,} from before."
        if self.broken:
            yield f"{count(self.broken, 'episode')} broken, the last by: {self.last_error:.500}"
        if not self.complete:
            # A fault is told by the error that follows.
            why = f"; {self.stopped}" if self.stopped and not self.failed else ""
            yield f"Unfinished: {self.overall.episodes:,} of {count(self.planned, 'episode')}{why}."
        if self.held:
            yield f"{self.held:,} more are held back until those before them in the plan finish."


def _row(episode: Key | Episode) -> RowKey:
    return episode.agent, episode.model, episode.max_steps, episode.fault


def _mean(total: float | None, row: Totals, style: str) -> str:
    if not row.episodes:
        return "-"
    return "unknown" if total is None else format(total / row.episodes, style)


def _agent_notes(label: str, row: Totals) -> Iterator[str]:
    if row.errors:
        causes = ", ".join(f"{times} to {cause}" for cause, times in row.errors.items())
        yield f"{label} lost {causes}. {row.last_error or '':.300}"
    if row.calls is None:
        yield f"{label} may call a model of its own. To be metered, it can take `client`."
    calls = row.calls_by_role.total()
    if note := quality_note(label, calls, row.unreadable, row.steps_with_list, row.not_on_offer):
        yield note
