"""Which stated facts replace earlier ones: those whose label names something that has a single value."""

import re

from memonaut.memory.facts.pii import classify_label
from memonaut.memory.retrieval.bm25 import split_terms

SYNONYMS = {
    r"\b(?:telephone|tel)\b": "phone",
    r"\b(?:mobile|cell) ?(?:phone)?\b": "mobile ",
    r"\be ?mail(?: address)?\b": "email",
    r"\b(?:zip|post|postal) ?code\b|\bzip\b": "postcode",
    r"\b(?:surname|family name)\b": "last name",
    r"\b(?:forename|given name)\b": "first name",
    r"\b(?:date of birth|birth ?date|dob)\b": "birthday",
    r"\bfavourite\b": "favorite",
}
FILLER_TERMS = frozenset(["my", "the", "number", "no", "nr", "full", "new", "current"])
SINGLE_VALUED = re.compile(
    r"\b(?:favorite|preferred|default|current|main|primary|new)\b"
    r"|\b(?:number|no|nr|id|code|pin|name|username|login|mobile|postcode|city|town|state|region|country|birthday|age"
    r"|date|size|height|weight|gender|employer|company|job|occupation|title|salary|budget|currency|time ?zone|plan"
    r"|status|seat|preference|website)$"
)
MULTI_VALUED = re.compile(r"\b(?:allerg|intoleran|medic|child|kid|son\b|daughter|sibling|friend|pet\b|dog|cat\b)")


def get_topic(relation: str) -> str | None:
    """Return a key that is equal for synonymous labels, or None if `relation` can have several values at once."""
    label = " ".join(split_terms(relation))
    for pattern, replacement in SYNONYMS.items():
        label = re.sub(pattern, replacement, label).strip()
    if MULTI_VALUED.search(label) or not (classify_label(relation) or SINGLE_VALUED.search(label)):
        return None
    return " ".join(sorted(set(label.split()) - FILLER_TERMS)) or label
