"""Fixed word vectors: the mean of a word's input embeddings in the sentence encoder. No layer of it runs.

Input embeddings barely relate words such as "sign" and "login", so each line of synonyms.txt, a model-written list of
general English, pulls its words towards their centre.
"""

import re
from functools import lru_cache
from importlib.resources import files

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from memonaut.core.hub import compute_fingerprint, locate_model
from memonaut.memory.retrieval.sentence_encoder import SENTENCE_EMBEDDING_SIZE, SENTENCE_MODEL

SYNONYM_WEIGHT = 1.0  # of the centre, beside the word itself
CACHED_WORDS = 100_000
CACHED_PHRASES = 20_000
WORD = re.compile(r"[^\W_]+")


@lru_cache(CACHED_WORDS)
def split_words(text: str) -> tuple[str, ...]:
    """Return the words of `text` in lower case."""
    return tuple(WORD.findall(text.casefold()))


def _normalize(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-6)


class WordVectors:
    """Loads the table, downloading the model if necessary. Raises `ModelError` if it can't."""

    def __init__(self) -> None:
        self.name = SENTENCE_MODEL
        directory, self.revision = locate_model(SENTENCE_MODEL)
        self.fingerprint = compute_fingerprint(directory)
        with safe_open(directory / "model.safetensors", "np") as file:
            table = file.get_tensor("embeddings.word_embeddings.weight")
        self._table = table - table.mean(0)
        self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._centres = {}
        for line in (files(__package__) / "synonyms.txt").read_text("utf-8").splitlines():
            centre = _normalize(np.sum([self._embed_pieces(word) for word in line.split()], 0))
            self._centres.update(dict.fromkeys(line.split(), centre))
        self.embed_word = lru_cache(CACHED_WORDS)(self._compute_vector)
        self.embed_phrase = lru_cache(CACHED_PHRASES)(self._compute_phrase_vector)

    def _compute_phrase_vector(self, words: tuple[str, ...]) -> np.ndarray:
        return _normalize(sum(map(self.embed_word, words), np.zeros(SENTENCE_EMBEDDING_SIZE, np.float32)))

    def _compute_vector(self, word: str) -> np.ndarray:
        """Return a unit vector, [WIDTH]. It is 0 for a word with digits, since only an equal number is similar."""
        if any(map(str.isdigit, word)):
            return np.zeros(SENTENCE_EMBEDDING_SIZE, np.float32)
        return _normalize(self._embed_pieces(word) + SYNONYM_WEIGHT * self._centres.get(word, 0))

    def _embed_pieces(self, word: str) -> np.ndarray:
        return _normalize(self._table[self._tokenizer.encode(word, add_special_tokens=False).ids].sum(0))
