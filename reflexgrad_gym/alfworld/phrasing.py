"""ALFWorld's releases disagree on how to put something down."""

from typing import Any

from reflexgrad_gym.contract import ResetResult, StepResult
from reflexgrad_gym.wrappers import TextWrapper, translate


class TranslatePhrasing(TextWrapper):
    """Rewrites `put X in/on Y`, `put X in Y`, `put X on Y` and `move X to Y` as the game says it.

    `info["translated"]` tells whether a step's command was rewritten. A game that has neither
    form among its templates is left alone.

    >>> env = TranslatePhrasing(gym.make("reflexgrad_gym/ALFWorld-v0", split="generated"))
    """

    _templates: tuple[str, ...] = ()

    def reset(self, **kwargs: Any) -> ResetResult:
        observation, info = self.env.reset(**kwargs)
        self._templates = observation["templates"]
        return observation, info

    def step(self, action: str) -> StepResult:
        translation = translate(action, self._templates) if isinstance(action, str) else None
        observation, reward, terminated, truncated, info = self.env.step(translation or action)
        return observation, reward, terminated, truncated, {**info, "translated": bool(translation)}
