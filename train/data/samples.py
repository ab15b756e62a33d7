"""From an example to a training sample of the policy: pruned, given recalled text, augmented and tokenised."""

import random
import zlib
from collections import Counter
from dataclasses import dataclass, replace

from memonaut.agent.dialects import CompactDialect, OwnDialect
from memonaut.agent.dialects.compact import LOOK
from memonaut.agent.dialects.messages import Screenshot
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.grammar import tokenize_action
from memonaut.train.data import augmentation
from memonaut.train.data.examples import Example
from memonaut.train.data.mixture import Mixture
from memonaut.train.data.recalled_text import add_recalled_text
from memonaut.train.data.relevance import prune_example

LOOK_RATE = 0.3  # of the decisions that need the screenshot: these ask for it, and the others have it
UNNEEDED_SCREENSHOT_RATE = 0.005  # so that a needless request does no harm
ROTATION_RATE = 0.25
FIXED_PAGE_SOURCES = ("miniwob", "visual", "looking", "details")  # whose labels and layout are not varied


@dataclass(frozen=True)
class Sample:
    """A tokenised prompt, its correct reply, and the completion check's label."""

    pieces: list[list[int] | Screenshot]  # the prompt, as `ChatTemplate.tokenize_messages` yields it
    reply: list[int]  # empty if only the completion check learns from this sample
    is_finished: bool

    @property
    def token_count(self) -> int:
        """The length without image tokens."""
        return sum(len(piece) for piece in self.pieces if isinstance(piece, list)) + len(self.reply)


def prepare_example(example: Example, dialect: OwnDialect) -> Example:
    """Return `example` as `dialect` shows it, always with its target, and the same at each call."""
    if not isinstance(dialect, CompactDialect):
        return example
    seed = zlib.crc32(f"{example.task}/{len(example.history)}".encode())
    return prune_example(example, Counter(), random.Random(seed))


def tokenize_example(backbone: Backbone, example: Example, reply: list[int] | None = None) -> Sample:
    """Return the sample for a prepared example. `reply` replaces the recorded action."""
    step = example.step
    messages = backbone.native_dialect.render(example.situation)
    pieces = [piece for piece in backbone.template.tokenize_messages(messages) if isinstance(piece, list | Screenshot)]
    if reply is None:
        reply = [] if example.is_unfinished else tokenize_action(backbone, step.action, step.observation)
    return Sample(pieces, reply, step.action.kind == "answer" and not example.is_unfinished)


def _needs_screenshot(source: str, example: Example) -> bool:
    target = example.step.observation.element(example.step.action.element)
    if source == "looking":
        return not example.memory.image
    return source == "visual" and target is not None and target.role == "radio"


class SampleBuilder:
    """`distractor_rate` is the share of pages that get links from another page."""

    def __init__(self, backbone: Backbone, mixture: Mixture, distractor_rate: float) -> None:
        self._backbone = backbone
        self._mixture = mixture
        self._distractor_rate = distractor_rate
        self._vocabulary = augmentation.Vocabulary(backbone)

    def create_example(self, rng: random.Random) -> tuple[Example, bool]:
        """Return a pruned and augmented example, and whether its correct reply is to ask for the screenshot."""
        source, original = self._mixture.sample_example(rng)
        example = prune_example(original, self._mixture.target_counts, rng)
        if source not in ("details", "looking"):
            example = add_recalled_text(original, example, lambda text: len(self._backbone.encode_text(text)), rng)
        needs_screenshot = _needs_screenshot(source, original)
        if not (needs_screenshot or source == "looking"):
            example = self._augment(source, example, rng)
        asks_to_look = needs_screenshot and rng.random() < LOOK_RATE
        if (needs_screenshot and not asks_to_look) or rng.random() < UNNEEDED_SCREENSHOT_RATE:
            observation = replace(example.step.observation, screenshot=original.step.observation.screenshot)
            return replace(example, step=replace(example.step, observation=observation)), False
        return example, asks_to_look

    def _augment(self, source: str, example: Example, rng: random.Random) -> Example:
        if source not in FIXED_PAGE_SOURCES:
            example = augmentation.restyle_task(example, rng)
            if not example.memory.lines and example.step.action.kind != "give_up":  # those quote the labels
                example = augmentation.replace_synonyms(example, rng)
            observation = example.step.observation
            if rng.random() < ROTATION_RATE:
                observation = augmentation.rotate_page(observation, rng)
            if self._mixture.has_real_pages and observation.elements and rng.random() < self._distractor_rate:
                donors = self._mixture.sample_real_example(rng).step.observation.elements
                observation = augmentation.add_distractors(observation, donors, rng)
            if rng.random() < 0.3:
                observation = replace(observation, url="")
            example = replace(example, step=replace(example.step, observation=observation))
        return augmentation.replace_words(example, self._vocabulary, rng, task_rate=rng.choice([0, 0.2, 0.4, 0.7]))

    def create_sample(self, rng: random.Random) -> Sample:
        """Return one sample of the mixture."""
        example, asks_to_look = self.create_example(rng)
        reply = [*self._backbone.encode_text(f" {LOOK}"), self._backbone.eos_token_id] if asks_to_look else None
        return tokenize_example(self._backbone, example, reply)
