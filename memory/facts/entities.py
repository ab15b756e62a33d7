"""Extracting the entities of a text that can be checked, and matching one in another text in any format."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache, partial
from itertools import pairwise

from memonaut.memory.retrieval.bm25 import UNSPACED_SCRIPTS

MAX_SHORT_ANSWER_WORDS = 4
MIN_LONG_NUMBER_DIGITS = 7  # such a number may be grouped in any way
MAX_SEPARATOR_CHARACTERS = 3  # between two runs of letters or digits, unless the value has a longer separator
MIN_NATIONAL_PHONE_DIGITS = 10
DEFAULT_PHONE_REGION = "US"  # for a number without a country code
EMAIL = r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d{1,2}(?:st|nd|rd|th)?"
DATE = (
    rf"\b(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|\d{{1,2}}[-/.]\d{{1,2}}[-/.]\d{{4}}"
    rf"|{DAY}(?: of)? {MONTH},? \d{{4}}|{MONTH} {DAY},? \d{{4}})\b"
)
LETTER_OR_DIGIT = rf"[^\W_{UNSPACED_SCRIPTS}]"
NUMBER = re.compile(rf"(?:(?<![\w)])-)?(?<!{LETTER_OR_DIGIT})(?<!\d[.,])\d+(?:[.,]\d+)*+(?![a-z]{{0,3}}\d)")
PHONE_DIGITS = rf"[+(]?\d[\d ()-]{{{MIN_LONG_NUMBER_DIGITS},}}\d"
ENTITY_CANDIDATE = re.compile(
    rf"(?i:{DATE})|{EMAIL}|https?://\S*[\w/]|(?<=[\"“])\w[^\"“”\n]{{0,80}}(?=[\"”])|{PHONE_DIGITS}"
    rf"|(?:(?<!\S)-)?[$€£¥]?{LETTER_OR_DIGIT}+(?:[-.,:/_']{LETTER_OR_DIGIT}+)*"
)
SENTENCE_OPENER = re.compile(r"(?:^|[.?!]\s+|\n)([A-Z][a-z]+) (?!(?:is|was|are|were|has|had|and|costs)\b)[a-z]")
# These are capitalised only at the start of a sentence, and assert nothing.
FUNCTION_WORDS = frozenset(
    "a according after all an and answer as at based both but by done each finished for from he here however i i've "  # noqa: SIM905
    "if in it it's its my no none not of ok on one our she so sorry sure task that the their there these they this "
    "those to unfortunately we when which with yes you your".split()
)
Matcher = Callable[[str], bool]


@lru_cache(256)
def create_matcher(value: str) -> Matcher:
    """Return a test of whether a text has `value`: the same date, amount or phone number, or letters and digits."""
    value = _normalize_text(value).strip()
    bare_value = value.strip("$€£¥% ").removesuffix(".")
    if re.fullmatch(DATE, bare_value) and (dates := _parse_date(bare_value)):
        return partial(_has_date, dates)
    amount = _parse_amount(bare_value)
    matchers: list[Matcher] = [] if amount is None else [partial(_has_amount, amount)]
    if amount is None or (bare_value.isdigit() and len(bare_value) >= MIN_LONG_NUMBER_DIGITS):
        pattern = re.compile(_format_spelling_pattern(value))
        matchers.append(lambda text: bool(pattern.search(text)))
    if re.fullmatch(PHONE_DIGITS, value):
        matchers.append(partial(_has_phone_number, value))
    return lambda text: any(matcher(_normalize_text(text)) for matcher in matchers)


def extract_entities(answer: str) -> list[str]:
    """Return the numbers, dates, codes, addresses, quotations and names in `answer`.

    An answer of a few words that has none of them is itself the one entity.
    """
    opener_spans = {match.span(1) for match in SENTENCE_OPENER.finditer(answer)}
    entities = [answer[slice(*span)] for span in _list_entity_spans(answer) if span not in opener_spans]
    if entities:
        return list(dict.fromkeys(entities))
    words = re.findall(r"[\w']+", answer.lower())
    is_short_claim = len(words) <= MAX_SHORT_ANSWER_WORDS and not FUNCTION_WORDS.issuperset(words)
    return [answer.strip()] if is_short_claim else []


def list_phone_numbers(text: str) -> list[str]:
    """Return the phone numbers in `text` that have a country code, or an area code and grouped digits."""
    if not re.search(r"\d{3}", text):
        return []
    from phonenumbers import Leniency, PhoneNumberMatcher

    numbers = []
    for match in PhoneNumberMatcher(text, DEFAULT_PHONE_REGION, Leniency.POSSIBLE):
        groups = re.findall(r"\d+", match.raw_string)
        is_grouped = len(groups) > 2 and len("".join(groups)) >= MIN_NATIONAL_PHONE_DIGITS
        if is_grouped or match.raw_string.startswith("+"):
            numbers.append(match.raw_string)
    return numbers


def _list_entity_spans(answer: str) -> list[tuple[int, int]]:
    """Return the start and end of each entity in `answer`. Adjacent capitalised words are one name."""
    spans: list[tuple[int, int]] = []
    name_end = None  # of the last span, if it is a name
    for match in ENTITY_CANDIDATE.finditer(answer):
        word = match[0]
        start, end = match.span()
        is_name = word.replace("-", "").replace("'", "").isalpha()
        is_quoted = answer[start - 1 : start] in ('"', "“")
        if is_name and not is_quoted and (word.lower() in FUNCTION_WORDS or word.lower() == word):
            continue
        if not is_name and not re.search(r"[\d@/_ ]|\.\w\w", word):
            continue
        if is_name and name_end is not None and answer[name_end:start] == " ":
            start, _ = spans.pop()
        spans.append((start, end))
        name_end = end if is_name else None
    return spans


@lru_cache(4096)
def _normalize_text(text: str) -> str:
    """Return `text` without case, accents, compatibility forms and zero-width spaces."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    unaccented = re.sub("[\u0300-\u036f\u200b]", "", decomposed)
    return unicodedata.normalize("NFC", unaccented).replace("\u2212", "-")


@lru_cache(4096)
def _parse_date(text: str) -> frozenset[date]:
    """Return each date that `text` can mean: two for `03/05/2024`, and none if it is invalid."""
    from dateutil import parser

    starts_with_year = text[:4].isdigit()
    dates = set()
    for is_day_first in (False,) if starts_with_year else (False, True):
        with suppress(ValueError, OverflowError):
            dates.add(parser.parse(text, dayfirst=is_day_first).date())
    return frozenset(dates)


def _has_date(dates: frozenset[date], text: str) -> bool:
    return any(dates & _parse_date(candidate) for candidate in re.findall(DATE, _normalize_text(text)))


def _parse_amount(text: str) -> Decimal | None:
    """Return the number that `text` spells, or None for a version, a code with leading zeros or other text."""
    for group_separator, decimal_separator in (",.", ".,"):
        integer_part = rf"-?(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group_separator}][0-9]{{3}})+)"
        if re.fullmatch(rf"{integer_part}(?:[{decimal_separator}][0-9]+)?", text):
            return Decimal(text.replace(group_separator, "").replace(decimal_separator, "."))
    return None


def _has_amount(amount: Decimal, text: str) -> bool:
    return amount in map(_parse_amount, NUMBER.findall(text))


def _has_phone_number(number: str, text: str) -> bool:
    """Return whether `text` has `number`, where only one of the two has the country code."""
    if "+" not in number + text:
        return False
    from phonenumbers import MatchType, is_number_match

    return any(is_number_match(number, other) == MatchType.NSN_MATCH for other in re.findall(PHONE_DIGITS, text))


def _format_spelling_pattern(value: str) -> str:
    """Return a pattern for the letters and digits of `value`, with any spaces and punctuation between their runs."""
    if re.fullmatch(r"\S+@\S*\w", value):
        return rf"(?<![\w.+-]){re.escape(value)}(?![\w-]|\.\w)"
    runs = re.findall(r"\d+|[^\W\d_]+", value)
    if not runs:
        return re.escape(value)
    max_separator_length = max([MAX_SEPARATOR_CHARACTERS, *map(len, re.findall(r"[\W_]+", value))])
    optional_separator = rf"[\W_]{{0,{max_separator_length}}}"
    required_separator = rf"[\W_]{{1,{max_separator_length}}}"
    characters = "".join(runs)
    if characters.isdigit() and len(characters) >= MIN_LONG_NUMBER_DIGITS:
        pattern = optional_separator.join(characters)
    else:
        pattern = runs[0]
        for previous_run, run in pairwise(runs):
            pattern += required_separator if previous_run.isdigit() and run.isdigit() else optional_separator
            pattern += run
    if runs[0].isdigit():
        pattern = rf"(?<!\d[.,]){pattern}"
    if re.match(LETTER_OR_DIGIT, characters[0]):
        pattern = rf"(?<!{LETTER_OR_DIGIT}){pattern}"
    if re.match(LETTER_OR_DIGIT, characters[-1]):
        pattern += rf"(?!{LETTER_OR_DIGIT})"
    if runs[-1].isdigit():
        pattern += r"(?![.,]\d)"
    return pattern
