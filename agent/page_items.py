"""A page as a sequence of one-line items: its elements, by label, and its text, by row or sentence.

    link Orders
    textbox Name = Ada
    button Add to basket (Green tea)
    - Product: Green tea | Price: 4.20

Nothing is quoted, so a word has the same tokens wherever it occurs. Each item starts with a role or a dash, and a
label can contain neither " =" nor "[", so page text cannot imitate another item.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from memonaut.envs.observation import MAX_VALUE_CHARACTERS, Element, Observation, Segment
from memonaut.memory.evidence import MAX_LINE_CHARACTERS

LABEL_CHARACTERS = 60
OPTION_CHARACTERS = 80
SHOWN_STATES = ("checked", "selected", "expanded", "disabled", "dimmed", "readonly", "invalid")
SENTENCE_BOUNDARY = re.compile(r"(?<=[a-z0-9)][.?!]) (?=[A-Z])")
MIN_SPLIT_CHARACTERS = 120  # a shorter line stays whole


class PageItem(NamedTuple):
    """One line of a listing. `element` is None for text."""

    line: str
    order: int
    element: Element | None = None
    is_offscreen: bool = False


def escape_value(text: str) -> str:
    """Return a field's or an action's value on one line."""
    return "\\n".join(text[:MAX_VALUE_CHARACTERS].splitlines())


def _escape_label(text: str) -> str:
    return re.sub(r"(^| )=+", r"\1≈", " ".join(text.split())).replace("[", "(").replace("]", ")")


def build_labels(observation: Observation) -> dict[int, str]:
    """Return a unique label for each element id: its name, its context, and an ordinal if those are not enough."""
    labels = {}
    for element in observation.all_elements:
        context = f" ({element.context[:LABEL_CHARACTERS]})" if element.context else ""
        labels[element.id] = _escape_label(element.name[:LABEL_CHARACTERS] + context)
    label_counts = Counter(labels.values())
    ordinals = Counter[str]()
    for element_id, label in labels.items():
        while label_counts[label] > 1 or not label:
            ordinals[label] += 1
            labels[element_id] = f"{label} #{ordinals[label]}".lstrip()
            if labels[element_id] not in label_counts:  # another element may have that very name
                break
    return labels


def _format_options(options: Sequence[str], task: str, max_characters: int) -> str:
    """Return the options that fit, in their own order. Those that the task names have priority."""
    folded_task = task.casefold()
    selected = set()
    for option in sorted(options, key=lambda option: len(option) < 2 or option.casefold() not in folded_task):
        if max_characters <= 0:
            break
        max_characters -= len(option) + 2
        selected.add(option)
    listed = [option[:LABEL_CHARACTERS] for option in options if option in selected]
    if len(listed) < len(options):
        listed.append("...")
    return _escape_label(", ".join(listed))


def format_element(element: Element, label: str, task: str, option_characters: int = OPTION_CHARACTERS) -> str:
    """Return the element's line: its role, `label`, states, options and value."""
    remarks = [state for state in element.state if state in SHOWN_STATES]
    if options := [option for option in element.options if option]:
        remarks.append(f"of {_format_options(options, task, option_characters)}")
    line = f"{element.role} {label}"
    if remarks:
        line += f" [{'; '.join(remarks)}]"
    if element.value:
        line += f" = {escape_value(element.value)[:MAX_LINE_CHARACTERS]}"
    return line


def _find_label_orders(observation: Observation) -> set[int]:
    """Return the `order` of each segment that only repeats an element's name or value."""
    entries: list[Element | Segment] = [*observation.all_elements, *observation.all_segments]
    entries.sort(key=lambda entry: entry.order)
    orders = set()
    previous: Element | None = None
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        if isinstance(entry, Element):
            previous = entry
        elif _is_label_of(entry, following) or _is_label_of(entry, previous) or _is_inside(entry, previous):
            orders.add(entry.order)
    return orders


def _is_label_of(segment: Segment, other: Element | Segment | None) -> bool:
    return isinstance(other, Element) and segment.text.strip(" :*") == other.name.strip(" :*")


def _is_inside(segment: Segment, element: Element | None) -> bool:
    if element is None or not element.box.width or not element.box.contains_centre_of(segment.box):
        return False
    return segment.text in element.name[:LABEL_CHARACTERS] or segment.text in element.value


def _format_row(row: Sequence[Segment]) -> list[str]:
    """Return a table row with each cell's column header, or else the sentences of a line."""
    if any(segment.column for segment in row):
        cells = []
        for column, segments in groupby(row, lambda segment: segment.column):
            if text := " ".join(segment.text for segment in segments).strip():
                cells.append(f"{column}: {text}" if column else text)
        return [" ".join(" | ".join(cells).split())]
    text = " ".join(" ".join(segment.text for segment in row).split())
    return SENTENCE_BOUNDARY.split(text) if len(text) > MIN_SPLIT_CHARACTERS else [text]


def _list_text_items(observation: Observation, task: str) -> Iterator[PageItem]:
    label_orders = _find_label_orders(observation)
    offscreen_orders = {segment.order for segment in observation.offscreen_segments}
    for row in observation.all_rows:
        own_text = "".join(segment.text for segment in row if segment.order not in label_orders)
        is_only_labels = len(own_text) < len("".join(segment.text for segment in row)) and not re.search(
            r"\w", own_text
        )
        if is_only_labels or not own_text.strip():
            continue
        for text in _format_row(row):
            pieces = [text]
            if len(text) > MAX_LINE_CHARACTERS:
                pieces = textwrap.wrap(text, MAX_LINE_CHARACTERS, break_on_hyphens=False)
            for piece in pieces:
                if piece != task:
                    yield PageItem(f"- {piece}", row[0].order, None, row[0].order in offscreen_orders)


def list_items(observation: Observation, task: str) -> list[PageItem]:
    """Return the page's items in reading order, without lines that only repeat labels or `task`."""
    labels = build_labels(observation)
    offscreen_ids = {element.id for element in observation.offscreen_elements}
    items = list(_list_text_items(observation, task))
    for element in observation.all_elements:
        line = format_element(element, labels[element.id], task)
        items.append(PageItem(line, element.order, element, element.id in offscreen_ids))
    return sorted(items, key=lambda item: item.order)
