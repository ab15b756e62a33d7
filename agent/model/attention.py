"""Attention over one KV cache or several. On a CPU in bf16, two matrix products take half the time of SDPA."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from einops import rearrange
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import eager_mask, sdpa_mask

QUERY_BLOCK_TOKENS = 192

type AttentionFunction = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # of query, key, value and mask


def compute_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float) -> Tensor:
    """Return grouped-query attention, [batch, tokens, heads, width].

    `query` is [batch, heads, tokens, width], and `key` and `value` are [batch, key heads, keys, width]. The scores are
    multiplied by `scaling`, and `mask` is added to them.
    """
    batch_size, head_count, token_count, width = query.shape
    key_head_count = key.shape[1]
    grouped_query = (query * scaling).reshape(batch_size, key_head_count, -1, width)
    scores = (grouped_query @ key.mT).view(batch_size, head_count, token_count, -1)
    if mask is not None:
        scores.add_(mask)
    weights = scores.softmax(-1).view(*grouped_query.shape[:3], -1)
    return rearrange(weights @ value, "b key_head (group n) d -> b n (key_head group) d", n=token_count)


def compute_causal_attention(
    query: Tensor, key: Tensor | PackedCache, value: Tensor, mask: Tensor, scaling: float
) -> Tensor:
    """Return the result of `compute_attention` for a causal `mask`.

    Queries are processed in blocks, which skip the keys after them and keep their scores in the CPU's cache.
    """
    if isinstance(key, PackedCache):
        return key.attend_separately(query, partial(compute_causal_attention, scaling=scaling))
    token_count = query.shape[2]
    cached_count = key.shape[2] - token_count
    outputs = []
    for start in range(0, token_count, QUERY_BLOCK_TOKENS):
        rows = slice(start, start + QUERY_BLOCK_TOKENS)
        columns = slice(cached_count + rows.stop)
        block_mask = mask[..., rows, columns]
        outputs.append(
            compute_attention(query[:, :, rows], key[:, :, columns], value[:, :, columns], block_mask, scaling)
        )
    return torch.cat(outputs, dim=1) if len(outputs) > 1 else outputs[0]


def _build_causal_mask(cached_count: int, token_count: int, reference: Tensor) -> Tensor:
    """Return the additive mask, [1, 1, tokens, cached + tokens], with the dtype and device of `reference`."""
    shape = (1, 1, token_count, cached_count + token_count)
    return reference.new_full(shape, torch.finfo(reference.dtype).min).triu(cached_count + 1)


class PackedCache:
    """The KV `caches` of several prompts whose new tokens, `lengths` of each, are concatenated in one row.

    `reference` supplies the dtype and device of the masks.
    """

    def __init__(self, caches: Sequence[Any], lengths: Sequence[int], reference: Tensor) -> None:
        self._caches = caches
        self._lengths = list(lengths)
        self._masks = [
            _build_causal_mask(cache.get_seq_length(), length, reference)
            for cache, length in zip(caches, lengths, strict=True)
        ]
        self._layer_states: list[tuple[Tensor, Tensor]] = []  # each prompt's keys and values in the current layer

    def update(self, key: Tensor, value: Tensor, layer_index: int, **_: Any) -> tuple[PackedCache, None]:
        """Append each prompt's part of `key` and `value` to its cache, like transformers' `Cache.update`.

        Returns this object as the keys, so that it reaches the attention function.
        """
        parts = zip(self._caches, key.split(self._lengths, 2), value.split(self._lengths, 2), strict=True)
        self._layer_states = [cache.update(keys, values, layer_index) for cache, keys, values in parts]
        return self, None

    def attend_separately(self, query: Tensor, attend: AttentionFunction) -> Tensor:
        """Apply `attend` to each prompt's part of `query` and its own cache. Returns [1, tokens, heads, width]."""
        parts = zip(query.split(self._lengths, 2), self._layer_states, self._masks, strict=True)
        return torch.cat([attend(queries, keys, values, mask) for queries, (keys, values), mask in parts], dim=1)


def _forward_matmul_attention(
    module: Any, query: Tensor, key: Any, value: Tensor, attention_mask: Any, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    attend = compute_causal_attention if module.is_causal else compute_attention
    return attend(query, key, value, attention_mask, scaling), None


def _forward_fused_attention(module: Any, query: Tensor, key: Any, *args: Any, **kwargs: Any) -> tuple[Tensor, None]:
    if not isinstance(key, PackedCache):
        return sdpa_attention_forward(module, query, key, *args, **kwargs)

    def attend_to_cache(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        return sdpa_attention_forward(module, queries, keys, values, mask, **kwargs)[0]

    return key.attend_separately(query, attend_to_cache), None


def register_attention(fused: bool = False) -> str:
    """Register an attention implementation that accepts a `PackedCache`, and return its name in transformers.

    With `fused` it uses torch's SDPA kernel, and otherwise `compute_attention`.
    """
    name = "memonaut-fused" if fused else "memonaut"
    AttentionInterface.register(name, _forward_fused_attention if fused else _forward_matmul_attention)
    AttentionMaskInterface.register(name, sdpa_mask if fused else eager_mask)
    return name
