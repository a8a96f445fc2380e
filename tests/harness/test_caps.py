"""Caps on a run's calls, tokens and money, and where prices come from."""

from contextlib import closing

import pytest

from reflexgrad_benchmarks.run.experiment import Caps, Price
from reflexgrad_benchmarks.run.ledger import Ledger
from reflexgrad_benchmarks.run.prices import look_up_price
from reflexgrad_benchmarks.tools.drills import contents
from support.harness import Hosted, small_run

GRID = {"limit": 1, "seeds": range(40), "prices": {"hosted": {"input": 1000, "output": 0}}}
"""40 episodes of 3 calls. A call is 110 tokens and 10 cents."""


@pytest.mark.parametrize("caps", [{"calls": 50}, {"tokens": 5500}, {"cost": 5}])
def test_a_cap_holds_over_resumes_and_goes_into_finished_episodes(tmp_path, caps):
    model = Hosted()
    for _ in range(2):
        results = small_run(tmp_path, model=model, caps=caps, **GRID)
        assert len(model.requests) == results.spent.calls == 50
        assert "the cap of" in results.stopped
        assert results.counts() == (40, 16, 0, 24)


def test_lifting_a_cap_ends_as_if_there_had_been_none(tmp_path):
    model = Hosted()
    small_run(tmp_path / "capped", model=model, caps={"calls": 50}, **GRID)
    lifted = small_run(tmp_path / "capped", model=model, caps={"calls": 120}, **GRID)
    free = small_run(tmp_path / "free", **GRID)
    assert (len(model.requests), lifted.stopped) == (120, None)
    assert contents(tmp_path / "capped") == contents(tmp_path / "free")
    assert str(lifted) == str(free)


def test_a_cap_on_calls_is_exact_for_parallel_samples(tmp_path):
    model = Hosted()
    small_run(tmp_path, "tot", model=model, caps={"calls": 7}, max_steps=10)
    assert len(model.requests) == 7


def test_a_cap_on_tokens_stops_a_model_that_reports_none(tmp_path):
    model = Hosted(tokens=None)
    results = small_run(tmp_path, model=model, caps={"tokens": 10**6}, **GRID)
    assert "no token counts" in results.stopped
    assert (len(model.requests), results.spent.tokens, results.spent.cost) == (1, None, None)


def test_a_cap_for_each_task_applies_to_any_agent(tmp_path):
    agents = ["reflexgrad", "zero-shot calls_per_task=2"]
    results = small_run(tmp_path, agents, calls_per_task=5, limit=1, max_steps=10)
    assert {episode.agent: episode.calls for episode in results.episodes()} == {
        "reflexgrad": 5,
        "zero-shot calls_per_task=2": 2,
    }


def test_a_list_price_is_known_only_at_its_provider():
    assert look_up_price("openai/gpt-5", None) == Price(input=1.25, output=10, cached=0.125)
    assert look_up_price("openai/gpt-5", "http://127.0.0.1:8000/v1") is None
    assert look_up_price("openai/nothing-of-the-kind", None) is None


def test_a_call_in_flight_at_a_kill_counts_against_the_cap_on_calls(tmp_path):
    with closing(Ledger(tmp_path, Caps(calls=1), {})) as killed:
        assert killed.admit() is None
        with closing(Ledger(tmp_path, Caps(calls=1), {})) as resumed:
            assert resumed.admit() == "the cap of 1 calls is reached"
