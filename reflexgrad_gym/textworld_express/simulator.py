"""The calls into TextWorldExpress's jar."""

import json
from typing import Any

from reflexgrad_gym.contract import Outcome
from reflexgrad_gym.java import Jvm, Position, Simulator
from reflexgrad_gym.textworld_express.suite import GAMES, Task

UNKNOWN_COMMAND = "Unknown action: I'm not sure what you mean."
# Commands that are on offer and yet are not carried out.
_REFUSALS = ("You can't move there", "That is already")
# Its Java games share static objects, so making one spoils those made before.
_SHARING_OBJECTS = {"sorting"}

Room = dict[str, Any]
"""A room and all that is in it, as the simulator writes it in JSON."""


class ExpressSimulator(Simulator[Task]):
    most_games = 256

    def gold_path(self, task: Task) -> tuple[list[Room], list[Position[Task]]]:
        """The rooms at the start, if the game has any, and the package's own way to win.

        That way explores, so it is far from the shortest.
        """
        with self._spare_game() as game:
            path = [Position(self, task, "", *_read(self._generate(game, task, gold_path=True)))]
            rooms = self._rooms(game.game())
            for command in self.jvm.strings(game.getGoldActionSequence()):
                path.append(Position(self, task, "", *self._send(game, command), path[-1], command))
        return rooms, path

    def _rooms(self, world: Any) -> list[Room]:
        """The player's room comes first."""
        rooms = [world.agentLocation()] if "agentLocation" in dir(world) else []
        seen = {room.name() for room in rooms}
        trees: list[Room] = []
        for room in rooms:  # It grows as the rooms beyond are found.
            trees.append(tree := json.loads(room.toJSON(), strict=False))
            for side in ("locationNorth", "locationSouth", "locationEast", "locationWest"):
                if (beyond := tree.get(side)) and beyond not in seen:
                    seen.add(beyond)
                    rooms.append(getattr(room, side)())
        self.jvm.release(world, *rooms)
        return trees

    def _launch(self) -> Jvm:
        from textworld_express.constants import JAR_PATH

        jvm = Jvm(JAR_PATH, "-XX:TieredStopAtLevel=1", "-Xmx512m")
        self._interface = jvm.classes.textworldexpress.runtime.PythonInterface
        self._generators: dict[str, Any] = {}
        return jvm

    def _new_game(self) -> Any:
        return self._interface()

    def _begin(self, game: Any, task: Task) -> tuple[str, Outcome, float]:
        outcome, score = _read(self._generate(game, task))
        return game.getTaskDescription(), outcome, score

    def _send(self, game: Any, command: str) -> tuple[Outcome, float]:
        return _read(game.stepJSON(command))

    def _generate(self, game: Any, task: Task, gold_path: bool = False) -> str:
        if task.game in _SHARING_OBJECTS:
            spoilt = [it for it in self._games if it.task.game == task.game]
            self._idle += map(self._games.pop, spoilt)
        # `load` parses the game's data files anew, so all Java games share one generator.
        if task.game not in self._generators:
            if error := game.load(task.game, GAMES[task.game]):
                raise RuntimeError(error)
            self._generators[task.game] = game.gameGenerator()
        getattr(game, "gameGenerator_$eq")(self._generators[task.game])
        return str(game.generateNewGameJSON(task.seed, task.split, gold_path))


SIMULATOR = ExpressSimulator()


def _read(reply: str) -> tuple[Outcome, float]:
    fields = json.loads(reply)
    text, lost = fields["observation"].strip(), fields["taskfailure"]
    commands = tuple(sorted(set(fields["validActions"])))
    won = fields["tasksuccess"] and not lost
    return Outcome(text, commands, won, lost, text.startswith(_REFUSALS)), fields["score"]
