"""SQLite connections: opening episodes.db for writing or read-only, detecting truncation, and compacting."""

import os
import secrets
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from memonaut.core.errors import StoreError

DATABASE_NAME = "episodes.db"
LOCK_NAME = "episodes.lock"  # held while a database is switched to WAL, for which SQLite has no busy timeout
MARKER_NAME = "episodes.created"  # an empty file: episodes.db has had a schema, so it can't validly be empty
MIN_DATABASE_BYTES = 512  # SQLite's smallest page
BUSY_TIMEOUT_SECONDS = 30
WAL_CHECKPOINT_TIMEOUT_SECONDS = 30
WAL_CHECKPOINT_POLL_SECONDS = 0.05
SCREENSHOT_GLOB = f"images/??/{'?' * 64}.jpg"


def _get_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def check_not_truncated(directory: Path) -> None:
    """Raise `StoreError` if episodes.db is empty or missing although the directory shows that it had content.

    SQLite would take such a file for a new database and discard its log, and every screenshot would count as unused.
    """
    path = directory / DATABASE_NAME
    if _get_size(path) >= MIN_DATABASE_BYTES:
        return
    had_content = any(directory.glob(SCREENSHOT_GLOB))
    if path.exists():
        had_content |= any((directory / name).exists() for name in (MARKER_NAME, "audit.head", "bank.db"))
    if had_content and _get_size(path) < MIN_DATABASE_BYTES:  # another process may just have created it
        raise StoreError(
            f"{path} is {'empty' if path.exists() else 'missing'}, but this store had content. Nothing was changed. "
            f"Restore that file from a backup, or move {directory} aside to start a new store."
        )


def is_read_only(directory: Path) -> bool:
    """Return whether `directory` has a store that this process can't write to."""
    path = directory / DATABASE_NAME
    return path.exists() and not (os.access(directory, os.W_OK) and os.access(path, os.W_OK))


def get_uri(directory: Path, read_only: bool) -> str:
    """Return the SQLite URI of the store's database."""
    uri = (directory / DATABASE_NAME).resolve().as_uri()
    if not read_only:
        return uri
    # Without a log there is no writer, and `immutable` spares SQLite from creating its shared-memory file.
    return f"{uri}?mode=ro" if (directory / f"{DATABASE_NAME}-wal").exists() else f"{uri}?immutable=1"


def open_connection(uri: str) -> sqlite3.Connection:
    """Return a connection in autocommit mode, on which damaged text can still be read."""
    db = sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    db.row_factory = sqlite3.Row
    db.text_factory = lambda content: content.decode(errors="replace")
    return db


def copy_to_memory(db: sqlite3.Connection) -> tuple[sqlite3.Connection, str]:
    """Close `db`, and return a connection to a copy of it in memory, with the copy's URI."""
    uri = f"file:{secrets.token_hex(8)}?mode=memory&cache=shared"
    copy = open_connection(uri)
    with closing(db):
        db.backup(copy)
    return copy, uri


def compact_database(db: sqlite3.Connection) -> None:
    """Rewrite the file of `db` and empty its log, so that no deleted bytes remain in either.

    `secure_delete` alone misses the copies left by moving rows between pages.
    Raises `StoreError` if a reader blocks the checkpoint for `WAL_CHECKPOINT_TIMEOUT_SECONDS`.
    """
    db.execute("VACUUM")
    deadline = time.monotonic() + WAL_CHECKPOINT_TIMEOUT_SECONDS
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise StoreError(
                "Another program is reading the store. Close it, and the next command finishes forgetting."
            )
        time.sleep(WAL_CHECKPOINT_POLL_SECONDS)
