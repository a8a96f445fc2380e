"""What a run has paid for, over all its resumes: the replies, the totals, and the caps on them."""

import math
import threading
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from reflexgrad_agents.models import DiskStore, Tokens
from reflexgrad_benchmarks.run.experiment import Caps, Price
from reflexgrad_benchmarks.run.prices import cost_of

SPENT = "spent.json"
CACHE = "cache.sqlite"
_PAGE = 4096
"""`spent.json` is one page, overwritten in place: that is never torn, and needs no free space."""


@dataclass(frozen=True)
class Spent:
    """Requests that reached a model, so none answered from the cache. None is unknown."""

    calls: int = 0
    retries: int = 0
    tokens: int | None = 0
    cost: float | None = 0.0
    calls_left: float = math.inf
    """How many more calls the caps allow, going by the average call so far."""


class _Book(BaseModel):
    calls: int = 0
    answered: int = 0
    retries: int = 0
    without_usage: int = 0
    tokens: dict[str, Tokens] = {}


class Ledger:
    """Every call asks here first. On Ray it is an actor, so it takes and returns plain values."""

    def __init__(self, folder: Path, caps: Caps, prices: dict[str, Price]) -> None:
        self._caps, self._prices = caps, prices
        self._lock = threading.Lock()
        self._stopped: str | None = None
        file = folder / SPENT
        file.touch()
        try:
            self._book = _Book.model_validate_json(file.read_bytes() or b"{}")
        except ValidationError:
            raise ValueError(f"{file} is damaged: delete it to count from zero.") from None
        self._without_usage_before = self._book.without_usage
        self._store = DiskStore(folder / CACHE)
        self._file = file.open("r+b", buffering=0)

    def get(self, key: str) -> str | None:
        return self._store.get(key)

    def put(self, key: str, value: str) -> str:
        return self._store.put(key, value)

    def admit(self) -> str | None:
        """Count one call before it is sent, or say why the run may make no more."""
        with self._lock:
            if reason := self._stopped or self._cap_reached():
                return reason
            self._book.calls += 1
            if self._caps.calls:  # That cap is exact even after a kill. Else the next save will do.
                self._save()
            return None

    def refund(self) -> None:
        """The admitted call got no answer."""
        with self._lock:
            self._book.calls -= 1
            self._save()

    def charge(self, model: str, tokens: Tokens | None, retries: int) -> None:
        with self._lock:
            book = self._book
            book.answered += 1
            book.retries += retries
            book.without_usage += tokens is None
            book.tokens[model] = book.tokens.get(model, Tokens()) + (tokens or Tokens())
            self._save()

    def spent(self) -> Spent:
        with self._lock:
            book, complete = self._book, not self._book.without_usage
            priced = complete and book.tokens.keys() <= self._prices.keys()
            return Spent(
                book.calls,
                book.retries,
                self._tokens() if complete else None,
                self._cost() if priced else None,
                self._calls_left(),
            )

    def stop(self, reason: str) -> None:
        """Admit no more calls."""
        self._stopped = reason

    def close(self) -> None:
        with self._lock:
            self._stopped = "the run has ended"
            self._file.close()
            self._store.close()

    def _tokens(self) -> int:
        return sum(tokens.input + tokens.output for tokens in self._book.tokens.values())

    def _cost(self) -> float:
        priced = self._book.tokens.keys() & self._prices.keys()
        return sum(cost_of(self._book.tokens[model], self._prices[model]) for model in priced)

    def _cap_reached(self) -> str | None:
        caps = self._caps
        if caps.calls and self._book.calls >= caps.calls:
            return f"the cap of {caps.calls:,} calls is reached"
        if caps.tokens and self._tokens() >= caps.tokens:
            return f"the cap of {caps.tokens:,} tokens is reached"
        if caps.cost and self._cost() >= caps.cost:
            return f"the cap of ${caps.cost:g} is reached"
        if (caps.tokens or caps.cost) and self._book.without_usage > self._without_usage_before:
            return "the model reports no token counts, so only a cap on calls can be kept"
        return None

    def _calls_left(self) -> float:
        book, caps = self._book, self._caps
        most = caps.calls or math.inf
        for cap, used in ((caps.tokens, self._tokens), (caps.cost, self._cost)):
            if cap and not book.answered:
                return 0
            if cap and used():
                most = min(most, book.answered * cap / used())
        return most - book.calls

    def _save(self) -> None:
        self._file.seek(0)
        self._file.write(self._book.model_dump_json().encode().ljust(_PAGE))
