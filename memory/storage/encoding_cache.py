"""The size-limited cache of encoded evidence in bank.db."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import safetensors.numpy
from numpy.typing import NDArray

from memonaut.memory.storage.index_db import IS_INDEXABLE_SQL, IndexDatabase
from memonaut.memory.storage.settings_table import SettingsTable

Arrays = dict[str, NDArray[Any]]
PASSAGES_PART = "passages"  # optical recall's encodings, which do not depend on the policy
HEADROOM_FRACTION = 0.02  # of the size limit. It is left free, so that eviction need not run at every insert
LAST_USED_RESOLUTION_SECONDS = 3600  # updating the time of use rewrites the whole row
BYTES_PER_MEGABYTE = 10**6


class ArrayCache(Protocol):
    """A cache of the arrays that an encoder computes from an episode."""

    def get_or_compute(self, episode_id: str, part: str, fingerprint: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the cached arrays for this key. On a cache miss, call `compute` and store its result."""
        ...


class EncodingCache:
    """An `ArrayCache` for a store's finished episodes. Past `cache_mb`, it evicts the least recently used entries."""

    def __init__(self, index: IndexDatabase, settings: SettingsTable) -> None:
        self._index = index
        self._settings = settings
        self._bytes_since_eviction = math.inf

    def _get_max_bytes(self) -> int:
        return self._settings.get_values()["cache_mb"] * BYTES_PER_MEGABYTE

    def get_or_compute(self, episode_id: str, part: str, fingerprint: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the cached arrays for this key. On a cache miss, call `compute` and store its result.

        `part` names what was encoded, and `fingerprint` identifies the encoder. A damaged entry is a cache miss.
        """
        key = (episode_id, part, fingerprint)
        arrays = self._index.run_with_repair(lambda: self._read_entry(key))
        if arrays is None:
            arrays = compute()
            content = safetensors.numpy.save(arrays)
            self._index.run_with_repair(lambda: self._write_entry(key, content))
        return arrays

    def _read_entry(self, key: tuple[str, str, str]) -> Arrays | None:
        sql = "SELECT rowid, used, arrays FROM encodings WHERE episode = ? AND part = ? AND fingerprint = ?"
        for row_id, last_used, content in self._index.query_rows(sql, key):
            now = time.time()
            if now - last_used > LAST_USED_RESOLUTION_SECONDS:
                with self._index.begin_transaction() as db:
                    db.execute("UPDATE encodings SET used = ? WHERE rowid = ?", [now, row_id])
            with suppress(safetensors.SafetensorError):
                return safetensors.numpy.load(content)
        return None

    def _write_entry(self, key: tuple[str, str, str], content: bytes) -> None:
        sql = f"INSERT OR REPLACE INTO encodings SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE {IS_INDEXABLE_SQL}"
        with self._index.begin_transaction() as db:
            if db.execute(sql, [*key, time.time(), len(content), content]).rowcount:
                self._bytes_since_eviction += len(content)
        if self._bytes_since_eviction > self._get_max_bytes() * HEADROOM_FRACTION:
            self.evict_entries()

    def evict_entries(self) -> None:
        """Delete the least recently used entries until the rest fit in `cache_mb`, less the headroom."""
        totals = "SELECT rowid, sum(size) OVER (ORDER BY used DESC, rowid DESC) AS total FROM encodings"
        sql = f"DELETE FROM encodings WHERE rowid IN (SELECT rowid FROM ({totals}) WHERE total > ?)"
        with self._index.begin_transaction() as db:
            db.execute(sql, [self._get_max_bytes() * (1 - HEADROOM_FRACTION)])
        self._bytes_since_eviction = 0

    def delete_episode(self, episode_id: str) -> None:
        """Delete all entries of the episode with `episode_id`."""
        with self._index.begin_transaction() as db:
            db.execute("DELETE FROM encodings WHERE episode = ?", [episode_id])

    def delete_other_policies(self, policy_fingerprint: str) -> None:
        """Delete the entries that a policy other than the one with `policy_fingerprint` encoded."""
        sql = "DELETE FROM encodings WHERE part != ?1 AND substr(fingerprint, 1, length(?2)) != ?2"
        with self._index.begin_transaction() as db:
            db.execute(sql, [PASSAGES_PART, f"{policy_fingerprint}/"])
