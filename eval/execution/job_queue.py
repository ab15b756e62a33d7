"""A queue that never gives two workers jobs that share a resource."""

import threading
from collections import deque
from collections.abc import Callable, Iterable

Resources = frozenset[str]


class JobQueue[Job]:
    """Reads `jobs` lazily, so it may be a stream. A job whose resources are busy is deferred, and keeps its order."""

    def __init__(self, jobs: Iterable[Job], get_resources: Callable[[Job], Resources], stop: threading.Event) -> None:
        self._unread = iter(jobs)
        self._get_resources = get_resources
        self._stop = stop
        self._deferred: dict[Resources, deque[Job]] = {}
        self._retries: deque[Job] = deque()
        self._busy: set[str] = set()
        self._condition = threading.Condition()

    def has_jobs(self) -> bool:
        """Return whether any job is yet to be acquired."""
        with self._condition:
            if not self._deferred and (job := self._read_job()) is not None:
                self._defer_job(job)
            return bool(self._deferred)

    def acquire_job(self) -> Job | None:
        """Return a job and reserve its resources, or None at the end. Blocks only if every job's resources are busy."""
        with self._condition:
            while not self._stop.is_set():
                job = self._pop_runnable_job()
                if job is not None:
                    self._busy |= self._get_resources(job)
                    return job
                if not self._deferred:
                    break
                self._condition.wait()
            return None

    def release_job(self, job: Job, retry: Job | None = None) -> None:
        """Free the resources of `job`, and queue `retry` after all other jobs."""
        with self._condition:
            self._busy -= self._get_resources(job)
            if retry is not None:
                self._retries.append(retry)
            self._condition.notify_all()

    def _read_job(self) -> Job | None:
        job = next(self._unread, None)
        if job is None and self._retries:
            return self._retries.popleft()
        return job

    def _defer_job(self, job: Job) -> None:
        self._deferred.setdefault(self._get_resources(job), deque()).append(job)

    def _pop_runnable_job(self) -> Job | None:
        for resources, jobs in self._deferred.items():
            if self._busy.isdisjoint(resources):
                if len(jobs) == 1:
                    del self._deferred[resources]
                return jobs.popleft()
        while (job := self._read_job()) is not None:
            if self._busy.isdisjoint(self._get_resources(job)):
                return job
            self._defer_job(job)
        return None
