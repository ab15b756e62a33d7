"""The fixed set of stored episodes that an evaluation's tasks may recall."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from memonaut.agent.lifecycle import Search
from memonaut.core.errors import InputError
from memonaut.core.settings import get_home_directory
from memonaut.memory.episodes import Episode
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.storage import external_copies
from memonaut.memory.storage.store import Store

Verdicts = Mapping[str, bool | None]  # by episode id


def create_restricted_search(bank: Bank, verdicts: Verdicts) -> Search:
    """Return a search of `bank` that finds only the episodes in `verdicts`, each with its verdict from there.

    It never finds an episode with the searching episode's task id or instruction.
    """

    def search_episodes(episode: Episode, screenshot: bytes) -> list[Episode]:
        task_words = episode.task.casefold().split()

        def is_admitted(episode_id: str, task: str) -> bool:
            return episode_id in verdicts and task.casefold().split() != task_words

        matches = bank.search_episodes(episode, screenshot, episode_filter=is_admitted)
        return [replace(match, success=verdicts[match.id]) for match in matches]

    return search_episodes


@dataclass
class BankSnapshot:
    """The ids and verdicts of a store's episodes at a run's first start. The store is not copied into the results."""

    directory: Path
    verdicts: Verdicts

    @contextmanager
    def open_search(self) -> Iterator[Search]:
        """Open the store, and yield a search over the snapshot's episodes."""
        with _open_existing_store(self.directory) as store, Bank(store) as bank:
            yield create_restricted_search(bank, self.verdicts)


def create_bank_snapshot(bank: str | Path, saved_verdicts: Verdicts | None, output_directory: Path) -> BankSnapshot:
    """Return a snapshot of the store `bank`, a directory or "home", and register `output_directory` with that store.

    A resumed run passes its `saved_verdicts`. Raises `InputError` if `bank` is not a store.
    """
    directory = (get_home_directory() if bank == "home" else Path(bank)).resolve()
    with _open_existing_store(directory) as store:
        verdicts = {header.id: header.success for header in store.headers() if header.status != "running"}
        external_copies.record_copy(store, "run", output_directory)
    return BankSnapshot(directory, verdicts if saved_verdicts is None else saved_verdicts)


def _open_existing_store(directory: Path) -> Store:
    if not (directory / "episodes.db").is_file():
        raise InputError(f"--bank {directory} has no episodes. Fill it with `memonaut memory import --to DIR`.")
    return Store(directory)
