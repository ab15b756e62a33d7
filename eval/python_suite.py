"""A user's own `Task` objects, given as a list or as `TASKS` in a Python file."""

import hashlib
import json
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from memonaut.core.errors import InputError
from memonaut.envs.security.urls import parse_start_url
from memonaut.envs.tasks import Task

MODULE_NAME = "memonaut_user_suite"


def is_python_file(source: str | Sequence[Task]) -> bool:
    """Return whether `source` names a Python file. Only a name that ends in `.py` is ever executed."""
    return isinstance(source, str) and source.endswith(".py")


@contextmanager
def open_python_suite(path: Path) -> Iterator[list[Task]]:
    """Execute `path` and yield its validated `TASKS`. Modules in its directory are importable inside the context."""
    directory = str(path.resolve().parent)
    sys.path.insert(0, directory)
    try:
        try:
            namespace = runpy.run_path(str(path), run_name=MODULE_NAME)
        except (Exception, SystemExit) as error:
            raise InputError(_describe_exception(path, error)) from error
        if "TASKS" not in namespace:
            raise InputError(f"{path} does not define TASKS. Add `TASKS = [...]`, a list of memonaut.envs.Task.")
        yield validate_tasks(namespace["TASKS"], f"{path}: TASKS")
    finally:
        sys.path.remove(directory)


def _describe_exception(path: Path, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    line_numbers = [frame.lineno for frame in frames if frame.filename == str(path)]
    location = f"{path}, line {line_numbers[-1]}," if line_numbers else str(path)
    return f"{location} raised {type(error).__name__}: {error}"


def validate_tasks(tasks: object, name: str) -> list[Task]:
    """Return `tasks` as a list. Raise `InputError`, which calls the list `name`, if it is empty or has a bad item."""
    if not isinstance(tasks, list | tuple):
        raise InputError(f"{name} must be a list of Task objects, got {type(tasks).__name__}.")
    if not tasks:
        raise InputError(f"{name} is empty. Add at least one Task.")
    index_by_id: dict[str, int] = {}
    for index, task in enumerate(tasks):
        _validate_task(task, f"{name}[{index}]")
        first_index = index_by_id.setdefault(task.id, index)
        if first_index != index:
            raise InputError(f"{name}[{index}] has the id {task.id!r}, as item {first_index} does. Ids must be unique.")
    return list(tasks)


def _validate_task(task: object, name: str) -> None:
    if isinstance(task, type):
        raise InputError(
            f"{name} is the class {task.__name__}. Give an instance: {task.__name__}(id, instruction, url)."
        )
    if not isinstance(task, Task):
        raise InputError(f"{name} must be a memonaut.envs.Task, got {type(task).__name__}.")
    for field_name in ("id", "instruction", "url", "group"):
        value = getattr(task, field_name, None)
        if not isinstance(value, str):
            raise InputError(f"{name}.{field_name} must be a str, got {type(value).__name__}.")
    if not task.id:
        raise InputError(f"{name}.id is empty. Give each task a unique id.")
    if not task.instruction.strip() and type(task).prepare_page is Task.prepare_page:
        raise InputError(f"{name}.instruction is empty. Say what the agent should do.")
    if not isinstance(task.max_steps, int) or task.max_steps < 1:
        raise InputError(f"{name}.max_steps must be an int of at least 1, got {task.max_steps!r}.")
    try:
        parse_start_url(task.url)
    except InputError as error:
        raise InputError(f"{name}.url: {error}") from None


def hash_tasks(tasks: Sequence[Task], source_code: bytes = b"") -> str:
    """Return the digest that a resumed run must match. It omits ports, since a test server may get a new one."""
    digest = hashlib.sha256(source_code)
    for task in tasks:
        url = urlsplit(task.url)
        identity = [type(task).__name__, task.id, task.instruction, task.group, url.hostname, url.path, url.query]
        digest.update(json.dumps(identity).encode())
    return f"sha256:{digest.hexdigest()}"
