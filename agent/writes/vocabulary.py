"""The word lists of vocabulary.toml, the kinds of change that words name, and whole-word text matching."""

import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files

from memonaut.agent.workflows.lexicon import GENERAL_OPERATIONS, SPECIFIC_OPERATIONS, list_stems, stem_word
from memonaut.agent.workflows.tokens import parse_date

_TABLES = tomllib.loads((files(__package__) / "vocabulary.toml").read_text("utf-8"))
_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:\.\d+)?|[^\W\d_\u3040-\u9fff]+")  # each CJK character is a word
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}\b)")
_TRAILING_ZEROS = re.compile(r"(\.\d*?[1-9])0+\b|\.0+\b")
DATE_FORMATS = ("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%B %d, %Y", "%d %B %Y", "%b %d, %Y", "%d %b %Y")

# Kinds that any form can have. For these, the changed fields say more about the change than the control does.
GENERIC_KINDS = frozenset(
    {"create", "edit", "comment", "send", "upload", "copy", "submit", "continue", "any", "unknown"}
)
# Kinds that a task must name explicitly.
SEVERE_KINDS = frozenset({"delete", "empty", "buy", "logout"})
IMPLYING_KINDS = {kind: frozenset(kinds.split()) for kind, kinds in _TABLES["implied_by"].items()}


@lru_cache
def get_words(list_name: str) -> frozenset[str]:
    """Return the words of the list `list_name` in vocabulary.toml."""
    return frozenset(_TABLES[list_name].split())


@lru_cache
def get_stems(list_name: str) -> frozenset[str]:
    """Return the stems of the list `list_name` in vocabulary.toml."""
    return frozenset(map(stem_word, get_words(list_name)))


def has_stem(stems: Iterable[str], *list_names: str) -> bool:
    """Return whether any of `stems` is in one of the lists `list_names`."""
    return any(stem in get_stems(list_name) for stem in stems for list_name in list_names)


_VERB_KINDS = {stem_word(verb): kind for kind, verbs in _TABLES["verbs"].items() for verb in verbs.split()}


def list_specific_kinds(stems: Iterable[str]) -> list[str]:
    """Return the kinds of change, other than creating and editing, that `stems` name in the lexicon."""
    operations = [name for stem in stems for name in sorted(SPECIFIC_OPERATIONS.get(stem, ()))]
    changes = [name for name in operations if name not in get_words("read_operations")]
    return ["edit" if name in get_words("edit_operations") else name for name in changes]


def list_verb_kinds(stem: str) -> list[str]:
    """Return the kinds of change that `stem` names as the verb of a clause or a label."""
    if specific_kinds := list_specific_kinds([stem]):
        return specific_kinds
    if stem in _VERB_KINDS:
        return [_VERB_KINDS[stem]]
    if stem == "add":  # it may extend a record, but never overwrites one
        return ["create"]
    return sorted(GENERAL_OPERATIONS.get(stem, frozenset()) - {"view"})


def has_read_operation(stems: Iterable[str]) -> bool:
    """Return whether `stems` name logging in, sorting, searching, filtering, downloading or printing."""
    read_operations = get_words("read_operations")
    return any(stem == "filter" or SPECIFIC_OPERATIONS.get(stem, frozenset()) & read_operations for stem in stems)


def list_identifier_stems(identifier: str) -> list[str]:
    """Return the stems of an identifier such as `deleteUser`, `row_delete` or `sign-in`."""
    return list_stems(re.sub(r"[\W_]+", " ", _CAMEL_CASE_BOUNDARY.sub(" ", identifier)))


@lru_cache(maxsize=1024)
def normalize_text(text: str) -> str:
    """Return the lowercase words and numbers of `text`, each preceded and followed by one space."""
    text = _TRAILING_ZEROS.sub(lambda match: match[1] or "", _THOUSANDS_SEPARATOR.sub("", text))
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def contains_text(text: str, part: str) -> bool:
    """Return whether `text` has `part` as whole words, ignoring case, punctuation and the format of a date."""
    normalized_part = normalize_text(part)
    if not normalized_part.strip():
        return bool(part.strip()) and part.strip() in text
    if normalized_part in normalize_text(text):
        return True
    date = parse_date(part)
    if date is None:
        return False
    spellings = [date.strftime(date_format) for date_format in DATE_FORMATS]
    unpadded_text = normalize_text(text).replace(" 0", " ")
    return any(normalize_text(spelling).replace(" 0", " ") in unpadded_text for spelling in spellings)
