"""What stages A and B share: their options, their data, and the attention loss on where to read."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.lora import load_backbone
from memonaut.agent.model.onednn import pack_for_training
from memonaut.core.errors import InputError
from memonaut.memory.episodes import Episode
from memonaut.memory.latent.compressor import PARTS, Candidates, Compressor
from memonaut.train.collect import import_mind2web, load_demonstrations
from memonaut.train.data.augmentation import Vocabulary
from memonaut.train.data.cases import Case, Cases
from memonaut.train.data.curriculum import get_source_name, is_learnable
from memonaut.train.data.examples import Example, list_examples, split_episodes
from memonaut.train.data.recall_drills import recall_drills
from memonaut.train.engine.config import initialize_run
from memonaut.train.engine.default_data import record_default_episodes
from memonaut.train.engine.prefix_cache import PrefixCache

DEFAULT_SOURCES = (("trails", ["working"], 140), ("trails", ["episodic"], 70), ("trails", ["plain"], 40))
SOURCE_WEIGHTS = {
    "apps": 30, "go-browse": 6, "mind2web": 12, "own": 40,
    "working": 22, "episodic": 20, "plain": 4, "miniwob": 3, "visual": 1, "drill": 16,
}  # fmt: skip
DRILLS = 2000  # synthetic examples
RECALL_EXAMPLE_PROBABILITY = 0.55  # of drawing an example that needs memory, from a source that has both kinds
OPTIONAL_PARTS = (*PARTS, "semantic")
ExamplePools = dict[str, tuple[list[Example], list[Example]]]  # by source: those that need memory, and the others


@dataclass(frozen=True)
class MemoryConfig:
    """The options of both stages. Raises `InputError` for an unknown part or a negative `cache_mb`."""

    episodes: Path | None = field(default=None, metadata={"type": Path, "help": "a store; else experts record one"})
    mind2web: Path | None = field(default=None, metadata={"type": Path, "help": "its shards, to add to the episodes"})
    policy: str | None = field(default=None, metadata={"type": str, "help": "a policy other than the shipped one"})
    bits: int | None = field(default=None, metadata={"type": int, "help": "4 or 8, to quantize the policy"})
    without: str = field(default="", metadata={"help": f"parts to disable, of {','.join(OPTIONAL_PARTS)}"})
    cache_mb: int = field(default=4000, metadata={"help": "for the frozen policy's prefixes; 0 caches nothing"})
    seed: int = field(default=0, metadata={"help": "for initialisation and sampling"})

    def __post_init__(self) -> None:
        if unknown_parts := self.disabled_parts - set(OPTIONAL_PARTS):
            raise InputError(f"There is no part {min(unknown_parts)!r}. --without takes: {', '.join(OPTIONAL_PARTS)}.")
        if self.cache_mb < 0:
            raise InputError(f"--cache-mb must be at least 0, got {self.cache_mb}.")

    @property
    def disabled_parts(self) -> set[str]:
        """The names in `without`."""
        return {part.strip().lower() for part in self.without.split(",")} - {""}


def load_frozen_policy(config: MemoryConfig) -> Backbone:
    """Validate `config`, start the run, and return the policy that it names."""
    initialize_run(config)
    backbone = load_backbone(config.policy, bits=config.bits)
    if backbone.uses_cpu_kernels:
        pack_for_training(backbone.text_model)
    return backbone


def _build_pools(episodes: Sequence[Episode], recallable_episodes: Sequence[Episode]) -> ExamplePools:
    pools: ExamplePools = defaultdict(lambda: ([], []))
    for example in filter(is_learnable, list_examples(episodes, recallable_episodes)):
        recall_examples, other_examples = pools[get_source_name(example)]
        (recall_examples if example.recalled else other_examples).append(example)
    return pools


class MemoryDataset:
    """The training and validation decisions of `config`. Raises `InputError` if no step can be trained on."""

    def __init__(self, config: MemoryConfig, backbone: Backbone) -> None:
        store_directory = config.episodes or record_default_episodes(config, DEFAULT_SOURCES, min_seed_count=2)
        if config.mind2web:
            import_mind2web(store_directory, config.mind2web)
        self.episodes, held_out = split_episodes(
            [episode for episode in load_demonstrations(store_directory) if episode.steps]
        )
        self._uses_cache = config.cache_mb > 0
        self._is_task_only = "evidence" in config.disabled_parts
        self._cases = Cases(backbone, self.episodes, self._uses_cache)
        self._validation_cases: dict[tuple[int, bool], list[Case]] = {}
        self._training_pools = _build_pools(self.episodes, ())
        self._validation_pools = _build_pools(held_out, self.episodes) or dict(self._training_pools)
        if not self._training_pools:
            raise InputError(
                f"No step in {store_directory} can be trained on: each failed or was given by coordinates."
            )
        rng = random.Random(config.seed)
        self._training_pools["drill"] = recall_drills(Vocabulary(backbone).sample_word, DRILLS, rng)

    def sample_case(self, rng: random.Random, misleading: bool, held_out: bool = False) -> Case:
        """Return a random training decision, or a `held_out` one. With `misleading`, distractor episodes are added."""
        pools = self._validation_pools if held_out else self._training_pools
        (source,) = rng.choices(list(pools), [SOURCE_WEIGHTS[name] for name in pools])
        recall_examples, other_examples = pools[source]
        needs_recall = recall_examples and (rng.random() < RECALL_EXAMPLE_PROBABILITY or not other_examples)
        example = rng.choice(recall_examples if needs_recall else other_examples)
        case = self._cases.misleading(example, rng) if misleading else self._cases.clean(example)
        return case if case.items and not self._is_task_only else self._cases.task_only(example)

    def get_validation_cases(self, count: int, misleading: bool) -> list[Case]:
        """Return `count` held-out decisions, the same ones at every call."""
        key = (count, misleading)
        if key not in self._validation_cases or not self._uses_cache:
            rng = random.Random(0)
            self._validation_cases[key] = [self.sample_case(rng, misleading, held_out=True) for _ in range(count)]
        return self._validation_cases[key]


class AttentionResult(NamedTuple):
    """The compressor's output for one case, with the attention labels and loss."""

    case: Case
    candidates: Candidates
    is_needed: Tensor  # [words]
    loss: Tensor  # the negative log of the attention on the needed words


class MemoryObjective(nn.Module):
    """The base of both stages' losses. Only `compressor` is a submodule, so training can't change `backbone`."""

    def __init__(self, compressor: Compressor, backbone: Backbone, config: MemoryConfig) -> None:
        super().__init__()
        self.compressor = compressor
        self.backbone = backbone
        self.prefix_cache = PrefixCache(backbone, config.cache_mb)

    def compute_attention(self, cases: Sequence[Case]) -> Iterator[AttentionResult]:
        """Yield the result for each of `cases`. This needs no pass through the policy."""
        batch = self.compressor.score_batch([case.items for case in cases], [case.state for case in cases])
        for case, candidates in zip(cases, batch, strict=True):
            is_needed = torch.from_numpy(case.right(candidates.evidence)).to(candidates.log_alpha.device)
            is_correct = torch.cat([is_needed, ~is_needed.any()[None]])  # the last class is "read nothing"
            log_attention = F.pad(candidates.readout.scores, (0, 1)).log_softmax(0)
            yield AttentionResult(case, candidates, is_needed, -log_attention[is_correct].logsumexp(0))
