"""What the record of an episode says about whether its task is finished, independently of any model."""

from urllib.parse import unquote_plus

from memonaut.agent.ranking.spans import QUOTED
from memonaut.agent.types import Situation
from memonaut.agent.workflows.wording import is_question, is_view_request
from memonaut.agent.writes.task_analysis import list_requested_changes, list_unaccounted_values
from memonaut.agent.writes.vocabulary import contains_text
from memonaut.memory.episodes import Episode, Step

# In log odds. None is decisive: a page may store a change without a request, and a task's wording may be misread.
NO_WRITE_EVIDENCE = -3.0
FRESH_WRITE_EVIDENCE = 1.0
UNACCOUNTED_VALUE_EVIDENCE = -2.5
VAGUE_CHANGES = frozenset({"unknown", "any", "submit"})
FIRST_ERROR_STATUS = 400


def _has_accepted_write(step: Step) -> bool:
    return any(write.was_sent and (write.status or 0) < FIRST_ERROR_STATUS for write in step.writes)


def _has_unused_quotation(situation: Situation) -> bool:
    """Return whether a quotation of the task was in no action, and is in neither the page's title nor its URL."""
    texts = [situation.observation.title, unquote_plus(situation.observation.url)]
    for step in situation.history:
        target = step.observation.element(step.action.element)
        if target and not step.error:
            texts += [step.action.value or "", target.name, target.context]
    quotations = (match[0][1:-1] for match in QUOTED.finditer(situation.task))
    return not all(contains_text("\n".join(texts), quotation) for quotation in quotations)


def compute_completion_evidence(situation: Situation) -> float:
    """Return a term to add to the log odds that the task of `situation` is finished.

    A task that requests a change needs an accepted write, and each value of a task should have been entered or shown.
    To open or search for something, it is not enough that a page merely lists it.
    """
    evidence = 0.0
    history = situation.history
    if list_requested_changes(situation.task) - VAGUE_CHANGES:
        if not any(map(_has_accepted_write, history)):
            evidence += NO_WRITE_EVIDENCE
        elif _has_accepted_write(history[-1]):
            evidence += FRESH_WRITE_EVIDENCE
    episode = Episode(situation.task, "", steps=list(history), final=situation.observation)
    is_navigation = is_view_request(situation.task) and not is_question(situation.task)
    if list_unaccounted_values(episode) or (is_navigation and _has_unused_quotation(situation)):
        evidence += UNACCOUNTED_VALUE_EVIDENCE
    return evidence
