"""Train the ranker that cuts a page and scores candidate actions. `make checkpoints` runs it; it needs no policy.

    python train/ranker.py --episodes runs/training --out runs/ranker

It learns each item's relevance by a binary cross-entropy, and the next action and its value by cross-entropies over
the candidates.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from memonaut.agent.page_items import PageItem, list_items
from memonaut.agent.ranking.features import Features, build_features, identify_element
from memonaut.agent.ranking.pruning import is_small_page, select_items
from memonaut.agent.ranking.ranker import MASKED, PAGE_ACTIONS, Ranker, get_page_action
from memonaut.agent.ranking.spans import list_spans
from memonaut.core.checkpoint import Checkpoint
from memonaut.core.entry_point import run_program
from memonaut.envs.actions import Action
from memonaut.memory.checkpoint_guard import load_checkpoint
from memonaut.memory.episodes import Episode
from memonaut.train.data.augmentation import replace_synonyms, restyle_task
from memonaut.train.data.corpus import load_corpus
from memonaut.train.data.examples import Example
from memonaut.train.data.relevance import REQUIRED, extract_stems, label_items
from memonaut.train.data.simulator.episodes import SIMULATED_TASK_ID
from memonaut.train.engine.config import initialize_run, parse_config
from memonaut.train.engine.manifest import create_manifest, create_schedule, merge_manifests
from memonaut.train.engine.prefetch import Prefetcher
from memonaut.train.engine.trainer import run_training_loop

RELEVANCE_WEIGHT = 0.15
LABEL_SMOOTHING = 0.03
POSITIVE_WEIGHT = 4.0  # a missed item costs more than a spare one
VALUE_WEIGHT = 0.7
SAMPLED_ITEMS = 56  # of a page
SYNONYM_RATE = 0.4
DEMONSTRATION_RATE = 0.4  # of recorded examples
MAX_DEMONSTRATIONS = 8
PASS_PAGES = 8
VALIDATION_EXAMPLES = 300


@dataclass(frozen=True)
class RankerConfig:
    """The options of this command."""

    episodes: Path = field(default=Path("runs/training"), metadata={"type": Path, "help": "a store"})
    out: Path = field(default=Path("runs/ranker"), metadata={"type": Path, "help": "a directory"})
    reading: Path | None = field(default=None, metadata={"type": Path, "help": "a directory with hotpotqa/ and wcxb/"})
    start_from: Path | None = field(default=None, metadata={"type": Path, "help": "a ranker to go on training"})
    max_steps: int = field(default=9000, metadata={"help": "optimiser steps"})
    batch_size: int = field(default=32, metadata={"help": "pages in a step"})
    learning_rate: float = field(default=1.5e-3, metadata={"help": "its peak"})
    seed: int = field(default=0, metadata={"help": "for initialisation and sampling"})
    workers: int = field(default=0, metadata={"help": "processes that build samples"})


class _Sample(NamedTuple):
    features: Features
    relevance: list[float]  # for each entry; -1 for one that is no item
    is_correct_entry: list[bool]
    is_correct_page_action: list[bool]
    values: dict[int, list[bool]]  # by a field's entry: whether its value is each span, or (last) none


class _Objective(nn.Module):
    def __init__(self, ranker: Ranker, batch_size: int) -> None:
        super().__init__()
        self.ranker = ranker
        self._batch_size = batch_size

    def forward(self, samples: Sequence[_Sample]) -> Tensor:
        relevance, log_probabilities, entry_states, word_states = self.ranker([sample.features for sample in samples])
        labels = pad_sequence([torch.tensor(sample.relevance) for sample in samples], True, -1).to(relevance)
        weights = (labels >= 0) * (1 + (POSITIVE_WEIGHT - 1) * (labels == REQUIRED))
        relevance_loss = F.binary_cross_entropy_with_logits(relevance, labels.clamp(min=0), weights, reduction="sum")
        correct_entries = pad_sequence([torch.tensor(sample.is_correct_entry) for sample in samples], True)
        correct_actions = torch.tensor([sample.is_correct_page_action for sample in samples])
        is_correct = torch.cat([correct_entries, correct_actions], 1).to(relevance.device)
        action_loss = -log_probabilities.masked_fill(~is_correct, MASKED).logsumexp(-1).sum()
        is_candidate = log_probabilities > MASKED / 2
        smoothing_loss = -((log_probabilities * is_candidate).sum(-1) / is_candidate.sum(-1)).sum()
        loss = action_loss + LABEL_SMOOTHING * smoothing_loss + RELEVANCE_WEIGHT * relevance_loss
        for sample, entries, words in zip(samples, entry_states.unbind(), word_states.unbind(), strict=True):
            if sample.values:
                scores = self.ranker.score_spans(sample.features, list(sample.values), entries, words)
                is_value = torch.tensor(list(sample.values.values()), device=scores.device)
                loss = loss - VALUE_WEIGHT * scores.masked_fill(~is_value, MASKED).logsumexp(-1).mean()
        return loss / self._batch_size


def _list_correct_actions(example: Example) -> Sequence[Action]:
    return example.correct_actions or [example.step.action]


def _label_values(example: Example, entry_items: dict[int, PageItem]) -> dict[int, list[bool]]:
    """Return the `values` of a sample, for the fields that a correct action sets."""
    actions = [] if example.is_unfinished else _list_correct_actions(example)
    values = {action.element: action.value or "" for action in actions if action.kind in ("type", "select")}
    labels = {}
    for entry, item in entry_items.items():
        if item.element and item.element.id in values:
            matches = [span.text.casefold() == values[item.element.id].casefold() for span in list_spans(example.task)]
            labels[entry] = [*matches, not any(matches)]
    return labels


def _is_correct_item(example: Example, item: PageItem) -> bool:
    """Return whether acting on `item` is correct. Links with one name and context count as the same link."""
    target = example.step.observation.element(example.step.action.element)
    if item.element is None or example.is_unfinished:
        return item.element is not None
    if example.correct_actions:
        return any(action.element == item.element.id for action in example.correct_actions)
    if target is None or target.role != "link" or not target.name:
        return item.element is target
    return identify_element(item.element) == identify_element(target)


def _list_correct_page_actions(example: Example) -> list[bool]:
    if example.is_unfinished:
        return [kind != "answer" for kind in PAGE_ACTIONS]
    kinds = {get_page_action(action.kind) for action in _list_correct_actions(example) if action.element is None}
    return [kind in kinds for kind in PAGE_ACTIONS]


def _sample_demonstrations(example: Example, rng: random.Random) -> list[Episode]:
    """Return what a store might hold: nothing, the same task with other values, other tasks, or both."""
    if example.task_id == SIMULATED_TASK_ID:
        return list(example.earlier)
    if rng.random() > DEMONSTRATION_RATE:
        return []
    template = example.task_id.rpartition("/")[0]
    siblings = [episode for episode in example.earlier if (episode.task_id or "").startswith(f"{template}/")]
    others = [episode for episode in example.earlier if not (episode.task_id or "").startswith(f"{template}/")]
    sibling_count, other_count = rng.choice([(1, 0), (0, MAX_DEMONSTRATIONS), (0, 3), (1, 4)])
    return rng.sample(siblings, min(len(siblings), sibling_count)) + rng.sample(others, min(len(others), other_count))


def _create_sample(ranker: Ranker, example: Example, rng: random.Random) -> _Sample:
    """Return the sample for a subset of the page: what is relevant, and mostly hard negatives."""
    demonstrations = _sample_demonstrations(example, rng)
    example = restyle_task(example, rng)
    if not demonstrations and rng.random() < SYNONYM_RATE:
        example = replace_synonyms(example, rng)
    observation = example.step.observation
    items = list_items(observation, example.task)
    labels = label_items(example, len(example.history), items)
    task_stems = extract_stems(example.task)

    def sample_priority(index: int) -> float:
        item = items[index]
        is_control = item.element is not None and item.element.role != "link"
        shares_words = bool(task_stems & extract_stems(item.line))
        return -(rng.random() + 3 * labels[index] + 0.3 * is_control + 0.5 * shares_words)

    indices = list(range(len(items)))
    if len(items) > SAMPLED_ITEMS:
        indices = sorted(sorted(indices, key=sample_priority)[:SAMPLED_ITEMS])
    features = build_features(
        ranker.vectors, example.task, example.history, observation, items, indices, demonstrations
    )
    positions = features.positions.tolist()
    return _Sample(
        features,
        [labels[index] if index >= 0 and not example.is_unfinished else -1.0 for index in positions],
        [index >= 0 and _is_correct_item(example, items[index]) for index in positions],
        _list_correct_page_actions(example),
        _label_values(example, {entry: items[index] for entry, index in enumerate(positions) if index >= 0}),
    )


def measure_ranker(ranker: Ranker, examples: Sequence[Example]) -> dict[str, float]:
    """Return the shares of correct best candidates (`exact`) and best values, and of targets that survive the cut."""
    is_value_correct = []
    is_retained = []
    is_correct = []
    for example in examples:
        observation = example.step.observation
        items = list_items(observation, example.task)
        scores = ranker.score_page(example.task, example.history, observation, items)
        if example.step.action.element is not None:
            selected = items if is_small_page(items) else select_items(items, scores.relevance)
            is_retained.append(any(_is_correct_item(example, item) for item in selected))
        if (
            (value := example.step.action.value)
            and value in example.task
            and example.step.action.element in scores.values
        ):
            spans = scores.values[example.step.action.element].spans
            is_value_correct.append(max(spans, key=spans.__getitem__, default="") == value)
        candidates = list(zip(scores.page_actions.values(), _list_correct_page_actions(example), strict=True))
        for item in items:
            if item.element and item.element.id in scores.elements:
                candidates.append((scores.elements[item.element.id], _is_correct_item(example, item)))
        is_correct.append(max(candidates)[1])
    return {"recall": fmean(is_retained or [0]), "exact": fmean(is_correct), "value": fmean(is_value_correct or [0])}


def train(config: RankerConfig) -> None:
    """Train a ranker, and save it to `config.out`."""
    initialize_run(config)
    corpus = load_corpus(config.episodes, config.reading, {})
    torch.manual_seed(config.seed)
    ranker = Ranker()
    earlier = load_checkpoint(config.start_from, "ranker") if config.start_from else None
    if earlier:
        ranker.load_state_dict(earlier.weights)

    def build_passes(rng: random.Random) -> list[tuple[_Sample, ...]]:
        examples = [corpus.mixture.sample_example(rng)[1] for _ in range(config.batch_size)]
        samples = [_create_sample(ranker, example, rng) for example in examples]
        samples.sort(key=lambda sample: len(sample.relevance))
        return list(batched(samples, PASS_PAGES, strict=False))

    def save(validation: dict[str, float]) -> None:
        arguments = (config, ranker.vectors, corpus.episodes, validation, corpus.credits)
        manifest = create_manifest("ranker", "train/ranker.py", *arguments)
        manifest = merge_manifests(manifest, earlier.manifest) if earlier else manifest
        Checkpoint(manifest, ranker.state_dict()).save(config.out)

    schedule = create_schedule(config, ranker.vectors, corpus.episodes)
    validate = partial(measure_ranker, ranker, corpus.validation[:VALIDATION_EXAMPLES])
    batches = Prefetcher(build_passes, schedule, config.workers)
    run_training_loop(_Objective(ranker, config.batch_size), batches, validate, schedule, config.out, save)


def main() -> None:
    """Train with the command line's options."""
    train(parse_config(RankerConfig, __doc__))


if __name__ == "__main__":
    run_program(main)
