"""The table `steps`, and the screenshot files that its rows refer to."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.storage.database import Database
from memonaut.memory.storage.images import ImageDirectory
from memonaut.memory.storage.records import OBSERVATION_ADAPTER, STEP_ADAPTER, OnDamage, decode_observation, decode_step

COMPRESSION_LEVEL = 9


class StepTable:
    """Reads and writes steps. The row after an episode's last step holds only its final observation."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._images = ImageDirectory(database.directory / "images")

    def write_steps(self, episode_id: str, first_index: int, steps: Sequence[Step]) -> None:
        """Insert or replace `steps` in an episode, starting at `first_index`."""
        for index, step in enumerate(steps, first_index):
            step_json = STEP_ADAPTER.dump_json(step, exclude={"observation"}).decode()
            self._write_row(episode_id, index, step.observation, step_json)

    def write_final_observation(self, episode_id: str, step_count: int, observation: Observation) -> None:
        """Insert or replace the observation that follows an episode's `step_count` steps."""
        self._write_row(episode_id, step_count, observation, None)

    def _write_row(
        self, episode_id: str, index: int, observation: Observation, step_json: str | None, is_aged: bool = False
    ) -> None:
        content = OBSERVATION_ADAPTER.dump_json(observation, exclude={"screenshot"})
        cell = zlib.compress(content, COMPRESSION_LEVEL) if is_aged or observation.full_size else content.decode()
        with self._database.begin_transaction():  # so that no other process deletes the new file as unused
            digest = self._images.write_image(observation.screenshot)
            row = (episode_id, index, cell, digest, step_json)
            self._database.write_row("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?)", row)

    def load_steps(self, header: Episode, pixels: bool, on_damage: OnDamage) -> Episode:
        """Return `header` with its steps and final observation. Without `pixels`, no screenshot is read."""
        episode = replace(header, steps=[])
        for row in self._database.query_rows("SELECT * FROM steps WHERE episode = ? ORDER BY number", [header.id]):
            observation = self._read_observation(row, pixels, on_damage)
            if row["step"] is None:
                episode.final = observation
            else:
                episode.steps.append(decode_step(row, observation, on_damage))
        return episode

    def _read_observation(self, row: sqlite3.Row, pixels: bool, on_damage: OnDamage) -> Observation:
        observation = decode_observation(row, on_damage)
        if not (pixels and row["screenshot"]):
            return observation
        screenshot = self.read_screenshot(str(row["screenshot"]))
        if not screenshot:
            on_damage(f"The screenshot of step {row['number']} of episode {row['episode']} is missing or damaged.")
        return replace(observation, screenshot=screenshot)

    def age_observations(self, episode_id: str, transform: Callable[[Observation], Observation]) -> None:
        """Replace each observation of an episode by the result of `transform`, compressed.

        Pinned episodes, damaged rows and rows that have already aged are skipped.
        """
        sql = "SELECT * FROM steps WHERE episode = ? AND typeof(observation) = 'text' AND episode NOT IN pins"
        with self._database.begin_transaction():
            rows = self._database.query_rows(sql, [episode_id])
            for row in rows:
                damage: list[str] = []
                observation = self._read_observation(row, pixels=True, on_damage=damage.append)
                if not damage and not isinstance(row["step"], bytes):
                    self._write_row(episode_id, row["number"], transform(observation), row["step"], is_aged=True)
        self.delete_unused_screenshots(row["screenshot"] for row in rows)

    def count_steps(self) -> dict[str, int]:
        """Return the number of steps of each episode, by episode id."""
        last_row = "SELECT number + (step IS NOT NULL) FROM steps WHERE episode = id ORDER BY number DESC LIMIT 1"
        rows = self._database.query_rows(f"SELECT id, coalesce(({last_row}), 0) FROM episodes")
        return {row[0]: row[1] for row in rows}

    def list_nonempty_episode_ids(self) -> list[str]:
        """Return the ids of the episodes that have at least one step."""
        return self._database.query_column("SELECT episode FROM steps WHERE number = 0 AND step IS NOT NULL")

    def list_incomplete_episode_ids(self) -> list[str]:
        """Return the ids of the episodes that lack a step before their last row."""
        sql = """
            SELECT episode FROM steps GROUP BY episode
            HAVING count(*) != max(number) + 1 OR min(iif(step IS NULL, number, NULL)) < max(number)
        """
        return self._database.query_column(sql)

    def read_raw_text(self, episode_id: str) -> str:
        """Return an episode's rows as text, without decoding them, so that damaged rows can be searched."""
        sql = "SELECT CAST(observation AS TEXT), CAST(step AS TEXT) FROM steps WHERE episode = ?"
        return "\n".join(cell for row in self._database.query_rows(sql, [episode_id]) for cell in row if cell)

    def iterate_step_json(self) -> Iterator[tuple[str, str]]:
        """Yield the episode id and the undecoded JSON of every step, without its observation."""
        sql = "SELECT episode, CAST(step AS TEXT) FROM steps WHERE step IS NOT NULL"
        return ((row[0], row[1]) for row in self._database.stream_rows(sql))

    def list_screenshot_digests(self, episode_id: str) -> list[str | None]:
        """Return the screenshot digest of each row of an episode, or None for a row without a screenshot."""
        sql = "SELECT screenshot FROM steps WHERE episode = ? ORDER BY number"
        return self._database.query_column(sql, [episode_id])

    def read_screenshot(self, digest: str) -> bytes:
        """Return the JPEG with this SHA-256 `digest`, or no bytes if it is missing or damaged."""
        with self._database.translate_errors():
            return self._images.read_image(digest)

    def read_first_screenshot(self, episode_id: str) -> bytes:
        """Return the screenshot of an episode's first step, or no bytes if it has none."""
        sql = "SELECT screenshot FROM steps WHERE episode = ? AND number = 0"
        with self._database.begin_snapshot():
            return self._images.read_image(self._database.query_value(sql, [episode_id]))

    def delete_unused_screenshots(self, digests: Iterable[str | None]) -> None:
        """Delete the files of those `digests` that no step refers to."""
        with self._database.begin_transaction():
            for digest in set(filter(None, digests)):
                if not self._database.query_value("SELECT 1 FROM steps WHERE screenshot = ?", [digest]):
                    self._images.delete_image(digest)

    def sweep_screenshots(self) -> None:
        """Delete every file in the image directory that no step refers to. A killed process can leave such files."""
        sql = "SELECT DISTINCT screenshot FROM steps WHERE screenshot BETWEEN ?1 AND ?1 || 'g'"
        with self._database.begin_transaction():
            self._images.delete_unused_files(lambda prefix: self._database.query_column(sql, [prefix]))
