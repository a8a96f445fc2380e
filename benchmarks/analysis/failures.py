"""Why did it fail? Causes, stalls, loops and the paper's checklist."""

from collections import Counter
from statistics import fmean

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.stalls import CAUSE_RULES, LOOP_LENGTH, STALL_LENGTH
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.analysis.table import Number, Table, share

CHECKLIST_PERCENT = 10


def causes(arm: Arm) -> Counter[str]:
    return Counter(conduct.cause for conduct in arm.conduct if conduct.cause)


def failures_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        counts = causes(arm)
        rows += [
            arm.heading | {"Cause": cause, "Losses": n, "% of losses": share(n, counts.total())}
            for cause, n in counts.most_common()
        ]
    return Table("failures", "Failures by cause", rows, CAUSE_RULES)


def stalls_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        trials = [episode.trials[0] for episode in arm.episodes.values()]
        steps = sum(len(trial.steps) for trial in trials)
        rows.append(
            arm.heading
            | {"Steps": steps}
            | {"Refused %": share(sum(s.refused for trial in trials for s in trial.steps), steps)}
            | {"Stalled %": share(sum(sum(conduct.stalled) for conduct in arm.conduct), steps)}
            | {"Loops an episode": Number(fmean(conduct.loops for conduct in arm.conduct), ".2f")}
            | {"Translated": sum(trial.translated for trial in trials) or None}
        )
    return Table(
        "stalls",
        "Stalled steps and loops",
        rows,
        f"A loop is {LOOP_LENGTH} or more steps in a row that each repeat an earlier command with "
        "the same reply.",
        {"Translated": "Translated: commands that the harness put into the game's own wording."},
    )


def checklist_table(study: Study) -> Table:
    rows = []
    for arm in study.arms:
        losses = [conduct.has_stall for conduct in arm.conduct if conduct.cause]
        if not losses:
            continue
        scored = sum(conduct.scored for conduct in arm.conduct)
        wrong = sum(conduct.false_positives for conduct in arm.conduct)
        if 100 * sum(losses) < CHECKLIST_PERCENT * len(losses):
            verdict = "no: few stalls"
        elif not scored:
            verdict = "stalls yes; evaluator untested"
        else:
            verdict = "yes" if 100 * wrong < CHECKLIST_PERCENT * scored else "no: evaluator errs"
        rows.append(
            arm.heading
            | {"Losses": len(losses), "With a stall %": share(sum(losses), len(losses))}
            | {"Evaluator errs %": share(wrong, scored), "Routing suits": verdict}
        )
    return Table(
        "checklist",
        "Does routing suit these tasks?",
        rows,
        f"The paper's checklist: at least {CHECKLIST_PERCENT}% of losses hold {STALL_LENGTH} or "
        f"more stalled steps in a row, and the evaluator errs on under {CHECKLIST_PERCENT}% of "
        "scored steps. Only its false positives can be checked against the env.",
    )
