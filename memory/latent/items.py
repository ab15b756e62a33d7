"""An item is the evidence of one block: a chunk of the running episode's expired steps, or a whole earlier episode.

Each is encoded once, independently of the state. An earlier episode's encoding is also stored in the bank's cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache

import numpy as np

from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Outcome, Role, Step
from memonaut.memory.evidence import (
    CHUNK_STEPS,
    Line,
    LineKind,
    list_episode_lines,
    list_expired_chunks,
    list_state_lines,
    normalize_line,
    step_lines,
)
from memonaut.memory.latent.encoding import Array, EncodedText, Encoder, LineEncoder, Words
from memonaut.memory.storage.encoding_cache import ArrayCache, Arrays

LINE_CACHE_SIZE = 20_000  # in the line encoder's cache
ENCODING_VERSION = 3  # increment it when `EncodedText` changes, to invalidate the cache


@dataclass(frozen=True)
class Item:
    """The encoded `steps` of the episode with the id `episode`."""

    episode: str
    steps: range
    role: Role
    outcome: Outcome | None  # None for the running episode
    encoded: EncodedText
    get_image_features: Callable[[], Array]  # [patches, width], of its last screenshot. Computed at the first call


@dataclass(frozen=True)
class State:
    """The encoded state of a decision, and the index of its step."""

    words: Words
    step: int


class ItemEncoder:
    """Encodes items and states with `encoder`, and caches the items. `disk_cache` stores earlier episodes."""

    def __init__(
        self, encoder: Encoder, disk_cache: ArrayCache | None = None, line_cache_size: int = LINE_CACHE_SIZE
    ) -> None:
        self._encoder = encoder
        self._disk_cache = disk_cache
        self._line_encoder = LineEncoder(encoder, line_cache_size)
        # By the id of an item's last step, which the value keeps alive. A step that is redacted later is a new object.
        self._cached_items: dict[tuple[int, range | None], tuple[Step, Item]] = {}

    def clear_cache(self) -> None:
        """Empty the in-memory cache of items."""
        self._cached_items.clear()

    def encode_state(self, task: str, observation: Observation, history: Sequence[Step]) -> State:
        """Return the state of a decision for `task` at `observation`, after the steps in `history`."""
        return State(self._line_encoder.encode_lines(list_state_lines(task, observation, history)).words, len(history))

    def encode_task(self, episode: Episode) -> Item:
        """Return an item that has only the task of `episode`, for the control without evidence."""
        encoded = self._line_encoder.encode_lines([Line(LineKind.TASK, f"task {normalize_line(episode.task)}", -1)])
        return Item(episode.id, range(1), "working", None, encoded, lambda: self._encode_screenshot(b""))

    def list_working_items(self, episode_id: str, history: Sequence[Step]) -> list[Item]:
        """Return an item for each chunk of the expired steps in `history`, oldest first."""
        return [self._get_chunk_item(episode_id, history, indexes) for indexes in list_expired_chunks(len(history))]

    def _get_chunk_item(self, episode_id: str, history: Sequence[Step], indexes: range) -> Item:
        last_step = history[indexes[-1]]
        key = (id(last_step), indexes)
        if key not in self._cached_items:
            encoded = self._line_encoder.encode_lines(
                [line for index in indexes for line in step_lines(history, index)]
            )
            # Only a complete chunk has an image, so that each chunk costs one vision pass.
            screenshot = last_step.observation.screenshot if len(indexes) == CHUNK_STEPS else b""
            get_features = cache(lambda: self._encode_screenshot(screenshot))
            self._cached_items[key] = (last_step, Item(episode_id, indexes, "working", None, encoded, get_features))
        return self._cached_items[key][1]

    def get_episodic_item(self, episode: Episode) -> Item:
        """Return the item of the earlier `episode`, which must have a step, from the in-memory cache if possible."""
        last_step = episode.steps[-1]
        key = (id(last_step), None)
        if key not in self._cached_items:
            self._cached_items[key] = (last_step, self.encode_episode(episode))
        return replace(self._cached_items[key][1], outcome=episode.outcome)

    def encode_episode(self, episode: Episode) -> Item:
        """Return the item of the earlier `episode`, which must have a step, bypassing the in-memory cache."""
        screenshot = episode.steps[-1].observation.screenshot

        def encode_text() -> Arrays:
            encoded = self._line_encoder.encode_lines(list_episode_lines(episode))
            return {"tokens": encoded.tokens, **vars(encoded.words)}

        @cache
        def get_features() -> Array:
            arrays = self._get_or_compute(episode, "picture", lambda: {"features": self._encode_screenshot(screenshot)})
            return arrays["features"]

        text_arrays = self._get_or_compute(episode, "text", encode_text)
        words = Words(**{column.name: text_arrays[column.name] for column in fields(Words)})
        encoded = EncodedText(text_arrays["tokens"], words)
        return Item(episode.id, range(len(episode.steps)), "episodic", episode.outcome, encoded, get_features)

    def _get_or_compute(self, episode: Episode, part: str, compute: Callable[[], Arrays]) -> Arrays:
        if self._disk_cache is None:
            return compute()
        fingerprint = f"{self._encoder.fingerprint}/{ENCODING_VERSION}"
        return self._disk_cache.get_or_compute(episode.id, part, fingerprint, compute)

    def _encode_screenshot(self, screenshot: bytes) -> Array:
        if not screenshot:
            return np.zeros((0, self._encoder.embedding_table.shape[-1]), np.float32)
        return self._encoder.embed_screenshot(screenshot).float().cpu().numpy()
