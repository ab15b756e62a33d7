"""The values that a model typed without a source, and the page text that only repeats them."""

from collections.abc import Iterable
from typing import NamedTuple

from memonaut.memory.episodes import Step
from memonaut.memory.facts.entities import create_matcher, extract_entities
from memonaut.memory.facts.labels import is_search_field

MIN_ECHO_CHARACTERS = 3  # a shorter value occurs on a page by chance


class InventedValue(NamedTuple):
    """A typed `text` without a source. `is_query` means that it went into a search field."""

    text: str
    is_query: bool


def list_invented_values(steps: Iterable[Step]) -> list[InventedValue]:
    """Return the values without a source that `steps` typed successfully."""
    return [
        InventedValue(claim.text, is_search_field(step.observation.element(step.action.element)))
        for step in steps
        if step.action.kind == "type" and not step.error
        for claim in step.claims
        if not claim.source
    ]


def is_invented_echo(text: str, invented_values: Iterable[InventedValue]) -> bool:
    """Return whether `text` repeats one of `invented_values`. A search result that adds an entity doesn't."""
    for value in invented_values:
        if len(value.text) < MIN_ECHO_CHARACTERS or not create_matcher(value.text)(text):
            continue
        if not value.is_query or all(create_matcher(entity)(value.text) for entity in extract_entities(text)):
            return True
    return False
