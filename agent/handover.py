"""When the fallback policy takes an episode over from the first policy.

A small policy is often confident and wrong, so its probability is only one of the conditions. It is trusted with
steps that can be undone, such as following a link or filling a field. Submitting a form and ending the task are the
fallback's. The fallback keeps the episode, since two policies that alternate undo each other's steps, and a consistent
episode makes a better workflow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from memonaut.agent.attempt import Attempt
from memonaut.agent.types import Policy, Situation
from memonaut.envs.actions import Action
from memonaut.memory.episodes import HandoverReason, Step
from memonaut.memory.facts.labels import is_search_field
from memonaut.memory.interface import Memory

MAX_STEP_SHARE = 0.5  # of the step limit, which the first policy may use


@dataclass(frozen=True)
class Fallback:
    """The stronger `policy` with its own `memory`. It takes over at a decision below `min_probability`.

    `is_free_form` is whether it can follow instructions and write JSON.
    """

    policy: Policy
    memory: Memory | None
    min_probability: float
    is_free_form: bool = True


def find_reason_in_history(situation: Situation) -> HandoverReason | None:
    """Return why the steps so far call for the fallback, or None if the first policy may be asked."""
    last_step = situation.history[-1] if situation.history else None
    if last_step and any(not write.was_sent for write in last_step.writes):
        return "refused_write"
    if last_step and last_step.error:
        return "action_error"
    if situation.ineffective_actions:
        return "loop"
    if situation.steps_left is not None:
        step_limit = len(situation.history) + situation.steps_left
        policy_step_count = sum(step.decider == "policy" for step in situation.history)
        if policy_step_count >= MAX_STEP_SHARE * step_limit or (situation.history and situation.steps_left == 1):
            return "step_limit"
    return None


def find_reason_in_attempt(attempt: Attempt, situation: Situation, min_probability: float) -> HandoverReason | None:
    """Return why the first policy's `attempt` must not be acted on, or None if it may be."""
    action = attempt.decision.action
    if action.kind == "give_up":
        return "give_up"
    if action.kind == "answer":
        return "answer"
    if attempt.decision.error:
        return "action_error"
    if attempt.is_redundant:
        return "loop"
    if any(claim.source is None for claim in attempt.claims):
        return "unsourced_value"
    if attempt.probability < min_probability:
        return "low_probability"
    return "submit" if _may_submit(action, situation) else None


def _may_submit(action: Action, situation: Situation) -> bool:
    """Return whether `action` presses Enter or a button, other than to start the search that was just typed."""
    observation = situation.observation
    target = observation.element(action.element) or observation.find_element_at(action.point)
    presses_button = action.kind in ("click", "double_click") and target is not None and target.role == "button"
    presses_enter = action.kind == "press" and "enter" in (action.value or "").casefold()
    types_enter = action.kind == "type" and (action.value or "").endswith("\n")
    if types_enter:
        return not is_search_field(target)
    if presses_enter:
        return not _follows_search_input(situation.history)
    return presses_button and not (_follows_search_input(situation.history) and is_search_field(target))


def _follows_search_input(history: Sequence[Step]) -> bool:
    if not history or history[-1].action.kind != "type":
        return False
    return is_search_field(history[-1].observation.element(history[-1].action.element))
