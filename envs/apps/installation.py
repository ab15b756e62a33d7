"""Installing applications on demand, each into a directory of its own in the user's cache."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from memonaut.core.errors import InputError
from memonaut.envs.apps.application import Application

COMMAND_TIMEOUT_SECONDS = 1800
MAX_ERROR_CHARACTERS = 2000


def install_application(application: Application) -> tuple[Path, Path]:
    """Install `application` unless it is cached, and return its software directory and its seed data directory."""
    root = user_cache_path("memonaut") / "apps" / f"{application.name}-{application.version}"
    root.mkdir(parents=True, exist_ok=True)
    software_directory = root / f"software-{sys.implementation.cache_tag}"
    data_directory = root / f"data-{application.data_revision}"
    with FileLock(root / "lock"):
        _build_once(software_directory, application.install)
        _build_once(data_directory, partial(application.create_data, software_directory))
    return software_directory, data_directory


def _build_once(directory: Path, build: Callable[[Path], None]) -> None:
    """Call `build` on an empty `directory`, unless an earlier call completed."""
    marker = directory.with_name(f"{directory.name}.complete")
    if marker.exists() and directory.exists():
        return
    print(f"Preparing {directory}", file=sys.stderr)
    marker.unlink(missing_ok=True)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    build(directory)
    marker.touch()


def run_command(
    arguments: Sequence[str | Path],
    directory: Path | None = None,
    environment: Mapping[str, str] | None = None,
    standard_input: str = "",
) -> str:
    """Run a command in `directory`, and return its standard output. Raise `InputError` with its output if it fails."""
    command = [str(argument) for argument in arguments]
    result = subprocess.run(
        command,
        cwd=directory,
        env={**os.environ, **(environment or {})},
        input=standard_input,
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
        check=False,
    )
    if result.returncode:
        output = (result.stdout + result.stderr)[-MAX_ERROR_CHARACTERS:]
        raise InputError(f"`{shlex.join(command)}` failed with status {result.returncode}:\n{output}")
    return result.stdout


def get_python(software_directory: Path) -> Path:
    """Return the interpreter of the virtual environment in `software_directory`."""
    return software_directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_python_packages(software_directory: Path, requirements_file: Path) -> None:
    """Create a virtual environment with exactly the packages that `requirements_file` pins."""
    run_command([sys.executable, "-m", "venv", "--without-pip", software_directory])
    pip = [sys.executable, "-m", "pip", "--python", str(get_python(software_directory))]
    run_command([*pip, "install", "--no-deps", "--no-compile", "--requirement", requirements_file])
