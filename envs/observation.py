"""The state of the browser as a policy receives it: a screenshot, the operable elements and the text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

from memonaut.envs.actions import Action, Point

BYTES_PER_TOKEN = 4  # the environment has no tokenizer; this is the usual rate for English
MAX_ELEMENTS = 500
MAX_NAME_CHARACTERS = 200  # characters, also of an option, a state and a column header
MAX_VALUE_CHARACTERS = 1000  # characters
MAX_CONTEXT_CHARACTERS = 60  # characters
MAX_TITLE_CHARACTERS = 500
MAX_URL_CHARACTERS = 8000
MAX_ERROR_CHARACTERS = 300
MAX_OPTION_CHARACTERS = 200_000  # of all selects together
MAX_OFFSCREEN_ELEMENTS = 200
MAX_OFFSCREEN_CHARACTERS = 8000
CELL_SEPARATOR = " | "
FIELD_ROLES = frozenset({"textbox", "searchbox", "spinbutton", "combobox"})


class Box(NamedTuple):
    """A rectangle in CSS pixels from the viewport's top left corner."""

    x: int
    y: int
    width: int
    height: int

    @property
    def corners(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom edges."""
        return self.x, self.y, self.x + self.width, self.y + self.height

    @classmethod
    def from_union(cls, boxes: Iterable[Box]) -> Box:
        """Return the smallest box that contains all `boxes`. Raises `ValueError` if there are none."""
        lefts, tops, rights, bottoms = zip(*(box.corners for box in boxes), strict=True)
        return cls(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))

    def contains_point(self, point: Point) -> bool:
        """Return whether `point` is inside this box or on its edge."""
        return 0 <= point[0] - self.x <= self.width and 0 <= point[1] - self.y <= self.height

    def contains_centre_of(self, other: Box) -> bool:
        """Return whether the centre of `other` is inside this box."""
        return self.contains_point((other.x + other.width / 2, other.y + other.height / 2))


@dataclass(frozen=True)
class Element:
    """An operable element. It keeps its id for as long as it is on the page."""

    id: int
    role: str
    name: str
    box: Box
    order: int  # reading order, shared with segments
    value: str = ""
    state: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    context: str = ""  # the row or section that distinguishes it from elements with the same name

    @property
    def is_field(self) -> bool:
        """Whether the element holds a text value, which is either typed or chosen from a drop-down."""
        return self.role in FIELD_ROLES

    @property
    def is_form_field(self) -> bool:
        """Whether the element is a field other than a search box."""
        return self.is_field and self.role != "searchbox"

    @property
    def accepts_text(self) -> bool:
        """Whether `type` applies: the element is a slider or a field without fixed options, and is not read-only."""
        is_typed = self.role == "slider" or (self.is_field and not self.options)
        return is_typed and "readonly" not in self.state


@dataclass(frozen=True)
class Segment:
    """A run of visible text. Segments of one sentence or table row share a line."""

    text: str
    box: Box
    order: int
    line: int
    column: str = ""  # the header of its table column
    column_index: int | None = None  # set in each row of a table with column headers, including the header row
    column_count: int = 0


def format_line(segments: Sequence[Segment]) -> str:
    """Return the text of one line's `segments`. Table cells, including empty ones, are joined by " | "."""
    column_count = max((segment.column_count for segment in segments), default=0)
    cells: list[list[str]] = [[] for _ in range(max(column_count, 1))]
    index = 0
    for segment in segments:
        if segment.column_index is not None:
            index = segment.column_index
        cells[index].append(segment.text)
    line = CELL_SEPARATOR.join(" ".join(texts) for texts in cells)
    return line.strip() if column_count else line


class Scroll(NamedTuple):
    """The scroll offsets of the page or its main panel, and their maxima, in CSS pixels."""

    x: int = 0
    y: int = 0
    max_x: int = 0
    max_y: int = 0


@dataclass(frozen=True)
class TabInfo:
    """One open tab. Actions go to the `active` one."""

    title: str
    url: str
    active: bool


@dataclass(frozen=True)
class PageText:
    """The text of a whole page, at any scroll position. A table row is one line, with " | " between its cells."""

    lines: tuple[str, ...] = ()
    tables: tuple[tuple[str, ...], ...] = ()  # the lines of each table, in reading order
    is_truncated: bool = False


@dataclass(frozen=True)
class Observation:
    """The active tab's viewport, and the nearest content above and below it. See docs/browser.md."""

    url: str
    title: str = ""
    elements: tuple[Element, ...] = ()
    segments: tuple[Segment, ...] = ()
    scroll: Scroll = field(default_factory=Scroll)
    tabs: tuple[TabInfo, ...] = ()
    error: str | None = None  # why the last action failed
    downloads: tuple[str, ...] = ()  # files saved since the last observation
    omitted: tuple[str, ...] = ()  # descriptions of what is in view but not listed
    screenshot: bytes = field(default=b"", repr=False, compare=False)  # JPEG; not compared, since a caret blinks
    full_size: tuple[int, int] | None = None  # of the screenshot, once it has aged into a thumbnail
    offscreen_elements: tuple[Element, ...] = ()  # outside the viewport; an action on one scrolls to it first
    offscreen_segments: tuple[Segment, ...] = ()
    frame_origins: tuple[str, ...] = ()  # of the embedded frames that were read

    @property
    def all_elements(self) -> list[Element]:
        """The elements inside and outside the viewport, in reading order."""
        return sorted([*self.elements, *self.offscreen_elements], key=lambda element: element.order)

    @property
    def all_segments(self) -> list[Segment]:
        """The text segments inside and outside the viewport, in reading order."""
        return sorted([*self.segments, *self.offscreen_segments], key=lambda segment: segment.order)

    @property
    def rows(self) -> list[list[Segment]]:
        """The segments of each line in the viewport."""
        return _group_by_line(self.segments)

    @property
    def lines(self) -> list[str]:
        """The page's text in the viewport."""
        return [format_line(row) for row in self.rows]

    @property
    def all_rows(self) -> list[list[Segment]]:
        """The segments of each line inside and outside the viewport."""
        return _group_by_line(self.all_segments)

    @property
    def all_lines(self) -> list[str]:
        """The page's text inside and outside the viewport."""
        return [format_line(row) for row in self.all_rows]

    @property
    def notices(self) -> list[str]:
        """A message for each finished download and for each entry of `omitted`."""
        download_notices = [f"Downloaded {PurePath(path).name}" for path in self.downloads]
        return download_notices + [f"Left out: {description}" for description in self.omitted]

    @property
    def text(self) -> str:
        """The `lines`, followed by the `notices` in brackets."""
        return "\n".join(self.lines + [f"[{notice}]" for notice in self.notices])

    def element(self, element_id: int | None) -> Element | None:
        """Return the element with `element_id`, inside or outside the viewport, or None."""
        candidates = (*self.elements, *self.offscreen_elements)
        return next((element for element in candidates if element.id == element_id), None)

    def find_element_at(self, point: Point | None) -> Element | None:
        """Return the smallest control in the viewport whose box contains `point`, or None."""
        if point is None:
            return None
        hits = [
            element for element in self.elements if element.role != "scrollable" and element.box.contains_point(point)
        ]
        return min(hits, key=lambda element: element.box.width * element.box.height, default=None)

    def find_target(self, action: Action) -> Element | None:
        """Return the element that `action` names, else the one at its point, else the focused one. None if absent."""
        if action.element is not None:
            return self.element(action.element)
        if action.point is not None:
            return self.find_element_at(action.point)
        return next((element for element in self.elements if "focused" in element.state), None)

    def apply_limits(self, text_budget: int) -> Observation:
        """Return a copy with about `text_budget` tokens of visible text, and every other string within its limit.

        Dropped text, elements and options are reported in `omitted`.
        """
        segments = _truncate_segments(self.segments, text_budget * BYTES_PER_TOKEN)
        in_view = self.elements[:MAX_ELEMENTS]
        original_elements = (*in_view, *self.offscreen_elements)
        elements = _truncate_elements(original_elements)
        omitted_counts = {
            "characters of text in view": _count_characters(self.segments) - _count_characters(segments),
            "elements in view": len(self.elements) - len(in_view),
            "options": _count_options(original_elements) - _count_options(elements),
        }
        notes = [f"{count} more {unit}" for unit, count in omitted_counts.items() if count]
        tabs = [
            TabInfo(tab.title[:MAX_TITLE_CHARACTERS], tab.url[:MAX_URL_CHARACTERS], tab.active) for tab in self.tabs
        ]
        return replace(
            self,
            url=self.url[:MAX_URL_CHARACTERS],
            title=self.title[:MAX_TITLE_CHARACTERS],
            tabs=tuple(tabs),
            error=self.error and self.error[:MAX_ERROR_CHARACTERS],
            elements=tuple(elements[: len(in_view)]),
            segments=tuple(map(_truncate_column, segments)),
            omitted=(*self.omitted, *notes),
            offscreen_elements=tuple(elements[len(in_view) :]),
            offscreen_segments=tuple(map(_truncate_column, self.offscreen_segments)),
        )


def _group_by_line(segments: Iterable[Segment]) -> list[list[Segment]]:
    return [list(row) for _, row in groupby(segments, lambda segment: segment.line)]


def _count_characters(segments: Iterable[Segment]) -> int:
    return sum(len(segment.text) for segment in segments)


def _count_options(elements: Iterable[Element]) -> int:
    return sum(len(element.options) for element in elements)


def _truncate_column(segment: Segment) -> Segment:
    if len(segment.column) <= MAX_NAME_CHARACTERS:
        return segment
    return replace(segment, column=segment.column[:MAX_NAME_CHARACTERS])


def _truncate_segments(segments: Iterable[Segment], max_bytes: int) -> list[Segment]:
    """Return the leading `segments` that fit in `max_bytes` of UTF-8 with a separator each. The last may be cut."""
    retained = []
    remaining_bytes = max_bytes
    for segment in segments:
        encoded = segment.text.encode()
        if len(encoded) >= remaining_bytes:
            if prefix := encoded[:remaining_bytes].decode(errors="ignore"):
                retained.append(replace(segment, text=prefix))
            break
        retained.append(segment)
        remaining_bytes -= len(encoded) + 1
    return retained


def _truncate_elements(elements: Iterable[Element]) -> list[Element]:
    """Return `elements` with each string within its limit, and without the options past their shared limit."""
    truncated = []
    option_characters = 0
    for element in elements:
        options = []
        for option in element.options:
            label = option[:MAX_NAME_CHARACTERS]
            option_characters += len(label) + 1
            if option_characters <= MAX_OPTION_CHARACTERS:
                options.append(label)
        truncated.append(
            replace(
                element,
                name=element.name[:MAX_NAME_CHARACTERS],
                value=element.value[:MAX_VALUE_CHARACTERS],
                state=tuple(state[:MAX_NAME_CHARACTERS] for state in element.state),
                options=tuple(options),
                context=element.context[:MAX_CONTEXT_CHARACTERS],
            )
        )
    return truncated
