"""The two kinds of call: writing a reply, and ranking options by their log-probability."""

import math
from collections.abc import Sequence

from reflexgrad_agents.models.chat import Chat
from reflexgrad_agents.models.local.conversation import answer, chat_prompt
from reflexgrad_agents.models.local.engine import Decoding
from reflexgrad_agents.models.local.generation import Generation, labelled, stopping, token_trie
from reflexgrad_agents.models.local.network import Path, Query, shared
from reflexgrad_agents.models.local.vocabulary import Vocabulary
from reflexgrad_agents.models.protocol import Reply, Request, Tokens

PROMPT_TOKENS, CHAT_TOKENS = 128, 512
"""The default limits of a reply that has no form."""


class Decoder:
    """`thinking` is a call's budget of reasoning tokens. With 0, thinking mode is off."""

    def __init__(self, vocabulary: Vocabulary, context: int) -> None:
        self.vocabulary, self.context = vocabulary, context

    def write(self, request: Request, max_tokens: int | None, thinking: int) -> Decoding[Reply]:
        generation = yield from self._start(request, thinking)
        if isinstance(request.prompt, Chat):
            return (yield from answer(request.prompt, generation, max_tokens or CHAT_TOKENS))
        reasoning, form = len(generation.written), request.prompt.form
        if form:
            text = yield from generation.form(form)
        else:
            text = yield from generation.free(max_tokens or PROMPT_TOKENS, one_line=False)
        tokens = Tokens(len(generation.prompt), len(generation.written), reasoning=reasoning)
        return Reply(text, tokens=tokens, structured=bool(form))

    def rank(self, request: Request, options: Sequence[str], thinking: int) -> Decoding[Reply]:
        generation = yield from self._start(request, thinking if options else 0)
        prompt, reasoning = [*generation.prompt, *generation.written], len(generation.written)
        label = request.prompt.form[0].label if request.prompt.form else ""
        head, *paths = self.vocabulary.lines([label, *(labelled(label, o) for o in options)])
        given = min((shared(head, path) for path in paths), default=0)
        generation.check_fit(len(prompt) + max(map(len, paths), default=0))
        trie, ends = token_trie(paths), set(paths)
        tree_size = sum(map(len, trie.values()))
        generation.check_fit(tree_size)  # Each of its tokens costs as much as one of the prompt.

        steps: dict[Path, float] = {}
        stops: dict[Path, float] = {}
        waiting = sorted(node for node in trie if len(node) >= given)
        while waiting:
            predictions = yield Query(prompt, waiting)
            for node, after in predictions.items():
                children = [(*node, token) for token in trie[node]]
                steps.update(zip(children, after[trie[node]].tolist(), strict=True))
                if node in ends:
                    stops[node] = stopping(after, trie[node])
            waiting = [node for node in waiting if node not in predictions]
            del predictions, after  # They hold the whole pass's logits.

        def score(path: Path) -> float:
            total = math.fsum(steps[path[: at + 1]] for at in range(given, len(path)))
            return total + stops.get(path, 0.0)

        tokens = Tokens(len(generation.prompt) + tree_size, reasoning, reasoning=reasoning)
        return Reply(scores=tuple(map(score, paths)), tokens=tokens)

    def _start(self, request: Request, thinking: int) -> Decoding[Generation]:
        if isinstance(request.prompt, Chat):
            prompt = chat_prompt(request.prompt, self.vocabulary, thinking > 0)
        else:
            prompt = self.vocabulary.chat(request.prompt, thinking > 0)
        generation = Generation(self.vocabulary, self.context, prompt, request)
        if thinking:
            yield from generation.think(thinking)
        return generation
