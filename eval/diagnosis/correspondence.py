"""Whether a step of one run is the counterpart of a step of a verified run whose task has other values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from memonaut.agent.workflows.substitution import normalize_text
from memonaut.envs.observation import Element
from memonaut.eval.diagnosis.signals import SEARCHING_KINDS
from memonaut.eval.diagnosis.task_text import TaskText, get_row_text, list_words, measure_overlap, quote_text
from memonaut.memory.episodes import Episode, Step

FIELD_KINDS = ("type", "select")
TOGGLE_ROLES = ("checkbox", "radio", "switch")
MIN_SIMILARITY = 0.5  # of an element to the verified run's, for it to be the counterpart
ROW_WEIGHT = 0.4
TIE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Operation:
    """A step that does more than search the page, with the element that it acts on."""

    step_index: int
    step: Step
    element: Element | None

    @property
    def kind(self) -> str:
        """The action's kind."""
        return self.step.action.kind

    @property
    def value(self) -> str:
        """The action's value, or an empty string."""
        return self.step.action.value or ""

    @property
    def label(self) -> str:
        """The element's name, or an empty string."""
        return self.element.name if self.element else ""

    @property
    def is_radio(self) -> bool:
        """Whether the element is a radio button."""
        return self.element is not None and self.element.role == "radio"

    @property
    def sets_field(self) -> bool:
        """Whether it types, chooses an option or toggles a checkbox."""
        return self.kind in FIELD_KINDS or (self.element is not None and self.element.role in TOGGLE_ROLES)


def is_overwritten(steps: Sequence[Step], index: int) -> bool:
    """Return whether the step at `index` sets a field that is set again before any other kind of action."""
    action = steps[index].action
    following_steps = takewhile(lambda step: step.action.kind in (*FIELD_KINDS, *SEARCHING_KINDS), steps[index + 1 :])
    is_set_again = any((s.action.kind, s.action.target) == (action.kind, action.target) for s in following_steps)
    return action.kind in FIELD_KINDS and action.target is not None and is_set_again


def list_operations(episode: Episode) -> list[Operation]:
    """Return the operations of `episode`, without clicks that only focus a field and values that are overwritten."""
    operations = []
    for index, step in enumerate(episode.steps):
        has_target = step.action.target is not None or step.action.kind == "type"
        element = step.observation.find_target(step.action) if has_target else None
        only_focuses = step.action.kind == "click" and element is not None and element.is_field
        if step.action.kind not in SEARCHING_KINDS and not only_focuses and not is_overwritten(episode.steps, index):
            operations.append(Operation(index, step, element))
    return operations


class Correspondence:
    """Relates the operations of `episode` to the expected ones, which are those of the verified `reference`."""

    def __init__(self, episode: Episode, reference: Episode) -> None:
        self._task = TaskText(episode.task)
        self._reference_task = TaskText(reference.task)
        self.is_same_task = episode.task == reference.task
        self._new_words = self._task.words - self._reference_task.words
        self._old_words = self._reference_task.words - self._task.words

    def _measure_new_value(self, text: str) -> float:
        """Return, from 0 to 1, how much of what only this run's task says is in `text`. Values count double."""
        matches = list_words(text) & self._new_words
        count = len(matches) + len(matches & self._task.value_words)
        return count / (count + 1)

    def _score_element(self, element: Element, operation: Operation, expected: Operation) -> float:
        """Return how well `element`, on the page of `operation`, corresponds to the element of `expected`."""
        original = expected.element
        if original is None or element.role != original.role:
            return 0
        original_words = list_words(original.name)
        old_words = original_words & self._old_words
        is_value = bool(old_words & self._reference_task.value_words) and not original.is_field
        if normalize_text(element.name) == normalize_text(original.name):
            score = 1.0
            if is_value:
                score = MIN_SIMILARITY
            elif old_words and old_words == original_words and not original.is_field:  # a value, or only a wording
                score = MIN_SIMILARITY + 0.1
        else:
            score = 0.6 * measure_overlap(list_words(element.name) - self._new_words, original_words - old_words)
            if old_words and not original.is_field:
                is_stated = self._task.states_value(element.name)
                score += self._measure_new_value(element.name) * (1 if is_stated else 0.9) + 0.1 * is_stated
        original_row = get_row_text(original, expected.step.observation)
        if score and (list_words(original_row) - original_words) & self._old_words:
            score += ROW_WEIGHT * self._measure_new_value(get_row_text(element, operation.step.observation))
        elif score and element.context == original.context:
            score += ROW_WEIGHT / 4
        return score

    def _list_rivals(self, expected: Operation, operation: Operation) -> list[Element]:
        """Return the elements that may correspond better than that of `operation`.

        An element with the verified run's very label loses only to a duplicate, or where that label was a value.
        """
        elements = operation.step.observation.all_elements
        label = normalize_text(expected.label)
        if operation.element is None or normalize_text(operation.label) != label:
            return elements
        is_value = bool(list_words(label) & self._old_words & self._reference_task.value_words)
        new_value_words = self._new_words & self._task.value_words if is_value else set()
        return [e for e in elements if normalize_text(e.name) == label or list_words(e.name) & new_value_words]

    def find_counterpart(self, expected: Operation, operation: Operation) -> Element | None:
        """Return the element on the page of `operation` that corresponds best to that of `expected`, or None."""
        candidates = [operation.element] if operation.element else []  # it wins a tie
        candidates += self._list_rivals(expected, operation)
        scores = [self._score_element(element, operation, expected) for element in candidates]
        best_score = max(scores, default=0)
        if best_score < MIN_SIMILARITY:
            return None
        return next(e for e, score in zip(candidates, scores, strict=True) if score >= best_score - TIE_TOLERANCE)

    def has_same_target(self, operation: Operation, expected: Operation) -> bool:
        """Return whether `operation` is the same kind of action as `expected`, on the corresponding element."""
        if operation.kind != expected.kind:
            return False
        if operation.element is None or expected.element is None:
            return operation.kind != "press" or operation.value == expected.value
        return self.find_counterpart(expected, operation) == operation.element

    def is_requested(self, operation: Operation, needs_whole_label: bool) -> bool:
        """Return whether this run's task states the option that `operation` chooses, or its field's label.

        Unless `needs_whole_label`, one word of the label is enough.
        """
        label_words = list_words(operation.label)
        has_label = label_words <= self._task.words if needs_whole_label else bool(label_words & self._task.words)
        return has_label or (operation.kind == "select" and self.has_stated_value(operation))

    def has_stated_value(self, operation: Operation) -> bool:
        """Return whether this run's task states the value of `operation`."""
        return self._task.states_value(operation.value)

    def is_optional(self, expected: Operation) -> bool:
        """Return whether the verified run's own task may be the only one to ask for `expected`.

        That holds for a field that only that task names, and for a checkbox, which a task may name to clear it.
        """
        label_words = list_words(expected.label)
        if self.is_same_task or expected.element is None:
            return False
        if expected.element.role in TOGGLE_ROLES:
            return bool(label_words & self._reference_task.words)
        return expected.kind == "select" and bool(label_words) and label_words <= self._old_words

    def is_left_unset(self, expected: Operation, operation: Operation) -> bool:
        """Return whether the field that `expected` sets lacks a corresponding value on the page of `operation`."""
        element = self.find_counterpart(expected, operation)
        if element is None or expected.element is None:
            return False
        if element.role in TOGGLE_ROLES:
            return ("checked" in element.state) == ("checked" in expected.element.state)
        if expected.kind == "type" and element.value == expected.element.value:
            return not self._task.states_value(element.value)
        return element.value != expected.value and not self._task.states_value(element.value)

    def explain_value_difference(self, operation: Operation, expected: Operation) -> str | None:
        """Return why the value of `operation` does not correspond to that of `expected`, or None if it does."""
        value = operation.value
        if expected.kind not in FIELD_KINDS:
            return None
        is_equal = normalize_text(value) == normalize_text(expected.value)
        if self.is_same_task:
            return None if is_equal else f"That run enters another value than {quote_text(value)}."
        if self._reference_task.states_value(expected.value):
            if operation.element and expected.element and operation.element.value == value:
                return "That run changes the field, and this step enters what the field already has."
            return self._explain_stated_difference(value, expected.value)
        if is_equal:
            return None
        if list_words(expected.value) & self._old_words:
            has_new_value = bool(list_words(value) & self._new_words)
            return (
                None if has_new_value else f"That run's value has a part of its task, and {quote_text(value)} has none."
            )
        if any(claim.kind == "observed" for claim in expected.step.claims):
            is_observed = any(claim.kind == "observed" for claim in operation.step.claims)
            return None if is_observed else f"That run's value is copied from a page, and {quote_text(value)} is not."
        return None if self._task.states_value(value) else f"That run enters another value than {quote_text(value)}."

    def _explain_stated_difference(self, value: str, expected_value: str) -> str | None:
        if not self._task.states_value(value):
            return f"That run's value is from its task, and {quote_text(value)} is not in this task."
        literal = self._task.find_truncated_literal(value)
        if literal and not self._reference_task.find_truncated_literal(expected_value):
            return f"That run enters a whole value of its task, and this is only a part of {quote_text(literal)}."
        return None
