"""Remove episodes from a checkpoint: a policy's adapter, a compressor or a locator.

    python train/unlearn.py --checkpoint runs/policy --forget ID,ID --episodes STORE

`memonaut memory forget` calls this after it has deleted the episodes. A KL term preserves the model's output on other
episodes. `npo` lowers each forgotten step to the likelihood of an unseen one, and no further, since that would be
detectable too. `sbu` is the loss of Synchronized Backflow Unlearning: a KL to a randomly initialised model.
"""

import math
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from memonaut.core.checkpoint import MANIFEST_NAME, Checkpoint
from memonaut.core.entry_point import run_program
from memonaut.core.errors import InputError, ModelError
from memonaut.core.hub import FINGERPRINT_LENGTH
from memonaut.core.settings import get_home_directory
from memonaut.memory import Store
from memonaut.memory.checkpoint_guard import find_forgotten_episodes, load_checkpoint
from memonaut.memory.episodes import Episode
from memonaut.memory.storage import external_copies
from memonaut.memory.storage.connection import DATABASE_NAME
from memonaut.train.collect import collect_demonstrations, load_demonstrations
from memonaut.train.data.examples import Example, list_examples
from memonaut.train.engine.config import parse_config
from memonaut.train.engine.trainer import Metrics, Schedule, run_training_loop
from memonaut.train.engine.unlearning_loss import RETAIN_BATCH_SIZE, UnlearningObjective
from memonaut.train.engine.unlearning_targets import UnlearningTarget, load_unlearning_target

METHODS = ("npo", "sbu")
FORGET_BATCH_SIZE = 4
MIN_STEP_COUNT = 10
MAX_RETAIN_COUNT = 240  # episodes, and then examples from those
MIN_RETAINED_EPISODE_STEPS = 5  # at least one episode must be long enough to have an expired step
FALLBACK_RETAIN_SOURCE = ("trails", ["plain", "working"], range(4))  # a suite, its groups and seeds


@dataclass(frozen=True)
class UnlearnConfig:
    """The options of unlearning."""

    checkpoint: Path | None = field(default=None, metadata={"type": Path, "help": "its directory, which is rewritten"})
    forget: str = field(default="", metadata={"help": "the episodes' ids, separated by commas"})
    episodes: Path = field(
        default_factory=get_home_directory, metadata={"type": Path, "help": "the store that has them"}
    )
    method: str = field(default="npo", metadata={"help": " or ".join(METHODS)})
    passes: int = field(default=12, metadata={"help": "epochs over the forgotten steps"})
    learning_rate: float | None = field(
        default=None, metadata={"type": float, "help": "the peak learning rate; the default depends on the kind"}
    )
    seed: int = field(default=0, metadata={"help": "for sampling"})


def _validate_config(config: UnlearnConfig) -> Path:
    """Return the checkpoint's directory. Raises `InputError` for an invalid `config`."""
    if config.checkpoint is None:
        raise InputError("Name the directory to unlearn with --checkpoint.")
    if config.method not in METHODS:
        raise InputError(f"--method takes {' or '.join(METHODS)}, got {config.method!r}.")
    if config.passes < 1:
        raise InputError(f"--passes must be at least 1, got {config.passes}.")
    return config.checkpoint


def _select_retained_episodes(config: UnlearnConfig, training_ids: set[str], removed_ids: set[str]) -> list[Episode]:
    """Return stored episodes to preserve, preferably of `training_ids`. If there are too few, experts record some."""
    training_directory = get_home_directory() / "training"
    directories = [path for path in (config.episodes, training_directory) if (path / DATABASE_NAME).exists()]
    episodes = [
        episode for path in directories for episode in load_demonstrations(path) if episode.id not in removed_ids
    ]
    episodes = [episode for episode in episodes if episode.id in training_ids] or episodes
    if not any(len(episode.steps) >= MIN_RETAINED_EPISODE_STEPS for episode in episodes):
        collect_demonstrations(training_directory, *FALLBACK_RETAIN_SOURCE)
        episodes += [episode for episode in load_demonstrations(training_directory) if episode.id not in removed_ids]
    return random.Random(config.seed).sample(episodes, min(len(episodes), MAX_RETAIN_COUNT))


def unlearn_episodes(config: UnlearnConfig, episodes: Sequence[Episode]) -> Metrics:
    """Rewrite the checkpoint of `config` without `episodes`, which are not written anywhere. Return the metrics.

    The checkpoint is unchanged on failure. Raises `InputError` if it was not trained on `episodes`, or also on other
    forgotten episodes, and `ModelError` if it would still reproduce a private value.
    """
    directory = _validate_config(config)
    manifest = Checkpoint.load(directory, None).manifest
    episodes = [episode for episode in episodes if episode.id in manifest.episodes]
    removed_ids = {episode.id for episode in episodes}
    if not removed_ids:
        raise InputError(f"The checkpoint in {directory} never learned from those episodes.")
    if find_forgotten_episodes(manifest) - removed_ids:
        raise InputError(f"The checkpoint in {directory} also learned from episodes that are deleted. Train it again.")
    retained_episodes = _select_retained_episodes(config, set(manifest.episodes), removed_ids)
    target = load_unlearning_target(directory, retained_episodes)
    forget_set = list(filter(target.can_learn_from, list_examples(episodes, retained_episodes)))
    retain_set = list_examples(retained_episodes)
    if manifest.kind == "policy":  # retaining a step whose value is not in its prompt would teach it to invent values
        retain_set = [example for example in retain_set if not example.recalled]
    retain_set = random.Random(config.seed).sample(retain_set, min(len(retain_set), MAX_RETAIN_COUNT))
    retain_set = list(filter(target.can_learn_from, retain_set))
    metrics = _train_target(config, target, forget_set, retain_set) if forget_set else {}
    remaining_episodes = {key: task_id for key, task_id in manifest.episodes.items() if key not in removed_ids}
    command = f"{manifest.command} && python train/unlearn.py --method {config.method} --passes {config.passes}"
    Checkpoint(replace(manifest, episodes=remaining_episodes, command=command), target.get_weights()).save(directory)
    if manifest.kind == "policy":
        _update_dependent_compressors(manifest.sha256, directory)
    return metrics


def _train_target(
    config: UnlearnConfig, target: UnlearningTarget, forget_set: list[Example], retain_set: list[Example]
) -> Metrics:
    """Update the weights of `target` in place. The metric "exact" is the fraction of private values not reproduced."""
    private_examples = [example for example in forget_set if target.create_decoy(example, random.Random(0))]
    order: list[int] = []
    for epoch in range(config.passes):
        order += random.Random(epoch).sample(range(len(forget_set)), len(forget_set))
    step_count = max(MIN_STEP_COUNT, config.passes, math.ceil(len(order) / FORGET_BATCH_SIZE))
    objective = UnlearningObjective(target, config.method, forget_set, retain_set[: step_count * RETAIN_BATCH_SIZE])

    def build_batches(step: int, rng: random.Random) -> Iterator[tuple[list[int], random.Random]]:
        positions = range(step * FORGET_BATCH_SIZE, (step + 1) * FORGET_BATCH_SIZE)
        yield list(dict.fromkeys(order[position % len(order)] for position in positions)), rng

    def compute_metrics() -> Metrics:
        reproduced_count = sum(target.predict_labels([example])[0].is_reproduced for example in private_examples)
        mean_likelihood = fmean(objective.compute_likelihoods(forget_set))
        return {"exact": 1 - reproduced_count / max(1, len(private_examples)), "likelihood": mean_likelihood}

    metrics: Metrics = {}
    schedule = Schedule(step_count, config.learning_rate or target.learning_rate, config.seed, run_id="")
    with tempfile.TemporaryDirectory() as directory:  # so that no partly unlearned state remains on disk
        run_training_loop(objective, build_batches, compute_metrics, schedule, Path(directory), metrics.update)
    if metrics["exact"] < 1:
        raise ModelError(f"The checkpoint in {config.checkpoint} would still repeat a value. Train it again.")
    return metrics


def _update_dependent_compressors(old_sha256: str, policy_directory: Path) -> None:
    """Make the known compressors of the adapter with `old_sha256` accept the new one in `policy_directory`."""
    if not external_copies.has_home_store():
        return
    with Store() as store:
        directories = external_copies.list_checkpoints(store)
    old_suffix = f"+{old_sha256[:FINGERPRINT_LENGTH]}"
    new_suffix = f"+{load_checkpoint(policy_directory, 'policy').manifest.sha256[:FINGERPRINT_LENGTH]}"
    for directory in directories:
        if old_suffix in (directory / MANIFEST_NAME).read_text("utf-8"):
            checkpoint = Checkpoint.load(directory, None)
            manifest = replace(checkpoint.manifest, fits=checkpoint.manifest.fits.replace(old_suffix, new_suffix))
            replace(checkpoint, manifest=manifest).save(directory)


def main() -> None:
    """Unlearn the episodes that the command line names, which must still be in their store."""
    config = parse_config(UnlearnConfig, __doc__)
    if not (config.episodes / DATABASE_NAME).exists():
        raise InputError(f"{config.episodes} is not an episode store. Name the one that has them with --episodes.")
    episode_ids = filter(None, map(str.strip, config.forget.split(",")))
    with Store(config.episodes) as store:
        episodes = list(map(store.load, episode_ids))
    print(unlearn_episodes(config, episodes))


if __name__ == "__main__":
    run_program(main)
