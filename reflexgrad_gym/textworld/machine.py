"""The Z-machine that runs a story file, and what may be typed into it."""

import re
import threading
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reflexgrad_gym.errors import UsageError

LONGEST_COMMAND = 120
"""Inform's input buffer: it would cut a longer command, and run what is left."""

ONE_AT_A_TIME = "You can only do one thing at a time."

_UNREADABLE = re.compile(r'[^ -~]|[\\\[\]*"]')
_CHAINED = re.compile(r"[.,]|(?<!\S)then(?!\S)")
# The parser reads only the first nine letters of a word, hence the stems.
_OUT_OF_GAME = re.compile(
    r"(?:save|restore|restart|quit|q|undo|oops|o|again|g|script|noscript|unscript|notify|verify"
    r"|brief|verbose|short|normal|long|restrict +commands|(?:en|dis)able +print)(?!\S)"
    r"|transcrip|superbrie|print_st|tw-"
)
_BANNER = re.compile(r"\A[\s_|\\/$>]*")
_TRACE = re.compile(r"\[([^]]+)\]\n?")
_PROMPT = re.compile(r"\n(?:>|Would you like to RESTART.*\s*>?).*\s*\Z")
_GAP = re.compile(r"\n\n\s+")
_SUCCEEDED = " - succeeded"

MachineState = tuple[Any, ...]
"""A snapshot of the machine. It never changes."""


class Response(NamedTuple):
    """`events` are the actions that succeeded; `inner_events`, those that others set off."""

    text: str
    events: list[str]
    inner_events: list[str]
    machine: MachineState


def reason_to_refuse(command: str) -> str | None:
    """Why a lower-case command must not reach the machine, if it must not."""
    if len(command) > LONGEST_COMMAND or _UNREADABLE.search(command):
        return "I didn't understand that sentence."
    if _CHAINED.search(command):
        return ONE_AT_A_TIME
    if _OUT_OF_GAME.match(command):
        return "That is not a command in this game."
    return None


class ZMachine:
    """One interpreter, shared by every env and fork on its story: each brings its own state."""

    def __init__(self, story: Path) -> None:
        from jericho import FrotzEnv, UnsupportedGameWarning

        _check_story(story)
        with warnings.catch_warnings(action="ignore", category=UnsupportedGameWarning):
            self._frotz = FrotzEnv(str(story), seed=1)
        self._lock = threading.Lock()
        self.opening = _BANNER.sub("", _tidy(self._frotz.reset()[0]))
        self._frotz.step("tw-trace-actions")
        self.start: MachineState = self._frotz.get_state()
        self._loaded = self.start

    def send(self, state: MachineState, command: str) -> Response:
        with self._lock:
            if state is not self._loaded:
                self._frotz.set_state(state)
            self._loaded = ()  # An interrupt must not leave an old name on a new state.
            output = self._frotz.step(command)[0]
            state = self._loaded = self._frotz.get_state()
        events, inner_events = [], []
        for line in _TRACE.findall(output):
            if line.endswith(_SUCCEEDED):
                event = line.removesuffix(_SUCCEEDED).lower()
                if event.startswith("("):
                    inner_events.append(event.partition(" ")[2])
                else:
                    events.append(event)
        return Response(_tidy(output), events, inner_events, state)


def _check_story(story: Path) -> None:
    """The interpreter would end the whole process on a bad file."""
    data = story.read_bytes()
    length, checksum = int.from_bytes(data[26:28]) * 8, int.from_bytes(data[28:30])
    if data[:1] != b"\x08" or not 64 < length <= len(data):
        raise UsageError(f"{story} is not a .z8 story file, or is cut short.")
    if np.frombuffer(data, np.uint8)[64:length].sum(dtype=np.uint16) != checksum:
        raise UsageError(f"{story} is damaged: its checksum is wrong.")


def _tidy(output: str) -> str:
    return _GAP.sub("\n\n", _PROMPT.sub("", _TRACE.sub("", output))).strip()
