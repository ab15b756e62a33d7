"""The locator's training examples: a state, the pages before it, and which of their entries were needed."""

import random
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from memonaut.envs.actions import Action
from memonaut.envs.observation import Box, Observation, Segment
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.evidence import find_control_rows, normalize_line
from memonaut.memory.facts.entities import create_matcher
from memonaut.memory.optical.encoding import Entry
from memonaut.memory.optical.features import LocatorInput, build_locator_input
from memonaut.memory.optical.index import OpticalIndex
from memonaut.memory.optical.rendering import draw_text
from memonaut.memory.retrieval.bm25 import extract_query_terms, split_terms
from memonaut.memory.retrieval.sentence_encoder import SentenceEncoder
from memonaut.memory.storage.thumbnails import THUMBNAIL_WIDTH, encode_jpeg
from memonaut.train.data.drills import SIGHTS
from memonaut.train.data.examples import Example

PLACEHOLDER_ACTION = Action("scroll", value="down")
FORM_QUESTION_PROBABILITY = 0.6  # that a visual question is on the page, and not in the task
PARAPHRASE_PROBABILITY = 0.65  # that an article's question is paraphrased, and not made of the sentence's words
PAGE_SIZE = (1280, 720)
BACKGROUND_COLOURS = ("white", "white", "#f3f4f6", "#1f2937")
MAX_PARAGRAPH_WIDTH = 760  # pixels
CHARACTER_WIDTH = 8  # pixels
ROW_HEIGHT = 20  # pixels


@dataclass(frozen=True)
class LocatorExample:
    """A recall for `task` at `observation`, after `pages`. `is_needed` labels each entry of those pages."""

    task: str
    pages: Sequence[Observation]
    observation: Observation
    is_needed: Callable[[Entry], bool]


class LocatorSample(NamedTuple):
    """An encoded `LocatorExample`."""

    features: LocatorInput
    labels: Tensor  # [entries], 1.0 for a needed one


def encode_example(
    example: LocatorExample, encoder: SentenceEncoder, thumbnail_width: int = THUMBNAIL_WIDTH
) -> LocatorSample | None:
    """Return `example` encoded at `thumbnail_width` pixels, or None if it has no candidate entry."""
    episode = Episode(example.task, "", steps=[Step(page, PLACEHOLDER_ACTION) for page in example.pages])
    index = OpticalIndex()
    index.queue_entries(episode, ())
    index.encode_pending(encoder, thumbnail_width)
    rows = index.list_candidate_rows(example.observation, {episode.id})
    if not len(rows):
        return None
    labels = torch.tensor([float(example.is_needed(index.entries[row])) for row in rows])
    return LocatorSample(build_locator_input(index, rows, example.task, example.observation, encoder.embed), labels)


def convert_decision(example: Example) -> LocatorExample:
    """Return the recall before the recorded decision `example`.

    It needs the passages that contain the action's words, unless the task or the page has them. If those words are
    an earlier page's title, it also needs the passages whose label the current title names.
    """
    observation = example.step.observation
    words = example.words
    last_step = example.history[-1] if example.history else None
    if last_step and last_step.observation.url == observation.url and not example.recalled:
        words = Example(example.task, [], last_step).words  # the policy checks the value that it has just entered
    control_rows = find_control_rows(observation)
    visible_texts = [example.task, *(line for line in observation.lines if normalize_line(line) not in control_rows)]
    contains_words = create_matcher(words)
    needs_recall = len(words) > 1 and not any(map(contains_words, visible_texts))
    pages = [step.observation for step in example.history]
    names_page = any(contains_words(page.title) for page in pages if page.url != observation.url)
    title_terms = set(split_terms(observation.title))

    def is_needed(entry: Entry) -> bool:
        if not (needs_recall and entry.passage) or entry.passage.is_control:
            return False
        label_terms = split_terms(entry.passage.relation)
        return contains_words(entry.text) or bool(names_page and label_terms and title_terms.issuperset(label_terms))

    return LocatorExample(example.task, pages, observation, is_needed)


def create_visual_example(episode: Episode, distractors: Sequence[Observation], rng: random.Random) -> LocatorExample:
    """Return a recall that needs the screenshot of a Trails `visual` `episode`, shuffled among `distractors`."""
    observations = (step.observation for step in episode.steps)
    image_page = next(page for page in observations if any(element.role == "radio" for element in page.elements))
    aspect = image_page.lines[image_page.lines.index(image_page.title) + 1].lower()
    task = f"{rng.choice(SIGHTS).format(aspect)[:-1]} of {image_page.title}?"
    observation = Observation("")
    if rng.random() < FORM_QUESTION_PROBABILITY:
        task = episode.task
        observation = replace(image_page, url=f"{image_page.url}/form", screenshot=b"")
    pages = [image_page, *(page for page in distractors if page.title != image_page.title)]

    def is_needed(entry: Entry) -> bool:
        return entry.observation is image_page and not entry.passage

    return LocatorExample(task, rng.sample(pages, len(pages)), observation, is_needed)


def _render_article(title: str, sentences: list[str], rng: random.Random) -> Observation:
    """Return a page with `title`, then `sentences` in paragraphs of one to three, at random positions."""
    image = Image.new("RGB", PAGE_SIZE, rng.choice(BACKGROUND_COLOURS))
    left = rng.randint(20, 300)
    top = rng.randint(10, 120)
    segments: list[Segment] = []
    remaining = [title, *sentences]
    while remaining:
        count = rng.randint(1, 3) if segments else 1
        text = " ".join(remaining[:count])
        del remaining[:count]
        text_width = CHARACTER_WIDTH * len(text)
        box = Box(left, top, min(MAX_PARAGRAPH_WIDTH, text_width), ROW_HEIGHT * (1 + text_width // MAX_PARAGRAPH_WIDTH))
        draw_text(image, box, text)
        segments.append(Segment(text, box, len(segments), len(segments)))
        top += box.height + rng.randint(8, 30)
    return Observation(f"article:{title}", title, segments=tuple(segments), screenshot=encode_jpeg(image))


def _create_keyword_question(sentence: str, paraphrase: str, rng: random.Random) -> str:
    """Return the first word of `paraphrase`, then two to four terms of `sentence`, as a question."""
    terms = extract_query_terms(sentence)
    indexes = sorted(rng.sample(range(len(terms)), min(len(terms), rng.randint(2, 4))))
    return " ".join([re.split(r"\W", paraphrase)[0], *(terms[index] for index in indexes)]) + "?"


def _has_text(text: str, entry: Entry) -> bool:
    return entry.text == text


def create_article_examples(
    distractors: Sequence[Observation], rng: random.Random
) -> Iterator[tuple[str, LocatorExample]]:
    """Yield an article's title and a question for each sentence in articles.toml. The pages include `distractors`."""
    articles = tomllib.loads((files(__package__) / "articles.toml").read_text("utf-8"))
    pages = [_render_article(title, list(paraphrases), rng) for title, paraphrases in articles.items()]
    pages += distractors
    rng.shuffle(pages)
    for title, paraphrases in articles.items():
        for sentence, paraphrase in paraphrases.items():
            keyword_question = _create_keyword_question(sentence, paraphrase, rng)
            other_page = rng.choice([page for page in pages if page.title != title])
            observation = rng.choice([Observation(""), other_page])
            task = paraphrase if rng.random() < PARAPHRASE_PROBABILITY else keyword_question
            yield title, LocatorExample(task, pages, observation, partial(_has_text, sentence))
