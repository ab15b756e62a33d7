"""Recording demonstrations: scripted experts act through the real browser, into an episode store.

python train/collect.py trails --only working --seeds 0:50 --out runs/episodes
python train/collect.py apps --only train --seeds 50:52 --policy runs/policy --out runs/episodes
python train/collect.py mind2web --shards mind2web/train --out runs/episodes
python train/collect.py go-browse --shards go-browse-wa --out runs/episodes
"""

import argparse
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from memonaut.agent.agent import Agent
from memonaut.agent.loop import Loop
from memonaut.agent.policies.expert import record_earlier_tasks
from memonaut.agent.types import Decision, Policy
from memonaut.core.entry_point import run_program
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.apps import splits
from memonaut.envs.env import BrowserEnv
from memonaut.envs.miniwob.suite import HELD_OUT_GROUPS
from memonaut.envs.observation import Observation
from memonaut.envs.suites import open_suite_tasks
from memonaut.envs.task_metadata import APPS, GO_BROWSE, MIND2WEB, MINIWOB, PYDOCS, parse_task_id
from memonaut.envs.tasks import FIRST_TEST_SEED, Task, parse_seeds
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.external_copies import filter_forgotten_ids
from memonaut.memory.storage.go_browse import TEST_SITE, read_go_browse
from memonaut.memory.storage.mind2web import HELD_OUT_SHARDS, read_mind2web
from memonaut.memory.storage.store import Store
from memonaut.train.data.noisy_expert import NoisyExpert
from memonaut.train.data.phrasings import save_phrasings

READERS: dict[str, Callable[[Path], Iterable[Episode]]] = {"mind2web": read_mind2web, "go-browse": read_go_browse}
ON_POLICY = "on-policy"  # the `policy` of a run that the checker supervised


def _check_training_tasks(suite: str, groups: Sequence[str] | None, seeds: range) -> Sequence[str] | None:
    """Return the groups to record. Raise `InputError` for seeds or applications that are reserved for testing."""
    if seeds.stop > FIRST_TEST_SEED:
        raise InputError(f"Seeds from {FIRST_TEST_SEED} up are reserved for testing. Use smaller ones.")
    if suite != "apps":
        return groups
    if reserved := [group for group in groups or () if group.partition(".")[0] in ("test", *splits.TEST)]:
        raise InputError(f"{reserved[0]} is reserved for testing. Use --only train.")
    return groups or ["train", "validation"]


def _list_new_tasks(store: Store, tasks: Iterable[Task]) -> Iterable[Task]:
    recorded = {episode.task_id for episode in store.headers() if episode.success is not None}
    return tqdm([task for task in tasks if task.id not in recorded], "Recording", unit="episode")


def collect_demonstrations(store_directory: Path, suite: str, groups: Sequence[str] | None, seeds: range) -> None:
    """Record an expert's episode for each group and seed that the store in `store_directory` doesn't have yet."""
    groups = _check_training_tasks(suite, groups, seeds)
    with Store(store_directory) as store, open_suite_tasks(suite, groups, seeds) as tasks, BrowserEnv() as env:
        tasks = list(tasks)
        save_phrasings(store_directory, tasks)
        for task in _list_new_tasks(store, tasks):
            loop = Loop(
                env, store, NoisyExpert(task.expert, random.Random(task.id), follows_wrong_links=task.group == "plain")
            )
            record_earlier_tasks(loop, task)
            loop.run(task)


def _stop_at_goal(task: Task, env: BrowserEnv, episode: Episode, observation: Observation) -> Decision | None:
    return Decision(Action("answer", value="done")) if task.is_goal_state(env) else None


def collect_on_policy(
    store_directory: Path, groups: Sequence[str] | None, seeds: range, policy: str | Path | Policy
) -> None:
    """Record `policy`'s own runs on the `apps` suite. The checker ends a run with `done` at any state that passes."""
    groups = _check_training_tasks("apps", groups, seeds)
    with Agent(policy, "none").session(store_directory) as loop, open_suite_tasks("apps", groups, seeds) as tasks:
        for task in _list_new_tasks(loop.store, tasks):
            loop.script = partial(_stop_at_goal, task, loop.env)
            episode = loop.run(task, ())
            loop.store.save(replace(episode, policy=ON_POLICY))


def import_episodes(store_directory: Path, episodes: Iterable[Episode]) -> None:
    """Add the episodes that the store doesn't have yet. Those that it has keep their candidates."""
    episodes = list(episodes)
    with Store(store_directory) as store:
        stored_ids = {episode.id for episode in store.headers()}
        for episode in tqdm(
            [episode for episode in episodes if episode.id not in stored_ids], "Importing", unit="episode"
        ):
            store.save(episode)


def import_mind2web(store_directory: Path, shards: Path) -> None:
    """Add Mind2Web's training shards, from the directory `shards`, to the store in `store_directory`."""
    import_episodes(store_directory, read_mind2web(shards))


def load_demonstrations(store_directory: Path) -> list[Episode]:
    """Return the verified episodes of a store, leaving out those reserved for testing."""
    return _load_episodes(store_directory, lambda header: bool(header.success))


def list_failed_runs(store_directory: Path) -> list[Episode]:
    """Return the runs of `collect_on_policy` that never reached their goal."""
    return _load_episodes(store_directory, lambda header: header.success is False and header.policy == ON_POLICY)


def _load_episodes(store_directory: Path, is_included: Callable[[Episode], bool]) -> list[Episode]:
    if not (store_directory / "episodes.db").exists():
        raise InputError(f"{store_directory} is not an episode store. Record one with train/collect.py.")
    with Store(store_directory) as store:
        headers = [header for header in store.headers() if is_included(header) and not _is_reserved_for_testing(header)]
        forgotten_ids = filter_forgotten_ids(header.id for header in headers)  # this store may have copies
        headers = [header for header in headers if header.id not in forgotten_ids]
        return [store.load(header.id) for header in sorted(headers, key=lambda header: header.task_id or header.id)]


def _is_reserved_for_testing(episode: Episode) -> bool:
    metadata = parse_task_id(episode.task_id)
    source = metadata.source
    return (
        metadata.seed >= FIRST_TEST_SEED
        or source == PYDOCS
        or (source.family == APPS.family and metadata.site in splits.TEST)
        or (source == GO_BROWSE and metadata.group == TEST_SITE)
        or (source == MIND2WEB and metadata.instance in HELD_OUT_SHARDS)
        or (source == MINIWOB and metadata.group in HELD_OUT_GROUPS)
    )


def main() -> None:
    """Record or import episodes, with the command line's options."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=["apps", "miniwob", "trails", *READERS])
    parser.add_argument("--only", type=lambda text: text.split(","), help="groups or task names, comma-separated")
    parser.add_argument("--seeds", default="0:10", metavar="FROM:TO", help="(default: 0:10)")
    parser.add_argument(
        "--shards", type=Path, metavar="DIR", help="for mind2web and go-browse: the directory of their files"
    )
    parser.add_argument("--out", type=Path, required=True, help="the store's directory")
    parser.add_argument("--policy", metavar="P", help="for apps: record this policy's runs instead of the experts'")
    options = parser.parse_args()
    if options.policy and options.suite != "apps":
        raise InputError(f"--policy is for the apps suite, got {options.suite}.")
    if options.policy:
        collect_on_policy(options.out, options.only, parse_seeds(options.seeds), options.policy)
    elif options.suite not in READERS:
        collect_demonstrations(options.out, options.suite, options.only, parse_seeds(options.seeds))
    elif options.shards is None:
        raise InputError(f"Say where the files of {options.suite} are with --shards.")
    else:
        import_episodes(options.out, READERS[options.suite](options.shards))


if __name__ == "__main__":
    run_program(main)
