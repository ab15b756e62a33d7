"""Executes a plan. One transaction commits it as pending work, which is completed now or at the next open."""

import secrets
from datetime import UTC, datetime
from typing import TypedDict

from filelock import FileLock

from memonaut.core.errors import StoreError
from memonaut.memory.forgetting.plan_builder import Plan
from memonaut.memory.storage.block_table import BlockRow
from memonaut.memory.storage.pending_deletion import complete_pending_deletion
from memonaut.memory.storage.pending_table import FORGET_LOCK_NAME, PendingWork
from memonaut.memory.storage.store import Store

MAX_LOGGED_BLOCKS = 100


class ForgetCounts(TypedDict):
    """The numbers of deleted episodes, facts and files, and as `copies` that of redacted dependent episodes."""

    episodes: int
    facts: int
    copies: int
    files: int


class ForgetResult(ForgetCounts):
    """The outcome of forgetting in a store."""

    block: str  # the request's id, by which its blocks can be lifted
    removed: list[str]  # the ids of the deleted episodes
    nested: dict[str, int]  # the number of episodes deleted from each nested store, by directory
    outside: list[str]  # paths elsewhere that may still hold copies
    unsearched: list[str]  # a description of each item that could not be searched


def execute_plan(store: Store, plan: Plan) -> ForgetResult:
    """Irreversibly delete and block all that `plan` lists, in `store` and its nested stores.

    Raises `StoreError` if a store is read-only or its database is damaged.
    """
    request_id = secrets.token_hex(4)
    _check_database(store)
    for directory, nested_plan in plan.nested_plans.items():
        with Store(directory) as nested_store:
            _check_database(nested_store)
            _commit_plan(nested_store, nested_plan, request_id)
    _commit_plan(store, plan, request_id)
    complete_pending_deletion(store.tables)
    return {
        "block": request_id,
        **_count_deletions(plan),
        "removed": [header.id for header in plan.episodes],
        "nested": {str(directory): len(nested.episodes) for directory, nested in plan.nested_plans.items()},
        "outside": plan.external_paths,
        "unsearched": plan.unsearched,
    }


def _check_database(store: Store) -> None:
    """Refuse a read-only store, and a damaged database, in which a screenshot that is in use can seem unused."""
    store.tables.database.check_writable()
    if store.tables.database.list_integrity_errors():
        raise StoreError(
            f"The database in {store.directory} is damaged, so nothing in it was deleted. "
            "Export it, import the export into a new home directory, and forget there."
        )


def _count_deletions(plan: Plan) -> ForgetCounts:
    return ForgetCounts(
        episodes=len(plan.episodes), facts=len(plan.facts), copies=len(plan.dependent_ids), files=len(plan.files)
    )


def _build_pending_work(store: Store, plan: Plan, request_id: str) -> PendingWork:
    root = store.directory.resolve()
    return PendingWork(
        request_ids={request_id},
        episode_ids={header.id for header in plan.episodes} | plan.foreign_ids,
        fact_ids={fact.source for fact in plan.facts},
        dependent_ids=set(plan.dependent_ids),
        file_paths={str(path.relative_to(root)) for path in plan.files},
        line_keys={f"{key}:{path.relative_to(root)}" for path, keys in plan.line_hashes.items() for key in keys},
        store_paths={str(directory.relative_to(root)) for directory in plan.nested_plans},
    )


def _commit_plan(store: Store, plan: Plan, request_id: str) -> None:
    """Add the blocks of `plan`, and record its deletions as pending work, in one transaction."""
    tables = store.tables
    blocklist = store.get_blocklist()
    episode_blocks = [blocklist.create_block("episode", episode_id) for episode_id in sorted(plan.episode_ids)]
    blocks = episode_blocks + [blocklist.create_block("text", text) for text in plan.texts]
    blocks += [blocklist.create_block("episode", fact.source) for fact in plan.facts]  # so that no import restores one
    if plan.site:
        blocks.append(blocklist.create_block("site", plan.site))
    time = datetime.now(UTC).isoformat(timespec="seconds")
    logged_digests = [block.digest for block in blocks[:MAX_LOGGED_BLOCKS]]
    with FileLock(store.directory / FORGET_LOCK_NAME), tables.database.begin_transaction():
        tables.blocks.insert_rows(BlockRow(*block, request_id, time) for block in blocks)
        tables.blocks.insert_forgotten_digests(block.digest for block in episode_blocks)
        tables.pending.add_work(_build_pending_work(store, plan, request_id))
        counts = _count_deletions(plan)
        tables.audit.append_entry("forget", request=request_id, by=plan.criterion, **counts, blocks=logged_digests)
