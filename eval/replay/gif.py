"""An episode as an animated GIF, with a caption under each screenshot."""

import io

from PIL import Image, ImageDraw

from memonaut.agent.listing import write_action
from memonaut.envs.observation import Box
from memonaut.eval.replay.locations import get_target_box
from memonaut.eval.replay.repository import EpisodeRepository, StoredEpisode
from memonaut.memory.evidence import normalize_line
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.optical.rendering import draw_text
from memonaut.memory.storage.thumbnails import resize_screenshot

WIDTH_PIXELS = 800
CAPTION_HEIGHT_PIXELS = 32
CAPTION_MARGIN_PIXELS = (10, 7)  # horizontal, vertical
MAX_CAPTION_CHARACTERS = 110
FRAME_MILLISECONDS = 1200
DEFAULT_PAGE_SIZE = (1280, 720)  # of a step without a screenshot
BACKGROUND_COLOR = "#1b2027"
TARGET_COLOR = "#ff3d71"


def _draw_frame(
    screenshot: bytes, page_size: tuple[int, int], height: int, target: Box | None, caption: str
) -> Image.Image:
    page_width, page_height = page_size
    scale = min(WIDTH_PIXELS / page_width, height / page_height)
    frame = Image.new("RGB", (WIDTH_PIXELS, height + CAPTION_HEIGHT_PIXELS), BACKGROUND_COLOR)
    frame.paste(resize_screenshot(screenshot, (max(1, round(page_width * scale)), max(1, round(page_height * scale)))))
    if target:
        ImageDraw.Draw(frame).rectangle([edge * scale for edge in target.corners], outline=TARGET_COLOR, width=3)
    margin_x, margin_y = CAPTION_MARGIN_PIXELS
    caption_box = Box(margin_x, height + margin_y, WIDTH_PIXELS - 2 * margin_x, CAPTION_HEIGHT_PIXELS - 2 * margin_y)
    draw_text(frame, caption_box, normalize_line(caption)[:MAX_CAPTION_CHARACTERS])
    return frame.quantize(method=Image.Quantize.FASTOCTREE)


def render_gif(repository: EpisodeRepository, stored: StoredEpisode) -> bytes:
    """Return a GIF with a frame for each page of `stored`, which must have one. The first sets the height."""
    episode = stored.episode
    frames = []
    height = 0
    for index, observation in enumerate(list_observations(episode)):
        screenshot = repository.read_screenshot(stored.screenshot_hashes[index])
        image_size = Image.open(io.BytesIO(screenshot)).size if screenshot else DEFAULT_PAGE_SIZE
        page_size = observation.full_size or image_size
        height = height or min(WIDTH_PIXELS, round(page_size[1] * WIDTH_PIXELS / page_size[0]))
        target = None
        caption = f"{episode.status}: {episode.task}"
        if index < len(episode.steps):
            target = get_target_box(episode.steps[index])
            caption = f"{index + 1}. {write_action(episode.steps[index].action, observation)}"
        frames.append(_draw_frame(screenshot, page_size, height, target, caption))
    gif = io.BytesIO()
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=FRAME_MILLISECONDS, loop=0)
    return gif.getvalue()
