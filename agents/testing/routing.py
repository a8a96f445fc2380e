"""What must hold of a router, stated on its scores and modes alone."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from reflexgrad_agents.reflexgrad import Mode

scores = st.none() | st.integers(0, 10)
router_settings = st.fixed_dictionaries(
    {"m": st.integers(1, 7), "threshold": st.integers(1, 10), "cooldown": st.integers(0, 7)}
)
PAPER_SETTINGS = {"m": 5, "threshold": 4, "cooldown": 5}

Trigger = Callable[[Sequence[int | None], int, int], bool]
"""`trigger(scores, m, threshold)`: whether SLOW is due after these scores, cooldown aside."""


def score_sequences(threshold: int = 4) -> st.SearchStrategy[list[int | None]]:
    """Runs of low scores among any others: uniform scores would seldom stall."""
    low_run = st.lists(st.integers(0, threshold - 1), min_size=1, max_size=16)
    near_misses = st.lists(st.sampled_from([threshold, None]) | scores, min_size=1, max_size=3)
    runs = st.lists(low_run | near_misses, max_size=8)
    return runs.map(lambda runs: [score for run in runs for score in run])


def all_low(scores: Sequence[int | None], m: int, threshold: int) -> bool:
    """The paper's trigger: the last `m` scores are all below `threshold`."""
    return len(scores) >= m and all(s is not None and s < threshold for s in scores[-m:])


class Routing(NamedTuple):
    """One episode as a router saw and answered it. An invariant takes this, and raises `fail`.

    Example:
        >>> def starts_fast(routing):
        ...     if routing.m > 1 and routing.modes and routing.modes[0] != Mode.FAST:
        ...         raise routing.fail(0, "nothing can have stalled yet")
    """

    m: int
    threshold: int
    cooldown: int
    scores: Sequence[int | None]
    modes: Sequence[Mode]
    trigger: Trigger = all_low

    def is_low(self, index: int) -> bool:
        score = self.scores[index]
        return score is not None and score < self.threshold

    def is_cooling(self, index: int) -> bool:
        return Mode.SLOW in self.modes[max(index - self.cooldown, 0) : index]

    def fail(self, index: int, reason: str) -> AssertionError:
        return AssertionError(f"Step {index + 1} is {self.modes[index]}, but {reason}. {self}")


def one_mode_a_step(routing: Routing) -> None:
    """Each score is answered with FAST, SLOW or COOL."""
    for index, (_, mode) in enumerate(zip(routing.scores, routing.modes, strict=True)):
        if mode not in tuple(Mode):
            raise routing.fail(index, "that is not a mode")


def slow_exactly_when_stalled(routing: Routing) -> None:
    """SLOW if and only if the cooldown is over and the trigger holds."""
    for index, mode in enumerate(routing.modes):
        so_far = routing.scores[: index + 1]
        due = not routing.is_cooling(index) and bool(
            routing.trigger(so_far, routing.m, routing.threshold)
        )
        if (mode == Mode.SLOW) != due:
            raise routing.fail(index, "SLOW is due" if due else "SLOW is not due")


def cool_exactly_after_slow(routing: Routing) -> None:
    """The `cooldown` steps after a SLOW are COOL, and no others are."""
    for index, mode in enumerate(routing.modes):
        if (mode == Mode.COOL) != (due := routing.is_cooling(index)):
            raise routing.fail(index, "COOL is due" if due else "no cooldown is running")


def good_score_holds_slow_off(routing: Routing) -> None:
    """No SLOW comes in the m steps that begin with a score that is not low."""
    for good in range(len(routing.scores)):
        for index in range(good, min(good + routing.m, len(routing.modes))):
            if not routing.is_low(good) and routing.modes[index] == Mode.SLOW:
                raise routing.fail(index, f"the score at step {good + 1} was not low")


Invariant = Callable[[Routing], None]
INVARIANTS: tuple[Invariant, ...] = (
    one_mode_a_step,
    slow_exactly_when_stalled,
    cool_exactly_after_slow,
    good_score_holds_slow_off,
)


def invariants_for(trigger: Trigger, chosen: Iterable[Invariant] | None) -> list[Invariant]:
    """The chosen ones, or all that fit the trigger; and the one without which no agent works."""
    if chosen is None:
        papers_own = () if trigger is all_low else (good_score_holds_slow_off,)
        chosen = (it for it in INVARIANTS if it not in papers_own)
    return list(dict.fromkeys([one_mode_a_step, *chosen]))


def check_fires_sometimes(make_router: Callable[[], Any]) -> None:
    """A trigger can be stated so that it never holds, or always does, and no invariant objects."""
    draws = random.Random(0)
    mixed = [s for _ in range(60) for s in [draws.randint(0, 10)] * draws.randint(1, 8)]
    falling = list(range(10, -1, -1)) * 5
    seen: set[Mode] = set()
    for sequence in ([0] * 100, [10] * 100, [None] * 100, falling, mixed):
        router = make_router()
        modes = [router.route(score) for score in sequence]
        seen.update(modes[PAPER_SETTINGS["m"] :])  # Before its window fills, any router may wait.
        seen.update({Mode.SLOW} & set(modes))
    if Mode.SLOW not in seen:
        raise AssertionError("The router never fires: no run of scores made it go SLOW.")
    if Mode.FAST not in seen:
        raise AssertionError("The router always fires: no run of scores let it stay FAST.")


def check_router(
    make_router: Callable[..., Any],
    invariants: Iterable[Invariant] | None = None,
    max_examples: int = 300,
    *,
    trigger: Trigger = all_low,
) -> None:
    """Raise `AssertionError`, with a smallest example, if a router breaks an invariant.

    A router that never fires, or always does, fails whatever the invariants.

    Args:
        make_router: Given `m`, `threshold` and `cooldown` by name, it builds an object with
            `route(score) -> Mode`, as `ReflexGrad(router=...)` does.
        invariants: Functions of a `Routing`. By default, those of `INVARIANTS` that fit `trigger`.
        trigger: The router's own rule for SLOW, as `trigger(scores, m, threshold)`.

    Example:
        >>> check_router(Router, max_examples=20)
    """
    checks = invariants_for(trigger, invariants)

    @settings(
        max_examples=max_examples,
        derandomize=True,
        deadline=None,
        report_multiple_bugs=False,
        phases=[Phase.generate, Phase.shrink],  # To explain a failure takes ten times as long.
    )
    @given(router_settings, st.data())
    def holds(options: dict[str, int], data: st.DataObject) -> None:
        sequence = data.draw(score_sequences(options["threshold"]), label="scores")
        router = make_router(**options)
        modes = [router.route(score) for score in sequence]
        for invariant in checks:
            invariant(Routing(**options, scores=sequence, modes=modes, trigger=trigger))

    holds()
    check_fires_sometimes(lambda: make_router(**PAPER_SETTINGS))
