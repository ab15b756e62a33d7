"""The evidence that a step is wrong, and the causes by which failures are grouped."""

from dataclasses import dataclass
from typing import Literal

Cause = Literal[
    "wrong_target",
    "wrong_value",
    "missing_value",
    "early_stop",
    "wrong_answer",
    "action_error",
    "loop",
    "refused_write",
    "low_probability",
    "gave_up",
    "limit",
    "error",
    "unknown",
]
CAUSE_TITLES: dict[Cause, str] = {
    "wrong_target": "Wrong element or action",
    "wrong_value": "Wrong value",
    "missing_value": "Field left out",
    "early_stop": "Stopped too early",
    "wrong_answer": "Wrong answer",
    "action_error": "Action failed",
    "loop": "Loop",
    "refused_write": "Write refused",
    "low_probability": "Unsure decision",
    "gave_up": "Gave up",
    "limit": "Step or time limit",
    "error": "Error of the environment or the policy",
    "unknown": "No cause found",
}

# Weights of evidence. They order the suspects, and are not calibrated probabilities.
DECISIVE = 0.9
STRONG = 0.7
MODERATE = 0.5
WEAK = 0.3
FAINT = 0.1


@dataclass(frozen=True)
class Finding:
    """One reason to suspect a step.

    Attributes:
        step_index: The step's index in the diagnosed episode.
        cause: The kind of mistake.
        reason: One sentence. It quotes only the diagnosed episode, so it can be exported with it.
        weight: How strong the evidence is, from 0 to 1.
        reference_step_index: The corresponding step of the verified run, if the finding comes from comparing with it.
    """

    step_index: int
    cause: Cause
    reason: str
    weight: float
    reference_step_index: int | None = None
