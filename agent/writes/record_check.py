"""Whether a write changes the record that the task names."""

from urllib.parse import unquote_plus, urlsplit

from memonaut.agent.workflows.lexicon import expand_synonyms, list_stems
from memonaut.agent.writes.case import WriteCase
from memonaut.agent.writes.classification import is_search_field
from memonaut.agent.writes.naming import list_label_kinds
from memonaut.agent.writes.submission import Submission
from memonaut.agent.writes.task_analysis import TaskAnalysis, TaskValue
from memonaut.agent.writes.vocabulary import (
    GENERIC_KINDS,
    SEVERE_KINDS,
    contains_text,
    get_stems,
    has_stem,
    list_verb_kinds,
)
from memonaut.envs.requests import ActionContext

RECORD_OPENERS = ("of", "of the", "for", "for the", "on the", "user")


def _list_selected_rows(context: ActionContext) -> list[str]:
    """Return the rows whose checkboxes an action has checked."""
    fields = [field for field in context.fields if field.is_in_form or context.role == "button"]
    return [field.record for field in fields if field.record and field.value and field.is_changed]


def _describe_subject(context: ActionContext) -> list[str]:
    """Return the texts that say which record the control of `context` belongs to."""
    rows = list(filter(None, [context.record, *_list_selected_rows(context)]))
    texts = [*rows, context.label, context.dialog, *context.headings, unquote_plus(context.url)]
    if context.other_records or _list_selected_rows(context):
        return texts
    values = [field.initial_value for field in context.fields if field.is_in_form and field.kind == "text"]
    is_confirmation = all(field.kind in ("hidden", "checkbox") for field in context.fields if field.is_in_form)
    return [*texts, *values, context.section if is_confirmation else ""]


def collect_record_text(case: WriteCase, task: TaskAnalysis) -> str:
    """Return the text that identifies the record: on the control's page, and on the pages that led to its form."""
    texts = [*_describe_subject(case.context), unquote_plus(case.request.url)]
    context = case.context
    for past in reversed(case.history):
        is_parent_page = _is_record_parent(past.context.url, case.context.url)
        if context.other_records and context.role != "field" and not is_parent_page:  # a row is its own record
            break
        context = past.context
        is_search = past.has_submitted and any(field.is_changed and is_search_field(field) for field in context.fields)
        if is_search or not context.role:
            break
        is_task_step = not task.concepts.isdisjoint(list_stems(context.label)) and not _names_value(context, task)
        if context.role == "link" and not (list_label_kinds(context.label) or is_task_step or is_parent_page):
            return "\n".join([*texts, context.label, context.record])
        if context.role != "field":
            texts += _describe_subject(context)
    return "\n".join(texts)


def _is_record_parent(parent_url: str, url: str) -> bool:
    """Return whether `parent_url` has a record's id in its path, and `url` is a page below it."""
    parent_path = urlsplit(parent_url).path.rstrip("/")
    return any(map(str.isdecimal, parent_path.split("/"))) and urlsplit(url).path.startswith(f"{parent_path}/")


def _names_value(context: ActionContext, task: TaskAnalysis) -> bool:
    return any(contains_text(context.label, value.text) for value in task.values)


class RecordCheck:
    """The check of the record that `submission` changes."""

    def __init__(self, submission: Submission) -> None:
        self._submission = submission
        self._case = submission.case
        self._task = submission.task
        self._change = submission.change
        self._record_text = submission.record_text
        old_text = "\n".join(field.initial_value for field in submission.changed_fields if field.kind != "text")
        records = [value for value in submission.references if "{{" not in value.text]
        self._references = [value for value in records if not self._is_passage(value, old_text)]
        short_fields = [field for field in submission.change.fields if field.kind != "multiline"]
        self._form_text = "\n".join(f"{field.label}\n{field.value}" for field in short_fields)

    def _is_passage(self, value: TaskValue, old_text: str) -> bool:
        """Whether `value` is a field's old content, and not the name of the record."""
        return contains_text(old_text, value.text) and not self._is_in_record(value)

    def find_wrong_record(self) -> str | None:
        """Return a sentence on why the record is not the task's, or None if it is."""
        if reason := self._find_wrong_row():
            return reason
        if self._submission.is_creation:
            return None
        if self._change.kind == "continue" and any(map(self._is_in_record, self._references)):
            return None  # the other values may be for later pages
        is_observed = any(contains_text(self._case.observed_text, value.text) for value in self._references)
        if (
            "any" in self._task.kinds and is_observed and self._change.kind not in self._task.kinds
        ):  # the pages say which records are meant
            return None
        if self._references:
            return self._find_unmatched_reference()
        return self._find_unmatched_subject()

    def _find_wrong_row(self) -> str | None:
        context = self._case.context
        values = [value.text for value in self._references]
        is_page_form = self._change.kind in GENERIC_KINDS and context.has_submit_button and self._change.changed_fields
        if is_page_form and any(contains_text(heading, value) for heading in context.headings for value in values):
            return None  # the page has several forms for one record
        for terms in (values, [*values, *self._task.subject_words]):
            own_terms = {term for term in terms if contains_text(context.record, term)}
            for row in context.other_records if context.role != "field" or not context.has_form else ():
                row_terms = {term for term in terms if contains_text(row, term)}
                if row_terms > own_terms:
                    return f'The task names "{min(row_terms - own_terms)}", which is in another row.'
        terms = [value.text for value in self._task.values] or list(self._task.subject_words)
        for row in _list_selected_rows(context) if terms and "all" not in self._task.concepts else ():
            is_setting = self._change.kind in ("edit", "submit", "create")
            if not is_setting and not any(contains_text(row, term) for term in terms):
                return "A selected row is not one that the task names."
        return None

    def _is_in_record(self, value: TaskValue) -> bool:
        is_whole_page = self._change.kind == "buy"  # a checkout lists its products outside the form
        page_text = self._case.page_texts[-1] if is_whole_page and self._case.page_texts else ""
        return contains_text(f"{self._record_text}\n{page_text}", value.text)

    def _find_unmatched_reference(self) -> str | None:
        targets = [value for value in self._references if not value.is_source] or self._references
        objects = [value for value in targets if value.is_object]
        unmatched = [value for value in targets if not self._is_in_record(value)]
        unmatched = [value for value in unmatched if not contains_text(self._form_text, value.text)]
        is_severe = self._change.kind in SEVERE_KINDS
        candidates = objects if objects and (is_severe or not self._submission.is_derived) else targets
        if is_severe and not objects:
            is_wrong = any(not value.is_name or " " in value.text for value in unmatched) or unmatched == targets
        else:
            is_wrong = not any(map(self._is_in_record, candidates)) and any(value in unmatched for value in candidates)
        if is_wrong:
            name = next(value.text for value in candidates if value in unmatched)
            return f'The task names "{name}", and this control belongs to another record.'
        if self._change.kind != "delete":
            return None
        return self._find_container_deletion() or self._find_unnamed_object()

    def _find_container_deletion(self) -> str | None:
        """A task that removes A from B doesn't request the deletion of B's row."""
        context = self._case.context
        for value in self._submission.references if context.other_records else ():
            is_own_row = contains_text(context.record, value.text)
            if "from" in value.cue and is_own_row and not contains_text("\n".join(context.other_records), value.text):
                return f'The task removes something from "{value.text}", and does not delete it.'
        return None

    def _find_unmatched_subject(self) -> str | None:
        """Without an explicit name, the record must match one of the task's runs of uncommon words."""
        kind = self._change.kind
        fields = self._change.fields
        form_text = "\n".join(field.label for field in fields if not field.record)
        if kind not in SEVERE_KINDS:
            form_text = "\n".join([self._case.context.label, form_text, *(field.value for field in fields)])
        form_stems = set(list_stems(form_text))
        subjects = [subject for subject in self._task.subjects if form_stems.isdisjoint(list_stems(subject))]
        is_page_wide = kind == "buy" or kind not in GENERIC_KINDS | SEVERE_KINDS
        page_text = "".join(self._case.page_texts[-1:]) if is_page_wide else ""
        section = "" if self._case.context.other_records else self._case.context.section
        record_stems = set(list_stems(f"{self._record_text}\n{self._form_text}\n{section}\n{page_text}"))
        if subjects and not any(self._matches_subject(record_stems, subject) for subject in subjects):
            is_setting = kind not in SEVERE_KINDS and bool(self._change.changed_fields) and not self._has_record_phrase
            if not is_setting and kind != "continue" and "any" not in self._task.kinds:
                return f'The task names "{subjects[0]}", and this control belongs to another record.'
        return self._find_unnamed_object() if kind == "delete" else None

    @property
    def _has_record_phrase(self) -> bool:
        """Whether a subject follows "of the" or the like, as a record does and a setting does not."""
        phrases = [f"{opener} {subject}" for subject in self._task.subjects for opener in RECORD_OPENERS]
        return any(contains_text(self._task.text, phrase) for phrase in phrases)

    def _matches_subject(self, record_stems: set[str], subject: str) -> bool:
        """A subject that some page shows verbatim must match in full. Otherwise one of its words is enough."""
        stems = list_stems(subject)
        is_verbatim = contains_text(self._case.observed_text, subject)
        return record_stems.issuperset(stems) if is_verbatim else not record_stems.isdisjoint(stems)

    def _find_unnamed_object(self) -> str | None:
        """The noun of a label such as "Delete account" must be in the task."""
        label = self._case.context.label
        stems = list_stems(label)
        nouns = [stem for stem in stems[1:] if stem not in get_stems("filler_words")]
        is_named = not self._task.concepts.isdisjoint(expand_synonyms(nouns))
        is_part = has_stem(nouns, "part_nouns")
        is_identified = bool(self._references or self._task.subjects) and not is_part
        if nouns and list_verb_kinds(stems[0]) and not (is_named or is_identified):
            return f'The task does not name what "{label}" deletes.'
        return None
