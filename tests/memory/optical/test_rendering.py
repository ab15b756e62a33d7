import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter

from memonaut.memory.optical.rendering import draw_line_numbers, find_font, restore_screenshot
from memonaut.memory.storage.thumbnails import age_observation, encode_jpeg, resize_screenshot


def measure_sharpness(screenshot, box):
    left, top, right, bottom = box.corners
    edges = Image.open(io.BytesIO(screenshot)).convert("L").filter(ImageFilter.FIND_EDGES)
    return np.mean(edges.crop((left + 4, top + 4, right - 4, bottom - 4)))


@pytest.mark.parametrize(
    "text",
    ["Batch code K7M2Q is ready", "Код партии готов к отправке", "注文番号を確認してください", "رمز الدفعة جاهز"],
)
def test_restored_thumbnail_has_sharp_text_at_its_original_position(user, site, text):
    if find_font(text) is None:
        pytest.skip("This machine has no font for that script.")
    original = user.open(site.add_page(f"<p style='margin:99px;font:18px sans-serif'>{text}"))
    thumbnail = age_observation(original)
    enlarged = draw_line_numbers(
        replace(original, screenshot=encode_jpeg(resize_screenshot(thumbnail.screenshot, (1280, 720))))
    )
    box = original.segments[0].box
    result = restore_screenshot(thumbnail)
    assert Image.open(io.BytesIO(result)).size == (1280, 720)
    assert measure_sharpness(result, box) > 3 * measure_sharpness(enlarged, box)
    assert measure_sharpness(result, box) > 0.6 * measure_sharpness(restore_screenshot(original), box)


def test_font_without_a_glyph_for_every_character_is_rejected():
    assert find_font("A") is not None
    assert find_font("A\U000f1234") is None
