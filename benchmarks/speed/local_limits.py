"""How near the local engine is to this CPU's memory bandwidth and int8 peak.

A pass must read every weight once, and multiply it by every token. The slower of the two is its
limit, which leaves out attention. The peak is that of our own inner loop, on operands in the L1
cache. A shared machine drifts, so both are measured after each pass.
"""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
import typer
from transformers import AutoConfig

from reflexgrad_agents.models import DEFAULT_MODEL, load_model
from reflexgrad_agents.models.local.engine import computing
from reflexgrad_agents.models.local.int8 import kernel
from reflexgrad_agents.models.local.kernels import Array, job_queues, next_job, parallel, spread
from reflexgrad_agents.models.local.llama import parameter_count
from reflexgrad_agents.models.local.matmul import PANEL, multiply_tile
from reflexgrad_agents.models.local.matmul_avx2 import multiply_block
from reflexgrad_agents.models.local.network import Query
from reflexgrad_agents.models.local.partial_sums import BLOCK, WORDS
from reflexgrad_benchmarks.speed import seconds
from reflexgrad_benchmarks.speed.local_model import workload

ROWS, WIDTH = 32, 256


@parallel
def read(blocks: Array, threads: int) -> Array:
    sums, queues = np.empty(len(blocks), np.int64), job_queues(len(blocks), threads)
    for thread in spread(threads):
        at = next_job(queues, thread)
        while at >= 0:
            total, block = 0, blocks[at]
            for word in range(len(block)):
                total += block[word]
            sums[at], at = total, next_job(queues, thread)
    return sums


@parallel
def multiply_vnni(inputs: Array, panel: Array, jobs: int, threads: int) -> Array:
    sums, queues = np.zeros((threads, 4096), np.int32), job_queues(jobs, threads)
    for thread in spread(threads):
        while next_job(queues, thread) >= 0:
            for _ in range(100 * ROWS // 8):
                multiply_tile(sums[thread], inputs, 0, 8, panel, 0, 0)
    return sums


@parallel
def multiply_avx2(inputs: Array, panel: Array, jobs: int, threads: int) -> Array:
    sums, queues = np.zeros((threads, 4096), np.int32), job_queues(jobs, threads)
    for thread in spread(threads):
        own = sums[thread]
        while next_job(queues, thread) >= 0:
            for _ in range(100):
                for block in range(len(inputs)):
                    multiply_block(own, inputs, panel, block)
    return sums


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    return seconds(partial(work, *arguments))


def main(model: str = DEFAULT_MODEL, passes: int = 7) -> None:
    if kernel() == "onednn":
        sys.exit("This CPU runs oneDNN's kernel, whose peak we cannot measure apart.")
    local: Any = load_model(model)
    network, threads = local._loaded()[0].network, torch.get_num_threads()
    config = AutoConfig.from_pretrained(local.source)
    head = config.vocab_size * config.hidden_size
    body = parameter_count(config) - head * (1 if config.tie_word_embeddings else 2)
    prompt = workload(model, 1, 1)["calls"][0]
    memory = np.ones((512, 2**17), np.int64)
    multiply, inputs = {
        "vnni": (multiply_vnni, np.ones((ROWS, WIDTH), np.uint8)),
        "avx2": (multiply_avx2, np.ones((WIDTH // BLOCK, ROWS, WORDS), np.int32)),
    }[kernel()]
    operands = inputs, np.ones(PANEL * WIDTH, np.int8)

    def limits() -> tuple[float, float]:
        bandwidth = memory.nbytes / timed(read, memory, threads)
        return bandwidth, 1e5 * ROWS * WIDTH * PANEL / timed(multiply, *operands, 1000, threads)

    def show(name: str, tokens: int, weights: int, rounds: list[tuple[float, ...]]) -> None:
        took, bandwidth, peak = map(median, zip(*rounds, strict=True))
        limit = tokens / max(weights / bandwidth, tokens * weights / peak)
        print(
            f"{name}: {tokens / took:.1f} tokens/s, {tokens / took / limit:.0%} of the limit "
            f"of {limit:.1f} ({bandwidth / 1e9:.0f} GB/s, {peak / 1e9:.0f} G multiply-adds/s)"
        )

    with computing():
        limits()
        rounds: list[tuple[float, ...]] = []
        for _ in range(len(prompt) // network.pass_size):
            rounds.append((timed(network.step, [Query(prompt, [()])]), *limits()))
        show(f"Prefill of {len(prompt)} tokens", network.pass_size, body, rounds)
        network.step([Query(prompt, [()])])
        for size in (16, 8, 1):
            rounds = []
            for step in range(1, passes + 1):
                queries = [Query(prompt, [(100 * size + at,) * step]) for at in range(size)]
                rounds.append((timed(network.step, queries), *limits()))
            show(f"Decoding, {size} in flight", size, body + head, rounds)


if __name__ == "__main__":
    typer.run(main)
