"""A player of `.tw-pddl` files that takes every rule and word from the file.

`pddl` and `grammar` parse the file, `rules` and `narration` compile it to queries, `game` joins the
two, `state` loads and steps a game, and `solver` searches the states.
"""

from reflexgrad_gym.alfworld.engine.game import Game
from reflexgrad_gym.alfworld.engine.solver import solve
from reflexgrad_gym.alfworld.engine.state import State, load_game

__all__ = ["Game", "State", "load_game", "solve"]
