"""The calls into ScienceWorld's jar, whose games are made repeatable and kept apart."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

from reflexgrad_gym.contract import Outcome
from reflexgrad_gym.java import Jvm, Simulator

# The simulator keeps its objects in hash sets, by identity. With one hash for all, it lists and
# updates them in the same order on every load.
REPEATABLE = ("-XX:+UnlockExperimentalVMOptions", "-XX:hashCode=2")
UNKNOWN_COMMAND = "No known action matches that input."
_REFUSALS = (UNKNOWN_COMMAND, "Unknown action")
_SEED_MASK = 0x5DEECE66D  # java.util.Random.setSeed applies it.


class ScienceTask(NamedTuple):
    name: str
    variation: int
    simplifications: str


@dataclass
class _Game:
    """A Java game, with its share of the jar's global state while another game has the turn."""

    interface: Any
    simplifications: str = ""
    next_object_id: int = 0
    random_state: int = 0


class ScienceSimulator(Simulator[ScienceTask]):
    """The jar keeps state in globals, which are swapped whenever another game steps."""

    most_games = 32

    def __init__(self) -> None:
        super().__init__()
        self.variations = cache(self._variations)
        self.templates: dict[tuple[str, str], tuple[str, ...]] = {}
        """By name and simplifications, once such a task has started."""
        self.gold_path = lru_cache(maxsize=256)(self._gold_path)

    def _variations(self, name: str, split: str) -> list[int]:
        with self._spare_game() as game:
            getattr(game.interface, "taskStr_$eq")(name)  # All that it needs of a slow `load`.
            numbers = getattr(game.interface, f"getVariations{split.title()}")()
            text = str(numbers)
            self.jvm.release(numbers)
        return [int(number) for number in text.strip("[]").split(",")]

    def _gold_path(self, task: ScienceTask) -> list[str]:
        with self._spare_game() as game:
            self._load(game, task, gold_path=True)
            return self.jvm.strings(game.interface.getGoldActionSequence())

    def _launch(self) -> Jvm:
        from scienceworld.constants import JAR_PATH

        jvm = Jvm(JAR_PATH, *REPEATABLE)
        self._current: _Game | None = None
        self._ids, self._random, self._simplifier = (
            getattr(getattr(jvm.classes, f"{name}$"), "MODULE$")
            for name in (
                "util.UniqueIdentifier",
                "scala.util.Random",
                "main.scala.scienceworld.runtime.SimplifierProcessor",
            )
        )
        return jvm

    def _new_game(self) -> _Game:
        self._save_globals()  # The constructor draws random numbers and makes objects.
        return _Game(self.jvm.classes.scienceworld.runtime.pythonapi.PythonInterface())

    def _begin(self, game: _Game, task: ScienceTask) -> tuple[str, Outcome, float]:
        self._load(game, task, gold_path=False)
        if (kind := (task.name, task.simplifications)) not in self.templates:
            forms = self.jvm.strings(game.interface.getPossibleActions())
            self.templates[kind] = tuple(form.replace("OBJ", "{object}") for form in forms)
        outcome, score = self._send(game, "look around")
        return game.interface.getTaskDescription(), outcome, score

    def _send(self, game: _Game, command: str) -> tuple[Outcome, float]:
        self._restore_globals(game)
        text = game.interface.step(command)
        score = round(100 * game.interface.getScore())
        # It is also "completed" after a fatal mistake.
        lost = score < 0 or (score < 100 and game.interface.getCompleted())
        refused = text.startswith(_REFUSALS)
        return Outcome(text.strip(), won=score == 100, lost=lost, refused=refused), score

    def _load(self, game: _Game, task: ScienceTask, gold_path: bool) -> None:
        self._save_globals()
        if error := game.interface.load(*task, gold_path):
            raise RuntimeError(error)
        self._current = game
        # What "easy" stands for depends on the task.
        game.simplifications = game.interface.getSimplificationsUsed().replace(" ", "")

    def _restore_globals(self, game: _Game) -> None:
        if self._current is not game:
            self._save_globals()
            getattr(self._ids, "count_$eq")(game.next_object_id)
            self._random.setSeed(game.random_state ^ _SEED_MASK)
            self.jvm.release(self._simplifier.parseSimplificationStr(game.simplifications))
            self._current = game

    def _save_globals(self) -> None:
        if (game := self._current) is None:
            return
        game.next_object_id = self._ids.count()
        # A Random shows its state only when serialized: it is the last field, before an end mark.
        io = self.jvm.classes.java.io
        buffer, random = io.ByteArrayOutputStream(), self._random.self()
        stream = io.ObjectOutputStream(buffer)
        stream.writeObject(random)
        game.random_state = int.from_bytes(buffer.toByteArray()[-9:-1])
        self._current = None
        self.jvm.release(buffer, random, stream)


SIMULATOR = ScienceSimulator()
