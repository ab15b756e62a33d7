"""Workers on a Ray cluster: an actor for each GPU, or for each node that has none. Only the driver writes results."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from memonaut.core.errors import InputError, MemonautError
from memonaut.eval.arms import ArmDescription
from memonaut.eval.execution.workers import Worker, WorkerFactory, WorkerLostError, WorkerPool

START_TIMEOUT_SECONDS = 900  # includes a model's download
CLOSE_TIMEOUT_SECONDS = 15
STOP_POLL_SECONDS = 0.5
logger = logging.getLogger("memonaut")


class _ActorKey(NamedTuple):
    node_id: str
    gpu_index: int


class _WorkerActor:
    """One model, and a worker for each concurrent call."""

    def __init__(self, factory: WorkerFactory[Any, Any], core_count: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(core_count)  # Ray has set it to the one CPU that the actor reserves
        self._factory = factory
        self._stop = threading.Event()
        self._stack = ExitStack()
        self._idle_workers: SimpleQueue[Callable[[object], object]] = SimpleQueue()

    def describe_arms(self) -> dict[str, ArmDescription]:
        return self._factory.describe_arms()

    def run_job(self, job: object) -> object:
        try:
            worker = self._idle_workers.get_nowait()
        except Empty:
            worker = self._stack.enter_context(self._factory.open_worker(self._stop))
        try:
            return worker(job)
        finally:
            self._idle_workers.put(worker)

    def close(self) -> None:
        self._stop.set()
        self._stack.close()


def _get_result(reference: Any) -> Any:
    """Return the value of Ray's object `reference`. Raises the remote `MemonautError`, or `WorkerLostError`."""
    try:
        return ray.get(reference)
    except RayTaskError as error:
        if isinstance(error.cause, MemonautError):
            raise type(error.cause)(f"On a node of the cluster: {error.cause}") from None
        if isinstance(error.cause, ImportError):
            raise InputError(f"A node lacks a package ({error.cause}). Install Memonaut on every node.") from None
        raise
    except RayError as error:
        raise WorkerLostError(f"A node of the cluster, or its worker, was lost ({type(error).__name__}).") from None


class _RayPool[Job, Outcome]:
    def __init__(self, factory: WorkerFactory[Job, Outcome], workers_per_actor: int) -> None:
        self._factory = factory
        self._workers_per_actor = workers_per_actor
        self._actors: dict[_ActorKey, Any] = {}
        self._descriptions: dict[str, ArmDescription] = {}

    def describe_arms(self) -> dict[str, ArmDescription]:
        if not self._descriptions:
            self._wait_for_actors()
        return self._descriptions

    def list_workers(self, stop: threading.Event) -> list[Worker[Job, Outcome]]:
        runners = [partial(self._run_job, key, self._actors[key], stop) for key in self._wait_for_actors()]
        return [nullcontext(run_job) for _ in range(self._workers_per_actor) for run_job in runners]

    def close(self) -> None:
        references = [actor.close.remote() for actor in self._actors.values()]
        if references:
            with suppress(RayError):
                ray.wait(references, num_returns=len(references), timeout=CLOSE_TIMEOUT_SECONDS)
        for key in list(self._actors):
            self._kill_actor(key)

    def _start_missing_actors(self, node_id: str, resources: dict[str, float]) -> None:
        core_count = int(resources.get("CPU", 0))
        gpu_count = int(resources.get("GPU", 0))
        actor_count = min(core_count, gpu_count or 1)
        actor_class: Any = ray.remote(_WorkerActor)
        configured_class = actor_class.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
            num_cpus=1,
            num_gpus=min(gpu_count, 1),
            max_concurrency=self._workers_per_actor + 1,  # one more, for `close`
        )
        for gpu_index in range(actor_count):
            key = _ActorKey(node_id, gpu_index)
            if key not in self._actors:
                self._actors[key] = configured_class.remote(self._factory, core_count // actor_count)

    def _wait_for_actors(self) -> list[_ActorKey]:
        """Start the actors that live nodes lack, and return those that have loaded their model."""
        for node in ray.nodes():
            if node["Alive"]:
                self._start_missing_actors(node["NodeID"], node["Resources"])
        keys = {actor.describe_arms.remote(): key for key, actor in self._actors.items()}
        references = ray.wait(list(keys), num_returns=len(keys), timeout=START_TIMEOUT_SECONDS)[0] if keys else []
        ready_keys = []
        for reference in references:
            try:
                self._check_descriptions(_get_result(reference))
                ready_keys.append(keys[reference])
            except WorkerLostError as error:
                logger.warning("%s Check that it has this version of Memonaut.", error)
                self._kill_actor(keys[reference])
        if not ready_keys:
            raise InputError("No node of the cluster can work. Start one with a free CPU, and run this command again.")
        return ready_keys

    def _check_descriptions(self, descriptions: dict[str, ArmDescription]) -> None:
        self._descriptions = self._descriptions or descriptions
        for arm, description in descriptions.items():
            if description["settings"] != self._descriptions[arm]["settings"]:
                raise InputError(f"The nodes have different models or checkpoints for {arm}. Give them all the same.")

    def _kill_actor(self, key: _ActorKey) -> None:
        if actor := self._actors.pop(key, None):
            ray.kill(actor)

    def _run_job(self, key: _ActorKey, actor: Any, stop: threading.Event, job: Job) -> Outcome:
        reference = actor.run_job.remote(job)
        while not ray.wait([reference], timeout=STOP_POLL_SECONDS)[0]:
            if stop.is_set():
                raise KeyboardInterrupt
        try:
            return _get_result(reference)
        except WorkerLostError:
            self._kill_actor(key)
            raise


@contextmanager
def open_ray_pool[Job, Outcome](
    factory: WorkerFactory[Job, Outcome], workers_per_actor: int, address: str
) -> Iterator[WorkerPool[Job, Outcome]]:
    """Join the Ray cluster at `address`, and yield a pool of workers from `factory`. Raises `InputError` on failure.

    It never starts a cluster, because a new head node queries cloud metadata services.
    """
    if address in ("", "local"):
        raise InputError(
            f"--ray takes a running cluster's address, or auto, got {address!r}. On one machine, use --workers."
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, RuntimeError) as error:
                cause = str(error).strip().splitlines()[0]
                raise InputError(f"No Ray cluster could be joined at {address}: {cause}") from None
            stack.callback(ray.shutdown)
        yield stack.enter_context(closing(_RayPool(factory, workers_per_actor)))
