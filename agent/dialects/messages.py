"""A prompt as a dialect builds it, independent of any model's chat template and tokenizer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from memonaut.memory.storage.thumbnails import resize_screenshot

if TYPE_CHECKING:
    from torch import Tensor


class Markup(str):
    """Trusted text, in which a model's added tokens are recognized. In any other string they are ordinary text."""


class Screenshot(NamedTuple):
    """A screenshot's file content, and the width and height in pixels at which the model receives it."""

    data: bytes
    size: tuple[int, int]

    def load_image(self) -> Image.Image:
        """Return the image resized to `size`. It is blank if `data` is empty."""
        return resize_screenshot(self.data, self.size)


type Part = str | Screenshot | Tensor  # a tensor holds latents, [tokens, width]


class Message(NamedTuple):
    """One turn of a chat. `role` is "system", "user" or "assistant"."""

    role: str
    parts: Sequence[Part]
