"""`reflexgrad run`: flags, output and errors."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from reflexgrad_agents.models import DEFAULT_MODEL
from reflexgrad_agents.models.loopback import LoopbackServer, failure
from reflexgrad_benchmarks import Run
from support.drills import serve


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "reflexgrad_benchmarks", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--dry-run" in done.stdout
    assert "typer" in imported
    assert not imported & {"gymnasium", "numpy", "openai", "jinja2", "rich"}


def test_flags_reach_the_servers_and_the_manifest_and_no_key_is_kept(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with serve() as strong, serve() as cheap:
        status, output, _ = cli(
            f"--model openai/big --base-url {strong.url}"
            f" --role-model evaluator=openai/small@{cheap.url}"
            " --price openai/big=1,2 --price openai/small=0.1,0.2,0 --split train --limit 2"
            " --seed 3 --seed 4 --max-steps 3 --set memory=4 --hide-commands --out run",
            *("--agent", "react", "--agent", "reflexgrad k=2"),
        )
    run = Run("run")
    assert (status, run.counts()) == (0, (8, 8, 0, 0))
    assert "stall train | 2 tasks | 2 seeds | 3 steps | commands hidden | openai/big" in output
    assert "unknown" not in output
    assert cheap.answered == 8
    settings = run.manifest.agents["reflexgrad k=2"].settings
    assert (settings["k"], settings["memory"]) == (2, 4)
    assert not any(b"sk-secret" in file.read_bytes() for file in Path("run").glob("*.*"))


def test_a_spent_quota_stops_the_run_and_the_same_command_goes_on(cli):
    with LoopbackServer() as server:
        line = f"--agent react --model openai/x --base-url {server.url} --limit 3 --max-steps 2"
        quota = failure(429, "Out of credit.", code="insufficient_quota")
        server.reply = lambda body: quota if server.answered >= 3 else "look"
        status, output, errors = cli(f"{line} --concurrency 1")
        assert (status, server.requests, "Out of credit" in errors) == (1, 4, True)
        assert "Unfinished: 1 of 3 episodes" in output
        server.reply = "look"
        assert (cli(line)[0], server.requests) == (0, 7)


def test_the_same_command_resumes_without_a_folder_being_named(cli):
    cli("--agent oracle --limit 2")
    cli("--agent oracle --limit 2 --seed 0 --seed 1")
    (folder,) = Path("runs").iterdir()
    assert Run(folder).counts() == (4, 4, 0, 0)


def test_adding_an_agent_or_tasks_pays_only_for_those_without_a_folder_being_named(cli):
    with LoopbackServer() as server:
        line = f"--model openai/x --base-url {server.url} --max-steps 1 --agent react"
        for more in ("--limit 1", "--limit 2 --agent zero-shot", "--limit 1"):
            assert cli(f"{line} {more}")[0] == 0
        (folder,) = Path("runs").iterdir()
        assert (server.requests, Run(folder).counts()) == (4, (4, 4, 0, 0))
        assert cli(f"{line} --limit 1 --set memory=2")[0] == 0
        assert (server.requests, len(list(Path("runs").iterdir()))) == (5, 2)


def test_a_dry_run_needs_no_key_of_any_name(cli):
    os.environ["OPENAI_API_KEY"] = ""
    assert cli("--dry-run --model openai/gpt-5")[0] == 0
    assert cli("--dry-run --model openai/gpt-5 --model-option api_key_env=UNSET_KEY")[0] == 0
    assert "unused" not in os.environ.values()


def test_a_users_agent_is_found_in_the_current_folder(cli):
    Path("first_command.py").write_text("class Mine:\n  def act(self, obs): return 'wait'\n")
    status, output, _ = cli("--agent first_command:Mine --limit 1 --max-steps 2")
    assert (status, "first_command:Mine" in output, "no model" in output) == (0, True, True)


def test_a_dry_run_counts_what_is_left_and_writes_nothing(cli):
    Path("mine.toml").write_text('agents = ["zero-shot", "oracle"]\nseeds = [1, 2]\nlimit = 9')
    line = "mine.toml --limit 3 --max-steps 10 --model openai/gpt-5 --out run"
    output = cli(f"{line} --dry-run")[1]
    assert "12 episodes to play into run, at most 60 calls" in output
    assert "$1.25 in, $10 out" in output
    assert not Path("run").exists()
    cli(f"{line} --agent oracle")
    assert "6 episodes to play" in cli(f"{line} --dry-run")[1]


def test_the_default_model_is_the_local_one(cli):
    assert DEFAULT_MODEL in cli("--dry-run")[1]


@pytest.mark.parametrize("line", ["--ray ablation", "ablation --ray", "--ray auto ablation"])
def test_the_address_after_ray_is_optional(cli, line):
    status, output, _ = cli(f"--split generated --limit 1 --dry-run {line}")
    assert (status, "textgrad-only" in output) == (0, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--env alfword", "Unknown env"),
        ("--env alfworld --data-dir nowhere", "nowhere"),
        ("--agent \x1b[31m[bold]x", "\\x1b[31m[bold]x"),
        ("--agent nowhere:Thing", "Cannot load the agent"),
        ("--model gpt-5", "openai/<name>"),
        ("--base-url http://127.0.0.1:9/v1", "needs the name of a model"),
        ("--set k", "Expected KEY=VALUE"),
        ("--price openai/x=1", "MODEL=IN,OUT"),
        ("--limit 0", "limit"),
        ("--cap-calls 0", "caps.calls"),
        ("missing.toml", "missing"),
        ("--agent oracle --ray ray://127.0.0.1:9", "HOST:PORT"),
    ],
)
def test_a_mistake_is_one_plain_line(cli, line, message):
    status, _, errors = cli(line)
    assert (status, errors.count("\n"), "\x1b" in errors) == (1, 1, False)
    assert message in errors


@pytest.mark.parametrize("line", ["--env stall --env alfworld", "--split=train --split test"])
def test_two_values_for_a_flag_that_takes_one_are_refused(cli, line):
    status, _, errors = cli(f"--agent oracle {line}")
    assert (status, "takes one value" in errors) == (2, True)


@pytest.mark.parametrize("line", ["--set k=1 --set k=2", "--split train --env-option split=test"])
def test_two_values_for_one_key_are_refused(cli, line):
    assert "given twice" in cli(line)[2]


@pytest.mark.parametrize(
    "name", ["STALL", "reflexgrad_gym/Stall-v0", "reflexgrad_gym.stall:StallEnv"]
)
def test_another_spelling_of_a_files_env_keeps_its_settings(cli, name):
    Path("mine.toml").write_text('env = "stall"\nsplit = "train"\nagents = "oracle"\nlimit = 1')
    _, output, errors = cli(f"mine.toml --env {name}")
    assert ("stall train" in output, errors.strip()) == (True, "")


def test_a_setting_that_another_env_drops_is_named(cli):
    Path("mine.toml").write_text('env = "alfworld"\nsplit = "valid_train"\nagents = "oracle"')
    assert "Left out, as settings of alfworld: split" in cli("mine.toml --env stall --dry-run")[2]


def test_a_bug_that_raises_value_error_keeps_its_traceback(cli, monkeypatch):
    monkeypatch.setattr("reflexgrad_benchmarks.experiment.plan._versions", lambda: int("bug"))
    with pytest.raises(ValueError, match="bug"):
        cli("--agent oracle")
