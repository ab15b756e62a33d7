"""An event loop whose timers stop while the thread that waits for it runs a blocking call, such as a prompt."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future


class PausableEventLoop(asyncio.EventLoop):
    """No timeout of the browser expires while a user considers a question."""

    def __init__(self) -> None:
        self._paused_at: float | None = None
        self._paused_seconds = 0.0
        self._calls: list[Callable[[], None]] = []
        self._condition = threading.Condition()  # several threads may be in `wait_for_result`
        super().__init__()

    def time(self) -> float:
        """Return the monotonic time in seconds, less the duration of all pauses."""
        return (self._paused_at or time.monotonic()) - self._paused_seconds

    async def run_in_waiting_thread[T](self, function: Callable[[], T]) -> T:
        """Return the result of `function`, called by the thread in `wait_for_result`. Calls must not overlap."""
        result: Future[T] = Future()

        def call_function() -> None:
            try:
                if not result.cancelled():
                    result.set_result(function())
            finally:
                result.cancel()  # has an effect only if `function` raised, as it does at Ctrl-C

        self._paused_at = time.monotonic()
        self._calls.append(call_function)
        self._wake_waiting_threads()
        try:
            return await asyncio.wrap_future(result)
        finally:
            self._paused_seconds += time.monotonic() - self._paused_at
            self._paused_at = None

    def wait_for_result[T](self, future: Future[T]) -> T:
        """Return the result of `future`, running the calls of `run_in_waiting_thread` until it is done."""
        future.add_done_callback(lambda _: self._wake_waiting_threads())
        while True:
            with self._condition:
                self._condition.wait_for(lambda: future.done() or self._calls)
                if future.done():
                    return future.result()
                call = self._calls.pop(0)
            call()

    def _wake_waiting_threads(self) -> None:
        with self._condition:
            self._condition.notify_all()
