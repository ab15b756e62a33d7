"""All tables of one episodes.db, and the operations on whole episodes that span several of them."""

from collections.abc import Iterable
from pathlib import Path

from memonaut.core.errors import log
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.audit import AuditLog
from memonaut.memory.storage.block_table import BlockTable
from memonaut.memory.storage.copy_table import CopyTable
from memonaut.memory.storage.database import Database
from memonaut.memory.storage.header_table import HeaderTable
from memonaut.memory.storage.pending_table import PendingTable
from memonaut.memory.storage.records import OnDamage
from memonaut.memory.storage.settings_table import SettingsTable
from memonaut.memory.storage.stated_table import StatedTable
from memonaut.memory.storage.step_table import StepTable


class Tables:
    """Opens the database in `directory`. Unlike `Store`, it does not complete an interrupted forget."""

    def __init__(self, directory: Path, is_home: bool = False) -> None:
        self._reported_damage: set[str] = set()
        self.directory = directory
        self.database = Database(directory, is_home)
        self.headers = HeaderTable(self.database, self._warn_damaged)
        self.steps = StepTable(self.database)
        self.stated = StatedTable(self.database)
        self.settings = SettingsTable(self.database)
        self.audit = AuditLog(self.database)
        self.blocks = BlockTable(self.database, self.audit)
        self.pending = PendingTable(self.database)
        self.copies = CopyTable(self.database)

    def close(self) -> None:
        """Close the database."""
        self.database.close()

    def _warn_damaged(self, description: str) -> None:
        if description not in self._reported_damage:
            self._reported_damage.add(description)
            log.warning("%s It is left out. `memonaut memory forget` deletes its episode.", description)

    def save_episode(self, episode: Episode, from_step: int = 0, pinned: bool = False) -> None:
        """Write `episode` from the step index `from_step` on, atomically and with the blocklist applied."""
        with self.database.begin_transaction():
            header = episode
            steps = episode.steps[from_step:]
            final = episode.final
            if blocklist := self.blocks.get_blocklist():
                if blocklist.has_episode(episode.id):
                    return
                header = blocklist.redact_header(episode)
                steps = blocklist.redact_steps(episode, from_step)
                final = final and blocklist.redact_observation(final)
            self.headers.write_header(header)
            if pinned:
                self.headers.set_pinned(episode.id, True)
            self.steps.write_steps(episode.id, from_step, steps)
            if final:
                self.steps.write_final_observation(episode.id, len(episode.steps), final)

    def load_episode(self, episode_id: str, pixels: bool = True, on_damage: OnDamage | None = None) -> Episode:
        """Return the episode with `episode_id`. `Store.load` describes the parameters and errors."""
        on_damage = on_damage or self._warn_damaged
        with self.database.begin_snapshot():  # so that no other process ages and deletes a screenshot meanwhile
            header = self.headers.get_header(episode_id, on_damage)
            return self.steps.load_steps(header, pixels, on_damage)

    def delete_episodes(self, episode_ids: Iterable[str]) -> None:
        """Delete the rows of the episodes with `episode_ids`, and the screenshots that only they used."""
        with self.database.begin_transaction():
            episode_ids = list(episode_ids)
            digests = [digest for key in episode_ids for digest in self.steps.list_screenshot_digests(key)]
            self.headers.delete_episodes(episode_ids)
        self.steps.delete_unused_screenshots(digests)
