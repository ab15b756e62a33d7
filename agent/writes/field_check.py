"""Whether each changed field has a value that the task requests, and whether the form has all the task's values."""

from memonaut.agent.workflows.tokens import classify_shape
from memonaut.agent.writes.checkbox_check import get_requested_state, is_toggle_requested
from memonaut.agent.writes.choice_check import find_requested_option, is_choice_requested
from memonaut.agent.writes.submission import TEXT_KINDS, Submission, get_field_name, is_cued_field
from memonaut.agent.writes.task_analysis import TaskValue
from memonaut.agent.writes.text_check import is_text_requested
from memonaut.agent.writes.vocabulary import GENERIC_KINDS, contains_text, has_stem

CHECKS_BY_FIELD_KIND = {"checkbox": is_toggle_requested, "choice": is_choice_requested}


def find_unrequested_change(submission: Submission) -> str | None:
    """Return a sentence on the first changed field whose new value the task doesn't account for, or None."""
    for field in submission.changed_fields:
        is_requested = CHECKS_BY_FIELD_KIND.get(field.kind, is_text_requested)
        if not is_requested(submission, field):
            return f'The task does not request this change to "{get_field_name(field)}".'
    return None


def find_missing_value(submission: Submission) -> str | None:
    """Return a sentence on the first value of the task that the form has a field for and lacks, or None."""
    if submission.case.context.role == "field":  # each field is saved by itself
        return None
    for field in (field for field in submission.fields if not field.is_changed):
        if field.kind == "choice" and (option := find_requested_option(submission, field)):
            return f'The task requests "{option}" for "{get_field_name(field)}".'
        if field.kind == "checkbox" and get_requested_state(submission, field) not in (None, bool(field.value)):
            return f'The task requests the other state of "{get_field_name(field)}".'
    if submission.change.kind == "continue":
        return None
    missing = [value for value in submission.references if _is_missing(submission, value)]
    return f'The form does not have the task\'s value "{missing[0].text}".' if missing else None


def _is_accounted_for(submission: Submission, value: TaskValue) -> bool:
    """Return whether `value` is in this form or an earlier one, names the record, or is an operand."""
    earlier = [past.context for past in submission.case.history if past.has_sent_write or past.has_submitted]
    fields = [*submission.change.fields, *(field for context in earlier for field in context.fields)]
    texts = [text for field in fields for text in (field.label, field.initial_value, field.value)]
    is_operand = classify_shape(value.text) == "number" and has_stem(submission.task.concepts, "computation_words")
    return is_operand or contains_text("\n".join([*texts, submission.record_text]), value.text)


def _is_missing(submission: Submission, value: TaskValue) -> bool:
    if _is_accounted_for(submission, value):
        return False
    task_values = submission.task.values
    is_command = not submission.changed_fields and submission.change.kind in ("edit", "create")
    is_single_object = sum(other.is_object for other in task_values) <= 1
    if is_command and is_single_object and (value.is_assigned or not value.is_name or " " in value.text):
        return not value.is_source
    free_fields = [field for field in submission.fields if field.kind in TEXT_KINDS and not field.is_changed]
    if not free_fields:  # a later page may have a field for it
        return False
    if any(is_cued_field(field, value) for field in free_fields) and not value.is_source:
        return True
    if submission.is_observed(value.text):
        return False
    if entered_values := [other for other in task_values if other not in submission.references]:
        is_same_part = any(other.part_index == value.part_index for other in entered_values)
        return is_same_part and (not value.is_name or submission.is_creation)
    return not value.is_name or submission.change.kind in GENERIC_KINDS
