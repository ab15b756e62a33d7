"""Exports a store as one zip file."""

import hashlib
import tempfile
import zipfile
from pathlib import Path
from typing import TypedDict

from tqdm import tqdm

from memonaut.core.errors import InputError, StoreError
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.storage import external_copies
from memonaut.memory.storage.archive_format import (
    ARCHIVE_FORMAT,
    MANIFEST_ADAPTER,
    MANIFEST_NAME,
    RECORD_ADAPTER,
    ArchiveManifest,
    EpisodeRecord,
    replace_screenshots,
)
from memonaut.memory.storage.block_transfer import export_blocks
from memonaut.memory.storage.store import Store

COMPRESSION_LEVEL = 3


class ExportResult(TypedDict):
    """The counts of an export. `damaged` describes each item that was omitted."""

    path: str
    episodes: int
    facts: int
    damaged: list[str]


def export_store(store: Store, path: Path) -> ExportResult:
    """Write all episodes, facts, settings and blocks of `store` to a new file `path` that only the user can read.

    Raises `InputError` if `path` exists or can't be written.
    """
    if path.exists():
        raise InputError(f"{path} exists. Choose another name, or delete it.")
    damage: list[str] = []
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory) / "export"
            temporary_path.touch(0o600)
            with zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL) as archive:
                episode_count = _write_episodes(store, archive, damage)
                settings = store.tables.settings.get_configured_values()
                facts = store.tables.stated.list_rows()
                manifest = ArchiveManifest(ARCHIVE_FORMAT, episode_count, settings, facts, export_blocks(store.tables))
                archive.writestr(MANIFEST_NAME, MANIFEST_ADAPTER.dump_json(manifest))
            external_copies.record_copy(store, "export", path)
            temporary_path.replace(path)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None
    return ExportResult(path=str(path), episodes=episode_count, facts=len(facts), damaged=damage)


def _write_episodes(store: Store, archive: zipfile.ZipFile, damage: list[str]) -> int:
    """Write each readable episode with its screenshots, and return their count. Omissions are added to `damage`."""
    pinned_ids = store.tables.headers.get_pinned_ids()
    written_digests: set[str] = set()
    episode_count = 0
    for header in tqdm(store.each_header(), "Exporting", store.count_episodes(), delay=2, leave=False):
        try:
            episode = store.load(header.id, on_damage=damage.append)
        except StoreError:
            damage.append(f"Episode {header.id} can't be read.")
            continue
        digests = _write_screenshots(episode, archive, written_digests)
        record = EpisodeRecord(replace_screenshots(episode, [b"" for _ in digests]), digests, header.id in pinned_ids)
        archive.writestr(f"episodes/{episode_count}.json", RECORD_ADAPTER.dump_json(record))
        episode_count += 1
    return episode_count


def _write_screenshots(episode: Episode, archive: zipfile.ZipFile, written_digests: set[str]) -> list[str | None]:
    """Write the screenshots that are not in `written_digests`, and return the digest of each observation's."""
    digests: list[str | None] = []
    for observation in list_observations(episode):
        digest = hashlib.sha256(observation.screenshot).hexdigest() if observation.screenshot else None
        digests.append(digest)
        if digest and digest not in written_digests:
            written_digests.add(digest)
            archive.writestr(f"images/{digest}.jpg", observation.screenshot, zipfile.ZIP_STORED)
    return digests
