"""Renders a recalled screenshot: at full size, with its text redrawn, and each line in a numbered box."""

import math
import textwrap
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise

from PIL import Image, ImageDraw, ImageFont, ImageStat

from memonaut.envs.annotation import draw_marks
from memonaut.envs.observation import Box, Element, Observation
from memonaut.memory.storage.thumbnails import encode_jpeg, resize_screenshot

# Pillow searches the system's font directories for these, and has no fallback from one font to another.
FONT_FILE_NAMES = (
    "LiberationSans-Regular.ttf", "arial.ttf", "Arial.ttf", "DejaVuSans.ttf", "NotoSansCJK-Regular.ttc",
    "wqy-zenhei.ttc", "Arial Unicode.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf", "tahoma.ttf", "FreeSerif.ttf",
    *(f"NotoSans{script}-Regular.ttf" for script in ("Arabic", "Hebrew", "Devanagari", "Bengali", "Tamil", "Thai")),
)  # fmt: skip
REFERENCE_FONT_SIZE = 16  # pixels. Text is measured at this size
MIN_FONT_SIZE = 6
MAX_FONT_SIZE = 96
LINE_HEIGHT = 1.15  # in font sizes
WRAP_FILL_FRACTION = 0.95  # of a box's width
MIN_LIGHT_BACKGROUND_SUM = 350  # over the RGB channels
RESTORED_JPEG_QUALITY = 95
NONCHARACTER = "\U0010ffff"  # a font draws its missing-glyph sign for it


@cache
def _load_font(file_name: str) -> ImageFont.FreeTypeFont | None:
    with suppress(OSError):
        return ImageFont.truetype(file_name, REFERENCE_FONT_SIZE)
    return None


@lru_cache(50_000)
def _render_glyph(font: ImageFont.FreeTypeFont, character: str) -> bytes:
    return bytes(font.getmask(character))


@lru_cache(256)
def _resize_font(font: ImageFont.FreeTypeFont, size: int) -> ImageFont.FreeTypeFont:
    return font.font_variant(size=size)


def find_font(text: str) -> ImageFont.FreeTypeFont | None:
    """Return the first installed font that has a glyph for every character of `text`, or None."""
    characters = set("".join(text.split()))
    for font in filter(None, map(_load_font, FONT_FILE_NAMES)):
        missing_glyph = _render_glyph(font, NONCHARACTER)
        if all(_render_glyph(font, character) != missing_glyph for character in characters):
            return font
    return None


def _fit_text(text: str, box: Box, font: ImageFont.FreeTypeFont) -> tuple[list[str], int]:
    """Return `text` wrapped into rows, and the largest font size at which they fit in `box`."""
    unit_length = max(1.0, font.getlength(text)) / REFERENCE_FONT_SIZE  # at font size 1
    single_row_size = min(box.height / LINE_HEIGHT, box.width / unit_length, MAX_FONT_SIZE)
    area_filling_size = math.sqrt(box.width * box.height / unit_length / LINE_HEIGHT)
    size = int(min(area_filling_size, box.height / 2 / LINE_HEIGHT, MAX_FONT_SIZE))
    while size > max(single_row_size, MIN_FONT_SIZE):
        row_characters = int(WRAP_FILL_FRACTION * len(text) * box.width / unit_length / size)
        rows = textwrap.wrap(text, max(1, row_characters))
        fits_height = len(rows) * size * LINE_HEIGHT <= box.height
        if fits_height and max(map(font.getlength, rows)) * size <= REFERENCE_FONT_SIZE * box.width:
            return rows, size
        size -= 1
    return [text], max(1, int(single_row_size))


def draw_text(image: Image.Image, box: Box, text: str) -> None:
    """Paint over `box` in `image` and draw `text` there. Do nothing if `box` is too small or no font has `text`."""
    if min(box.width, box.height) < MIN_FONT_SIZE:
        return
    font = find_font(text)
    if font is None:
        return
    background_sample = image.crop(Box(box.x, box.y - 1, box.width, 2).corners) if box.y else image
    background = tuple(ImageStat.Stat(background_sample).median)
    foreground = "black" if sum(background) > MIN_LIGHT_BACKGROUND_SUM else "white"
    patch = Image.new("RGB", (box.width, box.height), background)
    rows, size = _fit_text(" ".join(text.split()), box, font)
    for index, row in enumerate(rows):
        centre_y = (index + 0.5) * box.height / len(rows)
        ImageDraw.Draw(patch).text((0, centre_y), row, foreground, _resize_font(font, size), anchor="lm")
    image.paste(patch, (box.x, box.y))


def _list_text_boxes(observation: Observation) -> list[tuple[Box, str]]:
    """Return each segment's box and text. A wrapped paragraph is one box, because its segments' boxes overlap."""
    text_boxes = []
    for row, line in zip(observation.rows, observation.lines, strict=True):
        is_wrapped = any(right.box.x < left.box.x + left.box.width - 2 for left, right in pairwise(row))
        if is_wrapped:
            text_boxes.append((Box.from_union(segment.box for segment in row), line))
        else:
            text_boxes += [(segment.box, segment.text) for segment in row]
    return text_boxes


def draw_line_numbers(observation: Observation) -> bytes:
    """Return the screenshot of `observation` with a box around each line, numbered by its first segment's `order`."""
    line_elements = tuple(
        Element(row[0].order, "", "", Box.from_union(segment.box for segment in row), row[0].order)
        for row in observation.rows
    )
    return draw_marks(replace(observation, elements=line_elements), beside=True)


def restore_screenshot(observation: Observation) -> bytes:
    """Return the screenshot of `observation` with numbered lines. If it has aged, enlarge it and redraw its text."""
    if observation.full_size:
        image = resize_screenshot(observation.screenshot, observation.full_size)
        for box, text in _list_text_boxes(observation):
            draw_text(image, box, text)
        observation = replace(observation, screenshot=encode_jpeg(image, RESTORED_JPEG_QUALITY))
    return draw_line_numbers(observation)
