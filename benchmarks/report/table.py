"""Tables as data. A cell has a text for people and unrounded fields for programs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from reflexgrad_benchmarks.analysis.study import Study

Fields = dict[str, str | float | None]
"""A cell's values, keyed by what each adds to the column's name in CSV."""

MARKS = {
    "privileged": ("†", "Privileged: it saw more of the env than its observations."),
    "unfinished": ("‡", "Unfinished: some of its planned episodes are missing."),
}


@dataclass(frozen=True)
class Cell:
    """Such as `Cell("66.7", {"": 200 / 3})` or `Cell("1 to 9", {" low": 1, " high": 9})`."""

    text: str
    fields: Fields

    @property
    def value(self) -> str | float | None:
        return self.fields.get("")

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class AgentCell(Cell):
    """An agent's label, with the keys of its `MARKS` and the viewer's filters for its row."""

    marks: tuple[str, ...]
    episodes: Mapping[str, str] = field(compare=False)


Row = dict[str, Cell | str | int | None]


@dataclass
class Table:
    """Rows keyed by column. A column that is blank in every row is left out, with its note.

    Example:
        >>> Table("wins", "Wins", [{"Agent": "react", "Won": 3, "Cost": None}]).text()
        [['Agent', 'Won'], ['react', '3']]
    """

    name: str
    title: str
    rows: list[Row]
    explanation: str = ""
    column_notes: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[str]:
        named = in_order(self.rows)
        return [name for name in named if any(row.get(name) is not None for row in self.rows)]

    @property
    def note(self) -> str:
        names = [cell for row in self.rows for cell in row.values() if isinstance(cell, AgentCell)]
        used = {mark for name in names for mark in name.marks}
        legend = [" ".join(MARKS[mark]) for mark in MARKS if mark in used]
        notes = [self.column_notes[name] for name in self.columns if name in self.column_notes]
        return " ".join([self.explanation, *notes, *legend]).strip()

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures only."""
        return [
            not any(isinstance(fields_of(row, column).get(""), str) for row in self.rows)
            for column in self.columns
        ]

    def text(self, escape: Callable[[str], str] = str) -> list[list[str]]:
        """The header, then each row."""
        header: Row = {name: name for name in self.columns}
        lines = (map(row.get, self.columns) for row in [header, *self.rows])
        return [[escape("" if cell is None else str(cell)) for cell in line] for line in lines]


@dataclass
class TableMaker:
    """Decorates a function from a study to a table's rows. A string among them joins the note."""

    id: str
    title: str
    explanation: str = ""
    column_notes: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, rows: Callable[..., Iterable[Row | str]]) -> "TableMaker":
        self._rows = rows
        return self

    def make(self, study: Study, *variant: str) -> Table:
        """`variant` is what follows the colon in an id such as `within:15`."""
        items = list(self._rows(study, *variant))
        note = " ".join([self.explanation, *(it for it in items if isinstance(it, str))])
        rows = [it for it in items if not isinstance(it, str)]
        return Table(":".join([self.id, *variant]), self.title, rows, note, self.column_notes)


def fields_of(row: Row, column: str) -> Fields:
    if (cell := row.get(column)) is None:
        return {}
    return cell.fields if isinstance(cell, Cell) else {"": cell}


def in_order(rows: Iterable[Iterable[str]]) -> list[str]:
    """The rows' columns. One that only a later row has follows its neighbour in that row."""
    columns: list[str] = []
    for row in dict.fromkeys(map(tuple, rows)):
        place = 0
        for column in row:
            if column not in columns:
                columns.insert(place, column)
            place = columns.index(column) + 1
    return columns
