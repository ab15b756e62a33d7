"""The name of a field as a parameter, as "owner" is in "Who is the owner of Printer jams?"."""

import re
from collections.abc import Iterable, Iterator

from memonaut.agent.workflows.element_matching import get_field_label
from memonaut.agent.workflows.layout import are_aligned, overlap_vertically
from memonaut.agent.workflows.lexicon import SPECIFIC_OPERATIONS, expand_synonyms, list_concepts, list_stems
from memonaut.agent.workflows.parameters import Parameter, RecordedStep
from memonaut.agent.workflows.reading import LABEL_SEPARATOR, Reading
from memonaut.agent.workflows.substitution import normalize_text
from memonaut.agent.workflows.tokens import get_span_text, tokenize

MAX_NAME_TOKENS = 3
MAX_PARTIAL_NAME_WORDS = 2


def select_field_name(text: str, names: Iterable[str]) -> str | None:
    """Return the only one of `names` that `text` means, by the same stems, by synonyms or by its last word."""
    stems = list_stems(text)
    names = sorted(set(names))
    equal = [name for name in names if list_stems(name) == stems]
    synonymous = [
        name
        for name in names
        if len(list_stems(name)) == len(stems)
        and all(not expand_synonyms([stem]).isdisjoint(list_concepts(name)) for stem in stems)
    ]
    is_short = 0 < len(stems) == len(text.split()) <= MAX_PARTIAL_NAME_WORDS
    partial = [name for name in names if is_short and stems[-1] in list_stems(name) and len(name.split()) > 1]
    matches = equal or synonymous or partial
    return matches[0] if stems and len(matches) == 1 else None


def _list_named_fields(steps: list[RecordedStep], answer: Reading | None) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the step index, the name and the alternatives of the answer's label, or else of the only input."""
    if answer:
        location = answer.locations[0]
        page = location.page
        previous = page.list_preceding(location.cell, 1)
        if previous and previous[0].text.endswith(":"):
            yield len(steps) - 1, previous[0].text, [s.text for s in page.segments if s.text.endswith(":")]
        elif location.cell.column:
            yield len(steps) - 1, location.cell.column, [segment.column for segment in page.segments]
        elif previous and overlap_vertically(previous[0].box, location.cell.box) and not location.start:
            yield (
                len(steps) - 1,
                previous[0].text,
                [s.text for s in page.segments if are_aligned(s.box, previous[0].box)],
            )
        return
    selects = [(index, step) for index, step in enumerate(steps) if step.action.kind == "select"]
    if len(selects) == 1:
        index, step = selects[0]
        is_only_input = not any(other.action.kind == "type" for other in steps if _share_page(other, step))
        if step.element and is_only_input and SPECIFIC_OPERATIONS.keys().isdisjoint(list_stems(step.element.name)):
            yield index, step.element.name, [element.name for element in step.page.elements if element.options]
    inputs = [(index, step) for index, step in enumerate(steps) if step.action.kind == "type"]
    if inputs and not selects:
        index, step = inputs[-1]
        field = step.element
        if field is None or step.is_copy or sum(_share_page(other, step) for _, other in inputs) > 1:
            return
        label = get_field_label(field, step.page)
        if (field.value or label != field.name) and SPECIFIC_OPERATIONS.keys().isdisjoint(list_stems(label)):
            peers = [other for other in step.page.elements if other.role == field.role]
            yield (
                index,
                label,
                [get_field_label(other, step.page) for other in peers if are_aligned(other.box, field.box)],
            )


def find_inline_label(task: str, reading: Reading, step_index: int, parameters: list[Parameter]) -> Parameter | None:
    """Return the parameter for the task's words that precede `reading` in a sentence, as in "The gate code is 4471"."""
    location = reading.locations[0]
    prefix = re.sub(rf"{LABEL_SEPARATOR}$", "", location.cell.text[: location.start]).casefold()
    tokens = tokenize(task)
    taken = {index for parameter in parameters for span in parameter.spans for index in span}
    for length in range(MAX_NAME_TOKENS, 0, -1):
        for start in range(len(tokens) - length + 1):
            span = range(start, start + length)
            text = get_span_text(task, tokens, span)
            is_words = all(tokens[index].kind == "word" and not tokens[index].is_function_word for index in span)
            if is_words and taken.isdisjoint(span) and f" {prefix}".endswith(f" {text.casefold()}"):
                return Parameter(text, "field", [span], True, step_index=step_index)
    return None


def _share_page(first: RecordedStep, second: RecordedStep) -> bool:
    return first.page.observation.title == second.page.observation.title


def find_field_parameter(
    task: str, steps: list[RecordedStep], answer: Reading | None, parameters: list[Parameter]
) -> Parameter | None:
    """Return the parameter for the one field that the task names and that the demonstration read or chose in."""
    tokens = tokenize(task)
    taken = {index for parameter in parameters for span in parameter.spans for index in span}
    for step_index, name, alternatives in _list_named_fields(steps, answer):
        domain = set(map(normalize_text, alternatives)) - {""}
        for length in range(MAX_NAME_TOKENS, 0, -1):
            for start in range(len(tokens) - length + 1):
                span = range(start, start + length)
                edges = (tokens[span[0]], tokens[span[-1]])
                if not taken.isdisjoint(span) or any(t.kind == "punctuation" or t.is_function_word for t in edges):
                    continue
                if select_field_name(get_span_text(task, tokens, span), domain) == normalize_text(name):
                    return Parameter(name.strip(" :*"), "field", [span], True, domain=domain, step_index=step_index)
    return None
