"""The command in a reply, and the thought before it."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise

from reflexgrad_agents.replies.fields import BULLET, read_field
from reflexgrad_agents.replies.markup import answer_with_fences, without_thinking
from reflexgrad_agents.view import Move

_CODE = re.compile(r"```(?:python3?|py|bash|sh|shell|sql|js|javascript)[ \t]*\n(.*?)```", re.DOTALL)
_ASKED = "command"
_COMMAND = "command|action|act"
_INVENTED = re.compile(
    r"[>#*_ ]*(?:game|observation|obs|environment)(?: \d+)?[*_]*:", re.IGNORECASE
)
_COMMAND_LABEL = re.compile(rf" [*_]*(?:{_COMMAND})[*_]*:", re.IGNORECASE)
_THOUGHT = "thought|think|thinking|reflection|reasoning"
_THOUGHT_LINE = re.compile(rf"[>#*_ -]*(?:{_THOUGHT})(?: \d+)?[*_]*:", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_TERSE = re.compile(r"[a-z]+(?: [\w/'-]+){0,7}")
_SENTENCE = re.compile(r"[A-Z][a-z]*(?: [\w/'-]+)*[.!]?|[\w/'-]+(?: [\w/'-]+)*[.!]")
_PROSE = re.compile(r"[A-Z].* .*[.!?]")
_WRAPPED = re.compile(
    r"""(?:`+([^`]+)`+|\*+([^*]+)\*+|"([^"]+)"|'([^']+)'|[<\[]([\w /'-]+)[>\]]"""
    r"|[“\u2018「]([^”\u2019」]+)[”\u2019」]|<(?:command|action|code|b)>([^<]+)</\w+>)\.?"
)
_MARKED_OPENING = re.compile(r"(`[^`]+`|\*\*[^*]+(?<!:)\*\*)[.,]? ")
_CLAUSE_END = re.compile(r"[.;] | \(| [-\u2013\u2014] |,? (?:and )?then | Game:")
_QUOTED = re.compile(r"[`\"“{]([^`\"“”{}]+)[`\"”}]|\*\*([^*]+)\*\*|>([^<>]+)</")


def read_move(reply: str, offered: Sequence[str] = ()) -> Move:
    """The first command of a reply. It is never swapped for a command that is merely similar."""
    thought = read_thought(reply)
    if not offered and (code := _code(reply)):
        return Move(code, thought)
    offer = _Offer(offered)
    line = _command_line(reply, offer)
    if line in offered:
        return Move(line, thought)
    if marked := _MARKED_OPENING.match(line):
        line = marked[1]
    return Move(offer.command_in(line) or _tidy(line), thought)


def has_command(reply: str, offered: Sequence[str] = ()) -> bool:
    """Whether `read_move` finds a command, on offer or not, rather than a line of prose."""
    command = read_move(reply, offered).command
    if not command or command in offered or read_field(reply, _COMMAND):
        return bool(command)
    lines = without_thinking(reply).splitlines()
    return _Offer(offered).resembles(command) or not any(
        _PROSE.fullmatch(line.strip()) and _tidy(line) == command for line in lines
    )


def read_thought(reply: str) -> str:
    return _COMMAND_LABEL.split(read_field(reply, _THOUGHT), maxsplit=1)[0]


class _Offer:
    """The commands on offer, which tell a command from the words around it."""

    def __init__(self, commands: Sequence[str]) -> None:
        self._by_text = {command.casefold(): command for command in commands}

    @cached_property
    def _shapes(self) -> set[str]:
        return set(_DIGITS.sub("0", "\n".join(self._by_text)).splitlines())

    def find(self, text: str) -> str | None:
        return self._by_text.get(_plain(text).casefold())

    def resembles(self, text: str) -> bool:
        """Whether the text is on offer, or would be with other numbers."""
        return _DIGITS.sub("0", _plain(text).casefold()) in self._shapes

    def command_in(self, line: str) -> str | None:
        """The command that the line opens with, on offer or not, or else the one that it names."""
        if (whole := self.find(line)) or not self._by_text:
            return whole
        clause = _CLAUSE_END.split(line, maxsplit=1)[0]
        if self.resembles(clause) or _TERSE.fullmatch(clause):
            return self.find(clause) or _tidy(clause)
        quoted = ["".join(groups) for groups in _QUOTED.findall(line)]
        # Of several quotations in a sentence, there is no telling which is meant.
        named = quoted[0] if len(quoted) == 1 else read_field(line, _COMMAND)
        return self.find(named) or self.find(line.rpartition(": ")[2])


def _code(reply: str) -> str:
    """A command of several lines, as a fenced block of source or a JSON string gives it."""
    answer = answer_with_fences(reply)
    block = _CODE.search(answer)
    if block and block[1][:1] != ">":
        before, after = answer[: block.start()], answer[block.end() :]
        if not read_field(before, _COMMAND) and not read_field(after, _ASKED):
            return block[1].strip()
    labelled = read_field(reply, _COMMAND)
    return labelled if "\n" in labelled else ""


def _command_line(reply: str, offer: _Offer) -> str:
    def is_marked(line: str) -> bool:
        return line[0] == ">" or offer.resembles(line)

    lines = [line.strip() for line in without_thinking(reply).splitlines()]
    lines = [line for line in lines if line and not _THOUGHT_LINE.match(line)]
    # What follows an invented answer of the game is for a later turn.
    for at, (before, line) in enumerate(pairwise(lines), 1):
        is_command = is_marked(before) or _TERSE.fullmatch(before) or read_field(before, _COMMAND)
        if _INVENTED.match(line) and (is_command or line.startswith("Game:")):
            lines = lines[:at]
            reply = "\n".join(lines)
            break
    if asked := read_field(reply, _ASKED):
        return asked.splitlines()[0]
    first, second, *_ = *lines, "", ""
    is_terse = _TERSE.fullmatch(first) and not read_field(second, _COMMAND)
    if first and (is_terse or (is_marked(first) and not BULLET.match(first))):
        return read_field(first, _COMMAND) or first
    if labelled := read_field(reply, _COMMAND):
        return labelled.splitlines()[0]
    prose = [line for line in lines if not line.endswith(":")]
    bare = (line for line in lines if is_marked(line) or _TERSE.fullmatch(line))
    concluding = (line for line in prose[-1:] if offer.find(offer.command_in(line) or ""))
    return next(chain(bare, concluding, prose), "")


def _unwrapped(text: str) -> str:
    """The text less the prompt marks, bullets, quotes and emphasis around it."""
    text = text.strip().removesuffix("。")
    if (bullet := BULLET.match(text)) and bullet[0].endswith(" "):
        text = text[bullet.end() :]
    text = text.lstrip("> ")
    while wrapped := _WRAPPED.fullmatch(text):
        text = "".join(wrapped.groups("")).strip()
    return text


def _plain(text: str) -> str:
    return " ".join(_unwrapped(text).rstrip(".!").split())


def _tidy(line: str) -> str:
    """A command that is not on offer. Only a plain sentence is lower-cased and unpunctuated."""
    text = _unwrapped(line)
    return _plain(text).lower() if _SENTENCE.fullmatch(text) else text
