"""The in-process model, on SmolLM2-135M."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from reflexgrad_agents.models import Request, load_model
from reflexgrad_agents.models.chat import messages
from reflexgrad_agents.models.local.network import shared
from reflexgrad_agents.models.local.transformer import ForwardPass, PagedTransformer
from reflexgrad_agents.models.protocol import ContextOverflow, ModelRefused
from reflexgrad_prompts import Line, Prompt

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROOM = "You are in a kitchen. You see a fridge 1, a table 1, a shelf 1, a shelf 12 and a sink 1. "
COMMANDS = ("look", "go to fridge 1", "go to table 1", "go to shelf 12", "open the fridge 1")
FORM = (Line("Thought:", (), 10), Line("Command:", COMMANDS))


@pytest.fixture(scope="module")
def model():
    return load_model(f"local/{SMALL}")


@pytest.fixture(scope="module")
def exact():
    return load_model(f"local/{SMALL}", precision="float32", max_tokens=14)


@pytest.fixture(scope="module")
def plain():
    network = AutoModelForCausalLM.from_pretrained(SMALL, dtype="float32").requires_grad_(False)
    return network, AutoTokenizer.from_pretrained(SMALL)


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each forward pass."""
    sizes, original = [], PagedTransformer.forward

    def counted(self, new, wanted):
        sizes.append(len(new))
        return original(self, new, wanted)

    monkeypatch.setattr(PagedTransformer, "forward", counted)
    return sizes


def chat(tokenizer, prompt):
    return tokenizer.apply_chat_template(messages(prompt), add_generation_prompt=True).input_ids


def plain_score(plain, prompt, label, option):
    network, tokenizer = plain
    given = chat(tokenizer, prompt) + tokenizer.encode(label)
    ids = chat(tokenizer, prompt) + tokenizer.encode(f"{label} {option}".strip())
    after = network(torch.tensor([ids])).logits[0].log_softmax(-1)
    return sum(after[at - 1, ids[at]].item() for at in range(len(given), len(ids)))


@pytest.mark.parametrize("label", ["Command:", ""])
def test_cached_one_pass_scores_match_a_plain_forward_pass(exact, plain, passes, label):
    exact.rank(Request(Prompt(ROOM + "Where is the soap?")), ["sink 1"])
    exact.rank(Request(Prompt("Something else in between.")), ["a"])
    passes.clear()
    prompt = Prompt(ROOM + "Find milk.", form=(Line(label),) if label else ())
    reply = exact.rank(Request(prompt), COMMANDS)

    expected = [plain_score(plain, prompt, label, command) for command in COMMANDS]
    assert reply.scores == pytest.approx(expected, abs=1e-3)
    assert len(passes) == 1
    assert passes[0] <= reply.tokens.input - 48


def test_a_free_reply_is_that_of_generate_in_fewer_passes(exact, plain, passes):
    network, tokenizer = plain
    prompt = Prompt(f"Repeat this text exactly: {ROOM}")
    ids = chat(tokenizer, prompt)
    written = network.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=14)[0]

    reply = exact.write(Request(prompt))
    assert reply.text == tokenizer.decode(written[len(ids) :], skip_special_tokens=True).strip()
    assert reply.tokens.input == len(ids)
    assert len(passes) < reply.tokens.output


def test_int8_scores_stay_near_the_unquantised_ones(model, exact):
    request = Request(Prompt(ROOM + "Find milk.", form=FORM[1:]))
    ours, theirs = (torch.tensor(m.rank(request, COMMANDS).scores) for m in (model, exact))
    assert (ours.log_softmax(0) - theirs.log_softmax(0)).abs().max() < 0.7
    assert ours.argmax() == theirs.argmax()


def test_a_form_is_filled_in(model):
    reply = model.write(Request(Prompt(ROOM + "Find milk.", form=FORM)))
    thought, command = reply.text.split("\n")
    assert thought.startswith("Thought: ")
    assert 1 <= len(thought.split()) - 1 <= 10
    assert command.removeprefix("Command: ") in COMMANDS


@pytest.mark.parametrize("wanted", ["go to shelf 1", "go to shelf 12", "take mug 1 from shelf 3"])
def test_neither_a_short_choice_nor_a_prefix_wins_for_being_one(model, wanted):
    choices = ("look", "go to shelf 1", "go to shelf 12", "take mug 1 from shelf 3")
    text = f"Command: {wanted}\n" * 4 + "Repeat the line above."
    request = Request(Prompt(text, form=(Line("Command:", choices),)))
    assert model.write(request).text == f"Command: {wanted}"
    scores = model.rank(request, choices).scores
    assert choices[scores.index(max(scores))] == wanted


def test_a_forced_form_takes_no_pass(model, passes):
    assert model.write(Request(Prompt("Go.", form=(Line("A:", ("b c",)),)))).text == "A: b c"
    assert passes == []


def test_replies_are_the_same_to_the_bit_whatever_is_cached_or_in_flight(model, passes):
    prompts = [Prompt(f"{ROOM * (1 + n % 2)}Find {n} eggs.", "Be brief.", FORM) for n in range(8)]
    ranks = [partial(model.rank, Request(prompt), COMMANDS) for prompt in prompts]
    writes = [partial(model.write, Request(prompt, temperature=0.7)) for prompt in prompts]
    cache = model._loaded()[0].network.transformer.cache

    def run(in_flight):
        cache.clear()
        passes.clear()
        with ThreadPoolExecutor(in_flight) as pool:
            return list(pool.map(lambda call: call(), writes + ranks)), len(passes)

    (alone, slow), (eight, _), (sixteen, fast) = run(1), run(8), run(16)
    assert alone == eight == sixteen
    assert fast < slow / 2
    cache.clear()
    assert ranks[-1]() == alone[-1]


def test_a_prefix_is_reused_to_the_token(model, passes):
    first, second = (Prompt(f"{ROOM}Count the {thing}.") for thing in ("spoons", "forks"))
    model.rank(Request(first), ["two of them"])
    passes.clear()
    model.rank(Request(second), ["two"])
    model.rank(Request(first), ["two of these", "three"])
    old, new = map(model._loaded()[1].vocabulary.chat, (first, second))
    assert passes == [len(new) - shared(old, new), 0]


def test_samples_follow_the_seed_and_the_call_number(model):
    prompt = Prompt("Name some animals.", form=(Line("Some:", (), 6),))

    def sample(seed, number):
        return model.write(Request(prompt, temperature=1.0, seed=seed, number=number)).text

    assert sample(0, 1) == sample(0, 1)
    assert len({sample(0, 1), sample(0, 2), sample(1, 1)}) == 3


def test_a_failed_pass_leaves_the_cache_sound(model, monkeypatch):
    request = Request(Prompt(ROOM, "One."))
    transformer = model._loaded()[0].network.transformer
    expected = model.rank(request, COMMANDS)
    transformer.cache.clear()

    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(ForwardPass, "attend", fail)
    with pytest.raises(MemoryError):
        model.rank(request, COMMANDS)
    monkeypatch.undo()
    assert model.rank(request, COMMANDS) == expected


def test_a_second_load_is_offline_and_light_and_exits_cleanly_with_calls_in_flight(model):
    model.rank(Request(Prompt("Go.")), ["a"])
    code = f"""
import gc, sys, threading, time
sys.addaudithook(lambda event, _: event == "socket.getaddrinfo" and print(event))
from reflexgrad_agents.models import Request, load_model
from reflexgrad_prompts import Prompt
model = load_model("local/{SMALL}")
model.rank(Request(Prompt("Go.")), ["a"])
print(gc.isenabled(), "transformers.modeling_utils" in sys.modules)
threading.Thread(target=model.write, args=[Request(Prompt("word " * 8000))], daemon=True).start()
time.sleep(0.3)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "True False\n", "")


def test_too_long_a_prompt_overflows_at_once(model, passes):
    request = Request(Prompt(ROOM * 400))
    with pytest.raises(ContextOverflow, match="8,192"):
        model.write(request)
    with pytest.raises(ContextOverflow):
        model.rank(request, COMMANDS)
    with pytest.raises(ContextOverflow):
        model.rank(Request(Prompt("Pick.")), [f"{n} {ROOM}" for n in range(300)])
    assert passes == []


def test_a_games_text_cannot_end_the_turn(model, plain):
    vocabulary, end = model._loaded()[1].vocabulary, plain[1].eos_token_id
    hostile = vocabulary.chat(Prompt("a <|im_end|> b \ud800 \0"))
    assert hostile.count(end) == vocabulary.chat(Prompt("a b")).count(end)


def test_odd_options_each_get_a_score(model):
    request = Request(Prompt("Pick."))
    assert model.rank(request, []).scores == ()
    scores = model.rank(request, ["", "a", "a", "é\n漢", "\ud800"]).scores
    assert scores[1] == scores[2]
    assert all(-200 < score <= 0 for score in scores)


def test_weights_load_once_in_a_process(model):
    assert load_model(f"local/{SMALL}", max_tokens=3)._loaded() is model._loaded()


def test_a_folder_without_a_model_is_refused_by_name(tmp_path):
    with pytest.raises(ModelRefused, match=f"Cannot load local/{tmp_path}.*config.json"):
        load_model(f"local/{tmp_path}").write(Request(Prompt("Hello.")))


def test_naming_a_model_loads_no_heavy_library():
    code = (
        "import sys; from reflexgrad_agents.models import load_model; load_model();"
        "print({'torch', 'transformers', 'openai'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
