"""Loading a model's weights and tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import set_tqdm_hook

from reflexgrad_agents.models.local.decoder import Decoder
from reflexgrad_agents.models.local.hardware import choose_device, choose_precision
from reflexgrad_agents.models.local.int8 import quantise
from reflexgrad_agents.models.local.network import PlainNetwork
from reflexgrad_agents.models.local.tree import TreeNetwork, reads_trees
from reflexgrad_agents.models.local.vocabulary import Vocabulary
from reflexgrad_agents.models.protocol import ModelRefused


def load_decoder(source: str, device_name: str, precision: str, cache_bytes: int) -> Decoder:
    try:
        device = choose_device(device_name)
        precision = choose_precision(precision, device)
        # First, because its errors say best what is wrong with a name or a folder.
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template, so it is not a chat model.")
        dtype = "auto" if precision == "int8" else precision
        with _no_loading_bar():
            model = AutoModelForCausalLM.from_pretrained(
                source, dtype=dtype, trust_remote_code=False
            )
        model.requires_grad_(False).to(device)
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelRefused(f"Cannot load local/{source}: {' '.join(str(error).split())}") from error
    if precision == "int8":
        quantise(model)
    network = TreeNetwork(model, cache_bytes) if reads_trees(model) else PlainNetwork(model)
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    vocabulary = Vocabulary(tokenizer, model.generation_config.eos_token_id)
    return Decoder(network, vocabulary, context or tokenizer.model_max_length)


@contextmanager
def _no_loading_bar() -> Iterator[None]:
    """It would cut into a run's display and fill logs. The hub's download bars stay."""
    before = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(before)
