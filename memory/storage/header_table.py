"""The tables `episodes` and `pins`. A header is an episode without its steps and final observation."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from datetime import datetime

from memonaut.core.errors import InputError
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.database import Database
from memonaut.memory.storage.records import OnDamage, decode_header

PAGE_ROW_COUNT = 1000
COLUMNS = [column.name for column in fields(Episode) if column.name not in ("steps", "final", "output")]
UPSERT_SQL = f"""
    INSERT INTO episodes ({", ".join(COLUMNS)}) VALUES ({", ".join("?" for _ in COLUMNS)})
    ON CONFLICT (id) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in COLUMNS)}
"""


class HeaderTable:
    """Reads and writes episode headers and pins. A damaged header is described to `on_damage`."""

    def __init__(self, database: Database, on_damage: OnDamage) -> None:
        self._database = database
        self._on_damage = on_damage

    def write_header(self, episode: Episode) -> None:
        """Insert the header of `episode`, or update the one with its id."""
        self._database.write_row(UPSERT_SQL, [getattr(episode, column) for column in COLUMNS])

    def get_header(self, episode_id: str, on_damage: OnDamage | None = None) -> Episode:
        """Return the header with `episode_id`. Raises `InputError` if there is none."""
        rows = self._database.query_rows("SELECT * FROM episodes WHERE id = ?", [episode_id])
        if not rows:
            raise InputError(f"There is no episode {episode_id!r} in {self._database.directory}.")
        return decode_header(rows[0], on_damage or self._on_damage)

    def iterate_headers(self) -> Iterator[Episode]:
        """Yield every header, oldest first. No read transaction stays open between pages of rows."""
        sql = "SELECT rowid AS row_id, * FROM episodes WHERE (started, rowid) > (?, ?) ORDER BY started, rowid LIMIT ?"
        last_key: tuple[str, int] = ("", 0)
        while rows := self._database.query_rows(sql, [*last_key, PAGE_ROW_COUNT]):
            yield from (decode_header(row, self._on_damage) for row in rows)
            last_key = (rows[-1]["started"], rows[-1]["row_id"])

    def list_verified_headers(self, excluded_task_id: str | None = None) -> list[Episode]:
        """Return the headers of the verified episodes, oldest first, except those with `excluded_task_id`."""
        sql = "SELECT * FROM episodes WHERE success AND (task_id = ?) IS NOT TRUE ORDER BY started"
        return [decode_header(row, self._on_damage) for row in self._database.query_rows(sql, [excluded_task_id])]

    def list_ageable_ids(self, retained_count: int, abandoned_before: datetime) -> list[str]:
        """Return the ids of the unpinned episodes that have a step which has not aged, newest first.

        The newest `retained_count` episodes are excluded, and so are running ones that started after
        `abandoned_before`.
        """
        sql = """
            SELECT id FROM episodes
            WHERE id IN (SELECT episode FROM steps WHERE typeof(observation) = 'text') AND id NOT IN pins
            AND id NOT IN (SELECT id FROM episodes ORDER BY started DESC, rowid DESC LIMIT ?)
            AND (status != 'running' OR started < ?) ORDER BY started DESC
        """
        return self._database.query_column(sql, [retained_count, abandoned_before.isoformat()])

    def count_episodes(self) -> int:
        """Return the number of episodes."""
        return self._database.query_value("SELECT count(*) FROM episodes")

    def has_episode(self, episode_id: str) -> bool:
        """Return whether there is an episode with `episode_id`."""
        return bool(self._database.query_value("SELECT 1 FROM episodes WHERE id = ?", [episode_id]))

    def delete_episodes(self, episode_ids: Iterable[str]) -> None:
        """Delete the headers with `episode_ids`. Their steps and pins are deleted by cascade."""
        self._database.write_rows("DELETE FROM episodes WHERE id = ?", [[episode_id] for episode_id in episode_ids])

    def set_success(self, episode_id: str, success: bool) -> None:
        """Set the verdict of an episode. Raises `InputError` for an unknown `episode_id`."""
        with self._database.begin_transaction():
            self.get_header(episode_id)
            self._database.write_row("UPDATE episodes SET success = ? WHERE id = ?", [success, episode_id])

    def set_pinned(self, episode_id: str, pinned: bool) -> None:
        """Pin or unpin an episode. Raises `InputError` for an unknown `episode_id`."""
        sql = "INSERT OR IGNORE INTO pins VALUES (?)" if pinned else "DELETE FROM pins WHERE episode = ?"
        with self._database.begin_transaction():
            self.get_header(episode_id)
            self._database.write_row(sql, [episode_id])

    def get_pinned_ids(self) -> set[str]:
        """Return the ids of the pinned episodes."""
        return set(self._database.query_column("SELECT episode FROM pins"))
