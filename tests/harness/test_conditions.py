"""Faults and models as conditions of a run."""

import pytest

from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_benchmarks import Run
from support.doors import StringDoors
from support.drills import contents
from support.harness import Hosted, small_run


def test_each_fault_is_played_beside_its_clean_twin(cli):
    status, output, _ = cli("--agent oracle --limit 2 --fault refusal --fault setback --out run")
    episodes = list(Run("run").episodes())
    assert [episode.fault for episode in episodes] == ["none", "refusal", "setback"] * 2
    assert (status, "fired" in output) == (0, True)
    for episode in episodes:
        assert (episode.success, episode.progress) == (True, 1)
        assert (episode.fault_step is None) == (episode.fault == "none")
        assert episode.regain_steps == episode.oracle_regain_steps
        assert all(step.winnable for step in episode.trials[0].steps)


def test_a_fault_may_be_added_and_its_twin_is_the_run_without_it(tmp_path):
    small_run(tmp_path)
    clean = contents(tmp_path)
    results = small_run(tmp_path, faults="refusal")
    assert (results.kept, results.played) == (4, 4)
    assert clean.items() <= contents(tmp_path).items()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"faults": "setbak"}, "did you mean 'setback'"), ({"faults": "setback"}, "cannot fork")],
)
def test_a_fault_that_cannot_be_had_is_refused_before_any_call(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        small_run(tmp_path / "run", env=StringDoors, **options)
    assert not (tmp_path / "run").exists()


def test_each_model_plays_every_task_and_an_agent_without_one_plays_once(cli):
    with LoopbackServer("look") as one, LoopbackServer("inventory") as two:
        line = f"--agent zero-shot --agent oracle --limit 2 --max-steps 1 --base-url {one.url}"
        line += " --model openai/a --price openai/a=1,1"
        cli(f"{line} --out run")
        output = cli(f"{line} --model openai/b@{two.url} --out run")[1]
    assert ("Played 2 episodes, and kept 4" in output, one.requests) == (True, 2)
    run = Run("run")
    for episode in run.episodes():
        if episode.agent == "zero-shot":
            reply = {"openai/a": "look", "openai/b": "inventory"}[episode.model]
            assert run.trace(episode).calls[0].reply == reply
            assert (episode.usage["actor"].cost is None) == (episode.model == "openai/b")
    assert run.counts() == (6, 6, 0, 0)


def test_success_is_told_by_model_and_fault(tmp_path):
    models = [Hosted("a"), Hosted("b")]
    results = small_run(tmp_path, ["zero-shot", "oracle"], model=models, faults="refusal")
    assert len(results.rows) == 6
    assert results.rows["zero-shot", "b", 3, "refusal"].episodes == 4
    assert results.success_rate("oracle", fault="refusal") < results.success_rate("oracle")
    with pytest.raises(ValueError, match="did you mean 'oracle'"):
        results.success_rate("oracel")
    with pytest.raises(ValueError, match="Unknown fault 'setback'"):
        results.success_rate("oracle", fault="setback")
