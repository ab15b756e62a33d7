"""Runs the frozen policy in memory training. Memory comes last in a prompt, so all before it is computed once."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from memonaut.agent.dialects.messages import Message
from memonaut.agent.model.backbone import Backbone, Span
from memonaut.agent.model.kv_cache import get_common_prefix_length
from memonaut.agent.model.prompt import build_prompt
from memonaut.train.engine.action_loss import ActionSample, compute_action_logits

TEACHER_TOP_K = 64  # tokens. All others count as one outcome
MIN_PROBABILITY = 1e-6
MessageBuilder = Callable[[Tensor | None], list[Message]]  # receives the latents, or None for a prompt without them


def _append_remainder(probabilities: Tensor) -> Tensor:
    return torch.cat([probabilities, 1 - probabilities.sum(-1, keepdim=True)], -1).clamp(min=MIN_PROBABILITY)


@dataclass(frozen=True)
class TeacherDistribution:
    """The policy's likeliest tokens at each position of a target, in a prompt without latents."""

    tokens: Tensor  # [length, TEACHER_TOP_K]
    probabilities: Tensor  # [length, TEACHER_TOP_K]
    is_correct: bool  # whether greedy decoding gives the target

    def compute_divergence(self, logits: Tensor) -> Tensor:
        """Return the KL divergence from this distribution to `logits` ([length, vocabulary]), summed over positions."""
        teacher = _append_remainder(self.probabilities)
        student = _append_remainder(logits.softmax(-1).gather(-1, self.tokens))
        return (teacher * (teacher.log() - student.log())).sum()


class _Prefix(NamedTuple):
    kv_cache: Any  # None for a model whose cache can't be reused
    cached_ids: list[int]  # the tokens that are in `kv_cache`
    uncached: Span  # the rest of what precedes the latents
    suffix_ids: list[int]  # the tokens that follow the latents


def _copy_kv_cache(kv_cache: Any) -> Any:
    """Return a shallow copy. A forward pass replaces each layer's tensors, so the original stays intact."""
    copied = copy.copy(kv_cache)
    copied.layers = list(map(copy.copy, kv_cache.layers))
    return copied


class PrefixCache:
    """Caches prompt prefixes and teacher distributions of `backbone`, until they take `cache_mb` megabytes.

    In each method, `key` must identify the prompt apart from its latents. With a `cache_mb` of 0, the image cache of
    `backbone` is disabled too.
    """

    def __init__(self, backbone: Backbone, cache_mb: int) -> None:
        self._backbone = backbone
        self._free_bytes = cache_mb * 10**6
        self._entries: dict[Hashable, Any] = {}
        if not cache_mb:
            backbone.encode_screenshot_cached = backbone.encode_screenshot  # type: ignore[assignment]

    def _get_or_compute[T](self, key: Hashable, compute: Callable[[], tuple[T, int]]) -> T:
        """Return the entry for `key`. On a miss, `compute` returns it and its size in bytes. Nothing is evicted."""
        if key in self._entries:
            return self._entries[key]
        with torch.no_grad():
            value, byte_count = compute()
        if byte_count < self._free_bytes:
            self._entries[key] = value
            self._free_bytes -= byte_count
        return value

    def _run_teacher(self, prompt: Span, target: list[int], kv_cache: Any = None) -> tuple[TeacherDistribution, int]:
        logits = compute_action_logits(self._backbone, [ActionSample(prompt, target)], kv_cache)
        probabilities, tokens = logits.softmax(-1).topk(TEACHER_TOP_K)
        distribution = TeacherDistribution(tokens, probabilities, is_correct=tokens[:, 0].tolist() == target)
        return distribution, tokens.nbytes + probabilities.nbytes

    def get_teacher_distribution(
        self, key: Hashable, messages: list[Message], target: list[int]
    ) -> TeacherDistribution:
        """Return the policy's distribution over the tokens of `target` after `messages`."""
        return self._get_or_compute(
            ("teacher", key), lambda: self._run_teacher(build_prompt(self._backbone, messages).span, target)
        )

    def get_memoryless_distribution(
        self, key: Hashable, build_messages: MessageBuilder, target: list[int]
    ) -> TeacherDistribution:
        """Return the policy's distribution over `target` after `build_messages(None)`, reusing the prefix of `key`."""

        def compute_distribution() -> tuple[TeacherDistribution, int]:
            prefix = self._get_prefix(key, build_messages)
            prompt = build_prompt(self._backbone, build_messages(None))
            if prefix.kv_cache is None:
                return self._run_teacher(prompt.span, target)
            shared_count = get_common_prefix_length(prefix.cached_ids, prompt.ids, len(prompt.ids) - 1)
            kv_cache = _copy_kv_cache(prefix.kv_cache)
            if shared_count < len(prefix.cached_ids):
                kv_cache.crop(shared_count - len(prefix.cached_ids))
            return self._run_teacher(prompt.span[shared_count:], target, kv_cache)

        return self._get_or_compute(("teacher", key), compute_distribution)

    def _get_prefix(self, key: Hashable, build_messages: MessageBuilder) -> _Prefix:
        return self._get_or_compute(("prefix", key), lambda: self._compute_prefix(build_messages))

    def _compute_prefix(self, build_messages: MessageBuilder) -> tuple[_Prefix, int]:
        backbone = self._backbone
        prompt = build_prompt(backbone, build_messages(backbone.embedding_table[:1]))  # with one placeholder latent
        start = prompt.latent_positions.start
        suffix_ids = prompt.ids[prompt.latent_positions.stop :]
        byte_count = prompt.span.embeds.nbytes
        if not backbone.can_crop_cache:  # a recurrent layer's cache changes in place, and passes no gradient
            return _Prefix(None, [], prompt.span[:start], suffix_ids), byte_count
        kv_cache: Any = DynamicCache()
        backbone.compute_hidden_states([prompt.span[: start - 1]], kv_cache)
        byte_count += sum(2 * layer.keys.nbytes for layer in kv_cache.layers)
        return _Prefix(kv_cache, prompt.ids[: start - 1], prompt.span[start - 1 : start], suffix_ids), byte_count

    def compute_logits(
        self, key: Hashable, build_messages: MessageBuilder, latents: Tensor, target: list[int]
    ) -> Tensor:
        """Return the logits for `target` ([length, vocabulary]), with a gradient to `latents` ([tokens, width])."""
        prefix = self._get_prefix(key, build_messages)
        embeddings = torch.cat([latents.to(prefix.uncached.embeds), self._backbone.embed_tokens(prefix.suffix_ids)])
        kv_cache = None if prefix.kv_cache is None else _copy_kv_cache(prefix.kv_cache)
        return compute_action_logits(
            self._backbone, [ActionSample(prefix.uncached.append_embeddings(embeddings), target)], kv_cache
        )
