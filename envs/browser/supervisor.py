"""Running browser operations so that a crash, a stuck page or a dialog can't block them forever."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from playwright.async_api import Browser, Error

from memonaut.core.errors import BrowserError
from memonaut.envs.browser.condition import ChangeNotifier
from memonaut.envs.browser.tab import SETTLE_TIMEOUT_SECONDS
from memonaut.envs.browser.tabs import Tabs

OPERATION_TIMEOUT_SECONDS = 120  # longer than any wait that a step makes on purpose
CRASH_EVENT_DELAY_SECONDS = 0.1  # the event of a crash can arrive after the errors that it causes


def _retrieve_exception(task: asyncio.Task[Any]) -> None:
    """Keep asyncio from logging the exception of a `task` that nothing awaits any more."""
    if not task.cancelled():
        task.exception()


class Supervisor:
    """Runs operations on the active one of `tabs`. `changes` signals failures, and changes of `is_dialog_open()`."""

    def __init__(
        self, browser: Browser, tabs: Tabs, changes: ChangeNotifier, is_dialog_open: Callable[[], bool]
    ) -> None:
        self._browser = browser
        self._tabs = tabs
        self._changes = changes
        self._is_dialog_open = is_dialog_open
        self._suspended_tasks: list[asyncio.Task[Any]] = []  # blocked by a dialog

    def get_failure(self) -> BrowserError | None:
        """Return the error to raise if the browser has exited or the active tab has crashed."""
        if not self._browser.is_connected():
            return BrowserError("The browser was closed or killed. Run the task again.")
        if self._tabs.active.has_crashed:
            return BrowserError("The tab crashed. Run the task again.")
        return None

    async def run_task[T](self, operation: Coroutine[Any, Any, T]) -> T | None:
        """Return the result of `operation`, or None if a dialog suspends it. Raises `BrowserError` on a failure."""
        task = asyncio.create_task(operation)
        task.add_done_callback(_retrieve_exception)
        watchdog = asyncio.create_task(self._tabs.active.monitor_responsiveness())
        interruption = asyncio.create_task(
            self._changes.wait_until(lambda: self._is_dialog_open() or self.get_failure())
        )
        tasks: set[asyncio.Task[Any]] = {task, watchdog, interruption}
        try:
            await asyncio.wait(tasks, timeout=OPERATION_TIMEOUT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if task.done() and isinstance(task.exception(), Error):
                await asyncio.wait([interruption], timeout=CRASH_EVENT_DELAY_SECONDS)
            if failure := self.get_failure():
                raise failure
            if task.done():
                return task.result()
            if self._is_dialog_open():
                self._suspended_tasks.append(task)
                return None
            if watchdog.done():
                watchdog.result()
            raise BrowserError(f"The browser has not answered for {OPERATION_TIMEOUT_SECONDS} s. Run the task again.")
        finally:
            for other in tasks.difference(self._suspended_tasks):
                other.cancel()

    async def wait_for_suspended_tasks(self) -> None:
        """Let the operations that a dialog suspended finish, so that they can't overlap the next action."""
        if self._suspended_tasks:
            await asyncio.wait(self._suspended_tasks, timeout=SETTLE_TIMEOUT_SECONDS)
        self._suspended_tasks = [task for task in self._suspended_tasks if not task.done()]

    def cancel_suspended_tasks(self) -> None:
        """Cancel the operations that a dialog suspended."""
        for task in self._suspended_tasks:
            task.cancel()
