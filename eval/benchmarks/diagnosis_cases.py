"""Recording failed `apps` episodes that have one injected error, and a verified sibling for each."""

import random
from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass
from itertools import count, zip_longest
from pathlib import Path

from memonaut.agent.loop import Loop
from memonaut.agent.policies.expert import ExpertPolicy
from memonaut.core.errors import BrowserError
from memonaut.envs.apps.suite import DEMONSTRATION_SEEDS, open_apps
from memonaut.envs.apps.task import ApplicationTask
from memonaut.envs.env import BrowserEnv
from memonaut.envs.tasks import FIRST_TEST_SEED, Suite
from memonaut.eval.benchmarks.error_injection import ErrorInjector, ErrorKind
from memonaut.eval.results.run_directory import JsonLinesFile
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.store import Store

CASES_FILE_NAME = "cases.jsonl"


@dataclass(frozen=True)
class Case:
    """A failed episode.

    Attributes:
        attempt_index: Decides its template, its seed and its error.
        episode_id: Its id in the store.
        step_index: The index of the wrong step.
        kind: The kind of error.
    """

    attempt_index: int
    episode_id: str
    step_index: int
    kind: ErrorKind


def read_cases(directory: Path) -> list[Case]:
    """Return the cases that have been recorded in `directory`."""
    return [Case(**row) for row in JsonLinesFile(directory / CASES_FILE_NAME).read_rows()]


def _create_task(suite: Suite, group: str, seed: int) -> ApplicationTask:
    task = suite.create_task(group, seed)
    assert isinstance(task, ApplicationTask)
    return task


def _get_or_record_sibling(env: BrowserEnv, store: Store, task: ApplicationTask) -> Episode:
    for header in store.each_header():
        if header.task_id == task.id and header.success:
            return store.load(header.id, pixels=False)
    sibling = Loop(env, store, ExpertPolicy(task.expert)).run(task)
    if not sibling.success:
        raise BrowserError(f"The expert failed {task.id}: {sibling.error or sibling.answer}. Run the benchmark again.")
    return sibling


def _record_case(
    env: BrowserEnv, store: Store, task: ApplicationTask, sibling: Episode, attempt_index: int
) -> Case | None:
    """Return None, and keep no episode, if no error could be injected or the task succeeded despite it."""
    injector = ErrorInjector(task, [step.action for step in sibling.steps], random.Random(task.id))
    episode = Loop(env, store, ExpertPolicy(injector.run_script)).run(task)
    if episode.success is False and episode.status != "error" and injector.kind and injector.step_index is not None:
        return Case(attempt_index, episode.id, injector.step_index, injector.kind)
    store.delete_episodes([episode.id])
    return None


def record_cases(
    directory: Path, applications: Sequence[str], sibling_seed: int = DEMONSTRATION_SEEDS[0]
) -> Generator[Case]:
    """Yield new cases without end, after those that `directory` already has. The templates take turns.

    `directory` is a store. It gets one verified run of each template, with `sibling_seed`. A case always has other
    values than that sibling, so a template without values is left out.
    """
    first_attempt_index = max((case.attempt_index + 1 for case in read_cases(directory)), default=0)
    with open_apps() as suite, BrowserEnv() as env, Store(directory) as store:
        interleaved = zip_longest(*(suite.group_sets[application] for application in applications))
        groups = [group for row in interleaved for group in row if group]
        for attempt_index in count(first_attempt_index):
            group = groups[attempt_index % len(groups)]
            task = _create_task(suite, group, FIRST_TEST_SEED + attempt_index)
            sibling_task = _create_task(suite, group, sibling_seed)
            if task.scenario.values == sibling_task.scenario.values:
                continue
            sibling = _get_or_record_sibling(env, store, sibling_task)
            if case := _record_case(env, store, task, sibling, attempt_index):
                JsonLinesFile(directory / CASES_FILE_NAME).append_row(asdict(case))
                yield case
