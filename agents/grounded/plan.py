"""The plan: a goal for each sentence of the task, and of the notes that it leads to."""

from functools import cached_property
from math import prod

from reflexgrad_agents.grounded.affordances import Use
from reflexgrad_agents.grounded.goal import Goal
from reflexgrad_agents.grounded.instruction import split
from reflexgrad_agents.grounded.language import Command, mentions, sentences
from reflexgrad_agents.grounded.navigation import Impasse, covers
from reflexgrad_agents.grounded.questions import Questions
from reflexgrad_agents.grounded.reading import UNSEEN, Reading
from reflexgrad_agents.grounded.search import Search
from reflexgrad_agents.grounded.world import Action, Effect, Place, World

MAX_GOALS = 40
SLIP = 0.2
"""The chance that a reading was right although it did not win: some step did not hold."""

FINISHED = Impasse("Every step of the plan is ticked off, and the game is not won.")
MORE = Impasse("There may be more things.", unseen=True)


class Plan:
    """Goals run in order, but one whose thing is unseen waits while later ones go on."""

    def __init__(self, task: str, world: World, questions: Questions) -> None:
        self._task, self._world, self._questions = task, world, questions
        self.search = Search(world, questions)
        self.notes: list[str] = []
        self.waiting: list[Impasse] = []
        """What is being searched for."""
        self.revisions = 0
        """How often it was found wanting since it last read a note."""
        self._retraced: set[Goal] = set()
        self._spawned: set[str] = set()
        self._failed: set[tuple[Reading, ...]] = set()

    @cached_property
    def goals(self) -> list[Goal]:
        """Read on first use, so that a game in which no plan fits costs no calls."""
        return self._goals(sentences(self._task)[-MAX_GOALS:])[-MAX_GOALS:] or [self._goal("")]

    @cached_property
    def current(self) -> Goal:
        """The goal that the last action or impasse is about."""
        return self.goals[0]

    @cached_property
    def _latest(self) -> Goal:
        return self.goals[0]

    def advance(self) -> Action | Impasse | None:
        """The next action, or what stands in the way. None if no plan fits the task."""
        onward = self.search.explore()
        self._world.is_explored = onward is None
        if step := self._pursue(is_last_resort=False):
            return step
        if self.waiting and (step := onward or self._consult() or self.search.revisit()):
            return step
        # Words are not stretched while a step that may have failed can explain what is missing.
        if self.waiting and MORE not in self.waiting[:1] and any(self._unproven()):
            return self.waiting[0]
        if step := self._pursue(is_last_resort=True):
            return step
        impasse, goals = (
            (self.waiting[0], [self.current]) if self.waiting else (FINISHED, self.goals)
        )
        return impasse if any(goal.reading.subject != UNSEEN for goal in goals) else None

    def note(self, action: Action, effect: Effect) -> None:
        """Tick off a subgoal. A reply that speaks of other things is read as instructions."""
        self.search.outdated = self._world.step
        said = sentences(effect.reply)
        news = [sentence for sentence in said if not mentions(sentence, action.command.kinds)]
        # One stray sentence is feedback, and a change in the state may explain another.
        inspects = bool(news) and self._world.verbs.serves(Use.INSPECT, action.command.verb)
        is_note = len(news) > effect.changed + (not inspects)
        self.current.note(action, effect, is_note)
        if is_note and self.notes[-1:] != [effect.reply]:
            self.notes.append(effect.reply)
            self.revisions = 0
            self._insert(self._goals([sentence for sentence in news if not sentence.endswith(":")]))

    def retrace(self) -> str:
        """With nowhere left to search, take back steps that nothing has proved, and name them."""
        covers, goals = self._unproven()
        for place, cover in covers:
            place.played.discard(cover)
        for goal in goals[: not covers]:  # One at a time, since a step done twice may do harm.
            self._retraced.add(goal)
            goal.restart()
            return goal.sentence
        return ", ".join(cover.text for _, cover in covers)

    def _unproven(self) -> tuple[list[tuple[Place, Command]], list[Goal]]:
        world = self._world
        places = [route.place for route in world.routes()]
        lifted = [(p, c) for p in places for c in covers(world, p) if world.played[c] == 1]
        ticked = [goal for goal in self.goals if goal not in self._retraced]
        lost = [goal for goal in ticked if goal.is_undone]
        return lifted, lost + [goal for goal in ticked if goal.is_unproven]

    def revise(self) -> None:
        """All is done and nothing won: doubt each reading by its share of the blame."""
        goals = [goal for goal in self.goals if goal.reading.subject != UNSEEN]
        unproven = [goal for goal in self.goals if goal.is_unproven or goal.has_read]
        readings = tuple(goal.reading for goal in goals)
        # Among several goals, a tick with no proof is a likelier culprit than any one reading.
        is_slip = len(self.goals) > 1 and unproven and readings not in self._failed
        self._failed.add(readings)
        # Each goal's share is slight, so it may take a few rounds to reach something new.
        rounds = min(len(goals) ** 2, 2 * MAX_GOALS // len(goals))
        for _ in range(0 if is_slip else rounds):
            sure = {goal: goal.confidence for goal in goals}
            for goal in goals:
                goal.disprove(1 - (1 - SLIP) * prod(sure[g] for g in goals if g is not goal))
            if tuple(goal.reading for goal in goals) not in self._failed:
                return
        for goal in unproven or self.goals:
            goal.restart()

    def _pursue(self, is_last_resort: bool) -> Action | Impasse | None:
        """With nowhere left to search, a word that names nothing must stand for something seen."""
        at = self.goals.index(self._latest)
        waiting: dict[Goal, Impasse] = {}
        for goal in self.goals[at:] + self.goals[:at]:
            if is_last_resort and goal.reading.subject == UNSEEN:
                goal.readings.widen()
                goal.reread()
            step = goal.advance()
            if goal.is_generic:
                if is_last_resort and self._spawn(goal):
                    return self._pursue(is_last_resort)
                step = None if is_last_resort else MORE
            if isinstance(step, Impasse) and step.unseen:
                waiting[goal] = step
                if goal.reading.subject != UNSEEN:
                    break  # It is under way, and later goals may depend on it.
            elif step:
                self.current = self._latest = goal
                self.waiting = []
                return step
        self.current, self.waiting = next(iter(waiting), self.current), [*waiting.values()]
        return None

    def _consult(self) -> Action | Impasse | None:
        """Inspect a thing that the task speaks of: it may say what the task's words stand for."""
        world = self._world
        named = set(mentions(self._task, world.kinds))
        known = (command for route in world.routes() for command in route.place.commands)
        unread = (c for c in known if named.intersection(c.kinds) and c not in world.played)
        for command in world.verbs.among(Use.INSPECT, unread):
            goal = self._goal(command.text)
            goal.is_command = True
            self.goals.insert(self.goals.index(self.current), goal)
            self._latest = goal
            return self._pursue(is_last_resort=False)
        return None

    def _spawn(self, goal: Goal) -> bool:
        """Give an instruction about every thing a goal for each that can be carried."""
        kinds = sorted(self._world.portable - self._spawned)
        self._spawned.update(kinds)
        self.current = goal
        self._insert(
            [self._goal(goal.sentence, subject=kind, number="", change="") for kind in kinds]
        )
        return bool(kinds)

    def _insert(self, goals: list[Goal]) -> None:
        at = self.goals.index(self.current) + 1
        self.goals[at:at] = goals[: max(MAX_GOALS - len(self.goals), 0)]

    def _goals(self, said: list[str]) -> list[Goal]:
        return [self._goal(step) for step in split(said[:MAX_GOALS], self._world, self._questions)]

    def _goal(self, sentence: str, **given: str) -> Goal:
        return Goal(sentence, self._world, self._questions, self.notes, **given)
