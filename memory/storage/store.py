"""The public interface of an episode store: SQLite in WAL mode, and content-addressed screenshots."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from memonaut.core.settings import get_home_directory
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.blocklist import Blocklist
from memonaut.memory.storage.pending_deletion import complete_pending_deletion
from memonaut.memory.storage.records import OnDamage
from memonaut.memory.storage.tables import Tables


class Store:
    """The episodes in `directory`, by default the home directory. Use an instance in one thread at a time.

    Opening it creates or upgrades the database, and completes an interrupted forget. Any method raises `StoreError`
    if the files can't be read or written. `tables` has the facts, settings, blocks and audit log.
    """

    def __init__(self, directory: str | Path | None = None) -> None:
        self.directory = Path(directory or get_home_directory())
        self.tables = Tables(self.directory, is_home=directory is None)
        try:
            complete_pending_deletion(self.tables)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the database."""
        self.tables.close()

    def save(self, episode: Episode, from_step: int = 0, pinned: bool = False) -> None:
        """Write the header of `episode`, its steps from the index `from_step` on, and its final observation.

        The write is atomic. Blocked content is redacted in the record, and `episode` itself does not change.
        With `pinned`, the episode is also pinned.
        """
        self.tables.save_episode(episode, from_step, pinned)

    def overwrite_episode(self, episode: Episode) -> None:
        """Save `episode`, and erase its earlier text and screenshots from the store's files."""
        earlier_digests = self.tables.steps.list_screenshot_digests(episode.id)
        self.tables.save_episode(episode)
        self.tables.steps.delete_unused_screenshots(earlier_digests)
        self.tables.database.truncate_log()

    def delete_episodes(self, episode_ids: Iterable[str]) -> None:
        """Delete the records and screenshots of `episode_ids`. Unlike forgetting, this leaves derived data."""
        self.tables.delete_episodes(episode_ids)

    def load(self, episode_id: str, pixels: bool = True, on_damage: OnDamage | None = None) -> Episode:
        """Return the episode with `episode_id`. Without `pixels`, its screenshots are empty.

        A damaged part is empty too, and is described to `on_damage`, which by default logs a warning.
        Raises `InputError` for an unknown `episode_id`.
        """
        return self.tables.load_episode(episode_id, pixels, on_damage)

    def get_header(self, episode_id: str) -> Episode:
        """Return the episode with `episode_id`, without its steps. Raises `InputError` if there is none."""
        return self.tables.headers.get_header(episode_id)

    def each_header(self) -> Iterator[Episode]:
        """Yield every episode without its steps, oldest first, in constant memory."""
        return self.tables.headers.iterate_headers()

    def headers(self) -> list[Episode]:
        """Return every episode without its steps, oldest first."""
        return list(self.each_header())

    def count_episodes(self) -> int:
        """Return the number of episodes."""
        return self.tables.headers.count_episodes()

    def has_episode(self, episode_id: str) -> bool:
        """Return whether there is an episode with `episode_id`."""
        return self.tables.headers.has_episode(episode_id)

    def mark(self, episode_id: str, success: bool) -> None:
        """Record a person's verdict `success` on an episode. Raises `InputError` for an unknown `episode_id`."""
        self.tables.headers.set_success(episode_id, success)

    def pin(self, episode_id: str, pinned: bool = True) -> None:
        """Exempt an episode from ageing, or undo that if not `pinned`. Raises `InputError` for an unknown id."""
        self.tables.headers.set_pinned(episode_id, pinned)

    def configure(self, **settings: int) -> None:
        """Set `full_size` (episodes) or `cache_mb`. Raises `InputError` for another name or a value out of range."""
        self.tables.settings.set_values(settings)

    def count_steps(self) -> dict[str, int]:
        """Return the number of steps of each episode, by episode id."""
        return self.tables.steps.count_steps()

    def list_screenshot_digests(self, episode_id: str) -> list[str | None]:
        """Return the screenshot digest of each observation of an episode, or None where it has no screenshot."""
        return self.tables.steps.list_screenshot_digests(episode_id)

    def read_screenshot(self, digest: str) -> bytes:
        """Return the screenshot with this SHA-256 `digest`, or no bytes if it is missing or damaged."""
        return self.tables.steps.read_screenshot(digest)

    def get_models(self) -> dict[str, str]:
        """Return the names of the models that the store was last migrated to, by role."""
        return self.tables.settings.get_models()

    def get_blocklist(self) -> Blocklist:
        """Return the blocks that `save` applies."""
        return self.tables.blocks.get_blocklist()
