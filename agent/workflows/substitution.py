"""Replacing a demonstration's values with new ones, in the spellings that pages and fields use."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

from memonaut.agent.workflows.tokens import UNAMBIGUOUS_DATE_FORMATS, parse_date

DAY_MONTH_FORMATS = ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")
SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    str.lower,
    str.upper,
    lambda value: value.replace(" ", "_"),
    lambda value: re.sub(r"\W+", "-", value.lower()).strip("-"),
    lambda value: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", value),
    lambda value: value.lstrip("#$€£"),
    quote_plus,
    quote,
)


@lru_cache(maxsize=50_000)
def normalize_text(text: str) -> str:
    """Return `text` without differences of case, whitespace and a label's trailing marks."""
    return " ".join(text.casefold().split()).strip(" :*")


def _list_spellings(old: str, new: str) -> Iterator[tuple[str, str]]:
    for spell in SPELLINGS:
        if spell(old).strip():
            yield spell(old), spell(new)
    old_date = parse_date(old)
    new_date = parse_date(new)
    if old_date and new_date:
        formats: tuple[str, ...] = UNAMBIGUOUS_DATE_FORMATS
        if old_date.day != old_date.month:  # otherwise the demonstration doesn't show which comes first
            formats += DAY_MONTH_FORMATS
        for date_format in formats:
            yield old_date.strftime(date_format), new_date.strftime(date_format)


def split_value(value: str) -> tuple[str, ...]:
    """Return the first word of `value`, the rest and the last word, as a form may ask for them. A word has none."""
    words = value.split()
    return (words[0], " ".join(words[1:]), words[-1]) if len(words) > 1 else ()


def _compile_alternatives(texts: list[str]) -> re.Pattern[str]:
    """Return a pattern for any of `texts` as whole words, and not as a part of a longer number."""
    alternatives = [r"\s+".join(map(re.escape, text.split())) for text in sorted(texts, key=len, reverse=True)]
    pattern = rf"(?<![^\W_])(?<!\d[.,:-])(?:{'|'.join(alternatives) or '(?!)'})(?![^\W_]|(?<=\d)[.,:-]\d)"
    return re.compile(pattern, re.IGNORECASE)


@lru_cache(maxsize=4096)
def compile_value(value: str) -> re.Pattern[str]:
    """Return a pattern for each spelling of `value`."""
    return _compile_alternatives(list({old for old, _ in _list_spellings(value, value)}))


def contains_value(text: str, value: str) -> bool:
    """Return whether `text` has `value` as whole words, in any spelling."""
    folded = text.casefold()
    if not all(word in folded for word in _list_invariant_words(value)):  # much faster than compiling a pattern
        return False
    return bool(compile_value(value).search(text))


def equals_value(text: str, value: str) -> bool:
    """Return whether `text` is `value`, in any spelling."""
    return contains_value(text, value) and bool(compile_value(value).fullmatch(text))


@lru_cache(maxsize=4096)
def _list_invariant_words(value: str) -> list[str]:
    """Return the runs of ASCII letters and digits that every spelling of `value` has."""
    return [] if parse_date(value) else [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", value)]


class Substitution:
    """New values by the old values that they replace. An old value that stays maps to itself."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = dict(values)
        self._spellings: dict[str, str] = {}
        for old, new in self.values.items():
            for old_spelling, new_spelling in _list_spellings(old, new):
                self._spellings.setdefault(old_spelling, new_spelling)
        self._normalized = {normalize_text(old): new for old, new in reversed(self._spellings.items())}
        self._pattern = _compile_alternatives(list(self._spellings))

    @property
    def changes_values(self) -> bool:
        """Whether any new value differs from its old one."""
        return any(old != new for old, new in self.values.items())

    def apply(self, text: str) -> str:
        """Return `text` with each old value replaced, all at once."""
        return self._pattern.sub(self._replace_match, text)

    def apply_to_url(self, path: str) -> str:
        """Return a URL's `path` and query with each old value replaced by the percent-encoded new one."""

        def encode_match(match: re.Match[str]) -> str:
            replacement = self._replace_match(match)
            is_encoded = bool(re.search("[%+]", match[0])) or replacement == match[0]
            return replacement if is_encoded else quote(replacement, safe="")

        return self._pattern.sub(encode_match, path)

    def _replace_match(self, match: re.Match[str]) -> str:
        return self._spellings.get(match[0], self._normalized.get(normalize_text(match[0]), match[0]))

    def corresponds(self, old_text: str, new_text: str) -> bool:
        """Return whether `new_text` is `old_text`, with the new values. A part may equal an old value by chance."""
        if normalize_text(new_text) == normalize_text(self.apply(old_text)):
            return True
        is_whole_value = normalize_text(old_text) in self._normalized
        return not is_whole_value and normalize_text(new_text) == normalize_text(old_text)
