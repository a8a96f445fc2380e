"""Getting a request past a server that rejects it, so that a model we know nothing of works."""

from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

from reflexgrad_agents.models.billing import Bill
from reflexgrad_agents.models.chat import Chat, messages
from reflexgrad_agents.models.hosted.completion import Completion
from reflexgrad_agents.models.hosted.errors import Flagged, InternalError, LimitTooSmall
from reflexgrad_agents.models.hosted.parameters import (
    LIMIT,
    OLD_LIMIT,
    SAMPLING,
    Parameters,
    SupportedParameters,
)
from reflexgrad_agents.models.protocol import (
    ContextOverflow,
    ModelRefused,
    ModelUnavailable,
    Request,
    Unanswerable,
)
from reflexgrad_prompts import render

if TYPE_CHECKING:
    from reflexgrad_agents.models.hosted.endpoint import Endpoint

ASK_AGAIN = 3
"""Times that a rejected request is sent again as it is, before a parameter is suspected."""
LARGEST_LIMIT = 2**17


class Negotiator:
    """Sends the `required` fields always, and the optional ones that the model `name` accepts."""

    def __init__(
        self, endpoint: "Endpoint", name: str, thinking: bool | None, required: dict[str, Any]
    ) -> None:
        self._endpoint, self._required = endpoint, required
        self._supported = SupportedParameters(name, thinking)

    def complete(
        self, request: Request, limit: int, multiple: int, schema: dict[str, Any] | None, bill: Bill
    ) -> tuple[Completion, Parameters]:
        """The answer, of at most `limit * multiple` tokens, and the parameters that got it.

        After a rejection, mend what it names; or else ask again, then leave out a guess.
        """
        chosen = self._supported.choose(request, limit * multiple, schema)
        guesses = chain([()] * ASK_AGAIN, self._supported.guesses(chosen))
        guess: tuple[str, ...] | None = ()
        rejected: set[str] = set()
        at_first = set(chosen)
        repeats, is_resized = 0, False
        while guess is not None:
            sent = _without(chosen, guess)
            try:
                completion = self._endpoint.complete(self._body(request, sent), bill)
            except InternalError as error:
                completion, dropped = self._avoid_crash(request, sent, bill, error)
                sent, guess = _without(sent, dropped), guess + dropped
            except Unanswerable as error:
                is_resized |= isinstance(error, LimitTooSmall)
                if self._mend(request, chosen, rejected, error):
                    continue
                failure, guess = error, next(guesses, None)
                if guess == ():
                    self._endpoint.back_off(repeats, bill)
                    repeats += 1
                elif isinstance(error, Flagged):
                    break
                continue
            rejected.update(guess)
            size = chosen.get(LIMIT) or chosen.get(OLD_LIMIT)
            if multiple > 1 or is_resized:  # It is the size that was refused, not the field.
                rejected -= {LIMIT, OLD_LIMIT}
            is_over = size and completion.tokens and completion.tokens.output > size
            if completion.is_from_ollama or is_over:
                rejected.add(LIMIT)  # Ignored, rather than rejected.
            self._supported.learn(request, sent, rejected, sent.keys() - at_first - {OLD_LIMIT})
            return completion, sent
        raise self._final(failure, bill) from None

    def _mend(
        self, request: Request, chosen: Parameters, rejected: set[str], error: Unanswerable
    ) -> bool:
        """Change `chosen` as the error asks, if it asks for anything."""
        limit = next(iter(chosen.keys() & {LIMIT, OLD_LIMIT}), None)
        demanded = self._supported.demanded(str(error))
        if isinstance(error, ContextOverflow):
            if limit is None:
                raise error
            del chosen[limit]  # Some servers count the reply's limit against the context.
        elif isinstance(error, LimitTooSmall) and limit:
            chosen[limit] *= 4
            if chosen[limit] > LARGEST_LIMIT:
                del chosen[limit]
        elif isinstance(error, Flagged | LimitTooSmall):
            return False
        elif "temperature" in str(error) and request.temperature > 1:  # Out of its range.
            raise ModelRefused(str(error)) from None
        elif named := self._supported.named(chosen, str(error)):
            value = chosen.pop(named)
            rejected.add(named)
            if named == LIMIT:
                chosen[OLD_LIMIT] = value
        elif demanded.keys() - chosen.keys() - rejected:
            chosen |= demanded
        else:
            return False
        return True

    def _avoid_crash(
        self, request: Request, sent: Parameters, bill: Bill, error: InternalError
    ) -> tuple[Completion, tuple[str, ...]]:
        for suspects in self._supported.crash_suspects(sent):
            with suppress(ModelUnavailable, Unanswerable):
                body = self._body(request, _without(sent, suspects))
                return self._endpoint.complete(body, bill, retry=False), suspects
        raise error

    def _body(self, request: Request, optional: Parameters) -> dict[str, Any]:
        body, prompt = dict(optional), request.prompt
        turns = messages(prompt, system_role=body.pop("system", False))
        if isinstance(prompt, Chat):
            own = prompt.params.keys() - {LIMIT, OLD_LIMIT, *SAMPLING}
            body |= {name: value for name, value in prompt.params.items() if name in own}
            body |= {"tools": prompt.tools} if prompt.tools else {}
        return {**body, **self._required, "messages": turns}

    def _final(self, error: Unanswerable, bill: Bill) -> Exception:
        """One tiny prompt tells a server that rejects all of them from one that rejects this."""
        try:
            self._endpoint.complete(self._body(Request(render("models/probe")), {}), bill)
        except Unanswerable:
            return ModelRefused(str(error))
        return error


def _without(parameters: Parameters, names: tuple[str, ...]) -> Parameters:
    return {name: value for name, value in parameters.items() if name not in names}
