"""The alfworld package's own engine, made safe to use many times over and from threads."""

import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reflexgrad_gym.alfworld.engine.game import read_sections
from reflexgrad_gym.alfworld.engine.grammar import read_grammar
from reflexgrad_gym.contract import Outcome
from reflexgrad_gym.extras import require
from reflexgrad_gym.files import GameFileError, in_file

# Its parsers and the planner's options are globals.
_LOCK = threading.RLock()
# Each engine maps its own 32 MB copy of a library, which is never freed.
_IDLE_ENGINES: list[Any] = []


@contextmanager
def _stock_call(origin: str) -> Iterator[None]:
    with _LOCK:
        arguments = sys.argv
        try:
            yield
        except GameFileError as error:
            raise in_file(origin, error) from None
        except (Exception, SystemExit) as error:  # Its PDDL reader exits on a mistake.
            raise GameFileError(f"{origin}: the stock engine raised {error!r}.") from error
        finally:
            sys.argv = arguments


def require_stock_engine() -> None:
    require("alfworld", "alfworld", "textworld", "fast_downward")


class StockPlayer:
    """One episode. It borrows an engine until `close`, or until it is garbage."""

    def __init__(self, content: bytes, origin: str, history: tuple[str, ...] = ()) -> None:
        self.content, self.origin = content, origin
        self.history: tuple[str, ...] = ()
        with _LOCK:
            self._engine = _IDLE_ENGINES.pop() if _IDLE_ENGINES else _new_engine()
        self.close = weakref.finalize(self, _IDLE_ENGINES.append, self._engine)
        with _stock_call(origin):
            sections = read_sections(content)
            self.grammar = read_grammar(sections["grammar"])
            self._engine.load(sections)
            state = self._engine.reset()
        self.opening = Outcome(state.feedback, tuple(state.admissible_commands))
        self.actions = list(self._engine.unwrapped._pddl_state._actions)
        for command in history:
            self.play(command)

    def play(self, command: str) -> Outcome:
        with _stock_call(self.origin):
            state, _, _ = self._engine.step(command)
        self.history += (command,)
        commands, refused = tuple(state.admissible_commands), state["_last_action"] is None
        return Outcome(state.feedback, commands, bool(state.won), refused=refused)

    def __reduce__(self) -> tuple[Any, ...]:
        return StockPlayer, (self.content, self.origin, self.history)


def _new_engine() -> Any:
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
    from textworld.envs.pddl import PddlEnv

    return AlfredDemangler(PddlEnv())
