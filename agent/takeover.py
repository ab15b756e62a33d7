"""Letting a person take over in the browser's window when the agent stops, and hand the episode back."""

import threading
import time
from concurrent.futures import Future
from contextlib import nullcontext

from memonaut.agent.config import StopHandler
from memonaut.agent.episode_state import EpisodeState
from memonaut.agent.loop_context import LoopContext
from memonaut.agent.planner import Planner
from memonaut.agent.recorder import record_person
from memonaut.memory.episodes import Status

RESUMABLE_STATUSES = ("gave_up", "stuck", "max_steps", "needs_approval")
TAKEN_OVER_ERROR = "A person took over."


def offer_takeover(context: LoopContext, state: EpisodeState, status: Status) -> bool:
    """Give the window to a person if the episode `state` has stopped with a resumable `status` and `on_stop` is set.

    Return whether the episode resumes. If so, `state` is ready for its next step with a new allowance of steps, and
    the person's time doesn't count towards its deadline. An exception of `on_stop` is raised here.
    """
    if context.on_stop is None or status not in RESUMABLE_STATUSES:
        return False
    stopped_step_count = len(state.episode.steps)
    started = time.monotonic()
    resumes = _wait_for_person(context, context.on_stop, state, status)
    context.raise_if_stopped()
    if status == "gave_up" and (resumes or len(state.episode.steps) > stopped_step_count):
        state.recorder.mark_step_failed(stopped_step_count - 1, TAKEN_OVER_ERROR)  # so that no workflow repeats it
    if resumes:
        state.deadline += time.monotonic() - started
        _prepare_resumption(context, state)
    return resumes


def _wait_for_person(context: LoopContext, on_stop: StopHandler, state: EpisodeState, status: Status) -> bool:
    """Record the person's actions until `on_stop` returns, the window closes or the loop is stopped."""
    finished = threading.Event()
    reply: Future[bool] = Future()

    def call_handler() -> None:
        try:
            reply.set_result(on_stop(state.episode, status))
        except BaseException as error:  # noqa: BLE001  (the loop's thread raises it)
            reply.set_exception(error)
        finished.set()

    handler = threading.Thread(target=call_handler, daemon=True)

    def handle_observation(_: object) -> None:
        if handler.ident is None:  # input is captured from the first observation on
            handler.start()
        if context.stop.is_set():
            finished.set()

    with state.write_check.suspend_reviews() if state.write_check else nullcontext():
        record_person(context.env, state.recorder, finished, context.on_step, handle_observation)
    return reply.done() and bool(reply.result())


def _prepare_resumption(context: LoopContext, state: EpisodeState) -> None:
    policy = context.fallback.policy if context.fallback and state.uses_fallback else context.policy
    state.episode.answer = None
    state.episode.success = None
    state.max_steps = len(state.episode.steps) + context.get_step_allowance(state.task, policy)
    state.planner = Planner()
    state.clear_failures()
    state.observation = context.env.observe()
