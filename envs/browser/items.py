"""The elements and text runs that the page scripts report, before they are numbered."""

from dataclasses import dataclass
from typing import Any

from memonaut.envs.actions import Point
from memonaut.envs.browser.nodes import Node
from memonaut.envs.observation import MAX_OFFSCREEN_CHARACTERS, MAX_OFFSCREEN_ELEMENTS, Box, Element, Segment


@dataclass
class Item:
    """The position of an element or text run, in the pixels of the outermost frame that it has been mapped to."""

    box: tuple[float, float, float, float]  # x, y, width, height
    point: Point | None  # at which it passed the hit test
    is_visible: bool  # false if it is covered
    distance: float | None  # from the scrollport, or None inside it

    @property
    def pixel_box(self) -> Box:
        """`box` in whole pixels."""
        return Box(*map(round, self.box))


@dataclass
class TextItem(Item):
    """A run of text."""

    text: str
    continues_line: bool
    column: tuple[str, int | None, int]  # header, index and column count

    def to_segment(self, order: int, line: int) -> Segment:
        """Return the segment at reading position `order` on `line`."""
        return Segment(self.text, self.pixel_box, order, line, *self.column)


@dataclass
class ElementItem(Item):
    """An operable element."""

    node: Node
    role: str
    name: str
    value: str
    state: tuple[str, ...]
    options: tuple[str, ...]
    context: str

    def to_element(self, element_id: int, order: int) -> Element:
        """Return the element with `element_id` at reading position `order`."""
        return Element(
            element_id, self.role, self.name, self.pixel_box, order, self.value, self.state, self.options, self.context
        )


def parse_item(data: dict[str, Any], node: Node) -> Item:
    """Return the item in `data`, a result of `serializeItem` in scripts/observe.js. `node` is an element's node."""
    position = (data["box"], data["point"], data["isVisible"], data["distance"])
    if data["kind"] == "text":
        return TextItem(*position, data["text"], data["continuesLine"], data.get("column", ("", None, 0)))
    return ElementItem(
        *position,
        node=node,
        role=data["role"],
        name=data["name"],
        value=data["value"],
        state=tuple(data["state"]),
        options=tuple(data["options"]),
        context=data["context"],
    )


def _truncate_at_word(text: str, max_length: int, keep_end: bool) -> str:
    """Return the whole words in the first `max_length` characters of `text`, or in the last if `keep_end`."""
    if len(text) <= max_length:
        return text
    if keep_end:
        return text[-max_length - 1 :].partition(" ")[2]
    return text[: max_length + 1].rpartition(" ")[0]


def limit_offscreen_items(items: list[Item]) -> list[Item]:
    """Return `items` without the most distant offscreen items that exceed the element and character limits."""
    offscreen_items = [item for item in items if item.distance is not None and item.is_visible]
    element_count = 0
    remaining_characters = MAX_OFFSCREEN_CHARACTERS
    for item in sorted(offscreen_items, key=lambda item: item.distance or 0):
        if isinstance(item, TextItem):
            length = len(item.text)
            item.text = _truncate_at_word(item.text, remaining_characters, keep_end=item.box[1] < 0)
            item.is_visible = bool(item.text)
            remaining_characters = max(0, remaining_characters - length)
        else:
            element_count += 1
            item.is_visible = element_count <= MAX_OFFSCREEN_ELEMENTS
    return [item for item in items if item.distance is None or item.is_visible]
