"""Where no plan fits, the model chooses each command itself."""

from collections import Counter, defaultdict

from reflexgrad_agents.actor import actor_prompt
from reflexgrad_agents.grounded.questions import Questions
from reflexgrad_agents.replies import read_move
from reflexgrad_agents.view import View, least_counted
from reflexgrad_prompts import Prompts


class Fallback:
    """The shared actor. It may repeat a command for as long as the game's answer changes."""

    def __init__(self, questions: Questions, prompts: Prompts) -> None:
        self._questions, self._prompts = questions, prompts
        self._answers: set[tuple[tuple[str, ...], str, str]] = set()
        self._idle: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)

    def note(self, offered: tuple[str, ...], command: str, reply: str) -> None:
        self._idle[offered][command] += (offered, command, reply) in self._answers
        self._answers.add((offered, command, reply))

    def choose(self, view: View, guidance: str) -> str:
        """The model's command, which may not be on offer."""
        offered = view.obs["commands"]
        if offered and view.tried is not None:
            fresh = least_counted(offered, self._idle[offered])
            view = view._replace(obs=view.obs | {"commands": fresh}, tried=None)
        thinking = self._prompts.render("grounded/reasoning").user
        prompt = actor_prompt(view, self._prompts, guidance=guidance, thinking=thinking)
        # The thought is dropped: a small model copies the ones that it is shown.
        return read_move(self._questions.answer(prompt, "actor"), offered).command
