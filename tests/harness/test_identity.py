"""One identity: an edit or another server never gives the old results, and nothing else blocks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reflexgrad_agents.baselines import ReAct
from reflexgrad_agents.models.hosted.model import HostedModel
from reflexgrad_agents.models.loopback import LoopbackServer, completion
from reflexgrad_benchmarks import Run
from reflexgrad_benchmarks.experiment import sources
from reflexgrad_benchmarks.experiment.code import code_of
from reflexgrad_benchmarks.experiment.values import to_json
from support.drills import contents
from support.harness import Hosted, small_run

FILES = {
    "mine.py": """
import helper
from pathlib import Path

PROMPTS = {"verb": "one"}
AT_IMPORT = Path("early.txt").read_text()

def joined(*words):
    return " ".join([*words, "two"])

class Agent:
    def __init__(self):
        self.at_start = Path("start.txt").read_text()

    def act(self, obs):
        import lazy
        late = Path("late.txt").read_text()
        return joined(PROMPTS["verb"], helper.word(), lazy.WORD, AT_IMPORT, self.at_start, late)
""",
    "helper.py": "def word(): return 'three'",
    "lazy.py": "WORD = 'four'",
    "early.txt": "five",
    "start.txt": "six",
    "late.txt": "seven",
    "world.py": """
from reflexgrad_gym import Opening, Outcome, TextEnv

class World(TextEnv):
    def __init__(self):
        super().__init__(["a", "b"])

    def start(self, task_id):
        with open("room.txt") as room:
            return Opening("Wait.", room.read())

    def play(self, command):
        return Outcome("eight")
""",
    "room.txt": "nine",
}
LINE = "--agent mine:Agent --env world:World --max-steps 1"


def write_files():
    for name, text in FILES.items():
        Path(name).write_text(text)


def edit(old, new):
    [file] = (Path(name) for name, text in FILES.items() if old in text)
    file.write_text(file.read_text().replace(old, new))


def folders():
    return list(Path("runs").iterdir())


@pytest.mark.parametrize(
    "word", ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
)
def test_an_edit_to_whatever_plays_never_gives_the_old_results(cli, word):
    write_files()
    assert cli(LINE)[0] == 0
    [first] = folders()
    assert "Played 0 episodes, and kept 2" in cli(LINE)[1]
    edit(word, "edited")
    status, _, errors = cli(f"{LINE} --seed 0 --seed 1 --out {first}")
    assert (status, "no longer replays" in errors) == (1, True)
    assert "Played 2 episodes, and kept 0" in cli(LINE)[1]
    [second] = set(folders()) - {first}
    assert "edited" in (second / "episodes.jsonl").read_text()
    assert "edited" not in (first / "episodes.jsonl").read_text()


INDIRECT = {
    "a template": ("T = jinja2.Template(Path('said.py').read_text())", "T.render()"),
    "an array": ("A = numpy.array(list(Path('said.py').read_text()))", "''.join(A)"),
    "any object": ("S = io.StringIO(Path('said.txt').read_text())", "S.getvalue()"),
    "a thread": ("", "ThreadPoolExecutor().submit(lambda: Path('said.txt').read_text()).result()"),
    "importlib": ("", "importlib.import_module('said').WORD"),
    "a variable": ("", "os.environ['SAID']"),
}


@pytest.mark.parametrize("way", INDIRECT)
def test_an_edit_is_seen_however_it_reaches_the_agent(cli, way):
    at_import, command = INDIRECT[way]
    Path("mine.py").write_text(
        "import importlib, io, os, jinja2, numpy\nfrom pathlib import Path\n"
        f"from concurrent.futures import ThreadPoolExecutor\n{at_import}\n"
        f"class Agent:\n    def act(self, obs): return {command}"
    )
    for word, kept in [("old", 0), ("old", 1), ("edited", 0)]:
        os.environ["SAID"] = word
        for file in ("said.py", "said.txt"):
            Path(file).write_text(f"WORD = {word!r}")
        assert f"and kept {kept}" in cli("--agent mine:Agent --limit 1 --max-steps 1")[1]


def test_an_edit_to_a_class_made_by_calling_type_is_seen(tmp_path):
    def agent(command):
        return {"made": type("Made", (ReAct,), {"act": lambda self, obs: command})}

    small_run(tmp_path, agent("look"), limit=1)
    assert small_run(tmp_path, agent("look"), limit=1).kept == 1
    with pytest.raises(ValueError, match="agent 'made' changed"):
        small_run(tmp_path, agent("wait"), limit=1)


def test_a_replay_has_a_deadline(cli):
    write_files()
    cli(LINE)
    edit("return 'three'", "__import__('time').sleep(3)")
    status, _, errors = cli(f"{LINE} --step-timeout 0.2")
    assert (status, "In a replay of the kept episodes, the agent" in errors) == (1, True)


def test_an_edit_after_which_every_episode_replays_goes_on(cli):
    write_files()
    cli(LINE)
    edit("def word()", "def word(unused=None)")
    edit('"Wait."', '"Wa" "it."')
    assert "Played 2 episodes, and kept 2" in cli(f"{LINE} --seed 0 --seed 1")[1]


def test_a_user_may_vouch_for_an_edit(cli):
    write_files()
    cli(LINE)
    edit("three", "edited")
    assert "kept 2" in cli(f"{LINE} --same code")[1]


def test_an_edit_to_one_of_our_agents_is_replayed_from_the_cache(tmp_path, monkeypatch):
    def edited(module, read=sources.read):
        source = read(module)
        return source._replace(digest=version) if module.endswith(".react") else source

    small_run(tmp_path, "react")
    monkeypatch.setattr(sources, "read", edited)
    version, model = "harmless", Hosted()
    assert (small_run(tmp_path, "react", model=model).kept, model.requests) == (4, [])
    version = "harmful"
    monkeypatch.setattr(ReAct, "act", lambda self, obs: "look")
    with pytest.raises(ValueError, match=r"agent 'react' changed.*no longer replays"):
        small_run(tmp_path, "react")


def test_an_agents_code_takes_in_no_other_agent_and_no_harness():
    modules = code_of([ReAct]).modules
    assert {"reflexgrad_agents.baselines.react", "reflexgrad_agents.view"} <= modules
    unrelated = ("lats", "grounded", "benchmarks", "models", ".reflexgrad")
    assert not [module for module in modules if any(word in module for word in unrelated)]


def test_unedited_code_has_one_digest_in_every_process_and_with_any_key():
    script = """
import dataclasses, os, string, types
from reflexgrad_benchmarks.experiment.code import code_of

client, words = types.SimpleNamespace(api_key=os.environ["KEY"]), {"a", "b", "c"}
template = string.Template("Hello $name")

@dataclasses.dataclass
class Agent:
    hook: object = lambda: None
    def act(self, obs):
        return client, words, template, obs in {"x", "y", "z"}

print(code_of([Agent]).digest)
"""

    def digest(text, number):
        settings = os.environ | {"KEY": f"key{number}", "PYTHONHASHSEED": str(number)}
        return subprocess.check_output([sys.executable, "-c", text], env=settings)

    assert digest(script, 1) == digest(script, 2) != digest(script.replace("Hello", "Hi"), 1)


def test_a_published_run_takes_more_tasks_and_agents(tmp_path):
    small_run(tmp_path / "full", "react")
    bare = tmp_path / "bare"
    bare.mkdir()
    for name in ("run.json", "episodes.jsonl"):
        shutil.copy(tmp_path / "full" / name, bare)
    results = small_run(bare, ["react", "oracle"], limit=6)
    assert (results.kept, results.played) == (4, 8)


def test_a_folder_of_prompts_counts(cli):
    Path("own").mkdir()
    Path("own/actor.jinja").write_text("First words.")
    with LoopbackServer() as server:
        line = f"--agent zero-shot --set prompts=own --model openai/m@{server.url} --limit 1"
        assert cli(f"{line} --max-steps 1 --out run")[0] == 0
        Path("own/actor.jinja").write_text("Other words.")
        assert "the file own changed" in cli(f"{line} --max-steps 1 --out run")[2]


def test_another_server_is_another_model_unless_the_user_says_that_it_has_moved(cli):
    line = "--agent zero-shot --limit 1 --max-steps 1 --model openai/m --base-url"
    with LoopbackServer("look") as first, LoopbackServer("wait") as second:
        cli(f"{line} {first.url} --out run")
        assert "--same server" in cli(f"{line} {second.url} --out run")[2]
        assert "kept 1" in cli(f"{line} {second.url} --out run --same server")[1]
        assert (Run("run").manifest.base_url, second.requests) == (second.url, 0)
        for server in (first, second):
            assert "kept 0" in cli(f"{line} {server.url}")[1]
    assert len(folders()) == 2


def test_another_model_at_the_same_address_is_noticed_in_its_listing(cli):
    with LoopbackServer(model="small") as server:
        line = f"--agent zero-shot --limit 1 --max-steps 1 --model openai/m@{server.url}"
        cli(line)
        server.model = "large"
        assert "kept 0" in cli(line)[1]


def test_another_model_at_the_same_address_is_noticed_in_its_replies(cli, monkeypatch):
    monkeypatch.setattr(HostedModel, "identify", lambda self: "")
    with LoopbackServer(lambda body: completion("look", model=name)) as server:
        line = f"--agent zero-shot --max-steps 1 --model openai/m@{server.url} --out run --limit"
        name = "small"
        cli(f"{line} 1")
        name = "large"
        for limit in (1, 2):
            status, _, errors = cli(f"{line} {limit}")
            assert (status, "'small', and now by 'large'" in errors) == (1, True)
        name = "small"
        assert cli(f"{line} 2")[0] == 0


@pytest.mark.parametrize("name", ["key", "azureKey", "accessToken"])
def test_a_key_of_no_known_shape_is_not_kept(name):
    secret = "0123456789abcdef" * 2
    assert secret not in str(to_json({name: secret}))
    assert to_json({"key": "length"}) == {"key": "length"}


def test_what_may_be_a_secret_is_compared_and_not_kept(cli):
    Path("mine.py").write_text(
        "class A:\n"
        "    def __init__(self, stop_token='', openai_key=''): pass\n"
        "    def act(self, obs): return 'look'\n"
    )
    line = "--limit 1 --max-steps 1 --out run --set stop_token={} --agent"
    _, output, _ = cli(line.format("swordfish"), "mine:A openai_key=sk-abcdef")
    kept = output + "".join(file.read_text() for file in Path("run").glob("*.json*"))
    assert ("sk-abc" in kept, "swordfish" in kept) == (False, False)
    assert "kept 1" in cli(line.format("swordfish"), "mine:A openai_key=sk-newkey")[1]
    assert "stop_token was" in cli(line.format("other"), "mine:A openai_key=sk-abcdef")[2]


@pytest.mark.parametrize(
    "made", ["gym.make('reflexgrad_gym/Stall-v0', split='train')", "StallEnv(split='train')"]
)
def test_the_record_says_what_a_factorys_env_played_under_one_step_limit(cli, made):
    imports = "import gymnasium as gym\nfrom reflexgrad_gym.stall import StallEnv\n"
    Path("w.py").write_text(f"{imports}def make(): return {made}")
    Path("idle.py").write_text("class A:\n    def act(self, obs): return 'look'")
    cli("--env w:make --agent idle:A --max-steps 60 --limit 1 --out run")
    [episode] = Run("run").episodes()
    assert (Run("run").manifest.env_options["split"], episode.steps) == ("train", 60)


def test_a_folder_of_release_0_1_0_opens_whole_and_can_be_added_to(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "run")
    run, before = Run(folder), contents(folder)
    assert run.counts() == (6, 6, 0, 0)
    assert run.manifest.models["openai/m"].options["max_tokens"] == 4096
    for key, (episode, trace) in before.items():
        assert (key.fault, key.model) == ("none", None if key.agent == "oracle" else "openai/m")
        assert len(trace.calls if trace else ()) == episode.calls
    assert sum(episode.calls for episode, _ in before.values()) == 48
    assert small_run(folder, "random", limit=2, max_steps=7).counts() == (8, 8, 0, 0)
    assert before.items() <= contents(folder).items()
