"""Images whose content does not occur in a page's text."""

import math
from typing import NamedTuple

from PIL import Image, ImageDraw

from memonaut.envs.trails.sampler import WordSampler

IMAGE_SIZE = (480, 360)  # in pixels
OPTION_COUNT = 5
ASPECTS = ("colour", "shape", "word")
COLOURS = {
    "red": "#d7191c", "blue": "#1a56d6", "green": "#1a9641", "yellow": "#f5d90a", "purple": "#8829c9",
    "orange": "#ff8c00", "black": "#111111", "pink": "#ff8fc7",
}  # fmt: skip
SHAPES = ("circle", "square", "triangle", "star", "cross", "heart")
CURVE_VERTEX_COUNT = 60
WORD_WIDTH_PIXELS = 420
MAX_FONT_SIZE = 170.0
Point = tuple[float, float]


class Puzzle(NamedTuple):
    """An image, and the options for one of its `ASPECTS`. Each option is equally likely to be the answer."""

    aspect: str
    options: list[str]
    answer: str
    image: Image.Image


def _compute_ring(vertex_count: int, *radii: float) -> list[Point]:
    """Return vertices at equal angles, clockwise from the top, at distances that cycle through `radii`."""
    vertices = []
    for index in range(vertex_count):
        angle = math.tau * index / vertex_count
        radius = radii[index % len(radii)]
        vertices.append((radius * math.sin(angle), -radius * math.cos(angle)))
    return vertices


def _compute_heart() -> list[Point]:
    vertices = []
    for index, (sine, _) in enumerate(_compute_ring(CURVE_VERTEX_COUNT, 1)):
        cosines = [math.cos(harmonic * math.tau * index / CURVE_VERTEX_COUNT) for harmonic in range(1, 5)]
        vertices.append((sine**3, (5 * cosines[1] + 2 * cosines[2] + cosines[3] - 13 * cosines[0] - 2) / 16))
    return vertices


def _compute_cross() -> list[Point]:
    arm = [(-0.3, -1.0), (0.3, -1.0), (0.3, -0.3)]
    return [*arm, *((-y, x) for x, y in arm), *((-x, -y) for x, y in arm), *((y, -x) for x, y in arm)]


OUTLINES = {  # around the origin, with a radius of about 1
    "circle": _compute_ring(CURVE_VERTEX_COUNT, 0.9),
    "square": [(-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8)],
    "triangle": _compute_ring(3, 1.1),
    "star": _compute_ring(10, 1.05, 0.42),
    "cross": _compute_cross(),
    "heart": _compute_heart(),
}


def _create_canvas(rng: WordSampler) -> tuple[Image.Image, Point]:
    """Return a light grey image, and a point near its centre."""
    grey = rng.randint(225, 250)
    centre = (IMAGE_SIZE[0] / 2 + rng.uniform(-20, 20), IMAGE_SIZE[1] / 2 + rng.uniform(-15, 15))
    return Image.new("RGB", IMAGE_SIZE, (grey, grey, grey)), centre


def draw_word(rng: WordSampler, word: str) -> Image.Image:
    """Return an image of `word`, with a background and an offset from `rng`."""
    image, centre = _create_canvas(rng)
    draw = ImageDraw.Draw(image)
    font_size = min(MAX_FONT_SIZE, 100 * WORD_WIDTH_PIXELS / draw.textlength(word, font_size=100))
    draw.text(centre, word, "#111", anchor="mm", font_size=font_size, stroke_width=2)
    return image


def draw_shape(rng: WordSampler, shape: str, colour: str) -> Image.Image:
    """Return an image of `shape` in `colour`, with a background, an offset and a size from `rng`."""
    image, (centre_x, centre_y) = _create_canvas(rng)
    radius = rng.uniform(120, 150)
    vertices = [(centre_x + radius * x, centre_y + radius * y) for x, y in OUTLINES[shape]]
    ImageDraw.Draw(image).polygon(vertices, COLOURS[colour])
    return image


def sample_puzzle(rng: WordSampler) -> Puzzle:
    """Return a puzzle from `rng`, on a colour, a shape or a word."""
    aspect = rng.choice(ASPECTS)
    candidates = {"colour": list(COLOURS), "shape": list(SHAPES), "word": rng.list_words("thing")}
    options = rng.sample(candidates[aspect], OPTION_COUNT)
    answer = rng.choice(options)
    content = {"shape": rng.choice(SHAPES), "colour": rng.choice(list(COLOURS)), aspect: answer}
    image = draw_word(rng, answer) if aspect == "word" else draw_shape(rng, content["shape"], content["colour"])
    return Puzzle(aspect, options, answer, image)
