"""Stopping a decision that would enter a value without a source, or a user's detail where it doesn't belong."""

from collections.abc import Sequence
from dataclasses import replace

from memonaut.agent.types import Decision
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.entry_check import find_disclosure_refusal, find_misplacement
from memonaut.memory.facts.provenance import SourceFinder, find_missing_detail, list_claims
from memonaut.memory.stated import Statements


def find_replacement(
    decision: Decision,
    observation: Observation,
    episode: Episode,
    earlier: Sequence[Episode],
    statements: Statements,
    allow_invented: bool,
) -> Decision | None:
    """Return the decision that replaces `decision` on the page `observation`, or None if it passes the check.

    A personal detail without a source ends the episode, unless `allow_invented`. A real detail that the task doesn't
    call for, or that is meant for another field, fails the step.
    """
    action = decision.action
    if decision.error or action.kind not in ("type", "goto", "new_tab"):
        return None
    source_finder = SourceFinder(observation, episode, earlier, statements)
    if refusal := find_disclosure_refusal(action, source_finder):
        return replace(decision, error=refusal, then=())
    claims = () if allow_invented else list_claims(action, observation, episode, earlier, statements)
    if label := find_missing_detail(action, observation, claims):
        return Decision(Action("give_up", value=f"missing: {label}"))
    if refusal := find_misplacement(action, source_finder):
        return replace(decision, error=refusal, then=())
    return None
