"""Where on a recorded screenshot an action's target or a recalled text is."""

from dataclasses import dataclass

from memonaut.envs.observation import Box, Observation, format_line
from memonaut.memory.episodes import Step
from memonaut.memory.evidence import describe_field, normalize_line

POINT_MARKER_PIXELS = 16


@dataclass(frozen=True)
class Location:
    """The source of `text`. `box` is None if the text was outside the screenshot of that step."""

    episode_id: str
    step_index: int
    text: str
    box: Box | None


def get_target_box(step: Step) -> Box | None:
    """Return the box of the element or point that `step` acts on, or None if it has none."""
    if element := step.observation.element(step.action.element):
        return element.box if element.box.width > 0 else None
    if step.action.point is None:
        return None
    left, top = (round(coordinate) - POINT_MARKER_PIXELS // 2 for coordinate in step.action.point)
    return Box(left, top, POINT_MARKER_PIXELS, POINT_MARKER_PIXELS)


def find_order_box(observation: Observation, order: int, text: str) -> Box | None:
    """Return the box of `text` in the viewport, given the reading `order` of its segment or element, or None."""
    for row in observation.rows:
        for segment in row:
            if segment.order == order:
                is_complete = text.casefold() in segment.text.casefold()
                return segment.box if is_complete else Box.from_union(other.box for other in row)
    return next((element.box for element in observation.elements if element.order == order), None)


def find_line_box(observation: Observation, line: str, word: str = "") -> Box | None:
    """Return the box in the viewport of `line`, a line of evidence, narrowed to the segment with `word`, or None."""
    rows = [(" ".join(format_line(row).split()), row) for row in observation.rows]
    matching_rows = [row for text, row in rows if text == line] or [row for text, row in rows if line in text]
    if matching_rows:
        segments = [segment for segment in matching_rows[0] if word and word in segment.text][:1] or matching_rows[0]
        return Box.from_union(segment.box for segment in segments)
    fields = (element for element in observation.elements if element.value)
    return next((element.box for element in fields if normalize_line(describe_field(element)) == line), None)
