"""The report in three answers: is it better, at what cost, and why did it fail?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.comparisons import BETTER, TOO_FEW, UNCLEAR, WORSE, Contrast
from reflexgrad_benchmarks.analysis.cost import dollars, mean_calls, mean_usage
from reflexgrad_benchmarks.analysis.failures import causes
from reflexgrad_benchmarks.text import count

MOST_NAMES = 4


class Answer(NamedTuple):
    question: str
    short: str
    detail: str


def answers(focus: Arm, contrasts: Sequence[Contrast]) -> list[Answer]:
    mine = [contrast for contrast in contrasts if contrast.plus[0] is focus]
    rivals = [contrast.minus[0] for contrast in mine]
    return [
        Answer(f"Is {focus.label} better?", _standing(focus, mine), " ".join(_merits(focus, mine))),
        Answer("At what cost?", _calls(focus), " ".join(_costs(focus, rivals))),
        _failure(focus),
    ]


def _standing(focus: Arm, contrasts: Sequence[Contrast]) -> str:
    if not contrasts:
        return "Nothing to compare it with"
    verdicts = [contrast.verdict for contrast in contrasts]
    better, worse = verdicts.count(BETTER), verdicts.count(WORSE)
    if not (better or worse):
        text = UNCLEAR if UNCLEAR in verdicts else f"{TOO_FEW} to tell"
    elif better and worse:
        text = f"better than {better}, worse than {worse}"
    else:
        only = contrasts[0].minus[0].name
        whom = only if len(verdicts) == 1 else f"{better or worse} of {len(verdicts)} others"
        text = f"{BETTER if better else WORSE} than {whom}"
    if focus.unfinished or any(contrast.minus[0].unfinished for contrast in contrasts):
        text += " so far"
    return text[0].upper() + text[1:]


def _merits(focus: Arm, contrasts: Sequence[Contrast]) -> Iterator[str]:
    value, low, high = (100 * figure for figure in focus.rate)
    tasks = count(len(focus.wins), "task")
    yield f"It wins {value:.1f}% of {tasks} (95% interval: {low:.1f} to {high:.1f})."
    if "privileged" in focus.name.marks:
        yield "It is privileged: it saw more of the env than its observations."
    openings = {
        BETTER: "Better than",
        WORSE: "Worse than",
        UNCLEAR: "No clear difference from",
        TOO_FEW: "On so few tasks, no result could tell it from",
    }
    closest_first = sorted(contrasts, key=lambda contrast: abs(contrast.test.difference.value))
    for verdict, opening in openings.items():
        names = [
            f"{contrast.minus[0].name} ({100 * contrast.test.difference.value:+z.1f})"
            for contrast in closest_first
            if contrast.verdict == verdict
        ]
        if len(names) > MOST_NAMES:
            names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1} more"]
        if names:
            yield f"{opening} {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}."


def _calls(focus: Arm) -> str:
    return (
        f"{calls:.1f} calls a task"
        if (calls := mean_calls(focus))
        else "No calls to the run's model"
    )


def _costs(focus: Arm, rivals: Sequence[Arm]) -> Iterator[str]:
    if not mean_calls(focus):
        yield "Any model of its own was not metered." if focus.is_users_own else "It costs nothing."
        return
    if paying := [rival for rival in rivals if mean_calls(rival)]:
        best = max(paying, key=lambda rival: rival.rate.value)
        which = ", the best of the others that call a model" if len(paying) > 1 else ""
        yield f"Against {mean_calls(best):.1f} for {best.name}{which}."
    tokens_in, tokens_out = (mean_usage(focus, f) for f in ("input_tokens", "output_tokens"))
    retried = any(len(episode.trials) > 1 for episode in focus.episodes.values())
    task = "Over all its trials, a task" if retried else "A task"
    if tokens_in is None or tokens_out is None:
        yield "Its tokens are unknown."
    else:
        yield f"{task} takes {tokens_in:,.0f} tokens in and {tokens_out:,.0f} out."
    cost = mean_usage(focus, "cost")
    yield "Its price is unknown." if cost is None else f"That costs ${dollars(cost)}."


def _failure(focus: Arm) -> Answer:
    question, counts = "Why did it fail?", causes(focus)
    if not counts:
        return Answer(question, "It lost no episode", "")
    (cause, most), *others = counts.most_common(3)
    detail = f"That is {most:,} of its {count(counts.total(), 'lost episode')}."
    if others:
        detail += f" Then: {', '.join(f'{name} ({n:,})' for name, n in others)}."
    (lowest, weakest), *rest = sorted((r.value, name) for name, r in focus.category_rates.items())
    if rest and rest[0][0] > lowest:
        detail += f" Its weakest category is {weakest}, at {100 * lowest:.1f}%."
    return Answer(question, cause[0].upper() + cause[1:], detail)
