"""Validating the instruction and start URL that a user gives."""

from memonaut.core.errors import InputError
from memonaut.envs.security.urls import parse_start_url
from memonaut.envs.tasks import MAX_TASK_CHARACTERS, SURROGATE, Task


def create_task(instruction: str, url: str) -> Task:
    """Return a task without an id or a checker. Raises `InputError` if `instruction` or `url` is invalid."""
    if not instruction.strip():
        raise InputError("The task is empty. Say what the agent should do.")
    if len(instruction) > MAX_TASK_CHARACTERS:
        raise InputError(
            f"The task is {len(instruction):,} characters long, and at most {MAX_TASK_CHARACTERS:,} fit. Shorten it."
        )
    if SURROGATE.search(instruction + url):
        raise InputError("The task or URL has bytes that are not text. Check the terminal's encoding.")
    parse_start_url(url)
    return Task("", instruction, url)
