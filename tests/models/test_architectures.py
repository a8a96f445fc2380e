"""Tiny random models of other families, against a plain forward pass of each."""

import errno
import platform
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from reflexgrad_agents.models import Request, load_model
from reflexgrad_agents.models.local import hardware, int8, llama, loading, weight_cache
from reflexgrad_agents.models.local.batching import BatchingNetwork
from reflexgrad_agents.models.local.network import PlainNetwork
from reflexgrad_agents.models.protocol import ModelRefused
from reflexgrad_prompts import Line, Prompt

SIZES = {
    "vocab_size": 49152,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.2,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
SLIDING = {"sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]}
FAMILIES = {
    "qwen2": ({}, BatchingNetwork),
    "qwen3": ({}, BatchingNetwork),
    "qwen3_moe": ({"num_experts": 4, "num_experts_per_tok": 2}, BatchingNetwork),
    "mistral": ({"sliding_window": 9}, BatchingNetwork),
    "phi3": ({}, BatchingNetwork),
    "gemma3_text": (SLIDING, BatchingNetwork),
    "gemma2": (SLIDING, PlainNetwork),
    "lfm2": ({"layer_types": ["conv", "full_attention"]}, PlainNetwork),
    "mamba": ({}, PlainNetwork),
    "bloom": ({}, PlainNetwork),
}
PROMPT = Prompt("one two three four five " * 6, "Count.", (Line("Next:", (), 4),))
OPTIONS = ["six and seven", "six or eight", "nine"]
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 runs on x86 only")


@pytest.fixture(scope="module")
def tokenizer_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct").save_pretrained(folder)
    return folder


@pytest.fixture
def save(tmp_path, tokenizer_folder, monkeypatch):
    monkeypatch.setattr(weight_cache, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(hardware, "free_memory", lambda device: 2**34)

    def save(family, template=None, **settings):
        for file in tokenizer_folder.iterdir():
            (tmp_path / file.name).write_bytes(file.read_bytes())
        if template is not None:
            (tmp_path / "chat_template.jinja").write_text(template)
        torch.manual_seed(0)
        config = AutoConfig.for_model(family, **SIZES | FAMILIES.get(family, [{}])[0] | settings)
        network = AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
        network.save_pretrained(tmp_path)
        return f"local/{tmp_path}", network

    return save


@pytest.mark.parametrize("family", FAMILIES)
def test_scores_and_text_match_the_plain_model(save, family):
    name, plain = save(family)
    model = load_model(name, precision="float32")
    vocabulary = model._loaded()[1].vocabulary
    network = model._loaded()[0].network
    assert type(network) is FAMILIES[family][1]
    network.pass_size = 5

    def after(tokens):
        return plain(torch.tensor([tokens]), use_cache=False).logits[0, -1].log_softmax(-1)

    start = [*vocabulary.chat(PROMPT), *vocabulary.lines(["Next:"])[0]]
    expected = [
        sum(after([*start, *path[:at]])[token].item() for at, token in enumerate(path))
        for path in vocabulary.lines([f" {option}" for option in OPTIONS])
    ]
    assert model.rank(Request(PROMPT), OPTIONS).scores == pytest.approx(expected, abs=1e-3)
    written = []
    for _ in range(4):
        written.append(int(after(start + written).argmax()))
    assert model.write(Request(PROMPT)).text == f"Next: {vocabulary.text(written).strip()}"


@x86_only
@pytest.mark.parametrize("family", ["qwen2", "qwen3_moe", "lfm2", "mamba"])
def test_the_default_precision_serves_other_families(save, family):
    name, _ = save(family)
    exact = load_model(name, precision="float32").rank(Request(PROMPT), OPTIONS).scores
    assert load_model(name).rank(Request(PROMPT), OPTIONS).scores == pytest.approx(exact, rel=0.03)


LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


@x86_only
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {"rope_parameters": LLAMA3_ROPE}),
        ("smollm3", {"no_rope_layers": [0, 1], "hidden_size": 544, "vocab_size": 49153}),
    ],
)
def test_our_llama_gives_the_bits_that_transformers_does(save, monkeypatch, family, settings):
    name, plain = save(family, **settings)
    ours, theirs = load_model(name), load_model(name, cache_gb=1)
    assert type(ours._loaded()[0].network.transformer.model) is llama.Llama
    assert llama.parameter_count(plain.config) == pytest.approx(plain.num_parameters(), rel=1e-3)
    monkeypatch.setattr(llama, "is_llama", lambda config: False)
    assert ours.rank(Request(PROMPT), OPTIONS) == theirs.rank(Request(PROMPT), OPTIONS)


@x86_only
@pytest.mark.parametrize(
    ("wrong", "cause"),
    [({"num_hidden_layers": 3}, "has no model.layers.2"), ({"num_key_value_heads": 1}, "sizes")],
)
def test_a_config_that_does_not_fit_its_weights_is_refused(save, tmp_path, wrong, cause):
    name, _ = save("llama")
    AutoConfig.for_model("llama", **SIZES | wrong).save_pretrained(tmp_path)
    with pytest.raises(ModelRefused, match=cause):
        load_model(name).write(Request(PROMPT))


def test_thinking_is_off_and_a_missing_system_role_is_made_up_for(save):
    template = (
        "{% if messages[0].role == 'system' %}{{ raise_exception('No system role.') }}{% endif %}"
        "{{ messages[0].content }}{{ ' quiet' if enable_thinking is false }}"
    )
    vocabulary = load_model(save("qwen3", template)[0])._loaded()[1].vocabulary
    assert vocabulary.text(vocabulary.chat(Prompt("Go.", "Rules."))) == "Rules.\n\nGo. quiet"


def test_a_model_without_a_chat_template_is_refused(save):
    with pytest.raises(ModelRefused, match="not a chat model"):
        load_model(save("qwen3", "")[0]).write(Request(PROMPT))


def test_loading_prints_nothing_and_leaves_other_bars_alone(save, capsys):
    name, _ = save("qwen3")
    capsys.readouterr()
    load_model(name, precision="float32").write(Request(PROMPT))
    assert capsys.readouterr() == ("", "")
    AutoModelForCausalLM.from_pretrained(name.removeprefix("local/"))
    assert "Loading weights" in capsys.readouterr().err


@x86_only
def test_the_precision_is_known_without_the_weights():
    assert load_model("local/not/there", device="cpu").precision == "int8"
    assert load_model("local/not/there", precision="float16").precision == "float16"
    with pytest.raises(ValueError, match=r"Cannot load local/not/there.*abacus"):
        _ = load_model("local/not/there", device="abacus").precision


def test_longrope_scores_are_right_on_both_sides_of_the_short_context(save):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
    name, plain = save(
        "phi3",
        rope_parameters=rope,
        original_max_position_embeddings=48,
        max_position_embeddings=400,
    )
    model = load_model(name, precision="float32")
    engine, decoder = model._loaded()
    engine.network.pass_size = 20
    prompts = [Prompt("one " * size, "Count.") for size in (5, 30, 31, 90)]
    starts, [path] = [*map(decoder.vocabulary.chat, prompts)], decoder.vocabulary.lines(["a b c d"])
    assert len(starts[1]) <= 48 < len(starts[1]) + 3

    def after(tokens):
        return plain(torch.tensor([tokens]), use_cache=False).logits[0, -1].log_softmax(-1)

    expected = [
        sum(after([*start, *path[:at]])[token].item() for at, token in enumerate(path))
        for start in starts
    ]
    with ThreadPoolExecutor(4) as pool:
        scores = pool.map(lambda it: model.rank(Request(it), ["a b c d"]).scores[0], prompts)
    assert list(scores) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("family", ["qwen3", "mistral"])
def test_the_attention_for_gpus_agrees_with_the_cpus(save, family):
    name, _ = save(family)
    half, full = (load_model(name, precision=it) for it in ("float16", "float32"))
    expected = full.rank(Request(PROMPT), OPTIONS).scores
    assert half.rank(Request(PROMPT), OPTIONS).scores == pytest.approx(expected, abs=0.05)


@x86_only
@pytest.mark.parametrize("family", ["qwen3", "gemma3_text"])
def test_eviction_changes_no_reply_and_the_cache_stops_growing(save, family):
    name, _ = save(family)
    roomy, tight = load_model(name, max_tokens=9), load_model(name, max_tokens=9, cache_gb=1e-4)
    requests = [Request(Prompt(f"{n % 5} one two " * (4 + n))) for n in range(24)]
    cache = tight._loaded()[0].network.transformer.cache
    capacity = cache.capacity

    def answers(model, request):
        return model.write(request), model.rank(request, OPTIONS)

    with ThreadPoolExecutor(16) as pool:
        crowded = list(pool.map(lambda it: answers(tight, it), requests))
    assert crowded == [answers(roomy, it) for it in requests]
    assert sum(reply.tokens.input for reply, _ in crowded) > 5 * capacity
    assert cache.capacity <= capacity + 128


def test_a_tiny_model_gets_no_huge_index(save):
    engine, _ = load_model(save("qwen3")[0])._loaded()
    assert engine.network.transformer.cache.capacity <= 2**19


def test_a_call_larger_than_the_cache_is_still_answered(save):
    name, _ = save("qwen3")
    request, options = Request(Prompt("one two " * 200)), [f"{n} and {n}" for n in range(99)]
    none, some = (load_model(name, precision="float32", cache_gb=size) for size in (0, 1))
    expected = some.rank(request, options).scores
    assert none.rank(request, options).scores == pytest.approx(expected, abs=1e-3)


def test_a_chat_template_sees_the_same_date_on_any_day(save):
    name, _ = save("qwen3", "{{ strftime_now('%d %B %Y') }}, {{ strftime_now('%Y-%m-%d') }}")
    vocabulary = load_model(name)._loaded()[1].vocabulary
    assert vocabulary.text(vocabulary.chat(PROMPT)) == "01 July 2025, 2025-07-01"


def test_each_role_thinks_within_its_budget(save):
    template = "{{ messages[-1].content }}{{ '' if enable_thinking else '<think></think>' }}"
    model = load_model(save("qwen3", template)[0], thinking={"actor": 7})
    vocabulary = model._loaded()[1].vocabulary
    marks = len(vocabulary.markup("<think>\n") + vocabulary.markup("\n</think>\n"))
    actor, judge = Request(PROMPT), Request(PROMPT, role="evaluator")

    assert model.write(actor).tokens.reasoning == 7 + marks
    assert "think>" not in model.write(actor).text
    assert model.rank(actor, OPTIONS).tokens.reasoning == 7 + marks
    assert model.write(judge).tokens.reasoning == 0
    assert model.rank(actor, OPTIONS).scores != model.rank(judge, OPTIONS).scores


def test_thinking_is_refused_by_a_model_without_it(save):
    with pytest.raises(ModelRefused, match="no thinking mode"):
        load_model(save("qwen3")[0], thinking=True).write(Request(PROMPT))


@x86_only
def test_quantised_weights_are_written_once_and_whole(save, tmp_path, monkeypatch):
    folder, pack, packed = save("qwen3")[0].removeprefix("local/"), int8.pack, []
    monkeypatch.setattr(weight_cache, "REOPEN_BYTES", 5000)

    def scores():
        engine, decoder = loading.load(folder, "cpu", "int8", 0.01)
        return engine.run(decoder.rank(Request(PROMPT), OPTIONS, 0)).scores

    def files():
        return [it for it in tmp_path.glob("cache/int8/*/*") if it.name != "lock"]

    def pack_until_full(layer):
        packed.append(layer)
        if len(packed) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return pack(layer)

    monkeypatch.setattr(int8, "pack", pack_until_full)
    with pytest.raises(ModelRefused, match=r"No space left.*XDG_CACHE_HOME"):
        scores()
    assert files() == []

    expected, count = scores(), len(packed)
    assert (scores(), len(packed)) == (expected, count)

    [file] = files()
    content = file.read_bytes()
    file.unlink()
    file.write_bytes(content[:-100])
    assert scores() == expected

    save("qwen3", initializer_range=0.1)
    assert scores() != expected
    assert len(files()) == 1


@pytest.mark.parametrize(
    ("free_gb", "remedy"), [(4.5, r"Free some memory.*SmolLM2-135M"), (8, r"cache_gb=1\.\d.*1\.7B")]
)
def test_too_little_memory_is_refused_before_any_weights(save, monkeypatch, free_gb, remedy):
    name, _ = save("qwen3")
    config = AutoConfig.for_model("smollm3")
    config.save_pretrained(name.removeprefix("local/"))
    monkeypatch.setattr(hardware, "free_memory", lambda device: free_gb * 2**30)
    with pytest.raises(ModelRefused, match=remedy):
        load_model(name, device="cpu", precision="bfloat16").write(Request(PROMPT))
