"""The interfaces of a worker, of its factory and of a pool, which the local and the Ray pool share."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from memonaut.eval.arms import ArmDescription

type Worker[Job, Outcome] = AbstractContextManager[Callable[[Job], Outcome]]  # yields a function that runs one job


class WorkerLostError(Exception):
    """A worker's process or machine died while it ran a job."""


class WorkerFactory[Job, Outcome](Protocol):
    """Creates the workers of one machine. A cluster sends a copy to each node."""

    def describe_arms(self) -> dict[str, ArmDescription]:
        """Return the description of each arm. This loads the model."""
        ...

    def open_worker(self, stop: threading.Event) -> Worker[Job, Outcome]:
        """Return a worker that interrupts its job when `stop` is set."""
        ...


class WorkerPool[Job, Outcome](Protocol):
    """The workers of this machine, or of a cluster."""

    def describe_arms(self) -> dict[str, ArmDescription]:
        """Return the description of each arm, which all workers share."""
        ...

    def list_workers(self, stop: threading.Event) -> list[Worker[Job, Outcome]]:
        """Return the workers that are available now. They interrupt their jobs when `stop` is set."""
        ...
