"""The default model's answers to the grounded agent, on a few training games.

After a change to what the agent asks, add the missing ones, in tests/:
`python -m support.recorded`.
"""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import gymnasium as gym

from reflexgrad_agents import GroundedReflexGrad, load_model
from reflexgrad_agents.models import Reply
from reflexgrad_gym import FAULTS, with_fault
from support.shapes import Shapes

FILE = Path(__file__).with_suffix(".json")
ENVS = {
    "stall": partial(gym.make, "reflexgrad_gym/Stall-v0", split="train"),
    "alfworld": partial(gym.make, "reflexgrad_gym/ALFWorld-v0", split="generated"),
    "express": partial(
        gym.make,
        "reflexgrad_gym/TextWorldExpress-v0",
        split="train",
        games="arithmetic,coin,cookingworld,twc",
    ),
    "shapes": lambda: gym.wrappers.TimeLimit(Shapes(), 20),
}
GAMES = [
    *(("stall", f"train-{trap}-00", "none") for trap in ("dark", "laden", "wired")),
    *(("stall", "train-closed-07", fault) for fault in ("refusal", "false-success", "setback")),
    *(("shapes", f"{game}-0", "none") for game in ("curfew", "errands", "forge", "site", "taboo")),
    ("express", "train-cookingworld-03", "false-success"),
    *(("alfworld", seed, fault) for seed in range(3) for fault in ("none", *FAULTS)),
    ("stall without templates", "train-closed-07", "setback"),
    *(("alfworld without templates", seed, "none") for seed in range(3)),
    *(
        ("express", f"train-{game}-03", "none")
        for game in ("arithmetic", "coin", "cookingworld", "twc")
    ),
]


class Recorded:
    """Replays `answers`. With a `model`, it adds those that are missing."""

    name = "recorded"

    def __init__(self, answers, model=None):
        self.answers, self.model, self.used = answers, model, {}

    def write(self, request):
        return Reply(self.answer(request, (), lambda: self.model.write(request).text))

    def rank(self, request, options):
        scores = self.answer(request, options, lambda: self.model.rank(request, options).scores)
        return Reply(scores=tuple(scores))

    def answer(self, request, options, ask):
        asked = json.dumps([request.prompt.system, request.prompt.user, options])
        key = f"{request.role} {hashlib.sha256(asked.encode()).hexdigest()[:12]}"
        if key not in self.answers:
            assert self.model, f"No recorded answer to:\n{request.prompt.user}\n\n{__doc__}"
            self.answers[key] = ask()
        return self.used.setdefault(key, self.answers[key])


def steps_to_win(game, model):
    """None for a loss. A game's task is an id, or the seed that draws one."""
    world, task, fault = game
    hidden = {"templates": ()} if world.endswith(" without templates") else {}
    with with_fault(ENVS[world.split()[0]](), fault) as env:
        start = {"seed": task} if isinstance(task, int) else {"seed": 0, "options": {"task": task}}
        obs, info = env.reset(**start)
        agent, done = GroundedReflexGrad(model), False
        while not done:
            obs, _, terminated, truncated, info = env.step(agent.act(obs | hidden))
            done = terminated or truncated
    return obs["step"] if info["is_success"] else None


if __name__ == "__main__":
    recorder = Recorded(json.loads(FILE.read_text())["answers"], load_model())
    # The first of each task goes ahead, so that its twins find their answers.
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda game: steps_to_win(game, recorder), [g for g in GAMES if g[2] == "none"]
            )
        )
        steps = list(pool.map(lambda game: steps_to_win(game, recorder), GAMES))
    lines = (
        f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(recorder.used.items())
    )
    answers = ",\n".join(lines)
    FILE.write_text(f'{{"steps": {json.dumps(steps)},\n"answers": {{\n{answers}\n}}}}\n')
