"""The same workers as Ray actors. The run folder and its totals stay on the driver's machine."""

import itertools
import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pickle import PicklingError
from typing import Any, cast
from unittest import mock

import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from reflexgrad_benchmarks.experiment.conditions import Key
from reflexgrad_benchmarks.experiment.plan import RunPlan, check_machine
from reflexgrad_benchmarks.run.calls import load_models
from reflexgrad_benchmarks.run.schedule import Pool
from reflexgrad_benchmarks.run.spending import Spending
from reflexgrad_benchmarks.run.worker import Broken, Ending, Stop, Worker
from reflexgrad_gym.errors import UsageError

RESTARTS = {"max_restarts": -1, "max_task_retries": 3}
"""An actor that dies comes back, on another node if need be, and its episodes start again."""

NOTICE_SECONDS = 90
"""How long Ray may take to notice that a node is gone. Its own retries end much sooner."""

CLOSE_SECONDS = 30


@contextmanager
def loopback_only() -> Iterator[None]:
    """A Ray that is started in here listens on loopback alone, and contacts nothing else."""
    # The second stops Ray from finding its own address by a route to a public DNS server.
    switches = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        mock.patch.dict(os.environ, switches),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # With the dashboard and usage statistics both off, Ray still starts this process, which
        # asks three cloud metadata addresses where it runs. No setting turns that off.
        mock.patch("ray._private.services.start_api_server", return_value=(None, None)),
    ):
        yield


@contextmanager
def ray_pool(plan: RunPlan, folder: Path, address: str | None, episodes: int) -> Iterator[Pool]:
    _prepare_to_send(plan)
    with _connected(address), ExitStack() as stack:

        def start(kind: type, node: str, *arguments: Any, pinned: bool, **options: Any) -> Any:
            # Reserving no CPU lets the actors of a lost node move to a full one.
            actor: Any = (
                ray.remote(kind)
                .options(
                    num_cpus=0,
                    memory=1,  # Ray puts an actor that reserves nothing on a random node.
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=not pinned),
                    **RESTARTS,
                    **options,
                )
                .remote(*arguments)
            )
            stack.callback(_shut_down, actor)
            return actor

        here = ray.get_runtime_context().get_node_id()
        actor = start(Spending, here, folder, plan.experiment.caps, plan.manifest, pinned=True)
        spending = cast(Spending, _Remote(actor))
        places = _placements(plan)
        slots = min(plan.concurrency(len(places)), episodes)
        workers = [
            start(_NodeWorker, node, pinned=False, num_gpus=gpus, max_concurrency=slots + 1)
            for node, gpus in places[:slots]
        ]
        # In a list, so that Ray hands over the reference, and a worker fetches it just once.
        plan_ref = [ray.put((plan, spending, os.environ.get("OMP_NUM_THREADS")))]
        free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for worker in itertools.islice(itertools.cycle(workers), slots):
            free.put(worker)

        def play(key: Key) -> Ending:
            worker = free.get()
            try:
                return _play_on(worker, key, plan_ref)
            except ray.exceptions.RayError as error:
                return Broken(f"Ray lost the episode: {str(error).strip().splitlines()[-1]}")
            finally:
                free.put(worker)

        yield Pool(play, spending, len(workers))


def _play_on(worker: Any, key: Key, plan_ref: list[Any]) -> Ending:
    deadline = None
    while True:
        try:
            return cast(Ending, ray.get(worker.play.remote(key, plan_ref)))
        except ray.exceptions.ActorUnavailableError:
            deadline = deadline or time.monotonic() + NOTICE_SECONDS
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


class _Remote:
    """An actor behind the methods of its class."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)

        def call(*arguments: Any) -> Any:
            try:
                return ray.get(getattr(self._actor, name).remote(*arguments))
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None

        return call


class _NodeWorker:
    """It gets the plan with its first episode, so one that Ray has restarted needs nothing more."""

    def __init__(self) -> None:
        self._worker: Worker | Stop | None = None
        self._lock = threading.Lock()

    def play(self, key: Key, plan_ref: list[Any]) -> Ending:
        with self._lock:
            worker = self._worker = self._worker or _make_worker(*ray.get(plan_ref[0]))
        return worker if isinstance(worker, Stop) else worker.play_in_time(key)

    def close(self) -> None:
        if isinstance(self._worker, Worker):
            self._worker.close()


def _make_worker(plan: RunPlan, spending: Spending, threads: str | None) -> Worker | Stop:
    if threads is None:  # Ray holds an actor to one thread, which would starve a local model.
        os.environ.pop("OMP_NUM_THREADS", None)
    try:
        check_machine(plan)
        return Worker(plan, load_models(plan, spending, spending))
    except Exception as error:
        return Stop(f"a Ray worker cannot play: {error}")


@contextmanager
def _connected(address: str | None) -> Iterator[None]:
    """To the caller's own Ray session, if there is one; that is left running."""
    if address and "://" in address:
        raise UsageError(f"Give HOST:PORT or auto, on a node of the cluster, not {address!r}.")
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        if address is None or address.startswith(("127.", "localhost:")):
            stack.enter_context(loopback_only())
        dashboard = None if address else False
        ray.init(address or "local", include_dashboard=dashboard, logging_level=logging.ERROR)
        yield


def _placements(plan: RunPlan) -> list[tuple[str, int]]:
    """A node and a number of GPUs for each worker: one a CPU, or one a copy of a local model."""
    listed = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = {node["NodeID"]: node["Resources"] for node in listed if node["Alive"]}
    if not plan.models.is_in_process:
        places = [[(node, 0)] * int(has.get("CPU", 0)) for node, has in nodes.items()]
    elif any("GPU" in has for has in nodes.values()):
        places = [[(node, 1)] * int(has.get("GPU", 0)) for node, has in nodes.items()]
    else:
        places = [[(node, 0)] for node, has in nodes.items() if "CPU" in has]
    if not any(places):
        raise UsageError("The Ray cluster has no CPU to run on.")
    return [place for turn in itertools.zip_longest(*places) for place in turn if place]


def _prepare_to_send(plan: RunPlan) -> None:
    """A user's agent in a single file is sent to the workers, which may not have that file."""
    for agent in plan.agents.values():
        module = sys.modules.get(agent.factory.function.__module__)
        if module and module.__package__ == "":
            cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    try:
        cloudpickle.dumps(plan)  # type: ignore[no-untyped-call]
    except (TypeError, PicklingError) as error:
        raise UsageError(f"This cannot be sent to Ray ({error}). Give models by name.") from error


def _shut_down(actor: Any) -> None:
    with suppress(ray.exceptions.RayError):
        ray.get(actor.close.remote(), timeout=CLOSE_SECONDS)
    ray.kill(actor)
