"""Carrying out one instruction, under the reading that is likeliest for now."""

from collections.abc import Collection, Mapping
from heapq import nlargest
from typing import Any

from reflexgrad_agents.grounded.affordances import Use
from reflexgrad_agents.grounded.instruction import ALL, Instruction, parse
from reflexgrad_agents.grounded.language import Command, kind_of
from reflexgrad_agents.grounded.navigation import (
    ROUNDS,
    Impasse,
    approach,
    covers,
    head_for,
    locate,
)
from reflexgrad_agents.grounded.questions import SURE, Questions
from reflexgrad_agents.grounded.reading import UNSEEN, Reading, Readings
from reflexgrad_agents.grounded.world import Action, Effect, World

GENERAL = "general"
TOOLS = 6
"""How many tools are tried before the verb itself is doubted."""


class Goal:
    """`given` holds parts of the instruction that are settled, whatever the model reads in it."""

    def __init__(
        self, sentence: str, world: World, questions: Questions, notes: list[str], **given: str
    ) -> None:
        self.sentence, self._given = sentence, given
        self.is_command = sentence in world.grammar.forms.keys() - world.grammar.slots.keys()
        """Whether the sentence is itself the command to play."""
        self._world, self._questions = world, questions
        self.readings = Readings(world, questions, notes)
        self.reading = Reading(UNSEEN)
        self.confidence = 1.0
        self.is_generic = False
        """Whether it is about things of any kind, each of which needs a goal of its own."""
        self.is_unproven = False
        """Whether a subgoal was ticked off on the game's word, with no change to show for it."""
        self.has_read = False
        self._said = Instruction(sentence)
        self._words_known = -1
        self.treated: dict[str, str | None] = {}
        """The verb that was last applied to each thing."""
        self._finished: list[tuple[str, ...]] = []
        self._failed_tools: set[tuple[str, str, str]] = set()
        self.subject = ""
        """The very thing that is being worked on."""

    @property
    def is_undone(self) -> bool:
        """Whether a thing that it only had to get is no longer in hand."""
        gets = self.reading[1:3] == (None, None) and self.reading.subject in self._world.portable
        return gets and bool(self._finished) and self.subject not in self._world.carried

    def advance(self) -> Action | Impasse | None:
        """The next action, or what stands in the way. None once the goal is met."""
        world = self._world
        if self.is_command:
            return None if self._finished else self._recite(world.grammar.read(self.sentence))
        if self._words_known != world.words_known and len(self._finished) < self.reading.times:
            self.reread()
        reading = self.reading
        if len(self._finished) >= reading.times or not self._said.subject:
            return None
        subject = locate(world, reading.subject, world.shut | {ns[0] for ns in self._finished})
        if subject is None:
            are_all_done = self._finished and self._said.number == ALL and world.is_explored
            return None if are_all_done else _unseen(self._said.subject, subject=[reading.subject])
        self.subject = subject
        if reading.verb and self.treated.get(subject) != reading.verb:
            return self._treat(subject, reading.verb)
        if step := approach(world, subject, fetch=True):
            return step
        if reading.target:
            return self._bring(subject, reading.target)
        self._finished.append((subject,))
        return self.advance()

    def note(self, action: Action, effect: Effect, is_note: bool) -> None:
        """Tick off the subgoal that an action has met. A thing that was a note has served."""
        command, reading, world = action.command, self.reading, self._world
        inspects = world.verbs.serves(Use.INSPECT, command.verb) and self.is_command
        self.is_unproven |= not (effect.changed or is_note or inspects)
        self.has_read |= is_note
        others = [name for name in command.names if name != self.subject]
        if command.verb == reading.verb:
            self.treated[self.subject] = command.verb
            # A tool that is also the target has served, unless things can be left there.
            served = reading.target in command.kinds and not world.destinations.keys() & others
            if reading.target and reading.subject in world.portable and not (served or is_note):
                return
        self._finished.append((self.subject, *others))

    def reread(self) -> None:
        """Adopt the likeliest reading. Work that still serves it is kept."""
        world, before = self._world, self.reading
        self._words_known = world.words_known
        self._said = parse(self.sentence, world, self._questions)._replace(**self._given)
        self.is_generic = (
            self._said.number == ALL
            and self._questions.best("scope", ["specific", GENERAL], words=self._said.subject)
            == GENERAL
        )
        if self.is_generic or self.is_command or not self._said.subject:
            return
        self.reading, self.confidence = self.readings.best(self._said, bool(self._given))
        if self.reading._replace(times=1) != before._replace(times=1):
            self._finished.clear()

    def doubt(self, blame: Mapping[str, Collection[Any]], factor: float, is_refuted: bool) -> None:
        """Lower the readings that led to an impasse, and look for a better one."""
        self.readings.doubt(blame, factor)
        self.readings.has_failed |= is_refuted
        self.readings.widen()
        self.reread()

    def disprove(self, factor: float) -> None:
        """The goal was met and the game not won, so no reading that asks for less can be right."""
        subject, verb, target, times = self.reading
        parts = [subject], [verb, None], [target, None], range(times + 1)
        self.doubt(dict(zip(Reading._fields, parts, strict=True)), factor, is_refuted=True)

    def restart(self) -> None:
        """Take back every tick."""
        self.treated.clear()
        self._failed_tools.clear()
        self._finished.clear()
        self.is_unproven = False

    def _recite(self, command: Command) -> Action | Impasse:
        if command in self._world.offered:
            return Action(command, is_subgoal=True)
        step = head_for(self._world, lambda place: command in place.commands)
        return step or _unseen(command.text, subject=[])

    def _treat(self, subject: str, verb: str) -> Action | Impasse:
        """Apply the verb. If it takes a tool, or is not on offer, the model says what it needs."""
        world = self._world
        offered = [command for command in world.offered if command.verb == verb]
        fitting = [command for command in offered if subject in command.names]
        # The instruction's own verb may tell one tool from another, where the game's does not.
        leads = self._said.change and self.sentence.lower().startswith(self._said.change)
        words = self._said.change if leads and not self.readings.has_failed else verb
        if fitting and (len(fitting[0].names) == 1 or words == verb):
            return Action(fitting[0], is_subgoal=True)
        if not fitting and (step := approach(world, subject, fetch=True)):
            return step
        blame = {"subject": [self.reading.subject], "verb": [verb]}
        for kind in self._tools(verb, words):
            # A verb with one slot may act on the tool, with the subject in hand.
            on_tool = [command for command in offered if command.kinds == (kind,)]
            if using := [command for command in fitting or on_tool if kind in command.kinds]:
                return Action(using[0], is_subgoal=True)
            if (tool := locate(world, kind, world.shut) or locate(world, kind)) is None:
                return _unseen(f"thing to {verb} with", **blame)
            # One that is in sight and cannot be had is no tool; one that has gone may be.
            step = approach(world, tool, fetch=True)
            if step and (isinstance(step, Action) or tool not in world.here.text):
                return step
            self._failed_tools.add((subject, verb, kind))
        return Impasse(f"Nothing that I tried will {verb} {subject}.", blame, is_certain=True)

    def _tools(self, verb: str, words: str) -> list[str]:
        """The likeliest tools that have not failed, of those that have filled such a slot."""
        world = self._world
        labels = set(world.grammar.slots.get(verb, ())[1:])
        # A thing that cannot be carried to its tool needs one that can be brought to it.
        within_reach = world.portable | set(map(kind_of, world.at_hand))
        kinds = world.kinds.keys() if self.subject in world.carried else within_reach
        others = sorted(kinds - {self.reading.subject})
        fitting = [kind for kind in others if world.kinds[kind] & labels] or others
        chances = self._questions.calibrated("tool", fitting, words)
        if not (world.is_explored or world.lists_places):
            chances[UNSEEN] = SURE  # The right one may lie where the agent has yet to go.
        likeliest = nlargest(TOOLS, chances, key=chances.__getitem__)
        return [kind for kind in likeliest if (self.subject, verb, kind) not in self._failed_tools]

    def _bring(self, subject: str, kind: str) -> Action | Impasse:
        """Join the subject to the target or, where no command does, act on the target alone."""
        world = self._world
        earlier = [name for names in self._finished for name in names if kind_of(name) == kind]
        spent = world.shut | {subject}
        target = locate(world, [*earlier, kind][0], spent) or locate(world, kind, spent)
        if target is None:
            return _unseen(self._said.target or kind, target=[kind])
        blame = {"subject": [self.reading.subject], "target": [kind]}
        if isinstance(step := approach(world, target), Action):
            stuck = Impasse(
                f"I cannot carry {subject}.", {"subject": blame["subject"]}, is_certain=True
            )
            return step if subject in world.carried else stuck
        named = [command for command in world.offered if target in command.names]
        joins = [c for c in named if subject in c.names and c.verb != self.treated.get(subject)]
        if deposits := world.verbs.among(Use.DEPOSIT, joins):
            return Action(deposits[0], Use.DEPOSIT, is_subgoal=True)
        if lids := [
            c for c in covers(world, world.here) if c in named and world.played[c] < ROUNDS
        ]:
            return Action(lids[0], Use.UNCOVER)
        alone = [command for command in named if target not in world.destinations]
        options = {c.text: c for c in joins or alone if not world.verbs.serves(Use.FETCH, c.verb)}
        if options:
            best = self._questions.best("command", options, sentence=self.sentence)
            return Action(options[best], is_subgoal=True)
        return Impasse(f"No command joins {subject} and {target}.", blame, is_certain=True)


def _unseen(thing: str, **blame: Collection[Any]) -> Impasse:
    return Impasse(f"The search has not turned up the {thing.rstrip('.?')}.", blame, unseen=True)
