"""SLOW: find the belief that the evidence has refuted, and take it back."""

import re
from collections import Counter

from reflexgrad_agents.grounded.affordances import Use
from reflexgrad_agents.grounded.language import Command, kind_of, mentions, sentences
from reflexgrad_agents.grounded.navigation import ROUNDS, Impasse, covers, release
from reflexgrad_agents.grounded.plan import FINISHED, Plan
from reflexgrad_agents.grounded.questions import Questions
from reflexgrad_agents.grounded.reading import UNSAID
from reflexgrad_agents.grounded.world import Action, Effect, World
from reflexgrad_agents.reflexgrad.recovery import Remedy
from reflexgrad_agents.reflexgrad.router import Mode
from reflexgrad_prompts.size import clip

PATIENCE = 8
"""Steps of search, for each thing that is wanted, before its name is doubted."""
DOUBT = 0.4
"""What is left of a reading's weight after it has led to an impasse."""
SCENE_TOKENS = 150

NO_NEWS = Remedy("Nothing new has happened.", "Things may have moved.", ["Look again."])


class Repair:
    """Holds what SLOW decides until it is carried out. `failed` is an action with no effect."""

    def __init__(self, world: World, plan: Plan, questions: Questions) -> None:
        self._world, self._plan, self._questions = world, plan, questions
        self.failed: Action | None = None
        self._rounds: Counter[Command] = Counter()
        self._searched = self._repeated = 0
        self._remedy: Action | None = None
        self._unwanted: set[str] = set()
        self.pause = 0
        """The steps for which the plan is set aside, and the actor chooses."""

    @property
    def is_overdue(self) -> bool:
        return 0 < PATIENCE * len(self._plan.waiting) <= self._searched

    @property
    def is_circling(self) -> bool:
        return self._repeated > PATIENCE

    def note(self, action: Action, effect: Effect, is_search: bool, is_new: bool) -> None:
        was_remedy, self._remedy = action == self._remedy, None
        if not effect.worked and not was_remedy and (action.use or action.is_subgoal):
            self.failed = action
        has_passed = effect.worked and action == self.failed
        if self.failed and (has_passed or self.failed.command not in self._world.offered):
            self.failed = None
        self._unwanted &= self._world.carried
        self.pause = max(self.pause - 1, 0)
        self._repeated = (self._repeated + effect.worked) * (not is_new)
        self._searched = (self._searched + effect.worked) * is_search

    def next(self, mode: Mode | None) -> Action | None:
        """The next step of a repair. Until the cooldown ends, a failed action is tried again."""
        retry = mode is not Mode.FAST and self.failed
        return (
            self._remedy
            or retry
            or next((release(self._world, name) for name in self._unwanted), None)
        )

    def give_up(self, command: Command) -> str:
        """Leave the failed command out of all plans, and say so."""
        self.failed = None
        self._world.barred.add(command)
        return f"Find a way that does without '{command.text}'."

    def diagnose(self, step: Action | Impasse | None, policy: str) -> Remedy:
        world, plan = self._world, self._plan
        if self.failed:
            return self._unblock(self.failed.command, policy)
        if self.is_overdue:
            step, self._searched = plan.waiting[0], self._searched // 2
        elif self.is_circling and not isinstance(step, Impasse):
            blame = {part: [value] for part, value in plan.current.reading._asdict().items()}
            self.pause = PATIENCE * (step is not None and not world.lists_places)
            step, self._repeated = Impasse("I am going round in circles.", blame), 0
        elif world.barred and world.is_explored:
            retried = [command.text for command in world.barred]
            world.barred.clear()
            return Remedy("No other way has turned up.", "What failed may work later.", retried)
        # Where every place is one step away, trying one more reading costs little.
        is_spent = plan.revisions >= ROUNDS * len(plan.goals)
        if is_spent and world.is_explored and not world.lists_places:
            self.pause, plan.revisions = PATIENCE, 0
            return Remedy("No reading of the task holds.", "It may be no errand.", ["Improvise."])
        if not isinstance(step, Impasse):
            plan.search.outdated = world.step
            return NO_NEWS
        if step.absent:
            return self._find_again(step.absent, step.diagnosis)
        if step is not FINISHED and world.is_explored and (again := plan.retrace()):
            return Remedy(step.diagnosis, "A step may not have held.", [f"Again: {again}"])
        in_use = plan.current.subject
        plan.revisions += 1
        if step is FINISHED:
            plan.revise()
            lesson = "The task was misread, or a step did not hold."
        else:
            plan.current.doubt(step.blame, DOUBT * (not step.is_certain), step.is_certain)
            lesson = "The task's words may stand for something else."
        if kind_of(in_use) != plan.current.reading.subject:
            self._unwanted = world.carried & {in_use}
        plan.advance()
        return Remedy(step.diagnosis, lesson, [str(plan.current.reading)])

    def _unblock(self, command: Command, policy: str) -> Remedy:
        """First simply try again; then change something first; in the end, go round it."""
        self._rounds[command] += 1
        diagnosis = f"'{command.text}' has no effect."
        extra = self._rounds[command] - ROUNDS
        if extra == 1 or (extra > 1 and not self._world.is_explored):
            return Remedy(diagnosis, "That way is shut.", [self.give_up(command)])
        if self._rounds[command] > 1 and (remedy := self._way_out(command, policy)):
            self._remedy = Action(remedy)
            return Remedy(diagnosis, "Something is in its way.", [remedy.text, command.text])
        return Remedy(diagnosis, "A failure may pass.", [command.text])

    def _way_out(self, blocked: Command, policy: str) -> Command | None:
        world = self._world
        held = world.carried.intersection(blocked.names)
        idle = {
            c for use in (Use.TRAVEL, Use.DEPOSIT) for c in world.verbs.among(use, world.offered)
        }
        options = {
            command.text: command
            for command in world.offered
            if command.names and held.isdisjoint(command.names) and command not in idle
        }
        # A sentence that names many things is a list, and no clue.
        shown = sentences(world.here.text)[:SCENE_TOKENS]
        clues = [sentence for sentence in shown if len(mentions(sentence, world.kinds)) < 3]
        scene = clip(" ".join(clues), SCENE_TOKENS)
        values = {"policy": policy, "scene": scene, "blocked": blocked.text}
        chances = self._questions.rank("way_out", options, **values)
        hints = _words(" ".join([scene, *blocked.kinds]))
        weights = {
            command: chances[text] / UNSAID ** (2 * len(hints & _words(" ".join(command.kinds))))
            for text, command in options.items()
        }
        # A remedy can fail too, so the likeliest are tried again, in proportion to their rank.
        ranked = sorted(weights, key=weights.__getitem__, reverse=True)
        costs = {c: (rank * (world.played[c] + 1), -rank) for rank, c in enumerate(ranked, 1)}
        return min(costs, key=costs.__getitem__, default=None)

    def _find_again(self, name: str, diagnosis: str) -> Remedy:
        """It is shut away, or something in hand keeps it out of reach, or it has gone."""
        world = self._world
        hiding = [c for c in covers(world, world.here) if world.played[c] < ROUNDS]
        if kind_of(name) in map(kind_of, world.carried) and self._plan.current.reading.target:
            self._plan.current.restart()
            return Remedy(diagnosis, "What was ticked off has come undone.", ["Start again."])
        if world.carried and name in world.here.text:
            self._unwanted = {min(world.carried)}
            return Remedy(
                diagnosis, "What I hold is in the way.", [f"Be rid of {min(world.carried)}."]
            )
        if hiding and name in world.here.text:
            self._remedy = Action(hiding[0], Use.UNCOVER)
            return Remedy(diagnosis, "It may be shut away again.", [hiding[0].text])
        world.forget(name)
        self._plan.current.treated.pop(name, None)  # What moved it may have undone more.
        self._plan.search.outdated = world.step
        return Remedy(diagnosis, "Things do not always stay put.", [f"Find {name} again."])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
