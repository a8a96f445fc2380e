"""A model and a small run for the harness's tests."""

import threading

from reflexgrad_agents.models import Reply, Tokens
from reflexgrad_benchmarks import evaluate
from support.drills import answer


class Hosted:
    """Answers from the prompt alone. `before` sees each request first, and may raise."""

    def __init__(self, name="hosted", before=None, tokens=Tokens(100, 10, cached=40)):  # noqa: B008
        self.name, self.before, self.tokens = name, before, tokens
        self.requests = []
        self.lock = threading.Lock()

    def write(self, request):
        if self.before:
            self.before(request)
        with self.lock:
            self.requests.append(request)
        return Reply(answer(request.prompt.user), tokens=self.tokens)

    def rank(self, request, options):
        return Reply(
            scores=tuple(-float(len(one)) for one in options), tokens=self.write(request).tokens
        )


def small_run(out, agents="zero-shot", **options):
    defaults = {"model": Hosted(), "limit": 4, "max_steps": 3, "progress": False}
    return evaluate(agents, out=out, **defaults | options)
