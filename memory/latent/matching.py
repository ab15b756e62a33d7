"""The readout's input features for each word: its position in the evidence, and its matches with the state.

They are relations, not the words themselves, so what is learned from them transfers to sites with other words.
A match table has the shape [words, kinds], with 1 where the state has the same hash in a line of that kind.
"""

from typing import get_args

import numpy as np

from memonaut.memory.episodes import Outcome
from memonaut.memory.evidence import LineKind
from memonaut.memory.latent.encoding import Array, Words, WordShape
from memonaut.memory.latent.items import State
from memonaut.memory.latent.shortlist import Shortlist

OUTCOMES = (None, *get_args(Outcome))
QUERY_KINDS = [LineKind.TASK, LineKind.TITLE, LineKind.TEXT, LineKind.FIELD]
WORD_FEATURE_COUNT = len(LineKind) + len(OUTCOMES) + len(WordShape) + 9
MATCH_FEATURE_COUNT = 5 * len(LineKind) + 9 * len(QUERY_KINDS) + 20
HASH_SENTINEL = 2**40  # greater than every hash
SIMILARITY_TOLERANCE = 0.05  # within which a first page counts as the most similar
MAX_STEPS_AHEAD = 3
MAX_STEP_OFFSET = 4


def _encode_one_hot(values: Array, count: int) -> Array:
    return values[:, None] == np.arange(count)


def _count_occurrences(values: Array) -> Array:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse]


def compute_word_features(evidence: Shortlist, line_indexes: Array) -> Array:
    """Return the state-independent features, [words, WORD_FEATURE_COUNT]. `line_indexes` has each word's line."""
    words = evidence.words
    outcomes = np.array([OUTCOMES.index(item.outcome) for item in evidence.items])
    line_lengths = np.bincount(line_indexes)[line_indexes]
    categories = [
        _encode_one_hot(words.kind, len(LineKind)),
        _encode_one_hot(outcomes[evidence.item_indexes], len(OUTCOMES)),
        _encode_one_hot(words.shape, len(WordShape)),
    ]
    ends_line = np.diff(line_indexes, append=-1) != 0
    position = [words.column == 0, ends_line, np.log1p(words.column), np.log(line_lengths), words.step == 0]
    rarity = [1 / _count_occurrences(words.key), np.log(_count_occurrences(words.subject) / line_lengths)]
    return np.column_stack([*categories, *position, *rarity, *evidence.extremes]).astype(np.float32)


def _build_match_table(hashes: Array, state_hashes: Array, state_kinds: Array) -> Array:
    distinct, inverse = np.unique(np.append(state_hashes, HASH_SENTINEL), return_inverse=True)
    table = np.zeros((len(distinct), len(LineKind)), np.float32)
    table[inverse[:-1], state_kinds] = 1
    indexes = np.searchsorted(distinct, hashes)
    return table[indexes] * (distinct[indexes] == hashes)[:, None]


def _find_group_starts(group_indexes: Array) -> Array:
    return np.flatnonzero(np.diff(group_indexes, prepend=-1))


def _mark_column_maxima(counts: Array) -> Array:
    return (counts > 0) & (counts == counts.max(0))


def _count_label_matches(word_matches: Array, line_indexes: Array) -> Array:
    """Return the matches in each word's label: the words before it in its line or, for the first, the line above."""
    matches_before = word_matches.cumsum(0) - word_matches
    starts = _find_group_starts(line_indexes)
    counts = matches_before - matches_before[starts][line_indexes]
    counts[starts[1:]] = np.diff(matches_before[starts], axis=0)
    return counts


def _compute_item_features(
    evidence: Shortlist, word_matches: Array, pair_matches: Array, subject_matches: Array, line_indexes: Array
) -> Array:
    """Return how well each word's item matches the task and the first page, and whether a newer one does as well."""
    words = evidence.words
    starts = _find_group_starts(evidence.item_indexes)
    task_matches = word_matches[:, LineKind.TASK] + pair_matches[:, LineKind.TASK]
    line_matches = np.add.reduceat(task_matches, _find_group_starts(line_indexes))[line_indexes]
    is_task = words.kind == LineKind.TASK
    matches = np.maximum.reduceat(np.column_stack([line_matches * is_task, line_matches * ~is_task]), starts)
    is_first_page = (words.step == 0) & (words.kind != LineKind.ACTION)
    first_page_matches = np.add.reduceat(subject_matches[:, LineKind.FIRST_PAGE] * is_first_page, starts)
    similarity = first_page_matches / np.add.reduceat(is_first_page, starts).clip(min=1)
    is_most_similar = similarity >= similarity.max() - SIMILARITY_TOLERANCE
    is_eligible = is_most_similar & [item.outcome == "verified" for item in evidence.items]
    eligible = matches * is_eligible[:, None]
    best_newer = np.maximum.accumulate(np.vstack([eligible[1:], [0, 0]])[::-1])[::-1]
    columns = [np.log1p(matches), eligible / eligible.max(0).clip(min=1), _mark_column_maxima(eligible)]
    return np.column_stack([*columns, matches > best_newer, similarity, is_most_similar])[evidence.item_indexes]


def _compute_sequence_features(evidence: Shortlist, subject_matches: Array) -> Array:
    """Return for each action how far it follows one that was just taken, and how many episodes agree on it."""
    words = evidence.words
    actions = np.flatnonzero((words.kind == LineKind.ACTION) & (words.column == 0))
    items = evidence.item_indexes[actions]
    steps = words.step[actions]
    matches = subject_matches[actions]
    steps_after = (steps[:, None] - steps) * (items[:, None] == items)  # [actions, actions]
    is_on_page = matches[:, [LineKind.CONTROL, LineKind.CHOICE, LineKind.FIELD]].any(1)
    is_last = matches[:, LineKind.LAST_ACTION] > 0
    is_recent = is_last | (matches[:, LineKind.ACTION_BEFORE] > 0)
    is_taken = is_recent | (matches[:, LineKind.ACTION] > 0)
    follows_last = ((steps_after == 1) & is_last).any(1) | ((steps == 0) & ~is_taken.any())
    is_pending = is_on_page & ~is_taken
    is_next = is_pending & ~((steps_after > 0) & is_pending).any(1) | is_pending & follows_last
    is_soon = is_pending & ((steps_after > 0) & (steps_after <= MAX_STEPS_AHEAD) & is_recent).any(1)
    has_same_target = words.subject[actions, None] == words.subject[actions]
    votes = [np.log1p(has_same_target @ (is_on_page & mask).astype(float)) for mask in (follows_last, is_next, is_soon)]
    features = np.zeros((len(words), 7))
    features[actions] = np.column_stack([is_on_page & follows_last, is_soon, is_next, is_pending, *votes])
    return features


def _measure_control_overlap(state_words: Words) -> float:
    """Return the greatest fraction of an unused control's label that the task has. Such a control needs no memory."""
    task_matches = _build_match_table(state_words.key, state_words.key, state_words.kind)[:, LineKind.TASK]
    subject_matches = _build_match_table(state_words.subject, state_words.subject, state_words.kind)
    is_used = subject_matches[:, [LineKind.ACTION, LineKind.LAST_ACTION, LineKind.ACTION_BEFORE]].any(1)
    is_unused_control = np.isin(state_words.kind, (LineKind.CONTROL, LineKind.CHOICE)) & ~is_used
    line_indexes = (state_words.column == 0).cumsum()
    line_lengths = np.bincount(line_indexes, minlength=1).clip(min=1)
    return float((np.bincount(line_indexes, task_matches * is_unused_control, 1) / line_lengths).max())


def compute_match_features(evidence: Shortlist, line_indexes: Array, step_indexes: Array, state: State) -> Array:
    """Return each word's matches with `state`, [words, MATCH_FEATURE_COUNT].

    `line_indexes` and `step_indexes` number each word's line and step consecutively across `evidence`.
    """
    words = evidence.words
    word_matches = _build_match_table(words.key, state.words.key, state.words.kind)
    pair_matches = _build_match_table(words.pair, state.words.pair, state.words.kind)
    subject_matches = _build_match_table(words.subject, state.words.subject, state.words.kind)
    line_matches = np.add.reduceat(word_matches, _find_group_starts(line_indexes))[line_indexes]
    line_lengths = np.bincount(line_indexes)[line_indexes, None]
    label_matches = _count_label_matches(word_matches[:, QUERY_KINDS], line_indexes)
    is_best_value = _mark_column_maxima(label_matches * (words.shape >= WordShape.HAS_DIGIT)[:, None])
    is_best_number = _mark_column_maxima(label_matches * (words.shape == WordShape.NUMBER)[:, None])
    # A page's number under the best-matching label may be the least, the greatest, or one that the state names.
    number_masks = [*(extreme[:, None] for extreme in evidence.extremes), word_matches[:, QUERY_KINDS]]
    number_flags = np.column_stack([is_best_number * mask for mask in number_masks])
    page_flags = np.maximum.reduceat(number_flags, _find_group_starts(step_indexes))[step_indexes]
    step_offsets = words.step - state.step
    columns = [word_matches, pair_matches, subject_matches, line_matches / line_lengths, np.log1p(line_matches)]
    columns += [np.log1p(label_matches), _mark_column_maxima(label_matches), is_best_value]
    columns += [page_flags, page_flags * (words.kind == LineKind.TITLE)[:, None]]
    columns.append(_compute_item_features(evidence, word_matches, pair_matches, subject_matches, line_indexes))
    columns.append(_compute_sequence_features(evidence, subject_matches))
    columns += [step_offsets == 0, step_offsets.clip(-MAX_STEP_OFFSET, MAX_STEP_OFFSET) / MAX_STEP_OFFSET]
    columns.append(np.full(len(words), _measure_control_overlap(state.words)))
    return np.column_stack(columns).astype(np.float32)
