"""Recognising labels in text, and search fields by theirs."""

import re

from memonaut.envs.observation import Element

MAX_LABEL_WORDS = 4
MAX_LABEL_CHARACTERS = 59
LABELLED_VALUE = re.compile(r"((?:\S+ ){0,5}?\S+?)(?:: |：| [=–→] | is |\t)\s*(.+?)\.?", re.DOTALL)  # noqa: RUF001


def is_label(text: str) -> bool:
    """Return whether `text` may label the value after it: it is short, has no digit and is no sentence."""
    is_short = len(text.split()) <= MAX_LABEL_WORDS and len(text) <= MAX_LABEL_CHARACTERS
    return is_short and not re.search(r"\d|\.$", text)


def split_label(text: str) -> tuple[str, str]:
    """Return the label and the value of `text`, as in `Price: $5`. Without a label, return "" and `text`."""
    match = LABELLED_VALUE.fullmatch(text)
    return (match[1], match[2]) if match else ("", text)


def is_search_field(field: Element | None) -> bool:
    """Return whether `field` searches or filters, by its role or its label."""
    return field is not None and (field.role == "searchbox" or bool(re.search("(?i)search|filter", field.name)))
