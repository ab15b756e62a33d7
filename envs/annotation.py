"""Drawing on screenshots: numbered boxes for set-of-marks prompts, and masks over secrets."""

import io
from collections.abc import Iterable

from PIL import Image, ImageDraw

from memonaut.envs.observation import Box, Observation

COLOURS = ("#d7191c", "#1a66c2", "#1a7f37", "#8839c9", "#b35900")
JPEG_QUALITY = 85
FONT_SIZE_PIXELS = 12
DIGIT_WIDTH_PIXELS = 7
LABEL_PADDING_PIXELS = 2
MASK_MARGIN_PIXELS = 3  # glyphs extend a little outside their boxes


def _decode_screenshot(observation: Observation) -> Image.Image:
    return Image.open(io.BytesIO(observation.screenshot)).convert("RGB")


def _encode_jpeg(image: Image.Image) -> bytes:
    output = io.BytesIO()
    image.save(output, "JPEG", quality=JPEG_QUALITY)
    return output.getvalue()


def _expand_rectangle(corners: Iterable[float], margin: int) -> tuple[float, float, float, float]:
    left, top, right, bottom = corners
    return left - margin, top - margin, right + margin, bottom + margin


def _get_label_position(box: Box, label: str, beside: bool) -> tuple[int, int]:
    if beside:
        return max(LABEL_PADDING_PIXELS, box.x - DIGIT_WIDTH_PIXELS * len(label) - LABEL_PADDING_PIXELS - 1), box.y
    return box.x + LABEL_PADDING_PIXELS, max(0, box.y - FONT_SIZE_PIXELS - LABEL_PADDING_PIXELS)


def draw_marks(observation: Observation, beside: bool = False) -> bytes:
    """Return the screenshot as JPEG, with each element boxed and its id above the box, or to its left if `beside`."""
    image = _decode_screenshot(observation)
    draw = ImageDraw.Draw(image)
    for element in observation.elements:
        colour = COLOURS[element.id % len(COLOURS)]
        label = str(element.id)
        position = _get_label_position(element.box, label, beside)
        label_corners = draw.textbbox(position, label, font_size=FONT_SIZE_PIXELS)
        draw.rectangle(element.box.corners, outline=colour, width=2)
        draw.rectangle(_expand_rectangle(label_corners, LABEL_PADDING_PIXELS), fill=colour)
        draw.text(position, label, fill="white", font_size=FONT_SIZE_PIXELS)
    return _encode_jpeg(image)


def mask_boxes(observation: Observation, boxes: Iterable[Box]) -> bytes:
    """Return the screenshot as JPEG with `boxes` in black. They are scaled if the screenshot is a thumbnail."""
    image = _decode_screenshot(observation)
    draw = ImageDraw.Draw(image)
    scale = image.width / observation.full_size[0] if observation.full_size else 1
    for box in boxes:
        corners = [edge * scale for edge in box.corners]
        draw.rectangle(_expand_rectangle(corners, MASK_MARGIN_PIXELS), "black")
    return _encode_jpeg(image)
