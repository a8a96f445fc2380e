"""Charging each billed request to a budget. One call may take several, as when a reply is empty."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from reflexgrad_agents.models import protocol
from reflexgrad_agents.models.protocol import Model, Reply, Request, Tokens, Unanswerable
from reflexgrad_agents.models.wrappers import ModelWrapper


class Budget(Protocol):
    """Each `admit` that passes is followed by one `charge` or one `refund`."""

    def admit(self) -> str | None:
        """Count one request before it is sent, or say why no more may be."""

    def charge(self, model: str, tokens: Tokens | None, retries: int) -> None:
        """The request was answered, after `retries` unbilled attempts. None is unknown usage."""

    def refund(self) -> None:
        """The request got no answer."""


class Bill:
    """The requests of one call. A model that may send several uses `admit` and `charge` on each."""

    def __init__(self, model: str = "", budget: Budget | None = None) -> None:
        self.tokens: Tokens | None = Tokens()
        self.requests = self.retries = 0
        self._model, self._budget = model, budget
        self._admitted, self._retries_charged = False, 0

    def admit(self) -> None:
        """Raises `BudgetSpent`. A request that was not charged leaves its place to the next."""
        if not self._admitted and self._budget and (reason := self._budget.admit()):
            raise protocol.BudgetSpent(reason)
        self._admitted = True

    def charge(self, tokens: Tokens | None) -> None:
        self._admitted = False
        self.requests += 1
        self.tokens = self.tokens + tokens if self.tokens and tokens else None
        if self._budget:
            self._budget.charge(self._model, tokens, self.retries - self._retries_charged)
        self._retries_charged = self.retries

    def close(self) -> None:
        if self._admitted and self._budget:
            self._budget.refund()


class Billed(ModelWrapper):
    """Charges each request of `model` to `budget`. It goes inside the cache, whose hits are free.

    Example:
        >>> class Spent:
        ...     def admit(self):
        ...         return "The cap is reached."
        >>> Billed(ScriptedModel("look"), Spent()).write(Request(Prompt("Your command?")))
        Traceback (most recent call last):
        reflexgrad_agents.models.protocol.BudgetSpent: The cap is reached.
    """

    def __init__(self, model: Model, budget: Budget) -> None:
        super().__init__(model)
        self.budget = budget

    def call(self, request: Request, options: Sequence[str] | None) -> Reply:
        bill = Bill(self.name, self.budget)
        bill.admit()
        try:
            reply = super().call(replace(request, bill=bill), options)
            if not bill.requests:
                bill.retries = reply.retries
                bill.charge(reply.tokens)
        except Unanswerable as error:
            if not bill.requests and error.tokens not in (None, Tokens()):
                bill.charge(error.tokens)
            error.tokens, error.requests = bill.tokens, bill.requests
            raise
        finally:
            bill.close()
        return reply if reply.time else replace(reply, time=time.time())
