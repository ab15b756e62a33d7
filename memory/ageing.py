"""Ageing replaces the screenshots of old, unpinned episodes by thumbnails. It runs only if the user asks for it."""

from datetime import UTC, datetime, timedelta

from tqdm import tqdm

from memonaut.core.errors import StoreError, log
from memonaut.memory.storage.store import Store
from memonaut.memory.storage.thumbnails import age_observation

MAX_EPISODES_PER_RUN = 3  # more than a run adds, so that a backlog shrinks without delaying any run
RUNNING_TIMEOUT = timedelta(days=1)  # after which an episode with the status `running` counts as killed


def enforce_budget(store: Store) -> int:
    """Age up to `MAX_EPISODES_PER_RUN` episodes if the user has set `full_size`. Return how many were aged."""
    if "full_size" not in store.tables.settings.get_configured_values():
        return 0
    return age(store, MAX_EPISODES_PER_RUN)


def age(store: Store, max_count: int | None = None) -> int:
    """Irreversibly shrink the screenshots of all but the newest `full_size` episodes and the pinned ones.

    Return the number of episodes aged, at most `max_count`. A damaged episode is logged and skipped.
    Raises `StoreError` if `store` is read-only.
    """
    tables = store.tables
    tables.database.check_writable()
    retained_count = tables.settings.get_values()["full_size"]
    episode_ids = tables.headers.list_ageable_ids(retained_count, datetime.now(UTC) - RUNNING_TIMEOUT)
    aged_count = 0
    for episode_id in tqdm(episode_ids[:max_count], "Ageing", unit="episode", delay=2, leave=False):
        try:
            tables.steps.age_observations(episode_id, age_observation)
            aged_count += 1
        except StoreError as error:  # one damaged episode must not block the others, or fail the task that just ended
            log.warning("Episode %s was not aged. %s Pin it to stop this message.", episode_id, error)
    return aged_count
