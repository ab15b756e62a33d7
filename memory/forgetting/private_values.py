"""Which values of forgotten records are blocked. A date, an amount or a word would censor unrelated pages."""

import re
from collections.abc import Iterator

from memonaut.memory.episodes import Episode
from memonaut.memory.facts.entities import DATE, MONTH, extract_entities
from memonaut.memory.facts.extraction import Fact
from memonaut.memory.facts.pii import classify_field, classify_label, list_formatted_details
from memonaut.memory.storage.blocklist import MAX_TEXT_LENGTH, normalize_text

MIN_VALUE_LENGTH = 8  # letters and digits
MIN_CODE_DIGITS = 6
MIN_CODE_RUNS = 4  # of letters and of digits: K7M2Q9XA has 7, and iPhone15Pro has 3
MIN_ANSWERED_DIGITS = 12  # a shorter plain number in an answer is likely to be a count
DATE_LIKE = re.compile(
    rf"(?i){DATE}|\b\d{{4}}-\d\d-\d\dT|\b\d{{1,2}}[-/ ]?{MONTH}[-/ ]?\d{{2,4}}\b"
    r"|^(?:19|20)\d\d(?:[01]\d[0-3]\d|\W+(?:19|20)\d\d)$|^[0-3]\d[0-3]\d(?:19|20)\d\d$"
)
AMOUNT = re.compile(r"(?i)-?[$€£¥]\S+|-?(?:\d{1,3}(?:[,.' ]\d{3})+(?:[.,]\d+)?|\d+[.,]\d+)[a-z]{0,3}|\d+x\d+")


def _is_blockable(value: str) -> bool:
    return MIN_VALUE_LENGTH <= len(normalize_text(value)) <= MAX_TEXT_LENGTH and "{{" not in value


def _is_identifier(value: str, min_plain_digits: int) -> bool:
    """Return whether `value` is an email address, a phone or account number, or a code."""
    if DATE_LIKE.search(value) or AMOUNT.fullmatch(value) or "://" in value:
        return False
    if list_formatted_details(value):
        return True
    digit_count = len(re.findall(r"\d", value))
    if value.isdigit():
        return digit_count >= min_plain_digits
    if re.fullmatch(r"[\d ()+-]+", value):
        return True
    run_count = len(re.findall(r"\d+|[^\W\d_]+", normalize_text(value)))
    return bool(re.fullmatch(r"[\w/-]+", value)) and (digit_count >= MIN_CODE_DIGITS or run_count >= MIN_CODE_RUNS)


def list_episode_values(episode: Episode) -> Iterator[str]:
    """Yield the identifiers that `episode` typed or answered."""
    for step in episode.steps:
        action = step.action
        if action.kind not in ("type", "answer"):
            continue
        is_personal_field = classify_field(step.observation.element(action.element)) in ("phone", "account")
        min_plain_digits = MIN_VALUE_LENGTH if action.kind == "type" else MIN_ANSWERED_DIGITS
        for value in filter(_is_blockable, extract_entities(action.value or "")):
            if (is_personal_field and re.search(r"\d", value)) or _is_identifier(value, min_plain_digits):
                yield value


def list_fact_values(fact: Fact) -> Iterator[str]:
    """Yield the value of `fact` if it is a personal detail of more than one word, and the identifiers in it."""
    if classify_label(fact.relation) and not fact.value.isalpha() and _is_blockable(fact.value):
        yield fact.value
    for value in filter(_is_blockable, extract_entities(fact.value)):
        if _is_identifier(value, MIN_VALUE_LENGTH):
            yield value
