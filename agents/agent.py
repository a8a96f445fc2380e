"""The base of our agents: episode boundaries, the view of the game, and seeded model calls."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from reflexgrad_agents.models import Chat, Model, Reply, Request
from reflexgrad_agents.view import Move, View
from reflexgrad_gym.contract import Observation
from reflexgrad_gym.errors import UsageError
from reflexgrad_prompts import Prompt, Prompts


class Settings(BaseModel):
    """Settings that every agent has. An agent's own extend these.

    Example:
        >>> class VotingSettings(Settings):
        ...     votes: int = 3
        >>> VotingSettings(memory=10).votes
        3
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    memory: int = Field(50, ge=1, description="Transitions that the actor sees.")
    temperature: float = Field(0.0, ge=0, description="The sampling temperature of single calls.")
    no_repeats: bool = Field(
        False, description="Offer the actor only the commands least tried in the present state."
    )
    prompts: Path | None = Field(None, description="A folder of templates that override ours.")


def load_prompts(folder: str | Path | None) -> Prompts:
    try:
        return Prompts(folder)
    except ValueError as error:
        raise UsageError(str(error)) from error


class Agent(ABC):
    """The base of an agent: it keeps the episode's history, seeds its calls and types its settings.

    A subclass writes `decide`, and `begin` if it keeps state of its own.

    Args:
        model: From `load_model`, or any object with the `Model` protocol.
        seed: Seeds sampling. Agents that should draw different samples need different seeds.
        **settings: The fields of the class's `Settings`.

    Example:
        >>> class Terse(Agent):
        ...     def decide(self, view):
        ...         return Move(self.ask(Prompt(f"{view.obs['text']} Your command?")))
        >>> Terse(ScriptedModel("look")).act("You are in a cell.")
        'look'
    """

    view: View | None
    _task: str | None
    _step_limit: int | None = None
    _earlier_calls = 0
    Settings: type[Settings] = Settings
    needs_model = True
    needs_commands = False
    """Whether it cannot play without a list of admissible commands."""

    def __init__(self, model: Model | None = None, *, seed: int = 0, **settings: Any) -> None:
        if model is None and self.needs_model:
            raise UsageError(f"{type(self).__name__} needs a model: see load_model.")
        if isinstance(model, str):
            raise TypeError(f"Pass load_model({model!r}), not the model's name.")
        self._model = model
        self.seed = seed
        self.settings = self.Settings(**settings)
        _ = self.prompts  # A faulty folder is named now, and not in the middle of an episode.
        self.reset()

    @property
    def model(self) -> Model:
        if self._model is None:
            raise UsageError(f"This {type(self).__name__} was made without a model.")
        return self._model

    @cached_property
    def prompts(self) -> Prompts:
        """Our templates, with the user's overrides."""
        return load_prompts(self.settings.prompts)

    @property
    def calls_left(self) -> int | None:
        """How many more calls a capped model allows; None without a cap."""
        return getattr(self._model, "calls_left", None)

    @abstractmethod
    def decide(self, view: View) -> Move:
        """Choose the next command."""

    def begin(self) -> None:  # noqa: B027
        """Set up the state of a new episode."""

    def most_calls(self, steps: int) -> int:
        """An upper bound on the model calls for one task with this step limit."""
        return steps if self.needs_model else 0

    def act(self, obs: Observation | str) -> str:
        """The next command. An observation whose `step` is 0 starts a new episode."""
        if isinstance(obs, Mapping) and obs.get("step") == 0:
            self.reset(self._task if self.view is None else None)
        view = self._see(obs)
        move = self.decide(view)
        return self._play(view, move)

    def reset(self, task: str | None = None) -> None:
        """Start a new episode. With bare strings and no `task`, the first string is the task."""
        self.view = None
        self._move = Move("")
        self._task = task
        self._calls = self._earlier_calls
        self.begin()

    def pace(self, steps: int) -> None:
        """Learn the step limit, before an episode. Prompts then say how many steps are left."""
        self._step_limit = steps

    def next_trial(self) -> None:
        """Make the next episode another trial of this task, which draws samples of its own."""
        self._earlier_calls = self._calls
        self.reset(self._task)

    def end(self, obs: Observation | str, success: bool) -> None:
        """See the last observation and the verdict. This makes no model call."""
        self.view = self._see(obs)

    def ask(self, prompt: Prompt | Chat, role: str = "actor") -> str:
        """One model call, for its text. Calls and tokens are metered by `role`."""
        return self.chat(prompt, role).text

    def chat(self, prompt: Prompt | Chat, role: str = "actor") -> Reply:
        """One model call, for its whole reply: `tool_calls` as well as `text`."""
        return self.model.write(self._request(prompt, role, self.settings.temperature))

    def sample(self, prompts: Sequence[Prompt | Chat], role: str, temperature: float) -> list[str]:
        """One call for each prompt, all in flight at once.

        Near a cap on calls, only the first prompts are answered, so that no race decides which.
        """
        affordable = prompts[: self.calls_left] or prompts[:1]  # With none left, one raises.
        requests = [self._request(prompt, role, temperature) for prompt in affordable]
        if len(requests) < 2:
            return [self.model.write(request).text for request in requests]
        with ThreadPoolExecutor(len(requests)) as pool:
            calls = [pool.submit(self.model.write, request) for request in requests]
        return [call.result().text for call in calls]

    def rank(self, prompt: Prompt, options: Sequence[str], role: str) -> tuple[float, ...]:
        """One call that scores each option; higher is better."""
        request = self._request(prompt, role, self.settings.temperature)
        return self.model.rank(request, options).scores

    def _request(self, prompt: Prompt | Chat, role: str, temperature: float) -> Request:
        self._calls += 1
        return Request(prompt, role, temperature, self.seed, self._calls)

    def _play(self, view: View, move: Move) -> str:
        self.view, self._move, self._earlier_calls = view, move, 0
        return move.command

    def _see(self, obs: Observation | str) -> View:
        if self.view is None:
            first = View.first(obs, self._task)
            tried: dict[Any, Any] | None = {} if self.settings.no_repeats else None
            return first._replace(step_limit=self._step_limit, tried=tried)
        return self.view.after(self._move, obs, self.settings.memory)
