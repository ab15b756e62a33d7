"""Assembling the memory of a mode from its components."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from memonaut.checkpoints import LOCATOR
from memonaut.memory.baselines import ReplayMemory, TextMemory
from memonaut.memory.full import FullMemory
from memonaut.memory.interface import Memory, Recollection
from memonaut.memory.modes import get_memory_mode
from memonaut.memory.optical.memory import OpticalMemory
from memonaut.memory.retrieval.bank import Bank

if TYPE_CHECKING:
    from memonaut.memory.latent.compressor import Compressor

PIXELS_PER_TOKEN = 32 * 32  # as in Qwen3's models. SmolVLM uses fewer tokens


def build_memory(
    mode_name: str,
    compressor: Compressor | None,
    count_tokens: Callable[[str], int],
    token_budget: int,
    bank: Bank | None = None,
    locator_directory: Path = LOCATOR,
) -> Memory | None:
    """Return the memory of the mode `mode_name`, or None for the mode without memory.

    `token_budget` limits the recalled text, as `count_tokens` measures it. `bank` provides the encoding cache.
    If `compressor` is None, a mode with latent blocks has optical recall alone.
    """
    mode = get_memory_mode(mode_name)
    if mode.text_recall == "replay":
        return ReplayMemory(count_tokens=count_tokens)
    if mode.text_recall == "text":
        return TextMemory(token_budget, count_tokens)
    if not (mode.compressor or mode.uses_optical_recall):
        return None
    encoding_cache = bank.cache if bank else None
    optical = OpticalMemory(token_budget, count_tokens, locator_directory, encoding_cache)
    if compressor is None:
        return optical
    from memonaut.memory.latent.memory import LatentMemory, ShuffledMemory

    latent = LatentMemory(compressor, encoding_cache, mode.name)
    if mode.uses_optical_recall:
        return FullMemory(latent, optical)
    return ShuffledMemory(latent) if mode.shuffles_blocks else latent


def count_recalled_tokens(
    recalled: Recollection, count_tokens: Callable[[str], int], image_size: tuple[int, int] | None
) -> int:
    """Return the prompt tokens of `recalled`: its text, its latents, and its image at `image_size` or its own size."""
    token_count = 0
    text = "".join(f"\n{line}" for line in (*recalled.facts, *recalled.lines))
    if text:
        token_count += count_tokens(text)
    if recalled.latents is not None:
        token_count += len(recalled.latents)
    if recalled.image:
        width, height = image_size or Image.open(io.BytesIO(recalled.image)).size
        token_count += width * height // PIXELS_PER_TOKEN
    return token_count
