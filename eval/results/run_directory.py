"""An evaluation's directory: its settings, a line for each finished task, and the summary."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from memonaut.core.errors import InputError
from memonaut.core.files import write_atomically
from memonaut.envs.datasets.file_task import FileTask
from memonaut.eval.results.metrics import Result

CONFIG_NAME = "config.json"
RESULTS_NAME = "results.jsonl"
TASKS_NAME = "tasks.jsonl"
REPORT_NAME = "report.html"
INFORMATIVE_CONFIG_KEYS = ("arms", "file", "checkpoints", "versions", "browsers")  # a resumed run may change these
_TASK_ADAPTER = TypeAdapter(FileTask)


def _create_foreign_file_error(path: Path) -> InputError:
    return InputError(f"{path.parent} holds a {path.name} that `memonaut eval` didn't write. Choose another directory.")


def read_json(path: Path) -> Any:
    """Return the content of `path`, or None if it does not exist. Raises `InputError` if it is not JSON."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else None
    except ValueError:
        raise _create_foreign_file_error(path) from None


def write_json(path: Path, content: object) -> None:
    """Replace `path` atomically with `content` as JSON. Raises `InputError` if it can't be written."""
    with wrap_write_errors(path):
        write_atomically(path, json.dumps(content, indent=2).encode() + b"\n")


@contextmanager
def wrap_write_errors(path: Path) -> Iterator[None]:
    """Raise an `OSError` from the block as an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Check the disk's space and permissions.") from None


class JsonLinesFile:
    """A file of JSON lines that survives a kill: an incomplete last line is ignored, and removed at the next write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_repaired = False

    def _read_complete_lines(self) -> bytes:
        content = self.path.read_bytes() if self.path.exists() else b""
        return content[: content.rfind(b"\n") + 1]

    def read_rows(self) -> list[Any]:
        """Return the rows, or none if the file does not exist. Raises `InputError` for a line that is not JSON."""
        try:
            return [json.loads(line) for line in self._read_complete_lines().splitlines()]
        except ValueError:
            raise _create_foreign_file_error(self.path) from None

    def write_rows(self, rows: Iterable[object]) -> None:
        """Replace the file atomically with `rows`."""
        with wrap_write_errors(self.path):
            write_atomically(self.path, "".join(f"{json.dumps(row)}\n" for row in rows).encode())

    def append_row(self, row: object) -> None:
        """Append `row` as one line."""
        with wrap_write_errors(self.path), self.path.open("ab") as file:
            if not self._is_repaired:
                file.truncate(len(self._read_complete_lines()))
                self._is_repaired = True
            file.write(f"{json.dumps(row)}\n".encode())


def read_results(directory: Path) -> dict[str, Result]:
    """Return the results in an arm's `directory`, by task id. Raises `InputError` if the file has other content."""
    path = directory / RESULTS_NAME
    try:
        results = [Result(**row) for row in JsonLinesFile(path).read_rows()]
    except TypeError:
        raise _create_foreign_file_error(path) from None
    return {result.task: result for result in results}


def list_arm_directories(run_directory: Path) -> dict[str, Path]:
    """Return the directory of each arm, by memory mode. That of a run with one arm is `run_directory` itself.

    Raises `InputError` if `run_directory` holds no run.
    """
    config = read_json(run_directory / CONFIG_NAME)
    if not (isinstance(config, dict) and config.keys() & {"arms", "memory"}):
        raise InputError(f"{run_directory} holds no run. Give the --out of a `memonaut eval`.")
    if config.get("arms"):
        return {arm: run_directory / Path(arm).name for arm in config["arms"]}
    return {config["memory"]: run_directory}


def is_paired_arm(directory: Path) -> bool:
    """Return whether `directory` is one of several arms of the run in its parent directory."""
    try:
        return directory.resolve() in list_arm_directories(directory.resolve().parent).values()
    except InputError:
        return False


def resolve_config(directory: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the config that is stored in `directory`, or `settings` if it holds no run yet.

    Raises `InputError` if the stored run has other settings.
    """
    stored_config = read_json(directory / CONFIG_NAME)
    if stored_config is None and not read_results(directory):
        return settings
    stored_items = stored_config.items() if isinstance(stored_config, dict) else ()
    stored_settings = {key: value for key, value in stored_items if key not in INFORMATIVE_CONFIG_KEYS}
    if stored_settings != settings:
        keys = sorted(stored_settings.keys() | settings.keys())
        changed_keys = ", ".join(key for key in keys if stored_settings.get(key, ...) != settings.get(key, ...))
        raise InputError(f"{directory} holds a run with other tasks or settings: {changed_keys}. Choose another --out.")
    return stored_config


class ArmOutput:
    """The config, results and tasks of one arm. Use an instance in one thread at a time.

    Attributes:
        resumed: Whether the directory already held a run.
        config: The `config` argument, or else the stored one.
        results: By task id.
    """

    def __init__(self, directory: Path, config: dict[str, Any] | None = None) -> None:
        self.directory = directory
        self.is_resumed = (directory / CONFIG_NAME).exists()
        self.config = config or read_json(directory / CONFIG_NAME)
        self.results = read_results(directory)
        self._results_file = JsonLinesFile(directory / RESULTS_NAME)
        self._tasks_file = JsonLinesFile(directory / TASKS_NAME)

    def append_config_value(self, key: str, value: object) -> None:
        """Append `value` to the config's list `key`, unless it is there already, and save the config."""
        values = self.config.get(key, [])
        if value not in values:
            self.config[key] = [*values, value]
            write_json(self.directory / CONFIG_NAME, self.config)

    def add_result(self, result: Result) -> None:
        """Record `result`, and append it to results.jsonl."""
        self.results[result.task] = result
        self._results_file.append_row(asdict(result))

    def rewrite_results(self, excluded_task_ids: Collection[str] = ()) -> None:
        """Remove the results of the given task ids, and replace results.jsonl with the remaining `results`."""
        self.results = {task_id: result for task_id, result in self.results.items() if task_id not in excluded_task_ids}
        self._results_file.write_rows(map(asdict, self.results.values()))

    def read_tasks(self) -> dict[str, FileTask]:
        """Return the tasks that came from a task file, by id. Raises `InputError` if tasks.jsonl has other content."""
        try:
            return {row["id"]: _TASK_ADAPTER.validate_python(row) for row in self._tasks_file.read_rows()}
        except ValueError, LookupError, TypeError:
            raise _create_foreign_file_error(self._tasks_file.path) from None

    def write_tasks(self, tasks: Iterable[FileTask]) -> None:
        """Add `tasks` to tasks.jsonl. Each replaces a stored task with its id."""
        by_id = self.read_tasks() | {task.id: task for task in tasks}
        self._tasks_file.write_rows(map(asdict, by_id.values()))


@contextmanager
def lock_run_directory(directory: Path) -> Iterator[None]:
    """Create `directory`, and lock it for the block. Raises `InputError` if it is locked or not writable."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / "run.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {directory}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise InputError(f"Can't write to {directory}: {error.strerror}. Choose another --out.") from None
    with lock:
        yield
