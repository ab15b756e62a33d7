"""Stage A: teach the compressor's fixed queries what to keep of an item, against the frozen policy.

    python train/stage_a.py                                 # records its own data, then trains
    python train/stage_a.py --max-steps 20 --out runs/try   # a quick trial

Given a block, the policy should continue the item's text as it does given the raw text (the semantic loss), and should
produce what the item's role is for: an episode's actions, or a chunk's new text (the functional loss). An attention
loss on the words that recorded decisions needed is added. train/stage_b.py continues from this checkpoint.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from memonaut.agent.dialects import OwnDialect
from memonaut.agent.dialects.messages import Message
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.types import Situation
from memonaut.core.checkpoint import Checkpoint
from memonaut.core.entry_point import run_program
from memonaut.core.settings import get_home_directory
from memonaut.envs.observation import Observation
from memonaut.memory.evidence import LineKind
from memonaut.memory.interface import Recollection
from memonaut.memory.latent.compressor import COPIED_TOKENS, Compressor
from memonaut.memory.latent.items import Item
from memonaut.train.data.cases import Case
from memonaut.train.engine.config import parse_config
from memonaut.train.engine.manifest import create_manifest, create_schedule, save_checkpoint
from memonaut.train.engine.memory_stage import MemoryConfig, MemoryDataset, MemoryObjective, load_frozen_policy
from memonaut.train.engine.trainer import Metrics, run_training_loop

PROMPTS = {"working": "Say what the pages showed.", "episodic": "Say what was done.", "semantic": "Repeat the notes."}
TARGET_KINDS = {"working": LineKind.TEXT, "episodic": LineKind.ACTION}
MAX_TEACHER_TOKENS = 256  # of an item's raw text
POLICY_LOSS_WEIGHT = 0.02  # of a loss that is summed over tokens
STEPS_PER_POLICY_EXAMPLE = 10  # each decision that goes through the policy recurs about this often
VALIDATION_EXAMPLES = 12


@dataclass(frozen=True)
class StageAConfig(MemoryConfig):
    """The options of stage A."""

    out: Path = field(
        default_factory=lambda: get_home_directory() / "checkpoints/stage-a",
        metadata={"type": Path, "help": "the output directory"},
    )
    max_steps: int = field(default=150, metadata={"help": "optimiser steps"})
    batch_size: int = field(default=8, metadata={"help": "decisions per step; one goes through the policy"})
    learning_rate: float = field(default=3e-3, metadata={"help": "the peak learning rate"})


def _build_messages(
    dialect: OwnDialect, prompt: str, lines: tuple[str, ...] = (), latents: Tensor | None = None
) -> list[Message]:
    return dialect.messages(Situation(prompt, Observation(""), recalled=Recollection(lines=lines)), latents)


def _get_functional_target(item: Item) -> list[int]:
    """Return the first tokens of an episode's actions, or of the text that a chunk newly showed."""
    words = item.encoded.words
    tokens = item.encoded.tokens
    word_indexes = (np.searchsorted(words.token, np.arange(len(tokens)), "right") - 1).clip(min=0)
    target_tokens = tokens[words.kind[word_indexes] == TARGET_KINDS[item.role]]
    return (target_tokens if len(target_tokens) else tokens)[:COPIED_TOKENS].tolist()


class ContentObjective(MemoryObjective):
    """Stage A's loss. Without `uses_semantic_loss`, that term is 0."""

    uses_semantic_loss = True

    def _compute_logits(self, prompt_name: str, latents: Tensor, target: list[int]) -> Tensor:
        build_messages = partial(_build_messages, self.backbone.native_dialect, PROMPTS[prompt_name], ())
        return self.prefix_cache.compute_logits(prompt_name, build_messages, latents, target)

    def compute_content_losses(self, case: Case, item_index: int) -> tuple[Tensor, Tensor]:
        """Return the semantic and the functional loss of the item of `case` at `item_index`, modulo their count."""
        item = case.items[item_index % len(case.items)]
        latents = self.compressor.build_latents(self.compressor.score_items([item], case.state), [0])
        target = _get_functional_target(item)
        logits = self._compute_logits(item.role, latents, target)
        functional_loss = cross_entropy(logits, torch.tensor(target, device=latents.device), reduction="sum")
        if not self.uses_semantic_loss:
            return torch.zeros_like(functional_loss), functional_loss
        raw_text = self.backbone.tokenizer.decode(item.encoded.tokens[:MAX_TEACHER_TOKENS])
        first_tokens = item.encoded.tokens[:COPIED_TOKENS].tolist()
        lines = tuple(f"-{line}" for line in raw_text.splitlines())
        messages = _build_messages(self.backbone.native_dialect, PROMPTS["semantic"], lines)
        teacher = self.prefix_cache.get_teacher_distribution(raw_text, messages, first_tokens)
        return teacher.compute_divergence(self._compute_logits("semantic", latents, first_tokens)), functional_loss

    def forward(self, batch: tuple[list[Case], int]) -> Tensor:
        """Return the loss for `batch`: cases, and the index of the first case's item that goes through the policy."""
        cases, item_index = batch
        attention_loss = torch.stack([result.loss for result in self.compute_attention(cases)]).mean()
        return attention_loss + POLICY_LOSS_WEIGHT * sum(self.compute_content_losses(cases[0], item_index))


def train(config: StageAConfig, backbone: Backbone | None = None, data: MemoryDataset | None = None) -> None:
    """Run stage A and save it to `config.out`. Pass the config's `backbone` and `data` if they are already loaded."""
    backbone = backbone or load_frozen_policy(config)
    data = data or MemoryDataset(config, backbone)
    torch.manual_seed(config.seed)
    objective = ContentObjective(Compressor(backbone), backbone, config)
    objective.compressor.disable_parts({"readout", "gate", *config.disabled_parts})
    objective.uses_semantic_loss = "semantic" not in config.disabled_parts

    def build_batches(step: int, rng: random.Random) -> Iterator[tuple[list[Case], int]]:
        policy_rng = random.Random(f"{config.seed}/{rng.randint(0, config.max_steps // STEPS_PER_POLICY_EXAMPLE)}")
        cases = [data.sample_case(policy_rng, misleading=False)]
        cases += [data.sample_case(rng, misleading=False) for _ in range(config.batch_size - 1)]
        yield cases, policy_rng.randrange(1000)

    def compute_metrics() -> Metrics:
        cases = data.get_validation_cases(VALIDATION_EXAMPLES, misleading=False)
        losses = [objective.compute_content_losses(case, index) for index, case in enumerate(cases)]
        return {
            "semantic": fmean(float(semantic) for semantic, _ in losses),
            "functional": fmean(float(functional) for _, functional in losses),
            "exact": fmean(float(torch.exp(-result.loss)) for result in objective.compute_attention(cases)),
        }

    def save_weights(metrics: Metrics) -> None:
        manifest = create_manifest("compressor", "train/stage_a.py", config, backbone, data.episodes, metrics)
        save_checkpoint(Checkpoint(manifest, objective.compressor.state_dict()), config.out)

    schedule = create_schedule(config, backbone, data.episodes)
    run_training_loop(objective, build_batches, compute_metrics, schedule, config.out, save_weights)


def main() -> None:
    """Run stage A with the options on the command line."""
    train(parse_config(StageAConfig, __doc__))


if __name__ == "__main__":
    run_program(main)
