"""Whether an answer asserts an expected value: as whole words, with equal numbers, and not negated."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

CONTEXT_CHARACTERS = 120  # on each side of a match
MAX_TRAILING_ZEROS = 4
MAX_NUMBER_LENGTH = 24
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts in which a word needs no space around it
WORD_CHARACTER = re.compile(rf"[^\W_{UNSPACED}]")
PUNCTUATION_VARIANTS = str.maketrans("\u2212\u2013\u2019", "--'")
NUMBER = re.compile(r"(?<![\w.,/:-])-?\d+(?:[.,']\d+)*+(?![/:-]\d)")
# Of thousands and of decimals. The first pair that fits a number decides its value.
SEPARATOR_PAIRS = ((",", "."), (".", ","), (" ", "."), (" ", ","), ("'", "."))

# What makes a match part of a longer value, such as -12, 3.12, A-12, 12:30 or non-smoking.
NUMBER_PREFIX = re.compile(r"(?:-|\d[.,/:']|(?<!\w)\.|\b(?:minus|negative) )$")
NUMBER_SUFFIX = re.compile(r"[.,/:'-]\d")
HYPHENATED_PREFIX = re.compile(r"\w-$")

_NEGATION = r"(?:\b(?:not|cannot|never|neither|nor|without|nicht|keine?|pas|не)|n't)"
_CLAUSE_WORD = r"(?!(?:is|are|was|were|and|but|so|only|just)\b)[\w']+"
_OPENING = r"[ \"'“*($€£¥]*$"
NEGATING_PREFIX = re.compile(
    rf"(?:{_NEGATION}(?: {_CLAUSE_WORD}){{0,2}}"
    rf"|(?:{_NEGATION} (?:think|believe|know|sure|certain|tell)|\bno idea)(?: (?!but\b)[\w']+)*"
    rf"|\b(?:than|instead of|except|or)) {_OPENING}"
)
NEGATING_DETERMINER = re.compile(r"\bno $")
NEGATING_SUFFIX = re.compile(r" (?:or\b|is (?:wrong|incorrect)|is(?: not|n't) (?:right|correct|the answer))")
# These are answers only if they stand alone: "No, it isn't" is one, and "no idea" is not.
NEGATIVE_ANSWERS = ("no", "non", "нет")
CLAUSE_END = re.compile(r"$|[^\w\s-]| [^\w\s]| (?:it|there|the|they|this|that|he|she|we|you|because)\b")


def normalize_text(text: str) -> str:
    """Return `text` case-folded, with single spaces, and with a minus sign next to its digits."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(PUNCTUATION_VARIANTS)
    text = re.sub(r"-([$€£¥])(?=\d)", r"\1-", text)
    return " ".join(text.split())


def parse_number(text: str) -> Decimal | None:
    """Return the value of `text`, or None if it is no number, as 1.2.3 and 007 are not. 1,299 is 1299."""
    for thousands, point in SEPARATOR_PAIRS:
        integer = rf"-?(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+)"
        if re.fullmatch(rf"{integer}(?:[{point}]\d+)?", text, re.ASCII):
            return Decimal(text.replace(thousands, "").replace(point, "."))
    return None


def _list_spellings(number: str) -> list[str]:
    value = parse_number(number) if len(number) <= MAX_NUMBER_LENGTH else None
    if value is None:
        return [number]
    spellings = {number}
    for decimals in range(len(number) + MAX_TRAILING_ZEROS):
        grouped = f"{value:,.{decimals}f}"
        for thousands, point in SEPARATOR_PAIRS:
            spellings.add(grouped.translate(str.maketrans(",.", thousands + point)))
            spellings.add(grouped.replace(",", "").replace(".", point))
    return sorted((spelling for spelling in spellings if parse_number(spelling) == value), key=len, reverse=True)


def _build_pattern(expected: str) -> str:
    parts = []
    position = 0
    for match in NUMBER.finditer(expected):
        parts.append(re.escape(expected[position : match.start()]))
        parts.append(f"(?:{'|'.join(map(re.escape, _list_spellings(match[0])))})")
        position = match.end()
        if unit := re.match(r" ?(?=[^\W\d]|[%€$£])", expected[position:]):
            parts.append(" ?")
            position += unit.end()
    parts.append(re.escape(expected[position:]))
    return "".join(parts)


def _is_word_character(character: str) -> bool:
    return bool(WORD_CHARACTER.match(character)) or (bool(character) and unicodedata.category(character)[0] == "M")


def _is_whole_value(before: str, value: str, after: str) -> bool:
    if WORD_CHARACTER.match(value[0]) and (_is_word_character(before[-1:]) or HYPHENATED_PREFIX.search(before)):
        return False
    if _is_word_character(value[-1]) and _is_word_character(after[:1]):
        return False
    if (value[0].isdigit() and NUMBER_PREFIX.search(before)) or (value[0] == "-" and before[-1:].isalnum()):
        return False
    if value[-1].isdigit() and NUMBER_SUFFIX.match(after):
        return False
    is_thousands_group = len(value) == 3 and re.search(r"(?<!\d)\d{1,3} $", before)
    has_thousands_group = len(value) <= 3 and re.match(r" \d{3}(?!\d)", after)
    return not (value.isdigit() and (is_thousands_group or has_thousands_group))


def _find_values(text: str, pattern: str) -> Iterator[tuple[str, str]]:
    """Yield the text before and after each whole match of `pattern`."""
    for match in re.finditer(f"(?=({pattern}))", text):
        start, end = match.span(1)
        before = text[max(0, start - CONTEXT_CHARACTERS) : start]
        after = text[end : end + CONTEXT_CHARACTERS]
        if end > start and _is_whole_value(before, match[1], after):
            yield before, after


def contains_word(text: str, word: str) -> bool:
    """Return whether `text` has `word` as a whole word, in any letter case."""
    return any(_find_values(normalize_text(text), re.escape(normalize_text(word))))


def asserts_value(answer: str, expected: str) -> bool:
    """Return whether `answer` has `expected` as whole words that it neither negates nor offers as one alternative."""
    expected = normalize_text(expected)
    answer = normalize_text(answer)
    for before, after in _find_values(answer, _build_pattern(expected)):
        if NEGATING_PREFIX.search(before) or NEGATING_SUFFIX.match(after):
            continue
        if expected[0].isalpha() and NEGATING_DETERMINER.search(before):
            continue
        if expected not in NEGATIVE_ANSWERS or CLAUSE_END.match(after):
            return True
    return False
