"""Forgets in the store first, and then unlearns every known checkpoint that was trained on the deleted episodes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from memonaut.core.errors import MemonautError
from memonaut.memory import Episode, Store
from memonaut.memory.forgetting import Plan, execute_plan
from memonaut.memory.forgetting.deletion import ForgetResult
from memonaut.memory.storage import external_copies

BLOCKED_OUTCOME = "blocked until it is trained again"


class ForgetEverywhereResult(ForgetResult):
    """A `ForgetResult` with the outcome for each affected checkpoint, by directory."""

    checkpoints: dict[str, str]


def find_affected_checkpoints(store: Store, plan: Plan, checkpoints: Sequence[Path] = ()) -> dict[Path, set[str]]:
    """Return, by checkpoint directory, the ids of the episodes of `plan` that it was trained on.

    The checkpoints that `store` knows are searched, and those in `checkpoints`. Unaffected ones are omitted.
    """
    deleted_ids = plan.episode_ids
    affected = {}
    for directory in [*external_copies.list_checkpoints(store), *(path.resolve() for path in checkpoints)]:
        with suppress(OSError, ValueError, LookupError, TypeError):  # an unreadable checkpoint can't be loaded either
            training_ids = set(json.loads((directory / "manifest.json").read_bytes())["episodes"])
            if deleted_ids & training_ids:
                affected[directory] = deleted_ids & training_ids
    return affected


def _load_episodes(store: Store, plan: Plan, episode_ids: set[str]) -> list[Episode]:
    """Return the episodes with `episode_ids`, from `store` or from a store inside its directory."""
    episodes = {episode_id: store.load(episode_id) for episode_id in episode_ids if store.has_episode(episode_id)}
    for directory, nested_plan in plan.nested_plans.items():
        with Store(directory) as nested_store:
            for episode_id in episode_ids & nested_plan.episode_ids:
                episodes[episode_id] = nested_store.load(episode_id)
    return list(episodes.values())


def _unlearn_checkpoint(store: Store, directory: Path, method: str, episodes: Sequence[Episode]) -> str:
    """Unlearn `episodes` from the checkpoint in `directory`, and return the outcome to report."""
    from memonaut.train.unlearn import UnlearnConfig, unlearn_episodes

    try:
        unlearn_episodes(UnlearnConfig(directory, episodes=store.directory, method=method), episodes)
    except MemonautError as error:
        return f"{BLOCKED_OUTCOME}: {error}"
    return "unlearned"


def forget_everywhere(
    store: Store, plan: Plan, checkpoints: Sequence[Path] = (), method: str | None = "npo"
) -> ForgetEverywhereResult:
    """Execute `plan` in `store`, then unlearn its episodes from the known checkpoints and those in `checkpoints`.

    `method` is "npo" or "sbu". If it is None or fails, a checkpoint stays blocked. Unlearning receives the deleted
    episodes in this process's memory only. Raises `StoreError` if `store` is read-only or damaged.
    """
    affected = find_affected_checkpoints(store, plan, checkpoints)
    episodes = _load_episodes(store, plan, set().union(*affected.values())) if method else []
    result = execute_plan(store, plan)
    outcomes = {
        str(directory): _unlearn_checkpoint(store, directory, method, episodes) if method else BLOCKED_OUTCOME
        for directory in affected
    }
    return {**result, "checkpoints": outcomes}
