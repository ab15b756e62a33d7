"""`evaluate`: running a suite or a task file. The same call resumes an interrupted run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from memonaut.agent.agent import Agent
from memonaut.core.errors import InputError
from memonaut.envs.datasets.loader import hash_files
from memonaut.envs.datasets.mind2web import find_shards
from memonaut.envs.suites import SUITES
from memonaut.envs.task_metadata import parse_task_id
from memonaut.envs.tasks import Task, get_origin
from memonaut.eval.arms import open_outputs
from memonaut.eval.bank_snapshot import BankSnapshot, create_bank_snapshot
from memonaut.eval.execution.live_worker import LiveJob, LiveWorkerFactory
from memonaut.eval.execution.result_writer import ArmWriter, ResultWriter
from memonaut.eval.execution.worker_pool import dispatch_jobs, open_worker_pool
from memonaut.eval.execution.workers import WorkerFactory, WorkerPool
from memonaut.eval.mind2web.runner import predict_steps, select_steps
from memonaut.eval.mind2web.worker import DEFAULT_TOP_K, PredictionWorkerFactory
from memonaut.eval.python_suite import is_python_file
from memonaut.eval.results.report import write_report
from memonaut.eval.results.run_directory import ArmOutput, lock_run_directory, read_json, write_json
from memonaut.eval.selection import Selection, check_logins, open_tasks
from memonaut.memory.modes import get_memory_mode
from memonaut.memory.storage.store import Store

DEFAULT_RETRIES = 2
BANK_FILE_NAME = "bank.json"


@dataclass(frozen=True, kw_only=True)
class _RunConfig:
    source_name: str
    output_directory: Path
    agent: Agent
    modes: Sequence[str]
    selection: Selection
    bank: BankSnapshot | None
    worker_count: int
    ray_address: str | None
    max_retries: int
    is_online: bool
    copies_to_home: bool


def evaluate(
    source: str | Path | Sequence[Task],
    out: str | Path,
    agent: Agent | None = None,
    *,
    only: Sequence[str] | None = None,
    seeds: range | None = None,
    limit: int | None = None,
    workers: int = 1,
    memories: Sequence[str] | None = None,
    bank: str | Path | None = None,
    online: bool = False,
    keep: bool = False,
    retries: int = DEFAULT_RETRIES,
    ray: str | None = None,
    sites: Mapping[str, str] | None = None,
    references: str | Path | None = None,
    top_k: int = DEFAULT_TOP_K,
) -> dict[str, Any]:
    """Run `agent` on the tasks of `source`, write the results to the directory `out`, and return the summary.

    `source` is a list of `Task`, a Python file that defines `TASKS`, a suite's name, a task file or Mind2Web's shards.
    `only`, `seeds` and `limit` select tasks. `sites` and `references` are passed to `load_tasks`, and `top_k` is the
    number of Mind2Web candidates. `memories` are memory modes to run as paired arms.

    Tasks recall the store `bank` (a directory, or "home") as it was at the first start, and with `online` the run's
    own episodes too. `keep` copies episodes to the home directory. `workers` browsers share one model, on this machine
    or on each node of the Ray cluster at `ray`. An error of the environment is retried `retries` times.

    Raises `InputError` for a bad argument, or if `out` holds a run with other settings.
    """
    agent = agent or Agent()
    source = str(source) if isinstance(source, PathLike) else source
    source_name = source if isinstance(source, str) else "tasks"
    modes = list(dict.fromkeys(memories or [agent.memory]))
    for mode in modes:
        get_memory_mode(mode)
    _check_minimum("--limit", limit, 1)
    _check_minimum("--retries", retries, 0)
    _check_minimum("--top-k", top_k, 1)
    _check_source(source, seeds, bank)
    if online and ray:
        raise InputError(f"--online needs one machine, got --ray {ray}. Use --workers instead.")
    shards = _find_shards(source)
    if shards and (online or keep):
        raise InputError(f"--online and --keep don't apply to {source}: offline Mind2Web records no episodes.")
    config = _RunConfig(
        source_name=source_name,
        output_directory=Path(out),
        agent=agent,
        modes=modes,
        selection=Selection(only, seeds, limit, sites, references),
        bank=create_bank_snapshot(bank, read_json(Path(out, BANK_FILE_NAME)), Path(out)) if bank else None,
        worker_count=workers,
        ray_address=ray,
        max_retries=retries,
        is_online=online,
        copies_to_home=keep,
    )
    if shards:
        return _evaluate_offline(config, shards, top_k)
    with open_tasks(source, config.selection) as (tasks, source_id):
        return _evaluate_live(config, tasks, source_id)


def _check_minimum(option: str, value: int | None, minimum: int) -> None:
    if value is not None and value < minimum:
        raise InputError(f"{option} must be at least {minimum}, got {value}.")


def _check_source(source: str | Sequence[Task], seeds: range | None, bank: str | Path | None) -> None:
    if isinstance(source, str) and source in SUITES:
        if bank:
            raise InputError(f"--bank {bank} needs a task file: the suite {source} supplies its own earlier episodes.")
    elif isinstance(source, str) and not Path(source).exists():
        raise InputError(f"{source} is neither a suite ({', '.join(SUITES)}) nor a file.")
    elif seeds is not None:
        raise InputError(
            f"--seeds {seeds.start}:{seeds.stop} is for the built-in suites. Your own tasks each run once."
        )


def _find_shards(source: str | Sequence[Task]) -> list[Path]:
    if not isinstance(source, str) or source in SUITES or is_python_file(source):
        return []
    return find_shards(Path(source))


@contextmanager
def _start_run[Job, Outcome](
    config: _RunConfig, factory: WorkerFactory[Job, Outcome], source_settings: dict[str, object]
) -> Iterator[tuple[WorkerPool[Job, Outcome], dict[str, ArmOutput]]]:
    """Lock the output directory and write its config. Yield the worker pool, and the output of each arm."""
    optional_settings = {
        "bank": config.bank and str(config.bank.directory),
        "online": config.is_online,
        "sites": dict(config.selection.sites or {}),
    }
    run_settings = source_settings | {name: value for name, value in optional_settings.items() if value}
    with (
        lock_run_directory(config.output_directory),
        open_worker_pool(factory, config.worker_count, config.ray_address) as pool,
    ):
        outputs = open_outputs(config.output_directory, pool.describe_arms(), run_settings, config.source_name)
        if config.bank:
            write_json(config.output_directory / BANK_FILE_NAME, config.bank.verdicts)
        yield pool, outputs


def _evaluate_offline(config: _RunConfig, shards: Sequence[Path], top_k: int) -> dict[str, Any]:
    steps = select_steps(shards, config.selection)
    factory = PredictionWorkerFactory(config.agent, config.modes, config.bank, top_k)
    with _start_run(config, factory, {"source": hash_files(shards), "top_k": top_k}) as (pool, outputs):
        metrics = predict_steps(shards, steps, pool, outputs, config.max_retries)
        return write_report(config.output_directory, extra_metrics=metrics)


def _evaluate_live(config: _RunConfig, tasks: Sequence[Task], source_id: str) -> dict[str, Any]:
    if not config.agent.has_login:
        check_logins(tasks)
    is_remote = config.ray_address is not None
    factory = LiveWorkerFactory(config.agent, config.modes, config.bank)
    with _start_run(config, factory, {"source": source_id}) as (pool, outputs), ExitStack() as stack:
        home_store = stack.enter_context(Store()) if config.copies_to_home else None
        writers = {}
        for arm, output in outputs.items():
            writers[arm] = ArmWriter(output, stack.enter_context(Store(output.directory)), is_remote, home_store)
            writers[arm].resume_run(tasks)
            if not is_remote:
                factory.store_directories[arm] = output.directory
            if config.is_online:
                factory.online_verdicts[arm] = writers[arm].verdicts
        jobs = _create_jobs(tasks, outputs, is_remote and config.source_name in SUITES)
        episode_count = len(tasks) * len(outputs)
        finished_count = episode_count - sum(len(job.arms) for job in jobs)
        progress = tqdm(desc="Evaluating", total=episode_count, initial=finished_count, unit="episode", smoothing=0)
        with progress:
            result_writer = ResultWriter(writers, config.max_retries, progress.update)
            dispatch_jobs(pool, jobs, result_writer.write_outcomes, attrgetter("resources"))
        for writer in writers.values():
            writer.remove_abandoned_episodes()
        return write_report(config.output_directory, [task.id for task in tasks])


def _create_jobs(tasks: Sequence[Task], outputs: Mapping[str, ArmOutput], is_remote_suite: bool) -> list[LiveJob]:
    """Return a job for each unfinished task. A task's arms stay together, to meet a live site in the same state.

    With `is_remote_suite`, each worker of a cluster serves the suite itself, so the jobs share no resource.
    """
    all_resources = {task.shared_resource for task in tasks}
    jobs: list[LiveJob] = []
    for task in tasks:
        pending_arms = tuple(arm for arm, output in outputs.items() if task.id not in output.results)
        if not pending_arms:
            continue
        job = LiveJob(task, pending_arms, task.id, task.group, position=len(jobs))
        if is_remote_suite:
            jobs.append(job._replace(task=parse_task_id(task.id)))
            continue
        resources = {other.shared_resource for other in (task, *task.earlier())}
        if any(all_resources):  # a task without `setup` must not overlap another task's reset of its application
            resources |= {get_origin(task.url)} & all_resources
        jobs.append(job._replace(resources=frozenset(filter(None, resources))))
    return jobs
