"""The CPU that a call to a server costs: our model, and the openai SDK used in the usual way."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean
from typing import Any

import openai

from reflexgrad_agents.models import Request, load_model
from reflexgrad_agents.models.chat import messages
from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_prompts import Prompt

IN_FLIGHT = (64, 640)
ROUNDS = 4
PROMPT = Prompt("word " * 1000, "word " * 200)


def milliseconds(call: Callable[[], object], in_flight: int) -> float:
    """The calling thread's CPU time for one call, once the connections are open."""

    def timed(_: int) -> float:
        start = time.thread_time()
        call()
        return time.thread_time() - start

    with ThreadPoolExecutor(in_flight) as pool:
        list(pool.map(timed, range(in_flight)))
        return 1000 * fmean(pool.map(timed, range(ROUNDS * in_flight)))


def main() -> None:
    turns: Any = messages(PROMPT)
    for in_flight in IN_FLIGHT:
        with (
            LoopbackServer(latency=0.5, keep_log=False) as server,
            openai.OpenAI(base_url=server.url, api_key="none") as client,
        ):
            write = partial(load_model("openai/any", server.url).write, Request(PROMPT))
            create = partial(client.chat.completions.create, model="any", messages=turns)
            ours, theirs = milliseconds(write, in_flight), milliseconds(create, in_flight)
        print(f"{in_flight} in flight: {ours:.2f} ms of CPU a call, the SDK {theirs:.2f} ms")


if __name__ == "__main__":
    main()
