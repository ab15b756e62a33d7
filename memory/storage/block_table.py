"""The tables `blocks`, `keys` and `forgotten`: the keyed hashes of what the user has forgotten."""

from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from memonaut.memory.storage.audit import AuditLog
from memonaut.memory.storage.blocklist import Block, BlockKind, Blocklist
from memonaut.memory.storage.database import Database


class BlockRow(NamedTuple):
    """The fields of a `Block`, then the id and the time of the request that added it."""

    digest: str
    kind: BlockKind
    length: int
    tag: int
    request: str
    time: str


class BlockSummary(TypedDict):
    """One forget request, with the number of its blocks of each kind."""

    id: str
    time: str
    episodes: int
    sites: int
    texts: int


class BlockTable:
    """Reads and writes blocks. Append to `audit` with each change, since that invalidates the cached blocklist."""

    def __init__(self, database: Database, audit: AuditLog) -> None:
        self._database = database
        self._audit = audit
        self._cached_generation = 0
        self._cached_blocklist: Blocklist | None = None

    def get_blocklist(self) -> Blocklist:
        """Return the current blocks as a `Blocklist`, which the caller must not change."""
        generation = self._audit.get_generation()
        if self._cached_blocklist is None or self._cached_generation != generation:
            own_key, *imported_keys = self.list_keys()
            blocks = (Block(row.digest, row.kind, row.length, row.tag) for row in self.list_rows())
            self._cached_blocklist = Blocklist(own_key, blocks, imported_keys)
            self._cached_generation = generation
        return self._cached_blocklist

    def list_keys(self) -> list[bytes]:
        """Return the HMAC keys: the store's own, then those of imported blocks."""
        return self._database.query_column("SELECT key FROM keys ORDER BY rowid")

    def insert_keys(self, keys: Iterable[bytes]) -> None:
        """Insert those of `keys` that the store lacks."""
        sql = "INSERT INTO keys SELECT ?1 WHERE ?1 NOT IN (SELECT key FROM keys)"
        self._database.write_rows(sql, [[key] for key in keys])

    def list_rows(self) -> list[BlockRow]:
        """Return all blocks."""
        return [BlockRow(*row) for row in self._database.query_rows("SELECT * FROM blocks")]

    def insert_rows(self, rows: Iterable[BlockRow]) -> None:
        """Insert `rows`. A row whose digest already exists is skipped."""
        self._database.write_rows("INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?, ?, ?)", rows)

    def delete_rows(self, request_id: str | None, digests: Iterable[str]) -> int:
        """Delete the blocks of `request_id` and those with one of `digests`. Return how many were deleted."""
        with self._database.begin_transaction():
            count = self._database.write_row("DELETE FROM blocks WHERE request = ?", [request_id])
            count += self._database.write_rows("DELETE FROM blocks WHERE digest = ?", [[digest] for digest in digests])
        return count

    def summarize_requests(self) -> list[BlockSummary]:
        """Return the requests that still have blocks, oldest first. The blocked values are not stored."""
        sql = """
            SELECT request, time, sum(kind = 'episode'), sum(kind = 'site'), sum(kind = 'text')
            FROM blocks GROUP BY request ORDER BY time
        """
        return [
            BlockSummary(id=request_id, time=time, episodes=episode_count, sites=site_count, texts=text_count)
            for request_id, time, episode_count, site_count, text_count in self._database.query_rows(sql)
        ]

    def list_forgotten_digests(self) -> list[str]:
        """Return the digests of all forgotten episode ids. Lifting a block does not remove one."""
        return self._database.query_column("SELECT digest FROM forgotten")

    def insert_forgotten_digests(self, digests: Iterable[str]) -> None:
        """Record `digests` as those of forgotten episode ids."""
        self._database.write_rows("INSERT OR IGNORE INTO forgotten VALUES (?)", [[digest] for digest in digests])
