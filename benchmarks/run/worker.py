"""Playing one planned episode, in this process or in one on a cluster."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

from reflexgrad_agents import event_loop
from reflexgrad_agents.models import Metered, Model
from reflexgrad_agents.models.protocol import BudgetSpent, ModelError, ModelRefused
from reflexgrad_benchmarks.blame import CRASH, Outage, is_error, summary_of, traceback_of
from reflexgrad_benchmarks.deadline import unless_stuck
from reflexgrad_benchmarks.episode import Env, play_episode
from reflexgrad_benchmarks.experiment.agents import NO_CAP_HOLDS
from reflexgrad_benchmarks.experiment.code import digest_of
from reflexgrad_benchmarks.experiment.conditions import Key
from reflexgrad_benchmarks.experiment.plan import RunPlan, open_env
from reflexgrad_benchmarks.experiment.prices import Prices
from reflexgrad_benchmarks.experiment.values import without_keys
from reflexgrad_benchmarks.monitor import Monitor, Party
from reflexgrad_benchmarks.records import Episode, Usage
from reflexgrad_benchmarks.run.calls import Guard
from reflexgrad_benchmarks.run.writer import pack
from reflexgrad_gym import ContractError
from reflexgrad_gym.extras import MissingExtra

NOTICE_SECONDS = 60
"""The wait after which the progress bar names the agent or env that it is waiting for."""

_UNKNOWN = Usage.model_validate(dict.fromkeys(Usage.model_fields) | {"calls": 0, "structured": 0})


class Finished(NamedTuple):
    """`files` holds a digest of each file that a user's agent or env has read."""

    episode: Episode
    packed_trace: bytes | None
    files: dict[Party, dict[str, str]]


class Broken(NamedTuple):
    """A fault that is not the agent's. `before_play` means that the agent had not yet begun."""

    error: str
    traceback: str | None = None
    before_play: bool = False


class Stop(NamedTuple):
    """The run cannot go on. `is_fault` tells a failure from a cap or an interruption."""

    reason: str
    is_fault: bool = True
    traceback: str | None = None


Ending = Finished | Broken | Stop


class Delay(NamedTuple):
    """A `notice` of an agent or env that is slow to answer, and a `stop` past the deadline."""

    notice: str | None = None
    stop: Stop | None = None


class Worker:
    """Threads share one worker. Each episode gets a new agent, and an env that is not in use."""

    def __init__(self, plan: RunPlan, models: dict[str, Model]) -> None:
        self._plan, self._models = plan, models
        self._prices = Prices(plan.manifest)
        self._idle: dict[tuple[int, str], list[Env]] = defaultdict(list)
        self._monitors: dict[Key, Monitor] = {}
        self._unmetered = {label for label, it in plan.agents.items() if it.entry.unmetered}
        self._digest = cache(digest_of)
        self._lock = threading.Lock()

    def play(self, key: Key) -> Ending:
        agent = self._plan.agents[key.agent]
        users = agent.code.users
        monitor = Monitor(
            "env", agent_files=bool(users), env_files=self._plan.monitor_env, agent_code=users
        )
        guard = Guard(self._models[key.model], monitor) if key.model else None
        meter = Metered(guard, agent.entry.max_calls, seed=key.seed) if guard else None
        # A call that blocks would hold up every other agent of the shared event loop.
        blocks = meter and agent.factory.clients != ["async_client"]
        self._monitors[key] = monitor
        try:
            with monitor, self.borrow_env(key) as env, event_loop.own_loop() as wait_here:
                monitor.turn("agent")
                episode, trace = play_episode(
                    env,
                    agent.factory.build(meter, key.seed),
                    meter,
                    label=key.agent,
                    task=key.task,
                    seed=key.seed,
                    turn=monitor.turn,
                    wait=wait_here if blocks else event_loop.wait,
                )
        except Exception as error:
            return _ending((guard and guard.fault) or error, key, monitor)
        finally:
            del self._monitors[key]
        if guard and (fault := self._model_fault(guard, episode, key, monitor)):
            return fault
        if monitor.connected and not agent.is_vouched_for:
            if self._plan.experiment.caps:
                return Stop(f"agent {key.agent!r} has opened a connection: {NO_CAP_HOLDS}")
            self._unmetered.add(key.agent)  # Its later episodes may use the same connection.
        episode.fault, episode.model = key.fault, key.model
        self._complete(episode, meter)
        files = {
            party: {path: self._digest(path) for path in sorted(paths | monitor.modules[party])}
            for party, paths in monitor.files.items()
        }
        return Finished(episode, pack(trace), files)

    def play_in_time(self, key: Key) -> Ending:
        """`play` with the deadline, for a caller that has no schedule to keep it."""
        return unless_stuck(lambda: self.play(key), lambda: self._delay(key).stop)

    def slowest(self) -> Delay:
        monitors = self._monitors.copy()
        key = max(monitors, key=lambda key: monitors[key].seconds, default=None)
        return self._delay(key) if key else Delay()

    def _delay(self, key: Key) -> Delay:
        if (monitor := self._monitors.get(key)) is None:
            return Delay()
        seconds = monitor.seconds
        notice = f"the {monitor.party} has not answered for {seconds:.0f} s: {key}"
        if seconds > self._plan.experiment.step_timeout:
            reason = f"{notice}. The limit is --step-timeout."
            return Delay(notice, Stop(reason, traceback=monitor.stack))
        return Delay(notice if seconds > NOTICE_SECONDS else None)

    def close(self) -> None:
        """An env that is still in use may be stuck, so it is left alone."""
        with self._lock:
            self._close_idle()

    @contextmanager
    def borrow_env(self, key: Key) -> Iterator[Env]:
        idle = self._idle[key.max_steps, key.fault]
        with self._lock:
            spare = idle.pop() if idle else None
            if spare is None and self._plan.most_envs:
                self._close_idle()  # Those of other conditions count too.
        env = spare or open_env(self._plan.experiment, key.max_steps, key.fault)
        try:
            yield env
        except (ModelError, Outage):
            idle.append(env)
            raise
        except BaseException:  # It may be dead, and would then break every later episode too.
            with suppress(Exception):
                env.close()
            raise
        idle.append(env)

    def _close_idle(self) -> None:
        for envs in list(self._idle.values()):
            while envs:
                envs.pop().close()

    def _model_fault(
        self, guard: Guard, episode: Episode, key: Key, monitor: Monitor
    ) -> Broken | Stop | None:
        if guard.fault:
            return _ending(guard.fault, key, monitor)
        error, causes = guard.unanswered, [trial.cause for trial in episode.trials]
        if not error or self._plan.experiment.unanswered == "lose":
            return None
        if guard.has_answered and not any(is_error(it) and it != CRASH for it in causes):
            return None  # The agent has caught it, and found another way to ask.
        return Stop(
            f"{error.cause}, with {key}: {error} Mend the model's set-up, or count such "
            "episodes as lost with --unanswered lose."
        )

    def _complete(self, episode: Episode, meter: Metered | None) -> None:
        """Add the list prices, and mark what is not known."""
        for role, usage in episode.usage.items():
            model = self._prices.model_of(episode, role)
            calls = meter.exchanges if meter and model not in self._prices.given else ()
            replies = (call.reply for call in calls if call.request.role == role)
            costs = [self._prices.cost(model, reply.tokens, reply.time) for reply in replies]
            if costs and None not in costs:
                usage.cost = round(sum(sorted(filter(None, costs))), 12)
        if is_unmetered := episode.agent in self._unmetered:
            episode.calls, episode.usage["unmetered"] = None, _UNKNOWN.model_copy()
        for trial in episode.trials:
            trial.calls = None if is_unmetered else trial.calls
            trial.detail = trial.detail and without_keys(trial.detail)
            trial.traceback = trial.traceback and without_keys(trial.traceback)


def _ending(error: Exception, key: Key, monitor: Monitor) -> Broken | Stop:
    if isinstance(error, BudgetSpent):
        return Stop(str(error), is_fault=False)
    if isinstance(error, ModelRefused | MissingExtra):
        return Stop(str(error))
    if isinstance(error, ContractError):
        return Stop(f"the env is at fault, on task {key.task}: {error}")
    if isinstance(error, ModelError | Outage):
        cause = error.__cause__
        is_bug = cause and isinstance(error, ModelError) and not isinstance(cause, OSError)
        return Broken(without_keys(str(error)), _safe_traceback(error) if is_bug else None)
    words = without_keys(f"the {monitor.party} raised {summary_of(error)}")
    # The first turn builds the agent, and the second resets the env.
    return Broken(words, _safe_traceback(error), monitor.party == "env" and monitor.turns <= 2)


def _safe_traceback(error: Exception) -> str:
    return without_keys(traceback_of(error))
