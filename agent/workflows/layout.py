"""A page's rows and columns, inside and outside the viewport."""

from bisect import bisect_left
from collections import Counter
from functools import cached_property

from memonaut.agent.workflows.substitution import contains_value, normalize_text
from memonaut.envs.observation import FIELD_ROLES, Box, Element, Observation, Segment

ALIGNMENT_TOLERANCE_PIXELS = 3
MAX_PRECEDING_SEGMENTS = 25
VALUE_ROLES = FIELD_ROLES | {"listbox", "slider"}
TOGGLE_ROLES = frozenset({"checkbox", "radio", "switch"})


def overlap_vertically(first: Box, second: Box) -> bool:
    """Return whether the boxes share at least half of the lower one's height."""
    overlap = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    return overlap >= min(first.height, second.height) / 2


def are_aligned(first: Box, second: Box) -> bool:
    """Return whether the boxes have the same left or right edge."""
    left_distance = abs(first.x - second.x)
    right_distance = abs(first.x + first.width - second.x - second.width)
    return min(left_distance, right_distance) <= ALIGNMENT_TOLERANCE_PIXELS


class Layout:
    """An observation, with the lookups that matching repeats."""

    def __init__(self, observation: Observation) -> None:
        self.observation = observation
        self.elements = observation.all_elements
        self.segments = observation.all_segments
        self._orders = [segment.order for segment in self.segments]

    @cached_property
    def text_counts(self) -> Counter[str]:
        """How many segments have each normalized text."""
        return Counter(normalize_text(segment.text) for segment in self.segments)

    @cached_property
    def lines(self) -> list[str]:
        """The text of each line."""
        lines: dict[int, list[str]] = {}
        for segment in self.segments:
            lines.setdefault(segment.line, []).append(segment.text)
        return [" ".join(texts) for texts in lines.values()]

    @cached_property
    def _content(self) -> str:
        names = [element.name for element in self.elements]
        options = [option for element in self.elements for option in element.options]
        return " \0 ".join([self.observation.title, *self.lines, *names, *options])

    def shows(self, value: str) -> bool:
        """Return whether the title, the text, a label or an option has `value`."""
        return contains_value(self._content, value)

    def list_preceding(self, item: Element | Segment, count: int = MAX_PRECEDING_SEGMENTS) -> list[Segment]:
        """Return up to `count` segments before `item`, nearest first."""
        index = bisect_left(self._orders, item.order)
        return self.segments[max(0, index - count) : index][::-1]

    def list_following(self, item: Element | Segment, count: int = MAX_PRECEDING_SEGMENTS) -> list[Segment]:
        """Return up to `count` segments after `item`, nearest first."""
        index = bisect_left(self._orders, item.order + 1)
        return self.segments[index : index + count]

    def list_row(self, item: Element | Segment) -> list[Segment]:
        """Return the other segments in the row of `item`. They are adjacent in reading order, unlike a sidebar's."""
        sides = (self.list_preceding(item), self.list_following(item))
        lines = {side[0].line for side in sides if side and overlap_vertically(side[0].box, item.box)}
        if isinstance(item, Segment):
            lines.add(item.line)
        row = []
        for side in sides:
            for segment in side:
                if segment.line not in lines and not overlap_vertically(segment.box, item.box):
                    break
                lines.add(segment.line)
                row.append(segment)
        return sorted(row, key=lambda segment: segment.order)

    def get_column(self, element: Element) -> str:
        """Return the header of the table column that has the text of `element`, or an empty string."""
        nearby = [*self.list_following(element, 1), *self.list_preceding(element, 1)]
        return next((segment.column for segment in nearby if element.box.contains_centre_of(segment.box)), "")
