"""Verifies a store: its databases, each episode and screenshot, and the audit log."""

from collections.abc import Iterator

from tqdm import tqdm

from memonaut.core.errors import InputError, StoreError
from memonaut.memory.storage.index_db import IndexDatabase
from memonaut.memory.storage.store import Store
from memonaut.memory.storage.tables import Tables


def find_problems(store: Store) -> Iterator[str]:
    """Yield a sentence for each problem in `store`. A damaged bank.db is deleted for rebuilding, and not reported."""
    IndexDatabase(store.tables.database).repair_file()
    yield from _find_database_problems(store.tables)
    blocklist = store.get_blocklist()
    for header in tqdm(store.each_header(), "Episodes", store.count_episodes(), delay=2, leave=False):
        damage: list[str] = []
        try:
            store.load(header.id, on_damage=damage.append)
        except StoreError:
            damage.append(f"Episode {header.id} can't be read.")
        except InputError:  # another process has just deleted it
            continue
        yield from damage
        if blocklist.has_episode(header.id):
            yield f"Episode {header.id} was forgotten, but is in the store again."


def _find_database_problems(tables: Tables) -> Iterator[str]:
    for message in tables.database.list_integrity_errors():
        yield f"episodes.db: {message}"
    for table_name in tables.database.list_orphan_tables():
        yield f"A row of {table_name} has no episode."
    for episode_id in tables.steps.list_incomplete_episode_ids():
        yield f"Episode {episode_id} lacks a step."
    if chain_error := tables.audit.find_chain_error():
        yield chain_error
    if tables.pending.has_work():
        yield "A forget has not finished."
