"""The interface of the frozen model, and the encoding of evidence lines as the arrays that the compressor reads."""

import re
import zlib
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from memonaut.memory.evidence import Line, join_lines
from memonaut.memory.retrieval.bm25 import WORD_PATTERN

if TYPE_CHECKING:
    from torch import Tensor

Array = NDArray[Any]
NUMBER_PATTERN = re.compile(r"[$€£]?([0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})(\.[0-9]+)?")
MAX_LABEL_WORDS = 4


class Encoder(Protocol):
    """What latent memory needs from the frozen policy."""

    @property
    def fingerprint(self) -> str:
        """An identifier that changes whenever the policy's weights do."""
        ...

    @property
    def embedding_table(self) -> Tensor:
        """The input embeddings, [vocabulary, width]."""
        ...

    def tokenize(self, text: str) -> tuple[list[int], list[int]]:
        """Return the token ids of `text`, and the character offset at which each token ends."""
        ...

    def embed_screenshot(self, screenshot: bytes) -> Tensor:
        """Return the image features of `screenshot`, [patches, width]."""
        ...


class WordShape(IntEnum):
    """The values of `Words.shape`."""

    LOWER_CASE = 0
    CAPITALIZED = 1
    HAS_DIGIT = 2
    NUMBER = 3


@dataclass(frozen=True)
class Words:
    """Parallel int64 arrays with an entry for each word. The field names are keys in the encoding cache.

    Hashes ignore case, so that matching does not depend on the tokenizer.
    """

    key: Array  # the word's hash
    pair: Array  # the hash of the previous word in its line and this one
    subject: Array  # the hash of its line's subject, or else of the line
    label: Array  # the hash of the words before it in its line, or for a first word `subject` of the previous line
    piece: Array  # the first token of its lower-case form
    token: Array  # the index of its first token in its item
    shape: Array  # a `WordShape`
    figure: Array  # a number's value, in hundredths
    column: Array  # its index in its line
    kind: Array  # of its line
    line: Array  # its line's index in its step
    step: Array

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, indexes: Array) -> Words:
        return Words(*(column[indexes] for column in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Words]) -> Words:
        """Return the words of all `parts`, in order."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class EncodedText:
    """The token ids of some lines, and their words."""

    tokens: Array
    words: Words


class _EncodedLine(NamedTuple):
    tokens: list[int]
    word_rows: Array  # [words, fields of `Words`]
    subject_hash: int


def _hash_words(words: Sequence[str]) -> int:
    return zlib.crc32(" ".join(words).encode(errors="replace"))


def _split_words(text: str) -> list[str]:
    return [word.lower() for word in WORD_PATTERN.findall(text)]


def _classify_word(word: str) -> tuple[WordShape, int]:
    """Return the shape of `word`, and its value in hundredths if it is a number, or else 0."""
    if number := NUMBER_PATTERN.fullmatch(word):
        return WordShape.NUMBER, round(100 * float(number[1].replace(",", "") + (number[2] or "")))
    if any(map(str.isdigit, word)):
        return WordShape.HAS_DIGIT, 0
    return WordShape.CAPITALIZED if word[0].isupper() else WordShape.LOWER_CASE, 0


class LineEncoder:
    """Encodes lines with the tokenizer of `encoder`. It caches `cache_size` lines, as most recur at the next step."""

    def __init__(self, encoder: Encoder, cache_size: int) -> None:
        self._encoder = encoder
        self._encode_cached_line = lru_cache(cache_size)(self._encode_line)
        self._get_first_token = lru_cache(cache_size)(lambda word: encoder.tokenize(f" {word}")[0][0])

    def _encode_line(self, line_text: str, subject: str | None) -> _EncodedLine:
        """Return the encoding of one line. The fields `kind`, `line` and `step` are left 0."""
        text = join_lines(line_text)
        tokens, token_ends = self._encoder.tokenize(text)
        words = _split_words(text)
        subject_hash = _hash_words(_split_words(subject) if subject else words)
        rows = []
        for column, (match, word) in enumerate(zip(WORD_PATTERN.finditer(text), words, strict=True)):
            pair_hash = _hash_words(words[column - 1 : column + 1] or ["", word])
            label_hash = _hash_words(words[:column][-MAX_LABEL_WORDS:])
            start = match.start() - 1 if text[match.start() - 1] == " " else match.start()
            token_index = bisect_right(token_ends, start)
            shape, hundredths = _classify_word(match[0])
            hashes = (_hash_words([word]), pair_hash, subject_hash, label_hash)
            rows.append((*hashes, self._get_first_token(word), token_index, shape, hundredths, column, 0, 0, 0))
        return _EncodedLine(tokens, np.array(rows, np.int64).reshape(-1, len(fields(Words))), subject_hash)

    def encode_lines(self, lines: Sequence[Line]) -> EncodedText:
        """Return the tokens and words of `lines`, which are ordered by step and not empty."""
        encoded = [self._encode_cached_line(line.text, line.subject) for line in lines]
        words = Words(*np.concatenate([line.word_rows for line in encoded]).T.copy())
        line_indexes = np.repeat(np.arange(len(lines)), [len(line.word_rows) for line in encoded])  # [words]
        steps = np.array([line.step for line in lines])
        words.token[:] += np.cumsum([0, *(len(line.tokens) for line in encoded)])[line_indexes]
        words.kind[:] = np.array([line.kind for line in lines])[line_indexes]
        words.step[:] = steps[line_indexes]
        words.line[:] = line_indexes - np.searchsorted(steps, steps)[line_indexes]
        starts_line = words.column == 0
        words.label[starts_line] = np.array([0, *(line.subject_hash for line in encoded)])[line_indexes[starts_line]]
        return EncodedText(np.array([token for line in encoded for token in line.tokens], np.int64), words)
