"""Locates a model's files in a directory, the local cache or the Hugging Face hub, and identifies its weights."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from transformers.utils import logging

from memonaut.core.errors import ModelError

DOWNLOAD_PATTERNS = ["*.json", "*.safetensors", "*.txt", "*.jinja"]
CHECKPOINT_PATTERNS = ("manifest.json", "*.safetensors")
MODEL_PATTERNS = ("config.json", "tokenizer.json", "*.safetensors")
HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
FINGERPRINT_LENGTH = 16  # hexadecimal digits


def _has_files(directory: Path, patterns: tuple[str, ...]) -> bool:
    return all(any(directory.glob(pattern)) for pattern in patterns)


def _is_download_complete(directory: Path, required_patterns: tuple[str, ...]) -> bool:
    """Return whether `directory` has every weight shard, and the files of a model or of a checkpoint."""
    shard_names = [path.stem for path in directory.glob("*-of-*.safetensors")]
    has_all_shards = all(int(name.rpartition("-")[2]) == len(shard_names) for name in shard_names)
    return has_all_shards and (_has_files(directory, required_patterns) or _has_files(directory, CHECKPOINT_PATTERNS))


def locate_model(name: str, required_patterns: tuple[str, ...] = MODEL_PATTERNS) -> tuple[Path, str | None]:
    """Return the directory of the model `name` and its hub revision, which is None if `name` is a directory.

    No request is made if the cache has files for all `required_patterns`. Raises `ModelError` if a download fails.
    """
    if Path(name).is_dir():
        return Path(name), None
    with suppress(OSError, ValueError):
        directory = Path(snapshot_download(name, allow_patterns=DOWNLOAD_PATTERNS, local_files_only=True))
        if _is_download_complete(directory, required_patterns):
            return directory, directory.name
    try:
        directory = Path(snapshot_download(name, allow_patterns=DOWNLOAD_PATTERNS, headers={"user-agent": "memonaut"}))
    except Exception as error:  # the hub's client raises exceptions of several unrelated types
        raise ModelError(
            f"The model {name} is not a directory and could not be downloaded ({type(error).__name__}). "
            "Check the name, and the connection to huggingface.co."
        ) from error
    return directory, directory.name


def locate_checkpoint(name: str | Path) -> Path:
    """Return the directory of the checkpoint `name`, which is a path or the hub's OWNER/NAME.

    If OWNER is a local directory, `name` counts as a path, so that a mistyped one is not sent to the hub.
    """
    if isinstance(name, str) and HUB_NAME.fullmatch(name) and not Path(name).parent.exists():
        return locate_model(name, CHECKPOINT_PATTERNS)[0]
    return Path(name)


@contextmanager
def silence_model_loading(name: str) -> Iterator[None]:
    """Silence transformers in the block, and raise its failure to load the model `name` as `ModelError`."""
    verbosity = logging.get_verbosity()
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        raise ModelError(f"{name} is not a model that can be loaded: {str(error).strip().splitlines()[0]}") from error
    except torch.OutOfMemoryError as error:
        raise ModelError(f"{name} doesn't fit in the device's memory. Try --bits 4, or a smaller model.") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()


def compute_fingerprint(directory: Path) -> str:
    """Return a hash of the name, shape and first row of every weight in the safetensors files of `directory`."""
    digest = hashlib.sha256()
    for path in sorted(directory.glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            for name in sorted(file.keys()):
                weight = file.get_slice(name)
                first_row = weight[:1] if weight.get_shape() else weight[...]
                digest.update(f"{name}{weight.get_shape()}".encode() + first_row.float().numpy().tobytes())
    return digest.hexdigest()[:FINGERPRINT_LENGTH]
