"""The other wordings of recorded `apps` tasks, saved beside the store so that training needs no application."""

import json
from collections.abc import Iterable
from pathlib import Path

from memonaut.core.files import write_atomically
from memonaut.envs.apps.task import ApplicationTask
from memonaut.envs.tasks import Task

FILE_NAME = "phrasings.json"

type Phrasings = dict[str, list[str]]  # all wordings, by the recorded one


def load_phrasings(store_directory: Path) -> Phrasings:
    """Return the saved wordings, or none for a store without `apps` episodes."""
    path = store_directory / FILE_NAME
    return json.loads(path.read_bytes()) if path.exists() else {}


def save_phrasings(store_directory: Path, tasks: Iterable[Task]) -> None:
    """Add the wordings of `tasks`. A login task is left out, since its password is not to be stored."""
    phrasings = load_phrasings(store_directory)
    for task in tasks:
        if isinstance(task, ApplicationTask) and task.scenario.logged_in:
            phrasings[task.instruction] = [text.format(**task.scenario.values) for text in task.scenario.phrasings]
    if phrasings:
        write_atomically(store_directory / FILE_NAME, json.dumps(phrasings).encode())
