"""The score in a reply."""

import re

from reflexgrad_agents.replies.fields import without_thinking

_NUMBER = r"(?<![\w./-])(\d{1,2}(?:\.\d+)?)(?!\w|[./]\d)"
_SCALE = re.compile(r"\b0\s*(?:-|\u2013|to|and)\s*10\b|(?:\bout of|/)\s*10\b", re.IGNORECASE)
_STEP = re.compile(r"(?<!this )(?<!the )\b(?:step|turn|subgoal)\s*#?\d+", re.IGNORECASE)
_SCORE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        rf"^[ *#|<-]*score[ *:|>-]++[<\[]*{_NUMBER}",
        rf"(?:\b|_)(?:score|rating|progress(?=\"))[ *\"'()]*[:=][\s*\"'`\[<]*{_NUMBER}",
        rf"{_NUMBER}[ *]*§",
        rf"^[ *`\"#]*{_NUMBER}[ *`\".]*$",
        r"\b(?:score[ds]?|rating|rate|gets|give|say|deserves|it's)"
        rf"(?: (?:it|this|the|step|turn|is|of|an?))*[ *]+{_NUMBER}",
        rf"(?:\*\*|\{{){_NUMBER}(?:\*\*|\}})",
        rf"\A[\s*]*(?!1[.)] ){_NUMBER}",
        rf"[:=,][ *]*{_NUMBER}[ *.]*$",
    )
]


def read_score(reply: str) -> int | None:
    """A score from 0 to 10, or None where the reply gives none."""
    # The scale and step numbers are not scores; § marks where an "out of 10" stood.
    text = _SCALE.sub(lambda scale: "" if scale[0][0] == "0" else "§", without_thinking(reply))
    text = _STEP.sub("", text)
    for pattern in _SCORE_PATTERNS:
        if found := pattern.search(text):
            score = float(found[1])
            return int(score) if score <= 10 else None
    return None
