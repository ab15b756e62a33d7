"""A checkpoint is a directory with weights in safetensors and a JSON manifest that says how they were trained."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final, Literal

import safetensors.torch
from pydantic import TypeAdapter
from safetensors import SafetensorError
from torch import Tensor

from memonaut.core.errors import ModelError
from memonaut.core.files import write_atomically
from memonaut.core.peft_format import ADAPTER_CONFIG_NAME, ADAPTER_WEIGHTS_NAME, encode_adapter_config

CheckpointKind = Literal["policy", "compressor", "locator", "ranker"]
CHECKPOINT_FORMAT: Final = 2  # weights of format 1 were trained on another prompt format
WEIGHTS_NAME = "weights.safetensors"
MANIFEST_NAME = "manifest.json"
PENDING_MANIFEST_NAME = "manifest.next.json"  # exists only during a save


@dataclass(frozen=True)
class Manifest:
    """The provenance of a checkpoint's weights. docs/storage.md describes the fields."""

    kind: CheckpointKind
    base_model: str
    revision: str | None
    fits: str  # the fingerprint of the model that the weights were trained on
    command: str
    seed: int
    settings: dict[str, Any]
    validation: dict[str, float]
    episodes: dict[str, str | None]  # the task id of each training episode, by episode id
    credits: tuple[str, ...] = ()  # attributions for third-party data
    sha256: str = ""  # of the weights file
    format: Literal[1, 2] = CHECKPOINT_FORMAT


MANIFEST_ADAPTER = TypeAdapter(Manifest)


@dataclass(frozen=True)
class Checkpoint:
    """A state dict and its manifest."""

    manifest: Manifest
    weights: dict[str, Tensor]

    def save(self, directory: Path) -> None:
        """Write the checkpoint to `directory`. An interrupted save leaves the old checkpoint or the new one."""
        content = safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in self.weights.items()})
        manifest = replace(self.manifest, sha256=hashlib.sha256(content).hexdigest())
        write_atomically(directory / PENDING_MANIFEST_NAME, MANIFEST_ADAPTER.dump_json(manifest, indent=1) + b"\n")
        if manifest.kind == "policy":
            rank = manifest.settings["rank"]
            adapter_config = encode_adapter_config(self.weights, rank, manifest.base_model, manifest.revision)
            write_atomically(directory / ADAPTER_CONFIG_NAME, adapter_config)
            write_atomically(directory / ADAPTER_WEIGHTS_NAME, content)
            (directory / WEIGHTS_NAME).unlink(missing_ok=True)
        else:
            write_atomically(directory / WEIGHTS_NAME, content)
        # That was the commit point: from here on the new checkpoint loads.
        (directory / PENDING_MANIFEST_NAME).replace(directory / MANIFEST_NAME)

    @classmethod
    def load(cls, directory: Path, kind: CheckpointKind | None) -> Checkpoint:
        """Read the checkpoint in `directory`, which must have this `kind` unless that is None.

        This reads only `directory`. To run or train the weights, use `memory.checkpoint_guard.load_checkpoint`,
        which also refuses weights that were trained on forgotten episodes.

        Raises `ModelError` if the checkpoint is missing, damaged, or of another kind or format.
        """
        try:
            content = _locate_weights(directory).read_bytes()
            digest = hashlib.sha256(content).hexdigest()
            manifest = _read_manifest(directory, digest)
            weights = safetensors.torch.load(content)
        except OSError as error:
            raise ModelError(f"{directory} is not a checkpoint: {error.strerror}: {error.filename}") from None
        except ValueError, SafetensorError:
            raise ModelError(f"The checkpoint {directory} is damaged or from a newer Memonaut. Replace it.") from None
        if manifest.format != CHECKPOINT_FORMAT:
            raise ModelError(
                f"The checkpoint in {directory} is for an earlier prompt format. Train it again from its episodes."
            )
        if kind and manifest.kind != kind:
            raise ModelError(f"{directory} holds a {manifest.kind}, and a {kind} is needed here.")
        if manifest.sha256 != digest:
            raise ModelError(f"The weights in {directory} don't match their manifest. Copy or train them again.")
        return cls(manifest, weights)


def _locate_weights(directory: Path) -> Path:
    """Return the path of the weights file. An adapter has peft's file name, unless version 0.1.0 saved it."""
    adapter_path = directory / ADAPTER_WEIGHTS_NAME
    if adapter_path.exists() and not (directory / WEIGHTS_NAME).exists():
        return adapter_path
    return directory / WEIGHTS_NAME


def _read_manifest(directory: Path, weights_digest: str) -> Manifest:
    """Return the manifest of the weights with `weights_digest`. After an interrupted save it is the pending one."""
    pending_path = directory / PENDING_MANIFEST_NAME
    is_pending = pending_path.exists() and weights_digest.encode() in pending_path.read_bytes()
    path = pending_path if is_pending else directory / MANIFEST_NAME
    return MANIFEST_ADAPTER.validate_json(path.read_bytes())
