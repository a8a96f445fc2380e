"""Reading the scores that a model gives to several options at once: shared by ToT and LATS."""

import re
from collections.abc import Sequence
from statistics import fmean

from reflexgrad_agents.replies import read_score, without_thinking

NO_OPINION = 0.5

# `Score 2:` may stand anywhere. `Option 2:` and `2.` must open a line, as prose has them too.
_NUMBER = r" ?(\d{1,3})(?: score| \([^)\n]{0,200}\))?"
_HEADINGS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        rf"\bscore(?: for| of)?(?: option)?{_NUMBER} ?(?:[:=]|-(?= ?\d))",
        rf"^[ >#|\d.)-]*option{_NUMBER} ?[:=|.)-]",
        rf"^[ >#|-]*{_NUMBER} ?[:|.)](?!\d)",
    )
]
_LEADING_NUMBER = re.compile(r"\s*\d+(?:\.\d+)?\b(?! [a-z])")
_ITEM = r"\d++(?:\.\d+)?(?: ?/ ?10\b)?"
_LIST = re.compile(
    rf"(?:\A|\bscores ?[:=])[\s\[]*+((?:{_ITEM}(?:[\s,;]|and )*+)++)(?=[\].]|\Z|(?<=\n))",
    re.IGNORECASE,
)


def read_values(replies: Sequence[str], options: int) -> list[float]:
    """Each option's mean score over the replies that give it one, from 0 to 1."""
    verdicts = [_read_scores(reply, options) for reply in replies]
    given = ([it[number] for it in verdicts if number in it] for number in range(1, options + 1))
    return [fmean(scores) / 10 if scores else NO_OPINION for scores in given]


def _read_scores(reply: str, options: int) -> dict[int, int]:
    """By option number."""
    text = re.sub(r'[*"]', "", without_thinking(reply)).replace("_", " ")
    return _under_headings(text) or _in_order(text, options)


def _under_headings(text: str) -> dict[int, int]:
    """From the text under the first kind of heading that yields any."""
    scores: dict[int, int] = {}
    for heading in _HEADINGS:
        parts = heading.split(text)
        for number, body in zip(parts[1::2], parts[2::2], strict=True):
            leading = _LEADING_NUMBER.match(body)
            if (score := read_score(leading[0] if leading else body)) is not None:
                scores.setdefault(int(number), score)
        if scores:
            break
    return scores


def _in_order(text: str, options: int) -> dict[int, int]:
    """From a bare list, as in `Scores: 3, 7`, if it has just one score for each option."""
    for found in _LIST.findall(text):
        scores = [read_score(item) for item in re.findall(_ITEM, found)]
        if len(scores) == options and None not in scores:
            return {number: score or 0 for number, score in enumerate(scores, 1)}
    return {}
