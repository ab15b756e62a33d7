"""The locator's input: how well each indexed entry matches each part of the current state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from memonaut.envs.observation import Observation
from memonaut.memory.evidence import find_control_rows, normalize_line
from memonaut.memory.latent.shortlist import label_runs
from memonaut.memory.optical.encoding import EmbedTexts, Entry
from memonaut.memory.optical.index import OpticalIndex

VISUAL_QUESTION = "What does it look like in the picture: which colour, shape or word does the image show?"
QUERY_COUNT = 4
FEATURES_PER_QUERY = 11
ENTRY_FEATURE_COUNT = 4
TEXT_FEATURE_COUNT = QUERY_COUNT * FEATURES_PER_QUERY + ENTRY_FEATURE_COUNT
COSINE_SCALE = 4  # brings cosines to the range of the other features
NEIGHBOUR_WEIGHTS = np.exp(-np.abs(np.arange(-12, 13)) / 5)  # by distance in entries
MAX_QUERY_CHARACTERS = 300
LONG_TEXT_CHARACTERS = 60


class LocatorInput(NamedTuple):
    """The features of one recall's candidate entries."""

    text: Tensor  # [entries, TEXT_FEATURE_COUNT]
    pixels: Tensor  # [entries, IMAGE_FEATURE_COUNT], from 0 to 1
    query: Tensor  # [sentence embedding size]


def _build_queries(task: str, observation: Observation) -> list[str]:
    """Return the four queries: `task`, and the empty fields, opening text and choices of `observation`."""
    empty_fields = [element.name for element in observation.elements if element.is_form_field and not element.value]
    control_rows = find_control_rows(observation)
    text_lines = [observation.title, *(line for line in observation.lines if normalize_line(line) not in control_rows)]
    choices = [element.name for element in observation.elements if element.role in ("radio", "checkbox", "option")]
    groups = (empty_fields, dict.fromkeys(text_lines), choices)
    return [task, *(". ".join(filter(None, texts))[:MAX_QUERY_CHARACTERS] for texts in groups)]


def _average_neighbours(values: np.ndarray) -> np.ndarray:
    radius = len(NEIGHBOUR_WEIGHTS) // 2
    window = slice(radius, radius + len(values))
    return np.convolve(values, NEIGHBOUR_WEIGHTS)[window] / np.convolve(np.ones(len(values)), NEIGHBOUR_WEIGHTS)[window]


def _compute_cosines(entry_vectors: np.ndarray, query_vectors: np.ndarray) -> np.ndarray:
    """Return [queries, entries]. It uses torch, because numpy converts float16 slowly."""
    return (torch.from_numpy(entry_vectors).float() @ torch.from_numpy(query_vectors).T).numpy().T


def _compute_bm25_columns(index: OpticalIndex, rows: np.ndarray, query: str) -> list[np.ndarray]:
    """Return the BM25 score of each of `rows` relative to the best, and whether it matches at all."""
    all_scores = np.zeros(len(index.entries))
    for row, score in index.ranking.score_texts((query, 1)).items():
        all_scores[row] = score
    scores = all_scores[rows]
    return [scores / (scores.max() or 1), scores > 0]


def _compute_entry_features(entries: Sequence[Entry]) -> np.ndarray:
    """Return [entries, ENTRY_FEATURE_COUNT]: its length, and whether it has a label, is a control or is an image."""
    rows = []
    for entry in entries:
        length = min(len(entry.text), LONG_TEXT_CHARACTERS) / LONG_TEXT_CHARACTERS
        passage = entry.passage
        rows.append((length, bool(passage and passage.relation), bool(passage and passage.is_control), passage is None))
    return np.array(rows)


def build_locator_input(
    index: OpticalIndex, rows: np.ndarray, task: str, observation: Observation, embed_texts: EmbedTexts
) -> LocatorInput:
    """Return the features of the entries at `rows` of `index`, for `task` at `observation`.

    Most scores are relative to the best entry's, so that they mean the same among ten entries or ten thousand.
    """
    entries = [index.entries[row] for row in rows]
    queries = _build_queries(task, observation)
    vectors = embed_texts([*queries, VISUAL_QUESTION])
    query_vectors = vectors[:-1]
    visual_cosines = query_vectors @ vectors[-1]  # [queries]
    text_cosines = _compute_cosines(index.arrays["vectors"][rows], query_vectors)
    title_cosines = _compute_cosines(index.arrays["titles"][rows], query_vectors)
    is_image = np.array([entry.passage is None for entry in entries])
    page_ids = np.array([id(entry.observation) for entry in entries])
    line_indexes = np.array([entry.passage.segment.line if entry.passage else -1 for entry in entries])
    paragraphs = label_runs(page_ids, line_indexes)
    columns: list[np.ndarray] = []
    for query, text, title, visual in zip(queries, text_cosines, title_cosines, visual_cosines, strict=True):
        paragraph_means = (np.bincount(paragraphs, text) / np.bincount(paragraphs))[paragraphs]
        relative = [values - values.max() for values in (text, paragraph_means, _average_neighbours(text), title)]
        query_columns = [COSINE_SCALE * values for values in (text, title, *relative)]
        query_columns += _compute_bm25_columns(index, rows, query)
        query_columns += [COSINE_SCALE * visual * is_image, COSINE_SCALE * title * is_image, np.ones(len(rows))]
        columns += query_columns if query else [np.zeros(len(rows)) for _ in query_columns]
    text_features = np.column_stack([*columns, _compute_entry_features(entries)]).astype(np.float32)
    pixels = torch.from_numpy(index.arrays["pixels"][rows]) / 255
    query_sum = query_vectors[:-1].sum(0)  # all queries except the choices
    return LocatorInput(torch.from_numpy(text_features), pixels, torch.from_numpy(query_sum))
