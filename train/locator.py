"""Train the locator of optical recall. It needs no policy.

    python train/locator.py --out runs/locator
    python train/locator.py --max-steps 20 --out runs/try      # a quick trial

Each passage and screenshot gets its own score, under a binary cross-entropy in which a miss costs more than an extra
line. Each example is encoded from thumbnails of a random width.
"""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from memonaut.core.checkpoint import Checkpoint
from memonaut.core.entry_point import run_program
from memonaut.core.errors import InputError
from memonaut.core.settings import get_home_directory
from memonaut.envs.observation import Observation
from memonaut.envs.task_metadata import MIND2WEB, MINIWOB, parse_task_id
from memonaut.memory.episodes import Episode
from memonaut.memory.optical.locator import Locator
from memonaut.memory.retrieval.sentence_encoder import SentenceEncoder
from memonaut.train.collect import load_demonstrations
from memonaut.train.data.curriculum import get_source_name
from memonaut.train.data.examples import list_examples, split_episodes
from memonaut.train.data.locator_examples import (
    LocatorExample,
    LocatorSample,
    convert_decision,
    create_article_examples,
    create_visual_example,
    encode_example,
)
from memonaut.train.engine.config import initialize_run, parse_config
from memonaut.train.engine.default_data import record_default_episodes
from memonaut.train.engine.manifest import create_manifest, create_schedule, save_checkpoint
from memonaut.train.engine.trainer import Metrics, run_training_loop

DEFAULT_SOURCES = (("trails", ["working"], 140), ("trails", ["plain"], 40), ("trails", ["visual"], 60))
THUMBNAIL_WIDTHS = (160, 256, 384, 512, 640)  # pixels
POSITIVE_WEIGHT = 4.0  # the cost of a miss, relative to an extra line
STEPS_PER_ROUND = 150  # a round of data has every article question, some decisions and some visual questions
ROUNDS_PER_VALIDATION_ROUND = 5
DECISIONS_PER_POOL = 45  # per round
VISUAL_EXAMPLES_PER_ROUND = 20
HELD_OUT_ARTICLES = ("Membership", "Router manual")
VALIDATION_TOP_K = 5


@dataclass(frozen=True)
class LocatorConfig:
    """The options of locator training."""

    episodes: Path | None = field(default=None, metadata={"type": Path, "help": "a store; else experts record one"})
    out: Path = field(
        default_factory=lambda: get_home_directory() / "checkpoints/locator",
        metadata={"type": Path, "help": "the output directory"},
    )
    without: str = field(default="", metadata={"help": "text, for the pixels-only control"})
    max_steps: int = field(default=1500, metadata={"help": "optimiser steps"})
    batch_size: int = field(default=16, metadata={"help": "recalls per step"})
    learning_rate: float = field(default=1e-2, metadata={"help": "the peak learning rate"})
    seed: int = field(default=0, metadata={"help": "for initialisation and sampling"})


class _CachingEncoder(SentenceEncoder):
    """Caches embeddings by text, since the same texts occur in many examples."""

    def __init__(self) -> None:
        super().__init__()
        self._vectors: dict[str, np.ndarray] = {}

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        new_texts = [text for text in texts if text not in self._vectors]
        self._vectors |= zip(new_texts, super().embed(new_texts), strict=True)
        return np.array([self._vectors[text] for text in texts])


def _sample_pages(pages: Sequence[Observation], max_count: int, rng: random.Random) -> list[Observation]:
    return rng.sample(pages, min(len(pages), rng.randint(0, max_count)))


def _generate_round(episodes: Sequence[Episode], held_out: bool, rng: random.Random) -> Iterator[LocatorExample]:
    """Yield one round of examples from `episodes`, with the `held_out` articles or with the others."""
    decisions = [example for example in list_examples(episodes) if example.history]
    decisions = [example for example in decisions if get_source_name(example) in ("working", "plain", "own")]
    visual_episodes = [episode for episode in episodes if parse_task_id(episode.task_id).group == "visual"]
    pages = [step.observation for episode in episodes for step in episode.steps]
    image_pages = [step.observation for episode in visual_episodes for step in episode.steps[1:2]]
    distractors = _sample_pages(pages, 30, rng) + _sample_pages(image_pages, 4, rng)
    for title, example in create_article_examples(distractors, rng):
        if (title in HELD_OUT_ARTICLES) == held_out:
            yield example
    for pool in ([decision for decision in decisions if decision.recalled], decisions):
        for example in map(convert_decision, rng.sample(pool, min(len(pool), DECISIONS_PER_POOL))):
            yield replace(example, pages=[*_sample_pages(image_pages, 1, rng), *example.pages])
    for episode in rng.sample(visual_episodes, min(len(visual_episodes), VISUAL_EXAMPLES_PER_ROUND)):
        distractors = _sample_pages(pages, 8, rng) + _sample_pages(image_pages, 2, rng)
        yield create_visual_example(episode, distractors, rng)


def _build_samples(
    episodes: Sequence[Episode], round_count: int, encoder: SentenceEncoder, seed: int, held_out: bool
) -> list[LocatorSample]:
    rng = random.Random(seed)
    samples = []
    for _ in tqdm(range(round_count), "Encoding", unit="round"):
        for example in _generate_round(episodes, held_out, rng):
            if sample := encode_example(example, encoder, rng.choice(THUMBNAIL_WIDTHS)):
                samples.append(sample)
    return samples


class _Objective(nn.Module):
    def __init__(self, locator: Locator) -> None:
        super().__init__()
        self.locator = locator

    def forward(self, samples: list[LocatorSample]) -> Tensor:
        logits = torch.cat([self.locator(sample.features) for sample in samples])
        labels = torch.cat([sample.labels for sample in samples]).to(logits)
        positive_weight = logits.new_tensor(POSITIVE_WEIGHT)
        total_loss = F.binary_cross_entropy_with_logits(logits, labels, pos_weight=positive_weight, reduction="sum")
        return total_loss / len(samples)


def _measure_hit_rate(locator: Locator, samples: Sequence[LocatorSample]) -> float:
    """Return how often a needed entry is among the best `VALIDATION_TOP_K`, over the `samples` that have one."""
    hits = []
    for features, labels in samples:
        if labels.any():
            ranking = locator(features).argsort(descending=True).cpu()
            hits.append(bool(labels[ranking[:VALIDATION_TOP_K]].any()))
    return fmean(hits)


def train(config: LocatorConfig) -> None:
    """Train a locator and save it to `config.out`. Raises `InputError` for an invalid `config`."""
    if config.without not in ("", "text"):
        raise InputError(f"--without takes only text, got {config.without!r}.")
    initialize_run(config)
    stored = load_demonstrations(config.episodes or record_default_episodes(config, DEFAULT_SOURCES, min_seed_count=2))
    usable = [episode for episode in stored if parse_task_id(episode.task_id).source not in (MIND2WEB, MINIWOB)]
    episodes, held_out_episodes = split_episodes(usable)
    encoder = _CachingEncoder()
    round_count = math.ceil(config.max_steps / STEPS_PER_ROUND)
    validation_round_count = math.ceil(round_count / ROUNDS_PER_VALIDATION_ROUND)
    training_samples = _build_samples(episodes, round_count, encoder, config.seed, held_out=False)
    validation_samples = _build_samples(held_out_episodes, validation_round_count, encoder, seed=0, held_out=True)
    torch.manual_seed(config.seed)
    locator = Locator(uses_text=not config.without)

    def build_batches(step: int, rng: random.Random) -> Iterator[list[LocatorSample]]:
        yield rng.choices(training_samples, k=config.batch_size)

    def compute_metrics() -> Metrics:
        return {"exact": _measure_hit_rate(locator, validation_samples)}

    def save_weights(metrics: Metrics) -> None:
        manifest = create_manifest("locator", "train/locator.py", config, encoder, episodes, metrics)
        save_checkpoint(Checkpoint(manifest, locator.state_dict()), config.out)

    schedule = create_schedule(config, encoder, episodes)
    run_training_loop(_Objective(locator), build_batches, compute_metrics, schedule, config.out, save_weights)


def main() -> None:
    """Train a locator with the options on the command line."""
    train(parse_config(LocatorConfig, __doc__))


if __name__ == "__main__":
    run_program(main)
