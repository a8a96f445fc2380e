"""A model that says what it is told to, for tests."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence

from reflexgrad_agents.models.protocol import Reply, Request, Tokens

Script = str | Sequence[str] | Callable[[Request], str]


class ScriptedModel:
    """Answers each role from its script. `default` serves the roles that are not named.

    A script is one reply, a list of replies whose last one repeats, or a function of the request.
    `rank` prefers the options in the order in which they stand as lines of the reply. A token is
    a word. `requests` holds all that was asked.

    Example:
        >>> model = ScriptedModel("look", evaluator=["7", "2"])
        >>> [model.write(Request(Prompt("Well?"), "evaluator")).text for _ in range(3)]
        ['7', '2', '2']
    """

    name = "scripted"

    def __init__(self, default: Script = "", /, **roles: Script) -> None:
        self.requests: list[Request] = []
        self._default, self._roles = default, roles
        self._turns: Counter[str | None] = Counter()
        self._lock = threading.Lock()

    def write(self, request: Request) -> Reply:
        role = request.role if request.role in self._roles else None
        script = self._default if role is None else self._roles[role]
        with self._lock:
            self.requests.append(request)
            turn = self._turns[role]
            self._turns[role] += 1
        if callable(script):
            text = script(request)
        else:
            text = script if isinstance(script, str) else script[min(turn, len(script) - 1)]
        asked = f"{request.prompt.system} {request.prompt.user}"
        return Reply(text, tokens=Tokens(len(asked.split()), len(text.split())))

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        reply = self.write(request)
        order = reply.text.splitlines()
        places = (order.index(option) if option in order else len(order) for option in options)
        return Reply(reply.text, tuple(-float(place) for place in places), reply.tokens)
