"""The index of episodes in bank.db, which the episodic bank uses: sites, task words and embeddings."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memonaut.envs.security.urls import get_site
from memonaut.memory.retrieval.bm25 import build_match_query, split_terms
from memonaut.memory.storage.index_db import IS_INDEXABLE_SQL, IndexDatabase


class IndexEntry(NamedTuple):
    """An indexed episode. Entries sort oldest first."""

    started: str
    number: int  # the primary key in `entries`, which increases in indexing order
    episode_id: str
    task: str
    task_id: str | None


def _format_placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" for _ in values)


class EpisodeIndex:
    """The tables `entries`, `tasks` and `embeddings` of `index`."""

    def __init__(self, index: IndexDatabase) -> None:
        self._index = index

    def add_new_episodes(self, after_row_id: int) -> int:
        """Index the finished episodes that have steps, among the rows of `episodes` after `after_row_id`.

        Return the row id of the episode that was indexed last, to be passed to the next call.
        """
        new_episodes_sql = """
            SELECT id, url, task FROM store.episodes
            WHERE rowid > ? AND status != 'running' AND id NOT IN (SELECT episode FROM entries)
            AND EXISTS (SELECT 1 FROM store.steps WHERE episode = id AND step IS NOT NULL) ORDER BY rowid
        """
        insert_sql = f"INSERT OR IGNORE INTO entries SELECT NULL, ?1, ?2 WHERE {IS_INDEXABLE_SQL}"
        rows = self._index.query_rows(new_episodes_sql, [after_row_id])
        with self._index.begin_transaction() as db:
            for episode_id, url, task in rows:
                cursor = db.execute(insert_sql, [episode_id, get_site(url)])
                if cursor.rowcount:  # 0 if another process has indexed it
                    words = " ".join(split_terms(task))
                    db.execute("INSERT INTO tasks (rowid, task) VALUES (?, ?)", [cursor.lastrowid, words])
        last_rows = self._index.query_rows(
            "SELECT episodes.rowid FROM entries CROSS JOIN store.episodes ON id = episode ORDER BY number DESC LIMIT 1"
        )
        return last_rows[0][0] if last_rows else 0

    def get_entry(self, number: int) -> IndexEntry | None:
        """Return the entry with `number`, or None if it or its episode has been deleted."""
        sql = """
            SELECT started, number, id, task, task_id FROM entries JOIN store.episodes ON id = episode WHERE number = ?
        """
        rows = self._index.query_rows(sql, [number])
        return IndexEntry(*rows[0]) if rows else None

    def list_numbers(self) -> list[int]:
        """Return the numbers of all entries whose episodes exist."""
        rows = self._index.query_rows("SELECT number FROM entries JOIN store.episodes ON id = episode")
        return [number for (number,) in rows]

    def list_site_entries(self, sites: Sequence[str], after_number: int) -> list[tuple[int, int]]:
        """Return (number, 1 if verified else 0) for each entry of `sites` after `after_number`, in order."""
        sql = f"""
            SELECT number, success IS TRUE FROM entries CROSS JOIN store.episodes ON id = episode
            WHERE site IN ({_format_placeholders(sites)}) AND number > ? ORDER BY number
        """
        return self._index.query_rows(sql, [*sites, after_number])

    def count_tasks(self, term: str, max_count: int) -> int:
        """Return the number of tasks that contain `term`, counting no further than `max_count`."""
        sql = "SELECT count(*) FROM (SELECT 1 FROM tasks WHERE tasks MATCH ? LIMIT ?)"
        return self._index.query_rows(sql, [build_match_query([term]), max_count])[0][0]

    def score_tasks(self, terms: Sequence[str]) -> list[tuple[int, float]]:
        """Return (number, BM25 score) for each entry whose task contains one of `terms`."""
        return self._index.query_rows("SELECT rowid, -rank FROM tasks WHERE tasks MATCH ?", [build_match_query(terms)])

    def read_embeddings(self, model_name: str, numbers: Sequence[int]) -> dict[int, bytes]:
        """Return the vectors that the model `model_name` made for the entries with `numbers`, by number."""
        sql = f"SELECT number, vector FROM embeddings WHERE number IN ({_format_placeholders(numbers)}) AND model = ?"
        return dict(self._index.query_rows(sql, [*numbers, model_name]))

    def write_embeddings(self, model_name: str, vectors: Mapping[int, bytes]) -> None:
        """Store `vectors`, by entry number, under `model_name`. Deleted entries are skipped."""
        sql = "INSERT OR REPLACE INTO embeddings SELECT number, ?2, ?3 FROM entries WHERE number = ?1"
        with self._index.begin_transaction() as db:
            db.executemany(sql, [(number, model_name, vector) for number, vector in vectors.items()])

    def delete_other_embeddings(self, model_name: str) -> None:
        """Delete the vectors of every model except `model_name`."""
        with self._index.begin_transaction() as db:
            db.execute("DELETE FROM embeddings WHERE model != ?", [model_name])

    def delete_episode(self, episode_id: str) -> None:
        """Delete the entry, task words and vectors of the episode with `episode_id`."""
        number_sql = "SELECT number FROM entries WHERE episode = ?"
        with self._index.begin_transaction() as db:
            for table, key in (("tasks", "rowid"), ("embeddings", "number"), ("entries", "number")):
                db.execute(f"DELETE FROM {table} WHERE {key} = ({number_sql})", [episode_id])
