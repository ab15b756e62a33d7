"""Values that a demonstration read from a page, and reading them again at the same location of another page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from memonaut.agent.workflows.element_matching import grade_texts, select_identifiers
from memonaut.agent.workflows.layout import VALUE_ROLES, Layout, are_aligned
from memonaut.agent.workflows.lexicon import COUNT_STEMS, WORD, list_concepts, stem_word
from memonaut.agent.workflows.substitution import Substitution, compile_value, contains_value, normalize_text
from memonaut.agent.workflows.tokens import NUMBER
from memonaut.envs.observation import Box, Segment

MAX_LOCATIONS = 40  # of one value on one page
MIN_EVIDENCE = 2.0
MIN_MARGIN = 0.5
STEM_LENGTH = 4  # of a neighbouring word, so that "1 match" corresponds to "3 matches"
MAX_TITLE_DISTANCE = 4  # in segments, from a card's title to a value in it
LABEL_SEPARATOR = r"(?:\s*[:=]|\s+(?:is|was))?\s*"
FIELD_LINE = -1  # marks a cell that is a field's value. Its column is the field's name


def list_cells(page: Layout, whole_lines: bool = False) -> list[Segment]:
    """Return the page's segments and its fields' values, or with `whole_lines` its lines."""
    if whole_lines:
        lines = [list(line) for _, line in groupby(page.segments, lambda segment: segment.line)]
        return [
            Segment(" ".join(s.text for s in line), Box.from_union(s.box for s in line), line[0].order, line[0].line)
            for line in lines
        ]
    fields = [element for element in page.elements if element.role in VALUE_ROLES and element.value]
    return [*page.segments, *(Segment(f.value, f.box, f.order, FIELD_LINE, f.name) for f in fields)]


def _join_texts(segments: Sequence[Segment]) -> str:
    return " ".join(segment.text for segment in segments)


def _write_context_pattern(words: list[str]) -> str:
    patterns = []
    for word in words:
        if word.isalpha():
            patterns.append(re.escape(word[:STEM_LENGTH].removesuffix("s")) + r"\w*")
        else:
            patterns.append(NUMBER if word[-1].isdecimal() else re.escape(word))
    return r"\s*".join(patterns)


@dataclass(frozen=True)
class Location:
    """Where a recorded page has a value: in `cell`, from index `start` to `end` of its text."""

    page_index: int
    page: Layout
    cell: Segment
    start: int
    end: int
    anchors: tuple[str, ...]  # the old values that identify its row
    is_line: bool = False
    title_distance: int = 0  # if the anchor is the title of its card instead, how many segments earlier that is

    @property
    def label(self) -> str:
        """The text that says what the value is."""
        if self.cell.column and self.cell.line == FIELD_LINE:
            return self.cell.column
        inline = [*self.cell.text[: self.start].split()[-3:], *self.cell.text[self.end :].split()[:2]]
        previous = _join_texts(self.page.list_preceding(self.cell, 1)).split()
        if self.cell.column or WORD.search(self.cell.text[: self.start]):
            previous = previous if previous and previous[-1].endswith(":") else []
        return " ".join([self.cell.column, *previous[-4:], *inline])

    def read(self, current: Layout, substitution: Substitution) -> str | None:
        """Return the value at the corresponding location of `current`, or None if that is absent or ambiguous."""
        for pattern in self._list_patterns(substitution):
            evidence: dict[str, float] = {}
            cells = list_cells(current, self.is_line)
            for cell in cells:
                if (match := pattern.search(cell.text)) and (value := match[1].strip()):
                    weight = self._weigh_evidence(cell, cells, current, substitution)
                    evidence[value] = max(weight, evidence.get(value, 0))
            best, runner_up, *_ = sorted([*evidence.values(), 0, 0], reverse=True)
            if best >= MIN_EVIDENCE:
                return max(evidence, key=evidence.__getitem__) if best - runner_up >= MIN_MARGIN else None
        return None

    def _list_patterns(self, substitution: Substitution) -> Iterator[re.Pattern[str]]:
        """Yield patterns that capture the value between its neighbouring words, from three words down to one."""
        text = self.cell.text
        for old, new in substitution.values.items():
            is_label = old != new and re.search(rf"\b{re.escape(old)}{LABEL_SEPARATOR}$", text[: self.start], re.I)
            if is_label and old not in self.anchors and " " not in text[self.start : self.end]:
                value = r"(?=\S*\d)\S*\w" if re.search(r"\d", text[self.start : self.end]) else r"\S*\w"
                yield re.compile(rf"\b{re.escape(new)}\b{LABEL_SEPARATOR}({value})", re.IGNORECASE)
                return
        before = re.findall(rf"{NUMBER}|[^\W\d]+|\S", substitution.apply(text[: self.start]))
        after = re.findall(rf"{NUMBER}|[^\W\d]+|\S", substitution.apply(text[self.end :]))
        value = NUMBER if (before or after) and re.fullmatch(NUMBER, text[self.start : self.end]) else ".+?"
        for count in (3, 1) if before or after else (0,):
            prefix = _write_context_pattern(before[-count:]) if before else "^"
            suffix = _write_context_pattern(after[:count]) if after else "$"
            yield re.compile(rf"{prefix}\s*(?<![^\W_])({value})(?![^\W_])\s*{suffix}", re.IGNORECASE | re.DOTALL)

    def _weigh_evidence(
        self, cell: Segment, cells: list[Segment], current: Layout, substitution: Substitution
    ) -> float:
        """Return the evidence that `cell` corresponds to this location. 0 rules it out."""
        own = self.cell
        if not substitution.corresponds(own.column, cell.column) or (own.line == FIELD_LINE) != (
            cell.line == FIELD_LINE
        ):
            return 0
        if cell.text.endswith(":") and not own.text.endswith(":"):  # the next label, after an empty value
            return 0
        evidence = 0.5 * are_aligned(own.box, cell.box) + 0.5 * (own.box.y == cell.box.y)
        anchor_evidence = self._weigh_anchors(cell, current, substitution)
        neighbour_evidence = self._weigh_neighbours(cell, current, substitution)
        if anchor_evidence is None or neighbour_evidence is None:
            return 0
        evidence += anchor_evidence + neighbour_evidence
        if own.line == FIELD_LINE:
            evidence += 2
        elif own.column:
            old_index = sum(s.column == own.column and s.order < own.order for s in self.page.segments)
            new_index = sum(s.column == cell.column and s.order < cell.order for s in cells)
            evidence += 1 + (not self.anchors and old_index == new_index)
        if WORD.search(own.text[: self.start] + own.text[self.end :]):
            evidence += 2
        return evidence

    def _weigh_anchors(self, cell: Segment, current: Layout, substitution: Substitution) -> float | None:
        """Return the evidence that `cell` is in the new record's card or row, or None if it is in another's."""
        if self.title_distance:
            titles = current.list_preceding(cell, self.title_distance)
            return 1 if any(substitution.corresponds(self.anchors[0], title.text) for title in titles) else None
        if not self.anchors:
            return 0
        old_row = [self.cell.text, *(segment.text for segment in self.page.list_row(self.cell))]
        new_row = [cell.text, *(segment.text for segment in current.list_row(cell))]
        grade = grade_texts(old_row, new_row, self.anchors, substitution)
        return 0.5 + 0.5 * grade if grade else None

    def _weigh_neighbours(self, cell: Segment, current: Layout, substitution: Substitution) -> float | None:
        """Return the evidence from the texts before and after `cell`, or None if it has another label."""
        own = self.cell
        evidence = 0.0
        neighbours = (
            (2, self.page.list_preceding(own, 1), current.list_preceding(cell, 1)),
            (1, self.page.list_following(own, 1), current.list_following(cell, 1)),
        )
        for weight, old, new in neighbours:
            old_text = _join_texts(old)
            is_label = old_text.endswith(":") or self.page.text_counts[normalize_text(old_text)] == 1
            is_key = old_text.endswith(":") or (old_text in substitution.values and not own.column)
            if old_text and substitution.corresponds(old_text, _join_texts(new)):
                evidence += weight if is_label else 0.5 * (not own.column)
            elif weight == 2 and not self.start and is_key:
                return None
        return evidence


@dataclass(frozen=True)
class Reading:
    """A value that was read from a page, with its most plausible locations."""

    value: str
    locations: tuple[Location, ...]
    is_labelled: bool  # whether the task mentions the label of those locations
    fallbacks: tuple[Location, ...] = ()  # less plausible ones with such a label, the best first

    def read(self, pages: Mapping[int, Layout], substitution: Substitution) -> str | None:
        """Return the new value, from the current run's `pages` by step index. None if the locations disagree."""
        reachable = [location for location in self.locations if location.page_index in pages]
        values = {location.read(pages[location.page_index], substitution) for location in reachable} - {None}
        if values:
            return values.pop() if len(values) == 1 else None
        fallbacks = (location for location in self.fallbacks if location.page_index in pages)
        return next(
            filter(None, (location.read(pages[location.page_index], substitution) for location in fallbacks)), None
        )


def _find_card_title(page: Layout, cell: Segment, identifiers: Sequence[str]) -> tuple[int, list[str]]:
    """Return the distance to the link before `cell` that is one of `identifiers`, and that value. (0, []) if none."""
    links = {normalize_text(element.name) for element in page.elements if element.role == "link"}
    for distance, segment in enumerate(page.list_preceding(cell, MAX_TITLE_DISTANCE), start=1):
        title = normalize_text(segment.text)
        for value in identifiers:
            if title == normalize_text(value) and title in links and not contains_value(page.observation.title, value):
                return distance, [value]
    return 0, []


def _list_locations(value: str, page_index: int, page: Layout, identifiers: Sequence[str]) -> list[Location]:
    locations: list[Location] = []
    for is_line in (False, True):
        for cell in list_cells(page, is_line):
            match = compile_value(value).search(cell.text)
            if (
                not match
                or normalize_text(match[0]) != normalize_text(value)
                or re.match(r"-\w", cell.text[match.end() :])
            ):
                continue
            row = [cell.text, *(segment.text for segment in page.list_row(cell))]
            anchors = [old for old in identifiers if old != value and any(contains_value(text, old) for text in row)]
            distance = 0
            if not anchors and not cell.column:
                distance, anchors = _find_card_title(page, cell, [old for old in identifiers if old != value])
            row_values = tuple(select_identifiers(anchors))
            locations.append(Location(page_index, page, cell, *match.span(), row_values, is_line, distance))
        if locations:
            break
    return locations[:MAX_LOCATIONS]


def locate_value(value: str, pages: Sequence[Layout], identifiers: Sequence[str], wording: str) -> Reading | None:
    """Return where `pages` show `value`, or None. `wording` is the task without its values."""
    task_concepts = list_concepts(wording)
    asks_for_count = "count" in task_concepts

    def count_label_matches(location: Location) -> int:
        if asks_for_count and not COUNT_STEMS.isdisjoint(map(stem_word, WORD.findall(location.label))):
            return 2
        return min(2, len(list_concepts(location.label) & task_concepts))

    def rate_location(location: Location) -> float:
        is_whole_cell = location.end - location.start == len(location.cell.text)
        is_latest = location.page_index == len(pages) - 1
        return 2.5 * count_label_matches(location) + 3.5 * bool(location.anchors) + 2 * is_whole_cell + 2.5 * is_latest

    locations = [
        location for index, page in enumerate(pages) for location in _list_locations(value, index, page, identifiers)
    ]
    if not locations:
        return None
    ratings = list(map(rate_location, locations))
    best = [location for location, rating in zip(locations, ratings, strict=True) if rating == max(ratings)]
    label_concepts = list_concepts(best[0].label) & task_concepts
    fallbacks = [
        location
        for location in sorted(locations, key=rate_location, reverse=True)
        if location not in best
        and (location.anchors or not location.cell.column)
        and label_concepts & list_concepts(location.label)
    ]
    return Reading(value, tuple(best), count_label_matches(best[0]) > 0, tuple(fallbacks))
