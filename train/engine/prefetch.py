"""Building each step's batch in worker processes, ahead of the step, with the same result as building it in place."""

import random
from collections.abc import Callable, Iterator

from accelerate import PartialState
from torch.utils.data import DataLoader, Dataset

from memonaut.train.engine.trainer import Schedule


class _Steps[Batch](Dataset[Batch]):
    def __init__(self, build_batch: Callable[[random.Random], Batch], schedule: Schedule) -> None:
        self._build_batch = build_batch
        self._seed = f"{schedule.seed}/{PartialState().process_index}"

    def __getitem__(self, index: int) -> Batch:
        return self._build_batch(random.Random(f"{self._seed}/{index}"))


class Prefetcher[Batch]:
    """The `batches` argument of `fit`. With no workers, `build_batch` runs in this process."""

    def __init__(self, build_batch: Callable[[random.Random], Batch], schedule: Schedule, worker_count: int) -> None:
        self._steps = _Steps(build_batch, schedule)
        self._step_count = schedule.steps
        self._worker_count = worker_count
        self._batches: Iterator[Batch] | None = None

    def __call__(self, step: int, rng: random.Random) -> Batch:
        """Return the batch of `step`. After the first call, the steps must be consecutive."""
        if not self._worker_count:
            return self._steps[step]
        if self._batches is None:
            loader = DataLoader(
                self._steps,
                batch_size=None,
                sampler=range(step, self._step_count),
                num_workers=self._worker_count,
                collate_fn=lambda batch: batch,
                multiprocessing_context="fork",  # the workers share the episodes instead of receiving copies
            )
            self._batches = iter(loader)
        return next(self._batches)
