"""What each fault does, and what all of them promise."""

import pickle
from functools import cache, partial
from itertools import chain
from random import Random

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env as check_gymnasium_env
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexgrad_agents import Oracle
from reflexgrad_gym import FAULTS, Adapter, HideCommands, Progress, check_env, fork, with_fault
from reflexgrad_gym.alfworld import ALFWorldEnv, TranslatePhrasing
from reflexgrad_gym.errors import UsageError
from reflexgrad_gym.faults import fault_of
from reflexgrad_gym.faults.held_out import HELD_OUT
from reflexgrad_gym.faults.wordings import TUNING
from support.doors import Doors, StringDoors
from support.ring_road import PlainRingRoad, RingRoad

ALFWORLD, STALL = "reflexgrad_gym/ALFWorld-v0", "reflexgrad_gym/Stall-v0"
ON_COMMANDS = ("refusal", "false-success", "setback")
WORLDS = {
    "alfworld": partial(gym.make, ALFWORLD, split="generated"),
    "stall": partial(gym.make, STALL, split="train"),
    "own": partial(gym.make, EnvSpec("Own-v0", RingRoad, max_episode_steps=50)),
    "plain": partial(gym.make, EnvSpec("Plain-v0", PlainRingRoad, max_episode_steps=50)),
}
CASES = [
    (world, name)
    for world in WORLDS
    for name in FAULTS
    if world != "stall" or name not in ("dead-end", "wrong-start")
]


@cache
def faulted(world, name):
    return Progress(with_fault(WORLDS[world](), name))


def play(env, policy, seed=0, task=None):
    """Each observation and info, the opening's first."""
    turns, over = [env.reset(seed=seed, options={"task": task} if task else None)], False
    while not over and (command := policy(*turns[-1])) is not None:
        obs, _, terminated, truncated, info = env.step(command)
        turns.append((obs, info))
        over = terminated or truncated
    return turns


def oracle(env):
    agent = Oracle()
    agent.attach(env)
    return lambda obs, info: agent.act(obs)


def replay(commands):
    commands = iter(commands)
    return lambda obs, info: next(commands, None)


def sloppy(env, seed):
    """Half of its first 20 commands are random, so it takes many routes."""
    rng, fault = Random(seed), fault_of(env)

    def policy(obs, info):
        if not fault.now.winnable:
            return None
        strays = obs["step"] < 20 and rng.random() < 0.5
        return rng.choice(obs["commands"]) if strays else fault.solution()[0]

    return policy


def some_task(env, number):
    tasks = env.unwrapped.tasks
    return tasks[:: max(len(tasks) // 6, 1)][number % min(len(tasks), 6)]


def texts(turns):
    return [obs["text"] for obs, _ in turns]


@settings(max_examples=120)
@given(st.sampled_from(CASES), st.integers(0, 999))
def test_a_seed_gives_one_episode_with_one_fault_that_leaves_it_winnable(case, seed):
    env = faulted(*case)
    task = some_task(env, seed)
    turns = play(env, sloppy(env, seed), seed, task)
    assert turns == play(env, sloppy(env, seed), seed, task)
    assert [obs["step"] for obs, _ in turns] == list(range(len(turns)))
    infos = [info for _, info in turns]
    assert infos[-1]["is_success"] or not infos[-1]["winnable"]
    if (step := infos[-1]["fault_step"]) is None:
        # These two search for their chance, within a bound.
        assert case[1] in ("dead-end", "wrong-start") or not infos[-1]["is_success"]
        return
    assert [it["fault_step"] for it in infos] == [None] * step + [step] * (len(infos) - step)
    assert infos[step]["winnable"]
    assert infos[step]["regain_steps"] is None
    assert infos[-1]["regain_steps"] or not infos[-1]["is_success"]


@settings(max_examples=60)
@given(st.sampled_from(CASES), st.integers(0, 999), st.integers(0, 3))
def test_a_fork_carries_its_fault_and_leaves_the_original_alone(case, seed, steps):
    env = faulted(*case)
    task = some_task(env, seed)
    whole = play(env, oracle(env), seed, task)
    steps = min(steps, len(whole) - 2)
    play(
        env, lambda obs, _: fault_of(env).solution()[0] if obs["step"] < steps else None, seed, task
    )
    for player in (fork(env), env):
        rest = [player.step(fault_of(player).solution()[0]) for _ in whole[steps + 1 :]]
        assert [(obs, info) for obs, *_, info in rest] == whole[steps + 1 :]


@pytest.mark.parametrize(("world", "name"), CASES)
def test_the_checker_passes(world, name):
    assert {"forks", "repeatability", "solutions"} <= set(check_env(faulted(world, name), tasks=2))


@pytest.mark.filterwarnings("ignore:.*unwrapped version")
@pytest.mark.parametrize("name", ["none", "setback", "false-hint"])
def test_gymnasiums_checker_passes_and_a_spec_or_a_pickle_gives_the_same_env(name):
    env = Progress(with_fault(gym.make(STALL, max_episode_steps=9), name))
    check_gymnasium_env(env, skip_render_check=True)
    assert env.spec.max_episode_steps == 9
    for twin in (gym.make(env.spec), pickle.loads(pickle.dumps(env))):
        assert play(twin, oracle(twin)) == play(env, oracle(env))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_vector_env_holds_sub_envs_whose_faults_have_and_have_not_fired(mode):
    wrappers = [partial(with_fault, name="refusal"), Progress]
    envs = gym.make_vec(STALL, 2, mode, wrappers=wrappers)
    envs.reset(seed=0, options={"task": "test-plain-00"})
    *_, info = envs.step(["take comb", "look"])
    assert list(info["fault_step"]) == [1, None]
    for _ in range(3):
        *_, info = envs.step(["take comb", "look"])
    assert list(info["progress"]) == [0.5, 0]
    assert list(info["regain_steps"]) == [info["oracle_regain_steps"][0], None]
    envs.close()


@pytest.mark.parametrize("world", WORLDS)
def test_none_changes_only_the_info(world):
    bare, env = WORLDS[world](), with_fault(WORLDS[world](), "none")
    bare = Adapter(bare) if world == "plain" else bare
    expected = play(bare, oracle(bare))
    added = {"fault": "none", "fault_step": None}
    assert play(env, oracle(env)) == [(obs, info | added) for obs, info in expected]


def test_the_clean_twin_of_an_env_of_strings_has_a_faulted_envs_observations():
    obs, _ = with_fault(StringDoors(doors=1), "none").reset(seed=0)
    assert obs["text"] == "You must open 0."


@pytest.mark.parametrize("name", ["refusal", "setback", "false-hint"])
def test_a_fault_leaves_the_order_of_tasks_alone(name):
    def order(env):
        return [play(env, oracle(env), None if n else 5)[0][1]["task_id"] for n in range(100)]

    assert order(faulted("stall", name)) == order(gym.make(STALL, split="train"))


def test_trying_a_fault_on_a_users_env_leaves_it_unseeded():
    assert len({with_fault(RingRoad(), "refusal").np_random.random() for _ in range(3)}) == 3


def test_a_refusal_lasts_one_to_three_tries_in_many_wordings():
    env, times, said = faulted("stall", "refusal"), set(), set()
    for seed in range(60):
        turns = play(env, oracle(env), seed, "train-plain-00")
        refused = [(obs, info) for obs, info in turns if info["refused"]]
        assert {obs["commands"] for obs, _ in refused} == {turns[0][0]["commands"]}
        assert turns[-1][1]["regain_steps"] == len(refused)
        times.add(len(refused))
        said.update(texts(refused))
    assert times == {1, 2, 3}
    assert len(said) == len(TUNING["refusal"])


def test_the_test_splits_have_wordings_of_their_own():
    assert HELD_OUT.keys() == TUNING.keys()
    assert set(chain(*HELD_OUT.values())).isdisjoint(chain(*TUNING.values()))
    env = with_fault(gym.make(STALL, split="test"), "refusal")
    said = {play(env, replay(["take comb"]), n, "test-plain-00")[1][0]["text"] for n in range(60)}
    assert said == {it.format(command="take comb") for it in HELD_OUT["refusal"]}


def test_a_false_success_gets_the_usual_reply_and_changes_nothing():
    env = with_fault(gym.make(STALL), "false-success")
    turns = play(env, replay(["take comb", "inventory"] * 2), task="test-plain-00")
    assert texts(turns)[1:] == [
        *("You take the comb.", "You are carrying nothing."),
        *("You take the comb.", "You are carrying a comb."),
    ]
    assert turns[1][0]["commands"] == turns[0][0]["commands"]
    assert not turns[1][1]["refused"]


class Cheering(RingRoad):
    def play(self, command):
        outcome = super().play(command)
        return outcome._replace(text="Sold!") if outcome.won else outcome

    def is_walking(self, command):
        return command in ("on", "back")


def test_a_false_success_never_announces_a_win():
    env = with_fault(Cheering(), "false-success")
    for seed in range(20):
        turns = play(env, oracle(env), seed)
        assert turns[-1][1]["fault_step"]
        assert texts(turns).count("Sold!") == 1


def test_a_setback_lowers_progress_keeps_the_agents_place_and_is_announced_only_at_times():
    env, endings = faulted("own", "setback"), []
    for seed in range(40):
        turns = play(env, oracle(env), seed)
        step = turns[-1][1]["fault_step"]
        assert turns[step][1]["progress"] < turns[step - 1][1]["progress"]
        if step == 3:
            endings.append(turns[step][0]["text"].removeprefix("Stop 2, after on."))
    assert set(endings) <= {"", *(f" {it.format(command='lift')}" for it in TUNING["setback"])}
    assert 0 < endings.count("") < len(endings)


def test_a_dead_end_is_closed_for_good_and_the_long_way_round_wins():
    env = faulted("own", "dead-end")
    turns = play(env, replay(["on"] * 9 + ["back"] * 6 + ["lift", "on", "on"]))
    assert [info["refused"] for _, info in turns[1:]] == [True] * 9 + [False] * 9
    assert turns[-1][1]["is_success"]


class Chatty(RingRoad):
    def play(self, command):
        outcome = super().play(command)
        return outcome._replace(text=f"{self.np_random.integers(99)}: {outcome.text}")


def test_a_dead_end_stays_closed_in_a_game_that_varies_its_wording():
    turns = play(with_fault(Chatty(), "dead-end"), replay(["on"] * 9))
    assert [info["refused"] for _, info in turns[1:]] == [True] * 9


def test_a_wrong_start_shows_its_commands_and_costs_no_steps():
    env = with_fault(WORLDS["alfworld"](max_episode_steps=2), "wrong-start")
    clean = WORLDS["alfworld"]()
    for seed in range(6):
        task = some_task(env, seed)
        turns = play(env, replay(["look"] * 9), seed, task)
        opening = turns[0][0]
        commands = [line[2:] for line in opening["text"].splitlines() if line.startswith("> ")]
        assert 2 <= len(commands) <= 4
        assert len(turns) == 3
        clean.reset(options={"task": task})
        shortest = len(clean.unwrapped.solution())
        played = play(clean, replay(commands), task=task)
        assert all(text in opening["text"] for text in texts(played))
        assert opening["commands"] == played[-1][0]["commands"]
        assert len(clean.unwrapped.solution()) > shortest


def test_a_false_hint_names_a_command_on_offer_that_does_not_help():
    env, clean = faulted("alfworld", "false-hint"), WORLDS["alfworld"]()
    for seed in range(12):
        task = some_task(env, seed)
        obs, _ = env.reset(seed=seed, options={"task": task})
        usual, _ = clean.reset(options={"task": task})
        hint = obs["text"].removeprefix(usual["text"] + "\n\n")
        (command,) = (
            command
            for command in usual["commands"]
            if hint in [it.format(command=command) for it in TUNING["false-hint"]]
        )
        assert command.startswith("go to")
        assert env.step(command)[-1]["progress"] == 0


@pytest.mark.parametrize("world", ["own", "plain"])
@pytest.mark.parametrize("name", FAULTS)
def test_every_command_counts_towards_the_step_limit(world, name):
    env = with_fault(WORLDS[world](max_episode_steps=3), name)
    assert env.spec.max_episode_steps == 3
    for seed in range(5):
        assert len(play(env, oracle(env), seed)) == 4


def test_wrappers_work_on_either_side_of_a_fault():
    def translated(env):
        return HideCommands(TranslatePhrasing(env))

    def in_other_words(env):
        def policy(obs, info):
            assert obs["commands"] == ()
            command = fault_of(env).solution()[0]
            moves = command.startswith("move")
            return command.replace("move", "put").replace(" to ", " in ") if moves else command

        return policy

    for name in FAULTS:
        inner = translated(Progress(with_fault(WORLDS["alfworld"](), name)))
        outer = with_fault(Progress(translated(WORLDS["alfworld"]())), name)
        first, second = (play(it, in_other_words(it), 1, some_task(it, 2)) for it in (inner, outer))
        assert first == second
        assert first[-1][1]["is_success"]
        assert first[-1][1]["translated"]


class SharedWithForks(Doors):
    def start(self, task_id):
        self.log = []
        return super().start(task_id)

    def play(self, command):
        self.log.append(command)
        return super().play(command)._replace(text=" ".join(self.log))


class SolvedOnlyAtFirst(Doors):
    def solution(self):
        if self.knocks:
            raise NotImplementedError("Only from the start.")
        return super().solution()


@pytest.mark.parametrize(
    ("make", "name", "cause"),
    [
        (WORLDS["stall"], "dead-end", "StallEnv cannot have .* a second way"),
        (WORLDS["stall"], "wrong-start", "StallEnv cannot have .* farther away"),
        (WORLDS["stall"], "set-back", "did you mean 'setback'"),
        (Doors, "wrong-start", "Doors cannot have"),
        (SharedWithForks, "refusal", "Playing a fork of this SharedWithForks changes the env"),
        (SolvedOnlyAtFirst, "refusal", "from any state.*Only from the start"),
        (StringDoors, "refusal", "StringDoors cannot fork"),
        (lambda: faulted("stall", "refusal"), "setback", "one fault at most"),
    ],
)
def test_a_fault_that_cannot_be_had_is_refused_up_front(make, name, cause):
    with pytest.raises(UsageError, match=cause):
        with_fault(make(), name)


@pytest.fixture(scope="module")
def clean_solutions(real_games):
    env = ALFWorldEnv(data_dir=real_games / "current")
    assert env.held_out
    assert not ALFWorldEnv("valid_train", real_games / "current").held_out
    return {task: env.reset(options={"task": task}) and env.solution() for task in env.tasks}


@pytest.mark.parametrize("name", FAULTS)
def test_on_the_real_games_the_oracle_wins_and_blind_replay_does_not(
    real_games, clean_solutions, name
):
    env = Progress(with_fault(gym.make(ALFWORLD, data_dir=real_games / "current"), name))
    ends = [play(env, oracle(env), task=task)[-1][1] for task in clean_solutions]
    assert sum(end["is_success"] for end in ends) == 134
    assert all(end["regain_steps"] == end["oracle_regain_steps"] for end in ends)
    fired = sum(end["fault_step"] is not None for end in ends)
    assert fired >= (90 if name == "dead-end" else 134)
    if name in ON_COMMANDS:
        blind = [play(env, replay(it), task=task)[-1][1] for task, it in clean_solutions.items()]
        assert not any(end["is_success"] for end in blind)


@pytest.mark.parametrize("name", [*ON_COMMANDS, "false-hint"])
def test_on_textworld_the_fault_fires_and_the_oracle_wins(name):
    pytest.importorskip("textworld")
    env = Progress(with_fault(gym.make("reflexgrad_gym/TextWorld-v0", split="train"), name))
    end = play(env, oracle(env), task="train-cooking-101")[-1][1]
    assert end["is_success"]
    assert end["regain_steps"] >= 1


def test_on_textworld_a_false_success_does_not_print_the_ending():
    pytest.importorskip("textworld")
    env = with_fault(gym.make("reflexgrad_gym/TextWorld-v0", split="train"), "false-success")
    for seed in range(6):
        turns = play(env, oracle(env), seed, "train-treasure_hunter-101")
        assert turns[-1][1]["fault_step"]
        assert "".join(texts(turns)).count("The End") == 1


def test_a_users_textworld_games_with_one_way_to_win_refuse_a_dead_end():
    pytest.importorskip("textworld")
    suite = gym.make("reflexgrad_gym/TextWorld-v0", split="train").unwrapped
    own = gym.make("reflexgrad_gym/TextWorld-v0", games=suite.story_file("train-cooking-101"))
    with pytest.raises(UsageError, match="a second way"):
        with_fault(own, "dead-end")
