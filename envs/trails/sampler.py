"""Seeded sampling from the word lists of the seed's side of the train/test split.

The order of all sampling calls in this package determines the suite, which is frozen.
"""

import random
import string
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from memonaut.envs.tasks import FIRST_TEST_SEED

SITE_KINDS = ("shop", "wiki", "office")
TEST_WORD_STRIDE = 4  # every fourth entry of a list is reserved for test seeds
CODE_PATTERNS = ("####", "#####", "AA###", "A#A#A", "######", "AA-###", "AAA##", "#A##A")
CODE_ALPHABETS = {"#": string.digits, "A": string.ascii_uppercase}


@cache
def load_word_lists(site_kind: str) -> dict[str, list[str]]:
    """Return the word lists that all sites share and those of `site_kind`, by name."""
    lists: dict[str, str] = {}
    for file_name in ("wording.toml", "phrasing.toml"):
        tables = tomllib.loads((files(__package__) / file_name).read_text("utf-8"))
        lists |= tables["common"] | tables[site_kind]
    return {name: [entry.strip() for entry in entries.split("|")] for name, entries in lists.items()}


class WordSampler(random.Random):
    """A generator for `seed` that also samples from word lists. Each `stream_name` gives an independent sequence."""

    def __init__(self, seed: int, stream_name: str) -> None:
        super().__init__(f"{stream_name}/{seed}")
        self._is_test_seed = seed >= FIRST_TEST_SEED
        self.site_kind = SITE_KINDS[seed % len(SITE_KINDS)]

    def list_words(self, list_name: str) -> list[str]:
        """Return the entries of the word list `list_name` that are on this seed's side of the split."""
        entries = enumerate(load_word_lists(self.site_kind)[list_name], 1)
        return [entry for ordinal, entry in entries if (ordinal % TEST_WORD_STRIDE == 0) == self._is_test_seed]

    def sample_word(self, list_name: str) -> str:
        """Return one entry of the word list `list_name`."""
        return self.choice(self.list_words(list_name))

    def sample_words(self, list_name: str, count: int) -> list[str]:
        """Return `count` distinct entries of the word list `list_name`."""
        return self.sample(self.list_words(list_name), count)

    def sample_word_pairs(self, first_list_name: str, second_list_name: str, count: int) -> list[str]:
        """Return `count` distinct names with a word from each of the two lists. They often share a word."""
        second_words = self.list_words(second_list_name)
        names = [f"{first} {second}" for first in self.list_words(first_list_name) for second in second_words]
        return self.sample(names, count)

    def shuffle_copy[T](self, items: Sequence[T]) -> list[T]:
        """Return `items` as a new list in random order."""
        return self.sample(items, len(items))

    def sample_code(self) -> str:
        """Return a code of digits and capital letters in one of `CODE_PATTERNS`."""
        pattern = self.choice(CODE_PATTERNS)
        return "".join(self.choice(CODE_ALPHABETS.get(symbol, symbol)) for symbol in pattern)

    def sample_value(self, category: str) -> str:
        """Return a value of `category`: `code`, `year`, `price`, `#` and a unit, or the name of a word list."""
        if category.startswith("#"):
            maximum = 950 if self.random() < 0.3 else 95
            return f"{self.randint(2, maximum)}{category.removeprefix('#')}"
        if category == "price":
            return f"{self.choice('$$€£')}{self.randint(3, 240)}{self.choice(['', '.00', '.50', '.99'])}"
        if category == "code":
            return self.sample_code()
        if category == "year":
            return str(self.randint(1610, 2024))
        return self.sample_word(category)

    def sample_sentence(self, list_name: str, **values: object) -> str:
        """Return a template of the list `list_name`, formatted with `values` and capitalised."""
        sentence = self.sample_word(list_name).format(**values)
        return sentence[0].upper() + sentence[1:]
