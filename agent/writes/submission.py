"""A write's fields beside the task: the evidence that the field checks and the record check share."""

from functools import cached_property

from memonaut.agent.workflows.lexicon import expand_synonyms, is_instruction_word, list_stems
from memonaut.agent.workflows.tokens import classify_shape
from memonaut.agent.writes.case import PastAction, WriteCase
from memonaut.agent.writes.classification import Change, is_search_field
from memonaut.agent.writes.naming import is_onward_label
from memonaut.agent.writes.task_analysis import MAX_CUE_WORDS, TaskAnalysis, TaskValue
from memonaut.agent.writes.vocabulary import contains_text, list_identifier_stems, normalize_text
from memonaut.envs.requests import FormField

MAX_DATE_WORDS = 3
MIN_BOILERPLATE_PAGES = 4  # text that is on all of this many pages belongs to the site, not to a record
TEXT_KINDS = ("text", "multiline", "password")
CREATING_KINDS = frozenset({"create", "submit", "send", "upload", "any", "unknown"})


def get_field_name(field: FormField) -> str:
    """Return the name by which a user knows `field`."""
    return field.label.strip(" :*") or field.name or "the field"


def is_cued_field(field: FormField, value: TaskValue) -> bool:
    """Return whether the words just before `value` in the task are the label of `field`."""
    cue_text = " ".join(value.cue[-MAX_CUE_WORDS:])
    return bool(list_stems(field.label)) and contains_text(cue_text, field.label)


class Submission:
    """One write and its task.

    Attributes:
        record_text: The text that identifies the record, from `collect_record_text`.
        fields: The submitted fields, without the search boxes of widgets.
        changed_fields: Those of `fields` that an action has changed.
        entered_text: The new values of all changed fields.
    """

    def __init__(self, case: WriteCase, task: TaskAnalysis, change: Change, record_text: str) -> None:
        self.case = case
        self.task = task
        self.change = change
        self.record_text = record_text
        self.fields = [field for field in change.fields if field.name or not field.is_search]
        self.changed_fields = [field for field in self.fields if field.is_changed]
        self.entered_text = "\n".join(field.value for field in change.changed_fields)
        self._earlier_pages = [past.context for past in case.history if is_onward_label(past.context.label)]

    @cached_property
    def references(self) -> list[TaskValue]:
        """The task's values that no changed field has. They name records, or are missing."""
        labels = [field.label for field in self.changed_fields]
        earlier_values = [field.value for page in self._earlier_pages for field in page.fields if field.is_changed]
        text = "\n".join([self.entered_text, *labels, *earlier_values])

        def is_entered(value: TaskValue) -> bool:
            return contains_text(text, value.text) or all(contains_text(text, word) for word in value.text.split())

        return [value for value in self.task.values if not is_entered(value)]

    @property
    def is_multi_page(self) -> bool:
        """Whether the form is one page of several."""
        return self.change.kind == "continue" or bool(self._earlier_pages)

    @property
    def has_existing_record(self) -> bool:
        """Whether the form shows a record that already exists."""
        is_filled = any(field.kind == "text" and field.is_required and field.initial_value for field in self.fields)
        return self.change.kind != "create" and (is_filled or self.change.kind == "edit")

    @property
    def is_creation(self) -> bool:
        """Whether the write creates a record of its own, whose name or text was entered."""
        task = self.task
        if self.has_existing_record or task.kinds.isdisjoint(CREATING_KINDS):
            return False
        has_text = any(field.kind in TEXT_KINDS and not field.value.isdecimal() for field in self.changed_fields)
        has_task_value = len(self.references) < len(task.values) or not task.values
        has_parent = "comment" in task.kinds and not all(value.is_source for value in self.references)
        return has_text and has_task_value and not has_parent

    @cached_property
    def is_derived(self) -> bool:
        """Whether the task takes a value from a page: it says so, or names more records than the write has."""
        observed = [value for value in self.references if self.is_observed(value.text)]
        if any(value.is_source and value not in observed and not value.is_name for value in self.references):
            return False
        records = [value for value in observed if not value.is_assigned]
        sources = [value for value in records if not contains_text(self.record_text, value.text)]
        options = {normalize_text(option) for field in self.fields for option in field.options}
        has_target = any(value not in sources and normalize_text(value.text) not in options for value in records)
        return self.task.has_derivation or (bool(sources) and (has_target or self.is_creation))

    def list_pages_before_typing(self, text: str) -> tuple[str, ...]:
        """Return the text of the pages that can't merely echo `text` from a field that it was typed in."""
        for past in self.case.history:
            fields = [field for field in past.context.fields if field.is_changed and field.kind in TEXT_KINDS]
            typed = [field for field in fields if not is_search_field(field) and contains_text(field.value, text)]
            if any(not contains_text(field.initial_value, text) for field in typed) and not self._is_search(past):
                return self.case.page_texts[: past.page_count]
        return self.case.page_texts

    def _is_search(self, typing: PastAction) -> bool:
        """Whether the form of the action `typing` was left behind, as a search form is."""
        names = {field.name for field in typing.context.fields if field.is_changed}
        return names.isdisjoint(field.name for field in self.change.fields)

    def is_observed(self, text: str) -> bool:
        """Return whether a page showed `text` of its own accord."""
        return any(contains_text(page, text) for page in self.list_pages_before_typing(text))

    def is_copied(self, text: str) -> bool:
        """Return whether the words of `text` are from the task and from pages that show a record which it names."""
        pages = self.list_pages_before_typing(text)
        sources = [] if self.is_multi_page else [*(value.text for value in self.references), *self.task.subjects]
        source_pages = [page for page in pages if any(contains_text(page, source) for source in sources)]
        source_text = "\n".join(source_pages or pages)
        words = [word for word in normalize_text(text).split() if not is_instruction_word(word)] or [text]
        is_boilerplate = len(set(pages)) >= MIN_BOILERPLATE_PAGES and all(contains_text(page, text) for page in pages)
        is_known = all(contains_text(source_text, word) or contains_text(self.task.text, word) for word in words)
        return is_known and any(contains_text(source_text, word) for word in words) and not is_boilerplate

    def list_named_stems(self, field: FormField) -> set[str]:
        """Return the stems of the label of `field` that the task has, itself or as a synonym."""
        stems = list_stems(field.label) or list_identifier_stems(field.name)
        return {stem for stem in stems if not self.task.concepts.isdisjoint(expand_synonyms([stem]))}

    def is_named_field(self, field: FormField) -> bool:
        """Return whether the task has a word of the label or of the name of `field`."""
        stems = [*list_stems(field.label), *list_identifier_stems(field.name)]
        return not self.task.concepts.isdisjoint(expand_synonyms(stems))

    def is_given_text(self, text: str) -> bool:
        """Return whether the user gave `text`, in the task or as a stated fact."""
        dates = [value.text for value in self.task.values if classify_shape(value.text) == "date"]
        is_date = len(text.split()) <= MAX_DATE_WORDS and any(contains_text(text, date) for date in dates)
        return is_date or contains_text(self.task.text, text) or text in self.case.stated_values
