"""An episode whose policy is the caller, who asks for each situation and submits each decision."""

import math
import threading
from queue import Empty, Queue

from memonaut.agent.agent import Agent
from memonaut.agent.types import Decision, Situation
from memonaut.envs.tasks import Task
from memonaut.memory.episodes import Episode
from memonaut.memory.modes import get_memory_mode

DEFAULT_MAX_STEPS = 100
CLOSE_TIMEOUT_SECONDS = 30


class _RelayPolicy:
    """Passes each step's situation to another thread, and waits for its decision. None interrupts the episode."""

    name = "assistant"

    def __init__(self, events: Queue[Situation | Episode | BaseException], idle_timeout: float) -> None:
        self.decisions: Queue[Decision | None] = Queue()
        self._events = events
        self._idle_timeout = min(idle_timeout, threading.TIMEOUT_MAX)
        self._step_decisions: list[Decision] = []

    def decide(self, situation: Situation, latents: object) -> Decision:
        """Return the caller's decision for this step. The caller is asked once, however often this is called."""
        if len(situation.history) >= len(self._step_decisions):
            self._events.put(situation)
            try:
                decision = self.decisions.get(timeout=self._idle_timeout)
            except Empty:
                decision = None
            if decision is None:
                raise KeyboardInterrupt
            self._step_decisions.append(decision)
        return self._step_decisions[-1]


class StepwiseEpisode:
    """Starts `task` in its own thread, with the browser, checks, judge and text memory of `agent`.

    No model decides a step, and no workflow is followed. The episode is interrupted if no decision arrives within the
    agent's `max_seconds`. Construction raises what `Agent.run` raises when a run can't start.

    Attributes:
        state: The situation that awaits a decision, or the episode once it has ended.
    """

    def __init__(self, agent: Agent, task: Task) -> None:
        self._events: Queue[Situation | Episode | BaseException] = Queue()
        self._policy = _RelayPolicy(self._events, agent.config.max_seconds)
        self._stop = threading.Event()
        self._agent = agent.with_settings(
            policy=self._policy,
            memory="optical" if get_memory_mode(agent.memory).compressor else agent.memory,
            fallback_policy=None,
            compressor=None,
            dialect=None,
            system_prompt=None,
            max_steps=agent.config.max_steps or DEFAULT_MAX_STEPS,
            max_seconds=math.inf,
        )
        self._thread = threading.Thread(target=self._run_task, args=[task], name="memonaut-stepwise", daemon=True)
        self._thread.start()
        self.state = self._wait_for_state()

    def submit_decision(self, decision: Decision) -> Situation | Episode:
        """Take one step with `decision`, which must have no `then`, and return the new `state`."""
        if isinstance(self.state, Situation):
            self._policy.decisions.put(decision)
            self.state = self._wait_for_state()
        return self.state

    def close(self) -> None:
        """Interrupt the episode if it is running, and wait for its browser to close."""
        self._stop.set()
        self._policy.decisions.put(None)
        self._thread.join(CLOSE_TIMEOUT_SECONDS)

    def _run_task(self, task: Task) -> None:
        loop = None
        try:
            with self._agent.session() as loop:
                loop.stop = self._stop
                episode = loop.run(task)
        except BaseException as error:  # noqa: BLE001  (the caller's thread raises it)
            is_interrupted = isinstance(error, KeyboardInterrupt)
            self._events.put(loop.latest if is_interrupted and loop and loop.latest else error)
        else:
            self._events.put(episode)

    def _wait_for_state(self) -> Situation | Episode:
        event = self._events.get()
        if isinstance(event, BaseException):
            self._events.put(event)  # the thread has ended, so a later call must not wait
            raise event
        return event
