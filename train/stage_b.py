"""Stage B: continue from stage A, and add the readout's state adapter and the trust gate.

    python train/stage_b.py --start-from runs/a --out runs/b   # without --start-from, stage A runs first
    python train/stage_b.py --max-steps 20 --out runs/try      # a quick trial

Irrelevant, outdated and unverified episodes are injected. A recorded action labels the words to attend to, and so the
blocks to trust. Those losses need no pass through the policy, and run alone at first. The last steps add the policy's
loss on the action, through the gate's mask, and a KL to its memoryless answer where that was already correct.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional as F

from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.grammar import tokenize_action
from memonaut.core.checkpoint import MANIFEST_NAME, Checkpoint
from memonaut.core.entry_point import run_program
from memonaut.core.errors import InputError
from memonaut.core.settings import get_home_directory
from memonaut.memory.checkpoint_guard import load_checkpoint
from memonaut.memory.latent.compressor import Candidates
from memonaut.memory.latent.gate import compute_open_probability, sample_mask
from memonaut.memory.latent.memory import load_compressor
from memonaut.train import stage_a
from memonaut.train.data.cases import Case
from memonaut.train.data.samples import prepare_example
from memonaut.train.engine.config import parse_config
from memonaut.train.engine.manifest import create_manifest, create_schedule, merge_manifests, save_checkpoint
from memonaut.train.engine.memory_stage import (
    AttentionResult,
    MemoryConfig,
    MemoryDataset,
    MemoryObjective,
    load_frozen_policy,
)
from memonaut.train.engine.progress import PROGRESS_NAME
from memonaut.train.engine.trainer import Metrics, run_training_loop

POLICY_LOSS_WEIGHT = 0.05
MEMORYLESS_KL_WEIGHT = 2.0
GATE_LOSS_WEIGHT = 0.5
SPARSITY_WEIGHT = 0.01
GATE_POSITIVE_WEIGHT = 2.5  # the cost of closing on a correct block, relative to opening on a wrong one
PARTIAL_PAGE_POSITIVE_WEIGHT = 7.0  # the same for data without full pages, where the policy has little to lose
STEPS_PER_POLICY_EXAMPLE = 3  # each decision that goes through the policy recurs about this often
VALIDATION_EXAMPLES = 400


@dataclass(frozen=True)
class StageBConfig(MemoryConfig):
    """The options of stage B."""

    start_from: Path | None = field(default=None, metadata={"type": Path, "help": "a checkpoint of either stage"})
    out: Path = field(
        default_factory=lambda: get_home_directory() / "checkpoints/compressor",
        metadata={"type": Path, "help": "the output directory"},
    )
    max_steps: int = field(default=2400, metadata={"help": "optimiser steps"})
    batch_size: int = field(default=16, metadata={"help": "decisions per step"})
    learning_rate: float = field(default=3e-3, metadata={"help": "the peak learning rate"})
    policy_share: float = field(default=0.08, metadata={"help": "the final fraction of steps that use the policy"})


class DecisionObjective(MemoryObjective):
    """Stage B's loss: on the attention, on the gate, and on the policy's action."""

    def _compute_action_loss(self, case: Case, candidates: Candidates) -> Tensor:
        """Return the policy's loss on the recorded action, given the blocks that a sampled mask admits."""
        mask = sample_mask(candidates.log_alpha) if candidates.is_gated else None
        admitted = candidates.list_admitted(mask)
        if not admitted:
            return candidates.log_alpha.new_zeros(())
        dialect = self.backbone.native_dialect
        example = prepare_example(case.example, dialect)
        target = tokenize_action(self.backbone, example.step.action, example.step.observation)
        build_messages = partial(dialect.render, example.situation)
        latents = self.compressor.build_latents(candidates, admitted, mask)
        logits = self.prefix_cache.compute_logits(id(case.example), build_messages, latents, target)
        memoryless = self.prefix_cache.get_memoryless_distribution(id(case.example), build_messages, target)
        loss = F.cross_entropy(logits, torch.tensor(target, device=logits.device), reduction="sum")
        return loss + MEMORYLESS_KL_WEIGHT * memoryless.compute_divergence(logits) if memoryless.is_correct else loss

    def _compute_case_loss(self, result: AttentionResult, policy_weight: float) -> Tensor:
        case, candidates, is_needed, loss = result
        if candidates.is_gated:
            labels = is_needed[candidates.peak_indexes].float()
            has_full_pages = case.example.metadata.source.has_full_pages
            weight = labels.new_tensor(GATE_POSITIVE_WEIGHT if has_full_pages else PARTIAL_PAGE_POSITIVE_WEIGHT)
            log_alpha = candidates.log_alpha
            gate_loss = F.binary_cross_entropy_with_logits(log_alpha, labels, reduction="sum", pos_weight=weight)
            loss = loss + GATE_LOSS_WEIGHT * gate_loss + SPARSITY_WEIGHT * compute_open_probability(log_alpha).sum()
        if policy_weight:
            loss = loss + policy_weight * self._compute_action_loss(case, candidates)
        return loss

    def forward(self, batch: tuple[list[Case], bool]) -> Tensor:
        """Return the mean loss for `batch`: cases, and whether the first one goes through the policy."""
        cases, uses_policy = batch
        policy_weights = [0.0 for _ in cases]
        if uses_policy:
            policy_weights[0] = POLICY_LOSS_WEIGHT * len(cases)
        losses = map(self._compute_case_loss, self.compute_attention(cases), policy_weights, strict=True)
        return torch.stack(list(losses)).mean()


def _is_recall_correct(result: AttentionResult) -> bool:
    """Return whether the last admitted block is a needed one or, if none is admitted, whether none was needed."""
    admitted = result.candidates.list_admitted()
    if not admitted:
        return not result.case.expected_positions
    return bool(result.is_needed[result.candidates.peak_indexes[admitted[-1]]])


def _compute_metrics(objective: DecisionObjective, data: MemoryDataset) -> Metrics:
    """Return the accuracy on decisions that need a block ("found"), on the others ("closed"), and on all ("exact")."""
    results = list(objective.compute_attention(data.get_validation_cases(VALIDATION_EXAMPLES, misleading=True)))
    positives = [_is_recall_correct(result) for result in results if result.case.expected_positions]
    negatives = [_is_recall_correct(result) for result in results if not result.case.expected_positions]
    return {"found": fmean(positives or [0]), "closed": fmean(negatives or [0]), "exact": fmean(positives + negatives)}


def _run_stage_a(config: StageBConfig, backbone: Backbone, data: MemoryDataset) -> Path:
    """Run stage A for a proportional number of steps, unless stage B is resuming. Return its directory."""
    directory = config.out / "stage-a"
    shared_options = {option.name: getattr(config, option.name) for option in fields(MemoryConfig)}
    step_count = max(1, stage_a.StageAConfig.max_steps * config.max_steps // StageBConfig.max_steps)
    if not ((directory / MANIFEST_NAME).exists() and (config.out / PROGRESS_NAME).exists()):
        stage_a.train(stage_a.StageAConfig(**shared_options, out=directory, max_steps=step_count), backbone, data)
    return directory


def train(config: StageBConfig, backbone: Backbone | None = None, data: MemoryDataset | None = None) -> None:
    """Run stage B and save it to `config.out`. Pass the config's `backbone` and `data` if they are already loaded.

    Raises `InputError` for an invalid `config`, and `ModelError` if `config.start_from` can't be used.
    """
    if not 0 <= config.policy_share <= 1:
        raise InputError(f"--policy-share must be from 0 to 1, got {config.policy_share}.")
    if config.start_from:
        load_checkpoint(config.start_from, "compressor")  # fail before any episode is recorded
    backbone = backbone or load_frozen_policy(config)
    data = data or MemoryDataset(config, backbone)
    start_directory = config.start_from or _run_stage_a(config, backbone, data)
    start_manifest = load_checkpoint(start_directory, "compressor").manifest
    objective = DecisionObjective(load_compressor(start_directory, backbone, any_adapter=True), backbone, config)
    objective.compressor.disable_parts(config.disabled_parts)
    policy_step_count = math.ceil(config.policy_share * config.max_steps)

    def build_batches(step: int, rng: random.Random) -> Iterator[tuple[list[Case], bool]]:
        uses_policy = step >= config.max_steps - policy_step_count
        policy_rng = random.Random(f"{config.seed}/{rng.randint(0, policy_step_count // STEPS_PER_POLICY_EXAMPLE)}")
        cases = [data.sample_case(policy_rng if uses_policy else rng, misleading=True)]
        cases += [data.sample_case(rng, misleading=True) for _ in range(config.batch_size - 1)]
        yield cases, uses_policy

    def save_weights(metrics: Metrics) -> None:
        manifest = create_manifest("compressor", "train/stage_b.py", config, backbone, data.episodes, metrics)
        save_checkpoint(
            Checkpoint(merge_manifests(manifest, start_manifest), objective.compressor.state_dict()), config.out
        )

    schedule = create_schedule(config, backbone, data.episodes)
    run_training_loop(
        objective, build_batches, partial(_compute_metrics, objective, data), schedule, config.out, save_weights
    )


def main() -> None:
    """Run stage B with the options on the command line."""
    train(parse_config(StageBConfig, __doc__))


if __name__ == "__main__":
    run_program(main)
