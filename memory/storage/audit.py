"""A hash-chained log of forgets, lifted blocks, imports and migrations. It holds counts and keyed hashes only."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from memonaut.core.files import write_atomically
from memonaut.memory.storage.database import Database

HEAD_NAME = "audit.head"  # the last hash, stored outside the database so that a truncated log is detected
GENERATION_SQL = "SELECT coalesce(max(number), 0) FROM audit"
AuditEntry = dict[str, Any]  # `time`, `event`, `hash`, and details that depend on the event


def _compute_hash(previous_hash: str, entry_json: str) -> str:
    return hashlib.sha256(f"{previous_hash}{entry_json}".encode()).hexdigest()


class AuditLog:
    """The table `audit` and its head file."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._head_path = database.directory / HEAD_NAME

    def _get_last_hash(self) -> str:
        return self._database.query_value("SELECT hash FROM audit ORDER BY number DESC LIMIT 1") or ""

    def get_generation(self) -> int:
        """Return the number of the last entry. A change invalidates whatever was cached from the store."""
        return self._database.query_value(GENERATION_SQL)

    def append_entry(self, event: str, **details: object) -> None:
        """Append `event` with its JSON `details`. Call it inside the transaction that makes the change."""
        entry_json = json.dumps({"time": datetime.now(UTC).isoformat(timespec="seconds"), "event": event, **details})
        with self._database.begin_transaction():
            entry_hash = _compute_hash(self._get_last_hash(), entry_json)
            self._database.write_row("INSERT INTO audit VALUES (NULL, ?, ?)", [entry_json, entry_hash])

    def write_head(self) -> None:
        """Write the last hash to the head file. Call it after the entry's transaction has committed."""
        with self._database.begin_transaction():
            write_atomically(self._head_path, self._get_last_hash().encode(), mode=0o600)

    def list_entries(self) -> list[AuditEntry]:
        """Return all entries, oldest first, each with its `hash`."""
        rows = self._database.query_rows("SELECT entry, hash FROM audit ORDER BY number")
        return [json.loads(row["entry"]) | {"hash": row["hash"]} for row in rows]

    def get_request_ids(self) -> set[str]:
        """Return the id of every forget request that the log mentions, including lifted and imported ones."""
        request_ids: set[str] = set()
        for entry in self.list_entries():
            request_ids.update(entry.get("requests", ()))
            if entry.get("request"):
                request_ids.add(entry["request"])
        return request_ids

    def find_chain_error(self) -> str | None:
        """Return a sentence that says where the log was altered or truncated, or None if it is intact."""
        with self._database.translate_errors():
            head_hash = self._head_path.read_text() if self._head_path.exists() else ""
        contains_head = not head_hash
        previous_hash = ""
        for number, entry_json, entry_hash in self._database.query_rows("SELECT * FROM audit ORDER BY number"):
            if entry_hash != _compute_hash(previous_hash, entry_json):
                return f"The audit log was altered at entry {number}."
            contains_head |= entry_hash == head_hash
            previous_hash = entry_hash
        return None if contains_head else "Entries are missing from the end of the audit log."
