"""Finding the values in a demonstration's task that its actions depend on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote_plus

from memonaut.agent.workflows.element_matching import (
    SCOPES,
    get_field_label,
    list_card_texts,
    list_duplicates,
    list_row_texts,
)
from memonaut.agent.workflows.layout import TOGGLE_ROLES, VALUE_ROLES, Layout, are_aligned, overlap_vertically
from memonaut.agent.workflows.lexicon import is_instruction_word, is_operation
from memonaut.agent.workflows.reading import list_cells
from memonaut.agent.workflows.substitution import (
    compile_value,
    contains_value,
    equals_value,
    normalize_text,
    split_value,
)
from memonaut.agent.workflows.tokens import Token, get_span_text, tokenize
from memonaut.envs.actions import Action
from memonaut.envs.observation import Element

MAX_VALUE_TOKENS = 40
Use = Literal[
    "typed",
    "chosen",  # in a select
    "clicked",  # in the label of an element
    "row",  # in the row of an element or of the answer
    "field",  # the name of the field that was read or chosen in
    "shown",  # on a page, but in no action
    "absent",  # on no page and in no action
]


@dataclass(frozen=True)
class RecordedStep:
    """A demonstration's step that worked, with its page and its target."""

    index: int  # in the episode
    action: Action
    page: Layout
    element: Element | None
    is_copy: bool = False  # whether it types one word that is on an earlier page and not in the task


@dataclass
class Parameter:
    """A value in the demonstration's task.

    Attributes:
        value: The old value.
        use: The first of `Use` that applies.
        spans: The token indexes of each mention in the task.
        is_plain: Whether it is ordinary words, which another wording may leave out.
        labels: The names of the fields that it went into, or of its column.
        domain: The alternatives that the recorded page offered, normalized.
        step_index: The first step that uses it, as an index into the recorded steps.
    """

    value: str
    use: Use
    spans: list[range]
    is_plain: bool
    labels: list[str] = field(default_factory=list)
    domain: set[str] = field(default_factory=set)
    step_index: int = 0


class ParameterFinder:
    """Assigns each token of a task to at most one parameter, from the strongest evidence to the weakest."""

    def __init__(self, task: str, steps: Sequence[RecordedStep]) -> None:
        self._task = task
        self._tokens = tokenize(task)
        self._steps = steps
        self._parameters: dict[str, Parameter] = {}
        self._taken: set[int] = set()

    def find_parameters(self) -> list[Parameter]:
        """Return the parameters, in the order of the task."""
        for find in (self._find_whole_inputs, self._find_partial_inputs):
            for index, step in enumerate(self._steps):
                find(index, step)
        self._find_selectors()
        self._find_unused()
        self._find_missing_word()
        return sorted(self._parameters.values(), key=lambda parameter: parameter.spans[0].start)

    def _list_spans(self) -> Iterator[tuple[range, str]]:
        """Yield each free quotation and run of words with its text, longest first."""
        tokens = self._tokens
        for length in range(min(MAX_VALUE_TOKENS, len(tokens)), 0, -1):
            for start in range(len(tokens) - length + 1):
                span = range(start, start + length)
                kinds = [tokens[index].kind for index in span]
                if not self._taken.isdisjoint(span) or "punctuation" in (kinds[0], kinds[-1]):
                    continue
                if length == 1 or "quotation" not in kinds:
                    yield span, get_span_text(self._task, tokens, span)

    def _get_tokens(self, span: range) -> list[Token]:
        return self._tokens[span.start : span.stop]

    def _is_marked(self, span: range) -> bool:
        """Return whether quotation marks, digits or capitals mark the span as a value."""
        tokens = self._get_tokens(span)
        return (tokens[0].is_literal or tokens[0].is_name) and not (len(span) > 1 and tokens[-1].is_function_word)

    def _has_content_edges(self, span: range) -> bool:
        tokens = self._get_tokens(span)
        return not tokens[0].is_function_word and not tokens[-1].is_function_word

    def _add_parameter(self, span: range, use: Use, index: int, label: str = "", domain: Sequence[str] = ()) -> None:
        value = get_span_text(self._task, self._tokens, span)
        tokens = self._get_tokens(span)
        is_plain = use != "typed" and all(token.kind == "word" and not token.is_literal for token in tokens)
        is_plain = is_plain and all(not token.is_name or is_instruction_word(token.text) for token in tokens)
        is_plain = is_plain and not (len(span) > 1 and tokens[-1].is_name)
        parameter = self._parameters.setdefault(value, Parameter(value, use, [], is_plain, step_index=index))
        parameter.spans.append(span)
        parameter.labels += [label] if label else []
        parameter.domain.update(map(normalize_text, domain))
        self._taken.update(span)

    def _add_input(self, span: range, index: int, step: RecordedStep) -> None:
        use: Use = "chosen" if step.action.kind == "select" else "typed"
        name = get_field_label(step.element, step.page) if step.element else ""
        self._add_parameter(span, use, index, name, step.element.options if step.element and use == "chosen" else ())

    def _find_whole_inputs(self, index: int, step: RecordedStep) -> None:
        if step.action.kind not in ("type", "select", "upload", "goto") or not step.action.value:
            return
        entered = step.action.value.strip()
        spans = [span for span, text in self._list_spans() if equals_value(entered, text)]
        spans = spans or [span for span, text in self._list_spans() if f"{text}." == entered]
        marked = [span for span in spans if self._is_marked(span)]
        for span in marked or spans[-1:]:  # an unmarked word may also occur as a part of the instruction
            if self._taken.isdisjoint(span):
                self._add_input(self._extend_to_name(span, entered), index, step)

    def _extend_to_name(self, span: range, entered: str) -> range:
        """Return the whole name of which `span` is the first or the last word, or else `span`."""
        is_free_name = [token.is_name and index not in self._taken for index, token in enumerate(self._tokens)]
        start = span.start
        stop = span.stop
        while start > 0 and is_free_name[start - 1]:
            start -= 1
        while stop < len(is_free_name) and is_free_name[stop]:
            stop += 1
        name = get_span_text(self._task, self._tokens, range(start, stop))
        return range(start, stop) if is_free_name[span.start] and entered in split_value(name) else span

    def _find_partial_inputs(self, index: int, step: RecordedStep) -> None:
        if step.action.kind not in ("type", "select", "upload", "goto") or not step.action.value:
            return
        if step.is_copy:
            return
        entered = unquote_plus(step.action.value) if step.action.kind == "goto" else step.action.value
        field_text = step.element.value.strip() if step.element and step.action.kind == "type" else ""
        added = entered.replace(field_text, "\0") if field_text else entered
        for value in self._parameters:
            added = compile_value(value).sub("\0", added)
        for span, text in self._list_spans():
            is_plausible = self._has_content_edges(span) and not all(map(is_instruction_word, text.split()))
            if not (self._is_marked(span) or is_plausible):
                continue
            is_quoted = self._tokens[span.start].kind == "quotation"
            is_removed = contains_value(field_text, text) and not contains_value(entered, text)
            if contains_value(added, text) or (is_quoted and entered in split_value(text)):
                self._add_input(span, index, step)
            elif is_removed and not contains_value(self._task, field_text):
                self._add_parameter(span, "row", index, domain=re.split(r"[\s,]+", field_text))

    def _find_selectors(self) -> None:
        """Add the values in the label or the row of an element, or in the row of the answer."""
        rows = list(map(_list_row_texts, self._steps))
        for copy in (step for step in self._steps if step.is_copy):
            for row, source in zip(rows, self._steps, strict=True):
                if source.index < copy.index:
                    row += _list_texts_beside(source.page, copy.action.value or "")
        fields = [step for step in self._steps if step.action.kind in ("type", "select")]
        labels = {normalize_text(get_field_label(step.element, step.page)) for step in fields if step.element}
        for span, text in self._list_spans():
            is_field_label = normalize_text(text) in labels and not self._is_marked(span)
            if is_field_label or any(token.text == ":" for token in self._get_tokens(span)):
                continue
            for index, step in enumerate(self._steps):
                if step.element and self._is_label_value(span, text, step.element):
                    peers = _list_peers(step.element, step.page, text)
                    self._add_parameter(span, "clicked", index, step.page.get_column(step.element), peers)
                    break
            else:
                index = next((index for index, row in enumerate(rows) if self._is_row_value(span, text, row)), -1)
                if index >= 0:
                    self._add_parameter(span, "row", index, *_describe_column(self._steps[index].page, text))

    def _is_label_value(self, span: range, text: str, element: Element) -> bool:
        if not contains_value(element.name, text):
            return False
        tokens = self._get_tokens(span)
        if any(token.is_literal for token in tokens) and self._is_marked(span):
            return True
        if element.role in VALUE_ROLES:
            return False
        is_whole = normalize_text(re.sub(r"\(?\d+\)?$", "", element.name)) == normalize_text(text)
        is_command = element.role == "button" or is_operation(tokens[0].text)
        is_imperative = tokens[0].starts_sentence or self._tokens[span.start - 1].text.casefold() == "please"
        if (element.role == "radio" and not is_imperative) or (element.role == "link" and tokens[-1].is_name):
            is_command = False
        if is_whole:
            return (self._has_content_edges(span) or len(span) > 2) and (not is_command or len(span) > 2)
        is_option = element.role in ("option", "radio") and not all(map(is_instruction_word, text.split()))
        return self._is_marked(span) or (is_option and len(span) == 1 and not self._is_in_all_peers(text, element))

    def _is_in_all_peers(self, text: str, element: Element) -> bool:
        page = next(step.page for step in self._steps if step.element is element)
        return sum(other.role == element.role and contains_value(other.name, text) for other in page.elements) > 1

    def _is_row_value(self, span: range, text: str, row: list[str]) -> bool:
        if self._is_marked(span) and not all(map(is_instruction_word, text.split())):
            return any(contains_value(cell, text) for cell in row)
        is_cell = any(normalize_text(cell) == normalize_text(text) and not cell.endswith(":") for cell in row)
        return is_cell and not all(map(is_instruction_word, text.split()))

    def _find_unused(self) -> None:
        """Add the remaining quotations, numbers and names, and further mentions of the parameters."""
        for span, text in self._list_spans():
            tokens = self._get_tokens(span)
            if text in self._parameters and self._is_marked(span):
                self._add_parameter(span, self._parameters[text].use, 0)
                continue
            is_literal = len(span) == 1 and tokens[0].is_literal
            opens_with_name = len(span) > 1 and text[0].isupper() and not is_instruction_word(tokens[0].text)
            is_name = all(token.is_name and not token.is_literal for token in tokens[opens_with_name:])
            is_name = is_name and not all(map(is_instruction_word, text.split()))
            is_cell = len(span) > 1 and any(normalize_text(text) in step.page.text_counts for step in self._steps)
            if not (is_literal or is_name or (is_cell and (self._is_marked(span) or opens_with_name))):
                continue
            if not is_literal and contains_value(self._steps[0].page.observation.title, text):
                continue  # the name of the site
            indexes = [index for index, step in enumerate(self._steps) if step.page.shows(text)]
            if indexes:
                self._add_parameter(span, "shown", indexes[-1], *_describe_column(self._steps[indexes[-1]].page, text))
            else:
                self._add_parameter(span, "absent", 0)

    def _find_missing_word(self) -> None:
        """Where a demonstration gives up with no other value, add the task's last word that no page showed."""
        if self._steps[-1].action.kind != "give_up" or not all(p.is_plain for p in self._parameters.values()):
            return
        for span, text in reversed(list(self._list_spans())):
            is_candidate = len(span) == 1 and not is_instruction_word(text)
            is_in_reason = is_candidate and contains_value(self._steps[-1].action.value or "", text)
            if is_in_reason and not any(step.page.shows(text) for step in self._steps):
                self._add_parameter(span, "absent", 0)
                self._parameters[text].is_plain = False
                return


def _list_row_texts(step: RecordedStep) -> list[str]:
    """Return the texts that may have selected the step's element or answer."""
    page = step.page
    if step.element:
        has_twins = len(list_duplicates(step.element.name, step.element.role, page)) > 1
        if not has_twins and not page.get_column(step.element) and not re.search(r"\d", step.element.name):
            return [text for text in list_row_texts(step.element, page) if " " in text.strip(" :")]
        scopes = [scope for scope in SCOPES if has_twins or scope is not list_card_texts]
        return [text for scope in scopes for text in scope(step.element, page)]
    if step.action.kind == "answer" and step.action.value:
        return _list_texts_beside(page, step.action.value)
    return []


def _list_texts_beside(page: Layout, value: str) -> list[str]:
    """Return the texts in the table rows that have `value`."""
    cells = [cell for cell in list_cells(page) if cell.column and contains_value(cell.text, value)]
    return [segment.text for cell in cells for segment in page.list_row(cell)]


def _describe_column(page: Layout, value: str) -> tuple[str, list[str]]:
    """Return the header of the column that has `value`, and the texts in that column."""
    cells = [cell for cell in page.segments if contains_value(cell.text, value)]
    for cell in cells:
        if cell.column:
            return cell.column, [segment.text for segment in page.segments if segment.column == cell.column]
    cells = [cell for cell in cells if equals_value(cell.text, value)]
    return "", [segment.text for segment in page.segments if any(are_aligned(segment.box, c.box) for c in cells)]


def _list_peers(element: Element, page: Layout, value: str) -> list[str]:
    """Return what the elements in the same row or column as `element` have in the position of `value`."""
    prefix, suffix = compile_value(value).split(element.name, maxsplit=1)
    peers = []
    for other in page.elements:
        is_peer = are_aligned(other.box, element.box) or overlap_vertically(other.box, element.box)
        if other.role == element.role and (is_peer or other.role in TOGGLE_ROLES):
            peers.append(other.name.removeprefix(prefix).removesuffix(suffix))
            peers.append(re.sub(r"\(?\d+\)?$", "", peers[-1]))
    return [peer for peer in peers if peer.strip()]
