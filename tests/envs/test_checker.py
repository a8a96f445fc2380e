import itertools
import random

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

from reflexgrad_gym import ContractError, Outcome, TextEnv
from reflexgrad_gym.checker import check_env
from support.doors import DictDoors, Doors, StringDoors

ALWAYS = ["tasks", "observations", "odd commands", "verdicts"]
numbers = itertools.count()


def broken(base, **parts):
    return type("Broken", (base,), parts)


class SharedLog(Doors):
    def start(self, task_id):
        self.log = []
        return super().start(task_id)

    def play(self, command):
        self.log.append(command)
        return super().play(command)._replace(text=f"{len(self.log)} commands.")


class NeverCleared(SharedLog):
    def start(self, task_id):
        self.log = getattr(self, "log", [])
        return Doors.start(self, task_id)


class Forgetful(Doors):
    def fork(self):
        twin = super().fork()
        twin.knocks = 7
        return twin


Unseeded = broken(Doors, start=lambda self, task: Doors.start(self, task)._replace(text=roll()))


def roll():
    return str(random.SystemRandom().random())


FAULTS = {
    r"must call super\(\).__init__": broken(Doors, __init__=lambda self: None),
    "same id": broken(Doors, __init__=lambda self: TextEnv.__init__(self, ["a", "a"])),
    "task id is a string, not 1": broken(Doors, __init__=lambda self: TextEnv.__init__(self, [1])),
    r"digest\('a'\) must be one string": broken(Doors, digest=lambda *_: str(next(numbers))),
    r"category\('a'\) must be one string": broken(Doors, category=lambda *_: None),
    "states no task": broken(Doors, start=lambda self, _: Doors.start(self, "a")._replace(task="")),
    r"start\(\) must return an Opening": broken(Doors, start=lambda *_: "A door."),
    r"play\(\) must return an Outcome": broken(Doors, play=lambda *_: "Nothing."),
    "text is a string, not b": broken(Doors, play=lambda *_: Outcome(b"bytes")),
    "commands are a tuple": broken(Doors, play=lambda *_: Outcome("", "knock")),
    "must be tuples": broken(Doors, play=lambda *_: Outcome("", ["knock"])),
    "won is True or False, not 0.5": broken(Doors, play=lambda *_: Outcome("", won=0.5)),
    r"step\(''\) raised IndexError": broken(Doors, play=lambda _, text: Outcome(text.split()[0])),
    r"step\('é.*UnicodeEncodeError": broken(
        Doors, play=lambda _, text: Outcome(text.encode("ascii").decode())
    ),
    "nonsense '' won": broken(Doors, play=lambda _, text: Outcome("Over.", won=not text)),
    "went differently.*at step 0 its text": Unseeded,
    "went differently.*at step 1 its text was '. commands.'": NeverCleared,
    r"solution\(\) did not win": broken(Doors, solution=lambda _: ["open"]),
    r"solution\(\) raised ZeroDivisionError": broken(Doors, solution=lambda _: 1 / 0),
    "Playing a fork changed its env": SharedLog,
    "A fork differs from its env": Forgetful,
    r"must return \(observation, info\)": broken(StringDoors, reset=lambda *_, **__: "A door."),
    "unexpected keyword argument 'seed'": broken(StringDoors, reset=lambda _: ("A door.", {})),
    r"must return \(observation, reward": broken(StringDoors, step=lambda *_: ("", 0, False, {})),
    "string or a dict with 'text', not int": broken(StringDoors, show=lambda *_: 3),
    r"not a dict of \['mission'\]": broken(StringDoors, show=lambda _, text: {"mission": text}),
    r"gave no info\['is_success'\]": broken(StringDoors, report=lambda *_: {}),
    r"Asked for the task 'a', reset\(\) started 'b'": broken(
        DictDoors, reset=lambda self, **_: DictDoors.reset(self, options={"task": "b"})
    ),
    "instance of gymnasium.Env": object,
}


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_is_named(message):
    with pytest.raises(ContractError, match=message):
        check_env(FAULTS[message]())


@pytest.mark.parametrize("env", [StringDoors, DictDoors])
def test_a_sound_foreign_env_passes(env):
    assert check_env(env()) == [*ALWAYS, "repeatability"]


def test_a_sound_text_env_passes_even_if_its_solution_outlasts_the_step_limit():
    env = gym.wrappers.TimeLimit(Doors(), 1)
    assert check_env(env) == [*ALWAYS, "repeatability", "forks", "solutions"]


def test_an_env_registered_as_nondeterministic_need_not_repeat():
    env = gym.make(EnvSpec("Unseeded-v0", Unseeded, nondeterministic=True))
    assert check_env(env) == [*ALWAYS, "solutions"]


def test_a_check_of_nothing_is_refused():
    with pytest.raises(ValueError, match="at least 1, not 0 and 10"):
        check_env(Doors(), tasks=0)
