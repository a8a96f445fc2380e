"""ALFWorld: household tasks in text."""

from reflexgrad_gym.alfworld.dropin import AlfredTWEnv, get_environment
from reflexgrad_gym.alfworld.env import ALFWorldEnv
from reflexgrad_gym.alfworld.phrasing import TranslatePhrasing
from reflexgrad_gym.files import GameFileError

__all__ = ["ALFWorldEnv", "AlfredTWEnv", "GameFileError", "TranslatePhrasing", "get_environment"]
