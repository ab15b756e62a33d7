"""The entries that optical recall can retrieve, and their encoding as the arrays that the locator reads."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageStat

from memonaut.envs.observation import Box, Observation
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import Passage
from memonaut.memory.storage.encoding_cache import Arrays
from memonaut.memory.storage.thumbnails import THUMBNAIL_WIDTH, create_thumbnail, get_full_size

ENCODING_VERSION = 2  # increment it when the entries or their arrays change, to invalidate the cache
CROP_SIZE = (16, 4)  # width and height in pixels
CROP_FEATURE_COUNT = 3 * CROP_SIZE[0] * CROP_SIZE[1]
IMAGE_FEATURE_COUNT = CROP_FEATURE_COUNT + 2  # with the fractions of edge pixels and of coloured pixels
MIN_EDGE_CONTRAST = 60  # between neighbouring pixels, summed over the channels
MIN_COLOUR_SPREAD = 60  # between a pixel's channels
MAX_CONTROL_HEIGHT = 80  # pixels. A taller element may be an image, and is not erased
EmbedTexts = Callable[[Sequence[str]], np.ndarray]


class Entry(NamedTuple):
    """A passage of a step's observation or, if `passage` is None, the non-text content of its screenshot."""

    episode: Episode
    step: int
    observation: Observation
    passage: Passage | None

    @property
    def text(self) -> str:
        """The passage's text, or for a screenshot the page's title."""
        return self.passage.text if self.passage else self.observation.title


def _compute_image_features(image: Image.Image) -> np.ndarray:
    """Return uint8 [IMAGE_FEATURE_COUNT]: `image` at `CROP_SIZE`, then the square roots of the two fractions."""
    pixels = np.asarray(image, np.int16)  # [height, width, 3]
    is_edge = np.abs(np.diff(pixels.sum(-1), prepend=pixels[:, :1].sum(-1))) > MIN_EDGE_CONTRAST
    is_coloured = np.ptp(pixels, axis=-1) > MIN_COLOUR_SPREAD
    fractions = 255 * np.sqrt([is_edge.mean(), is_coloured.mean()])
    return np.append(np.asarray(image.resize(CROP_SIZE, Image.Resampling.BOX)), fractions).astype(np.uint8)


def _scale_box(box: Box, scale: float) -> tuple[int, int, int, int]:
    """Return the corners of `box` times `scale`, with a margin of one pixel."""
    left, top, right, bottom = (int(coordinate * scale) for coordinate in box.corners)
    return left - 1, top - 1, max(left, right) + 1, max(top, bottom) + 1


def _erase_text(thumbnail: Image.Image, observation: Observation, scale: float) -> Image.Image:
    """Return a copy of `thumbnail` with the text and controls of `observation` painted in the background colour."""
    image = thumbnail.copy()
    draw = ImageDraw.Draw(image)
    background = tuple(ImageStat.Stat(image).median)
    boxes = [segment.box for segment in observation.segments]
    boxes += [element.box for element in observation.elements if element.box.height < MAX_CONTROL_HEIGHT]
    for box in boxes:
        draw.rectangle(_scale_box(box, scale), background)
    return image


def _encode_page_images(entries: Sequence[Entry], thumbnail_width: int) -> Iterator[np.ndarray]:
    """Yield the image features of `entries`, which share one observation. They are 0 without a screenshot."""
    observation = entries[0].observation
    if not observation.screenshot:
        yield from np.zeros((len(entries), IMAGE_FEATURE_COUNT), np.uint8)
        return
    thumbnail = create_thumbnail(observation, thumbnail_width)
    scale = thumbnail_width / get_full_size(observation)[0]
    for entry in entries:
        if entry.passage:
            yield _compute_image_features(thumbnail.crop(_scale_box(entry.passage.box, scale)))
        else:
            yield _compute_image_features(_erase_text(thumbnail, observation, scale))


def encode_entries(entries: Sequence[Entry], embed_texts: EmbedTexts, thumbnail_width: int = THUMBNAIL_WIDTH) -> Arrays:
    """Return a row for each of `entries`, which are grouped by observation, in three arrays.

    `vectors` and `titles` are the float16 embeddings of its text and of its page's title, from `embed_texts`.
    `pixels` is uint8 [entries, IMAGE_FEATURE_COUNT], from a thumbnail of `thumbnail_width` pixels.
    """
    texts = [entry.text for entry in entries] + [entry.observation.title for entry in entries]
    text_indexes = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    embeddings = embed_texts(list(text_indexes)).astype(np.float16)
    vectors, titles = np.split(embeddings[[text_indexes[text] for text in texts]], 2)
    entries_by_page: dict[int, list[Entry]] = {}
    for entry in entries:
        entries_by_page.setdefault(id(entry.observation), []).append(entry)
    pixels = [row for page in entries_by_page.values() for row in _encode_page_images(page, thumbnail_width)]
    return {"vectors": vectors, "titles": titles, "pixels": np.array(pixels)}
