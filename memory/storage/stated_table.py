"""The table `stated`: the facts that the user or an assistant added."""

from collections.abc import Iterable
from typing import NamedTuple

from memonaut.memory.storage.database import Database

MAX_FACT_CHARACTERS = 300  # as much of a fact as a prompt shows


class StatedRow(NamedTuple):
    """One stated fact, in column order."""

    id: str
    subject: str  # "user" or "assistant"
    relation: str
    value: str
    site: str  # empty for any site
    time: str  # ISO 8601, UTC
    text: str


class StatedTable:
    """Reads and writes stated facts."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def insert_rows(self, rows: Iterable[StatedRow]) -> None:
        """Insert `rows` atomically. A row whose id already exists is skipped."""
        self._database.write_rows("INSERT OR IGNORE INTO stated VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def list_rows(self) -> list[StatedRow]:
        """Return all rows, oldest first."""
        return [StatedRow(*row) for row in self._database.query_rows("SELECT * FROM stated ORDER BY time, rowid")]

    def confirm_row(self, fact_id: str, time: str) -> bool:
        """Attribute the fact with `fact_id` to the user as of `time`. Return whether that fact exists."""
        sql = "UPDATE stated SET subject = 'user', time = ? WHERE id = ?"
        return bool(self._database.write_row(sql, [time, fact_id]))

    def delete_rows(self, fact_ids: Iterable[str]) -> None:
        """Delete the facts with `fact_ids`."""
        self._database.write_rows("DELETE FROM stated WHERE id = ?", [[fact_id] for fact_id in fact_ids])
