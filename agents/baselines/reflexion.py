"""Reflexion (Shinn et al., arXiv 2303.11366): a ReAct actor that learns between trials."""

from typing import Literal, NamedTuple

from pydantic import Field

from reflexgrad_agents.baselines.react import ReAct, ReActSettings
from reflexgrad_agents.baselines.reflection import is_looping, reflect
from reflexgrad_agents.view import Move, View
from reflexgrad_gym import Observation


class ReflexionSettings(ReActSettings):
    trials: int = Field(3, ge=1, description="Tries at one task, the first included.")
    remember: Literal["reflections", "trajectory", "nothing"] = Field(
        "reflections", description="What a trial sees of earlier ones; the last two are controls."
    )
    window: int = Field(3, ge=1, description="Reflections that a trial sees.")
    max_repeats: int = Field(
        3, ge=1, description="Give a trial up past this many identical steps in a row."
    )
    max_commands: int = Field(30, ge=1, description="Give a trial up past this many commands.")


class _EarlierTrials(NamedTuple):
    """What the trials so far hand to the next one."""

    trials: int
    calls: int
    reflections: tuple[str, ...]
    last: View


class Reflexion(ReAct):
    """Retries a task, with reflections on failed trials as its memory. `trial` counts from 1.

    It takes what `ReAct` does, and the fields of `ReflexionSettings`.

    Example:
        >>> agent = Reflexion(ScriptedModel("look", reflector="I must dig."), trials=2)
        >>> agent.act("A cell.")
        'look'
        >>> agent.next_trial()
        >>> agent.trial, agent.reflections
        (2, ('I must dig.',))
    """

    Settings = ReflexionSettings
    settings: ReflexionSettings
    _past: _EarlierTrials | None = None

    def begin(self) -> None:
        self.trial = 1
        self.reflections: tuple[str, ...] = ()
        self._guidance = ""
        if self._past:
            self._resume(self._past)

    def choose(self, view: View) -> Move:
        # The past is held until the first command, so that it outlasts any number of resets.
        past, self._past = self._past, None
        if past and not _same_task(past.last, view):
            self._calls = 0
            self.begin()
        return self.move(view, self._guidance)

    def next_trial(self) -> None:
        """Reflect on the trial that has just failed, and start the next."""
        failed = self.view
        if failed is None:
            return
        reflections = self.reflections
        if self.settings.remember == "reflections":
            reflections = reflect(self, failed, reflections)[-self.settings.window :]
        self._past = _EarlierTrials(self.trial, self._calls, reflections, failed)
        self.reset(_given_task(failed))

    def gives_up(self, obs: Observation | str) -> bool:
        starts_anew = self.view is None or (not isinstance(obs, str) and obs.get("step") == 0)
        return not starts_anew and self.is_hopeless(self._see(obs))

    def is_hopeless(self, view: View) -> bool:
        """The judge of a trial in progress. Override it to use another."""
        too_long = view.step > self.settings.max_commands
        return too_long or is_looping(view, self.settings.max_repeats)

    @property
    def trials(self) -> int:
        """No more than the present one, once a cap leaves no room to reflect and play."""
        spent = self.calls_left is not None and self.calls_left < 2
        return self.trial if spent else self.settings.trials

    def most_calls(self, steps: int) -> int:
        reflections = self.settings.trials - 1 if self.settings.remember == "reflections" else 0
        return self.settings.trials * steps + reflections

    def _resume(self, past: _EarlierTrials) -> None:
        self.trial, self.reflections = past.trials + 1, past.reflections
        self._calls = past.calls  # Or a sampled trial would draw what the last one drew.
        render = self.prompts.render
        if self.settings.remember == "reflections":
            self._guidance = render("baselines/reflections", reflections=past.reflections).user
        elif self.settings.remember == "trajectory":
            self._guidance = render("baselines/trajectory", view=past.last).user


def _given_task(view: View) -> str | None:
    """The task, unless the first of some bare strings merely stood in for it."""
    task = view.obs["task"]
    return None if task == View.first(view.opening).obs["task"] else task


def _same_task(before: View, now: View) -> bool:
    if _given_task(now) is None:
        return now.opening == before.opening
    return now.obs["task"] == before.obs["task"]
