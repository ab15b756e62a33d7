"""Resizing and encoding of screenshots."""

import io
from dataclasses import replace

from PIL import Image

from memonaut.envs.observation import Observation

THUMBNAIL_WIDTH = 384  # pixels, of a thumbnail
THUMBNAIL_JPEG_QUALITY = 50
DEFAULT_JPEG_QUALITY = 85


def resize_screenshot(screenshot: bytes, size: tuple[int, int]) -> Image.Image:
    """Return `screenshot` as an RGB image of `size` (width, height). An empty one gives a white image."""
    if not screenshot:
        return Image.new("RGB", size, "white")
    image = Image.open(io.BytesIO(screenshot))
    image.draft("RGB", size)  # JPEG decodes faster at a fraction of its size
    return image.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def encode_jpeg(image: Image.Image, quality: int = DEFAULT_JPEG_QUALITY) -> bytes:
    """Return `image` encoded as a JPEG of this `quality`."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, optimize=True)
    return buffer.getvalue()


def get_full_size(observation: Observation) -> tuple[int, int]:
    """Return the width and height of the original screenshot of `observation`, which its boxes refer to."""
    return observation.full_size or Image.open(io.BytesIO(observation.screenshot)).size


def create_thumbnail(observation: Observation, width: int = THUMBNAIL_WIDTH) -> Image.Image:
    """Return the screenshot of `observation` scaled to `width` pixels, with its aspect ratio."""
    full_width, full_height = get_full_size(observation)
    height = max(1, round(full_height * width / full_width))
    return resize_screenshot(observation.screenshot, (width, height))


def age_observation(observation: Observation) -> Observation:
    """Return `observation` with its screenshot replaced by a thumbnail. One that is already that small is unchanged."""
    if not observation.screenshot or observation.full_size or get_full_size(observation)[0] <= THUMBNAIL_WIDTH:
        return observation
    thumbnail = encode_jpeg(create_thumbnail(observation), THUMBNAIL_JPEG_QUALITY)
    return replace(observation, screenshot=thumbnail, full_size=get_full_size(observation))
