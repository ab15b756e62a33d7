"""The connection to episodes.db, with its schema, transactions and error translation."""

import sqlite3
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from filelock import FileLock

from memonaut.core.errors import StoreError
from memonaut.memory.storage import connection

FORMAT_VERSION = 3
Parameters = Sequence[object]


class Database:
    """The episodes.db in `directory`, created or upgraded if necessary. Only `memory.storage` runs SQL on it.

    With `is_home`, the directory is made private to its user. Every failure of SQLite or of the file system is
    raised as `StoreError`, and so is a format newer than `FORMAT_VERSION`.
    """

    def __init__(self, directory: Path, is_home: bool = False) -> None:
        self.directory = directory
        with self.translate_errors():
            connection.check_not_truncated(directory)
            self.read_only = connection.is_read_only(directory)
            if not self.read_only:
                self._prepare_directory(is_home)
            self.uri = connection.get_uri(directory, self.read_only)
            self._connection = connection.open_connection(self.uri)
            try:
                self._prepare_schema()
            except BaseException:
                self.close()
                raise

    def _prepare_directory(self, is_home: bool) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.directory / connection.DATABASE_NAME
        if not path.exists():
            path.touch(mode=0o600)
        mode = self.directory.stat().st_mode
        if is_home and mode & 0o77 and not mode & stat.S_ISVTX:
            with suppress(PermissionError):  # another user owns the directory. The files are still private
                self.directory.chmod(0o700)

    def _prepare_schema(self) -> None:
        version = self.query_value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise StoreError(f"{self.directory} has format {version}, from a newer Memonaut. Upgrade to open it.")
        self._connection.executescript(
            "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL"
        )
        if version < FORMAT_VERSION:
            self._upgrade_schema()
        marker_path = self.directory / connection.MARKER_NAME
        if not (self.read_only or marker_path.exists()):
            marker_path.touch(mode=0o600)

    def _upgrade_schema(self) -> None:
        """Create the missing tables and indexes. A read-only store is upgraded in a copy in memory."""
        schema = (files(__package__) / "schema.sql").read_text("utf-8")
        script = f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
        if self.read_only:
            self._connection, self.uri = connection.copy_to_memory(self._connection)
            self._connection.executescript(script)
            return
        with FileLock(self.directory / connection.LOCK_NAME):
            self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.executescript(script)

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def check_writable(self) -> None:
        """Raise `StoreError` if the store is read-only."""
        if self.read_only:
            raise StoreError(f"The store in {self.directory} is read-only. It can be listed, searched and exported.")

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise the block's `sqlite3.Error` or `OSError` as a `StoreError` that names the directory."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            advice = "Check its disk space and permissions, or use another directory."
            raise StoreError(f"The store in {self.directory} can't be used ({error}). {advice}") from error

    @contextmanager
    def begin_snapshot(self) -> Iterator[None]:
        """Run the block in a transaction that excludes other writers. A nested block joins the outer transaction."""
        with self.translate_errors():
            if self._connection.in_transaction:
                yield
                return
            with self._connection:
                self._connection.execute("BEGIN" if self.read_only else "BEGIN IMMEDIATE")
                yield

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Like `begin_snapshot`, for a block that writes. Raises `StoreError` if the store is read-only."""
        self.check_writable()
        with self.begin_snapshot():
            yield

    def query_rows(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        """Return all rows of the query `sql`."""
        with self.translate_errors():
            return self._connection.execute(sql, parameters).fetchall()

    def stream_rows(self, sql: str, parameters: Parameters = ()) -> Iterator[sqlite3.Row]:
        """Yield the rows of the query `sql` without holding them all in memory."""
        with self.translate_errors():
            yield from self._connection.execute(sql, parameters)

    def query_column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """Return the first column of each row of the query `sql`."""
        return [row[0] for row in self.query_rows(sql, parameters)]

    def query_value(self, sql: str, parameters: Parameters = ()) -> Any:
        """Return the first column of the first row of the query `sql`, or None if there is no row."""
        return next(iter(self.query_column(sql, parameters)), None)

    def write_rows(self, sql: str, parameter_rows: Iterable[Parameters]) -> int:
        """Run the statement `sql` once for each of `parameter_rows`, atomically. Return the count of changed rows."""
        with self.begin_transaction():
            return self._connection.executemany(sql, parameter_rows).rowcount

    def write_row(self, sql: str, parameters: Parameters = ()) -> int:
        """Run the statement `sql` once, and return the count of changed rows."""
        return self.write_rows(sql, [parameters])

    def get_revision(self) -> int:
        """Return a number that changes whenever any connection changes the database."""
        return self.query_value("PRAGMA data_version") + self._connection.total_changes

    def list_integrity_errors(self) -> list[str]:
        """Return the messages of SQLite's integrity check. The list is empty for an intact database."""
        return [message for message in self.query_column("PRAGMA integrity_check") if message != "ok"]

    def list_orphan_tables(self) -> list[str]:
        """Return the table name of each row that violates a foreign key."""
        return self.query_column("PRAGMA foreign_key_check")

    def truncate_log(self) -> None:
        """Checkpoint and empty the write-ahead log, unless a reader prevents it."""
        self.query_rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def compact_file(self) -> None:
        """Rewrite episodes.db and empty its log, so that no deleted bytes remain."""
        with self.translate_errors():
            connection.compact_database(self._connection)
