"""Continuous batching: which tokens of which calls go into the next forward pass."""

from collections.abc import Sequence
from itertools import takewhile

from reflexgrad_agents.models.local.network import Path, Predictions, Query
from reflexgrad_agents.models.local.transformer import LONG_ROOT, ROOT, PagedTransformer

FREE_TOKENS = 16
"""A CPU multiplies about so many tokens in the time that it takes to fetch the weights."""


class BatchingNetwork:
    """Calls hold no state here. What was evicted is read again, which changes no result."""

    def __init__(self, transformer: PagedTransformer) -> None:
        self.transformer, self._cache = transformer, transformer.cache
        self.pass_size = 128 if self._cache.device.type == "cpu" else 512

    def step(self, queries: Sequence[Query]) -> list[Predictions]:
        jobs = self._admit(queries)
        self._cache.reserve(self.pass_size)
        # Replies being written go first, and share short passes with chunks of prompts.
        jobs.sort(key=lambda job: job.unread > FREE_TOKENS)
        is_mixed = jobs[0].unread <= FREE_TOKENS < jobs[-1].unread
        limit = self.pass_size // 2 if is_mixed else self.pass_size
        new: list[int] = []
        wanted: dict[tuple[int, Path], int] = {}

        def schedule(job: _Job, path: Path, limit: int) -> None:
            if len(wanted) < 2 * self.pass_size:
                job.end = self._extend(job.end, job.rest, new, limit)
                rest = list(path)
                end = self._extend(job.end, rest, new, limit) if not job.rest else ROOT
                if not job.rest and not rest:
                    wanted[job.number, path] = end

        for job in jobs:
            for path in job.paths:
                schedule(job, path, limit)
        # Speculative decoding fills what room is left, with each call's likeliest drafts first.
        for rank in range(FREE_TOKENS):
            for job in jobs:
                if rank < len(job.drafts) and len(new) < FREE_TOKENS:
                    schedule(job, job.drafts[rank], min(FREE_TOKENS, limit))

        answers: list[Predictions] = [{} for _ in queries]
        predictions = self.transformer.forward(new, list(wanted.values()))
        for (number, path), prediction in zip(wanted, predictions, strict=True):
            answers[number][path] = prediction
        return answers

    def _admit(self, queries: Sequence[Query]) -> list["_Job"]:
        """The oldest calls that fit the cache together, and always the first."""
        cache, jobs, needed = self._cache, list[_Job](), 0
        cache.unpin_all()
        for number, query in enumerate(queries):
            job = _Job(number, query, self.transformer.model.short_context, 2 * self.pass_size)
            slots = cache.find(job.end, query.prompt)
            job.end, job.rest = slots[-1] if slots else job.end, query.prompt[len(slots) :]
            job.unread = len(job.rest) + len(job.paths) - 1
            if not job.rest:
                paths = (*job.paths, *job.drafts)
                slots += {slot for path in paths for slot in cache.find(job.end, path)}
            needed += cache.unpinned(slots) + job.unread
            if jobs and needed + self.pass_size > cache.capacity:
                break
            cache.pin(slots)
            jobs.append(job)
        return jobs

    def _extend(self, end: int, tokens: list[int], new: list[int], limit: int) -> int:
        """Take `tokens` off the list and into the tree below `end`, while the pass has room."""
        found = self._cache.find(end, tokens)
        end, taken = found[-1] if found else end, len(found) + max(0, limit - len(new))
        for token in tokens[len(found) : taken]:
            end = self._cache.add(end, token)
            new.append(end)
        del tokens[:taken]
        return end


class _Job:
    """A query in this pass. `end` is the last cached slot of its prompt, and `rest` is to come."""

    def __init__(self, number: int, query: Query, short_context: float, most: int) -> None:
        def root(path: Path) -> int:
            return LONG_ROOT if len(query.prompt) + len(path) > short_context else ROOT

        self.number, self.end = number, root(query.paths[0])
        self.paths = list(takewhile(lambda path: root(path) == self.end, query.paths[:most]))
        self.drafts = [path for path in query.drafts if root(path) == self.end]
        self.rest: list[int] = []
        self.unread = 0
