"""Conjunctive queries over facts, compiled to Python. ALFWorld's and TextWorld's rules use them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, repeat
from operator import itemgetter
from types import CodeType
from typing import Any, NamedTuple

from reflexgrad_gym.files import GameFileError

EQUALS = "=/2"
MAX_ATOMS = 300
MAX_WORK = 200_000
"""Loop turns for one step of a game. The official games need a few hundred."""

Row = tuple[str, ...]
Tick = Callable[[], bool]


class Atom(NamedTuple):
    """A predicate, named with its arity as in `holds/2`, over ids and `?variables`."""

    predicate: str
    terms: Row

    @property
    def is_type(self) -> bool:
        return self.predicate.startswith("type ")

    @property
    def variables(self) -> list[str]:
        return [term for term in self.terms if term[0] == "?"]


class Clause(NamedTuple):
    """Holds where all its atoms do and none of its forbidden clauses can be satisfied."""

    atoms: tuple[Atom, ...] = ()
    forbidden: tuple["Clause", ...] = ()

    def __and__(self, other: "Clause") -> "Clause":
        return Clause(self.atoms + other.atoms, self.forbidden + other.forbidden)

    def __invert__(self) -> "Clause":
        return Clause(forbidden=(self,))

    def all_atoms(self) -> Iterator[Atom]:
        yield from self.atoms
        for clause in self.forbidden:
            yield from clause.all_atoms()

    @property
    def size(self) -> int:
        return 1 + len(self.atoms) + sum(clause.size for clause in self.forbidden)


def has_type(term: str, type_name: str) -> Atom:
    """Types are facts too. The space keeps them apart from any predicate in a file."""
    return Atom(f"type {type_name}", (term,))


class Relation(dict[int, dict[Any, list[Row]]]):
    """The unchanging rows of one predicate, with indexes that are built on first use.

    `relation[0b10][value]` lists the rows whose second place holds `value`.
    """

    __slots__ = ("rows",)

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows = frozenset(rows)

    def __missing__(self, places: int) -> dict[Any, list[Row]]:
        index: dict[Any, list[Row]] = {}
        key = itemgetter(*[place for place in range(places.bit_length()) if places >> place & 1])
        for row in self.rows:
            index.setdefault(key(row), []).append(row)
        self[places] = index
        return index


Facts = dict[str, Relation]
Query = Callable[[Facts, Tick, Row], list[Row]]


def work_limit(turns: int = MAX_WORK) -> Tick:
    """A function to call on each turn of a loop, so that no file can make the engine hang."""
    return chain(repeat(True, turns), iter(_give_up, None)).__next__


def _give_up() -> bool:
    raise GameFileError("its rules or its grammar take too much work to evaluate")


def compile_query(clause: Clause, given: Sequence[str], wanted: Sequence[str]) -> Query:
    """A function from values for `given` to every row of `wanted` that satisfies `clause`.

    The query becomes one list comprehension. Its source holds only names made up here, such as
    `v0` and `c1`: no text of the game enters it.
    """
    if clause.size > MAX_ATOMS:
        raise GameFileError(f"a condition has more than {MAX_ATOMS} parts")
    writer = _Writer()
    steps = " ".join(writer.steps(clause, set(given)))
    source = f"[{writer.row(wanted)} for {writer.row(given)} in (given,) {steps}]"
    constants = {name: text for text, name in writer.names.items()}
    query: Query = eval(_compile(source), {"__builtins__": {}, **constants})
    return query


@lru_cache(maxsize=512)
def _compile(comprehension: str) -> CodeType:
    return compile(f"lambda facts, tick, given: {comprehension}", "<query>", "eval")


class _Writer:
    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def name(self, text: str) -> str:
        return self.names.setdefault(text, f"{'v' if text[0] == '?' else 'c'}{len(self.names)}")

    def row(self, terms: Iterable[str]) -> str:
        return f"({''.join(f'{self.name(term)},' for term in terms)})"

    def steps(self, clause: Clause, bound: set[str]) -> Iterator[str]:
        """`for` and `if` parts: each test comes as soon as its variables have values."""
        atoms = list(clause.atoms)
        own = {variable for atom in atoms for variable in atom.variables}
        forbidden = [
            (part, own.intersection(term for atom in part.all_atoms() for term in atom.terms))
            for part in clause.forbidden
        ]
        while True:
            for atom in [atom for atom in atoms if bound.issuperset(atom.variables)]:
                atoms.remove(atom)
                yield f"if {self.test(atom)}"
            yield from (
                f"if not {self.satisfiable(part, bound)}"
                for part, needs in forbidden
                if needs <= bound
            )
            forbidden = [(part, needs) for part, needs in forbidden if not needs <= bound]
            if not atoms:
                return
            atom = min(atoms, key=lambda atom: self.breadth(atom, bound))
            atoms.remove(atom)
            yield self.loop(atom, bound)
            bound = bound.union(atom.variables)

    def breadth(self, atom: Atom, bound: set[str]) -> tuple[bool, ...]:
        """Loop first over an atom with a known place, and last over a whole type."""
        unanchored = all(term[0] == "?" and term not in bound for term in atom.terms)
        return atom.predicate == EQUALS, atom.is_type, unanchored

    def satisfiable(self, clause: Clause, bound: set[str]) -> str:
        steps = list(self.steps(clause, bound))
        if all(step.startswith("if ") for step in steps):
            return f"({' and '.join(step.removeprefix('if ') for step in steps) or True})"
        return f"[1 for _ in (1,) {' '.join(steps)}]"

    def test(self, atom: Atom) -> str:
        if atom.predicate == EQUALS:
            return " == ".join(map(self.name, atom.terms))
        return f"{self.row(atom.terms)} in facts[{self.name(atom.predicate)}].rows"

    def loop(self, atom: Atom, bound: set[str]) -> str:
        targets, key, places, repeats = [], [], 0, ""
        for place, term in enumerate(atom.terms):
            if term[0] != "?" or term in bound:
                targets.append("_")
                key.append(self.name(term))
                places |= 1 << place
            elif term in atom.terms[:place]:
                targets.append(f"again{place}")
                repeats += f" if again{place} == {self.name(term)}"
            else:
                targets.append(self.name(term))
        rows = f"facts[{self.name(atom.predicate)}]"
        rows += f"[{places}].get(({', '.join(key)}), ())" if key else ".rows"
        return f"for {', '.join(targets)}, in {rows} if tick(){repeats}"
