"""Grounded ReflexGrad: the paper's loop, with each of its processes driven by evidence."""

from collections import deque
from itertools import starmap
from typing import Any

from pydantic import Field

from reflexgrad_agents.grounded.fallback import Fallback
from reflexgrad_agents.grounded.language import Command
from reflexgrad_agents.grounded.navigation import Impasse
from reflexgrad_agents.grounded.plan import Plan
from reflexgrad_agents.grounded.questions import Questions
from reflexgrad_agents.grounded.repair import NO_NEWS, Repair
from reflexgrad_agents.grounded.world import Action, Effect, World
from reflexgrad_agents.models import Model
from reflexgrad_agents.reflexgrad.dual import DualProcess, DualSettings
from reflexgrad_agents.reflexgrad.recovery import Remedy
from reflexgrad_agents.view import Move, View
from reflexgrad_prompts import render

MET, PROGRESS, STUCK, NO_EFFECT = 10, 6, 2, 0
RISK = 2
"""How many plays of a harmless command count as one of a command with a name in it."""


class GroundedSettings(DualSettings):
    k: int = Field(1, ge=1, description="What failed is demoted every k steps.")
    m: int = Field(1, ge=1, description="The trigger window: SLOW needs m low scores in a row.")
    cooldown: int = Field(1, ge=0, description="Steps for which a plan is left alone.")
    memory: int = Field(50, ge=1, description="Transitions that the actor sees.")
    no_repeats: bool = Field(True, description="Spare the actor commands whose answers repeat.")
    questions: int = Field(
        100, ge=0, description="The most model calls of an episode; then all options tie."
    )
    base_policy: str = Field(
        default_factory=lambda: render("grounded/base").user,
        description="Advice that the model reads when it chooses a command itself.",
    )


class GroundedReflexGrad(DualProcess):
    """ReflexGrad for small models: code keeps the evidence, and the model says what things mean.

    It takes the arguments of `ReflexGrad`, and `questions`, which caps its calls in an episode.

    Example:
        >>> obs, _ = gym.make("reflexgrad_gym/Stall-v0", split="train").reset(seed=0)
        >>> GroundedReflexGrad(questions=0).act(obs) in obs["commands"]
        True
    """

    Settings: type[DualSettings] = GroundedSettings
    settings: GroundedSettings

    def __init__(self, model: Model | None = None, *, seed: int = 0, **settings: Any) -> None:
        self.needs_model = GroundedSettings(**settings).questions > 0
        super().__init__(model, seed=seed, **settings)

    def begin(self) -> None:
        super().begin()
        self._questions = Questions(self, self.settings.questions)
        self._history: list[View] = []
        self._is_intact = True

    def decide(self, view: View) -> Move:
        if not self._is_intact:
            # A failed call left a step half done. The answers are kept, so a replay is free.
            super().begin()
            for earlier in self._history:
                super().decide(earlier)
        self._is_intact = False
        move = super().decide(view)
        self._history.append(view)
        self._is_intact = True
        return move

    def start(self, view: View) -> None:
        self.world = World(view.obs, self._questions)
        self.plan = Plan(view.obs["task"], self.world, self._questions)
        self._repair = Repair(self.world, self.plan, self._questions)
        self._fallback = Fallback(self._questions, self.prompts)
        self._unreviewed: deque[tuple[Action, Effect]] = deque(maxlen=self.settings.k)
        self._seen = {(view.obs["text"], view.obs["commands"])}

    def choose(self, view: View) -> Move:
        step = self._repair.next(self.mode) or self._advance(view)
        self._offered, self._is_own = view.obs["commands"], step is None
        self._is_search = bool(step and self.plan.waiting)
        step = step or self._ask_actor(view)
        self._action = step if isinstance(step, Action) else self._mark_time()
        return Move(self._action.command.text)

    def score(self, view: View) -> int:
        action, state = self._action, (view.obs["text"], view.obs["commands"])
        effect = self.world.record(action, view.obs)
        self._fallback.note(self._offered, action.command.text, view.obs["text"])
        is_new = state not in self._seen
        self._seen.add(state)
        if self._is_search and effect.worked:
            self._unreviewed.append((action, effect))
        self._repair.note(action, effect, self._is_search, is_new)
        if effect.worked and action.is_subgoal:
            self.plan.note(action, effect)
        if self._repair.failed or not effect.worked:
            return NO_EFFECT
        if not self._repair.next(self.mode) and self._is_stuck(view, is_new):
            return STUCK
        return MET if action.is_subgoal else PROGRESS

    def _is_stuck(self, view: View, is_new: bool) -> bool:
        return (
            isinstance(self._advance(view), Impasse)
            or self._repair.is_overdue
            or self._repair.is_circling
            or (self._is_own and not is_new)
        )

    def gradient(self, view: View) -> str:
        failed = self._repair.failed and self._repair.give_up(self._repair.failed.command)
        advice = [failed, *starmap(self.plan.search.demote, self._unreviewed)]
        self._unreviewed.clear()
        return " ".join(filter(None, advice))

    def recover(self, view: View) -> Remedy:
        if not (self._repair.failed or self._can_plan(view)):
            return NO_NEWS
        return self._repair.diagnose(self._advance(view), self.sections.base)

    def most_calls(self, steps: int) -> int:
        return self.settings.questions

    def _advance(self, view: View) -> Action | Impasse | None:
        return self.plan.advance() if self._can_plan(view) and not self._repair.pause else None

    def _can_plan(self, view: View) -> bool:
        return bool(view.obs["commands"]) and self.world.verbs.has_errands

    def _ask_actor(self, view: View) -> Action | None:
        """Where no plan fits, the shared actor chooses. None if its command is not on offer."""
        commands = view.obs["commands"]
        text = self._fallback.choose(view, self.sections.base)
        is_playable = text in commands or (text and not commands)
        return Action(self.world.grammar.read(text)) if is_playable else None

    def _mark_time(self) -> Action:
        """The least played command. One that names nothing and stays put risks least."""
        world = self.world

        def cost(command: Command) -> int:
            return world.played[command] + RISK * (len(command.names) + world.travels(command))

        return Action(min(world.here.commands or world.played, key=cost, default=Command("", "")))
