"""Caps on a run's calls, tokens and money, and where prices come from."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from reflexgrad_agents.models import Reply, Tokens
from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_benchmarks.experiment.prices import Prices
from reflexgrad_benchmarks.experiment.specs import Caps
from reflexgrad_benchmarks.records import Manifest
from reflexgrad_benchmarks.run.spending import Spending
from support.drills import contents
from support.harness import Hosted, small_run

GRID = {"limit": 1, "seeds": range(40), "prices": {"hosted": {"input": 1000, "output": 0}}}
"""40 episodes of 3 calls. A call is 110 tokens and 10 cents."""


def manifest_of(model=None, url=None):
    return Manifest(env="", model=model, base_url=url, agents={}, seeds=[], max_steps=[], games={})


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
    assert lifted.totals == free.totals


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
    def rates(model, url=None):
        return Prices(manifest_of(model, url)).rates(model)

    assert rates("openai/gpt-5") == pytest.approx((1.25, 10))
    assert rates("openai/gpt-5", "http://127.0.0.1:8000/v1") is None
    assert rates("openai/nothing-of-the-kind") is None


def test_a_call_in_flight_at_a_kill_counts_against_the_cap_on_calls(tmp_path):
    with closing(Spending(tmp_path, Caps(calls=1), manifest_of())) as killed:
        assert killed.admit() is None
        with closing(Spending(tmp_path, Caps(calls=1), manifest_of())) as resumed:
            assert resumed.admit() == "the cap of 1 calls is reached"


def test_totals_charged_from_many_threads_all_reach_the_disk(tmp_path):
    def call(_):
        killed.admit()
        killed.charge("m", Tokens(2, 1), 0)

    with closing(Spending(tmp_path, Caps(), manifest_of())) as killed:
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(call, range(500)))
        with killed._writing:  # As when another thread is in the middle of a write.
            call(None)
        killed.flush()
        with closing(Spending(tmp_path, Caps(), manifest_of())) as resumed:
            assert (resumed.spent().calls, resumed.spent().tokens) == (501, 1503)


def test_every_billed_request_counts(tmp_path):
    with LoopbackServer(lambda body: "look" if server.answered % 2 else "") as server:
        options = {"model": f"openai/m@{server.url}", "concurrency": 1}
        results = small_run(tmp_path, caps={"calls": 7}, **options)
    assert (server.requests, results.spent.calls, results.overall.calls) == (7, 7, 6)


def test_a_list_price_is_that_of_each_call_when_it_was_made(tmp_path):
    tokens, cheap_hour, dear_hour = Tokens(1000, 100, cached=200), 18 * 3600, 2 * 3600
    day = datetime(2025, 6, 2, tzinfo=UTC).timestamp()

    class Timed(Hosted):
        base_url = "https://api.deepseek.com"

        def write(self, request):
            return Reply("look", tokens=tokens, time=day + (cheap_hour, dear_hour)[request.seed])

    for _ in range(2):
        model = Timed("openai/deepseek-chat")
        results = small_run(tmp_path, model=model, limit=1, max_steps=1, seeds=[0, 1])
        cheap, dear = (episode.usage["actor"].cost for episode in results.episodes())
        assert cheap == pytest.approx(dear / 2, rel=0.01)


def test_tokens_written_to_a_providers_cache_cost_more():
    name = "openai/claude-sonnet-4-5"
    prices = Prices(manifest_of(name, "https://api.anthropic.com/v1"))
    plain, written = (prices.cost(name, Tokens(1000, cache_write=n)) for n in (0, 1000))
    assert written == pytest.approx(1.25 * plain)
