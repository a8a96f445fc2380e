"""From a model's name to a running engine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils.hub import cached_file
from transformers.utils.logging import set_tqdm_hook

from reflexgrad_agents.models.local import hardware
from reflexgrad_agents.models.local.batching import BatchingNetwork
from reflexgrad_agents.models.local.decoder import Decoder
from reflexgrad_agents.models.local.engine import Engine, computing
from reflexgrad_agents.models.local.int8 import InvariantActivation
from reflexgrad_agents.models.local.network import Network, PlainNetwork
from reflexgrad_agents.models.local.transformer import PagedTransformer, can_page
from reflexgrad_agents.models.local.vocabulary import Vocabulary
from reflexgrad_agents.models.local.weight_cache import load_int8
from reflexgrad_agents.models.protocol import ModelRefused

SMALLER = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": 1.71e9,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 1.35e8,
}
"""Models to suggest, with their parameter counts."""

WORKING_BYTES = 2**29
"""For the activations of a pass, and the KV cache of one call."""


def load(source: str, device: str, precision: str, cache_gb: float) -> tuple[Engine, Decoder]:
    """From the hub's cache, with no request. The hub is asked only if that copy does not load."""
    if not Path(source).exists():
        with suppress(OSError, ValueError, RuntimeError):
            # `transformers` downloads this file last.
            last = cached_file(source, "generation_config.json", local_files_only=True)
            return _load(str(Path(str(last)).parent), device, precision, cache_gb)
    try:
        return _load(source, device, precision, cache_gb)
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelRefused(f"Cannot load local/{source}: {' '.join(str(error).split())}") from error


def _load(source: str, device_name: str, precision: str, cache_gb: float) -> tuple[Engine, Decoder]:
    device = hardware.choose_device(device_name)
    precision = hardware.choose_precision(precision, device)
    # First, because its errors say best what is wrong with a name or a folder.
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template, so it is not a chat model.")
    _check_memory(config, device, precision, cache_gb)
    with computing(), _no_loading_bar():
        model = _weights(source, precision).to(device)
        network = _network(model, precision, int(cache_gb * 2**30))
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    vocabulary = Vocabulary(tokenizer, model.generation_config.eos_token_id)
    return Engine(network), Decoder(vocabulary, context or tokenizer.model_max_length)


def _check_memory(config: Any, device: torch.device, precision: str, cache_gb: float) -> None:
    """Before the download, and before the system would kill the process without a word."""
    with torch.device("meta"):
        count = AutoModelForCausalLM.from_config(deepcopy(config)).num_parameters()  # type: ignore
    size = getattr(torch, precision).itemsize
    spare = hardware.free_memory(device) - WORKING_BYTES
    if count * size + cache_gb * 2**30 <= spare:
        return
    needs = f"its weights need {count * size / 2**30:.1f} GB of memory and its prefix cache"
    if count * size <= spare:
        remedy = f"Set the model option cache_gb={(spare - count * size) * 10 // 2**30 / 10}"
    else:
        remedy = "Free some memory"
    fitting = (name for name, n in SMALLER.items() if n < count and n * size + 2**31 <= spare)
    raise ValueError(
        f"{needs} {cache_gb:g} GB, but only {max(spare, 0) / 2**30:.1f} GB are free. {remedy}, "
        f"or use a smaller model, such as local/{next(fitting, [*SMALLER][-1])}."
    )


def _weights(source: str, precision: str) -> Any:
    def read(source: str, dtype: str) -> Any:
        model = AutoModelForCausalLM.from_pretrained(source, dtype=dtype, trust_remote_code=False)
        return model.requires_grad_(False)

    if precision != "int8":
        return read(source, precision)
    folder = Path(str(cached_file(source, "config.json"))).parent
    model = load_int8(folder, partial(read, source, "auto"))
    for name, module in list(model.named_modules()):
        if name.endswith((".act_fn", ".activation_fn", ".act")):
            model.set_submodule(name, InvariantActivation(module))
    return model


def _network(model: Any, precision: str, cache_bytes: int) -> Network:
    if not can_page(model):
        return PlainNetwork(model)
    kv_dtype = torch.bfloat16 if precision == "int8" else getattr(torch, precision)
    return BatchingNetwork(PagedTransformer(model, cache_bytes, kv_dtype))


@contextmanager
def _no_loading_bar() -> Iterator[None]:
    """It would cut into a run's display and fill logs. The hub's download bars stay."""
    before = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(before)
