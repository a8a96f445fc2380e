"""The examples in the docstrings of the envs and their wrappers."""

import doctest
import inspect

import gymnasium as gym
import pytest

import reflexgrad_gym
from reflexgrad_gym.alfworld import ALFWorldEnv, TranslatePhrasing
from reflexgrad_gym.stall import StallEnv

PUBLIC = [*vars(reflexgrad_gym).values(), ALFWorldEnv, StallEnv, TranslatePhrasing]
NAMED = {it.__name__: it for it in PUBLIC if callable(it) and ">>>" in it.__doc__}


@pytest.mark.parametrize("name", NAMED)
def test_the_example_runs_as_printed(name):
    text = inspect.getdoc(NAMED[name])
    test = doctest.DocTestParser().get_doctest(text, NAMED | {"gym": gym}, name, None, 0)
    assert doctest.DocTestRunner().run(test) == (0, len(test.examples))
