"""The table `outside`: the exports, evaluation runs and checkpoints that hold data from a store."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from memonaut.memory.storage.database import Database

CopyKind = Literal["export", "run", "checkpoint"]


class CopyRow(NamedTuple):
    """One copy, in column order."""

    path: str
    episode: str  # an episode id, or empty if the copy may hold anything that the store had at `time`
    kind: CopyKind
    time: str  # ISO 8601, UTC


class CopyTable:
    """Reads and writes the records of external copies."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def insert_rows(self, rows: Iterable[CopyRow]) -> None:
        """Insert `rows`, replacing any with the same path and episode."""
        self._database.write_rows("INSERT OR REPLACE INTO outside VALUES (?, ?, ?, ?)", rows)

    def list_rows(self) -> list[CopyRow]:
        """Return all rows."""
        return [CopyRow(*row) for row in self._database.query_rows("SELECT path, episode, kind, time FROM outside")]

    def delete_rows(self, episode_ids: Iterable[str]) -> None:
        """Delete the rows whose `episode` is one of `episode_ids`."""
        self._database.write_rows("DELETE FROM outside WHERE episode = ?", [[episode_id] for episode_id in episode_ids])
