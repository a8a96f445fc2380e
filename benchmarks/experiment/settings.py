"""An experiment: what to run, as a TOML file, flags or keyword arguments give it."""

# ruff: noqa: RUF012  Pydantic copies each default.

import warnings
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from reflexgrad_benchmarks.envs import is_same_env
from reflexgrad_benchmarks.experiment.specs import AgentSpec, Caps, Count, ModelSpec, Price, Strict
from reflexgrad_benchmarks.experiment.values import explain, name_of
from reflexgrad_benchmarks.records import NO_FAULT
from reflexgrad_gym import FAULTS
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

Seed = Annotated[int, Field(ge=0, strict=True)]
_ONE_OR_MORE = BeforeValidator(
    lambda value: [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
)
_DISTINCT = AfterValidator(lambda values: list(dict.fromkeys(values)))
_WITH_CLEAN_TWIN = AfterValidator(lambda faults: list(dict.fromkeys([NO_FAULT, *faults])))


class Experiment(Strict):
    """Every agent plays every task with every seed, step limit, fault and model.

    The fields are the keys of docs/experiments.md. From Python, `env` may also be a class or a
    factory, and `model` a `Model` or a list of them.

    Example:
        Experiment(agents=["react", "reflexgrad"], env="alfworld", faults="setback", limit=24)
    """

    name: str | None = None
    description: str = ""
    env: Any = "stall"
    env_options: dict[str, Any] = {}
    hide_commands: bool = False
    track_progress: bool = True
    tasks: Annotated[list[str], _ONE_OR_MORE, _DISTINCT, Field(min_length=1)] | None = None
    limit: Count | None = None
    agents: Annotated[list[AgentSpec], _ONE_OR_MORE, Field(min_length=1)] = [
        AgentSpec(name="reflexgrad")
    ]
    settings: dict[str, Any] = {}
    calls_per_task: Count | None = None
    seeds: Annotated[list[Seed], _ONE_OR_MORE, _DISTINCT, Field(min_length=1)] = [0]
    max_steps: Annotated[list[Count], _ONE_OR_MORE, _DISTINCT, Field(min_length=1)] = [50]
    faults: Annotated[list[str], _ONE_OR_MORE, _WITH_CLEAN_TWIN] = [NO_FAULT]
    model: Any = None
    base_url: str | None = None
    model_options: dict[str, Any] = {}
    role_models: dict[str, ModelSpec] = {}
    prices: dict[str, Price] = {}
    caps: Caps = Caps()
    concurrency: Annotated[Count, Field(le=1024)] | None = None
    step_timeout: float = Field(default=600, gt=0)
    unanswered: Literal["stop", "lose"] = "stop"
    same: Annotated[list[Literal["server", "code"]], _ONE_OR_MORE] = []

    @model_validator(mode="before")
    @classmethod
    def _other_spellings(cls, data: Any) -> Any:
        """`split` and `data_dir` may stand beside `env`, and `models` for `model`."""
        return _respelt(data)

    @field_validator("env")
    @classmethod
    def _makes_envs(cls, env: Any) -> Any:
        if not isinstance(env, str) and not callable(env):
            raise UsageError(f"Give an env's name, class or factory, not {env!r:.80}.")
        return env

    @field_validator("faults")
    @classmethod
    def _names_faults(cls, faults: list[str]) -> list[str]:
        check_names(faults, [*FAULTS, NO_FAULT], "fault")
        return faults

    @field_validator("model")
    @classmethod
    def _names_models(cls, model: Any) -> Any:
        if model is not None and not _model_specs(model):
            raise UsageError("Give at least one model.")
        return model[0] if isinstance(model, list | tuple) and len(model) == 1 else model

    @field_validator("agents", mode="before")
    @classmethod
    def _from_labels(cls, agents: Any) -> Any:
        """`{label: agent}` stands for a list of labelled agents. A label may serve as the name."""
        if not isinstance(agents, Mapping):
            return agents
        if "name" in agents:
            return [agents]
        return [
            {
                "name": label,
                **dict(agent if isinstance(agent, Mapping) else AgentSpec.model_validate(agent)),
                "label": label,
            }
            for label, agent in agents.items()
        ]

    @property
    def models(self) -> list[ModelSpec]:
        """Those that were named; none stands for the default."""
        return _model_specs(self.model)

    def replace(self, changes: Mapping[str, Any]) -> "Experiment":
        """This experiment with other values. A table is merged, key by key.

        Settings that belonged to an env or a kind of model that is replaced go, with a warning.
        """
        data = {name: getattr(self, name) for name in self.model_fields_set}
        changes = _respelt(changes)
        try:
            if "env" in data and not is_same_env(self.env, changes.get("env", self.env)):
                _drop(data, ("env_options", "tasks"), changes, name_of(self.env))
            if "model" in changes and not self.role_models:
                self._leave_models(data, changes)
            for name, value in changes.items():
                merge = isinstance(value, Mapping) and isinstance(data.get(name), dict | Caps)
                data[name] = {**dict(data[name]), **value} if merge and name != "model" else value
            return Experiment.model_validate(data)
        except ValidationError as error:
            raise UsageError(explain(error)) from None

    def _leave_models(self, data: dict[str, Any], changes: Mapping[str, Any]) -> None:
        old = [spec for spec in self.models if isinstance(spec.model, str)]
        new = _model_specs(changes["model"])
        if gone := {spec.name for spec in old} - {spec.name for spec in new}:
            data["prices"] = {name: self.prices[name] for name in self.prices if name not in gone}
        if old and old[0].kind not in {spec.kind for spec in new}:
            _drop(data, ("base_url", "model_options"), changes, old[0].name)


def _model_specs(model: Any) -> list[ModelSpec]:
    given = model if isinstance(model, list | tuple) else [model]
    return [ModelSpec.model_validate(one) for one in given if one is not None]


def _respelt(data: Mapping[str, Any]) -> dict[str, Any]:
    rest = dict(data)
    if "models" in rest:
        if rest.get("model") is not None:
            raise UsageError("Give model or models, not both.")
        rest["model"] = rest.pop("models")
    usual = {name: rest.pop(name) for name in ("split", "data_dir") if name in rest}
    options = rest.get("env_options", {})
    if usual and isinstance(options, Mapping):
        if twice := [name for name in usual if options.get(name, usual[name]) != usual[name]]:
            raise UsageError(f"{twice[0]} is given twice, with different values.")
        rest["env_options"] = {**options, **usual}
    return rest


def _drop(
    data: dict[str, Any], names: Iterable[str], changes: Mapping[str, Any], owner: str
) -> None:
    lost = []
    for name in names:
        value = data.pop(name, None)
        if isinstance(value, dict):
            lost += [key for key in value if key not in changes.get(name, ())]
        elif value and name not in changes:
            lost.append(name)
    if lost:
        warnings.warn(f"Left out, as settings of {owner}: {', '.join(lost)}.", stacklevel=3)
