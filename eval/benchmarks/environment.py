"""What benchmarks need from the machine: Python's HTML documentation, and environment variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.envs.pydocs import DEBIAN_DOCS


def locate_python_docs(docs: Path | None) -> Path:
    """Return the directory `docs`, or Debian's if it is None. Raises `InputError` if it lacks the documentation."""
    directory = docs or DEBIAN_DOCS
    if not (directory / "library/csv.html").exists():
        raise InputError(f"Python's HTML docs are not in {directory}. Install python3-doc, or name them with --docs.")
    return directory


@contextmanager
def override_variable(name: str, value: str) -> Iterator[None]:
    """Set the environment variable `name` to `value` inside the context."""
    previous_value = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ[name]
        else:
            os.environ[name] = previous_value
