"""Waiting for a condition that event handlers make true."""

import asyncio
from collections.abc import Callable
from contextlib import suppress


class ChangeNotifier:
    """A condition variable without a lock, for the tasks of one event loop."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        """Make every waiting task check its condition again."""
        self._event.set()
        self._event = asyncio.Event()

    async def wait_until(self, condition: Callable[[], object], timeout_seconds: float | None = None) -> bool:
        """Wait for `condition`, checking it at each `notify`. Return whether it is true within `timeout_seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while not condition():
                    await self._event.wait()
        return bool(condition())
