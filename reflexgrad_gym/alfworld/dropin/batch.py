"""The env that `AlfredTWEnv.init_env` returns."""

import random
import textwrap
from collections.abc import Iterator, Sequence
from io import StringIO
from typing import Any

import gymnasium as gym
import numpy as np

from reflexgrad_gym.alfworld.dropin.expert import ExpertPlan, open_game
from reflexgrad_gym.alfworld.env import REFUSAL
from reflexgrad_gym.contract import NO_EPISODE
from reflexgrad_gym.errors import UsageError

DEFAULT_SEED = 1234
Infos = dict[str, list[Any]]


class BatchEnv:
    """A batch of games with the behaviour of TextWorld's `TextworldBatchGymEnv`.

    Args:
        gamefiles: The paths of the games, which resets go through in a seeded order.
        batch_size: How many are played at a time.
        max_episode_steps: A game is done after this many commands. 0 or None means no limit.
        domain_randomization: Number the objects afresh at each reset, by Python's `random`.
        expert_plan: Add `extra.expert_plan` to the infos.

    Example:
        env = AlfredTWEnv(config).init_env(batch_size=8)
    """

    def __init__(
        self,
        gamefiles: Sequence[str],
        batch_size: int,
        *,
        max_episode_steps: int | None,
        domain_randomization: bool,
        expert_plan: bool,
    ) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise UsageError(f"batch_size must be a whole number from 1 up, not {batch_size!r}.")
        self.gamefiles, self.batch_size = gamefiles, batch_size
        self._limit, self._randomize = max_episode_steps, domain_randomization
        self._expert_plan = expert_plan
        self._episodes: list[_Episode] = []
        self.seed(DEFAULT_SEED)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Start the order of the games again, from `seed`."""
        self._gamefiles_iterator = _shuffled(list(self.gamefiles), np.random.RandomState(seed))
        return [seed]

    def skip(self, nb_games: int = 1) -> None:
        """Pass over the next games of the order."""
        for _ in range(nb_games):
            next(self._gamefiles_iterator)

    def reset(self) -> tuple[tuple[str, ...], Infos]:
        """Start the next `batch_size` games, and return their openings and infos."""
        self.close()  # First, so that memory holds one batch and not two.
        gamefiles = [next(self._gamefiles_iterator) for _ in range(self.batch_size)]
        self._episodes = [_Episode(gamefile, self._randomize) for gamefile in gamefiles]
        self.last_commands: Sequence[str | None] = [None] * self.batch_size
        self.obs = tuple([episode.text for episode in self._episodes])
        return self.obs, self._infos(gamefiles)

    def step(
        self, commands: Sequence[str]
    ) -> tuple[tuple[str, ...], tuple[int, ...], tuple[bool, ...], Infos]:
        """Play one command in each game, and return texts, scores, dones and infos.

        A game that is done ignores its command, and repeats its last result.
        """
        episodes = self._episodes
        if not episodes:
            raise gym.error.ResetNeeded(NO_EPISODE)
        if isinstance(commands, str) or len(commands) != len(episodes):
            raise UsageError(f"step takes a list of {len(episodes)} commands: {commands!r:.200}")
        moves = [move for move in zip(episodes, commands, strict=True) if not move[0].done]
        for _, command in moves:
            if not isinstance(command, str):
                raise UsageError(f"A command is a string, not {command!r:.200}.")
        for episode, command in moves:
            episode.play(command, self._limit)
        self.last_commands, self.obs = commands, tuple([episode.text for episode in episodes])
        scores = tuple([int(episode.state.won) for episode in episodes])
        dones = tuple([episode.done for episode in episodes])
        return self.obs, scores, dones, self._infos([None] * len(episodes))

    def render(self, mode: str = "human") -> str | StringIO | None:
        """Each game's last command and text: printed, or returned as `text` or an `ansi` stream."""
        parts = [
            ("" if command is None else f"> {command}\n") + f"{text.rstrip()}\n"
            for command, text in zip(self.last_commands, self.obs, strict=True)
        ]
        page = "\n-----\n".join(parts) + "\n"
        if mode == "text":
            return page
        if mode == "ansi":
            return StringIO(page)
        print("\n".join(textwrap.fill(line, 80) for line in page.split("\n")), end="")
        return None

    def close(self) -> None:
        self._episodes = []

    def _infos(self, gamefiles: list[Any]) -> Infos:
        """As in the alfworld package, only a reset names the files: after a step they are None."""
        episodes = self._episodes
        infos: Infos = {
            "won": [episode.state.won for episode in episodes],
            "admissible_commands": [list(episode.state.commands) for episode in episodes],
            "extra.gamefile": gamefiles,
        }
        if self._expert_plan:
            infos["extra.expert_plan"] = [
                ExpertPlan.after(episode.gamefile, episode.ids, episode.history)
                for episode in episodes
            ]
        return infos


class _Episode:
    __slots__ = ("done", "gamefile", "history", "ids", "state", "steps", "text")

    def __init__(self, gamefile: str, randomize: bool) -> None:
        self.gamefile, self.steps, self.done = gamefile, 0, False
        self.history: tuple[str, ...] = ()
        self.state, self.ids = open_game(gamefile), list[str]()
        if randomize:
            self.ids += self.state.game.ids
            random.shuffle(self.ids)
            self.state = open_game(gamefile, self.ids)
        self.text = self.state.game.intro

    def play(self, command: str, limit: int | None) -> None:
        reply, state = self.state.play(command)
        if state is not self.state:
            self.history += (command,)
        self.state, self.text = state, REFUSAL if reply is None else reply
        self.steps += 1
        self.done = state.won or bool(limit and self.steps >= limit)


def _shuffled(gamefiles: list[str], rng: np.random.RandomState) -> Iterator[str]:
    """Endless rounds of the games, each a shuffle of the round before."""
    while gamefiles:
        rng.shuffle(gamefiles)
        yield from gamefiles
    raise UsageError("There is no game to play: game_files is empty.")
