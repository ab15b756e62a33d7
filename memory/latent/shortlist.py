"""Limits the evidence to a fixed number of words, so that a step costs the same however long the episode is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memonaut.memory.evidence import LineKind
from memonaut.memory.latent.encoding import Array, Words, WordShape
from memonaut.memory.latent.items import Item, State

MAX_WORDS = 700
MAX_CANDIDATES = 12  # items
MATCH_WEIGHTS = {
    LineKind.FIELD: 3,
    LineKind.TITLE: 2,
    LineKind.CHOICE: 2,
    LineKind.TASK: 1,
    LineKind.TEXT: 1,
    LineKind.CONTROL: 1,
}
HASH_BUCKET_COUNT = 2**18  # a collision only adds a line to the shortlist
NEXT_LINE_FACTOR = 0.99  # of a line's score, which the next line inherits because a value follows its label
OUTLINE_BONUS = 0.5  # for tasks, titles and actions, which give the other lines their context


@dataclass(frozen=True)
class Shortlist:
    """The selected items in their original order, their selected words, and the index of each word's item."""

    items: list[Item]
    words: Words
    item_indexes: Array

    @cached_property
    def extremes(self) -> list[Array]:
        """Two arrays [words]: 1 for the least, and for the greatest, of several numbers with the same label."""
        indexes = np.flatnonzero(self.words.shape == WordShape.NUMBER)
        labels = self.words.label[indexes]
        values = self.words.figure[indexes]
        is_less = (labels[:, None] == labels) & (values[:, None] < values)
        is_least = np.zeros(len(self.words))
        is_least[indexes] = is_less.any(1) & ~is_less.any(0)
        is_greatest = np.zeros(len(self.words))
        is_greatest[indexes] = is_less.any(0) & ~is_less.any(1)
        return [is_least, is_greatest]


def label_runs(*columns: Array) -> Array:
    """Return for each position the index of its run: a stretch in which none of the equally long `columns` changes."""
    changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.concatenate([[0], changes.cumsum()])


def _score_words(items: Sequence[Item], state: State) -> list[Array]:
    """Return for each item how well each of its words matches `state`. Frequent words are discounted."""
    bucket_weights = np.zeros(HASH_BUCKET_COUNT, np.float32)
    for kind, weight in reversed(MATCH_WEIGHTS.items()):
        bucket_weights[state.words.key[state.words.kind == kind] % HASH_BUCKET_COUNT] = weight
    buckets = np.concatenate([item.encoded.words.key for item in items]) % HASH_BUCKET_COUNT
    scores = bucket_weights[buckets]
    hits = np.flatnonzero(scores)
    _, inverse, counts = np.unique(buckets[hits], return_inverse=True, return_counts=True)
    scores[hits] /= np.sqrt(counts[inverse])
    return np.split(scores, np.cumsum([len(item.encoded.words) for item in items])[:-1])


def _pool_by_line(words: Words, word_scores: Array) -> Array:
    """Return for each of `words` the score of its line."""
    line_indexes = (words.column == 0).cumsum() - 1
    scores = np.bincount(line_indexes, word_scores) / np.sqrt(np.bincount(line_indexes))
    scores[1:] = np.maximum(scores[1:], NEXT_LINE_FACTOR * scores[:-1])
    return scores[line_indexes]


def build_shortlist(items: Sequence[Item], state: State | None) -> Shortlist:
    """Return the items and lines that match `state` best. Without a state, return the start of the newest `items`."""
    if state is None:
        scores = [-np.arange(len(item.encoded.words)) for item in items]
    else:
        scores = list(
            map(_pool_by_line, (item.encoded.words for item in items), _score_words(items, state), strict=True)
        )
    ranked = sorted(range(len(items)), key=lambda index: (items[index].role == "episodic", scores[index].max(), index))
    selected = sorted(ranked[-MAX_CANDIDATES:])
    words = Words.concatenate([items[index].encoded.words for index in selected])
    item_indexes = np.repeat(np.arange(len(selected)), [len(scores[index]) for index in selected])
    if len(words) > MAX_WORDS:
        is_outline = np.isin(words.kind, (LineKind.TASK, LineKind.TITLE, LineKind.ACTION))
        word_scores = np.concatenate([scores[index] for index in selected]) + OUTLINE_BONUS * is_outline
        word_indexes = np.sort(np.argsort(-word_scores, stable=True)[:MAX_WORDS])
        remaining, item_indexes = np.unique(item_indexes[word_indexes], return_inverse=True)
        words = words[word_indexes]
        selected = [selected[index] for index in remaining]
    return Shortlist([items[index] for index in selected], words, item_indexes)
