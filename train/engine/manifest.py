"""Records a training run: the identity by which it resumes, and the manifest of its checkpoint."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from memonaut.core.checkpoint import Checkpoint, CheckpointKind, Manifest
from memonaut.envs.task_metadata import GO_BROWSE, MIND2WEB, get_url_source
from memonaut.memory import Store
from memonaut.memory.episodes import Episode
from memonaut.memory.storage import external_copies, go_browse, mind2web
from memonaut.train.engine.config import StageConfig, export_settings, format_flag
from memonaut.train.engine.trainer import Schedule

DATASET_CREDITS = {MIND2WEB: mind2web.CREDIT, GO_BROWSE: go_browse.CREDIT}


class FrozenModel(Protocol):
    """The identity of the frozen model that weights are trained on."""

    name: str
    revision: str | None
    fingerprint: str


def create_schedule(config: StageConfig, base_model: FrozenModel, episodes: Sequence[Episode]) -> Schedule:
    """Return the schedule of `config`. Its run id is a hash of `config`, `base_model` and the ids of `episodes`."""
    identity = repr((export_settings(config), base_model.fingerprint, [episode.id for episode in episodes]))
    return Schedule(config.max_steps, config.learning_rate, config.seed, hashlib.sha256(identity.encode()).hexdigest())


def create_manifest(
    kind: CheckpointKind,
    script: str,
    config: StageConfig,
    base_model: FrozenModel,
    episodes: Sequence[Episode],
    validation: dict[str, float],
    credits: tuple[str, ...] = (),
) -> Manifest:
    """Return the manifest of a run of `script` with `config` on `episodes`, which scored `validation`.

    `credits` are attributions for training data other than `episodes`.
    """
    settings = export_settings(config)
    arguments = [f"{format_flag(name)} {value}" for name, value in settings.items() if value not in (None, "")]
    datasets = {get_url_source(episode.url) for episode in episodes}
    dataset_credits = [credit for dataset, credit in DATASET_CREDITS.items() if dataset in datasets]
    return Manifest(
        kind=kind,
        base_model=base_model.name,
        revision=base_model.revision,
        fits=base_model.fingerprint,
        command=" ".join(["python", script, *arguments]),
        seed=config.seed,
        settings=settings,
        validation=validation,
        episodes={episode.id: episode.task_id for episode in episodes},
        credits=(*dataset_credits, *credits),
    )


def merge_manifests(manifest: Manifest, earlier: Manifest) -> Manifest:
    """Return `manifest` with the command, episodes and credits of `earlier`, from whose weights training started."""
    return replace(
        manifest,
        command=f"{earlier.command} && {manifest.command}",
        episodes=earlier.episodes | manifest.episodes,
        credits=tuple(sorted({*manifest.credits, *earlier.credits})),
    )


def save_checkpoint(checkpoint: Checkpoint, output_directory: Path) -> None:
    """Save `checkpoint` to `output_directory`, and record it in the home store so that a forget can unlearn it."""
    if external_copies.has_home_store():
        with Store() as store:
            external_copies.record_copy(store, "checkpoint", output_directory)
    checkpoint.save(output_directory)
    flag = format_flag(checkpoint.manifest.kind)
    print(f"Saved to {output_directory}. Use it with {flag} {output_directory}", file=sys.stderr)
