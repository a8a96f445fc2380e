"""Playing one planned episode, in this process or in one on a cluster."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from reflexgrad_agents.models import Cached, Metered, Model, Reply, Request, Tokens
from reflexgrad_agents.models.protocol import (
    ModelError,
    ModelRefused,
    ModelUnavailable,
    Unanswerable,
)
from reflexgrad_benchmarks.episode import Env, play_episode
from reflexgrad_benchmarks.records import Episode
from reflexgrad_benchmarks.run.folder import Key
from reflexgrad_benchmarks.run.ledger import Ledger
from reflexgrad_benchmarks.run.lineup import options_of, precision_of
from reflexgrad_benchmarks.run.plan import Plan, open_env
from reflexgrad_benchmarks.run.writer import pack
from reflexgrad_gym.adapter import ContractError


class Finished(NamedTuple):
    episode: Episode
    packed_trace: bytes | None


class Broken(NamedTuple):
    """A passing fault: a resume plays the episode again."""

    error: str


class Halted(NamedTuple):
    """The run cannot go on. `is_fault` tells a failure from a cap or an interruption."""

    reason: str
    is_fault: bool = True


Outcome = Finished | Broken | Halted


class Worker:
    """Threads share one worker. Each episode gets a new agent, and an env that is not in use."""

    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        self._plan = plan
        self._model = plan.lineup.load(lambda model: Cached(_Paid(model, ledger), ledger))
        self._idle: dict[int, list[Env]] = defaultdict(list)
        self._opened: list[Env] = []
        self._lock = threading.Lock()

    def play(self, key: Key) -> Outcome:
        entrant = self._plan.entrants[key.agent]
        guard = meter = None
        if self._model and entrant.needs_model:
            guard = _Guard(self._model, str(self._plan.manifest.model), key.seed)
            meter = Metered(guard, entrant.entry.max_calls)
        try:
            with self._borrow_env(key.max_steps) as env:
                agent = entrant.build(meter, key.seed)
                episode, trace = play_episode(
                    env, agent, meter, label=key.agent, task=key.task, seed=key.seed
                )
        except Exception as error:
            return _outcome(error)
        if guard and guard.fault:
            return _outcome(guard.fault)
        return Finished(episode, pack(trace))

    def close(self) -> None:
        for env in self._opened:
            env.close()

    @contextmanager
    def _borrow_env(self, max_steps: int) -> Iterator[Env]:
        with self._lock:
            spare = self._idle[max_steps].pop() if self._idle[max_steps] else None
            if spare is None and self._plan.most_envs:
                self._close_idle()  # Those with other step limits count too.
        env = spare or open_env(self._plan.experiment, max_steps)
        if spare is None:
            self._opened.append(env)
        try:
            yield env
        except ModelError:
            self._idle[max_steps].append(env)
            raise
        except Exception:  # It may be dead, and would then break every later episode too.
            self._opened.remove(env)
            with suppress(Exception):
                env.close()
            raise
        self._idle[max_steps].append(env)

    def _close_idle(self) -> None:
        for envs in self._idle.values():
            while envs:
                self._opened.remove(env := envs.pop())
                env.close()


class _NotAdmitted(ModelError):
    """The run is stopping."""


class _CannotSave(ModelError):
    """The run folder takes no more."""


class _Relay:
    """A model that passes both kinds of call on through `relay`."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self.name = model, name

    def write(self, request: Request) -> Reply:
        return self.relay(request, self._model.write)

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        return self.relay(request, lambda request: self._model.rank(request, options))

    def relay(self, request: Request, call: Callable[[Request], Reply]) -> Reply:
        raise NotImplementedError


class _Paid(_Relay):
    """Beneath the cache: books each call that really reaches the model."""

    def __init__(self, model: Model, ledger: Ledger) -> None:
        # The name is in the cache's key.
        super().__init__(model, f"{model.name} {options_of(model)}{precision_of(model)}")
        self._ledger = ledger

    def relay(self, request: Request, call: Callable[[Request], Reply]) -> Reply:
        if reason := self._ledger.admit():
            raise _NotAdmitted(reason)
        try:
            reply = call(request)
        except Unanswerable as error:
            self._ledger.charge(self._model.name, error.tokens or Tokens(), 0)
            raise
        except Exception as error:
            self._ledger.refund()
            if isinstance(error, ModelError):
                raise
            raise ModelUnavailable(_describe(error)) from error  # Not the agent's crash.
        self._ledger.charge(self._model.name, reply.tokens, reply.retries)
        return reply


class _Guard(_Relay):
    """One episode's calls, made safe from what a user's agent may leave out or swallow."""

    def __init__(self, model: Model, name: str, seed: int) -> None:
        super().__init__(model, name)
        self.fault: ModelError | None = None
        self._seed = seed
        self._numbers = itertools.count(1)

    def relay(self, request: Request, call: Callable[[Request], Reply]) -> Reply:
        if request.seed != self._seed or not request.number:  # Both are in the cache's key.
            request = replace(
                request, seed=self._seed, number=request.number or next(self._numbers)
            )
        if self.fault is None:
            try:
                return call(request)
            except Unanswerable:
                raise
            except ModelError as error:
                self.fault = error
            except OSError as error:
                self.fault = _CannotSave(cannot_save(error))
            except Exception as error:
                self.fault = ModelUnavailable(_describe(error))
        raise self.fault


def cannot_save(error: OSError) -> str:
    return f"the run folder cannot be written ({error})"


def _outcome(error: Exception) -> Broken | Halted:
    if isinstance(error, _NotAdmitted):
        return Halted(str(error), is_fault=False)
    if isinstance(error, ModelRefused | ContractError | _CannotSave):
        return Halted(str(error))
    return Broken(str(error) if isinstance(error, ModelError) else _describe(error))


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
