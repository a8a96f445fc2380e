"""The parts of an experiment, as users write them: an agent, a model, a price and the caps."""

import shlex
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from reflexgrad_benchmarks.experiment.values import HIDDEN, name_of, read_pairs, to_json
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.typos import check_names

Count = Annotated[int, Field(ge=1, strict=True)]


class Strict(BaseModel):
    """An unknown key is an error that names the nearest known one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            check_names(data, cls.model_fields, "key")
        return data


class AgentSpec(Strict):
    """One agent, or with `sweep`, one for each combination of the swept values.

    From Python, `name` may also be a class or a factory. `recovering` puts `Recovering` round it,
    and may be a table of that wrapper's settings.
    """

    name: Any
    label: str | None = Field(default=None, min_length=1)
    settings: dict[str, Any] = {}
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    calls_per_task: Count | None = None
    recovering: bool | dict[str, Any] = False

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        """`"reflexgrad k=2 label=eager"` stands for a whole table."""
        if not isinstance(data, str):
            return data if isinstance(data, Mapping | cls) else {"name": data}
        name, *words = shlex.split(data) or [""]
        settings = read_pairs(words)
        own = {key: settings.pop(key) for key in _OWN_WORDS if key in settings}
        dotted = [key for key in settings if key.startswith("recovering.")]
        if dotted:
            own["recovering"] = {key.partition(".")[2]: settings.pop(key) for key in dotted}
        return {"name": name, "settings": settings, **own}

    @field_validator("name")
    @classmethod
    def _makes_agents(cls, name: Any) -> Any:
        if not isinstance(name, str) and not callable(name):
            raise UsageError(
                f"Each episode gets a new agent: give a name, class or factory, not {name!r:.80}."
            )
        return name

    @property
    def recovering_settings(self) -> dict[str, Any] | None:
        if isinstance(self.recovering, dict):
            return self.recovering
        return {} if self.recovering else None

    def variants(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each label with its settings. A label that is not given spells out the settings."""
        own: dict[str, Any] = {"calls_per_task": self.calls_per_task} if self.calls_per_task else {}
        if (wrapper := self.recovering_settings) is not None:
            own |= {f"recovering.{key}": wrapper[key] for key in wrapper} or {"recovering": True}
        for values in product(*self.sweep.values()):
            swept = dict(zip(self.sweep, values, strict=True))
            settings = self.settings | swept
            words = (
                f"{key}={value}"
                for key, value in to_json(swept if self.label else settings | own).items()
                if key in swept or not str(value).startswith(HIDDEN)
            )
            yield " ".join([self.label or name_of(self.name), *words]), settings


_OWN_WORDS = ("label", "calls_per_task", "recovering")


class ModelSpec(Strict):
    """A model: its name, `NAME@URL`, a table, or from Python a `Model`."""

    model: Any
    base_url: str | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, str) and "@http" in data:
            name, _, rest = data.partition("@http")
            return {"model": name, "base_url": f"http{rest}"}
        return data if isinstance(data, Mapping | cls) else {"model": data}

    @property
    def name(self) -> str:
        return str(getattr(self.model, "name", self.model)).strip()

    @property
    def kind(self) -> str:
        """`openai` or `local`, for a model that is given by name."""
        return self.name.partition("/")[0]


class Price(Strict):
    """US dollars for a million tokens. Cached input costs as much as other input unless given."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        """`"1.25,10"` stands for a table."""
        if isinstance(data, Mapping | cls):
            return data
        if len(figures := str(data).split(",")) not in {2, 3}:
            raise UsageError(f"A price is MODEL=IN,OUT or MODEL=IN,OUT,CACHED, not {data!r}.")
        return dict(zip(cls.model_fields, figures, strict=False))


class Caps(Strict):
    """What a run may spend in all, over every resume. `cost` is in US dollars."""

    calls: Count | None = None
    tokens: Count | None = None
    cost: float | None = Field(default=None, gt=0)

    def __bool__(self) -> bool:
        return bool(self.calls or self.tokens or self.cost)
