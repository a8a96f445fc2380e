"""What a run has paid for, over all its resumes: the replies, the totals, and the caps on them."""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from reflexgrad_agents.models import DiskStore, Tokens
from reflexgrad_benchmarks.experiment.prices import Prices
from reflexgrad_benchmarks.experiment.specs import Caps
from reflexgrad_benchmarks.records import Manifest
from reflexgrad_gym.errors import UsageError

SPENT = "spent.json"
CACHE = "cache.sqlite"
_PAGE = 4096
"""`spent.json` is one page, overwritten in place: that is never torn, and needs no free space."""


@dataclass(frozen=True)
class Spent:
    """Billed requests, so none that the cache answered. None is unknown."""

    calls: int = 0
    retries: int = 0
    tokens: int | None = 0
    cost: float | None = 0.0
    calls_left: float = field(default=math.inf, compare=False)
    """How many more calls the caps allow, if each costs as much as the largest so far."""
    served_by: dict[str, str] = field(default_factory=dict, compare=False)


class _Totals(BaseModel):
    """`tokens` and `costs` are by model, and `served_by` by its key in the cache."""

    calls: int = 0
    retries: int = 0
    without_usage: int = 0
    tokens: dict[str, Tokens] = {}
    costs: dict[str, float] = {}
    most_tokens: int = 0
    most_cost: float = 0.0
    served_by: dict[str, str] = {}


class Spending:
    """Every request asks here first. On Ray it is an actor, so it deals in plain values."""

    def __init__(self, folder: Path, caps: Caps, manifest: Manifest) -> None:
        self._caps, self._prices = caps, Prices(manifest)
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._is_saved = True
        self._stopped: str | None = None
        self._folder = folder
        self._store: DiskStore | None = None
        file = folder / SPENT
        file.touch()
        try:
            self._totals = totals = _Totals.model_validate_json(file.read_bytes() or b"{}")
        except ValidationError:
            raise UsageError(f"{file} is damaged: delete it to count from zero.") from None
        for model in totals.tokens.keys() & self._prices.given.keys():  # A price may be new.
            totals.costs[model] = self._prices.cost(model, totals.tokens[model]) or 0.0
        totals.served_by |= {
            it.cache_key: it.served_by for it in manifest.all_models if it.served_by
        }
        self._without_usage_before = totals.without_usage
        self._file = file.open("r+b", buffering=0)

    def get(self, key: str) -> str | None:
        return self._cache().get(key)

    def put(self, key: str, value: str) -> str:
        return self._cache().put(key, value)

    def admit(self) -> str | None:
        """Count one request before it is sent, or say why the run may make no more."""
        with self._lock:
            if reason := self._stopped or self._cap_reached():
                return reason
            self._totals.calls += 1
        if self._caps.calls:  # That cap is exact even after a kill.
            self._save(wait=True)
        return None

    def refund(self) -> None:
        """The admitted request got no answer."""
        with self._lock:
            self._totals.calls -= 1
        self._save()

    def charge(self, model: str, tokens: Tokens | None, retries: int) -> None:
        cost = self._prices.cost(model, tokens)
        with self._lock:
            totals = self._totals
            totals.retries += retries
            if tokens is None:
                totals.without_usage += 1
            else:
                totals.tokens[model] = totals.tokens.get(model, Tokens()) + tokens
                totals.most_tokens = max(totals.most_tokens, tokens.input + tokens.output)
            if cost is not None:
                totals.costs[model] = totals.costs.get(model, 0.0) + cost
                totals.most_cost = max(totals.most_cost, cost)
        self._save()

    def first_served_by(self, cache_key: str, name: str) -> str:
        """The name in the first reply of this model. It is `name` if there has been none."""
        with self._lock:
            first = self._totals.served_by.setdefault(cache_key, name)
        self._save(wait=True)
        return first

    def spent(self) -> Spent:
        with self._lock:
            totals, complete = self._totals, not self._totals.without_usage
            priced = complete and totals.tokens.keys() <= totals.costs.keys()
            return Spent(
                totals.calls,
                totals.retries,
                self._tokens() if complete else None,
                self._cost() if priced else None,
                self._calls_left(),
                dict(totals.served_by),
            )

    def stop(self, reason: str) -> None:
        """Admit no more requests."""
        self._stopped = reason

    def flush(self) -> None:
        """Save what `_save` has put off. A failure is met again by the next call."""
        if not self._is_saved:
            with suppress(OSError):
                self._save(wait=True)

    def close(self) -> None:
        self.stop("the run has ended")
        self.flush()
        self._file.close()
        if self._store:
            self._store.close()

    def _cache(self) -> DiskStore:
        """Opened at the first call, so that a damaged cache blocks no run that can do without."""
        if self._store is None:
            with self._lock:
                self._store = self._store or DiskStore(self._folder / CACHE)
        return self._store

    def _tokens(self) -> int:
        return sum(tokens.input + tokens.output for tokens in self._totals.tokens.values())

    def _cost(self) -> float:
        return round(sum(self._totals.costs.values()), 10)  # A sum of cents must reach its cap.

    def _cap_reached(self) -> str | None:
        caps, totals = self._caps, self._totals
        if caps.calls and totals.calls >= caps.calls:
            return f"the cap of {caps.calls:,} calls is reached"
        if caps.tokens and self._tokens() >= caps.tokens:
            return f"the cap of {caps.tokens:,} tokens is reached"
        if caps.cost and self._cost() >= caps.cost:
            return f"the cap of ${caps.cost:g} is reached"
        if (caps.tokens or caps.cost) and totals.without_usage > self._without_usage_before:
            return "the model reports no token counts, so only a cap on calls can be kept"
        return None

    def _calls_left(self) -> float:
        totals, caps = self._totals, self._caps
        left = (caps.calls or math.inf) - totals.calls
        if (caps.tokens or caps.cost) and not totals.most_tokens:
            return 0
        if caps.tokens:
            left = min(left, (caps.tokens - self._tokens()) / totals.most_tokens)
        if caps.cost and totals.most_cost:
            left = min(left, (caps.cost - self._cost()) / totals.most_cost)
        return left

    def _save(self, wait: bool = False) -> None:
        """Put off while another thread writes: hundreds of threads would queue for the file."""
        self._is_saved = False
        if self._writing.acquire(blocking=wait):
            try:
                with self._lock:
                    self._is_saved, text = True, self._totals.model_dump_json()
                self._file.seek(0)
                self._file.write(text.encode().ljust(_PAGE))
            finally:
                self._writing.release()
