"""Loading and filtering the tasks of an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from memonaut.core.errors import InputError
from memonaut.envs.datasets.file_task import FileTask
from memonaut.envs.datasets.loader import hash_files, list_task_files, load_tasks
from memonaut.envs.suites import SUITES, open_suite_tasks
from memonaut.envs.tasks import FIRST_TEST_SEED, Task
from memonaut.eval.python_suite import hash_tasks, is_python_file, open_python_suite, validate_tasks
from memonaut.eval.results.metrics import get_application

DEFAULT_SEEDS = range(FIRST_TEST_SEED, FIRST_TEST_SEED + 8)


class Selection(NamedTuple):
    """The keywords of `evaluate` that choose and complete its tasks."""

    only: Sequence[str] | None = None
    seeds: range | None = None
    limit: int | None = None
    sites: Mapping[str, str] | None = None
    references: str | Path | None = None


@contextmanager
def open_tasks(source: str | Sequence[Task], selection: Selection) -> Iterator[tuple[list[Task], str]]:
    """Yield the selected tasks, and a name for their source that changes with its content."""
    if not isinstance(source, str):
        own_tasks = validate_tasks(source, "source")
        yield _filter_tasks(own_tasks, selection, "The list of tasks"), hash_tasks(own_tasks)
    elif source in SUITES:
        seeds = DEFAULT_SEEDS if selection.seeds is None else selection.seeds
        with open_suite_tasks(source, selection.only, seeds) as tasks:
            yield list(islice(tasks, selection.limit)), source
    elif is_python_file(source):
        with open_python_suite(Path(source)) as own_tasks:
            yield _filter_tasks(own_tasks, selection, source), hash_tasks(own_tasks, Path(source).read_bytes())
    else:
        file_tasks = _filter_tasks(load_tasks(source, selection.sites, selection.references), selection, source)
        _check_placeholders(file_tasks)
        yield list(file_tasks), hash_files(list_task_files(Path(source)))


def _get_names(task: Task) -> set[str]:
    return {task.id, task.group, get_application(task.group) or task.group}


def _filter_tasks[T: Task](tasks: Sequence[T], selection: Selection, source_name: str) -> list[T]:
    only = set(selection.only or ())
    if unknown_names := only.difference(*map(_get_names, tasks)):
        raise InputError(f"{source_name} has no group or task id {min(unknown_names)!r}.")
    return [task for task in tasks if not only or only & _get_names(task)][: selection.limit]


def _check_placeholders(tasks: Sequence[FileTask]) -> None:
    if missing := sorted({name for task in tasks for name in task.unfilled}):
        options = " ".join(f"--site {name}=URL" for name in missing)
        raise InputError(f"These tasks run on sites that you host. Give {options}, or leave them out with --only.")


def check_logins(tasks: Sequence[Task]) -> None:
    """Raise `InputError` if a task's login file is missing, since that failure would be attributed to the agent."""
    if missing := sorted({task.login for task in tasks if task.login and not Path(task.login).is_file()}):
        raise InputError(
            f"These tasks start logged in, and {missing[0]} is not in the working directory. "
            "Make it with `save_state` or WebArena's auto_login.py, or give one login for all with --state."
        )
