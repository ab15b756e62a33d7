"""The contract between the loop and a policy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Step, Usage
from memonaut.memory.interface import Recollection

if TYPE_CHECKING:
    from torch import Tensor

type JsonSchema = Mapping[str, Any]


@dataclass(frozen=True)
class ToolSpec:
    """One of the user's functions, as it is described to a policy. `parameters` is the schema of its arguments.

    A policy calls it with `Action("call_tool", value='{"name": NAME, "arguments": {...}}')`. The return value is in
    that step's `result`, and a failure in its `error`.
    """

    name: str
    description: str
    parameters: JsonSchema


@dataclass(frozen=True)
class Situation:
    """Everything that a policy is given to decide one step.

    Attributes:
        task: The instruction.
        observation: The current page.
        history: The episode's steps so far.
        ineffective_actions: The actions that were tried on this page and had no effect.
        recalled: What memory provides for this step.
        deadline: The `time.monotonic()` at which the episode times out.
        steps_left: The number of steps that may still be taken, including this one. None if there is no limit.
        instructions: The user's standing instructions, which apply to every task.
        tools: The functions that the policy may call.
        output_schema: If set, the value of `answer` must be JSON text that conforms to it.
        previous_episodes: The tasks that this one follows up on the same page, oldest first, with their answers.
        demonstrations: The recalled episodes of this site that are verified. Empty unless the memory mode is `full`.
    """

    task: str
    observation: Observation
    history: Sequence[Step] = ()
    ineffective_actions: Sequence[Action] = ()
    recalled: Recollection = field(default_factory=Recollection)
    deadline: float = math.inf
    _: KW_ONLY
    steps_left: int | None = None
    instructions: str | None = None
    tools: Sequence[ToolSpec] = ()
    output_schema: JsonSchema | None = None
    previous_episodes: Sequence[Episode] = ()
    demonstrations: Sequence[Episode] = ()


@dataclass(frozen=True)
class Decision:
    """A policy's choice for one step.

    Attributes:
        action: The action to take.
        probability: The action's probability. None if the policy gives none, which counts as certain.
        alternatives: Other actions as text, each with its probability.
        reply: The model's whole output, if it has more than the action.
        error: Why there is no action to take. The step is recorded as failed.
        then: Actions that follow without asking the policy again, until one fails.
        usage: The token counts that an endpoint reported.
        log_probabilities: The log-probability of each token of the action.
        requested_screenshot: Whether a policy that normally reads only text asked to see the page.
    """

    action: Action
    probability: float | None = None
    alternatives: tuple[tuple[str, float], ...] = ()
    reply: str | None = None
    error: str | None = None
    then: tuple[Action, ...] = ()
    usage: Usage | None = None
    log_probabilities: tuple[float, ...] = ()
    requested_screenshot: bool = False


def get_step_multiplier(policy_or_dialect: object) -> int:
    """Return the optional attribute `step_multiplier`, by which a task's own step limit is multiplied, or else 1."""
    return getattr(policy_or_dialect, "step_multiplier", 1)


class Policy(Protocol):
    """Chooses actions. `decide` may be called several times in one step, and from several threads."""

    @property
    def name(self) -> str:
        """The name that is recorded with each episode."""
        ...

    def decide(self, situation: Situation, latents: Tensor | None) -> Decision:
        """Return the next action for `situation`. `latents` are the recalled blocks, [tokens, width], if any."""
        ...
