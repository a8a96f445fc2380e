"""Each public class has an example in its docstring, and it runs as printed."""

import doctest
from dataclasses import is_dataclass
from functools import partial

import gymnasium as gym
import pytest

import reflexgrad_agents
from reflexgrad_agents import agent, models, testing
from reflexgrad_agents.models import client, loopback
from reflexgrad_agents.models.hosted.model import HostedModel
from reflexgrad_benchmarks.report.table import Table

PUBLIC = {
    name: getattr(module, name)
    for module in (reflexgrad_agents, models, client, testing)
    for name in module.__all__
}
PUBLIC |= {it.__name__: it for it in (agent.Settings, HostedModel, loopback.LoopbackServer, Table)}
EXEMPT = {"Budget", "Mode", "Model", "Store"}  # Protocols and an enum.


def needs_an_example(name, value):
    is_class = isinstance(value, type) and name not in EXEMPT
    return is_class and not (issubclass(value, tuple) or is_dataclass(value))


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, value in PUBLIC.items()
        if needs_an_example(name, value) or ">>>" in (value.__doc__ or "")
    ],
)
def test_the_example_runs_as_printed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = PUBLIC | {"gym": gym, "partial": partial}
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    assert test.examples
    assert not doctest.DocTestRunner().run(test).failed
