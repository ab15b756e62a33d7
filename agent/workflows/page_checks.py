"""Checks that the current page is the one that the demonstration had at the same step. Each raises `MismatchError`."""

import re
from collections.abc import Sequence
from urllib.parse import unquote_plus, urlsplit

from memonaut.agent.workflows.layout import VALUE_ROLES, Layout
from memonaut.agent.workflows.lexicon import ABSENCE_WORDS, ERROR_WORDS, FORM_ERROR_WORDS
from memonaut.agent.workflows.substitution import Substitution, contains_value, normalize_text
from memonaut.agent.workflows.text_template import MismatchError
from memonaut.envs.observation import Observation

MIN_CONTROL_OVERLAP = 0.5
MAX_MESSAGE_CHARACTERS = 300
MAX_ECHO_COUNT = 2  # lines in which a page repeats a search that found nothing


def _mask_numbers(text: str) -> str:
    return re.sub(r"[1-9]\d*", "1", normalize_text(text))


def _get_path(observation: Observation) -> str:
    return unquote_plus(urlsplit(observation.url).path)


def _list_controls(page: Layout) -> set[tuple[str, str]]:
    return {(element.role, _mask_numbers(element.name)) for element in page.elements}


def _list_words(line: str) -> set[str]:
    return set(re.findall(r"\w+", line.casefold().replace("n't", " not")))


def check_page(recorded: Layout, current: Layout, substitution: Substitution) -> None:
    """Check that the page has the same path, the same title or most of the same controls, and the right record."""
    old = recorded.observation
    new = current.observation
    for old_value, new_value in substitution.values.items():
        is_subject = contains_value(old.title, old_value) and "{{" not in old_value
        if is_subject and not contains_value(new.title, new_value) and not current.shows(new_value):
            raise MismatchError(f"The page is {new.title!r}, which is not about {new_value!r}.")
    old_path = _get_path(old)
    if _mask_numbers(_get_path(new)) in (_mask_numbers(old_path), _mask_numbers(substitution.apply(old_path))):
        return
    if substitution.corresponds(old.title, new.title):
        return
    old_controls = _list_controls(recorded)
    new_controls = _list_controls(current)
    overlap = len(old_controls & new_controls) / max(1, min(len(old_controls), len(new_controls)))
    if not substitution.changes_values or overlap < MIN_CONTROL_OVERLAP:
        raise MismatchError(f"The page is {new.title!r} at {new.url}, and was {old.title!r}.")


def _list_messages(pages: Sequence[Layout], words: frozenset[str], values: list[str]) -> list[str]:
    """Return the lines that only the last of `pages` has, and that have one of `words` outside of `values`."""
    earlier_lines = {line for page in pages[:-1] for line in page.lines}
    mask = Substitution(dict.fromkeys(values, " "))
    added = [line for line in pages[-1].lines if line not in earlier_lines and len(line) <= MAX_MESSAGE_CHARACTERS]
    return [line for line in added if not words.isdisjoint(_list_words(mask.apply(line)))]


def _list_fields(page: Layout) -> set[str]:
    return {element.name for element in page.elements if element.role in VALUE_ROLES}


def check_effect(recorded: tuple[Layout, Layout], current: tuple[Layout, Layout]) -> None:
    """Check that an action did what it did in the demonstration. Each pair is the page before it and after it."""
    old_before, old_after = recorded
    new_before, new_after = current
    old_invalid_count = sum("invalid" in element.state for element in old_after.elements)
    is_submitted = _list_fields(old_before) - _list_fields(old_after)
    if is_submitted and _list_fields(new_before) == _list_fields(new_after):
        invalid = [element.name for element in new_after.elements if "invalid" in element.state]
        detail = f" {invalid[0]!r} is invalid." if len(invalid) > old_invalid_count else ""
        raise MismatchError(f"The form is still open, and the demonstration had left it.{detail}")


def check_no_error(recorded: Sequence[Layout], current: Sequence[Layout], substitution: Substitution) -> None:
    """Check that the last of the `current` pages has no new error message that the last `recorded` page lacks."""
    is_form_open = bool(_list_fields(current[-1])) and current[-2].observation.title == current[-1].observation.title
    words = ERROR_WORDS | FORM_ERROR_WORDS if is_form_open else ERROR_WORDS
    old_messages = _list_messages(recorded, words, list(substitution.values))
    old_words = {word for line in old_messages for word in _list_words(line)}
    old_lines = {line for page in recorded for line in page.lines}
    for line in _list_messages(current, words - old_words, list(substitution.values.values())):
        if line not in old_lines:
            raise MismatchError(f"The page reports {line!r}.")


def _count_mentions(page: Layout, value: str) -> int:
    return sum(contains_value(line, value) for line in page.lines) or page.shows(value)


def check_absence(recorded: Sequence[Layout], current: Layout, substitution: Substitution) -> None:
    """Check that `current` has the evidence on which the demonstration gave up, on the last of its `recorded` pages.

    That is the same message of absence or refusal, or a page that lacks a value of the task as the recorded one did.
    """
    last = recorded[-1]
    values = {old: new for old, new in substitution.values.items() if "{{" not in old}
    for old_value, new_value in values.items():
        if _count_mentions(current, new_value) > _count_mentions(last, old_value) <= MAX_ECHO_COUNT:
            raise MismatchError(f"The demonstration gave up without {old_value!r}, but the page has {new_value!r}.")
    lacks_value = not all(map(last.shows, values))
    messages = _list_messages(recorded, ABSENCE_WORDS | ERROR_WORDS | FORM_ERROR_WORDS, list(values))
    current_lines = set(map(_mask_numbers, current.lines))
    recurs = any(_mask_numbers(substitution.apply(line)) in current_lines for line in messages)
    if not (recurs or lacks_value):
        raise MismatchError("The demonstration gave up here, but the page does not show the same reason.")
    old_names = {name for _, name in _list_controls(last)}
    old_names.update(_mask_numbers(substitution.apply(element.name)) for element in last.elements)
    added = sorted(name for _, name in _list_controls(current) if name not in old_names)
    was_searched = any(contains_value(element.value, value) for element in last.elements for value in values)
    if added and (was_searched or not lacks_value):
        raise MismatchError(f"The demonstration gave up here, but the page now offers {added[0]!r}.")
