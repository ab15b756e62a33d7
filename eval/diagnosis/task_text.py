"""The words and values of a task, for checking what a step typed, chose or clicked."""

import re
from functools import cached_property
from itertools import groupby

from memonaut.agent.workflows.lexicon import FUNCTION_WORDS
from memonaut.agent.workflows.substitution import contains_value, normalize_text
from memonaut.agent.workflows.tokens import tokenize
from memonaut.envs.observation import Element, Observation

WORD = re.compile(r"[^\W_]+")
CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
MAX_QUOTED_CHARACTERS = 60


def list_words(text: str) -> set[str]:
    """Return the case-folded words of `text`, without function words. A CamelCase name counts as its parts."""
    return set(WORD.findall(CAMEL_CASE_BOUNDARY.sub(" ", text).casefold())) - FUNCTION_WORDS


def measure_overlap(first_words: set[str], second_words: set[str]) -> float:
    """Return the Jaccard similarity of two sets of words, from 0 to 1."""
    return len(first_words & second_words) / max(1, len(first_words | second_words))


def quote_text(text: str) -> str:
    """Return `text` in quotation marks, on one line, and shortened to MAX_QUOTED_CHARACTERS."""
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= MAX_QUOTED_CHARACTERS else f'"{line[:MAX_QUOTED_CHARACTERS]}…"'


def get_row_text(element: Element, observation: Observation) -> str:
    """Return the name and context of `element`, with the text of `observation` that is level with it."""
    top = element.box.y
    bottom = top + element.box.height
    level_texts = [
        segment.text for segment in observation.all_segments if top <= segment.box.y + segment.box.height / 2 < bottom
    ]
    return " | ".join([element.name, element.context, *level_texts])


class TaskText:
    """The instruction `text` of one episode."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.words = list_words(text)
        self._tokens = tokenize(text)

    @cached_property
    def literals(self) -> list[str]:
        """The parts that can only be values: quotations, words with a digit or a symbol, and names of several words."""
        literals = [token.text for token in self._tokens if token.is_literal]
        for is_name, group in groupby(self._tokens, lambda token: token.is_name and not token.is_literal):
            tokens = list(group)
            if is_name and len(tokens) > 1:
                literals.append(self.text[tokens[0].start : tokens[-1].end])
        return list(dict.fromkeys(literals))

    @cached_property
    def value_words(self) -> set[str]:
        """The words of the literals and of the capitalized names."""
        return list_words(" ".join(token.text for token in self._tokens if token.is_literal or token.is_name))

    def states_value(self, value: str) -> bool:
        """Return whether the task has `value` as whole words, in any spelling."""
        return bool(value.strip()) and contains_value(self.text, value.strip())

    def find_truncated_literal(self, value: str) -> str | None:
        """Return the literal of which `value` is only a part, unless the task also gives `value` by itself."""
        normalized = normalize_text(value)
        remainder = self.text
        for literal in self.literals:
            remainder = remainder.replace(literal, " ")
        if not normalized or normalized in map(normalize_text, self.literals) or contains_value(remainder, value):
            return None
        return next((literal for literal in self.literals if normalized in normalize_text(literal)), None)
