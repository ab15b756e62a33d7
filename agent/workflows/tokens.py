"""A task as tokens, and the shapes of the values in it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Literal

from memonaut.agent.workflows.lexicon import FUNCTION_WORDS
from memonaut.envs.security.placeholders import PLACEHOLDER

Shape = Literal["secret", "number", "date", "email", "url", "text"]
NUMBER = r"[-+]?\d+(?:[.,]\d+)*"
UNAMBIGUOUS_DATE_FORMATS = ("%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%b %d, %Y", "%d %b %Y", "%B %d %Y")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_TOKEN = re.compile(
    rf"""
      "(?P<double>[^"]+)" | “(?P<curly>[^”]+)” | `(?P<code>[^`]+)`
    | (?<!\w)['‘](?P<single>\S.*?)['’](?!\w)
    | (?P<word>
          \{{\{{[\w-]+\}}\}}
        | {_MONTH}\ \d\d?,?\ \d{{4}} | \d\d?\ {_MONTH}\ \d{{4}}
        | (?:\w|[-+/.@~](?=\w)) (?:(?!['’]s\b)[^\s"“”])*? (?=(?:['’]s\b|[.,;:?!)\]]*(?:[\s"“”]|$)))
      )
    | (?P<possessive>['’]s\b)
    | (?P<punctuation>\S)
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Token:
    """A word, a punctuation mark or a quotation. `start` and `end` include the quotation marks, `text` doesn't."""

    text: str
    start: int
    end: int
    kind: Literal["word", "quotation", "punctuation"]
    starts_sentence: bool

    @cached_property
    def is_function_word(self) -> bool:
        """Whether the token is an article, a preposition or another word without content."""
        return self.kind == "word" and self.text.casefold() in FUNCTION_WORDS

    @cached_property
    def is_literal(self) -> bool:
        """Whether the token can only be a value: a quotation, or a word with a digit or a symbol in it."""
        return self.kind == "quotation" or (self.kind == "word" and bool(re.search(r"[\d@_{]|\w[./]\w\w", self.text)))

    @cached_property
    def is_name(self) -> bool:
        """Whether the token has a capital letter that the start of a sentence doesn't explain."""
        letters = self.text[1:] if self.starts_sentence else self.text
        return self.kind == "word" and letters != letters.lower() and not re.fullmatch(r"I(['’]\w+)?", self.text)


def tokenize(task: str) -> list[Token]:
    """Return the tokens of `task`."""
    tokens: list[Token] = []
    for match in _TOKEN.finditer(task):
        group = match.lastgroup or ""
        starts_sentence = not tokens or (tokens[-1].kind == "punctuation" and tokens[-1].text in ".?!")
        if group == "word":
            tokens.append(Token(match[group], *match.span(), "word", starts_sentence))
        elif group in ("punctuation", "possessive"):
            tokens.append(Token(match[group], *match.span(), "punctuation", starts_sentence))
        else:
            tokens.append(Token(match[group], *match.span(), "quotation", starts_sentence))
    return tokens


def get_span_text(task: str, tokens: list[Token], span: range) -> str:
    """Return the value that the tokens at the indexes `span` spell, without the marks around a quotation."""
    if len(span) == 1:
        return tokens[span.start].text
    return task[tokens[span.start].start : tokens[span[-1]].end]


@lru_cache(maxsize=4096)
def parse_date(text: str) -> date | None:
    """Return the date that `text` spells unambiguously, or None."""
    if re.search(r"\d{4}", text):
        for date_format in UNAMBIGUOUS_DATE_FORMATS:
            with suppress(ValueError):
                return date.strptime(text, date_format)
    return None


@lru_cache(maxsize=4096)
def classify_shape(value: str) -> Shape:
    """Return the kind of value that `value` is."""
    if PLACEHOLDER.fullmatch(value):
        return "secret"
    if re.fullmatch(rf"[#$€£]?{NUMBER}%?", value):
        return "number"
    if re.fullmatch(r"[^\s@]+@[^\s@]+\.\w+", value):
        return "email"
    if re.fullmatch(r"(\w+://|www\.)\S+", value):
        return "url"
    return "date" if parse_date(value) else "text"


def classify_case(value: str) -> str:
    """Return a name for the use of capitals and digits in `value`."""
    words = value.split()
    if len(words) == 1 and re.search(r"\d", value):
        return "code"
    if value == value.lower():
        return "lower"
    if value == value.upper():
        return "upper"
    if len(words) == 1 and value[1:] != value[1:].lower():
        return "camel"
    return "title" if all(word[0] == word[0].upper() for word in words) else "sentence"
