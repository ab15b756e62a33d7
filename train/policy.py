"""Train the policy's LoRA on recorded episodes. Afterwards the policy is frozen: memory training never changes it.

    python train/policy.py                                  # records its own data, then trains
    python train/policy.py --max-steps 20 --out runs/try    # a quick look

Its prompts hold recalled text, and never a latent block.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.agent.dialects import CompactDialect
from memonaut.agent.model.backbone import DEFAULT_MODEL, Backbone
from memonaut.agent.model.completion import compute_completion_logit
from memonaut.agent.model.lora import attach_lora, get_lora_weights, restore_lora
from memonaut.agent.model.onednn import pack_for_training
from memonaut.agent.model.prompt import assemble_prompt
from memonaut.core.checkpoint import Checkpoint
from memonaut.core.entry_point import run_program
from memonaut.core.settings import get_home_directory
from memonaut.memory.checkpoint_guard import load_checkpoint
from memonaut.train.collect import import_mind2web
from memonaut.train.data.augmentation import Vocabulary
from memonaut.train.data.corpus import load_corpus
from memonaut.train.data.drills import Drills
from memonaut.train.data.samples import Sample, SampleBuilder, prepare_example, tokenize_example
from memonaut.train.engine.action_loss import LENGTH_MULTIPLE
from memonaut.train.engine.config import initialize_run, parse_config
from memonaut.train.engine.default_data import record_default_episodes
from memonaut.train.engine.manifest import create_manifest, create_schedule, merge_manifests, save_checkpoint
from memonaut.train.engine.prefetch import Prefetcher
from memonaut.train.engine.trainer import run_training_loop

OWN_DATA = (  # the suite, its groups, and the seeds of each
    ("miniwob", None, 16),
    ("miniwob", ["validation"], 6),
    ("trails", ["plain"], 200),
    ("trails", ["working"], 120),
    ("trails", ["episodic"], 50),
    ("trails", ["visual"], 60),
)
CPU_PASS_TOKENS = 600  # longer passes are no faster on a CPU, and have more padding
GPU_PASS_TOKENS = 20_000
CACHED_SCREENSHOTS = 4000
VALIDATION_EXAMPLES = 400
SAMPLES_PER_VALIDATION = 100  # a short run validates on fewer examples


@dataclass(frozen=True)
class PolicyConfig:
    """The options of this command."""

    episodes: Path | None = field(default=None, metadata={"type": Path, "help": "a store; else experts record one"})
    out: Path = field(
        default_factory=lambda: get_home_directory() / "checkpoints/policy",
        metadata={"type": Path, "help": "a directory"},
    )
    model: str = field(default=DEFAULT_MODEL, metadata={"help": "a hub name or a directory"})
    start_from: Path | None = field(default=None, metadata={"type": Path, "help": "an adapter to go on training"})
    mind2web: Path | None = field(default=None, metadata={"type": Path, "help": "its shards, to add to the episodes"})
    clutter: float = field(default=0.2, metadata={"help": "the share of pages that get another page's links"})
    max_steps: int = field(default=1800, metadata={"help": "optimiser steps"})
    batch_size: int = field(default=12, metadata={"help": "decisions in a step"})
    learning_rate: float = field(default=1e-3, metadata={"help": "its peak"})
    rank: int = field(default=32, metadata={"help": "of the LoRA"})
    first_layer: int = field(default=0, metadata={"help": "earlier layers get no LoRA and no backward pass"})
    seed: int = field(default=0, metadata={"help": "for initialisation and sampling"})
    focus: str | None = field(default=None, metadata={"type": str, "help": "a source to draw more of, such as own"})
    reading: Path | None = field(default=None, metadata={"type": Path, "help": "a directory with hotpotqa/ and wcxb/"})
    workers: int = field(default=0, metadata={"help": "processes that build samples; a GPU needs about 10"})


class _Objective(nn.Module):
    """The reply's negative log-likelihood, plus the completion check's binary cross-entropy."""

    def __init__(self, backbone: Backbone, batch_size: int) -> None:
        super().__init__()
        self.text_model = backbone.text_model
        self._backbone = backbone
        self._batch_size = batch_size
        self._encode_screenshot = lru_cache(CACHED_SCREENSHOTS)(backbone.encode_screenshot)

    def compute_logits(self, samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
        """Return the logits of all reply tokens, [tokens, vocabulary], and the completion logits, [samples]."""
        backbone = self._backbone
        rows = []
        reply_positions = []
        prompt_ends = []
        for index, sample in enumerate(samples):
            span = assemble_prompt(backbone, [*sample.pieces, sample.reply[:-1]], self._encode_screenshot).span
            prompt_end = len(span) - len(sample.reply[:-1]) - 1
            rows.append(span)
            prompt_ends.append((index, prompt_end))
            reply_positions += [(index, prompt_end + offset) for offset in range(len(sample.reply))]
        with torch.autocast(backbone.device.type, torch.bfloat16, backbone.dtype == torch.bfloat16):
            states = backbone.compute_hidden_states(rows, None, LENGTH_MULTIPLE)  # [samples, tokens, width]
            selected = states[tuple(torch.tensor(prompt_ends + reply_positions, device=states.device).T)]
            return backbone.compute_logits(selected[len(samples) :]), compute_completion_logit(
                backbone, selected[: len(samples)]
            )

    def score_samples(self, samples: Sequence[Sample]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the summed loss, whether each reply token is the likeliest, and whether each check is correct."""
        logits, completion_logits = self.compute_logits(samples)
        targets = torch.tensor([token for sample in samples for token in sample.reply], dtype=torch.long)
        targets = targets.to(logits.device)
        is_finished = torch.tensor([sample.is_finished for sample in samples], device=logits.device)
        loss = F.cross_entropy(logits, targets, reduction="sum")
        loss = loss + F.binary_cross_entropy_with_logits(completion_logits, is_finished.float(), reduction="sum")
        return loss, logits.argmax(-1) == targets, (completion_logits > 0) == is_finished

    def forward(self, samples: Sequence[Sample]) -> Tensor:
        return self.score_samples(samples)[0] / self._batch_size


def _group_into_passes(samples: Sequence[Sample], max_tokens: int) -> Iterator[list[Sample]]:
    """Yield groups of similar length, so that little of a pass is padding."""
    group: list[Sample] = []
    for sample in sorted(samples, key=lambda sample: sample.token_count):
        if group and sample.token_count * (len(group) + 1) > max_tokens:
            yield group
            group = []
        group.append(sample)
    yield group


def _validate(objective: _Objective, passes: Sequence[Sequence[Sample]]) -> dict[str, float]:
    totals = {"loss": 0.0, "exact": 0.0, "completion": 0.0}
    for samples in passes:
        loss, is_token_correct, is_check_correct = objective.score_samples(samples)
        replies = is_token_correct.cpu().split([len(sample.reply) for sample in samples])
        totals["loss"] += float(loss)
        totals["exact"] += sum(bool(reply.all()) for reply in replies)
        totals["completion"] += int(is_check_correct.sum())
    return {name: total / sum(map(len, passes)) for name, total in totals.items()}


def train(config: PolicyConfig) -> None:
    """Train an adapter in the compact dialect, and save it to `config.out`."""
    initialize_run(config)
    backbone = Backbone(config.model)
    backbone.dialect = dialect = CompactDialect()
    earlier = load_checkpoint(config.start_from, "policy") if config.start_from else None
    if earlier:
        config = replace(config, **{name: earlier.manifest.settings[name] for name in ("rank", "first_layer")})
    store_directory = config.episodes or record_default_episodes(config, OWN_DATA, min_seed_count=1)
    if config.mind2web:
        import_mind2web(store_directory, config.mind2web)
    drills = Drills(Vocabulary(backbone).sample_word)
    generators = {kind: partial(drills.create_example, kind) for kind in drills.kinds}
    corpus = load_corpus(store_directory, config.reading, dict(generators), config.focus)
    builder = SampleBuilder(backbone, corpus.mixture, config.clutter)
    pass_tokens = CPU_PASS_TOKENS if backbone.device.type == "cpu" else GPU_PASS_TOKENS
    validation_count = min(VALIDATION_EXAMPLES, 1 + config.max_steps * config.batch_size // SAMPLES_PER_VALIDATION)
    stride = max(1, len(corpus.validation) // validation_count)
    held_out = [prepare_example(example, dialect) for example in corpus.validation[::stride][:validation_count]]
    validation_passes = list(_group_into_passes([tokenize_example(backbone, e) for e in held_out], pass_tokens))
    torch.manual_seed(config.seed)
    lora = restore_lora(backbone, earlier) if earlier else attach_lora(backbone, config.rank, config.first_layer)
    if backbone.uses_cpu_kernels:
        pack_for_training(backbone.text_model)
    objective = _Objective(backbone, config.batch_size)

    def build_passes(rng: random.Random) -> list[list[Sample]]:
        return list(_group_into_passes([builder.create_sample(rng) for _ in range(config.batch_size)], pass_tokens))

    def save(validation: dict[str, float]) -> None:
        manifest = create_manifest(
            "policy", "train/policy.py", config, backbone, corpus.episodes, validation, corpus.credits
        )
        manifest = replace(manifest, settings=manifest.settings | {"dialect": dialect.name})
        manifest = merge_manifests(manifest, earlier.manifest) if earlier else manifest
        save_checkpoint(Checkpoint(manifest, get_lora_weights(lora)), config.out)

    schedule = create_schedule(config, backbone, corpus.episodes)
    batches = Prefetcher(build_passes, schedule, config.workers)
    run_training_loop(objective, batches, partial(_validate, objective, validation_passes), schedule, config.out, save)


def main() -> None:
    """Train with the command line's options."""
    train(parse_config(PolicyConfig, __doc__))


if __name__ == "__main__":
    run_program(main)
