"""The report in four answers: who is best, is the focus better, at what cost, why did it fail?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.comparisons import BETTER, TOO_FEW, UNCLEAR, WORSE, Comparison
from reflexgrad_benchmarks.analysis.statistics import mean_of_tasks
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.cells import dollars, name
from reflexgrad_benchmarks.text import count

MOST_NAMES = 4


class Finding(NamedTuple):
    question: str
    short: str
    detail: str


def answers(study: Study, focus: Arm, family: Sequence[Comparison]) -> list[Finding]:
    mine = [comparison for comparison in family if comparison.arms[0] is focus]
    return [
        _best(study, study.by_setup[focus.setup]),
        Finding(f"Is {focus.label} better?", _standing(mine), " ".join(_merits(focus, mine))),
        Finding("At what cost?", _calls(focus.calls), " ".join(_costs(focus, study.rivals(focus)))),
        _failure(focus),
    ]


def _best(study: Study, arms: Sequence[Arm]) -> Finding:
    """By success on the tasks that all played, and by progress where nobody wins."""
    shared = study.shared_tasks(arms[0].setup)
    fair = [arm for arm in arms if not arm.privileged] or arms

    def mean(arm: Arm, measure: str) -> float:
        results = getattr(arm, measure)
        return round(100 * mean_of_tasks({task: results[task] for task in shared or results}), 9)

    measure, words = "wins", "success"
    if all(arm.progress and not mean(arm, "wins") for arm in fair):
        measure, words = "progress", "mean progress, with no win,"
    scores = {arm: mean(arm, measure) for arm in fair}
    top = max(scores.values())
    best = [name(arm).text for arm in fair if scores[arm] == top]
    detail = f"{top:.1f}% {words.rstrip(',')}."
    if shared and any(len(arm.wins) > len(shared) for arm in arms):
        detail = f"{top:.1f}% {words} on the {count(len(shared), 'task')} that all agents played."
    if len(best) > 1:
        detail += f" Level with it: {_listed(best[1:])}."
    if rest := [arm for arm in fair if scores[arm] < top]:
        second = max(rest, key=scores.__getitem__)
        detail += f" Next: {name(second)}, at {scores[second]:.1f}%."
    if left_out := [name(arm).text for arm in arms if arm not in fair]:
        detail += f" Privileged, and not ranked: {_listed(left_out)}."
    short = best[0] if len(best) == 1 else f"{best[0]}, tied with {len(best) - 1} more"
    return Finding("Which agent scores best?", short, detail)


def _standing(comparisons: Sequence[Comparison]) -> str:
    if not comparisons:
        return "Nothing to compare it with"
    verdicts = [comparison.verdict for comparison in comparisons]
    better, worse = verdicts.count(BETTER), verdicts.count(WORSE)
    if not (better or worse):
        text = UNCLEAR if UNCLEAR in verdicts else f"{TOO_FEW} to tell"
    elif better and worse:
        text = f"better than {better}, worse than {worse}"
    else:
        only = name(comparisons[0].arms[1])
        whom = only if len(verdicts) == 1 else f"{better or worse} of {len(verdicts)} others"
        text = f"{BETTER if better else WORSE} than {whom}"
    if any(arm.unfinished for comparison in comparisons for arm in comparison.arms):
        text += " so far"
    return text[0].upper() + text[1:]


def _merits(focus: Arm, comparisons: Sequence[Comparison]) -> Iterator[str]:
    value, low, high = (100 * figure for figure in focus.rate)
    tasks = count(len(focus.wins), "task")
    yield f"It wins {value:.1f}% of {tasks} (95% interval: {low:.1f} to {high:.1f})."
    if focus.privileged:
        yield "It is privileged: it saw more of the env than its observations."
    openings = {
        BETTER: "Better than",
        WORSE: "Worse than",
        UNCLEAR: "No clear difference from",
        TOO_FEW: "On so few tasks, no result could tell it from",
    }
    closest_first = sorted(comparisons, key=lambda each: abs(each.test.difference.value))
    for verdict, opening in openings.items():
        names = [
            f"{name(comparison.arms[1])} ({100 * comparison.test.difference.value:+z.1f})"
            for comparison in closest_first
            if comparison.verdict == verdict
        ]
        if names:
            yield f"{opening} {_listed(names)}."


def _listed(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _calls(calls: float | None) -> str:
    if calls is None:
        return "Unknown"
    return f"{calls:.1f} calls a task" if calls else "No model calls"


def _costs(focus: Arm, rivals: Sequence[Arm]) -> Iterator[str]:
    if not focus.calls:
        is_free = focus.calls == 0
        yield "It costs nothing." if is_free else "It may call a model that is not metered."
        return
    if paying := [rival for rival in rivals if rival.calls]:
        best = max(paying, key=lambda rival: rival.rate.value)
        which = ", the best of the others that call a model" if len(paying) > 1 else ""
        yield f"Against {best.calls:.1f} for {name(best)}{which}."
    tokens_in, tokens_out = focus.usage.input_tokens, focus.usage.output_tokens
    retried = any(len(episode.all_wins) > 1 for episode in focus.episodes.values())
    task = "Over all its trials, a task" if retried else "A task"
    if tokens_in is None or tokens_out is None:
        yield "Its tokens are unknown."
    else:
        yield f"{task} takes {tokens_in:,.0f} tokens in and {tokens_out:,.0f} out."
    cost = focus.usage.cost
    yield "Its price is unknown." if cost is None else f"That costs ${dollars(cost)}."


def _failure(focus: Arm) -> Finding:
    question, counts = "Why did it fail?", focus.causes
    if not counts:
        return Finding(question, "It lost no episode", "")
    (cause, most), *others = counts.most_common(3)
    detail = f"That is {most:,} of its {count(counts.total(), 'lost episode')}."
    if others:
        detail += f" Then: {'; '.join(f'{other} ({n:,})' for other, n in others)}."
    (lowest, weakest), *rest = sorted((r.value, key) for key, r in focus.category_rates.items())
    if rest and rest[0][0] > lowest:
        detail += f" Its weakest category is {weakest}, at {100 * lowest:.1f}%."
    return Finding(question, cause[0].upper() + cause[1:], detail)
