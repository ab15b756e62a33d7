"""The connection to bank.db, which holds only data that can be derived again from the episodes."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from typing import Any

from filelock import FileLock

from memonaut.core.errors import StoreError, log
from memonaut.memory.storage.connection import BUSY_TIMEOUT_SECONDS, LOCK_NAME, compact_database
from memonaut.memory.storage.database import Database, Parameters

INDEX_NAME = "bank.db"
FULL_TEXT_TABLES = ("tasks", "page_words")
# A page is deleted from the index by its words, so increment this whenever `page_index.list_pages` changes.
PAGE_INDEX_VERSION = 1
CLEAR_PAGE_INDEX_STATEMENTS = ("DELETE FROM pages", "INSERT INTO page_words (page_words) VALUES ('delete-all')")
# True if the episode ?1 has finished and is not being forgotten. Every insert of derived data is conditional on it.
IS_INDEXABLE_SQL = """EXISTS (
    SELECT 1 FROM store.episodes WHERE id = ?1 AND status != 'running' AND id NOT IN (SELECT name FROM store.pending)
)"""
DAMAGE_ERROR_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class IndexDatabase:
    """The bank.db beside `database`, opened on first use with the episodes attached as `store`.

    The index of a read-only store is in memory. Failures are raised as `StoreError`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._path = database.directory / INDEX_NAME
        self._connection: sqlite3.Connection | None = None
        self.close_count = 0  # after a close, the file may be a rebuilt one with other row numbers

    def close(self) -> None:
        """Close the connection. The next use opens it again."""
        if self._connection:
            self._connection.close()
        self._connection = None
        self.close_count += 1

    def _get_connection(self) -> sqlite3.Connection:
        if self._connection is None:
            try:
                self._connection = self._open_connection()
            except sqlite3.DatabaseError:
                if not self.repair_file():
                    raise
                self._connection = self._open_connection()
            self._connection.execute("ATTACH ? AS store", [self._database.uri])
        return self._connection

    def _open_connection(self) -> sqlite3.Connection:
        schema = (files(__package__) / "bank.sql").read_text("utf-8")
        if self._database.read_only:
            db = sqlite3.connect(":memory:", check_same_thread=False, uri=True)
            db.executescript(schema)
            return db
        with FileLock(self._database.directory / LOCK_NAME):
            self._path.touch(mode=0o600)
            uri = self._path.resolve().as_uri()
            db = sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, check_same_thread=False, uri=True)
            try:
                db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
                db.executescript(schema)
                if db.execute("PRAGMA user_version").fetchone()[0] < PAGE_INDEX_VERSION:
                    clear_script = "; ".join(CLEAR_PAGE_INDEX_STATEMENTS)
                    db.executescript(f"BEGIN; {clear_script}; PRAGMA user_version = {PAGE_INDEX_VERSION}; COMMIT")
            except sqlite3.Error:
                db.close()
                raise
        return db

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection, and commit the block's writes at its end. Blocks must not be nested."""
        with self._database.translate_errors(), self._get_connection() as db:
            yield db

    def query_rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """Return all rows of the query `sql`, as tuples."""
        with self._database.translate_errors():
            return self._get_connection().execute(sql, parameters).fetchall()

    def _is_damaged(self) -> bool:
        """Check the whole file. A busy, full or unwritable database does not count as damaged."""
        try:
            with closing(self._open_connection()) as db, db:
                for table in FULL_TEXT_TABLES:
                    db.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
                return db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]
        except sqlite3.DatabaseError as error:
            extended_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)  # undecodable text has no code
            return extended_code & 0xFF in DAMAGE_ERROR_CODES

    def repair_file(self) -> bool:
        """Delete bank.db if it is damaged, so that it is rebuilt on use. Return whether it was damaged."""
        if self._database.read_only:
            return False
        directory = self._database.directory
        with self._database.translate_errors(), FileLock(directory / "repair.lock"):
            if not self._is_damaged():
                return False
            with FileLock(directory / LOCK_NAME):
                for suffix in ("-wal", "-shm", ""):
                    (directory / f"{INDEX_NAME}{suffix}").unlink(missing_ok=True)
        log.warning("%s was damaged, and is rebuilt from the episodes.", self._path)
        return True

    def run_with_repair[T](self, operation: Callable[[], T]) -> T:
        """Return the result of `operation`. If it fails on a database error, repair bank.db and retry once."""
        try:
            return operation()
        except StoreError as error:
            if not isinstance(error.__cause__, sqlite3.DatabaseError):
                raise
        self.repair_file()
        self.close()
        return operation()

    def compact_file(self) -> None:
        """Merge the full-text segments and rewrite bank.db, so that no deleted bytes remain. Closes the connection."""
        with self.begin_transaction() as db:
            for table in FULL_TEXT_TABLES:
                db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        with self._database.translate_errors():
            db.execute("DETACH store")
            compact_database(db)
        self.close()
