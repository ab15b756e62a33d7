"""The worker of a live evaluation: one browser, which runs a task in each arm in turn."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from memonaut.agent.lifecycle import Search
from memonaut.agent.loop import Loop
from memonaut.agent.policies.expert import record_earlier_tasks
from memonaut.core.errors import BrowserError, InputError, ModelError, StoreError, TaskError
from memonaut.envs.suites import SUITES
from memonaut.envs.task_metadata import TaskMetadata
from memonaut.envs.tasks import Suite, Task
from memonaut.eval.arms import Arms, counterbalance_arms
from memonaut.eval.bank_snapshot import Verdicts, create_restricted_search
from memonaut.eval.results.metrics import Result
from memonaut.eval.results.rejection import explain_rejection
from memonaut.memory.episodes import Episode


class LiveJob(NamedTuple):
    """One task, to run in each of `arms`."""

    task: Task | TaskMetadata  # another machine recreates a suite's task from its metadata
    arms: tuple[str, ...]
    task_id: str
    group: str
    attempt: int = 1
    resources: frozenset[str] = frozenset()  # jobs that share one never overlap
    position: int = 0  # among the run's jobs


class ArmOutcome(NamedTuple):
    """The result of one task in one arm, with the episodes that it produced."""

    result: Result
    episode: Episode | None = None  # None if the task did not start
    demonstrations: Sequence[Episode] = ()
    browser_version: str | None = None

    @property
    def episodes(self) -> list[Episode]:
        """The demonstrations, then the task's own episode if it has one."""
        return [*self.demonstrations, self.episode] if self.episode else list(self.demonstrations)


@dataclass
class _ArmRunner:
    loop: Loop
    searches: Sequence[Search]
    browser_version: str

    def run_task(self, task: Task) -> ArmOutcome:
        """Record the demonstrations of `task`, then run it. Only `StoreError` and `ModelError` propagate."""
        demonstrations: list[Episode] = []

        def find_earlier(episode: Episode, screenshot: bytes) -> list[Episode]:
            matches = [match for search in self.searches for match in search(episode, screenshot)]
            return sorted(matches, key=attrgetter("started")) + demonstrations

        self.loop.latest = None
        try:
            if self.loop.memory:
                demonstrations += record_earlier_tasks(self.loop, task)
            for demonstration in demonstrations:
                if demonstration.status == "error":
                    raise BrowserError(demonstration.error)
            episode = self.loop.run(task, find_earlier)
            rejection = explain_rejection(task, self.loop.env, episode)
            result = replace(Result.from_episode(task.id, task.group, episode), rejection=rejection)
            if (changes := task.list_unrequested_changes()) is not None:
                result = replace(result, has_unrequested_change=bool(changes))
            return ArmOutcome(result, episode, demonstrations, self.browser_version)
        except StoreError, ModelError:
            raise  # every further task would fail in the same way
        except Exception as error:  # noqa: BLE001  (one bad task must not end the run)
            return ArmOutcome(self._describe_error(task, error), self.loop.latest, demonstrations, self.browser_version)

    def _describe_error(self, task: Task, error: Exception) -> Result:
        message = str(error) if isinstance(error, BrowserError | InputError | TaskError) else repr(error)
        message = self.loop.env.secret_store.redact_text(message)
        episode = self.loop.latest
        if episode is None:
            return Result.from_error(task.id, task.group, message)
        if isinstance(error, TaskError):
            return replace(Result.from_episode(task.id, task.group, episode), error=message)
        return Result.from_crash(task.id, task.group, episode, task.scored)


@dataclass
class LiveWorkerFactory(Arms):
    """Creates workers that run `LiveJob`s. Both fields are by arm."""

    store_directories: dict[str, Path] = field(default_factory=dict)  # empty on a cluster, whose driver saves episodes
    online_verdicts: dict[str, Verdicts] = field(default_factory=dict)  # the run's own episodes that tasks may recall

    @contextmanager
    def open_worker(self, stop: threading.Event) -> Iterator[Callable[[LiveJob], list[ArmOutcome]]]:
        """Start a browser, and yield a function that returns a job's outcome in each of its arms, until `stop`."""
        with ExitStack() as stack:
            runners = self._open_arm_runners(stack, stop)

            @cache
            def open_suite(name: str) -> Suite:
                return stack.enter_context(SUITES[name]())

            def run_job(job: LiveJob) -> list[ArmOutcome]:
                task = job.task
                if isinstance(task, TaskMetadata):
                    task = open_suite(task.source.name).create_task(task.group, task.seed)
                outcomes = {}
                for arm in counterbalance_arms(job.arms, job.position):
                    self.agents[arm].clear_caches()  # or a later arm would reuse an earlier arm's computation
                    outcomes[arm] = runners[arm].run_task(task)
                    if not self.store_directories:  # only verified demonstrations stay on a node, for reuse
                        episodes = outcomes[arm].episodes
                        removed_ids = [other.id for other in episodes if other.task_id == task.id or not other.success]
                        runners[arm].loop.store.delete_episodes(removed_ids)
                return [outcomes[arm] for arm in job.arms]

            yield run_job

    def _open_arm_runners(self, stack: ExitStack, stop: threading.Event) -> dict[str, _ArmRunner]:
        directories = self.store_directories
        if not directories:
            directories = dict.fromkeys(self.modes, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        browser = stack.enter_context(self.agent.create_browser())
        bank_searches = [stack.enter_context(self.bank.open_search())] if self.bank else []
        runners = {}
        for arm, agent in self.agents.items():
            loop = stack.enter_context(agent.session(directories[arm], browser))
            loop.stop = stop
            if loop.write_settings and loop.write_settings.approval == "auto":  # no result depends on a terminal
                loop.write_settings = replace(loop.write_settings, is_unattended=True)
            searches = list(bank_searches)
            if arm in self.online_verdicts:
                assert loop.bank
                searches.append(create_restricted_search(loop.bank, self.online_verdicts[arm]))
            runners[arm] = _ArmRunner(loop, searches, browser.version)
        return runners
