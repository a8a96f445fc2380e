"""All that the model is asked: short questions, each put once an episode."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from reflexgrad_agents.agent import Agent
from reflexgrad_agents.models.protocol import OutOfCalls
from reflexgrad_prompts import Prompt

MAX_OPTIONS = 60
"""Options past so many are not shown, and tie with the worst that is."""
TEMPERATURE = 2.0
"""A model is too sure of its first answer, so its log-probabilities are divided by this."""
SURE = 0.7
"""The chance at which an answer is acted on where a mistake is dear."""
BIAS = 0.35
"""The share of an option's score in a question without content that is taken for bias."""


class Questions:
    """Asks through `agent`. A `question` names a prompt, and is the role of its calls.

    After `most` calls, or once a cap on calls is spent, options tie and nothing is written.
    """

    def __init__(self, agent: Agent, most: int) -> None:
        self._agent, self._most = agent, most
        self._answers: dict[tuple[Prompt, tuple[str, ...]], Any] = {}

    def rank(self, question: str, options: Iterable[str], **values: Any) -> dict[str, float]:
        """Each option's probability, best first."""
        every = list(dict.fromkeys(options))
        shown = tuple(every[:MAX_OPTIONS])
        scores: Sequence[float] = ()
        if len(shown) > 1:
            prompt = self._render(question, options=shown, **values)
            scores = self._once(prompt, shown, lambda: self._agent.rank(prompt, shown, question))
        logits = np.full(len(every), min(scores, default=0.0))
        logits[: len(scores)] = scores
        logits = logits.clip(min=-300)  # No chance may come to 0, since some are divided by.
        if np.array_equal(logits, logits.round()):
            logits *= TEMPERATURE**2  # Places in a server's written list, not log-probabilities.
        chances = np.exp(logits / TEMPERATURE - np.logaddexp.reduce(logits / TEMPERATURE))
        return dict(sorted(zip(every, chances.tolist(), strict=True), key=lambda pair: -pair[1]))

    def calibrated(self, question: str, options: Collection[str], words: str) -> dict[str, float]:
        """As `rank`, less the liking for an option that the model shows whatever the `words`."""
        asked, blank = (self.rank(question, options, words=about) for about in (words, ""))
        return shares({option: chance / blank[option] ** BIAS for option, chance in asked.items()})

    def best(self, question: str, options: Iterable[str], **values: Any) -> str:
        return next(iter(self.rank(question, options, **values)))

    def write(self, question: str, **values: Any) -> str:
        return self.answer(self._render(question, **values), question)

    def answer(self, prompt: Prompt, role: str) -> str:
        return self._once(prompt, (), lambda: self._agent.ask(prompt, role)) or ""

    def _render(self, question: str, **values: Any) -> Prompt:
        return self._agent.prompts.render(f"grounded/{question}", **values)

    def _once(self, prompt: Prompt, options: tuple[str, ...], call: Callable[[], Any]) -> Any:
        if (prompt, options) not in self._answers and len(self._answers) < self._most:
            with suppress(OutOfCalls):
                self._answers[prompt, options] = call()
        return self._answers.get((prompt, options), ())


def shares(weights: dict[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {option: weight / total for option, weight in weights.items()}
