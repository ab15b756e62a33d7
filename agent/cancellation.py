"""Running a blocking episode from asyncio, so that cancelling the task stops the episode."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future

CANCELLATION_TIMEOUT_SECONDS = 10  # for the thread to save its episode and close its browser

# In a thread of `run_cancellable`, the event loop that is waiting for it.
caller_event_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "caller_event_loop", default=None
)


async def run_cancellable[T](function: Callable[[threading.Event], T]) -> T:
    """Call `function(stop)` in a new thread, and return its result or raise its exception.

    Cancellation sets `stop`, upon which `function` must return or raise `KeyboardInterrupt`. `CancelledError` is
    raised once it has, or after `CANCELLATION_TIMEOUT_SECONDS`, which leaves the thread to finish by itself.
    """
    stop = threading.Event()
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()
    event_loop = asyncio.get_running_loop()

    def run_function() -> None:
        caller_event_loop.set(event_loop)
        try:
            result.set_result(function(stop))
        except KeyboardInterrupt:  # asyncio would treat it as a real Ctrl-C
            result.set_exception(asyncio.CancelledError())
        except BaseException as error:  # noqa: BLE001  (the awaiting task raises it)
            result.set_exception(error)

    threading.Thread(target=run_function, name="memonaut-run", context=contextvars.copy_context()).start()
    completion = asyncio.wrap_future(result)
    completion.add_done_callback(lambda future: future.cancelled() or future.exception())  # marks it as retrieved
    try:
        await asyncio.wait([completion])
    except asyncio.CancelledError:
        stop.set()
        await asyncio.wait([completion], timeout=CANCELLATION_TIMEOUT_SECONDS)
        raise
    return completion.result()
