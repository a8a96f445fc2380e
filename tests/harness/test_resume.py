"""Resuming: only what is new is played, and what would change results is refused."""

import json
import re
import shutil
from functools import partial

import pytest

import reflexgrad_prompts
from reflexgrad_agents.baselines import ZeroShot
from reflexgrad_agents.models.protocol import ModelRefused, ModelUnavailable
from reflexgrad_benchmarks import Experiment, Run, RunFailed
from reflexgrad_benchmarks.experiment.identity import of_model
from reflexgrad_benchmarks.experiment.plan import check_machine, make_plan
from reflexgrad_benchmarks.records import Manifest
from support.doors import Doors, StringDoors
from support.drills import contents
from support.harness import Hosted, small_run

GREETING = "knock"


class Greeter:
    def act(self, obs):
        return GREETING


class Helped(Greeter):
    def __init__(self, helper):
        self.helper = helper


def failing(error, when):
    def before(request):
        if when(request):
            raise error

    return Hosted(before=before)


def computing_in(precision, **options):
    model = Hosted(**options)
    model.precision = precision
    return model


@pytest.fixture
def prompts(tmp_path, monkeypatch):
    """A copy that the digests are taken from."""
    copy = shutil.copytree(reflexgrad_prompts.FOLDER, tmp_path / "prompts")
    reflexgrad_prompts.render("cut", head="", tail="", count=0)  # The loader keeps the real ones.
    monkeypatch.setattr(reflexgrad_prompts, "FOLDER", copy)
    return copy


def test_a_finished_run_plays_nothing_and_changes_nothing(tmp_path):
    first = small_run(tmp_path)
    before = (tmp_path / "episodes.jsonl").read_bytes()
    again = small_run(tmp_path, model=failing(AssertionError(), bool))
    assert (tmp_path / "episodes.jsonl").read_bytes() == before
    assert again.totals == first.totals
    assert "Played 0 episodes, and kept 4" in str(again)


@pytest.mark.parametrize(
    "more",
    [{"seeds": [0, 1]}, {"agents": ["zero-shot", "react"]}, {"limit": 8}, {"max_steps": [3, 5]}],
)
def test_adding_to_a_run_plays_only_what_is_new(tmp_path, more):
    first, second, whole = Hosted(), Hosted(), Hosted()
    small_run(tmp_path / "grown", model=first, concurrency=1)
    small_run(tmp_path / "grown", model=second, concurrency=1, **more)
    small_run(tmp_path / "whole", model=whole, concurrency=1, **more)
    assert contents(tmp_path / "grown") == contents(tmp_path / "whole")
    assert len(first.requests) + len(second.requests) == len(whole.requests)
    assert Run(tmp_path / "grown").counts() == (8, 8, 0, 0)


def test_a_model_may_join_a_run_and_a_later_command_may_do_without_it(tmp_path):
    for agent in ("oracle", "zero-shot", "random"):
        results = small_run(tmp_path, agent)
    assert (results.manifest.model, results.counts()) == ("hosted", (12, 12, 0, 0))
    assert list(results.totals) == [("random", 3)]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": Hosted("other")}, "model was 'hosted', now 'other'"),
        ({"role_models": {"actor": Hosted("cheap")}}, "the actor's model was None"),
        ({"max_steps": 4}, "max_steps was 3, now 4"),
        ({"hide_commands": True}, "hide_commands was False"),
        ({"env_options": {"split": "train"}}, "split was 'test', now 'train'"),
        ({"settings": {"memory": 2}}, "memory was 50, now 2"),
        ({"calls_per_task": 2}, "calls_per_task was None, now 2"),
    ],
)
def test_a_change_is_refused_by_name(tmp_path, change, named):
    small_run(tmp_path)
    before = (tmp_path / "run.json").read_bytes()
    with pytest.raises(ValueError, match=re.escape(named)):
        small_run(tmp_path, **change)
    assert (tmp_path / "run.json").read_bytes() == before


def test_another_precision_is_refused_once_one_is_recorded(tmp_path):
    small_run(tmp_path)
    assert small_run(tmp_path, model=computing_in("int8"), seeds=[0, 1]).complete
    small_run(tmp_path, "random")
    with pytest.raises(ValueError, match="precision was 'int8', now 'bfloat16'"):
        small_run(tmp_path, model=computing_in("bfloat16"))


def test_spelling_out_the_precision_that_auto_came_to_is_no_difference():
    def local(asked):
        fields = {"model_options": {"precision": asked}, "precisions": {"main": "float32"}}
        return Manifest(env="", model="m", agents={}, seeds=[], max_steps=[], games={}, **fields)

    assert of_model(local("auto"), "m") == of_model(local("float32"), "m")


def test_an_unfinished_episode_replays_nothing_from_another_precision(tmp_path):
    stopping = failing(ModelRefused("stop"), lambda request: request.number == 3)
    with pytest.raises(RunFailed):
        small_run(tmp_path, model=computing_in("int8", before=stopping.before), limit=1)
    other = computing_in("bfloat16")
    assert small_run(tmp_path, model=other, limit=1).overall.calls == len(other.requests)


def test_a_cluster_node_with_another_precision_may_not_play():
    model = computing_in("int8")
    plan = make_plan(Experiment(model=model, limit=1))
    check_machine(plan)
    model.precision = "bfloat16"
    with pytest.raises(ValueError, match=r"int8.*bfloat16"):
        check_machine(plan)


def test_what_changes_no_result_is_no_difference(tmp_path):
    small_run(tmp_path)
    same = {"env_options": {"split": "test"}, "settings": {"memory": 50}, "name": "renamed"}
    assert small_run(tmp_path, concurrency=2, caps={"calls": 1}, **same).complete


@pytest.mark.parametrize("pattern", ["actor.jinja", "demos/*.toml"])
def test_a_changed_prompt_or_demo_is_refused_by_name(tmp_path, prompts, pattern):
    small_run(tmp_path / "run", "react")
    (tmp_path / "run" / "cache.sqlite").unlink()  # Or a replay would show that nothing changed.
    file = min(prompts.glob(pattern))
    file.write_text(file.read_text() + "# More.")
    with pytest.raises(ValueError, match=f"{file.name} changed"):
        small_run(tmp_path / "run", "react")


def test_another_agents_prompt_and_line_endings_may_change(tmp_path, prompts):
    small_run(tmp_path / "run")
    (prompts / "reflexgrad" / "evaluator.jinja").write_text("Other words.")
    actor = prompts / "actor.jinja"
    actor.write_bytes(actor.read_bytes().replace(b"\n", b"\r\n"))
    assert small_run(tmp_path / "run").complete


def test_a_changed_game_or_users_prompt_is_refused(tmp_path, monkeypatch):
    small_run(tmp_path, Greeter, env=Doors)
    monkeypatch.setitem(globals(), "GREETING", "wait")
    with pytest.raises(ValueError, match=r"agent 'Greeter' changed.*no longer replays"):
        small_run(tmp_path, Greeter, env=Doors)
    monkeypatch.setattr(Doors, "digest", lambda self, task: "other", raising=False)
    with pytest.raises(ValueError, match=r"the game . changed"):
        small_run(tmp_path, Greeter, env=Doors)


def test_a_change_inside_a_partial_is_refused(tmp_path):
    small_run(tmp_path, partial(Helped, "a"), env=partial(StringDoors, doors=3))
    with pytest.raises(ValueError, match=r"doors was 3, now 5.*helper was 'a', now 'b'"):
        small_run(tmp_path, partial(Helped, "b"), env=partial(StringDoors, doors=5))


def test_a_run_that_finished_nothing_may_be_corrected(tmp_path):
    with pytest.raises(RunFailed, match="no such model"):
        small_run(tmp_path, model=failing(ModelRefused("no such model"), bool))
    assert small_run(tmp_path, model=Hosted("right")).manifest.model == "right"


def test_a_run_names_no_path_and_resumes_when_it_and_its_games_have_moved(tmp_path):
    class Stored(Doors):
        def __init__(self, data_dir):
            super().__init__()

    small_run(tmp_path / "run", env=Stored, data_dir=tmp_path / "games")
    assert tmp_path.name not in (tmp_path / "run" / "run.json").read_text()
    moved, model = (tmp_path / "run").rename(tmp_path / "moved"), Hosted()
    assert small_run(moved, env=Stored, data_dir=tmp_path / "other", model=model).complete
    assert not model.requests


@pytest.mark.parametrize("name", ["Stall", "reflexgrad_gym/Stall-v0"])
def test_another_name_for_the_same_env_is_no_difference(tmp_path, name):
    small_run(tmp_path)
    assert small_run(tmp_path, env=name).manifest.env == "stall"


def test_a_resume_keeps_the_versions_that_played_the_earlier_episodes(tmp_path):
    manifest = small_run(tmp_path, name="first").manifest
    now, manifest.versions["gymnasium"] = manifest.versions["gymnasium"], "0.1"
    (tmp_path / "run.json").write_text(manifest.model_dump_json())
    for _ in range(2):
        resumed = small_run(tmp_path, seeds=[0, 1]).manifest
        assert resumed.versions == manifest.versions | {"gymnasium": f"0.1, {now}"}
        assert resumed.experiment == "first"


def test_an_object_as_a_setting_gives_the_same_label_each_time(tmp_path):
    helpers = [object(), object()]
    for helper in helpers:
        results = small_run(tmp_path, {"name": Helped, "settings": {"helper": helper}})
    assert list(results.manifest.agents) == ["Helped helper=object"]


def test_a_price_given_later_is_applied_to_earlier_episodes(tmp_path):
    assert small_run(tmp_path).overall.cost is None
    results = small_run(tmp_path, prices={"hosted": {"input": 1, "output": 2}})
    assert results.overall.cost == pytest.approx(results.overall.calls * 120 / 1e6)
    assert small_run(tmp_path).overall.cost == results.overall.cost


@pytest.mark.parametrize("error", [ModelUnavailable("down"), ConnectionError("down")])
def test_a_broken_episode_is_counted_and_retried_without_paying_twice(tmp_path, error):
    first = failing(error, lambda request: request.seed == 1 and request.number == 2)
    second, clean = Hosted(), Hosted()
    options = {"limit": 1, "seeds": [0, 1, 2]}
    with pytest.warns(UserWarning, match="down"):
        results = small_run(tmp_path / "run", model=first, **options)
    assert (results.counts(), results.held) == ((3, 1, 1, 1), 1)
    assert "1 episode broken" in str(results)
    assert small_run(tmp_path / "run", model=second, **options).counts() == (3, 3, 0, 0)
    small_run(tmp_path / "clean", model=clean, **options)
    assert contents(tmp_path / "run") == contents(tmp_path / "clean")
    assert len(first.requests) + len(second.requests) == len(clean.requests)


def test_a_fault_that_the_agent_swallows_still_breaks_the_episode(tmp_path):
    class Stubborn(ZeroShot):
        def act(self, obs):
            try:
                return super().act(obs)
            except Exception:
                return "look"

    with pytest.warns(UserWarning, match="down"):
        results = small_run(
            tmp_path, Stubborn, model=failing(ModelUnavailable("down"), bool), limit=1
        )
    assert results.counts() == (1, 0, 1, 0)


def test_an_outage_stops_the_run(tmp_path):
    model = failing(ModelUnavailable("down"), bool)
    with pytest.raises(RunFailed, match="3 episodes broke in a row") as stopped:
        small_run(tmp_path, model=model, limit=1, seeds=range(10), concurrency=1)
    assert stopped.value.results.counts() == (10, 0, 3, 7)


@pytest.mark.parametrize("cut", [1, 2, 40])
def test_a_last_line_cut_short_is_mended(tmp_path, cut):
    small_run(tmp_path)
    whole, file = contents(tmp_path), tmp_path / "episodes.jsonl"
    file.write_bytes(file.read_bytes()[:-cut])
    assert Run(tmp_path).counts().finished == (4 if cut == 1 else 3)
    small_run(tmp_path, seeds=[0, 1])
    assert all(contents(tmp_path)[key] == whole[key] for key in whole)
    assert len([json.loads(line) for line in file.read_text().splitlines()]) == 8


def test_a_folder_with_only_its_two_main_files_opens_and_resumes(tmp_path):
    small_run(tmp_path / "full")
    (tmp_path / "bare").mkdir()
    for name in ("run.json", "episodes.jsonl"):
        text = (tmp_path / "full" / name).read_text()
        (tmp_path / "bare" / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    run = Run(tmp_path / "bare")
    assert [run.trace(episode) for episode in run.episodes()] == [None] * 4
    assert small_run(tmp_path / "bare", seeds=[0, 1]).counts() == (8, 8, 0, 0)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("episodes.jsonl", lambda text: "{}\n" + text, "line 1, is damaged: agent"),
        ("episodes.jsonl", lambda text: text * 2, "twice"),
        ("run.json", lambda text: '{"format": 99}', "format 99: upgrade"),
        ("run.json", lambda text: "", "run.json is damaged"),
    ],
)
def test_damage_is_named_and_left_alone(tmp_path, name, damage, message):
    small_run(tmp_path)
    (tmp_path / name).write_text(damaged := damage((tmp_path / name).read_text()))
    with pytest.raises(ValueError, match=message):
        small_run(tmp_path)
    assert (tmp_path / name).read_text() == damaged
