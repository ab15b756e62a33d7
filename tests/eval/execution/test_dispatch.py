import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from memonaut.eval.execution.worker_pool import dispatch_jobs
from memonaut.eval.execution.workers import WorkerLostError

TIMEOUT_SECONDS = 30


def run_on_two_workers(run_job, jobs, on_result=lambda job, result: None):
    """Run `jobs` on two workers. A job's first character is its resource."""
    worker_pool = SimpleNamespace(list_workers=lambda stop: [nullcontext(run_job), nullcontext(run_job)])
    dispatch_jobs(worker_pool, jobs, on_result, lambda job: frozenset(job[0]))


def test_free_worker_skips_jobs_whose_resource_is_busy():
    other_resource_started = threading.Event()
    finished = []

    def run_job(job):
        if job == "a1":
            assert other_resource_started.wait(TIMEOUT_SECONDS)
        finished.append(job)
        if job == "b1":
            other_resource_started.set()

    run_on_two_workers(run_job, ["a1", "a2", "a3", "b1"])
    assert finished == ["b1", "a1", "a2", "a3"]


def test_lost_worker_releases_its_resource_and_the_job_is_retried():
    finished = []

    def run_job(job):
        if job == "a1":
            raise WorkerLostError
        finished.append(job)

    run_on_two_workers(
        run_job, ["a1", "a2"], lambda job, result: "a1-retry" if isinstance(result, WorkerLostError) else None
    )
    assert finished == ["a2", "a1-retry"]


def test_exception_in_a_job_reaches_the_caller_while_another_worker_waits():
    with pytest.raises(ZeroDivisionError):
        run_on_two_workers(lambda job: 1 / 0, ["a1", "a2", "a3"])
