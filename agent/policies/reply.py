"""A model's reply, with its token usage and log-probabilities."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memonaut.memory.episodes import Usage

# Tokenizers decode whitespace and partial UTF-8 characters differently, so tokens are aligned without them.
UNALIGNED_CHARACTERS = re.compile(r"[^!-~]")


class Token(NamedTuple):
    """A generated token and the natural logarithm of its probability."""

    text: str
    log_probability: float


@dataclass(frozen=True)
class Reply:
    """A model's reply. `tokens` may also cover reasoning and an end token, which are not in `text`."""

    text: str
    tokens: Sequence[Token] = ()
    usage: Usage | None = None

    def find_tokens(self, excerpt: str) -> list[Token]:
        """Return the tokens that overlap the last occurrence of `excerpt`, or an empty list if there is none."""
        target = UNALIGNED_CHARACTERS.sub("", excerpt)
        pieces = [UNALIGNED_CHARACTERS.sub("", token.text) for token in self.tokens]
        start = "".join(pieces).rfind(target)
        if start < 0:
            return []
        end = start + len(target)
        overlapping = []
        offset = 0
        for token, piece in zip(self.tokens, pieces, strict=True):
            if offset < end and offset + len(piece) > start:
                overlapping.append(token)
            offset += len(piece)
        return overlapping
