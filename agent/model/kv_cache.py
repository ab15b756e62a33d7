"""Prefix caching: the KV cache persists between steps, so that a prompt's unchanged prefix is not recomputed."""

import copy
import threading
from collections.abc import Hashable, Sequence
from typing import Any

from torch import Tensor
from transformers import DynamicCache

from memonaut.agent.model.backbone import Backbone, ForwardRequest
from memonaut.agent.model.prompt import Prompt


def get_common_prefix_length(first: Sequence[Hashable], second: Sequence[Hashable], max_length: int) -> int:
    """Return the length of the common prefix of `first` and `second`, up to `max_length`."""
    max_length = min(len(first), len(second), max_length)
    length = 0
    while length < max_length and first[length] == second[length]:
        length += 1
    return length


class PrefixCache(threading.local):
    """The KV cache of `backbone`. It is thread-local, since each browser has its own prompt.

    The cache of Qwen3.5's recurrent layers can't be cropped. For that model, a snapshot is saved at the position where
    two consecutive prompts diverge, and later prompts resume from it.
    """

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        backbone.kv_caches.add(self)
        self.clear()

    def clear(self) -> None:
        """Discard the calling thread's cache."""
        self._cache: Any = None
        self._cached_keys: list[Hashable] = []
        self._snapshot: Any = None
        self._snapshot_keys: list[Hashable] = []

    def compute_last_states(self, prompt: Prompt, generated_ids: list[int], count: int) -> Tensor:
        """Return the hidden states, [count, width], at the last `count` positions of `prompt` and `generated_ids`."""
        keys = [*prompt.cache_keys, *generated_ids]
        cached_length = len(self._cached_keys)
        start = get_common_prefix_length(self._cached_keys, keys, len(keys) - count)
        self._cached_keys = []  # an interrupted pass leaves the layers at different lengths
        if start == 0:
            self._reset_cache()
        elif start < cached_length and self._backbone.can_crop_cache:
            self._cache.crop(start - cached_length)
        elif start < cached_length:
            start = self._resume_from_snapshot(prompt, generated_ids, keys[:start])
        states = self._forward_range(prompt, generated_ids, start, len(keys))
        self._cached_keys = keys
        return states[-count:]

    def _reset_cache(self) -> None:
        self._cache = DynamicCache(config=self._backbone.text_model.config)

    def _resume_from_snapshot(self, prompt: Prompt, generated_ids: list[int], prefix_keys: list[Hashable]) -> int:
        """Restore the snapshot if `prefix_keys` start with it, or else save one of them. Returns the cache's length."""
        snapshot_length = len(self._snapshot_keys)
        if snapshot_length and prefix_keys[:snapshot_length] == self._snapshot_keys:
            self._cache = copy.deepcopy(self._snapshot)
            return snapshot_length
        self._reset_cache()
        self._forward_range(prompt, generated_ids, 0, len(prefix_keys))
        self._snapshot_keys = []  # in case the copy is interrupted
        self._snapshot = copy.deepcopy(self._cache)
        self._snapshot_keys = prefix_keys
        return len(prefix_keys)

    def _forward_range(self, prompt: Prompt, generated_ids: list[int], start: int, stop: int) -> Tensor:
        """Add the positions from `start` to `stop` to the cache, and return their hidden states, [tokens, width]."""
        offset = min(start, len(prompt.span) - 1)  # so that a long prompt is not copied for each generated token
        span = prompt.span[offset:].append_embeddings(self._backbone.embed_tokens(generated_ids))
        return self._backbone.batcher(ForwardRequest(span[start - offset : stop - offset], self._cache))
