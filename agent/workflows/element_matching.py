"""Finding the element of the current page that corresponds to a recorded one, under new values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memonaut.agent.workflows.layout import Layout, are_aligned
from memonaut.agent.workflows.lexicon import WORD, is_operation
from memonaut.agent.workflows.substitution import Substitution, compile_value, contains_value, normalize_text
from memonaut.agent.workflows.surroundings import select_by_surroundings
from memonaut.agent.workflows.tokens import classify_shape
from memonaut.envs.observation import FIELD_ROLES, Element

ROLE_FAMILIES = (
    {"link", "button", "clickable", "hoverable", "menuitem", "tab", "option"},
    FIELD_ROLES,
)
_COUNT = re.compile(r"[(\[]\d+[)\]]")
type Scope = Callable[[Element, Layout], list[str]]  # the texts that belong to an element


def list_duplicates(name: str, role: str, page: Layout) -> list[Element]:
    """Return the elements with this name and role, or else with this name and a role that works the same way."""
    normalized = normalize_text(name)
    named = [element for element in page.elements if normalize_text(element.name) == normalized]
    family = next((roles for roles in ROLE_FAMILIES if role in roles), set())
    same_role = [element for element in named if element.role == role]
    return same_role or [element for element in named if element.role in family]


def get_field_label(element: Element, page: Layout) -> str:
    """Return the name of a field, or its context if other fields have the same name."""
    has_twins = len(list_duplicates(element.name, element.role, page)) > 1
    return element.context if has_twins and element.context else element.name


def list_row_texts(element: Element, page: Layout) -> list[str]:
    """Return the texts in the row of `element`, apart from its own."""
    return [segment.text for segment in page.list_row(element) if not element.box.contains_centre_of(segment.box)]


def list_context_texts(element: Element, page: Layout) -> list[str]:
    """Return the row or section that the browser gave `element`."""
    return [element.context] if element.context else []


def list_card_texts(element: Element, page: Layout) -> list[str]:
    """Return the texts between the previous duplicate and `element`, as a card has them above its button."""
    duplicates = list_duplicates(element.name, element.role, page)
    previous_order = max((duplicate.order for duplicate in duplicates if duplicate.order < element.order), default=-1)
    return [segment.text for segment in page.list_preceding(element) if segment.order > previous_order]


SCOPES: tuple[Scope, ...] = (list_row_texts, list_context_texts, list_card_texts)


def select_identifiers(values: Sequence[str]) -> list[str]:
    """Return `values` without the numbers, unless all are numbers. A row often has a number by coincidence."""
    return [value for value in values if classify_shape(value) != "number"] or list(values)


def grade_texts(old_texts: list[str], new_texts: list[str], values: Sequence[str], substitution: Substitution) -> int:
    """Return 0 if `new_texts` lack the new value of one of `values`. Otherwise more for each text that recurs whole."""
    normalized = set(map(normalize_text, new_texts))
    grade = 1
    for value in values:
        sources = [text for text in old_texts if contains_value(text, value)]
        if any(normalize_text(substitution.apply(text)) in normalized for text in sources):
            grade += 1
        elif any(normalize_text(text) == normalize_text(value) for text in sources):
            return 0  # the value was a whole cell, so a longer text is another record
        elif not any(contains_value(text, substitution.values[value]) for text in new_texts):
            return 0
    return grade


def _keep_best(elements: list[Element], grade: Callable[[Element], int]) -> list[Element]:
    grades = list(map(grade, elements))
    best = max(grades, default=0)
    return [element for element, own in zip(elements, grades, strict=True) if own == best > 0]


def _is_data(name: str) -> bool:
    """Return whether `name` can be a record's name or number, as opposed to a command."""
    words = WORD.findall(name)
    return bool(re.search(r"\d", name)) or (bool(words) and not is_operation(words[0]))


def _split_around(name: str, value: str) -> list[str]:
    """Return the text before and after `value`, with each number as 0."""
    return [re.sub(r"\d+", "0", normalize_text(part)) for part in compile_value(value).split(name, maxsplit=1)]


@dataclass
class ElementMatcher:
    """Matches one recorded element. `identifiers` are the old values that may have selected it."""

    element: Element
    recorded: Layout
    current: Layout
    substitution: Substitution
    identifiers: Sequence[str] = ()

    def find_match(self) -> Element | None:
        """Return the corresponding element of the current page, or None if it is absent or ambiguous."""
        element = self.element
        duplicates = list_duplicates(element.name, element.role, self.recorded)
        label_values = [value for value in self.identifiers if contains_value(element.name, value)]
        candidates = self._list_by_label(label_values)
        other_values = [value for value in self.identifiers if value not in label_values]
        is_anchored = False
        for scope in SCOPES:
            if scope is list_card_texts and (label_values or len(duplicates) == 1 >= len(candidates)):
                continue
            texts = scope(element, self.recorded)
            anchors = [value for value in other_values if any(contains_value(text, value) for text in texts)]
            anchors = [value for value in select_identifiers([*anchors, *label_values]) if value in anchors]
            if not anchors:
                continue
            unchanged = Substitution({value: value for value in anchors})
            candidates = self._filter_by_scope(candidates, scope, anchors, self.current, self.substitution)
            if not candidates and scope is list_row_texts and not label_values:
                candidates = self._filter_by_scope(self._list_column(), scope, anchors, self.current, self.substitution)
            duplicates = self._filter_by_scope(duplicates, scope, anchors, self.recorded, unchanged)
            is_anchored = True
            if len(duplicates) == 1 or not candidates:
                break
        return self._select_duplicate(duplicates, candidates, is_anchored or bool(label_values))

    def _list_by_label(self, values: list[str]) -> list[Element]:
        element = self.element
        if not values:
            duplicates = list_duplicates(element.name, element.role, self.current)
            return duplicates or self._list_recounted() or self._list_sole_field()
        if exact := list_duplicates(self.substitution.apply(element.name), element.role, self.current):
            return exact
        old_parts = _split_around(element.name, values[0])
        new_value = self.substitution.values[values[0]]

        def grade_label(candidate: Element) -> int:
            if not grade_texts([element.name], [candidate.name], select_identifiers(values), self.substitution):
                return 0
            new_parts = _split_around(candidate.name, new_value)
            equal_count = sum(old == new for old, new in zip(old_parts, new_parts, strict=False))
            if old_parts[0] != new_parts[0] and not (_is_data(element.name) and _is_data(candidate.name)):
                return 0
            return 2 * equal_count + are_aligned(element.box, candidate.box)

        partial = _keep_best([other for other in self.current.elements if other.role == element.role], grade_label)
        return partial if len({other.name for other in partial}) == 1 else []

    def _list_recounted(self) -> list[Element]:
        """Return the elements whose name differs only by a count in parentheses, as "Comments (3)" can."""
        name = normalize_text(_COUNT.sub("", self.element.name))
        others = [other for other in self.current.elements if other.role == self.element.role]
        return [other for other in others if name and normalize_text(_COUNT.sub("", other.name)) == name]

    def _list_sole_field(self) -> list[Element]:
        """Return the page's only text field, if the recorded page had one too and its name was no label."""
        element = self.element
        if element.role not in ROLE_FAMILIES[1] or element.name.endswith(":") or len(element.name.split()) < 2:
            return []
        old_fields = [other for other in self.recorded.elements if other.role == element.role]
        new_fields = [other for other in self.current.elements if other.role == element.role]
        return new_fields if len(old_fields) == len(new_fields) == 1 else []

    def _list_column(self) -> list[Element]:
        """Return the elements in the same column, if the label is data that differs from row to row."""
        element = self.element
        if element.role == "button" or not _is_data(element.name):
            return []
        column = self.recorded.get_column(element)
        others = [other for other in self.current.elements if other.role == element.role and _is_data(other.name)]
        if column:
            return [other for other in others if self.current.get_column(other) == column]
        return [other for other in others if are_aligned(other.box, element.box)]

    def _filter_by_scope(
        self, elements: list[Element], scope: Scope, anchors: list[str], page: Layout, substitution: Substitution
    ) -> list[Element]:
        texts = scope(self.element, self.recorded)
        return _keep_best(elements, lambda other: grade_texts(texts, scope(other, page), anchors, substitution))

    def _select_duplicate(
        self, duplicates: list[Element], candidates: list[Element], is_identified: bool
    ) -> Element | None:
        element = self.element
        if not candidates or len(duplicates) == len(candidates) == 1:
            return next(iter(candidates), None)
        if element.context:
            same_context = [c for c in candidates if self.substitution.corresponds(element.context, c.context)]
            if len(same_context) == 1 == sum(duplicate.context == element.context for duplicate in duplicates):
                return same_context[0]
        if is_identified:
            return self._select_by_position(duplicates, candidates)
        if match := select_by_surroundings(element, duplicates, self.recorded, candidates, self.current):
            return match
        shows_other_record = self.recorded.observation.title != self.current.observation.title
        if self.substitution.changes_values and shows_other_record and len(duplicates) == len(candidates):
            return candidates[duplicates.index(element)]
        return None

    def _select_by_position(self, duplicates: list[Element], candidates: list[Element]) -> Element | None:
        """Choose among elements that all have the new values. Several are ambiguous where the recording had one."""
        element = self.element
        if len(duplicates) == len(candidates):
            return candidates[duplicates.index(element)]
        if len(candidates) == 1:
            return candidates[0]
        aligned = [candidate for candidate in candidates if are_aligned(candidate.box, element.box)]
        if len(aligned) == 1:
            return aligned[0]
        is_first_link = element.role == "link" and len(duplicates) > 1 and duplicates[0] is element
        return candidates[0] if is_first_link else None
