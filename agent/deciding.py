"""Choosing who decides a step: a script or workflow, else the policy where it is trusted, else the fallback."""

from dataclasses import replace

from memonaut.agent.attempt import Attempt, merge_attempts
from memonaut.agent.deliberation import Deliberation
from memonaut.agent.episode_state import EpisodeState
from memonaut.agent.flat_output import FlatOutputPolicy
from memonaut.agent.handover import Fallback, find_reason_in_attempt, find_reason_in_history
from memonaut.agent.loop_context import LoopContext
from memonaut.agent.planner import PlannedDecision
from memonaut.memory.episodes import Handover, HandoverReason, sum_usage


def decide_step(
    context: LoopContext, state: EpisodeState, deliberation: Deliberation, planned: PlannedDecision | None
) -> Attempt:
    """Return the attempt for the current step of `state`, from the cheapest decider that may take it.

    `deliberation` is the first policy's, and `planned` is the decision that needs no model call, if there is one.
    """
    fallback = context.fallback
    if fallback is None or (planned and planned.decider != "policy"):
        return _adopt_plan(deliberation, planned) if planned else _ask_policy(context, deliberation)
    if state.uses_fallback:
        return _ask_fallback(context, fallback, state, deliberation)
    if state.instructions and not context.is_policy_free_form:
        return _hand_over(context, fallback, state, deliberation, "instructions")
    if reason := find_reason_in_history(deliberation.situation):
        return _hand_over(context, fallback, state, deliberation, reason)
    first_attempt = _adopt_plan(deliberation, planned) if planned else deliberation.choose_attempt()
    reason = find_reason_in_attempt(first_attempt, deliberation.situation, fallback.min_probability)
    if reason is None:
        return first_attempt
    attempt = merge_attempts(_hand_over(context, fallback, state, deliberation, reason), first_attempt)
    return replace(attempt, usage=sum_usage([first_attempt.usage, attempt.usage]))


def _adopt_plan(deliberation: Deliberation, planned: PlannedDecision) -> Attempt:
    attempt = deliberation.create_attempt(planned.decision)
    return replace(attempt, decider=planned.decider, workflow_id=planned.workflow_id)


def _ask_policy(context: LoopContext, deliberation: Deliberation) -> Attempt:
    if deliberation.situation.output_schema is not None and context.needs_flat_output:
        deliberation = replace(deliberation, policy=FlatOutputPolicy(deliberation.policy))
    return deliberation.choose_attempt()


def _ask_fallback(context: LoopContext, fallback: Fallback, state: EpisodeState, deliberation: Deliberation) -> Attempt:
    situation = replace(deliberation.situation, steps_left=state.steps_left)
    own_deliberation = replace(deliberation, policy=fallback.policy, memory=fallback.memory, situation=situation)
    return replace(_ask_policy(context, own_deliberation), decider="fallback")


def _hand_over(
    context: LoopContext, fallback: Fallback, state: EpisodeState, deliberation: Deliberation, reason: HandoverReason
) -> Attempt:
    """Give the episode to `fallback`, and return its first attempt. Only an explicit `max_steps` is not renewed."""
    state.uses_fallback = True
    state.clear_failures()
    if context.max_steps is None:
        state.max_steps = len(state.episode.steps) + context.get_step_allowance(state.task, fallback.policy)
    attempt = _ask_fallback(context, fallback, state, deliberation)
    return replace(attempt, handover=Handover(fallback.policy.name, reason))
