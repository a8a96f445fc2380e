"""Self-Refine (Madaan et al., arXiv 2303.17651), applied to each command."""

import re

from pydantic import Field

from reflexgrad_agents.baselines.react import ReAct, ReActSettings
from reflexgrad_agents.replies import read_move, without_thinking
from reflexgrad_agents.view import Move, View
from reflexgrad_prompts.size import clip

FEEDBACK_TOKENS = 300
_VERDICT = re.compile(r"\bverdict\b[ *_\"]*[:=\n-]", re.IGNORECASE)
_APPROVAL = re.compile(
    r"\W*(keep( it| the draft)?|accept|approve|pass|ok|no change|(looks )?good\W*$)\W*",
    re.IGNORECASE,
)


class SelfRefineSettings(ReActSettings):
    rounds: int = Field(2, ge=0, description="The most rounds of criticism and revision a step.")


class SelfRefine(ReAct):
    """Drafts a command, then criticises and revises it until the critic accepts it.

    It takes what `ReAct` does, and `rounds`: the most revisions a step.

    Example:
        >>> model = ScriptedModel("look", critic="Verdict: revise", reviser="dig")
        >>> SelfRefine(model, rounds=1).act("A cell.")
        'dig'
    """

    Settings = SelfRefineSettings
    settings: SelfRefineSettings

    def choose(self, view: View) -> Move:
        draft = self.move(view)
        rejected: list[tuple[Move, str]] = []
        while len(rejected) < self.settings.rounds and self.can_spend(2, view):
            review = self.prompt("criticise", view, draft=draft, rejected=rejected)
            critique = self.ask(review, "critic")
            if _accepts(critique):
                break
            feedback = without_thinking(critique).removeprefix("Feedback:")
            rejected.append((draft, clip(feedback, FEEDBACK_TOKENS)))
            reply = self.ask(self.prompt("revise", view, rejected=rejected), "reviser")
            revision = read_move(reply, view.obs["commands"])
            draft = revision if revision.command else draft
        return draft

    def most_calls(self, steps: int) -> int:
        return steps * (1 + 2 * self.settings.rounds)


def _accepts(critique: str) -> bool:
    """Without a labelled verdict, a last line that only approves will do."""
    feedback, *verdicts = _VERDICT.split(without_thinking(critique), maxsplit=1)
    if verdicts:
        return bool(_APPROVAL.match(verdicts[0]))
    return bool(_APPROVAL.fullmatch(feedback.rpartition("\n")[2]))
