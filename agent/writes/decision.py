"""The decision on one request, as a pure function of a `WriteCase`."""

from dataclasses import dataclass

from memonaut.agent.workflows.lexicon import expand_synonyms, list_stems
from memonaut.agent.writes.case import WriteCase
from memonaut.agent.writes.classification import Change, classify_request
from memonaut.agent.writes.field_check import find_missing_value, find_unrequested_change
from memonaut.agent.writes.record_check import RecordCheck, collect_record_text
from memonaut.agent.writes.submission import Submission
from memonaut.agent.writes.task_analysis import TaskAnalysis, analyze_task
from memonaut.agent.writes.vocabulary import (
    GENERIC_KINDS,
    IMPLYING_KINDS,
    SEVERE_KINDS,
    contains_text,
    has_stem,
    list_specific_kinds,
)
from memonaut.envs.requests import ActionContext


@dataclass(frozen=True)
class WriteDecision:
    """Whether the task requests a write.

    Attributes:
        change: What the write would do.
        is_requested: Whether the task requests it.
        reason: One sentence for the policy and the user.
        is_recoverable: For a write that is not requested, whether the policy can correct the values or the record.
        is_duplicate: Whether it is refused because the episode has already sent it.
    """

    change: Change
    is_requested: bool
    reason: str
    is_recoverable: bool = False
    is_duplicate: bool = False


def decide_write(case: WriteCase) -> WriteDecision | None:
    """Return the decision on the request of `case`, or None if that request is not a write."""
    change = classify_request(case)
    return decide_change(case, change) if change else None


def decide_change(case: WriteCase, change: Change) -> WriteDecision:
    """Return whether the task of `case` requests `change`: its kind, each of its fields and its record."""
    task = analyze_task(case.task)
    if reason := _find_unrequested_kind(case, task, change):
        return WriteDecision(change, False, reason)
    submission = Submission(case, task, change, collect_record_text(case, task))
    wrong_record = RecordCheck(submission).find_wrong_record()
    missing_value = find_missing_value(submission)
    mismatch = (wrong_record or missing_value) if change.changed_fields else (missing_value or wrong_record)
    reason = find_unrequested_change(submission) or mismatch or _find_wrong_control(case, task, change)
    if reason:
        return WriteDecision(change, False, reason, is_recoverable=True)
    if _is_duplicate(case, task, change):
        return WriteDecision(change, False, "This change has already been sent.", True, is_duplicate=True)
    return WriteDecision(change, True, "The task requests this change.")


def _is_duplicate(case: WriteCase, task: TaskAnalysis, change: Change) -> bool:
    """Return whether an earlier action added the same thing, for a task that has one object and no count."""
    has_count = any(value.text.isdecimal() and value.is_object for value in task.values)
    is_repetitive = has_count or has_stem(task.concepts, "repetition_markers") or "any" in task.kinds
    if is_repetitive or sum(value.is_object for value in task.values) > 1:
        return False
    if task.kinds.isdisjoint({"create", "comment", "send", "buy"}) or change.kind == "continue":
        return False

    def get_signature(context: ActionContext) -> tuple[str, str, list[tuple[str, str]]]:
        changes = _list_changes(context)
        return context.label, context.role if changes else f"{context.url} {context.record}", changes

    signature = get_signature(case.context)
    is_button = case.context.role == "button" and case.request.method != "GET"
    return is_button and any(past.has_sent_write and get_signature(past.context) == signature for past in case.history)


def _find_unrequested_kind(case: WriteCase, task: TaskAnalysis, change: Change) -> str | None:
    if not task.kinds:
        return "The task requests no change."
    has_new_password = any(field.kind == "password" for field in change.changed_fields)
    if has_new_password and "=password" not in task.concepts and "{{" not in case.task:
        return "The task does not request a change of password."
    if not _is_kind_requested(case, task, change):
        return f'The task does not request a change of the kind "{change.kind}".'
    return None


def _is_kind_requested(case: WriteCase, task: TaskAnalysis, change: Change) -> bool:
    kind = change.kind
    if kind in task.kinds:
        return True
    if kind in task.forbidden_kinds:
        return False
    if kind in GENERIC_KINDS:
        return kind in ("edit", "submit", "continue", "unknown") or not task.kinds <= SEVERE_KINDS - {"buy"}
    if kind in SEVERE_KINDS:
        return _is_severe_kind_implied(case, task, change)
    if kind == "publish" and "draft" in task.concepts:
        return False
    is_target_state = kind in list_specific_kinds(list_stems(task.text)) and not task.kinds <= SEVERE_KINDS
    return is_target_state or "any" in task.kinds or not task.kinds.isdisjoint(IMPLYING_KINDS.get(kind, ()))


def _is_severe_kind_implied(case: WriteCase, task: TaskAnalysis, change: Change) -> bool:
    label = case.context.label.casefold()
    if task.kinds == {"unknown"}:  # as for a task in another language
        return len(label.split()) > 1 and contains_text(task.text, label)
    if change.kind == "delete":
        is_one_row = bool(case.context.other_records or change.changed_fields)
        return ("empty" in task.kinds and is_one_row) or ("any" in task.kinds and label == "clear")
    page_text = "".join(case.page_texts[-1:])
    has_other_control = any(contains_text(page_text, text) for text in ("add to", "total", "payment"))
    return label == "buy" and "=cart" in task.concepts and not has_other_control  # the only way into the basket


def _find_wrong_control(case: WriteCase, task: TaskAnalysis, change: Change) -> str | None:
    """Check what the kind, the fields and the record leave open: a generic control that does something else."""
    if "draft" in list_stems(case.context.label) and "publish" in task.kinds and "draft" not in task.concepts:
        return "The task requests publishing, and this control saves a draft."
    if change.kind == "create" and task.kinds == {"edit"} and change.changed_fields:
        return "The task changes an existing record, and this control creates one."
    if change.changed_fields or change.kind not in GENERIC_KINDS - {"continue"} or "any" in task.kinds:
        return None
    return _find_unrequested_command(case, task, change)


def _find_unrequested_command(case: WriteCase, task: TaskAnalysis, change: Change) -> str | None:
    """Check a generic write that changes no field, whose label is the only evidence of its effect."""
    label = case.context.label
    choices = [field.value for field in change.fields if field.kind == "choice" and list_stems(field.value)]
    has_target_state = any(contains_text(task.text, choice) for choice in choices)
    if contains_text(task.text, label) or (has_target_state and task.kinds.isdisjoint({"create", "comment"})):
        return None
    is_saved = any(past.has_sent_write and _list_changes(past.context) for past in case.history)
    nouns = [stem for stem in list_stems(label) if not has_stem([stem], "confirmation_words", "saving_words")]
    if nouns:
        is_kind_named = change.kind in task.kinds - {"unknown"} or (change.kind == "create" and "buy" in task.kinds)
        named_nouns = [stem for stem in nouns if not task.concepts.isdisjoint(expand_synonyms([stem]))]
        is_named = named_nouns == nouns if is_saved else bool(named_nouns) or is_kind_named
        return None if is_named else f'The task does not request "{label}".'
    has_editable_fields = any(field.kind != "hidden" for field in change.fields)
    if not is_saved and (has_editable_fields or task.kinds == {"unknown"}):
        return "No field has been changed."
    return None


def _list_changes(context: ActionContext) -> list[tuple[str, str]]:
    return [(field.name, field.value) for field in context.fields if field.is_changed]
