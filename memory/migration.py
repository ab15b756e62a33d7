"""Rebuilds the derived data from the raw episodes, for another sentence encoder or policy.

The new data is stored beside the old under its model's name, so an interrupted migration resumes, and searches use
the old data until one transaction switches over.
"""

import random
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from filelock import FileLock, Timeout
from tqdm import tqdm

from memonaut.core.errors import InputError
from memonaut.memory.latent.encoding import Encoder
from memonaut.memory.latent.items import ItemEncoder
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.retrieval.embedders import EpisodeEmbedder, get_episode_embedder
from memonaut.memory.storage.encoding_cache import EncodingCache
from memonaut.memory.storage.episode_index import EpisodeIndex
from memonaut.memory.storage.index_db import IndexDatabase
from memonaut.memory.storage.store import Store

MAX_PROBE_COUNT = 200


class RecallResult(TypedDict):
    """The number of probe episodes, and the fraction that was retrieved, or None without probes."""

    probes: int
    recall: float | None


class MigrationResult(TypedDict):
    """The episode count, the model names by role, and the bank's recall before and after a migration."""

    episodes: int
    models: dict[str, str]
    before: RecallResult
    after: RecallResult


def measure_recall(store: Store, bank: Bank) -> RecallResult:
    """Return how often `bank` retrieves an episode of `store` from a random half of its task's words."""
    rng = random.Random(0)
    episode_ids = store.tables.steps.list_nonempty_episode_ids()
    headers = map(store.get_header, rng.sample(episode_ids, min(MAX_PROBE_COUNT, len(episode_ids))))
    probes = [header for header in headers if header.status != "running"]
    hit_count = 0
    for header in tqdm(probes, "Probing", delay=2, leave=False):
        words = header.task.split()
        word_indexes = sorted(rng.sample(range(len(words)), (len(words) + 1) // 2))
        query = replace(header, id="", task=" ".join(words[index] for index in word_indexes), task_id=None)
        if header.id in bank.search_ids(query):
            hit_count += 1
    return RecallResult(probes=len(probes), recall=round(hit_count / len(probes), 4) if probes else None)


def _encode_episodes(store: Store, bank: Bank, policy: Encoder) -> None:
    """Fill the encoding cache for `policy`, oldest episode first, so that eviction retains the newest."""
    items = ItemEncoder(policy, bank.cache)
    for header in tqdm(store.each_header(), "Encoding", store.count_episodes(), unit="episode"):
        if header.status == "running" or not store.has_episode(header.id):
            continue
        episode = store.load(header.id)
        if episode.steps:
            items.encode_episode(episode).get_image_features()


def _switch_models(store: Store, models: dict[str, str], embedder_name: str, policy: Encoder | None) -> None:
    """Make `models` the store's own, and delete the derived data of other models."""
    tables = store.tables
    with tables.database.begin_transaction():
        tables.settings.set_models(models)
        tables.audit.append_entry("migrate", vectors=embedder_name, policy=models.get("policy"))
    with closing(IndexDatabase(tables.database)) as index:
        EpisodeIndex(index).delete_other_embeddings(embedder_name)
        if policy:
            EncodingCache(index, tables.settings).delete_other_policies(policy.fingerprint)


def migrate(
    store: Store,
    retriever: str | None = None,
    policy: Encoder | None = None,
    load_embedder: Callable[[str | None], EpisodeEmbedder] = get_episode_embedder,
) -> MigrationResult:
    """Compute the vectors of all episodes in `store`, and their encodings if `policy` is given, then switch to them.

    `retriever` is the hub name or directory of a sentence encoder, by default the store's current one.
    `load_embedder` returns the embedder for such a name. Raises `ModelError` before anything changes if it can't be
    loaded, and `InputError` if another migration is running.
    """
    store.tables.database.check_writable()
    IndexDatabase(store.tables.database).repair_file()
    try:
        lock = FileLock(store.directory / "migrate.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another migration of {store.directory} is running. Wait for it.") from None
    with lock:
        old_models = store.get_models()
        new_models = dict(old_models)
        if retriever:
            new_models["retriever"] = str(Path(retriever).resolve()) if Path(retriever).is_dir() else retriever
        if policy:
            new_models["policy"] = policy.fingerprint
        embedder = load_embedder(new_models.get("retriever"))
        with Bank(store, lambda: load_embedder(old_models.get("retriever"))) as old_bank:
            recall_before = measure_recall(store, old_bank)
        with Bank(store, lambda: embedder) as new_bank:
            new_bank.embed_all()
            if policy:
                _encode_episodes(store, new_bank, policy)
            recall_after = measure_recall(store, new_bank)
        _switch_models(store, new_models, embedder.name, policy)
    models = new_models | {"vectors": embedder.name}
    return MigrationResult(episodes=store.count_episodes(), models=models, before=recall_before, after=recall_after)
