"""The frozen vision-language model, with tensors as input and output. It is independent of pages and actions."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakSet

import torch
from torch import Tensor
from transformers import AutoTokenizer

from memonaut.agent.dialects import DIALECTS, OwnDialect, select_dialect
from memonaut.agent.dialects.messages import Screenshot
from memonaut.agent.dialects.native import IMAGE_SIZE
from memonaut.agent.model.attention import PackedCache, register_attention
from memonaut.agent.model.batching import Batcher
from memonaut.agent.model.chat_template import ChatTemplate
from memonaut.agent.model.loader import load_model
from memonaut.agent.model.vision import VISION_ENCODERS, ImageFeatures, TileVision
from memonaut.core.devices import select_device, select_dtype
from memonaut.core.hub import compute_fingerprint, locate_model, silence_model_loading

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
MAX_CACHED_SCREENSHOTS = 16
MAX_BATCH_TOKENS = 4096


@dataclass(frozen=True)
class Span:
    """The language model's inputs for consecutive tokens."""

    embeds: Tensor  # [tokens, width]
    positions: Tensor  # [tokens, axes]
    deepstack: Tensor  # [tokens, layers, width], zero for text

    def __len__(self) -> int:
        return len(self.embeds)

    def __getitem__(self, indices: slice) -> Span:
        return Span(self.embeds[indices], self.positions[indices], self.deepstack[indices])

    def append_embeddings(self, embeds: Tensor) -> Span:
        """Return this span followed by the text embeddings `embeds`, [tokens, width], at the next positions."""
        offsets = torch.arange(1, len(embeds) + 1, device=embeds.device)[:, None]
        deepstack = self.deepstack.new_zeros(len(embeds), *self.deepstack.shape[1:])
        return _concatenate_spans([self, Span(embeds, self.positions[-1] + offsets, deepstack)])


class ForwardRequest(NamedTuple):
    """A span, and the KV cache of the tokens before it, which the forward pass extends."""

    span: Span
    cache: Any


def _concatenate_spans(spans: Sequence[Span]) -> Span:
    return Span(
        torch.cat([span.embeds for span in spans]),
        torch.cat([span.positions for span in spans]),
        torch.cat([span.deepstack for span in spans]),
    )


class Backbone:
    """A model with its tokenizer, chat template and image encoder. Several threads may share one.

    `name` is a hub name or a directory. `dtype` defaults to the best for the device. `bits`, 4 or 8, quantizes the
    language model. Raises `ModelError` if the model can't be loaded.
    """

    def __init__(self, name: str = DEFAULT_MODEL, dtype: torch.dtype | None = None, bits: int | None = None) -> None:
        self.name = name
        self.bits = bits
        self.device = select_device()
        self.dtype = dtype or select_dtype(self.device)
        self.directory, self.revision = locate_model(name)
        with silence_model_loading(name):
            self.model = load_model(self.directory, name, self.device, self.dtype, bits)
            self.tokenizer: Any = AutoTokenizer.from_pretrained(self.directory)
            self.vision = VISION_ENCODERS[self.model.config.model_type](self.model, self.tokenizer, self.directory)
        self.text_model = self.model.get_decoder()
        self.template = ChatTemplate(self.tokenizer, self.directory, self.vision.image_token_id)
        self.fingerprint = compute_fingerprint(self.directory)
        self.eos_token_id: int = self.tokenizer.eos_token_id
        self.added_ids = list(self.tokenizer.added_tokens_decoder)

        is_smolvlm = isinstance(self.vision, TileVision)
        # A SmolVLM is too small to follow a format, so it uses the native dialect, which has a grammar.
        self.dialect = DIALECTS["memonaut"] if is_smolvlm else select_dialect(name)
        self.uses_cpu_kernels = (
            is_smolvlm and self.device.type == "cpu" and self.dtype == torch.bfloat16 and bits is None
        )
        if self.uses_cpu_kernels:
            self.model.set_attn_implementation(register_attention())
        else:
            self.text_model.set_attn_implementation(register_attention(fused=True))

        layer_types = getattr(self.text_model.config, "layer_types", None) or ()
        self.can_crop_cache = "linear_attention" not in layer_types  # a recurrent layer's cache can't be cropped
        self._lock = threading.RLock()  # held during each forward pass
        max_batch_tokens = MAX_BATCH_TOKENS if self.can_crop_cache else 0
        self.batcher = Batcher(self._forward_packed, lambda request: len(request.span), max_batch_tokens)
        self.encode_screenshot_cached = lru_cache(maxsize=MAX_CACHED_SCREENSHOTS)(self.encode_screenshot)
        self.kv_caches: WeakSet[Any] = WeakSet()  # the prefix caches of the policies that use this model

    def clear_caches(self) -> None:
        """Discard the cached image features, and the calling thread's cached prompt prefixes."""
        self.encode_screenshot_cached.cache_clear()
        for kv_cache in list(self.kv_caches):
            kv_cache.clear()

    @property
    def native_dialect(self) -> OwnDialect:
        """The dialect in which this model decodes under the grammar."""
        return self.dialect if isinstance(self.dialect, OwnDialect) else OwnDialect()

    @property
    def embedding_table(self) -> Tensor:
        """The input embedding matrix, [vocabulary, width]."""
        return self.model.get_input_embeddings().weight

    def encode_text(self, text: str) -> list[int]:
        """Return the token ids of `text`. Text that spells a special token is encoded as ordinary text."""
        return self.template.plain_tokenizer.encode(text).ids

    def tokenize(self, text: str) -> tuple[list[int], list[int]]:
        """Return the token ids of `text`, without special tokens, and the character offset at which each ends."""
        encoding = self.template.plain_tokenizer.encode(text)
        return encoding.ids, [end for _, end in encoding.offsets]

    def embed_tokens(self, token_ids: Sequence[int]) -> Tensor:
        """Return the input embeddings of `token_ids`, [tokens, width]."""
        return self.model.get_input_embeddings()(torch.tensor(token_ids, dtype=torch.long, device=self.device))

    def build_span(self, token_ids: list[int], insertions: Sequence[tuple[range, ImageFeatures | Tensor]] = ()) -> Span:
        """Return the span of `token_ids`. Each of `insertions` replaces the embeddings at its range of positions."""
        embeds = self.embed_tokens(token_ids)
        deepstack = embeds.new_zeros(len(token_ids), self.vision.deepstack_layer_count, embeds.shape[-1])
        images = []
        for positions, inserted in insertions:
            rows = slice(positions.start, positions.stop)
            if isinstance(inserted, ImageFeatures):
                embeds[rows] = inserted.embeds
                deepstack[rows] = inserted.deepstack
                images.append(inserted)
            else:
                embeds[rows] = inserted
        position_ids = self.vision.compute_position_ids(torch.tensor(token_ids, device=self.device), images)
        return Span(embeds, position_ids, deepstack)

    @torch.no_grad()
    def encode_screenshot(self, screenshot: Screenshot) -> ImageFeatures:
        """Return the image encoder's features of `screenshot`, without caching them."""
        with self._lock:
            return self.vision.encode_screenshot(screenshot)

    def embed_screenshot(self, screenshot: bytes) -> Tensor:
        """Return the embeddings, [tokens, width], of the image file `screenshot` at the native dialect's size."""
        return self.encode_screenshot_cached(Screenshot(screenshot, IMAGE_SIZE)).embeds

    def compute_hidden_states(self, spans: Sequence[Span], cache: Any = None, length_multiple: int = 1) -> Tensor:
        """Return the last layer's hidden states for `spans`, [spans, tokens, width], and extend the KV `cache`.

        The spans are padded on the right to one length, which is a multiple of `length_multiple`.
        """
        length = math.ceil(max(map(len, spans)) / length_multiple) * length_multiple
        rows = [self._pad_span(span, length) for span in spans]
        embeds = torch.stack([row.embeds for row in rows])  # [spans, tokens, width]
        position_ids = torch.stack([row.positions for row in rows])  # [spans, tokens, axes]
        position_ids = position_ids.permute(2, 0, 1).squeeze(0)  # [axes, spans, tokens], or [spans, tokens]
        extra_inputs: dict[str, Any] = {}
        if isinstance(cache, PackedCache):  # it has its own masks, and any 4D mask stops transformers from building one
            extra_inputs["attention_mask"] = embeds[None]
        if self.vision.deepstack_layer_count:
            deepstack = torch.cat([row.deepstack for row in rows])  # [spans * tokens, layers, width]
            extra_inputs["deepstack_visual_embeds"] = list(deepstack.unbind(1))
            extra_inputs["visual_pos_masks"] = torch.ones(embeds.shape[:2], dtype=torch.bool, device=self.device)
        outputs = self.text_model(
            inputs_embeds=embeds, position_ids=position_ids, cache=cache, use_cache=cache is not None, **extra_inputs
        )
        return outputs.last_hidden_state

    def compute_logits(self, hidden_states: Tensor, token_ids: list[int] | None = None) -> Tensor:
        """Return the fp32 logits of `hidden_states`, [..., width], for `token_ids` or else the whole vocabulary."""
        weight = self.model.get_output_embeddings().weight
        if token_ids is not None:
            weight = weight[token_ids]
        return torch.nn.functional.linear(hidden_states, weight).float()

    def _pad_span(self, span: Span, length: int) -> Span:
        if len(span) == length:
            return span
        return span.append_embeddings(self.embed_tokens([self.eos_token_id] * (length - len(span))))

    def _forward_packed(self, requests: Sequence[ForwardRequest]) -> Sequence[Tensor]:
        """Return each request's hidden states, [tokens, width], from one pass over the concatenated spans."""
        spans, caches = zip(*requests, strict=True)
        with self._lock:
            if len(requests) == 1:
                return [self.compute_hidden_states(spans, caches[0])[0]]
            packed_span = _concatenate_spans(spans)
            lengths = [len(span) for span in spans]
            states = self.compute_hidden_states([packed_span], PackedCache(caches, lengths, packed_span.embeds))
            return states[0].split(lengths)
