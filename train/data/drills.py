"""Examples made up on the spot, with no browser: giving personal details, and looking at a picture."""

import io
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from PIL import Image, ImageDraw

from memonaut.envs.actions import Action
from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.envs.trails.images import ASPECTS, COLOURS, IMAGE_SIZE, OPTION_COUNT, SHAPES, draw_shape, draw_word
from memonaut.envs.trails.sampler import WordSampler
from memonaut.memory.episodes import Step
from memonaut.memory.interface import Recollection
from memonaut.memory.optical.rendering import draw_line_numbers
from memonaut.train.data.examples import Example
from memonaut.train.data.recalled_text import replace_with_give_up

Item = str | tuple[str, str] | tuple[str, str, str]  # text, or an element's role, name and value
SORTS = ("person", "town", "year", "code", "price", "thing", "#", "# kg", "# days", "name")
STATEMENTS = (
    "The {key} is {value}.", "{Key}: {value}", "Its {key} is {value}, for now.", "It has a {key} of {value}.",
    "{Key} {value}", "{Key} ({value})", "{Key}\n{value}", "{value} is the {key}.", "{Key} - {value}", "{Key} | {value}",
    "By default the {key} is set to {value}.", "{Key}\n{value}",
)  # fmt: skip
DETAILS = {
    "Name|Full name|Your name": "person", "Surname|Last name|Family name": "name", "City|Town|Home town": "town",
    "Email|Email address|E-mail": "email", "Phone|Phone number|Mobile": "phone",
    "Postcode|ZIP code|Postal code": "code",
    "Address|Street address|Delivery address": "address", "Account number|Member number|Customer ID": "code",
    "Year of birth|Birth year": "year", "Company|Employer": "brand",
}  # fmt: skip
STATED = (
    "My {key} is {value}.",
    "{Key}: {value}",
    "Use {value} as my {key}.",
    "{value} is my {key}",
    "my {key} = {value}",
)
SIGHTS = (
    "What {} is in the picture?",
    "Name the {} in the image.",
    "Which {} do you see?",
    "Tell me the picture's {}.",
)
SCENES = 400  # few enough for their features to be cached
ERRANDS = (
    "Sign me up.", "Fill in my details and send the form.", "Register me for the {word}.", "Book the {word} for me",
    "Complete this form.", "Join the {word} list with my details.", "Order a {word} to my home.", "Create an account.",
)  # fmt: skip


def build_page(items: Sequence[Item], title: str = "") -> Observation:
    """Return a page without layout that has `items` in order. An element's id is its index."""
    box = Box(0, 0, 0, 0)
    elements = []
    segments = []
    for index, item in enumerate(items):
        if isinstance(item, str):
            segments.append(Segment(item, box, index, index))
        else:
            elements.append(Element(index, item[0], item[1], box, index, *item[2:]))
    return Observation("", title, tuple(elements), tuple(segments))


def create_click_step(observation: Observation, name: str) -> Step:
    """Return the step that clicks the first element of `observation` that is called `name`."""
    target = next(element for element in observation.elements if element.name == name)
    return Step(observation, Action("click", target.id))


def _sample_detail(rng: WordSampler, category: str) -> str:
    name = rng.sample_word("name")
    number = rng.randint(2, 240)
    details = {
        "email": f"{name.lower()}{rng.choice(['', number])}@{rng.sample_word('brand').lower()}.example",
        "phone": f"{rng.choice(['555-01', '020 7946 0', '+1 202 555 01'])}{rng.randint(10, 99)}",
        "address": f"{number} {name} {rng.choice(['Street', 'Road', 'Lane'])}",
    }
    return details.get(category) or rng.sample_value(category)


def _create_form_step(labels: Sequence[str], values: Sequence[str], button: str, filled_count: int) -> Step:
    """Return the step that fills in the next field, or that submits the form once all are filled."""
    fields = [("textbox", label, values[index] if index < filled_count else "") for index, label in enumerate(labels)]
    observation = build_page([*fields, ("button", button)])
    if filled_count == len(labels):
        return create_click_step(observation, button)
    return Step(observation, Action("type", filled_count, values[filled_count]))


def _sample_links(rng: WordSampler, max_count: int) -> list[Item]:
    return [("link", name) for name in rng.sample_words("topic", rng.randint(0, max_count))]


class _Scene(NamedTuple):
    screenshot: bytes
    segments: tuple[Segment, ...]
    colour: str
    shape: str


@lru_cache(SCENES * 2)
def _draw_scene(seed: int, word: str | None = None) -> _Scene:
    """Return a page-like screenshot with an image of `word`, or without one, of a coloured shape."""
    rng = WordSampler(seed % FIRST_TEST_SEED, f"scene/{seed}")
    colour = rng.choice(list(COLOURS))
    shape = rng.choice(SHAPES)
    canvas = Image.new("RGB", (1280, 720), rng.choice(["white", "white", "#f3f4f6"]))
    draw = ImageDraw.Draw(canvas)
    text_colour = f"hsl({rng.randrange(360)}, 55%, 28%)"
    draw.rectangle((0, 0, 1280, 60), rng.choice([text_colour, "#1f2937", "white"]))
    left = rng.randint(60, 1280 - IMAGE_SIZE[0] - 60)
    top = rng.randint(110, 230)
    canvas.paste(draw_word(rng, word) if word else draw_shape(rng, shape, colour), (left, top))
    draw.text((40, 70), rng.sample_word_pairs("first", "second", 1)[0], text_colour, font_size=26)
    for row, text in enumerate(rng.sample_words("name", OPTION_COUNT)):
        draw.text((left + IMAGE_SIZE[0] + 40 if left < 400 else 60, top + 30 * row), text, "#222", font_size=16)
    screenshot = io.BytesIO()
    canvas.save(screenshot, "JPEG", quality=80)
    segments = (Segment("", Box(40, 70, 220, 32), 0, 0), Segment("", Box(left, top, *IMAGE_SIZE), 1, 1))
    return _Scene(screenshot.getvalue(), segments, colour, shape)


class Drills:
    """Generates examples of each of `kinds`. `sample_word` returns a random word."""

    def __init__(self, sample_word: Callable[[random.Random], str]) -> None:
        self._sample_word = sample_word
        self.kinds = {"details": self._create_details_example, "looking": self._create_image_example}

    def create_example(self, kind: str, rng: random.Random) -> Example:
        """Return a new example of `kind`."""
        seed = rng.randrange(FIRST_TEST_SEED // 3) * 3 + 1  # a wiki's word lists, on the training side
        return self.kinds[kind](WordSampler(seed, f"{kind}/{rng.random()}"))

    def _create_details_example(self, rng: WordSampler) -> Example:
        """Return a step on a form whose values the user stated, in the task or as facts, or else withheld."""
        synonyms = [entry.split("|") for entry in rng.sample(list(DETAILS), rng.randint(2, 5))]
        values = [_sample_detail(rng, DETAILS["|".join(names)]) for names in synonyms]
        labels = [rng.choice(names) for names in synonyms][: rng.randint(1, 3)]
        filled_count = rng.randint(0, len(labels)) if rng.random() < 0.25 else rng.randrange(len(labels))
        is_withheld = rng.random() < 0.3
        facts = []
        for index, (names, value) in enumerate(zip(synonyms, values, strict=True)):
            key = labels[index] if index < len(labels) and rng.random() < 0.7 else rng.choice(names)
            if not (is_withheld and index == filled_count):
                facts.append(rng.choice(STATED).format(key=key.lower(), Key=key, value=value))
        rng.shuffle(facts)
        task_fact_count = rng.choice([0, 0, 0, 1, len(facts)])
        button = rng.sample_word("finish")
        *history, step = (_create_form_step(labels, values, button, count) for count in range(filled_count + 1))
        if is_withheld and filled_count < len(labels):
            step = replace_with_give_up(step)
        task = " ".join([rng.choice(ERRANDS).format(word=self._sample_word(rng)), *facts[:task_fact_count]])
        return Example(task, history, step, memory=Recollection(facts=tuple(facts[task_fact_count:])))

    def _sample_scene(self, rng: WordSampler, aspect: str) -> tuple[_Scene, list[str]]:
        """Return a scene, and options for its `aspect` of which the first is correct."""
        if aspect == "word":  # any word, so that it has to be read
            words = [self._sample_word(rng) for _ in range(3 * OPTION_COUNT)]
            candidates = {word for word in words if len(word) < 9} | set(rng.sample_words("thing", 5))
            options = rng.sample(sorted(candidates), OPTION_COUNT)
            return _draw_scene(rng.randrange(10**6), options[0]), options
        scene = _draw_scene(rng.randrange(SCENES))
        answer = scene.colour if aspect == "colour" else scene.shape
        others = [option for option in (COLOURS if aspect == "colour" else SHAPES) if option != answer]
        return scene, [answer, *rng.sample(others, OPTION_COUNT - 1)]

    def _create_image_example(self, rng: WordSampler) -> Example:
        """Return a step that names or chooses the content of an image, on the page or in a recalled screenshot."""
        aspect = rng.choice(ASPECTS)
        scene, options = self._sample_scene(rng, aspect)
        item = rng.sample_word_pairs("first", "second", 1)[0]
        history = []
        if rng.random() < 0.55:  # a short prompt, close to the base model's training
            task = rng.choice(SIGHTS).format(aspect)
            step = Step(build_page(rng.choice([[], [aspect.capitalize()]])), Action("answer", None, options[0]))
        else:
            radios: list[Item] = [("radio", option) for option in rng.shuffle_copy(options)]
            items = [*_sample_links(rng, 2), item, aspect.capitalize(), *radios, ("button", rng.sample_word("finish"))]
            task = rng.sample_sentence("task_picture", item=item, aspect=aspect)
            step = create_click_step(build_page([*items, *_sample_links(rng, 1)], item), options[0])
            history.append(create_click_step(build_page([("link", item)]), item))
        if rng.random() >= 0.15:
            observation = replace(step.observation, screenshot=scene.screenshot)
            return Example(task, history, replace(step, observation=observation))
        image = draw_line_numbers(Observation("", segments=scene.segments, screenshot=scene.screenshot))
        return Example(task, history, step, memory=Recollection(lines=(f"on {item}", f"- [1] {item}"), image=image))
