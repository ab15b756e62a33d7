"""Deciding from the page's state whether an action took effect."""

import re
import unicodedata
from decimal import Decimal, InvalidOperation

from memonaut.envs.observation import Observation


def _normalize_text(text: str) -> str:
    """Return the letters and digits of `text`, without case or accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _parse_number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _is_subsequence(part: str, whole: str) -> bool:
    remaining = iter(whole)
    return all(character in remaining for character in part)


def _strip_leading_zeros(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text)


def _count_common_prefix(first: str, second: str) -> int:
    length = min(len(first), len(second))
    return next((index for index in range(length) if first[index] != second[index]), length)


def is_same_source(typed: str, actual: str) -> bool:
    """Return whether an editor's content `actual` equals `typed`, apart from line endings and outer whitespace."""
    return typed.strip().splitlines() == actual.replace("\xa0", " ").strip().splitlines()


def has_added_brackets(typed: str, actual: str) -> bool:
    """Return whether a field's content `actual` has more closing brackets than `typed`."""
    return any(actual.count(bracket) > typed.count(bracket) for bracket in ")]}")


def has_lost_input(typed: str, actual: str, surroundings: str = "") -> bool:
    """Return whether a field that reads `actual` dropped or clamped `typed`, as opposed to reformatting it.

    `surroundings` is the text around the field, where a tag input moves what it is given.
    """
    expected = _normalize_text(typed)
    content = _normalize_text(actual)
    if expected in content or _normalize_text(_strip_leading_zeros(typed)) in content:
        return False
    typed_number = _parse_number(typed)
    actual_number = _parse_number(actual)
    if typed_number is not None and actual_number is not None:
        return abs(typed_number - actual_number) >= 1
    nearby_text = content + _normalize_text(surroundings)
    if all(_normalize_text(word) in nearby_text for word in re.split(r"[\s,;]+", typed)):
        return False
    return _is_subsequence(content, expected)


def has_lost_insertion(typed: str, before: str, after: str, surroundings: str = "") -> bool:
    """Return `has_lost_input` for the text that was inserted into a field that read `before` and now reads `after`."""
    if _normalize_text(typed) in _normalize_text(after):
        return False
    start = _count_common_prefix(before, after)
    end = len(after) - _count_common_prefix(before[start:][::-1], after[start:][::-1])
    return has_lost_input(typed, after[start:end], surroundings)


def describe_content(observation: Observation) -> set[tuple[object, ...]]:
    """Return the URL, texts, values and choices of `observation`, without geometry or focus."""
    content: set[tuple[object, ...]] = {(observation.url,)}
    content.update((segment.text,) for segment in observation.all_segments)
    for element in observation.all_elements:
        content.add((element.name, element.value, "checked" in element.state, "selected" in element.state))
    return content


def describe_layout(observation: Observation) -> list[tuple[object, ...]]:
    """Return the URL, texts and values of `observation` in reading order, with their boxes."""
    segments = [(segment.text, segment.box) for segment in observation.all_segments]
    elements = [(element.id, element.name, element.value, element.box) for element in observation.all_elements]
    return [(observation.url,), *segments, *elements]
