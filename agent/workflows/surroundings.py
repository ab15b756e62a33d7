"""Telling duplicates apart, which are elements with the same role and name, by the text around them."""

from memonaut.agent.workflows.layout import Layout
from memonaut.envs.observation import Box, Element

MIN_SIMILARITY = 0.3  # the share of a duplicate's distinguishing text that must recur
MIN_MARGIN = 0.1
HALF_WEIGHT_DISTANCE_PIXELS = 16
HORIZONTAL_DISCOUNT = 20
FOREIGN_TEXT_WEIGHT = 0.05


def _measure_gaps(first: Box, second: Box) -> tuple[int, int]:
    """Return the horizontal and the vertical distance between the boxes."""
    left, top, right, bottom = first.corners
    other_left, other_top, other_right, other_bottom = second.corners
    return max(0, other_left - right, left - other_right), max(0, other_top - bottom + 2, top - other_bottom + 2)


def _weigh_texts(element: Element, duplicates: list[Element], page: Layout) -> dict[str, float]:
    """Return how closely each nearby text belongs to `element`: most in its row, then in the text before it."""
    weights: dict[str, float] = {}
    previous_order = max((duplicate.order for duplicate in duplicates if duplicate.order < element.order), default=-1)
    for segment in [*page.list_preceding(element), *page.list_following(element)]:
        if element.box.contains_centre_of(segment.box):
            continue
        horizontal, vertical = _measure_gaps(element.box, segment.box)
        duplicate_gaps = [_measure_gaps(duplicate.box, segment.box) for duplicate in duplicates]
        row_gaps = [across for across, down in duplicate_gaps if not down]
        if row_gaps:
            belongs = not vertical and horizontal == min(row_gaps)
        else:
            belongs = previous_order < segment.order < element.order
        distance = vertical + horizontal / HORIZONTAL_DISCOUNT
        weight = (1 if belongs else FOREIGN_TEXT_WEIGHT) / (1 + distance / HALF_WEIGHT_DISTANCE_PIXELS)
        text = segment.text.casefold()
        weights[text] = max(weight, weights.get(text, 0))
    return weights


def select_by_surroundings(
    element: Element, duplicates: list[Element], recorded: Layout, candidates: list[Element], current: Layout
) -> Element | None:
    """Return the one of `candidates` that has the text that distinguished `element` from its `duplicates`, or None."""
    other_weights = [
        _weigh_texts(duplicate, duplicates, recorded) for duplicate in duplicates if duplicate is not element
    ]
    distinguishing = {}
    for text, weight in _weigh_texts(element, duplicates, recorded).items():
        margin = weight - max((weights.get(text, 0) for weights in other_weights), default=0)
        if margin > MIN_MARGIN:
            distinguishing[text] = margin
    if not distinguishing:
        return candidates[duplicates.index(element)] if len(candidates) == len(duplicates) else None

    def measure_similarity(candidate: Element) -> float:
        weights = _weigh_texts(candidate, candidates, current)
        recurring = sum(margin * min(1, 2 * weights.get(text, 0)) for text, margin in distinguishing.items())
        return recurring / sum(distinguishing.values())

    similarities = list(map(measure_similarity, candidates))
    best, runner_up, *_ = sorted([*similarities, 0], reverse=True)
    is_clear = best >= MIN_SIMILARITY and best - runner_up >= MIN_MARGIN
    return candidates[similarities.index(best)] if is_clear else None
