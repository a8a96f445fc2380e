"""The models of a run: the main one, and those that take over a role."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel

from reflexgrad_agents.models import (
    DEFAULT_MODEL,
    NEUTRAL_OPTIONS,
    ByRole,
    Model,
    ScriptedModel,
    load_model,
)
from reflexgrad_benchmarks.run.experiment import Experiment, Price, RoleModel, to_json
from reflexgrad_benchmarks.run.prices import look_up_price
from reflexgrad_gym.typos import check_names

USUAL_ROLES = (
    *("actor", "evaluator", "gradient", "diagnosis", "plan", "todo"),
    *("critic", "judge", "proposer", "reflector", "reviser"),
)
"""An agent may have any others, so only a near miss of one of these is taken for a typo."""

MAIN = ""
"""Stands for the roles that have no model of their own."""


@dataclass(frozen=True)
class Lineup:
    """Each process loads its own models from `specs`, which is empty if no agent needs one."""

    specs: dict[str, RoleModel]

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        main = RoleModel(
            model=DEFAULT_MODEL if experiment.model is None else experiment.model,
            base_url=experiment.base_url,
            options=experiment.model_options,
        )
        if experiment.model is None and experiment.base_url:
            raise ValueError("A base URL needs the name of a model there: openai/NAME.")
        near = (
            role
            for role in experiment.role_models
            if get_close_matches(role.lower(), USUAL_ROLES, cutoff=0.8)
        )
        check_names(near, USUAL_ROLES, "role")
        roles = {role: _inherit(spec, main) for role, spec in experiment.role_models.items()}
        return cls({MAIN: main, **roles})

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(map(_name, self.specs.values())))

    @property
    def is_in_process(self) -> bool:
        return any(name.startswith("local/") for name in self.names)

    @property
    def is_hosted(self) -> bool:
        """A scripted model counts as not: the order of its replies is the order of the calls."""
        return any(
            not _name(spec).startswith("local/") and not isinstance(spec.model, ScriptedModel)
            for spec in self.specs.values()
        )

    def load(self, wrap: Callable[[Model], Model]) -> Model | None:
        models = {role: wrap(model) for role, model in self._models().items()}
        return ByRole(models.pop(MAIN), models) if models else None

    def describe(self, experiment: Experiment) -> dict[str, Any]:
        """The manifest's fields. Raises `ValueError` for a bad name, option or price."""
        models = self._models()
        if not models:
            return {}
        prices = self._prices(models, experiment)
        return {
            "model": models[MAIN].name,
            "base_url": getattr(models[MAIN], "base_url", None),
            "role_models": {role: model.name for role, model in models.items() if role != MAIN},
            "model_options": {
                f"{role}.{name}".lstrip("."): value
                for role, model in models.items()
                for name, value in options_of(model).items()
            },
            "precisions": _precisions(models),
            "prices": {name: dict(price) for name, price in prices.items()},
        }

    def precisions(self) -> dict[str, str]:
        """What the models that have a precision would compute in on this machine."""
        return _precisions(self._models())

    def _models(self) -> dict[str, Model]:
        return {role: _load(spec) for role, spec in self.specs.items()}

    def _prices(self, models: dict[str, Model], experiment: Experiment) -> dict[str, Price]:
        names = [model.name for model in models.values()]
        if not experiment.prices.keys() >= set(names):  # Then a spare price may be a mistyped one.
            check_names(experiment.prices, names, "priced model")
        prices = {}
        for model in models.values():
            given = experiment.prices.get(model.name)
            if price := given or look_up_price(model.name, getattr(model, "base_url", None)):
                prices[model.name] = price
            elif experiment.caps.cost:
                raise ValueError(
                    f"A cap on cost needs the price of {model.name}, which is unknown. "
                    f"Give it in dollars for a million tokens: --price {model.name}=IN,OUT"
                )
        return prices


def options_of(model: Model) -> dict[str, Any]:
    """The options that shape a model's replies."""
    options = getattr(model, "options", None)
    pairs = options if isinstance(options, BaseModel) else ()
    return to_json({name: value for name, value in pairs if name not in NEUTRAL_OPTIONS})


def precision_of(model: Model) -> str:
    """Empty for a model that does not say, as on a server."""
    return str(getattr(model, "precision", ""))


def _precisions(models: dict[str, Model]) -> dict[str, str]:
    return {role or "main": it for role, model in models.items() if (it := precision_of(model))}


def _name(spec: RoleModel) -> str:
    return str(getattr(spec.model, "name", spec.model)).strip()


def _load(spec: RoleModel) -> Model:
    if isinstance(spec.model, str):
        return load_model(spec.model, spec.base_url, **spec.options)
    if not hasattr(spec.model, "write") or not hasattr(spec.model, "name"):
        raise ValueError(f"A model is a name or has `name` and `write`, unlike {spec.model!r:.80}.")
    if spec.base_url or spec.options:
        raise ValueError("A base URL and model options go with a model's name, not a loaded model.")
    model: Model = spec.model
    return model


def _inherit(spec: RoleModel, main: RoleModel) -> RoleModel:
    """A role's model is on the main server, with the main options, unless it has a URL."""
    same_kind = _name(spec).partition("/")[0] == _name(main).partition("/")[0]
    if spec.base_url or not same_kind or not isinstance(spec.model, str):
        return spec
    if not isinstance(main.model, str) and not _name(main).startswith("local/"):
        raise ValueError(f"Beside a loaded model, load {spec.model} too, or give its base URL.")
    return RoleModel(model=spec.model, base_url=main.base_url, options=main.options | spec.options)
