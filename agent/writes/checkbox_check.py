"""Whether the task requests the state of a checkbox."""

import re

from memonaut.agent.workflows.lexicon import OPPOSITES, list_stems, stem_word
from memonaut.agent.writes.submission import Submission
from memonaut.agent.writes.task_analysis import TaskAnalysis
from memonaut.agent.writes.vocabulary import (
    contains_text,
    get_words,
    has_stem,
    list_identifier_stems,
    list_specific_kinds,
)
from memonaut.envs.requests import FormField

MIN_LABEL_OVERLAP = 0.5  # the share of a label's content words that the task must have
MAX_STATE_LABEL_WORDS = 2  # content words of a label such as "Is this page public?"
NEGATED_WORD = re.compile(r"(un|non-?|dis|inact)[a-z]{3,}")
CLAUSE_BOUNDARY = re.compile(r"[,;.]\s|\s(?:and|but|that)\s")
NEGATING_KINDS = frozenset({"delete", "disable", "hide", "cancel", "close", "block"})


def is_toggle_requested(submission: Submission, field: FormField) -> bool:
    """Return whether the task accounts for the new state of the changed checkbox `field`."""
    is_checked = bool(field.value)
    stems = set(list_stems(field.label) or list_identifier_stems(field.name))
    if is_checked and (field.is_required or has_stem(stems, "agreement_words")):
        return True
    if field.record and submission.change.kind not in ("edit", "submit", "create"):
        return True  # it selects a record, which the record check examines
    if (state := get_requested_state(submission, field)) is not None:
        return state == is_checked
    if not is_checked and _is_group_as_requested(submission, field):
        return True
    if not is_checked and not _has_negation(submission.case.task, submission.task):
        return False
    if any(contains_text(field.record, value.text) for value in submission.task.values):
        return True
    named_stems = submission.list_named_stems(field)
    checkboxes = [other for other in submission.fields if other.kind == "checkbox"]
    has_better_match = any(submission.list_named_stems(other) > named_stems for other in checkboxes)
    has_other_verb = bool(list_specific_kinds(stems - named_stems))  # as "Watch this page" has for a task on a page
    is_named = bool(stems) and len(named_stems) >= MIN_LABEL_OVERLAP * len(stems) and not has_other_verb
    return is_named and (named_stems == stems or not has_better_match)


def get_requested_state(submission: Submission, field: FormField) -> bool | None:
    """Return the state of the checkbox `field` if the task has its whole label or its opposite, and otherwise None."""
    concepts = submission.task.concepts
    stems = list_stems(re.sub(r"\(.*?\)", "", field.label))
    opposites = [OPPOSITES[stem] for stem in stems if stem in OPPOSITES and stem not in concepts]
    if len(stems) <= MAX_STATE_LABEL_WORDS and not concepts.isdisjoint(opposites):
        return False
    is_value = any(contains_text(field.label, value.text) for value in submission.task.values)
    is_distinctive = len(stems) > 1 or any(stem in OPPOSITES for stem in stems) or is_value
    for clause in CLAUSE_BOUNDARY.split(submission.case.task) if stems else ():
        words = [word for word in _list_words(clause) if list_stems(word) or word in get_words("negating_words")]
        clause_stems = [stem_word(word) for word in words]
        start = next((index for index in range(len(words)) if clause_stems[index:][: len(stems)] == stems), None)
        if start is None:
            continue
        if (start and words[start - 1] in get_words("negating_words")) or words[start + len(stems) :][:1] == ["off"]:
            return False
        return True if is_distinctive and not _has_negation(clause, submission.task) else None
    return None


def _list_words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.casefold())


def _has_negation(text: str, task: TaskAnalysis) -> bool:
    words = _list_words(text)
    has_word = "only" in words or not get_words("negating_words").isdisjoint(words)
    return has_word or any(map(NEGATED_WORD.match, words)) or not task.kinds.isdisjoint(NEGATING_KINDS)


def _is_group_as_requested(submission: Submission, field: FormField) -> bool:
    """Return whether, of the checkboxes with the name of `field`, exactly those that the task names are checked."""
    if not field.name or (submission.has_existing_record and not contains_text(submission.task.text, "only")):
        return False
    group = [other for other in submission.fields if other.kind == "checkbox" and other.name == field.name]
    is_exact = all(bool(other.value) == submission.is_given_text(other.label) for other in group)
    return is_exact and any(other.value for other in group)
