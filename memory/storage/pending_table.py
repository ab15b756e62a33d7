"""The table `pending`: the work of a forget that is committed but not yet complete."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, fields

from memonaut.memory.storage.database import Database

FORGET_LOCK_NAME = "forget.lock"  # held while work is added or done
ROW_KINDS = {  # the value of the column `kind` for each field of `PendingWork`
    "request_ids": "request",
    "episode_ids": "episode",
    "fact_ids": "fact",
    "dependent_ids": "copy",
    "file_paths": "path",
    "line_keys": "line",
    "store_paths": "store",
}


@dataclass(frozen=True)
class PendingWork:
    """What remains to be deleted. Paths are relative to the store's directory."""

    request_ids: set[str]
    episode_ids: set[str]
    fact_ids: set[str]
    dependent_ids: set[str]  # episodes that lose what they recalled from the deleted records
    file_paths: set[str]
    line_keys: set[str]  # "HASH:PATH" for each line to delete from a file, with the hash from `hash_line`
    store_paths: set[str]  # nested stores, which have pending work of their own


def hash_line(line: bytes) -> str:
    """Return the digest that identifies `line` in `PendingWork.line_keys` without storing its content."""
    return hashlib.sha256(line).hexdigest()


class PendingTable:
    """Reads and writes pending work."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def has_work(self) -> bool:
        """Return whether a forget has not finished."""
        return bool(self._database.query_value("SELECT 1 FROM pending LIMIT 1"))

    def add_work(self, work: PendingWork) -> None:
        """Add `work` to what is already pending."""
        rows = [(ROW_KINDS[field.name], name) for field in fields(work) for name in getattr(work, field.name)]
        self._database.write_rows("INSERT OR IGNORE INTO pending VALUES (?, ?)", rows)

    def get_work(self) -> PendingWork:
        """Return the pending work of all requests."""
        names_by_kind: defaultdict[str, set[str]] = defaultdict(set)
        for kind, name in self._database.query_rows("SELECT kind, name FROM pending"):
            names_by_kind[kind].add(name)
        names_by_kind["path"].update(f"downloads/{name}" for name in names_by_kind["file"])  # as 0.1.0 recorded them
        return PendingWork(**{field_name: names_by_kind[kind] for field_name, kind in ROW_KINDS.items()})

    def clear_targets(self) -> None:
        """Delete all rows except the request ids, so that the forget still counts as unfinished."""
        self._database.write_row("DELETE FROM pending WHERE kind != 'request'")

    def clear_work(self) -> None:
        """Delete all rows."""
        self._database.write_row("DELETE FROM pending")
