"""Imports an export, Mind2Web's demonstrations or WebVoyager's runs into a store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypedDict

from tqdm import tqdm

from memonaut.core.errors import InputError, log
from memonaut.envs.datasets.mind2web import find_shards
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.archive_reader import VALID_ID, ArchiveReader, is_archive
from memonaut.memory.storage.block_transfer import import_blocks
from memonaut.memory.storage.mind2web import read_shards
from memonaut.memory.storage.records import UNDATED
from memonaut.memory.storage.store import Store
from memonaut.memory.storage.webvoyager import list_run_directories, read_run


class ImportCounts(TypedDict):
    """The number of episodes that were imported, and of those skipped as already present or forgotten."""

    imported: int
    skipped: int


def import_episodes(store: Store, *paths: str | Path) -> ImportCounts:
    """Add the episodes in `paths` to `store`, and return their counts.

    An export also adds its facts and blocks, and to an empty store its settings. Its damaged members are logged.
    Raises `InputError` for a path that is missing, of an unknown format or invalid.
    """
    store.tables.database.check_writable()
    counts = ImportCounts(imported=0, skipped=0)
    archive_paths = [path for path in map(Path, paths) if is_archive(path)]
    dataset_paths = [path for path in map(Path, paths) if path not in archive_paths]
    with ExitStack() as stack:
        archives = [stack.enter_context(closing(ArchiveReader(path, store.directory))) for path in archive_paths]
        if archives and not store.count_episodes():
            store.configure(**archives[0].manifest.settings)
        _save_episodes(store, _read_datasets(dataset_paths), counts)
        # An export with more blocks is imported first, so that an older one does not restore what it forgot.
        for archive in sorted(archives, key=_count_blocks, reverse=True):
            _import_archive(store, archive, counts)
    return counts


def _read_datasets(paths: Sequence[Path]) -> Iterator[tuple[Episode, bool]]:
    """Yield the episodes of the Mind2Web shards and WebVoyager runs in `paths`, each as not pinned."""
    run_directories: list[Path] = []
    shard_paths: list[Path] = []
    for path in paths:
        if directories := list_run_directories(path):
            run_directories += directories
        elif shards := find_shards(path):
            shard_paths += shards
        else:
            cause = "is not an export, Mind2Web's shards or WebVoyager's runs" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Nothing was imported.")
    for episode in chain(read_shards(shard_paths), map(read_run, run_directories)):
        if not VALID_ID.fullmatch(episode.id):
            raise InputError(f"{episode.id[:40]!r} can't be an episode's id, which has letters, digits and dashes.")
        # The files have no dates. Dated now, they would make the user's own episodes age.
        yield replace(episode, started=UNDATED), False


def _count_blocks(archive: ArchiveReader) -> int:
    return len(archive.manifest.blocklist.blocks) if archive.manifest.blocklist else 0


def _import_archive(store: Store, archive: ArchiveReader, counts: ImportCounts) -> None:
    _save_episodes(store, archive.read_episodes(), counts)
    blocklist = store.get_blocklist()
    facts = archive.manifest.stated
    allowed_facts = [row for row in facts if not (blocklist.has_episode(row.id) or blocklist.find_spans(" ".join(row)))]
    store.tables.stated.insert_rows(allowed_facts)
    if archive.manifest.blocklist:
        import_blocks(store.tables, archive.manifest.blocklist)
    for description in archive.damage:
        log.warning("%s It is left out.", description)


def _save_episodes(store: Store, episodes: Iterable[tuple[Episode, bool]], counts: ImportCounts) -> None:
    blocklist = store.get_blocklist()
    for episode, pinned in tqdm(episodes, "Importing", unit="episode", delay=2, leave=False):
        if store.has_episode(episode.id) or blocklist.has_episode(episode.id) or blocklist.has_site(episode.url):
            counts["skipped"] += 1
        else:
            store.save(episode, pinned=pinned)
            counts["imported"] += 1
