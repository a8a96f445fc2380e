"""The example agents that take an SDK client, run from the command line."""

import json
import os
import shutil
import threading
import zlib
from pathlib import Path

import pytest

from reflexgrad_agents.models import ToolCall
from reflexgrad_agents.models.loopback import LoopbackServer
from reflexgrad_benchmarks import Run
from support.drills import finish, start_run

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"
FLAGS = ["--env=stall", "--limit=3", "--max-steps=4", "--concurrency=1"]


def play(body):
    seen = body["messages"][-1]["content"]
    offered = seen.rpartition("Commands: ")[2].split("; ")
    command = offered[zlib.crc32(seen.encode()) % len(offered)]
    return ToolCall(body["tools"][0]["function"]["name"], json.dumps({"command": command}))


@pytest.mark.parametrize("agent", ["tool_agent:ToolAgent", "sdk_agent:SdkAgent"])
def test_a_capped_and_killed_run_pays_for_each_call_once(agent, tmp_path, monkeypatch):
    # On the path, this repository's `agents` folder would hide the Agents SDK.
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(it for it in paths if it != str(ROOT)))
    shutil.copy(EXAMPLES / f"{agent.partition(':')[0]}.py", tmp_path)
    out, held = tmp_path / "run", threading.Event()

    def start(*flags):
        return start_run(server, out, [f"--agent={agent}", *FLAGS, *flags], cwd=tmp_path)

    def hold_the_seventh(body):
        if server.requests < 7:
            return play(body)
        held.set()
        killed.wait()
        raise ConnectionError

    with LoopbackServer(play) as server:
        output, _ = start("--cap-calls=3").communicate()
        assert server.requests == 3, output
        server.reply, killed = hold_the_seventh, start()
        assert held.wait(120)
        killed.kill()
        killed.communicate()
        server.reply = play
        finish(start())

    run = Run(out)
    episodes = list(run.episodes())
    usage = [episode.usage["actor"] for episode in episodes]
    assert sum(episode.calls for episode in episodes) == server.answered == 12
    assert sum(it.input_tokens for it in usage) == server.tokens.input
    assert sum(it.output_tokens for it in usage) == server.tokens.output
    steps, calls = episodes[0].trials[0].steps, run.trace(episodes[0]).calls
    assert [call.reply for call in calls] == [
        f'play({{"command": "{it.command}"}})' for it in steps
    ]
    assert steps[0].reply in calls[-1].prompt
