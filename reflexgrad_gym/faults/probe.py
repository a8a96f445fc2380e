"""Trial episodes that tell whether a game can have a fault, before any agent meets it."""

from collections.abc import Sequence

from reflexgrad_gym.contract import TextEnv
from reflexgrad_gym.errors import ContractError, UsageError
from reflexgrad_gym.faults.base import Fault

PROBED_TASKS = 100


def check_forks_and_solutions(game: TextEnv) -> None:
    """Faults rest on both, so a mistake in either would pass for an agent's failure to recover."""
    name, options = type(game).__name__, {"task": game.tasks[0]}
    game.reset(options=options)
    game = game.fork()  # Seeding the env itself would fix the episodes that nobody seeds.
    game.reset(seed=0, options=options)
    try:
        plan = game.solution()
        alone = _play(game, plan)
        if not (alone and alone[-1][1]) or (game.spec and game.spec.nondeterministic):
            return
        game.reset(seed=0, options=options)
        _play(game.fork(), plan)
        if _play(game, plan) != alone:
            raise ContractError(
                f"Playing a fork of this {name} changes the env itself, so it can have no faults. "
                "fork() must copy all that changes in place."
            )
        game.reset(seed=0, options=options)
        _play(game, plan[: len(alone) // 2])
        game.solution()
    except UsageError:
        raise
    except ValueError:  # `NoSolution`: this task shows nothing.
        return
    except NotImplementedError as error:
        raise UsageError(
            f"Faults need solution() from any state, and this {name} lacks it: {error}"
        ) from error


def ever_fires(kind: type[Fault], game: TextEnv) -> bool:
    """Whether the fault fires as the game's solution is played on a spread of its tasks."""
    env = kind(game, seed=0)
    for task in game.tasks[:: -(-len(game.tasks) // PROBED_TASKS)]:
        env.reset(options={"task": task})
        for command in env.now.plan or ():
            if env.fired or env.now.over:
                break
            env.step(command)
        if env.fired:
            return True
    return False


def _play(game: TextEnv, commands: Sequence[str]) -> list[tuple[str, bool]]:
    """Each reply and whether it won, up to the game's end."""
    replies = []
    for command in commands:
        obs, _, terminated, _, info = game.step(command)
        replies.append((obs["text"], info["is_success"]))
        if terminated:
            break
    return replies
