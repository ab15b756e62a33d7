"""Refuses checkpoints that were trained on episodes that the user has forgotten."""

from pathlib import Path

from memonaut.checkpoints import POLICY
from memonaut.core.checkpoint import MANIFEST_ADAPTER, MANIFEST_NAME, Checkpoint, CheckpointKind, Manifest
from memonaut.core.errors import ModelError
from memonaut.memory.storage.external_copies import filter_forgotten_ids


def load_checkpoint(directory: Path, kind: CheckpointKind | None) -> Checkpoint:
    """Return the checkpoint in `directory`, which must have this `kind` unless that is None.

    Raises `ModelError` if it can't be read, or if it was trained on an episode that the home store has forgotten.
    """
    checkpoint = Checkpoint.load(directory, kind)
    if forgotten_ids := find_forgotten_episodes(checkpoint.manifest):
        raise ModelError(
            f"The checkpoint in {directory} learned from {len(forgotten_ids)} episodes that have been forgotten. "
            "Train it again, with the command in its manifest."
        )
    return checkpoint


def find_forgotten_episodes(manifest: Manifest) -> set[str]:
    """Return the ids of the training episodes of `manifest` that the home store has forgotten.

    The public episodes of the shipped weights are exempt, because a user may import and then forget a copy of them.
    """
    forgotten_ids = filter_forgotten_ids(manifest.episodes)
    if not forgotten_ids:
        return set()
    for path in POLICY.parent.glob(f"*/{MANIFEST_NAME}"):
        shipped = MANIFEST_ADAPTER.validate_json(path.read_bytes())
        if manifest.command.startswith(shipped.command):
            forgotten_ids -= shipped.episodes.keys()
    return forgotten_ids
