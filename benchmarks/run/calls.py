"""The layers that a model call passes: the episode's guard, the cache, the caps, the model."""

from collections.abc import Callable, Sequence

from reflexgrad_agents.models import Billed, ByRole, Cached, Model, Reply, Request, Store
from reflexgrad_agents.models.protocol import (
    ModelError,
    ModelRefused,
    ModelUnavailable,
    Unanswerable,
)
from reflexgrad_benchmarks.blame import cannot_save, summary_of
from reflexgrad_benchmarks.experiment.models import load
from reflexgrad_benchmarks.experiment.plan import RunPlan
from reflexgrad_benchmarks.experiment.specs import ModelSpec
from reflexgrad_benchmarks.monitor import Monitor
from reflexgrad_benchmarks.records import ModelEntry
from reflexgrad_benchmarks.run.spending import Spending
from reflexgrad_prompts import render


class AnotherModel(ModelRefused):
    """The server now names another model than it did."""


def load_models(plan: RunPlan, cache: Store, spending: Spending | None) -> dict[str, Model]:
    """Each main model with its roles, by name. Without `spending`, only the cache answers."""

    def layers(spec: ModelSpec | None, entry: ModelEntry) -> Model:
        model = load(spec) if spec else None
        if model is None or spending is None:
            return Cached(_Offline(model, entry.name), cache, entry.cache_key)
        names = None if "server" in plan.experiment.same else spending
        return Cached(Billed(_Checked(model, entry, names), spending), cache, entry.cache_key)

    manifest, specs = plan.manifest, plan.models
    roles = {role: layers(specs.roles.get(role), entry) for role, entry in manifest.roles.items()}
    return {
        name: ByRole(layers(specs.main.get(name), entry), roles)
        for name, entry in manifest.models.items()
    }


def probe_servers(plan: RunPlan, spending: Spending) -> str | None:
    """Why a finished run is another model's, if it is. It would make no call that could show it.

    One tiny request goes to each server that names its own model in replies and nowhere else.
    """
    entries = plan.manifest.models | plan.manifest.roles
    for name, spec in (plan.models.main | plan.models.roles).items():
        entry = entries[name]
        if entry.listed_as or entry.served_by in (None, entry.name.partition("/")[2]):
            continue
        model = Billed(_Checked(load(spec), entry, spending), spending)
        try:
            model.write(Request(render("models/probe")))
        except AnotherModel as error:
            return str(error)
        except ModelError:  # A finished run does not need its server.
            continue
    return None


class _Wrapper:
    """A model that passes both kinds of call through `around`."""

    def __init__(self, model: Model) -> None:
        self._model, self.name = model, model.name
        self.deterministic: bool = getattr(model, "deterministic", False)

    def write(self, request: Request) -> Reply:
        return self.around(lambda: self._model.write(request))

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        return self.around(lambda: self._model.rank(request, options))

    def around(self, call: Callable[[], Reply]) -> Reply:
        raise NotImplementedError


class Guard(_Wrapper):
    """One episode's calls. It keeps their first `fault`, which an agent may swallow."""

    def __init__(self, model: Model, monitor: Monitor) -> None:
        super().__init__(model)
        self.fault: ModelError | None = None
        self.unanswered: Unanswerable | None = None
        self.has_answered = False
        self._monitor = monitor

    def around(self, call: Callable[[], Reply]) -> Reply:
        if self.fault is None:
            try:
                with self._monitor.calling_model():
                    reply = call()
                self.has_answered = True
                return reply
            except Unanswerable as error:
                self.unanswered = error
                raise
            except ModelError as error:
                self.fault = error
            except OSError as error:  # Of the cache or the totals.
                self.fault = ModelRefused(cannot_save(error))
            except Exception as error:
                self.fault = ModelUnavailable(summary_of(error))
                self.fault.__cause__ = error
        raise self.fault


class _Checked(_Wrapper):
    """Beneath the cache: marks any error as the model's, and refuses another model's reply."""

    def __init__(self, model: Model, entry: ModelEntry, names: Spending | None) -> None:
        super().__init__(model)
        self._cache_key, self._names, self._first = entry.cache_key, names, ""

    def around(self, call: Callable[[], Reply]) -> Reply:
        try:
            reply = call()
        except ModelError:
            raise
        except Exception as error:
            raise ModelUnavailable(summary_of(error)) from error
        if self._names and (name := reply.served_by[:200]):
            self._first = self._first or self._names.first_served_by(self._cache_key, name)
            if name != self._first:
                raise AnotherModel(
                    f"{self.name} was served by {self._first!r}, and now by {name!r}. "
                    "Give another --out, or --same server if it is one model."
                )
        return reply


class _Offline(_Wrapper):
    """Stands for a model that must not be called, and has the same cache keys."""

    def __init__(self, model: Model | None, name: str) -> None:
        self.name, is_local = name, name.startswith("local/")
        self.deterministic = getattr(model, "deterministic", False) if model else is_local

    def around(self, call: Callable[[], Reply]) -> Reply:
        raise ModelError("The cache does not hold this call.")
