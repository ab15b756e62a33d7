"""An event loop on its own thread.

It lets the blocking API work inside another running loop, as in Jupyter, and keeps the browser's dialogs and
requests served while the caller is busy with the model.
"""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any

from memonaut.envs.browser.pausable_loop import PausableEventLoop


class EventLoopThread:
    """A daemon thread that runs an event loop until `stop` is called."""

    def __init__(self) -> None:
        self._loop = PausableEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="memonaut-browser", daemon=True)
        self._thread.start()

    def run_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run `coroutine` on the loop, and block until its result or exception."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return self._loop.wait_for_result(future)
        finally:
            future.cancel()  # after Ctrl-C, the coroutine must not keep running

    def stop(self) -> None:
        """Cancel all tasks, and wait for the thread to end."""
        self.run_coroutine(_cancel_other_tasks())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _cancel_other_tasks() -> None:
    other_tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in other_tasks:
        task.cancel()
    await asyncio.gather(*other_tasks, return_exceptions=True)
