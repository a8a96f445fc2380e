"""Building an agent: calling a class or function with what its parameters ask for."""

import inspect
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Container
from copy import copy
from functools import partial
from typing import Any

from reflexgrad_agents import Agent, Recovering
from reflexgrad_agents.models import Model
from reflexgrad_benchmarks.experiment.values import name_of
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

_CLIENTS = ("client", "async_client")


class Factory:
    """Builds an agent from whichever it takes of a model, SDK clients, a seed and settings.

    Args:
        function: The agent's class, or a function that returns the agent.
        own: Its settings.
        shared: The run's settings, of which it gets those that it names.
        recovering: The settings of a `Recovering` round it, if it has one.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        own: dict[str, Any],
        shared: dict[str, Any],
        recovering: dict[str, Any] | None,
    ) -> None:
        self.function, self.recovering, given = function, recovering, shared | own
        parameters = list(inspect.signature(function).parameters.values())
        named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        has_kwargs = any(p.kind is p.VAR_KEYWORD for p in parameters)
        is_agent = isinstance(function, type) and issubclass(function, Agent)
        self._takes_seed = named.pop("seed", None) is not None
        self._takes_table = named.pop("settings", None) is not None
        self.clients = [name for name in _CLIENTS if name in named and name not in given]
        named = {name: named[name] for name in named if name not in self.clients}
        self._model_name = _model_parameter(named, given, guess=not self.clients) or (
            "model" if is_agent and has_kwargs else None
        )
        self.takes_model = self._model_name is not None or bool(self.clients)
        named.pop(self._model_name or "", None)
        self.defaults = {name: p.default for name, p in named.items() if p.default is not p.empty}
        self._required = [name for name in named if name not in self.defaults]
        self.setting_names = list(named)
        if self._takes_table or (has_kwargs and not is_agent):
            self.setting_names += given
        elif has_kwargs:
            self.setting_names += function.Settings.model_fields  # type: ignore[attr-defined]
        self.settings = {name: shared[name] for name in shared if name in self.setting_names} | own

    def check_settings(self) -> None:
        check_names(self.settings, self.setting_names, "setting")
        if missing := [name for name in self._required if name not in self.settings]:
            raise UsageError(f"it needs the setting {missing[0]!r}.")

    def build(self, model: Model | None, seed: int) -> Any:
        own = _copy(self.settings)
        arguments = {"settings": own} if self._takes_table else own
        if self._model_name:
            arguments[self._model_name] = model
        if self._takes_seed:
            arguments["seed"] = seed
        if self.clients and model:
            from reflexgrad_agents.models.client import async_openai_client, openai_client

            makers = {"client": openai_client, "async_client": async_openai_client}
            arguments |= {name: makers[name](model) for name in self.clients}
        agent = self.function(**arguments)
        if isinstance(agent, Agent):
            agent.seed = seed  # A factory that drops the seed would make ten seeds ten copies.
        if not callable(getattr(agent, "act", None)):
            raise UsageError(f"a {type(agent).__name__} has no act(obs).")
        if self.recovering is None or model is None:
            return agent
        return Recovering(agent, model, seed=seed, **self.recovering)


def bound_arguments(function: Any) -> dict[str, Any]:
    """What a `partial` fixes, by name. It shapes the results, so it is recorded."""
    if not isinstance(function, partial):
        return {}
    return (
        inspect.signature(function.func).bind_partial(*function.args).arguments | function.keywords
    )


def _model_parameter(
    named: dict[str, inspect.Parameter], settings: Container[str], guess: bool
) -> str | None:
    """The one called `model`, else a first one that is required. Never one that is plain data."""
    first = [p for p in list(named.values())[:1] if p.default is p.empty and p.name not in settings]
    for parameter in [named["model"]] if "model" in named else first * guess:
        is_data = name_of(parameter.annotation) in {"str", "int", "float", "bool"}
        if not is_data and not isinstance(parameter.default, str):
            return parameter.name
    return None


def _copy(value: Any) -> Any:
    """No list or dict is shared between episodes. Other objects may be too heavy to copy."""
    if type(value) in (dict, defaultdict, OrderedDict, Counter, deque):
        value = copy(value)
        for key in value if isinstance(value, dict) else range(len(value)):
            value[key] = _copy(value[key])
    return type(value)(map(_copy, value)) if type(value) in (list, set, tuple) else value
