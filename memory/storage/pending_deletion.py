"""Completes the pending work of a forget. Every operation is idempotent, so a killed process loses nothing."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from memonaut.core.errors import StoreError
from memonaut.core.files import write_atomically
from memonaut.memory.storage.index_db import IndexDatabase
from memonaut.memory.storage.pending_table import FORGET_LOCK_NAME, PendingWork, hash_line
from memonaut.memory.storage.tables import Tables

GENERATED_FILE_NAMES = ("demo.html",)  # they may show any episode, so every forget deletes them


def complete_pending_deletion(tables: Tables) -> None:
    """Do the pending work of `tables`, if there is any, and compact both databases.

    Raises `StoreError` if there is work and the store is read-only, since forgotten records would be readable.
    """
    if not tables.pending.has_work():
        return
    if tables.database.read_only:
        raise StoreError(f"A forget in {tables.directory} has not finished. Make it writable, or copy it, and retry.")
    from memonaut.memory.storage.record_deletion import delete_records  # imports numpy, which opening a store must not

    with closing(IndexDatabase(tables.database)) as index:
        index.repair_file()
        with FileLock(tables.directory / FORGET_LOCK_NAME), tables.database.translate_errors():
            if not tables.pending.has_work():  # another process has completed it
                return
            work = tables.pending.get_work()
            delete_records(tables, index, work)
            _delete_files(tables.directory, work)
            tables.steps.sweep_screenshots()
            index.compact_file()
            _finish_requests(tables, work)


def _resolve_inside(directory: Path, relative_paths: Iterable[str]) -> list[Path]:
    """Return the paths that resolve inside `directory`. A store from an untrusted source can't name other files."""
    root = directory.resolve()
    paths = ((root / relative_path).resolve() for relative_path in relative_paths)
    return [path for path in paths if root in path.parents]


def _delete_files(directory: Path, work: PendingWork) -> None:
    """Delete the files and lines of `work`, and complete the pending work of its nested stores."""
    for path in _resolve_inside(directory, [*work.file_paths, *GENERATED_FILE_NAMES]):
        path.unlink(missing_ok=True)
    line_hashes = {key.partition(":")[0] for key in work.line_keys}
    line_paths = {key.partition(":")[2] for key in work.line_keys}
    for path in filter(Path.is_file, _resolve_inside(directory, line_paths)):
        retained_lines = (line for line in path.read_bytes().splitlines() if hash_line(line) not in line_hashes)
        write_atomically(path, b"".join(line + b"\n" for line in retained_lines))
    for nested_directory in filter(Path.is_dir, _resolve_inside(directory, work.store_paths)):
        with closing(Tables(nested_directory)) as nested_tables:
            complete_pending_deletion(nested_tables)


def _finish_requests(tables: Tables, work: PendingWork) -> None:
    """Delete the last rows that hold the forgotten ids, compact episodes.db, and log the requests as complete."""
    with tables.database.begin_transaction():
        tables.copies.delete_rows(work.episode_ids)
        tables.pending.clear_targets()
    tables.database.compact_file()
    with tables.database.begin_transaction():
        tables.pending.clear_work()
        tables.audit.append_entry("forgotten", requests=sorted(work.request_ids))
    tables.audit.write_head()
