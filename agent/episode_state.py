"""The state of a running episode, which the loop carries from one step to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from memonaut.agent.loop_detection import LoopDetector
from memonaut.agent.output_schema import OutputSchema
from memonaut.agent.planner import Planner
from memonaut.agent.recorder import Recorder
from memonaut.agent.writes.check import WriteCheck
from memonaut.envs.actions import MEMORY_KINDS
from memonaut.envs.observation import Observation
from memonaut.envs.tasks import Task
from memonaut.memory.episodes import Episode, Source
from memonaut.memory.stated import Statements
from memonaut.memory.writes import Write


@dataclass
class EpisodeState:
    """A running episode.

    Attributes:
        observation: The current page, which the next step starts from.
        get_earlier: Returns the other episodes that memory may use. The first call runs the search.
        write_check: Reviews the episode's writes, unless they are exempt.
        searches_store: Whether workflows and the action `recall` search the whole store, beyond `get_earlier`.
        previous_episodes: The episodes that this one follows up on the same page, oldest first.
        instructions: The user's standing instructions, with placeholders for secrets.
        output: The value of the last answer that conformed to `output_schema`.
        statements: The facts that the user has stated.
        recalled_sources: The episodes that `recall` has quoted, by id. Every later step cites them.
        deadline: The `time.monotonic()` at which the episode times out.
        uses_fallback: Whether the fallback policy has taken the episode over.
    """

    task: Task
    recorder: Recorder
    observation: Observation
    get_earlier: Callable[[], Sequence[Episode]]
    write_check: WriteCheck | None = None
    searches_store: bool = False
    previous_episodes: Sequence[Episode] = ()
    instructions: str | None = None
    output_schema: OutputSchema | None = None
    output: Any = None
    planner: Planner = field(default_factory=Planner)
    statements: Statements = field(default_factory=Statements)
    recalled_sources: dict[str, Source] = field(default_factory=dict)
    max_steps: int = 0
    deadline: float = 0.0
    loop_detector: LoopDetector = field(default_factory=LoopDetector)
    uses_fallback: bool = False

    @property
    def episode(self) -> Episode:
        """The record so far."""
        return self.recorder.episode

    @property
    def steps_left(self) -> int:
        """The remaining steps, including the current one. The first `max_steps` memory actions are not counted."""
        memory_action_count = sum(step.action.kind in MEMORY_KINDS for step in self.episode.steps)
        return self.max_steps - len(self.episode.steps) + min(memory_action_count, self.max_steps)

    def take_writes(self) -> tuple[Write, ...]:
        """Return the writes that were sent or refused since the last call."""
        return self.write_check.take_writes() if self.write_check else ()

    def clear_failures(self) -> None:
        """Discard the repetitions and refused writes so far, so that they don't count against a new decider."""
        self.loop_detector = LoopDetector()
        if self.write_check:
            self.write_check.clear_refusals()
