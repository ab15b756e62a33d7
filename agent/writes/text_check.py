"""Whether the task requests the new text of a field."""

from difflib import SequenceMatcher

from memonaut.agent.workflows.lexicon import is_instruction_word, list_stems, stem_word
from memonaut.agent.workflows.tokens import classify_shape
from memonaut.agent.writes.submission import TEXT_KINDS, Submission, is_cued_field
from memonaut.agent.writes.vocabulary import GENERIC_KINDS, contains_text, has_stem, normalize_text
from memonaut.envs.requests import FormField

MIN_COMPOSED_WORDS = 3
MAX_DIFF_WORDS = 2000  # a longer changed part counts as one replacement
ADDING_KINDS = frozenset({"create", "comment", "send", "upload", "subscribe", "buy"})  # never overwrite a text
COMPOSING_KINDS = frozenset({"comment", "create", "send", "edit"})


def is_text_requested(submission: Submission, field: FormField) -> bool:
    """Return whether the task accounts for what the changed text, password or file `field` gains and loses."""
    if field.kind == "file":
        return "upload" in submission.task.kinds or submission.is_given_text(field.value)
    if field.kind == "password":
        return submission.is_given_text(field.value)
    removals, insertions = _diff_words(field.initial_value, field.value)
    if (removals and not _may_remove(submission, field, removals)) or _is_misplaced(submission, field):
        return False
    if submission.is_given_text(field.value):
        return not _is_fragment(submission, field.value)
    if not insertions:
        is_clearing = submission.is_named_field(field) and not submission.task.kinds <= {"edit", "create"}
        return is_clearing or all(map(submission.is_given_text, removals))
    parts = [part for insertion in insertions for part in insertion.split(",") if part.strip()]
    if all(map(submission.is_given_text, parts)):
        return not _is_fragment(submission, " ".join(insertions))
    return _is_derivable(submission, field, " ".join(insertions))


def _diff_words(old_text: str, new_text: str) -> tuple[list[str], list[str]]:
    """Return the runs of words that the change removes, and those that it inserts."""
    old_words = old_text.replace(",", ", ").split()
    new_words = new_text.replace(",", ", ").split()
    old_keys = [word.rstrip(",") for word in old_words]
    new_keys = [word.rstrip(",") for word in new_words]
    start = _count_common_prefix(old_keys, new_keys)
    suffix_length = _count_common_prefix(old_keys[start:][::-1], new_keys[start:][::-1])
    old_span = slice(start, len(old_words) - suffix_length)
    new_span = slice(start, len(new_words) - suffix_length)
    old_words = old_words[old_span]
    new_words = new_words[new_span]
    if max(len(old_words), len(new_words)) > MAX_DIFF_WORDS:
        removals = [old_words]
        insertions = [new_words]
    else:
        opcodes = SequenceMatcher(None, old_keys[old_span], new_keys[new_span]).get_opcodes()
        removals = [old_words[first:end] for tag, first, end, _, _ in opcodes if tag != "equal"]
        insertions = [new_words[first:end] for tag, _, _, first, end in opcodes if tag != "equal"]
    return [" ".join(run) for run in removals if run], [" ".join(run) for run in insertions if run]


def _count_common_prefix(first: list[str], second: list[str]) -> int:
    mismatches = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(mismatches, min(len(first), len(second)))


def _may_remove(submission: Submission, field: FormField, removals: list[str]) -> bool:
    """Return whether the task allows `field` to lose the text `removals`."""
    task = submission.task
    is_named_default = field.kind == "text" and submission.is_named_field(field) and not submission.has_existing_record
    if submission.change.kind == "create" or is_named_default or all(map(submission.is_given_text, removals)):
        return True
    is_creation = "create" in task.kinds and task.kinds <= ADDING_KINDS | {"publish"}
    if task.kinds <= ADDING_KINDS or is_creation:
        return False
    if field.kind == "text":
        return True
    is_extension = not task.concepts.isdisjoint({"append", "prepend"}) and "=replace" not in task.concepts
    page_text = "\n".join([*submission.case.context.headings, submission.case.context.url])
    quotations = [value.text for value in submission.references if not (value.is_name or value.is_source)]
    passages = [text for text in quotations if not contains_text(page_text, text)]
    has_passage = any(contains_text(field.initial_value, text) for text in passages)
    return not (is_extension or has_passage)  # a task that quotes a passage replaces only that


def _is_fragment(submission: Submission, text: str) -> bool:
    """Return whether `text` is only part of a task's value, a word of the instruction, or a record's name."""
    task = submission.task
    if text in submission.case.stated_values:
        return False
    if contained := [value for value in task.values if contains_text(text, value.text)]:
        is_value = normalize_text(text) == normalize_text(contained[0].text)
        is_heading = any(contains_text(heading, text) for heading in submission.case.context.headings)
        is_own_name = is_heading and not submission.references and not submission.is_creation
        return is_value and is_own_name and submission.change.kind in GENERIC_KINDS
    is_label = any(normalize_text(text) == normalize_text(field.label) for field in submission.fields)
    if is_label or is_instruction_word(text):
        return True
    wholes = [value for value in task.values if contains_text(value.text, text)]
    unquoted_text = task.text
    for value in task.values:
        unquoted_text = unquoted_text.replace(value.text, " ")
    values = [field.value for field in submission.changed_fields]
    unentered = [whole for whole in wholes if not any(contains_text(value, whole.text) for value in values)]
    is_split = any(whole not in submission.references for whole in unentered)  # a name may fill two fields
    return bool(wholes) and not (is_split or contains_text(unquoted_text, text))


def _is_derivable(submission: Submission, field: FormField, text: str) -> bool:
    """Return whether the task leaves the new `text` of `field` to be looked up, computed or composed."""
    task = submission.task
    is_named = submission.is_named_field(field)
    is_unanswered = field.is_required and not field.initial_value
    is_body = field.kind != "text" and not task.kinds.isdisjoint(COMPOSING_KINDS)
    is_only_change = len(submission.changed_fields) == 1 and not field.initial_value
    if not (is_named or is_unanswered or is_body or is_only_change):
        return False
    is_asked_by_page = is_unanswered and not is_named and submission.is_multi_page
    if (submission.is_derived or is_asked_by_page) and submission.is_copied(text):
        keeps_shape = classify_shape(field.initial_value) in ("text", classify_shape(field.value))
        return keeps_shape and not is_instruction_word(text)
    if classify_shape(text) in ("number", "date"):
        return has_stem(task.concepts, "computation_words")
    has_task_value = any(contains_text(submission.entered_text, value.text) for value in task.values)
    is_requested = has_stem(map(stem_word, normalize_text(task.text).split()), "composition_words")
    return is_requested and (is_body or not has_task_value) and len(text.split()) >= MIN_COMPOSED_WORDS


def _is_misplaced(submission: Submission, field: FormField) -> bool:
    """Return whether the task doesn't name `field`, and its value belongs in another field."""
    if submission.is_named_field(field) or field.kind == "hidden":
        return False
    others = [other for other in submission.fields if other is not field and other.kind in ("text", "multiline")]
    if any(other is not field and other.value == field.value for other in submission.changed_fields):
        return not has_stem(list_stems(field.label), "repetition_words")
    entered_values = [value for value in submission.task.values if contains_text(field.value, value.text)]
    wholes = [value for value in submission.task.values if contains_text(value.text, field.value)]
    if len(submission.changed_fields) > 1 and _is_unexplained_addition(
        submission, field, bool(entered_values or wholes)
    ):
        return True
    is_edit = submission.task.kinds <= {"edit", "publish"}
    for other in others:
        is_cued = any(is_cued_field(other, value) for value in entered_values)
        stems = set(list_stems(other.label))
        is_named = bool(stems) and submission.list_named_stems(other) == stems
        if not other.is_changed and (is_cued or (is_edit and is_named)):
            return True
    return False


def _is_unexplained_addition(submission: Submission, field: FormField, has_task_value: bool) -> bool:
    """Return whether an unnamed `field` loses a record's text, or is optional and gets a mere word of the task."""
    if field.initial_value and submission.has_existing_record:
        return not contains_text(field.value, field.initial_value)
    is_first = field is next(other for other in submission.fields if other.kind in TEXT_KINDS)
    is_task_word = len(field.value.split()) == 1 and contains_text(submission.task.text, field.value)
    return is_task_word and not (has_task_value or field.is_required or is_first)
