"""The word classes of lexicon.toml, and the concepts that a text mentions."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files

import snowballstemmer

WORD = re.compile(r"[^\W\d_]+(?:'t)?")
_TABLES = tomllib.loads((files(__package__) / "lexicon.toml").read_text("utf-8"))


@lru_cache(maxsize=50_000)
def stem_word(word: str) -> str:
    """Return the lowercase stem of `word`."""
    return snowballstemmer.stemmer("english").stemWord(word.casefold())  # a stemmer has state, so none is shared


def _index_classes(table_name: str) -> dict[str, frozenset[str]]:
    """Return the names of the classes in a table, by the stem of each member."""
    classes = defaultdict(set)
    for name, words in _TABLES[table_name].items():
        for word in words.split():
            classes[stem_word(word)].add(name)
    return {stem: frozenset(names) for stem, names in classes.items()}


def _compile_phrases(phrases: Iterable[str]) -> re.Pattern[str]:
    alternatives = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    return re.compile(rf"\b(?:{alternatives})\b")


FUNCTION_WORDS = frozenset(_TABLES["function_words"].split())
CONJUNCTIONS = frozenset(_TABLES["conjunctions"].split())
QUESTION_WORDS = frozenset(_TABLES["question_words"].split())
ERROR_WORDS = frozenset(_TABLES["error_words"].split())
FORM_ERROR_WORDS = frozenset(_TABLES["form_error_words"].split())
ABSENCE_WORDS = frozenset(_TABLES["absence_words"].split())
COUNT_STEMS = frozenset(map(stem_word, _TABLES["count_words"].split()))
OPPOSITES = {stem_word(pair[side]): stem_word(pair[1 - side]) for pair in _TABLES["opposites"] for side in (0, 1)}
QUESTION_PHRASE = _compile_phrases(_TABLES["question_phrases"])
LOOKUP_PHRASE = _compile_phrases(_TABLES["lookup_phrases"])
SIDE_CLAUSE_OPENER = _compile_phrases(_TABLES["side_clause_openers"])
GENERAL_OPERATIONS = _index_classes("general_operations")
SPECIFIC_OPERATIONS = _index_classes("specific_operations")
MODIFIERS = _index_classes("modifiers")
SYNONYMS = _index_classes("synonyms")
STRICT_OPERATIONS = _index_classes("strict_operations")
_CLASSIFIED_WORDS = frozenset(
    word
    for table_name in ("general_operations", "specific_operations", "modifiers", "synonyms")
    for words in _TABLES[table_name].values()
    for word in words.split()
)
_REPLACEMENTS = {phrase: word for word, phrases in _TABLES["phrases"].items() for phrase in phrases}
_PHRASE = _compile_phrases(_REPLACEMENTS)


def list_stems(text: str) -> list[str]:
    """Return the stems of the content words in `text`. A multi-word expression counts as one word."""
    return list(_split_stems(text))


@lru_cache(maxsize=10_000)
def _split_stems(text: str) -> tuple[str, ...]:
    text = re.sub(r"^number of\b", "count", text, flags=re.IGNORECASE)
    text = _PHRASE.sub(lambda match: _REPLACEMENTS[match[0]], text.casefold().replace("’", "'"))
    return tuple(stem_word(word) for word in WORD.findall(text) if word not in FUNCTION_WORDS)


def expand_synonyms(stems: Iterable[str]) -> set[str]:
    """Return `stems` and their synonym classes. Two texts mention the same thing if these sets intersect."""
    concepts = set(stems)
    for stem in list(concepts):
        concepts.update(f"={name}" for name in SYNONYMS.get(stem, ()))
        concepts.update(f"={name}" for name in SPECIFIC_OPERATIONS.get(stem, ()))
    return concepts


def list_concepts(text: str) -> set[str]:
    """Return the stems in `text` and their synonym classes."""
    return expand_synonyms(list_stems(text))


def is_operation(word: str) -> bool:
    """Return whether `word` names an operation, such as create or delete."""
    stem = stem_word(word)
    return stem in GENERAL_OPERATIONS or stem in SPECIFIC_OPERATIONS


def is_instruction_word(word: str) -> bool:
    """Return whether the lexicon has `word`, which makes it unlikely to be a value."""
    folded = word.casefold()
    forms = {folded.removesuffix(suffix) for suffix in ("", "s", "es", "d", "ed", "ing")}
    return folded in FUNCTION_WORDS or not forms.isdisjoint(_CLASSIFIED_WORDS)
