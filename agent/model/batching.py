"""Dynamic batching: concurrent requests from several threads share one forward pass."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future


class Batcher[Request, Result]:
    """Runs requests in batches, without delaying any to fill a batch.

    A thread that finds no batch running calls `run_batch` on the queued requests whose total `get_size` is at most
    `max_batch_size`. A batch always has at least one request.
    """

    def __init__(
        self,
        run_batch: Callable[[Sequence[Request]], Sequence[Result]],
        get_size: Callable[[Request], int],
        max_batch_size: int,
    ) -> None:
        self._run_batch = run_batch
        self._get_size = get_size
        self._max_batch_size = max_batch_size
        self._condition = threading.Condition()
        self._is_running = False
        self._queue: list[tuple[Request, Future[Result]]] = []
        self.batch_count = 0  # the number of batches so far
        self.request_count = 0  # the number of requests in them

    def __call__(self, request: Request) -> Result:
        """Return the result of `request`, or raise the exception that its batch raised."""
        future: Future[Result] = Future()
        with self._condition:
            self._queue.append((request, future))
        while batch := self._acquire_batch(future):
            try:
                self._resolve_futures(batch)
            finally:
                with self._condition:
                    self._is_running = False
                    self._condition.notify_all()
        return future.result()

    def _resolve_futures(self, batch: Sequence[tuple[Request, Future[Result]]]) -> None:
        """Run `batch`, and set the result or the exception of each of its futures."""
        requests, futures = zip(*batch, strict=True)
        try:
            for future, result in zip(futures, self._run_batch(requests), strict=True):
                future.set_result(result)
        except BaseException as error:  # noqa: BLE001  (each caller raises it)
            for future in futures:
                if not future.done():
                    future.set_exception(error)

    def _acquire_batch(self, future: Future[Result]) -> list[tuple[Request, Future[Result]]]:
        """Wait until no batch is running, and dequeue the next one. Returns an empty list once `future` is done."""
        with self._condition:
            self._condition.wait_for(lambda: future.done() or not self._is_running)
            if future.done():
                return []
            batch: list[tuple[Request, Future[Result]]] = []
            total_size = 0
            while self._queue:
                next_request, _ = self._queue[0]
                total_size += self._get_size(next_request)
                if batch and total_size > self._max_batch_size:
                    break
                batch.append(self._queue.pop(0))
            self._is_running = True
            self.batch_count += 1
            self.request_count += len(batch)
            return batch
