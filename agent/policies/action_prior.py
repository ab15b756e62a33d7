"""The ranker's scores as a prior over the grammar's actions, which decoding adds to the policy's logits."""

import math

from memonaut.agent.dialects.compact import score_page
from memonaut.agent.page_items import list_items
from memonaut.agent.ranking.pruning import is_small_page
from memonaut.agent.ranking.ranker import get_page_action
from memonaut.agent.types import Situation
from memonaut.envs.actions import Action, Kind
from memonaut.envs.observation import Element

PRIOR_WEIGHT = 2.5  # beside the policy's logits, on a page of which the policy sees only a part
SMALL_PAGE_PRIOR_WEIGHT = 0.7
MIN_LOG_PROBABILITY = -10.0  # so that the ranker alone rules nothing out
UNUSUAL_OPERATION_PENALTY = 3.0  # the ranker scores an element for its usual operation
FAILED_LINK_PENALTY = 6.0
VALUE_WEIGHT = 1.5  # of a span's log odds against a value from elsewhere
MAX_VALUE_BONUS = 10.0
OPERATIONS_BY_ROLE: dict[str, Kind] = {"scrollable": "scroll", "file": "upload"}


def _get_usual_operation(element: Element) -> Kind:
    if element.options:
        return "select"
    if element.accepts_text:
        return "type"
    return OPERATIONS_BY_ROLE.get(element.role, "click")


class ActionPrior:
    """The prior on the current page of `situation`."""

    def __init__(self, situation: Situation) -> None:
        items = list_items(situation.observation, situation.task)
        self._observation = situation.observation
        failed_steps = [step for step in situation.history if step.error and step.action.kind == "click"]
        failed_targets = (step.observation.element(step.action.element) for step in failed_steps)
        self._failed_links = {(link.name, link.context) for link in failed_targets if link and link.role == "link"}
        self.scores = score_page(situation, len(situation.history), items)
        self._weight = SMALL_PAGE_PRIOR_WEIGHT if is_small_page(items) else PRIOR_WEIGHT

    @property
    def completion_logit(self) -> float:
        """The log odds that the next action is `answer`."""
        log_probability = max(MIN_LOG_PROBABILITY, self.scores.page_actions["answer"])
        return log_probability - math.log1p(math.exp(MIN_LOG_PROBABILITY) - math.exp(log_probability))

    def get_bias(self, action: Action) -> float:
        """Return the weighted log probability of the action's element or, if it has none, of its kind."""
        if action.element is None:
            log_probability = self.scores.page_actions[get_page_action(action.kind)]
            return self._weight * max(MIN_LOG_PROBABILITY, log_probability)
        element = self._observation.element(action.element)
        log_probability = max(MIN_LOG_PROBABILITY, self.scores.elements.get(action.element, MIN_LOG_PROBABILITY))
        if element and element.role == "link" and (element.name, element.context) in self._failed_links:
            log_probability -= FAILED_LINK_PENALTY
        if element and action.kind not in (_get_usual_operation(element), "drag"):  # only movable ones offer it
            log_probability -= UNUSUAL_OPERATION_PENALTY
        return self._weight * log_probability + self._get_option_bias(action)

    def _get_option_bias(self, action: Action) -> float:
        """Return 0 for the likeliest option of a select and for other actions, and less for another option."""
        element = self._observation.element(action.element)
        if element is None or action.kind != "select":
            return 0.0
        bonuses = {text.casefold(): bonus for text, bonus in self._compute_value_bonuses(element.id).items()}
        best_bonus = max(bonuses.get(option.casefold(), 0.0) for option in element.options)
        return bonuses.get((action.value or "").casefold(), 0.0) - best_bonus

    def _compute_value_bonuses(self, element_id: int) -> dict[str, float]:
        if element_id not in self.scores.values:
            return {}
        spans, other = self.scores.values[element_id]
        return {
            text: min(MAX_VALUE_BONUS, VALUE_WEIGHT * (score - other)) for text, score in spans.items() if score > other
        }

    def suggest_values(self, action: Action) -> dict[str, float]:
        """Return the spans of the task that `action` is likely to type, each with a bonus for its tokens' logits."""
        if action.kind != "type" or action.element is None:
            return {}
        return self._compute_value_bonuses(action.element)
