"""The spans of a task's text that could be a value to type or to choose."""

import re
from functools import lru_cache
from typing import NamedTuple

from memonaut.agent.ranking.word_vectors import WORD

QUOTED = re.compile(r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|“([^”]+)”)(?!\w)""")
TOKEN = re.compile(r"""[("'$€£]*(?P<text>\S*?[^\W_]\S*?)(?P<ending>[)"'.,;:?!]*)(?!\S)""")
MAX_TASK_WORDS = 64
MAX_UNQUOTED_TOKENS = 7


class Span(NamedTuple):
    """`first_word` and `last_word` index the matches of `WORD` in the task."""

    text: str
    first_word: int
    last_word: int


@lru_cache(256)
def list_spans(task: str) -> list[Span]:
    """Return each quotation of `task`, and each short run of its unquoted tokens that no punctuation interrupts."""
    word_starts = [match.start() for match in WORD.finditer(task)]
    ranges = [(match.start() + 1, match.end() - 1) for match in QUOTED.finditer(task)]
    tokens = list(TOKEN.finditer(QUOTED.sub(lambda match: "\n" * len(match[0]), task)))
    for index, first in enumerate(tokens):
        for last in tokens[index : index + MAX_UNQUOTED_TOKENS]:
            if "\n" in first.string[first.start() : last.end()]:
                break
            ranges.append((first.start("text"), last.end("text")))
            if last["ending"]:
                break
    spans = []
    for start, end in ranges:
        words = [index for index, word_start in enumerate(word_starts) if start <= word_start < end]
        if words and words[-1] < MAX_TASK_WORDS:
            spans.append(Span(task[start:end], words[0], words[-1]))
    return spans
