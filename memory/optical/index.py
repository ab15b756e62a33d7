"""The index of all passages and screenshots that a running episode may recall. Each is encoded once."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import extract_passages, is_echo_passage, list_observations
from memonaut.memory.facts.invented_values import list_invented_values
from memonaut.memory.optical.encoding import ENCODING_VERSION, Entry, encode_entries
from memonaut.memory.retrieval.bm25 import Bm25Index
from memonaut.memory.storage.encoding_cache import PASSAGES_PART, ArrayCache, Arrays
from memonaut.memory.storage.thumbnails import THUMBNAIL_WIDTH

if TYPE_CHECKING:
    from memonaut.memory.retrieval.sentence_encoder import SentenceEncoder


class _EntryExtractor:
    """Extracts one episode's entries incrementally. A passage is extracted again only if its text has changed."""

    def __init__(self) -> None:
        self.observations: list[Observation] = []
        self._latest_text_by_topic: dict[tuple[str, ...], str] = {}

    def is_prefix_of(self, observations: Sequence[Observation]) -> bool:
        """Return whether `observations` starts with the very objects that were already extracted."""
        pairs = zip(observations, self.observations, strict=False)
        return len(observations) >= len(self.observations) and all(new is old for new, old in pairs)

    def extract_new_entries(self, episode: Episode, observations: Sequence[Observation]) -> list[Entry]:
        """Return the entries of those `observations` of `episode` that follow the ones already extracted."""
        entries = []
        for step in range(len(self.observations), len(observations)):
            observation = observations[step]
            new_passages = [
                passage
                for passage in extract_passages(observation)
                if passage.text not in (self._latest_text_by_topic.get(passage.topic), observation.title)
            ]
            self._latest_text_by_topic |= {passage.topic: passage.text for passage in new_passages}
            invented_values = list_invented_values(episode.steps[:step])
            for passage in new_passages:
                if not is_echo_passage(invented_values, passage):
                    entries.append(Entry(episode, step, observation, passage))
            previous = observations[step - 1] if step else Observation("")
            has_moved = (observation.url, observation.scroll) != (previous.url, previous.scroll)
            if observation.screenshot and (new_passages or has_moved):
                entries.append(Entry(episode, step, observation, None))
        self.observations = list(observations)
        return entries


class OpticalIndex:
    """Indexes one running episode at a time, with the earlier episodes that it may recall.

    `entries` are the encoded entries. `arrays` and the BM25 index `ranking` have a row for each of them.
    The encodings of earlier episodes are stored in `cache`.
    """

    def __init__(self, cache: ArrayCache | None = None) -> None:
        self._cache = cache
        self._reset_index("")

    def _reset_index(self, episode_id: str) -> None:
        self._episode_id = episode_id
        self._extractors: dict[str, _EntryExtractor] = {}
        self._pending_batches: list[list[Entry]] = []
        self.entries: list[Entry] = []
        self.arrays: Arrays = {}
        self.ranking = Bm25Index()

    def queue_entries(self, episode: Episode, earlier: Sequence[Episode]) -> None:
        """Queue the new entries of the running `episode` and of `earlier` for `encode_pending`."""
        own_observations = [step.observation for step in episode.steps]
        own_extractor = self._extractors.get(episode.id, _EntryExtractor())
        if episode.id != self._episode_id or not own_extractor.is_prefix_of(own_observations):
            self._reset_index(episode.id)  # another episode, or this one after a password was redacted from it
        sources = [(other, list_observations(other)) for other in earlier if other.id != episode.id]
        for source, observations in [*sources, (episode, own_observations)]:
            extractor = self._extractors.setdefault(source.id, _EntryExtractor())
            if new_entries := extractor.extract_new_entries(source, observations):
                self._pending_batches.append(new_entries)

    @property
    def pending_character_count(self) -> int:
        """The length of the text that is queued and not yet encoded."""
        return sum(len(entry.text) for batch in self._pending_batches for entry in batch)

    def encode_pending(self, encoder: SentenceEncoder, thumbnail_width: int = THUMBNAIL_WIDTH) -> None:
        """Encode the queued entries with `encoder` and thumbnails of `thumbnail_width` pixels, and index them."""
        if not self._pending_batches:
            return
        batches = [batch for batch in self._pending_batches if batch[0].episode.id != self._episode_id]
        own_entries = [entry for batch in self._pending_batches for entry in batch if self._is_own(entry)]
        if own_entries:
            batches.append(own_entries)
        parts = [self.arrays] if self.arrays else []
        parts += [self._encode_batch(batch, encoder, thumbnail_width) for batch in batches]
        self.arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        new_entries = [entry for batch in batches for entry in batch]
        self.entries = self.entries + new_entries
        self.ranking.add_texts(entry.text for entry in new_entries)
        self._pending_batches = []

    def _is_own(self, entry: Entry) -> bool:
        return entry.episode.id == self._episode_id

    def _encode_batch(self, batch: list[Entry], encoder: SentenceEncoder, thumbnail_width: int) -> Arrays:
        compute = partial(encode_entries, batch, encoder.embed, thumbnail_width)
        if self._cache is None or self._is_own(batch[0]):
            return compute()
        fingerprint = f"{encoder.fingerprint}/{ENCODING_VERSION}/{len(batch)}"
        return self._cache.get_or_compute(batch[0].episode.id, PASSAGES_PART, fingerprint, compute)

    def list_candidate_rows(self, observation: Observation, episode_ids: set[str]) -> np.ndarray:
        """Return the rows of the entries of `episode_ids`, except superseded ones and those in `observation`."""
        visible_texts = {passage.text for passage in extract_passages(observation)}
        rows = [row for row, entry in enumerate(self.entries) if entry.episode.id in episode_ids]
        rows.sort(key=lambda row: (self._is_own(self.entries[row]), self.entries[row].episode.started))
        newest_rows: dict[object, int] = {}  # by topic, or for a screenshot by its row
        for row in rows:
            entry = self.entries[row]
            if entry.passage and entry.text not in visible_texts:
                newest_rows[entry.passage.topic] = row
            elif entry.passage:
                newest_rows.pop(entry.passage.topic, None)
            elif entry.observation.url != observation.url or entry.observation.lines != observation.lines:
                newest_rows[row] = row
        return np.array(sorted(newest_rows.values()), int)
