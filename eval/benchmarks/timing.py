"""Measuring the duration of a call, and the duration and memory of a `memonaut` command."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

import psutil

from memonaut.core.errors import MemonautError

MEMONAUT_COMMAND = [sys.executable, "-c", "from memonaut.cli.main import main; main()"]
POLL_SECONDS = 0.01


class CommandCost(TypedDict):
    """The wall time of a command, and its peak resident memory in megabytes."""

    seconds: float
    mb: int


def time_call[**Parameters](
    function: Callable[Parameters, object], *arguments: Parameters.args, **keywords: Parameters.kwargs
) -> float:
    """Call `function` with `arguments` and `keywords`, and return the seconds that it took."""
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def convert_to_ms(seconds: float) -> float:
    """Return `seconds` in milliseconds, to one decimal."""
    return round(1000 * seconds, 1)


def measure_command(home_directory: Path, *arguments: str) -> CommandCost:
    """Run `memonaut` with `arguments` in `home_directory`, and return its cost. Raises `MemonautError` if it fails."""
    environment = os.environ | {"MEMONAUT_HOME": str(home_directory)}
    peak_bytes = 0
    start = time.perf_counter()
    with psutil.Popen([*MEMONAUT_COMMAND, *arguments], env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(POLL_SECONDS)
    if process.returncode:
        raise MemonautError(f"`memonaut {' '.join(arguments)}` exited with status {process.returncode}.")
    return CommandCost(seconds=round(time.perf_counter() - start, 2), mb=round(peak_bytes / 1e6))
