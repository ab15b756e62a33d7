"""The driver's part of a live evaluation: recording each task once in each arm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from memonaut.envs.datasets.file_task import FileTask
from memonaut.envs.tasks import Task
from memonaut.eval.execution.live_worker import ArmOutcome, LiveJob
from memonaut.eval.execution.workers import WorkerLostError
from memonaut.eval.replay.export import write_linked_page
from memonaut.eval.replay.repository import EpisodeRepository
from memonaut.eval.results.metrics import Result
from memonaut.eval.results.run_directory import ArmOutput
from memonaut.memory.episodes import Episode
from memonaut.memory.storage import external_copies
from memonaut.memory.storage.store import Store

UNFINISHED_STATUSES = ("running", "interrupted", "error")


def _remove_private_fields(task: FileTask) -> FileTask:
    """Return `task` without its instruction and URL, which may contain a password that only episodes have redacted."""
    if task.benchmark == "online-mind2web":  # public, and its export layout needs both
        return task
    return replace(task, instruction="", url="")


class ArmWriter:
    """Writes one arm's results and replay pages to `output`, whose episodes are in `store`.

    With `is_remote`, episodes come from other machines and are saved here. `home_store` gets each task's episode too.
    """

    def __init__(self, output: ArmOutput, store: Store, is_remote: bool, home_store: Store | None) -> None:
        self._output = output
        self._store = store
        self._is_remote = is_remote
        self._home_store = home_store
        self._library = EpisodeRepository({output.config["memory"]: store})
        self._task_ids: set[str] = set()  # of this run's tasks and their demonstrations
        self._published_ids: set[str] = set()  # of the episodes whose replay page this process has written
        self.verdicts = {
            result.episode: result.success
            for result in output.results.values()
            if result.episode and result.status != "error"
        }

    def resume_run(self, tasks: Sequence[Task]) -> None:
        """Prepare the output for `tasks`: drop errors so that they are retried, and recover unrecorded episodes."""
        output = self._output
        tasks_by_id = {task.id: task for task in tasks}
        error_ids = {task_id for task_id, result in output.results.items() if result.status == "error"}
        output.rewrite_results(excluded_task_ids=error_ids & tasks_by_id.keys())
        if file_tasks := [task for task in tasks if isinstance(task, FileTask)]:
            output.write_tasks(map(_remove_private_fields, file_tasks))
        if output.is_resumed:
            self._recover_finished_episodes(tasks_by_id)
        pending_tasks = [task for task in tasks if task.id not in output.results]
        self._task_ids = set(tasks_by_id) | {other.id for task in pending_tasks for other in task.earlier()}
        if output.is_resumed:
            self.remove_abandoned_episodes()

    def remove_abandoned_episodes(self) -> None:
        """Delete this run's unfinished episodes that no result refers to."""
        result_episode_ids = {result.episode for result in self._output.results.values()}
        unfinished_ids = {
            header.id
            for header in self._store.headers()
            if header.task_id in self._task_ids and header.status in UNFINISHED_STATUSES
        }
        self._store.delete_episodes(sorted(unfinished_ids - result_episode_ids))

    def write_outcome(self, outcome: ArmOutcome, attempt_count: int) -> None:
        """Record `outcome` as its task's final result, reached in `attempt_count` attempts."""
        if self._is_remote:
            for episode in outcome.episodes:
                if episode.id not in self._published_ids:
                    self._store.save(episode)
        if outcome.browser_version:
            self._output.append_config_value("browsers", outcome.browser_version)
        if outcome.episode:
            self._publish_episode(outcome.result, outcome.episode, [other.id for other in outcome.demonstrations])
        self._output.add_result(replace(outcome.result, attempts=attempt_count))

    def _recover_finished_episodes(self, tasks_by_id: Mapping[str, Task]) -> None:
        """Record the episodes that finished just before the previous process was killed."""
        for header in self._store.headers():
            task = tasks_by_id.get(header.task_id or "")
            is_finished = header.policy == self._output.config["policy"] and header.status not in UNFINISHED_STATUSES
            if task and is_finished and task.id not in self._output.results:
                episode = self._store.load(header.id)
                result = Result.from_episode(task.id, task.group, episode)
                recalled_ids = {source.episode for step in episode.steps for source in step.recalled}
                self._publish_episode(result, episode, list(filter(self._store.has_episode, recalled_ids)))
                self._output.add_result(result)

    def _publish_episode(self, result: Result, episode: Episode, recalled_ids: Sequence[str]) -> None:
        if result.status != "error":
            self.verdicts[episode.id] = result.success
            if self._home_store:
                external_copies.record_copy(self._home_store, "run", self._output.directory, [episode.id])
                self._home_store.save(episode)
        for episode_id in [*recalled_ids, episode.id]:
            if episode_id not in self._published_ids:
                write_linked_page(self._library, episode_id, self._output.directory)
                self._published_ids.add(episode_id)


@dataclass
class ResultWriter:
    """Passes each job's outcomes to the `writers` of its arms, and calls `on_written` after each."""

    writers: Mapping[str, ArmWriter]
    max_retries: int
    on_written: Callable[[], object]

    def write_outcomes(self, job: LiveJob, outcomes: list[ArmOutcome] | WorkerLostError) -> LiveJob | None:
        """Record the final `outcomes` of `job`. Return a job for the arms whose environment error is to be retried."""
        if isinstance(outcomes, WorkerLostError):
            outcomes = [ArmOutcome(Result.from_error(job.task_id, job.group, str(outcomes))) for _ in job.arms]
        retry_arms = []
        for arm, outcome in zip(job.arms, outcomes, strict=True):
            if outcome.result.status == "error" and job.attempt <= self.max_retries:
                retry_arms.append(arm)
            else:
                self.writers[arm].write_outcome(outcome, job.attempt)
                self.on_written()
        return job._replace(arms=tuple(retry_arms), attempt=job.attempt + 1) if retry_arms else None
