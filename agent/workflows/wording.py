"""A task's wording, which is its text without its values."""

import re
from collections.abc import Iterable

from memonaut.agent.workflows.lexicon import (
    GENERAL_OPERATIONS,
    QUESTION_PHRASE,
    QUESTION_WORDS,
    SPECIFIC_OPERATIONS,
    WORD,
    list_stems,
)
from memonaut.agent.workflows.tokens import Token

SLOT = "□"
_STATEMENT = re.compile(rf"(?:{SLOT}|(?:the|an?|i|we|my|our|there|this|someone|somebody)\b)", re.IGNORECASE)
_REQUIREMENT = re.compile(r"\b(?:should|must|needs?|has to|have to|like|not|no longer)\b|n't", re.IGNORECASE)


def mask_spans(task: str, tokens: list[Token], spans: Iterable[range]) -> str:
    """Return `task` with a slot in the position of each span of token indexes."""
    for span in sorted(spans, key=lambda span: -span.start):
        task = task[: tokens[span.start].start] + SLOT + task[tokens[span[-1]].end :]
    return task


def is_question(wording: str) -> bool:
    """Return whether `wording` asks for information. "Can you close it?" and "Where is it? Open it." don't."""
    text = wording.casefold()
    if QUESTION_PHRASE.search(text):
        return True
    asks = False
    for sentence in re.findall(r"[^.?!]+[.?!]?", text):
        words = WORD.findall(sentence)
        if not words:
            asks = asks or sentence.endswith("?")
            continue
        is_request = words[0] in ("can", "could", "would", "will") and QUESTION_WORDS.isdisjoint(words)
        opens_question = not {"what", "who", "whether"}.isdisjoint(words[:2])
        asks_for_amount = re.search(r"\bhow (many|much)\b", sentence)
        if (sentence.endswith("?") and not is_request) or opens_question or asks_for_amount:
            asks = True
        elif words[0] in ("show", "open", "run", "search"):
            asks = False
    return asks


def list_background_sentences(wording: str) -> list[str]:
    """Return the statements that only give a reason, as in "X was closed by mistake. Reopen it."."""
    sentences = [sentence.strip() for sentence in re.findall(r"[^.?!]+[.?!]?", wording) if WORD.search(sentence)]
    statements = [text for text in sentences if _STATEMENT.match(text) and not _REQUIREMENT.search(text)]
    statements = [text for text in statements if not is_question(text)]
    requests = " ".join(text for text in sentences if text not in statements)
    is_specific = any(stem not in GENERAL_OPERATIONS for stem in list_stems(requests))
    return statements if is_specific else []


def asks_for_change(wording: str) -> bool:
    """Return whether `wording` asks to create or edit something, and asks no question."""
    operations = {name for stem in list_stems(wording) for name in GENERAL_OPERATIONS.get(stem, ())}
    return not operations.isdisjoint({"create", "edit"}) and not is_question(wording)


def is_view_request(wording: str) -> bool:
    """Return whether `wording` only asks to open, search or sort something."""
    stems = list_stems(wording)
    specific = {name for stem in stems for name in SPECIFIC_OPERATIONS.get(stem, ())}
    general = {name for stem in stems for name in GENERAL_OPERATIONS.get(stem, ())}
    return specific <= {"search", "sort"} and bool(specific or general) and general <= {"view"}
