"""From a model's name to a running engine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils.hub import cached_file
from transformers.utils.logging import set_tqdm_hook

from reflexgrad_agents.models.local import hardware, llama
from reflexgrad_agents.models.local.batching import BatchingNetwork
from reflexgrad_agents.models.local.decoder import Decoder
from reflexgrad_agents.models.local.engine import Engine, computing
from reflexgrad_agents.models.local.network import Network, PlainNetwork
from reflexgrad_agents.models.local.transformer import PagedTransformer
from reflexgrad_agents.models.local.transformers_model import TransformersModel, can_page, in_int8
from reflexgrad_agents.models.local.vocabulary import Vocabulary
from reflexgrad_agents.models.protocol import ModelRefused

SMALLER = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": 1.71e9,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 1.35e8,
}
"""Models to suggest, with their parameter counts."""

WORKING_BYTES = 2**29
"""For the activations of a pass, and the KV cache of one call."""

_FAILURES = OSError, ValueError, RuntimeError, SafetensorError


def load(source: str, device: str, precision: str, cache_gb: float) -> tuple[Engine, Decoder]:
    """From the hub's cache, with no request. The hub is asked only if that copy does not load."""
    if not Path(source).exists():
        with suppress(*_FAILURES):
            # `transformers` downloads this file last.
            last = cached_file(source, "generation_config.json", local_files_only=True)
            return _load(str(Path(str(last)).parent), device, precision, cache_gb)
    try:
        return _load(source, device, precision, cache_gb)
    except _FAILURES as error:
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
    if not Path(source).is_dir():
        _read(source, "auto")  # It downloads the weights, and only maps them.
    folder = Path(str(cached_file(source, "config.json"))).parent
    with computing():
        network = _network(config, folder, device, precision, int(cache_gb * 2**30))
    try:
        generation = GenerationConfig.from_pretrained(folder)
    except OSError:
        generation = GenerationConfig.from_model_config(config)
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    vocabulary = Vocabulary(tokenizer, generation.eos_token_id)
    return Engine(network), Decoder(vocabulary, context or tokenizer.model_max_length)


def _check_memory(config: Any, device: torch.device, precision: str, cache_gb: float) -> None:
    """Before the download, and before the system would kill the process without a word."""
    count, size = _parameter_count(config), getattr(torch, precision).itemsize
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


def _network(
    config: Any, folder: Path, device: torch.device, precision: str, cache_bytes: int
) -> Network:
    is_int8 = precision == "int8"
    if is_int8 and llama.is_llama(config) and llama.checkpoint_files(folder):
        return BatchingNetwork(PagedTransformer(llama.Llama(config, folder), cache_bytes))
    read = partial(_read, str(folder), "auto" if is_int8 else precision)
    model = in_int8(folder, read) if is_int8 else read().to(device)
    if not can_page(model):
        return PlainNetwork(model)
    paged = TransformersModel(model, torch.bfloat16 if is_int8 else getattr(torch, precision))
    return BatchingNetwork(PagedTransformer(paged, cache_bytes))


def _read(source: str, dtype: str) -> Any:
    with _no_loading_bar():
        model = AutoModelForCausalLM.from_pretrained(source, dtype=dtype, trust_remote_code=False)
    return model.requires_grad_(False)


def _parameter_count(config: Any) -> int:
    if llama.is_llama(config):
        return llama.parameter_count(config)
    with torch.device("meta"):
        return int(AutoModelForCausalLM.from_config(deepcopy(config)).num_parameters())  # type: ignore


@contextmanager
def _no_loading_bar() -> Iterator[None]:
    """It would cut into a run's display and fill logs. The hub's download bars stay."""
    before = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(before)
