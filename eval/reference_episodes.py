"""Episodes whose actions are known to be correct, each with the earlier episodes that it may recall."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from memonaut.agent.loop import Loop
from memonaut.agent.policies.expert import ExpertPolicy, record_earlier_tasks
from memonaut.core.errors import InputError
from memonaut.envs.env import BrowserEnv
from memonaut.envs.suites import open_suite_tasks
from memonaut.envs.task_metadata import PYDOCS, parse_task_id
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.storage.mind2web import TEST_SHARD, read_mind2web
from memonaut.memory.storage.store import Store


class ReferenceEpisode(NamedTuple):
    """A correct episode, and the earlier episodes that are in memory at its start."""

    episode: Episode
    earlier: Sequence[Episode]


def record_expert_episodes(
    store: Store, suite: str, only: Sequence[str] | None, seeds: range
) -> list[ReferenceEpisode]:
    """Return the experts' successful episodes for the groups `only` and the `seeds` of `suite`.

    Episodes that `store` lacks are recorded into it. Raises `InputError` if `suite` has no experts.
    """
    if suite == PYDOCS.name:
        raise InputError(f"{suite} has no scripted experts to record. Use miniwob or trails.")
    with open_suite_tasks(suite, only, seeds) as task_iterator, BrowserEnv() as env:
        tasks = list(task_iterator)
        recorded_task_ids = {header.task_id for header in store.headers() if header.success is not None}
        new_tasks = [task for task in tasks if task.id not in recorded_task_ids]
        for task in tqdm(new_tasks, "Recording", unit="episode"):
            loop = Loop(env, store, ExpertPolicy(task.expert))
            record_earlier_tasks(loop, task)
            loop.run(task)
    episode_ids = {header.task_id: header.id for header in store.headers() if header.success}
    references = []
    for task in tasks:
        if task.id in episode_ids:
            earlier = [store.load(episode_ids[other.id]) for other in task.earlier() if other.id in episode_ids]
            references.append(ReferenceEpisode(store.load(episode_ids[task.id]), earlier))
    return references


def load_mind2web_references(store: Store, bank: Bank, shard_directory: Path) -> list[ReferenceEpisode]:
    """Save the training shards of `shard_directory` in `store`, and return the test shard with `bank`'s matches.

    Raises `InputError` if the test shard is missing.
    """
    stored_ids = {header.id for header in store.headers()}
    test_episodes = []
    for episode in read_mind2web(shard_directory):
        if parse_task_id(episode.task_id).instance == str(TEST_SHARD):
            test_episodes.append(episode)
        elif episode.id not in stored_ids:
            store.save(episode)
    if not test_episodes:
        raise InputError(f"{shard_directory} has no train_{TEST_SHARD}.json, the shard that is reserved for testing.")
    return [ReferenceEpisode(episode, bank.search_episodes(episode)) for episode in test_episodes]


def create_padding_steps(episodes: Sequence[Episode], step_count: int) -> list[Step]:
    """Return `step_count` copies of the steps of `episodes`, repeated as necessary, to lengthen another's history."""
    steps = [step for episode in episodes for step in episode.steps]
    return [replace(step) for step in islice(cycle(steps), step_count)]
