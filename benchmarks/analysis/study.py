"""All the arms of a report, and which of them stand against which."""

from collections import defaultdict
from collections.abc import Sequence

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.setups import Setup
from reflexgrad_gym.typos import check_names


class Study:
    """`foci` holds, for each setup, the agent that the others are compared with.

    That is the one labelled `focus`. It is never picked by its results, which would bias the tests.
    """

    def __init__(self, arms: Sequence[Arm], focus: str | None = None) -> None:
        if focus is not None:
            check_names([focus], dict.fromkeys(arm.label for arm in arms), "agent")
        self.by_setup: dict[Setup, list[Arm]] = defaultdict(list)
        for arm in arms:
            self.by_setup[arm.setup].append(arm)
        self.arms = [arm for group in self.by_setup.values() for arm in group]
        self.foci = [
            max(group, key=lambda arm: (arm.label == focus, _interest(arm)))
            for group in self.by_setup.values()
        ]

    def rivals(self, arm: Arm) -> list[Arm]:
        return [other for other in self.by_setup[arm.setup] if other is not arm]

    def playing(self, method: str) -> list[Arm]:
        return [arm for arm in self.arms if arm.method == method]

    def baseline(self, arm: Arm) -> Arm | None:
        """The zero-shot agent over which the gain of `arm` is measured."""
        found = [other for other in self.playing("zero-shot") if other.setup is arm.setup]
        return min(found, key=_is_renamed) if found and arm not in found else None

    def ablation(self, full: Arm, method: str) -> Arm | None:
        """The agent that is `full` with one of its two processes turned off."""
        switches = {"fast": None, "slow": None}
        for arm in self.rivals(full):
            if arm.method == method and arm.settings | switches == full.settings | switches:
                return arm
        return None


def _interest(arm: Arm) -> tuple[bool, ...]:
    return (
        arm.is_users_own,
        arm.method == "reflexgrad",
        arm.method == "reflexgrad-grounded",
        arm.method not in {"random", "oracle"},
        arm.method != "zero-shot",
        not _is_renamed(arm),
    )


def _is_renamed(arm: Arm) -> bool:
    """A run labels an agent with more than its name when it has settings of its own."""
    return arm.label != arm.method
