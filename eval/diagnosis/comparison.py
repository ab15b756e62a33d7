"""Where an episode departs from a verified run of the same task, or of a sibling task with other values."""

from collections.abc import Iterator
from dataclasses import replace

from memonaut.agent.workflows.substitution import normalize_text
from memonaut.envs.actions import FINAL_KINDS
from memonaut.eval.diagnosis.correspondence import Correspondence, Operation, list_operations
from memonaut.eval.diagnosis.findings import DECISIVE, MODERATE, WEAK, Cause, Finding
from memonaut.eval.diagnosis.task_text import quote_text
from memonaut.memory.episodes import Episode


class _Alignment:
    """Follows the verified run's operations. The fields of one form can be filled in any order."""

    def __init__(self, episode: Episode, reference: Episode) -> None:
        self._operations = list_operations(episode)
        self._pending = [operation for operation in list_operations(reference) if not operation.step.error]
        self._reference_fields = [operation for operation in self._pending if operation.sets_field]
        self._correspondence = Correspondence(episode, reference)
        self._previous_expected: Operation | None = None

    def list_differences(self) -> Iterator[Finding]:
        resume_index = 0
        for index, operation in enumerate(self._operations):
            if index < resume_index or not self._pending:
                continue
            pending = list(self._pending)
            compare = self._compare_field if operation.sets_field else self._compare_transition
            findings = list(compare(operation))
            is_other_route = any(finding.cause == "wrong_target" for finding in findings)
            if is_other_route and (return_index := self._find_return(index, pending[0])):
                reason = (
                    f"A detour starts here. The run returns at step {self._operations[return_index].step_index + 1}."
                )
                findings = [_create_finding(operation, pending[0], "wrong_target", reason, WEAK)]
                self._pending = pending
                resume_index = return_index
            yield from findings

    def _find_return(self, detour_index: int, expected: Operation) -> int | None:
        """Return the index of a later operation that is `expected` after all, if nothing was changed until then."""
        for index in range(detour_index + 1, len(self._operations)):
            previous = self._operations[index - 1]
            if any(write.was_sent for write in previous.step.writes):
                return None
            is_expected = expected.element and self._correspondence.has_same_target(self._operations[index], expected)
            if is_expected:
                is_same_page = previous.step.observation.url == self._operations[index].step.observation.url
                return None if previous.sets_field and is_same_page else index  # the field may still be submitted
        return None

    def _list_pending_fields(self) -> list[Operation]:
        end = next((index for index, other in enumerate(self._pending) if not other.sets_field), len(self._pending))
        return self._pending[:end]

    def _compare_field(self, operation: Operation) -> Iterator[Finding]:
        fields = self._list_pending_fields()
        expected = next((field for field in fields if self._correspondence.has_same_target(operation, field)), None)
        if expected is None:
            if self._is_repeated_field(operation):
                return
            is_other_choice = operation.is_radio and any(field.is_radio for field in fields)
            reason = "The verified run does not set this field."
            if not self._correspondence.is_requested(operation, is_other_choice):
                yield _create_finding(operation, self._pending[0], "wrong_target", reason, DECISIVE)
            return
        if not operation.step.error:
            self._pending.remove(expected)
        if difference := self._correspondence.explain_value_difference(operation, expected):
            yield _create_finding(operation, expected, "wrong_value", difference, DECISIVE)

    def _is_repeated_field(self, operation: Operation) -> bool:
        """Return whether `operation` enters a value of its task in a field that the verified run uses elsewhere."""
        uses_field = any(self._correspondence.has_same_target(operation, other) for other in self._reference_fields)
        return uses_field and self._correspondence.has_stated_value(operation)

    def _compare_transition(self, operation: Operation) -> Iterator[Finding]:
        """Compare an operation that is not a field's: it leaves the form or the page, or ends the episode."""
        fields = self._list_pending_fields()
        unset_fields = [field for field in fields if self._correspondence.is_left_unset(field, operation)]
        remaining = self._pending[len(fields) :]
        if remaining and self._correspondence.has_same_target(operation, remaining[0]):
            yield from self._compare_matched(operation, remaining[0], unset_fields)
            if not operation.step.error:
                self._previous_expected = remaining[0]
                self._pending = remaining[1:]
            return
        expected = [*unset_fields, *remaining, *fields][0]
        if operation.kind in FINAL_KINDS:
            if expected.kind in FINAL_KINDS:
                ending = "gives up" if expected.kind == "give_up" else "answers"
                cause: Cause = "gave_up" if operation.kind == "give_up" else "wrong_answer"
                yield _create_finding(operation, expected, cause, f"The verified run {ending} here.", DECISIVE)
            else:
                yield _create_finding(operation, expected, "early_stop", "The verified run continues here.", DECISIVE)
            return
        if self._previous_expected and self._correspondence.has_same_target(operation, self._previous_expected):
            yield _create_finding(operation, expected, "wrong_target", "The verified run does this only once.", WEAK)
            return
        yield from self._compare_unmatched(operation, expected, remaining)

    def _compare_matched(
        self, operation: Operation, expected: Operation, unset_fields: list[Operation]
    ) -> Iterator[Finding]:
        if unset_fields:
            field = min(unset_fields, key=self._correspondence.is_optional)
            element = self._correspondence.find_counterpart(field, operation)
            field_name = quote_text(element.name) if element and element.name else "a field"
            reason = f"The verified run sets {field_name} before this step."
            weight = MODERATE if self._correspondence.is_optional(field) else DECISIVE
            yield _create_finding(operation, field, "missing_value", reason, weight)
        elif operation.kind == "answer" and normalize_text(operation.value) != normalize_text(expected.value):
            reason = "The answer is not the verified run's."
            if not self._correspondence.is_same_task:
                reason = "The verified run reads its answer at this point too, so the wrong value may have been read."
            weight = DECISIVE if self._correspondence.is_same_task else MODERATE
            yield _create_finding(operation, expected, "wrong_answer", reason, weight)

    def _compare_unmatched(
        self, operation: Operation, expected: Operation, remaining: list[Operation]
    ) -> Iterator[Finding]:
        counterpart = self._correspondence.find_counterpart(expected, operation)
        for index, later in enumerate(remaining):
            if not later.sets_field and self._correspondence.has_same_target(operation, later):
                self._pending = remaining[index + 1 :]
                reason = "The verified run takes other steps before this one."
                yield _create_finding(operation, expected, "wrong_target", reason, DECISIVE if counterpart else WEAK)
                return
        reason = "The verified run does something else here."
        if counterpart and counterpart.name:
            context = f" at {quote_text(counterpart.context)}" if counterpart.context else ""
            reason = f"The verified run's step corresponds to {quote_text(counterpart.name)}{context} on this page."
        is_certain = counterpart is not None or expected.element is None or self._correspondence.is_same_task
        if not is_certain and remaining and operation.kind == remaining[0].kind:  # its label may depend on the data
            self._pending = remaining[1:]
        yield _create_finding(operation, expected, "wrong_target", reason, DECISIVE if is_certain else MODERATE)


def _create_finding(operation: Operation, expected: Operation, cause: Cause, reason: str, weight: float) -> Finding:
    return Finding(operation.step_index, cause, reason, weight, expected.step_index)


def find_differences(episode: Episode, reference: Episode) -> Iterator[Finding]:
    """Yield the differences of `episode` from the verified `reference`, up to and including the first certain one.

    What follows that one is its consequence, and is left out.
    """
    for finding in _Alignment(episode, reference).list_differences():
        if finding.weight < DECISIVE:
            yield finding
            continue
        yield replace(finding, reason=f"First difference from the verified run. {finding.reason}")
        return
