"""Conversion of a dialect's messages to a model's input, for acting and for training."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor

from memonaut.agent.dialects.messages import Message, Screenshot
from memonaut.agent.model.backbone import Backbone, Span
from memonaut.agent.model.vision import ImageFeatures
from memonaut.core.errors import InputError

LATENT_PLACEHOLDER = "_"  # one token in every vocabulary


@dataclass(frozen=True)
class Prompt:
    """A tokenized and embedded prompt."""

    ids: list[int]  # with placeholders at the positions of images and latents
    span: Span  # with the embeddings of images and latents in those positions
    cache_keys: list[Hashable]  # equal keys at a position imply equal embeddings there
    latent_positions: range  # the positions of the latents


def build_prompt(
    backbone: Backbone,
    messages: Sequence[Message],
    encode_screenshot: Callable[[Screenshot], ImageFeatures] | None = None,
) -> Prompt:
    """Return the prompt for `messages` in the chat template of `backbone`.

    `encode_screenshot` is for a caller with its own cache. Raises `InputError` if the prompt is too long.
    """
    return assemble_prompt(backbone, backbone.template.tokenize_messages(messages), encode_screenshot)


def assemble_prompt(
    backbone: Backbone,
    pieces: Iterable[list[int] | Screenshot | Tensor],
    encode_screenshot: Callable[[Screenshot], ImageFeatures] | None = None,
) -> Prompt:
    """Return the prompt for `pieces`, which are lists of token ids, screenshots and latents, [tokens, width].

    `encode_screenshot` replaces the cached encoder of `backbone`. Raises `InputError` if the prompt is too long.
    """
    encode_screenshot = encode_screenshot or backbone.encode_screenshot_cached
    vision = backbone.vision
    token_ids: list[int] = []
    insertions: list[tuple[range, ImageFeatures | Tensor]] = []
    key_overrides: dict[int, Hashable] = {}
    latent_positions = range(0)
    for piece in pieces:
        if isinstance(piece, list):
            token_ids += piece
        elif isinstance(piece, Screenshot):
            features = encode_screenshot(piece)
            token_ids += vision.prefix_ids
            image_positions = range(len(token_ids), len(token_ids) + len(features.embeds))
            token_ids += [vision.image_token_id] * len(image_positions)
            token_ids += vision.suffix_ids
            insertions.append((image_positions, features))
            key_overrides |= dict.fromkeys(image_positions, piece)
        else:
            latent_positions = range(len(token_ids), len(token_ids) + len(piece))
            token_ids += backbone.encode_text(LATENT_PLACEHOLDER) * len(piece)
            insertions.append((latent_positions, piece))
            key_overrides |= {position: object() for position in latent_positions}  # latents are never reused
    max_tokens = backbone.text_model.config.max_position_embeddings
    if len(token_ids) > max_tokens:
        raise InputError(
            f"The prompt is {len(token_ids):,} tokens long, and the model takes {max_tokens:,}. Shorten the task."
        )
    cache_keys = [key_overrides.get(position, token_id) for position, token_id in enumerate(token_ids)]
    return Prompt(token_ids, backbone.build_span(token_ids, insertions), cache_keys, latent_positions)
