"""Tracks the exports, evaluation runs, checkpoints and other stores that a forget must clean or report."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from memonaut.core.errors import log
from memonaut.core.files import write_atomically
from memonaut.core.settings import get_home_directory
from memonaut.memory.storage.connection import DATABASE_NAME
from memonaut.memory.storage.copy_table import CopyKind, CopyRow
from memonaut.memory.storage.store import Store
from memonaut.memory.storage.tables import Tables

REGISTRY_NAME = "locations"  # a directory with a file for each other store, which holds its path


def record_copy(store: Store, kind: CopyKind, path: Path, episode_ids: Iterable[str] = ("",)) -> None:
    """Record that `path` holds data from `episode_ids`, or by default from anything that `store` has now."""
    if store.tables.database.read_only:
        log.warning("%s is read-only, so a later `memory forget` will not name %s.", store.directory, path)
        return
    time = datetime.now(UTC).isoformat()
    path_text = str(path.resolve()).encode(errors="replace").decode()
    store.tables.copies.insert_rows(CopyRow(path_text, episode_id, kind, time) for episode_id in episode_ids)


def register_store(directory: Path) -> None:
    """Record in the home directory that `directory` has a store, so that forgetting searches it too."""
    content = os.fsencode(directory.resolve())
    try:
        get_home_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(
            get_home_directory() / REGISTRY_NAME / hashlib.sha256(content).hexdigest(), content, mode=0o600
        )
    except OSError as error:
        log.warning(
            "A later `memory forget` will not search %s: %s: %s.", directory, get_home_directory(), error.strerror
        )


def list_registered_stores(home_directory: Path) -> list[Path]:
    """Return the directories that `register_store` recorded. Some may no longer exist."""
    entries = (path for path in (home_directory / REGISTRY_NAME).glob("*") if path.is_file())
    return sorted(Path(os.fsdecode(path.read_bytes())) for path in entries)


def list_checkpoints(store: Store) -> list[Path]:
    """Return the checkpoints that were trained while `store` was the home store, and those inside its directory."""
    recorded = [Path(row.path) for row in store.tables.copies.list_rows() if row.kind == "checkpoint"]
    contained = [path.parent.resolve() for path in store.directory.glob("checkpoints/**/manifest.json")]
    return [path for path in dict.fromkeys(recorded + contained) if (path / "manifest.json").is_file()]


def has_home_store() -> bool:
    """Return whether the home directory has a store, without creating one."""
    return (get_home_directory() / DATABASE_NAME).is_file()


def filter_forgotten_ids(episode_ids: Iterable[str]) -> set[str]:
    """Return those of `episode_ids` that the home store has forgotten, even if their blocks were lifted.

    An interrupted forget counts, and is not completed here.
    """
    if not has_home_store():
        return set()
    with closing(Tables(get_home_directory())) as tables:
        digests = set(tables.blocks.list_forgotten_digests())
        blocklist = tables.blocks.get_blocklist()
    if not digests:
        return set()
    return {key for key in episode_ids if not digests.isdisjoint(blocklist.compute_digests("episode", key))}
