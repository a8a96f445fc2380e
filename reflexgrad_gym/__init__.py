"""Text games as Gymnasium envs. Importing this package registers them."""

import gymnasium as gym
from gymnasium.envs.registration import WrapperSpec

from reflexgrad_gym.adapter import Adapter
from reflexgrad_gym.checker import check_env
from reflexgrad_gym.contract import Observation, Opening, Outcome, TextEnv
from reflexgrad_gym.errors import ContractError
from reflexgrad_gym.faults import FAULTS, with_fault
from reflexgrad_gym.forks import can_fork, fork
from reflexgrad_gym.progress import Progress, ProgressReward
from reflexgrad_gym.snapshot import can_solve
from reflexgrad_gym.vector import TaskGroups
from reflexgrad_gym.wrappers import HideCommands

__all__ = [
    "FAULTS",
    "Adapter",
    "ContractError",
    "HideCommands",
    "Observation",
    "Opening",
    "Outcome",
    "Progress",
    "ProgressReward",
    "TaskGroups",
    "TextEnv",
    "can_fork",
    "can_solve",
    "check_env",
    "fork",
    "with_fault",
]

DEFAULT_STEP_LIMIT = 50

for name, entry_point in {
    "ALFWorld-v0": "reflexgrad_gym.alfworld:ALFWorldEnv",
    "Stall-v0": "reflexgrad_gym.stall:StallEnv",
    "TextWorld-v0": "reflexgrad_gym.textworld:TextWorldEnv",
    "TextWorldExpress-v0": "reflexgrad_gym.textworld_express:TextWorldExpressEnv",
}.items():
    gym.register(f"reflexgrad_gym/{name}", entry_point, max_episode_steps=DEFAULT_STEP_LIMIT)
gym.register(
    "reflexgrad_gym/ScienceWorld-v0",
    "reflexgrad_gym.scienceworld:ScienceWorldEnv",
    max_episode_steps=100,
)
gym.register(
    "reflexgrad_gym/OSWorld-v0",
    "reflexgrad_gym.osworld:OSWorldEnv",
    max_episode_steps=DEFAULT_STEP_LIMIT,
    additional_wrappers=(
        WrapperSpec("VerdictAtLimit", "reflexgrad_gym.osworld:VerdictAtLimit", {}),
    ),
)
