"""The paper's own analyses of routing, and its figures beside ours."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from reflexgrad_benchmarks.analysis.paper import paper, replications
from reflexgrad_benchmarks.analysis.stalls import STALL_LENGTH
from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.cells import heading, interval, number, share
from reflexgrad_benchmarks.report.table import Cell, Row, TableMaker

MODES = (
    "FAST: the usual mode, in which the agent adjusts its advice every few steps. SLOW: after a "
    "run of low scores, it diagnoses the failure and makes a plan. COOL: the cooldown, in which "
    "that plan is left to work."
)
POLICY_STEPS = (1, 5, 10, 15, 20, 30, 40, 50)
CHECKLIST_PERCENT = 10


@TableMaker(
    "modes",
    "Mode shares",
    f"{MODES} A trial's last step is never scored or routed. No score: the evaluator gave no "
    "number.",
)
def modes(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        if routed := arm.counts.routed:
            yield heading(arm) | {
                "Routed steps": routed,
                "FAST %": share(arm.counts.fast, routed),
                "SLOW %": share(arm.counts.slow, routed),
                "COOL %": share(arm.counts.cool, routed),
                "No score %": share(arm.counts.routed_unscored, routed),
            }


@TableMaker(
    "recoveries",
    "Recoveries, in the agent's own view",
    "Verified is the agent's own opinion, not evidence that it recovered: its evaluator gave a "
    "score that is not low, or it won, within the cooldown. Episodes are those with a recovery, "
    "and Won %, which the env decides, is of them.",
)
def recoveries(study: Study) -> Iterator[Row]:
    for arm in (arm for arm in study.arms if arm.counts.routed):
        episodes = [episode for episode in arm.episodes.values() if episode.recoveries]
        outcomes = Counter(outcome for episode in episodes for outcome in episode.recoveries)
        yield heading(arm, event="recovery") | {
            "Fired": outcomes.total(),
            **{it.capitalize(): outcomes[it] for it in ("verified", "failed", "unknown")},
            "Verified %": share(outcomes["verified"], outcomes.total()),
            "Episodes": len(episodes),
            "Won %": share(sum(episode.success for episode in episodes), len(episodes)),
        }


@TableMaker(
    "policy",
    "Policy size by step",
    "Estimated tokens: the mean of the episodes that reached the step.",
)
def policy(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        if sizes := arm.policy_sizes:
            reached = (step for step in POLICY_STEPS if step in sizes)
            means = {f"Step {step}": number(fmean(sizes[step]), ".0f") for step in reached}
            yield heading(arm) | means | {"Largest": max(map(max, sizes.values()))}


@TableMaker(
    "evaluator",
    "The evaluator against the env's evidence",
    "A false positive is a score that is not low, by the agent's own threshold, on a step that the "
    "game refused or that repeats an earlier command with the same reply.",
)
def evaluator(study: Study) -> Iterator[Row]:
    for arm in study.arms:
        if (counts := arm.counts).scored:
            yield heading(arm) | {
                "Scored steps": counts.scored,
                "Stalled": counts.scored_stalled,
                "False positives": counts.false_positives,
                "% of scored": share(counts.false_positives, counts.scored),
                "% of stalled": share(counts.false_positives, counts.scored_stalled),
            }


@TableMaker(
    "checklist",
    "Does routing suit these tasks?",
    f"The paper's checklist: at least {CHECKLIST_PERCENT}% of losses hold {STALL_LENGTH} or more "
    f"stalled steps in a row, and the evaluator errs on under {CHECKLIST_PERCENT}% of scored "
    "steps. Only its false positives can be checked against the env.",
)
def checklist(study: Study) -> Iterator[Row]:
    for arm in (arm for arm in study.arms if arm.causes):
        losses = [it.longest_stall >= STALL_LENGTH for it in arm.episodes.values() if it.cause]
        scored, wrong = arm.counts.scored, arm.counts.false_positives
        if 100 * sum(losses) < CHECKLIST_PERCENT * len(losses):
            verdict = "no: few stalls"
        elif not scored:
            verdict = "stalls yes; evaluator untested"
        else:
            verdict = "yes" if 100 * wrong < CHECKLIST_PERCENT * scored else "no: evaluator errs"
        yield heading(arm, outcome="lost") | {
            "Losses": len(losses),
            "With a stall %": share(sum(losses), len(losses)),
            "Evaluator errs %": share(wrong, scored),
            "Routing suits": verdict,
        }


@TableMaker(
    "published",
    "Published figures",
    f"Published figures are quoted, not measured here: from {paper().source}. Like for like means "
    "the same model, tasks, step limit and settings; the prompts and the code are still ours.",
)
def published(study: Study) -> Iterator[Row | str]:
    found = replications(study)
    counts = Counter(difference for each in found for difference in each.differences)
    if common := [difference for difference, times in counts.items() if times == len(found)]:
        yield f"No row is like for like: {'; '.join(common)}."
    for figure, arm, ours, differences in found:
        if isinstance(ours, tuple):
            ours = interval(*ours, figure.format).text
        # Programs see no note, so they get every difference.
        whole = f"no: {'; '.join(differences)}" if differences else "yes"
        own = "; ".join(difference for difference in differences if difference not in common)
        yield heading(arm) | {
            "Measure": figure.measure,
            "This run": ours if isinstance(ours, str) else format(ours, figure.format),
            "Published": figure.value,
            "Published for": figure.model or "not known",
            "Like for like": Cell(f"no: {own}" if own else whole.partition(":")[0], {"": whole}),
        }
