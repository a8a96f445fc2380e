"""The dual-process algorithm: score, route, update, act. A subclass supplies the processes."""

import random
from abc import abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Literal, Self

from pydantic import Field, ImportString, field_validator, model_validator

from reflexgrad_agents.agent import Agent, Settings
from reflexgrad_agents.reflexgrad.policy import BASE_TOKENS, MergedPolicy
from reflexgrad_agents.reflexgrad.recovery import Recovery, Remedy
from reflexgrad_agents.reflexgrad.router import Mode, Router, RouterLike
from reflexgrad_agents.view import Move, View
from reflexgrad_gym.contract import Observation
from reflexgrad_gym.errors import UsageError
from reflexgrad_prompts import render
from reflexgrad_prompts.size import estimate_tokens


class DualSettings(Settings):
    memory: int = Field(10, ge=1, description="Transitions that the actor sees.")
    k: int = Field(3, ge=1, description="A gradient is written every k steps.")
    m: int = Field(5, ge=1, description="The trigger window: SLOW needs m low scores in a row.")
    threshold: int = Field(4, ge=0, le=11, description="A score below this is low.")
    cooldown: int = Field(5, ge=0, description="Steps for which a plan is left alone.")
    fast: bool = Field(True, description="Whether FAST steps write gradients.")
    slow: bool = Field(True, description="Whether SLOW can trigger.")
    gate: Literal["stall", "cadence", "random"] = Field("stall", description="What triggers SLOW.")
    gate_period: int = Field(
        7, ge=1, description="Steps between openings of the cadence gate, or their mean if random."
    )
    router: ImportString[Callable[..., RouterLike]] | None = Field(
        None, description="Builds a router from m, threshold and cooldown, in place of the paper's."
    )
    base_policy: str = Field(
        default_factory=lambda: render("reflexgrad/base").user,
        description="The lowest section of the policy.",
    )

    @field_validator("base_policy")
    @classmethod
    def _fits(cls, text: str) -> str:
        if (size := estimate_tokens(text)) > BASE_TOKENS:
            raise ValueError(f"it has about {size} tokens, and there is room for {BASE_TOKENS}")
        return text

    @model_validator(mode="after")
    def _has_one_trigger(self) -> Self:
        if self.router and self.gate != "stall":
            raise ValueError("router and gate both say when SLOW triggers: set only one")
        return self


class DualProcess(Agent):
    """The base of `ReflexGrad` and `GroundedReflexGrad`. It takes what `Agent` does.

    It keeps a policy in words: FAST tunes it every few steps, and SLOW replans after a stall.
    """

    Settings = DualSettings
    settings: DualSettings
    sections: MergedPolicy
    mode: Mode | None
    scores: tuple[int | None, ...]
    """The last `m` scores, oldest first."""
    cooldown: int
    """How many COOL steps are still to come."""
    _routed_at: int
    _updated_at: int

    def decide(self, view: View) -> Move:
        self.learn(view)
        return self.choose(view)

    def learn(self, view: View) -> None:
        """Score the latest transition, route it, and update the policy."""
        # The guards let a caller repeat `act` after a failed call without a step counting twice.
        if view.step == 0:
            self.start(view)
        if view.step > self._routed_at:
            self._route(self._evaluate(view))
            self._routed_at = view.step
        if view.step > self._updated_at:
            self._update(view)
            self._updated_at = view.step

    def _evaluate(self, view: View) -> int | None:
        score: object = self.score(view)
        if score is None:
            return None
        if isinstance(score, bool) or not isinstance(score, Real) or not 0 <= float(score) <= 10:
            raise UsageError(f"A score is a number from 0 to 10, or None, not {score!r:.80}.")
        return int(float(score))  # Rounding down keeps it on its side of the threshold.

    def _route(self, score: int | None) -> None:
        self.mode = Mode(self.router.route(score))
        self.scores = (*self.scores, score)[-self.settings.m :]
        if self.mode is Mode.SLOW:
            self.cooldown = self.settings.cooldown
        else:
            self.cooldown = max(self.cooldown - 1, 0) if self.mode is Mode.COOL else 0

    def _update(self, view: View) -> None:
        if self.mode is Mode.FAST:
            if self.settings.fast and view.step % self.settings.k == 0:
                self.sections = self.sections.with_advice(self.gradient(view))
        elif self.mode is Mode.SLOW:
            diagnosis, lesson, plan = self.recover(view)
            self._judge_recovery(verified=False)
            self.sections = self.sections.with_plan(plan, lesson)
            recovery = Recovery(view.step, self.scores, diagnosis, lesson, self.sections.plan)
            self.recoveries.append(recovery)
        elif self.is_good(self.scores[-1]):
            self._judge_recovery(verified=True)

        if self.cooldown == 0:
            self._judge_recovery(verified=False)
            if self.sections.plan:
                self.sections = self.sections.without_plan()

    @abstractmethod
    def start(self, view: View) -> None:
        """Break the task into subgoals."""

    @abstractmethod
    def score(self, view: View) -> int | None:
        """Rate the progress of the latest transition, from 0 to 10."""

    @abstractmethod
    def gradient(self, view: View) -> str:
        """FAST: local advice that replaces the earlier advice."""

    @abstractmethod
    def recover(self, view: View) -> Remedy:
        """SLOW: the root cause of the stall, a lesson, and a plan of 1 to 3 subgoals."""

    @abstractmethod
    def choose(self, view: View) -> Move:
        """The next command, under the present policy."""

    @property
    def policy(self) -> str:
        """The merged policy, as the actor last saw it."""
        return self.sections.text

    def is_good(self, score: int | None) -> bool:
        """Whether a score shows progress. An unreadable one is neither good nor low."""
        return score is not None and score >= self.settings.threshold

    def begin(self) -> None:
        self.router = self.make_router()
        self.sections = MergedPolicy(self.settings.base_policy, prompts=self.prompts)
        self.mode, self.scores, self.cooldown = None, (), 0
        self.recoveries: list[Recovery] = []
        self._routed_at = self._updated_at = 0

    def make_router(self) -> RouterLike:
        """A new router, for one episode."""
        settings = self.settings
        if settings.router and settings.slow:
            return settings.router(
                m=settings.m, threshold=settings.threshold, cooldown=settings.cooldown
            )
        as_published = settings.slow and settings.gate == "stall"
        gate = None if as_published else self._ablated_gate
        return Router(settings.m, settings.threshold, settings.cooldown, gate)

    def end(self, obs: Observation | str, success: bool) -> None:
        super().end(obs, success)
        self._judge_recovery(verified=success)

    def _judge_recovery(self, verified: bool) -> None:
        if self.recoveries and self.recoveries[-1].outcome == "unknown":
            self.recoveries[-1].outcome = "verified" if verified else "failed"

    def _ablated_gate(self, step: int) -> bool:
        if not self.settings.slow:
            return False
        if self.settings.gate == "cadence":
            return step % self.settings.gate_period == 0
        draws = random.Random(f"{self.seed}/{self.view and self.view.opening}/{step}")
        return draws.randrange(self.settings.gate_period) == 0
