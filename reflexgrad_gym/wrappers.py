"""Wrappers for any env that is, or wraps, a `TextEnv`."""

import re
from collections.abc import Iterable

import gymnasium as gym

from reflexgrad_gym.contract import Observation

PUT_DOWN = re.compile(r"(put|move) (.{1,200}?) (in/on|in|on|to) (.+)")
ALFWORLD_FORMS = [("move", "to"), ("put", "in/on")]
ACCEPTED_FORMS = [*ALFWORLD_FORMS, ("put", "in"), ("put", "on")]


class TextWrapper(gym.Wrapper[Observation, str, Observation, str], gym.utils.RecordConstructorArgs):
    """The base of our wrappers, which `gym.make(env.spec)` can put on again."""

    def __init__(self, env: gym.Env[Observation, str]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)


class HideCommands(TextWrapper, gym.ObservationWrapper[Observation, str, Observation]):
    """Hides the admissible commands of `env`, as the original ReAct protocol does.

    >>> HideCommands(gym.make("reflexgrad_gym/Stall-v0")).reset()[0]["commands"]
    ()
    """

    def observation(self, observation: Observation) -> Observation:
        return {**observation, "commands": ()}


def translate(command: str, templates: Iterable[str]) -> str | None:
    """A command to put something down, as the game with these templates says it. Else None."""
    if not (match := PUT_DOWN.fullmatch(command.strip())):
        return None
    known = [form.group(1, 3) for form in map(PUT_DOWN.fullmatch, templates) if form]
    if (said := match.group(1, 3)) in ACCEPTED_FORMS and said not in known:
        for verb, preposition in ALFWORLD_FORMS:
            if (verb, preposition) in known:
                return f"{verb} {match[2]} {preposition} {match[4]}"
    return None
