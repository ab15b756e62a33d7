"""The episodes that a viewer shows: those of one store, or of an evaluation's arms."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.core.settings import get_home_directory
from memonaut.envs.security.urls import get_site
from memonaut.eval.diagnosis.reference import select_reference
from memonaut.eval.diagnosis.summary import SUCCESSFUL_OUTCOMES, Diagnosis, create_diagnosis, describe_outcome
from memonaut.eval.results.metrics import Result
from memonaut.eval.results.run_directory import CONFIG_NAME, RESULTS_NAME, list_arm_directories, read_results
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.store import Store

CACHED_EPISODE_COUNT = 24
MIN_ID_PREFIX_LENGTH = 4
MAX_LISTED_MATCHES = 5  # in the error for an ambiguous name


@dataclass(frozen=True)
class StoredEpisode:
    """An episode without its screenshots, their hashes by step, and the arm whose store has it."""

    episode: Episode
    screenshot_hashes: list[str | None]
    arm: str


@dataclass(frozen=True)
class EpisodeRow:
    """An episode in the viewer's list. `run` is its arm, or else its memory mode."""

    id: str
    task: str
    task_id: str | None
    site: str
    answer: str | None
    started: str
    step_count: int
    run: str
    outcome: str


@dataclass(frozen=True)
class _ArmIndex:
    headers: list[Episode]
    results: dict[str | None, Result]  # by episode id


class EpisodeRepository:
    """Reads the episodes of `stores`, which are by arm. Threads can share an instance."""

    def __init__(self, stores: Mapping[str, Store]) -> None:
        self.stores = stores
        self._lock = threading.RLock()
        self._load_cached = lru_cache(CACHED_EPISODE_COUNT)(self._load_episode)
        self._index_cached = lru_cache(len(stores))(self._read_index)

    def _load_episode(self, episode_id: str, arm: str, cache_key: object) -> StoredEpisode:
        store = self.stores[arm]
        return StoredEpisode(store.load(episode_id, pixels=False), store.list_screenshot_digests(episode_id), arm)

    def _read_index(self, arm: str, cache_key: object) -> _ArmIndex:
        store = self.stores[arm]
        return _ArmIndex(store.headers(), {result.episode: result for result in read_results(store.directory).values()})

    def _get_index(self, arm: str) -> _ArmIndex:
        results_path = self.stores[arm].directory / RESULTS_NAME
        modified_time = results_path.stat().st_mtime_ns if results_path.exists() else None
        with self._lock:
            return self._index_cached(arm, (self.stores[arm].tables.database.get_revision(), modified_time))

    def _list_headers(self) -> list[tuple[Episode, str]]:
        """Return each episode's header and outcome, oldest first."""
        entries = []
        for index in map(self._get_index, self.stores):
            entries += [(header, describe_outcome(header, index.results.get(header.id))) for header in index.headers]
        return sorted(entries, key=lambda entry: entry[0].started)

    def get_episode(self, episode_id: str) -> StoredEpisode | None:
        """Return the episode with `episode_id`, or None if no store has it."""
        with self._lock:
            for arm, store in self.stores.items():
                if store.has_episode(episode_id):
                    return self._load_cached(episode_id, arm, store.tables.database.get_revision())
        return None

    def find_episode(self, name: str) -> StoredEpisode:
        """Return the episode that `name` identifies: its id, a prefix of its id, its task's id, or `last`.

        Raises `InputError` if `name` matches no episode, or several.
        """
        if stored := self.get_episode(name):
            return stored
        headers = [header for header, _ in self._list_headers()]
        if name == "last":
            headers = headers[-1:]
        else:
            is_prefix = len(name) >= MIN_ID_PREFIX_LENGTH
            headers = [h for h in headers if h.task_id == name or (is_prefix and h.id.startswith(name))]
        if len(headers) > 1:
            matching_ids = ", ".join(header.id for header in headers[:MAX_LISTED_MATCHES])
            raise InputError(f"{name!r} fits several episodes: {matching_ids}. Name one.")
        if headers and (stored := self.get_episode(headers[0].id)):
            return stored
        directories = ", ".join(str(store.directory) for store in self.stores.values())
        raise InputError(f"There is no episode {name!r} in {directories}. `memonaut replay` lists them.")

    def diagnose_episode(self, stored: StoredEpisode) -> Diagnosis:
        """Return the diagnosis of `stored`, with its evaluation's verdict and the best verified run of any arm."""
        episode = stored.episode
        result = self._get_index(stored.arm).results.get(episode.id)
        if episode.status == "running" or describe_outcome(episode, result) in SUCCESSFUL_OUTCOMES:
            return create_diagnosis(episode, result)
        verified_headers = [header for header, outcome in self._list_headers() if outcome in SUCCESSFUL_OUTCOMES]
        reference = select_reference(
            episode, verified_headers, lambda episode_id: self.find_episode(episode_id).episode
        )
        return create_diagnosis(episode, result, reference)

    def read_screenshot(self, screenshot_hash: str | None) -> bytes:
        """Return the JPEG with `screenshot_hash`, or no bytes if no store has it."""
        return next(filter(None, (store.read_screenshot(screenshot_hash or "") for store in self.stores.values())), b"")

    def list_episodes(self) -> list[EpisodeRow]:
        """Return a row for each episode, newest first."""
        rows = []
        for arm, store in self.stores.items():
            index = self._get_index(arm)
            with self._lock:
                step_counts = store.count_steps()
            for header in index.headers:
                outcome = describe_outcome(header, index.results.get(header.id))
                rows.append(create_episode_row(header, step_counts.get(header.id, 0), arm, outcome))
        return sorted(rows, key=lambda row: row.started, reverse=True)


def create_episode_row(episode: Episode, step_count: int, arm: str, outcome: str) -> EpisodeRow:
    """Return the list's row for `episode`, which may be a header without steps."""
    return EpisodeRow(
        id=episode.id,
        task=episode.task,
        task_id=episode.task_id,
        site=get_site(episode.url),
        answer=episode.answer,
        started=episode.started,
        step_count=step_count,
        run=arm or episode.memory,
        outcome=outcome,
    )


@contextmanager
def open_repository(directory: str | Path | None = None) -> Iterator[EpisodeRepository]:
    """Yield the episodes of `directory`: a store or an evaluation's output, by default the home directory.

    Raises `InputError` if a given `directory` holds no episodes.
    """
    path = Path(directory) if directory else get_home_directory()
    arm_directories = list_arm_directories(path) if (path / CONFIG_NAME).is_file() else {"": path}
    if directory and not all((each / "episodes.db").is_file() for each in arm_directories.values()):
        raise InputError(f"{directory} holds no episodes. Give a home folder, or the --out of a live `memonaut eval`.")
    with ExitStack() as stack:
        yield EpisodeRepository({arm: stack.enter_context(Store(each)) for arm, each in arm_directories.items()})
