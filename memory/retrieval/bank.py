"""The episodic bank: retrieves earlier episodes of the same site by their task text and their first screenshot."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from tqdm import tqdm

from memonaut.core.errors import ModelError, StoreError, log
from memonaut.envs.security.urls import get_site
from memonaut.envs.task_metadata import list_site_aliases
from memonaut.memory.episodes import Episode
from memonaut.memory.retrieval.bm25 import extract_query_terms
from memonaut.memory.storage.encoding_cache import EncodingCache
from memonaut.memory.storage.episode_index import EpisodeIndex, IndexEntry
from memonaut.memory.storage.index_db import IndexDatabase
from memonaut.memory.storage.store import Store

if TYPE_CHECKING:
    from memonaut.memory.retrieval.embedders import EpisodeEmbedder

DEFAULT_SEARCH_LIMIT = 8  # episodes per search
# The weights of the score's terms. The cosines of the task and of the screenshot each have the weight 1.
BM25_WEIGHT = 0.5
VERIFIED_WEIGHT = 1.0
RECENCY_WEIGHT = 0.02  # only breaks near ties
MAX_TERM_FREQUENCY = 1000  # tasks. A more frequent term is slow to match and hardly discriminates
MAX_TASK_TERMS = 24
EMBEDDING_BATCH_SIZE = 32
PRESORTED_COUNT = 32
EpisodeFilter = Callable[[str, str], bool]  # receives an episode's id and task


def _list_site_names(url: str) -> list[str]:
    site = get_site(url)
    return [site, *list_site_aliases(site)]


def has_visited_site(episode: Episode, url: str) -> bool:
    """Return whether `episode` started on, or has a step on, the site of `url`."""
    episode_urls = [episode.url, *(step.observation.url for step in episode.steps)]
    return not set(_list_site_names(url)).isdisjoint(map(get_site, episode_urls))


def _iterate_best_first(scores: np.ndarray) -> Iterator[int]:
    """Yield the indexes of `scores` in descending order. Those after `PRESORTED_COUNT` are sorted only on demand."""
    partition = np.argpartition(-scores, min(PRESORTED_COUNT, len(scores) - 1))
    for indexes in np.split(partition, [PRESORTED_COUNT]):
        yield from indexes[np.argsort(-scores[indexes])]


@dataclass
class _SiteEntries:
    """One site's index entries, oldest first. `vectors` has spare rows, so that appending is cheap."""

    numbers: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    is_verified: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    vector_count: int = 0


class Bank:
    """A search index over the finished episodes of `store`, which updates itself at each search.

    `load_embedder` returns the models to use instead of the store's. It is called when they are first needed.
    `cache` holds the encoded evidence of the store's episodes.
    """

    def __init__(self, store: Store, load_embedder: Callable[[], EpisodeEmbedder] | None = None) -> None:
        self._store = store
        self._load_embedder = load_embedder
        self._database = IndexDatabase(store.tables.database)
        self._index = EpisodeIndex(self._database)
        self._version = self._get_version()
        self._last_indexed_row_id = 0
        self._entries_by_site: dict[str, _SiteEntries] = {}
        self.cache = EncodingCache(self._database, store.tables.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def _get_version(self) -> tuple[int, int]:
        """Return a value that changes with each forget, migration and repair of the index."""
        return self._store.tables.audit.get_generation(), self._database.close_count

    @cached_property
    def _embedder(self) -> EpisodeEmbedder | None:
        from memonaut.memory.retrieval.embedders import get_episode_embedder

        try:
            return (
                self._load_embedder()
                if self._load_embedder
                else get_episode_embedder(self._store.get_models().get("retriever"))
            )
        except ModelError as error:
            log.warning("Earlier episodes are found by their words alone. %s", error)
            return None

    def search_episodes(
        self,
        episode: Episode,
        screenshot: bytes = b"",
        limit: int = DEFAULT_SEARCH_LIMIT,
        episode_filter: EpisodeFilter = lambda *_: True,
    ) -> list[Episode]:
        """Load the episodes that match `episode` best. If the store is damaged, log a warning and return none."""
        try:
            return list(map(self._store.load, self.search_ids(episode, screenshot, limit, episode_filter)))
        except StoreError as error:  # damage to old episodes must not stop a new task
            log.warning("No earlier episode is recalled. %s", error)
            return []

    def search_ids(
        self,
        episode: Episode,
        screenshot: bytes = b"",
        limit: int = DEFAULT_SEARCH_LIMIT,
        episode_filter: EpisodeFilter = lambda *_: True,
    ) -> list[str]:
        """Return the ids of the `limit` episodes that best match `episode` and its first `screenshot`, oldest first.

        They started on the site of `episode`, and pass the filter. None has its id or its `task_id`.
        """
        return self._database.run_with_repair(lambda: self._select_ids(episode, screenshot, limit, episode_filter))

    def _select_ids(self, episode: Episode, screenshot: bytes, limit: int, is_allowed: EpisodeFilter) -> list[str]:
        self._update_index()
        entries = self._load_site_entries(episode.url)
        indexes: Iterable[int] = range(len(entries.numbers))
        if len(entries.numbers) > limit:  # otherwise all are returned, and no model is loaded
            indexes = _iterate_best_first(self._score_entries(entries, episode.task, screenshot))
        selected: list[IndexEntry] = []
        for index in indexes:
            entry = self._index.get_entry(int(entries.numbers[index]))
            if entry is None or entry.episode_id == episode.id:
                continue
            is_same_task = entry.task_id is not None and entry.task_id == episode.task_id
            if not is_same_task and is_allowed(entry.episode_id, entry.task):
                selected.append(entry)
            if len(selected) == limit:
                break
        return [entry.episode_id for entry in sorted(selected)]

    def embed_all(self) -> None:
        """Compute and store every missing vector. A search computes only those of its site."""
        self._update_index()
        assert self._embedder
        numbers = self._index.list_numbers()
        batch_starts = range(0, len(numbers), EMBEDDING_BATCH_SIZE)
        for start in tqdm(batch_starts, "Embedding", unit="episode", unit_scale=EMBEDDING_BATCH_SIZE):
            self._get_or_compute_vectors(self._embedder, numbers[start : start + EMBEDDING_BATCH_SIZE])

    def _update_index(self) -> None:
        version = self._get_version()
        if version != self._version:
            self._version = version
            self._last_indexed_row_id = 0
            self._entries_by_site = {}
            vars(self).pop("_embedder", None)
        self._last_indexed_row_id = self._index.add_new_episodes(self._last_indexed_row_id)

    def _load_site_entries(self, url: str) -> _SiteEntries:
        entries = self._entries_by_site.setdefault(get_site(url), _SiteEntries())
        last_number = int(entries.numbers[-1]) if len(entries.numbers) else 0
        if rows := self._index.list_site_entries(_list_site_names(url), last_number):
            numbers, is_verified = np.array(rows).T
            entries.numbers = np.append(entries.numbers, numbers)
            entries.is_verified = np.append(entries.is_verified, is_verified)
        return entries

    def _score_entries(self, entries: _SiteEntries, task: str, screenshot: bytes) -> np.ndarray:
        count = len(entries.numbers)
        scores = VERIFIED_WEIGHT * entries.is_verified + np.linspace(0, RECENCY_WEIGHT, count)
        scores += BM25_WEIGHT * self._score_task_words(entries, task)
        embedder = self._embedder
        if embedder is None:
            return scores
        query = embedder.embed([task], [screenshot])[0]
        self._fill_vectors(embedder, entries)
        return scores + embedder.compute_similarities(entries.vectors[:count], query)

    def _score_task_words(self, entries: _SiteEntries, task: str) -> np.ndarray:
        """Return each entry's BM25 score for the infrequent terms of `task`, divided by the best score."""
        terms = extract_query_terms(task)[:MAX_TASK_TERMS]
        rare_terms = [term for term in terms if self._index.count_tasks(term, MAX_TERM_FREQUENCY) < MAX_TERM_FREQUENCY]
        numbers, match_scores = np.array(self._index.score_tasks(rare_terms)).reshape(-1, 2).T
        indexes = np.searchsorted(entries.numbers, numbers.astype(np.int64)).clip(max=len(entries.numbers) - 1)
        is_on_site = entries.numbers[indexes] == numbers
        scores = np.zeros(len(entries.numbers))
        scores[indexes[is_on_site]] = match_scores[is_on_site]
        return scores / (scores.max() or 1)

    def _fill_vectors(self, embedder: EpisodeEmbedder, entries: _SiteEntries) -> None:
        count = len(entries.numbers)
        if len(entries.vectors) < count:
            capacity = count + count // 8 + EMBEDDING_BATCH_SIZE
            entries.vectors = np.resize(entries.vectors, (capacity, embedder.width))
        batch_starts = range(entries.vector_count, count, EMBEDDING_BATCH_SIZE)
        for start in tqdm(batch_starts, "Indexing episodes", delay=2, leave=False):
            numbers = entries.numbers[start : start + EMBEDDING_BATCH_SIZE].tolist()
            entries.vectors[start : start + len(numbers)] = self._get_or_compute_vectors(embedder, numbers)
        entries.vector_count = count

    def _get_or_compute_vectors(self, embedder: EpisodeEmbedder, numbers: list[int]) -> np.ndarray:
        """Return float16 [len(numbers), width]. Missing vectors are computed and stored. A deleted entry's is 0."""
        vectors = self._index.read_embeddings(embedder.name, numbers)
        missing_entries = [self._index.get_entry(number) for number in numbers if number not in vectors]
        if entries := [entry for entry in missing_entries if entry]:
            screenshots = [self._store.tables.steps.read_first_screenshot(entry.episode_id) for entry in entries]
            rows = embedder.embed([entry.task for entry in entries], screenshots).astype(np.float16)
            new_vectors = {entry.number: row.tobytes() for entry, row in zip(entries, rows, strict=True)}
            self._index.write_embeddings(embedder.name, new_vectors)
            vectors |= new_vectors
        zero_vector = np.zeros(embedder.width, np.float16).tobytes()
        content = b"".join(vectors.get(number, zero_vector) for number in numbers)
        return np.frombuffer(content, np.float16).reshape(len(numbers), -1)
