"""Dispatching jobs to workers, independent of the type of job and of the machine that a worker runs on."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from memonaut.core.errors import InputError
from memonaut.eval.arms import ArmDescription
from memonaut.eval.execution.job_queue import JobQueue, Resources
from memonaut.eval.execution.workers import Worker, WorkerFactory, WorkerLostError, WorkerPool

MAX_WORKERS = 64


@dataclass
class _LocalPool[Job, Outcome]:
    factory: WorkerFactory[Job, Outcome]
    worker_count: int

    def describe_arms(self) -> dict[str, ArmDescription]:
        return self.factory.describe_arms()

    def list_workers(self, stop: threading.Event) -> list[Worker[Job, Outcome]]:
        return [self.factory.open_worker(stop) for _ in range(self.worker_count)]


@contextmanager
def open_worker_pool[Job, Outcome](
    factory: WorkerFactory[Job, Outcome], worker_count: int, ray_address: str | None = None
) -> Iterator[WorkerPool[Job, Outcome]]:
    """Yield a pool of `worker_count` workers from `factory`, on this machine or on each node at `ray_address`.

    Raises `InputError` if `worker_count` is out of range, or if the cluster can't be joined.
    """
    if not 1 <= worker_count <= MAX_WORKERS:
        raise InputError(f"--workers must be from 1 to {MAX_WORKERS}, got {worker_count}.")
    if ray_address is None:
        yield _LocalPool(factory, worker_count)
        return
    try:
        from memonaut.eval.execution.ray_pool import open_ray_pool
    except ModuleNotFoundError:
        raise InputError("--ray needs Python 3.14 and Ray. Run `pip install '.[ray]'` on every node.") from None
    with open_ray_pool(factory, worker_count, ray_address) as pool:
        yield pool


def dispatch_jobs[Job, Outcome](
    worker_pool: WorkerPool[Job, Outcome],
    jobs: Iterable[Job],
    on_result: Callable[[Job, Outcome | WorkerLostError], Job | None],
    get_resources: Callable[[Job], Resources] = lambda _: frozenset(),
) -> None:
    """Run `jobs`, which may be a stream, on `worker_pool`. Jobs whose `get_resources` intersect never overlap.

    `on_result` gets each job with its outcome or a `WorkerLostError`, one at a time, and may return a job to retry.
    Any other exception stops all workers and propagates.
    """
    stop = threading.Event()
    result_lock = threading.Lock()
    queue = JobQueue(jobs, get_resources, stop)

    def report_result(job: Job, outcome: Outcome | WorkerLostError) -> Job | None:
        with result_lock:
            return on_result(job, outcome)

    while queue.has_jobs():  # a further round runs the jobs that lost workers have left
        workers = worker_pool.list_workers(stop)
        with ThreadPoolExecutor(len(workers)) as executor:
            try:
                futures = [executor.submit(_run_worker, worker, queue, report_result) for worker in workers]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                stop.set()
                raise


def _run_worker[Job, Outcome](
    worker: Worker[Job, Outcome],
    queue: JobQueue[Job],
    on_result: Callable[[Job, Outcome | WorkerLostError], Job | None],
) -> None:
    """Run jobs until `queue` is empty or `worker` is lost. The worker starts only if it gets a job."""
    with ExitStack() as stack:
        run_job = None
        while (job := queue.acquire_job()) is not None:
            retry = None
            try:
                run_job = run_job or stack.enter_context(worker)
                retry = on_result(job, run_job(job))
            except WorkerLostError as error:
                retry = on_result(job, error)
                return
            finally:
                queue.release_job(job, retry)
