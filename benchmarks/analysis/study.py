"""All the arms of a report, and which of them stand against which."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cached_property

from reflexgrad_benchmarks.analysis.arms import Arm
from reflexgrad_benchmarks.analysis.setups import Setup
from reflexgrad_benchmarks.analysis.statistics import Paired, match, paired
from reflexgrad_benchmarks.records import NO_FAULT


class Study:
    """Arms by setup, with the paired tests between them, each of which is worked out once.

    `focus` has, for each setup, the arm that the others are compared with. By default it never
    depends on the results, which would bias the tests.
    """

    def __init__(self, arms: Sequence[Arm]) -> None:
        self.by_setup: dict[Setup, list[Arm]] = defaultdict(list)
        for arm in arms:
            self.by_setup[arm.setup].append(arm)
        self.arms = [arm for group in self.by_setup.values() for arm in group]
        self.labels = list(dict.fromkeys(arm.label for arm in self.arms))
        self.has_faults = any(setup.fault != NO_FAULT for setup in self.by_setup)
        self.focus = [max(group, key=_interest) for group in self.by_setup.values()]
        self._tests: dict[tuple[Arm, ...], Paired | None] = {}

    def with_focus(self, label: str | None) -> "Study":
        """The same study, with that agent in focus wherever it played."""
        study = copy(self)
        study.focus = [
            max(group, key=lambda arm: (arm.label == label, _interest(arm)))
            for group in self.by_setup.values()
        ]
        return study

    def test(self, *arms: Arm) -> Paired | None:
        """The success of the first half of `arms` against that of the second."""
        if arms not in self._tests:
            test = self._tests[arms] = paired(match(*(arm.wins for arm in arms)))
            self._tests[arms[::-1]] = test and test.swapped()
        return self._tests[arms]

    def gain(self, arm: Arm, base: Arm | None) -> float | None:
        """Points gained over `base`, on the episodes that both played."""
        test = self.test(arm, base) if base else None
        return 100 * test.difference.value if test else None

    def calls_per_point(self, arm: Arm) -> float | None:
        """The calls beyond zero-shot's for each point gained over it, where there is a gain."""
        base = self.baseline(arm)
        calls, base_calls = arm.calls, base.calls if base else None
        points = self.gain(arm, base)
        if not calls or base_calls is None or points is None or points < 1e-9:
            return None
        return (calls - base_calls) / points

    def shared_tasks(self, setup: Setup) -> list[str]:
        """Those that every agent played."""
        return sorted(set.intersection(*(set(arm.wins) for arm in self.by_setup[setup])))

    def rivals(self, arm: Arm) -> list[Arm]:
        return [other for other in self.by_setup[arm.setup] if other is not arm]

    def baseline(self, arm: Arm) -> Arm | None:
        """The zero-shot agent over which the gain of `arm` is measured."""
        found = [other for other in self.by_setup[arm.setup] if other.method == "zero-shot"]
        return min(found, key=_is_renamed) if found and arm not in found else None

    def ablation(self, full: Arm, method: str) -> Arm | None:
        """The agent that is `full` with one of its two processes turned off."""
        switches = {"fast": None, "slow": None}
        for arm in self.rivals(full):
            if arm.method == method and arm.settings | switches == full.settings | switches:
                return arm
        return None

    @cached_property
    def sweeps(self) -> list[tuple[str, list[Arm]]]:
        """Each numeric setting, with a set of arms that differ in it alone, in its order."""
        groups = defaultdict(list)
        for arm in self.arms:
            for setting, value in arm.settings.items():
                if type(value) in {int, float}:
                    others = repr(sorted((arm.settings | {setting: None}).items()))
                    groups[setting, arm.setup, arm.method, others].append(arm)
        return [
            (setting, sorted(group, key=lambda arm: arm.settings[setting]))
            for (setting, *_), group in groups.items()
            if len({arm.settings[setting] for arm in group}) > 1
        ]

    @cached_property
    def budgets(self) -> list[list[Arm]]:
        """Each agent's arms that differ in the step limit alone, in its order."""
        groups = self._across("max_steps")
        return [sorted(it, key=lambda arm: arm.setup.max_steps) for it in groups if len(it) > 1]

    @cached_property
    def across_faults(self) -> list[list[Arm]]:
        """Each agent's arms that differ in the fault alone."""
        return self._across("fault")

    @cached_property
    def clean_twins(self) -> dict[Arm, Arm]:
        """For each faulted arm, the same agent on the same games without a fault, if it played."""
        return {
            arm: twin
            for group in self.across_faults
            for twin in group
            for arm in group
            if twin.setup.fault == NO_FAULT and arm is not twin
        }

    def _across(self, condition: str) -> list[list[Arm]]:
        groups: list[list[Arm]] = []
        for arm in self.arms:
            for group in groups:
                fits = arm.setup.differences(group[0].setup) <= {condition}
                is_new = all(arm.setup is not other.setup for other in group)
                if fits and is_new and arm.is_same_agent(group[0]):
                    group.append(arm)
                    break
            else:
                groups.append([arm])
        return groups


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
