"""Experiments: what to run, as a TOML file, flags or keyword arguments give it."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python

from reflexgrad_benchmarks.run.validation import explain
from reflexgrad_gym.typos import check_names

SHIPPED = Path(__file__).parents[1] / "experiments"
MAX_FILE_BYTES = 1 << 20
_SECRET = re.compile(r"api.?key$|secret|password|authorization|(^|[_-])token$", re.IGNORECASE)
_PYTHON_SPELLING = {"True": "true", "False": "false", "None": "null"}

Count = Annotated[int, Field(ge=1, strict=True)]
Seed = Annotated[int, Field(ge=0, strict=True)]
_ONE_OR_MORE = BeforeValidator(
    lambda value: [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
)
_DISTINCT = AfterValidator(lambda values: list(dict.fromkeys(values)))


class Strict(BaseModel):
    """What users write: an unknown key is an error that names the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            check_names(data, cls.model_fields, "key")
        return data


class AgentSpec(Strict):
    """One agent, or with `sweep`, one for each combination of the swept values.

    From Python, `name` may also be a class or a factory.
    """

    name: Any
    label: str | None = Field(default=None, min_length=1)
    settings: dict[str, Any] = {}
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    calls_per_task: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        """`"reflexgrad k=2 label=eager"` stands for a whole table."""
        if not isinstance(data, str):
            return data if isinstance(data, Mapping | cls) else {"name": data}
        name, *words = shlex.split(data) or [""]
        settings = read_pairs(words)
        own = {key: settings.pop(key) for key in ("label", "calls_per_task") if key in settings}
        return {"name": name, "settings": settings, **own}

    @field_validator("name")
    @classmethod
    def _makes_agents(cls, name: Any) -> Any:
        if not isinstance(name, str) and not callable(name):
            raise ValueError(
                f"Each episode gets a new agent: give a name, class or factory, not {name!r:.80}."
            )
        return name

    def variants(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each label with its settings. A label that is not given spells out the settings."""
        for values in product(*self.sweep.values()):
            swept = dict(zip(self.sweep, values, strict=True))
            settings = self.settings | swept
            shown = swept if self.label else settings
            if self.calls_per_task and not self.label:
                shown = shown | {"calls_per_task": self.calls_per_task}
            words = (f"{key}={value}" for key, value in to_json(shown).items())
            yield " ".join([self.label or name_of(self.name), *words]), settings


class RoleModel(Strict):
    """The model of one role: a name, or from Python a `Model`."""

    model: Any
    base_url: str | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        return data if isinstance(data, Mapping | cls) else {"model": data}


class Price(Strict):
    """US dollars for a million tokens. Cached input costs as much as other input unless given."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)


class Caps(Strict):
    """What a run may spend in all, over every resume. `cost` is in US dollars."""

    calls: Count | None = None
    tokens: Count | None = None
    cost: float | None = Field(default=None, gt=0)


class Experiment(Strict):
    """Every agent plays every task with every seed and step limit.

    From Python, `env` may also be a class or a factory, and `model` a `Model`.
    """

    name: str | None = None
    description: str = ""
    env: Any = "stall"
    env_options: dict[str, Any] = {}
    hide_commands: bool = False
    tasks: Annotated[list[str], _ONE_OR_MORE, _DISTINCT, Field(min_length=1)] | None = None
    limit: Count | None = None
    agents: Annotated[list[AgentSpec], _ONE_OR_MORE, Field(min_length=1)] = [
        AgentSpec(name="reflexgrad")
    ]
    settings: dict[str, Any] = {}
    calls_per_task: Count | None = None
    seeds: Annotated[list[Seed], _ONE_OR_MORE, _DISTINCT, Field(min_length=1)] = [0]
    max_steps: Annotated[list[Count], _ONE_OR_MORE, _DISTINCT, Field(min_length=1)] = [50]
    model: Any = None
    base_url: str | None = None
    model_options: dict[str, Any] = {}
    role_models: dict[str, RoleModel] = {}
    prices: dict[str, Price] = {}
    caps: Caps = Caps()
    concurrency: Annotated[Count, Field(le=1024)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_env_options(cls, data: Any) -> Any:
        """`split` and `data_dir` may stand beside `env`, as they do on the command line."""
        rest = dict(data)
        usual = {name: rest.pop(name) for name in ("split", "data_dir") if name in rest}
        options = rest.get("env_options", {})
        if usual and isinstance(options, Mapping):
            rest["env_options"] = {**options, **usual}
        return rest

    @field_validator("env")
    @classmethod
    def _makes_envs(cls, env: Any) -> Any:
        if not isinstance(env, str) and not callable(env):
            raise ValueError(f"Give an env's name, class or factory, not {env!r:.80}.")
        return env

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

    def replace(self, changes: Mapping[str, Any]) -> "Experiment":
        """This experiment with other values. A table is merged, key by key."""
        data = {name: getattr(self, name) for name in self.model_fields_set}
        if changes.get("env", self.env) != self.env and "env" in data:
            data |= {"env_options": {}, "tasks": None}  # They were the other env's.
        model = changes.get("model", self.model)
        if isinstance(self.model, str) and model != self.model and not self.role_models:
            data["prices"] = {name: self.prices[name] for name in self.prices if name != self.model}
            if str(model).partition("/")[0] != self.model.partition("/")[0]:
                data |= {"base_url": None, "model_options": {}}  # They suit the other kind.
        for name, value in changes.items():
            merge = isinstance(value, Mapping) and isinstance(data.get(name), dict | Caps)
            data[name] = {**dict(data[name]), **value} if merge else value
        try:
            return Experiment.model_validate(data)
        except ValueError as error:
            raise ValueError(explain(error)) from None


def read_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` words as a dict. A value is JSON where it can be, and otherwise text."""
    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"Expected KEY=VALUE, not {pair!r:.80}.")
        try:
            values[key] = json.loads(_PYTHON_SPELLING.get(text, text))
        except ValueError:
            values[key] = text
    return values


def to_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as labels and `run.json` hold them: no secret, and no object's address."""
    plain = to_jsonable_python(
        settings,
        fallback=lambda item: name_of(item if callable(item) else type(item)),
        inf_nan_mode="strings",
    )
    return dict(_without_secrets(plain))


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(value[key]) for key in value if not _SECRET.search(key)}
    return list(map(_without_secrets, value)) if isinstance(value, list) else value


def name_of(thing: Any) -> str:
    """Text for a value, a class or a function that is the same in every process."""
    if not callable(thing):
        return str(thing)
    thing = getattr(thing, "func", thing)  # A partial has no name of its own.
    return str(getattr(thing, "__name__", type(thing).__name__))


def shipped_experiments() -> dict[str, Path]:
    return {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}


def load_experiment(source: str | PathLike[str]) -> Experiment:
    """Read a TOML file, or the shipped experiment of that name."""
    file = Path(source)
    if not file.is_file():
        name, shipped = str(source).removesuffix(".toml"), shipped_experiments()
        check_names([name], shipped, "experiment file or name")
        file = shipped[name]
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{file} is too large for an experiment file: the limit is 1 MiB.")
    try:
        data = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if not data:
            raise ValueError("it is empty.")
        return Experiment.model_validate({"name": file.stem} | data)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text: save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file}: {explain(error)}") from None
