"""Saving what pages download, within an episode's limits on the number and the size of files."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from playwright.async_api import Download, Error

from memonaut.core.settings import get_home_directory
from memonaut.envs.browser.chromium import get_error_summary
from memonaut.envs.browser.config import BrowserConfig

BYTES_PER_MEGABYTE = 10**6
SIZE_POLL_SECONDS = 0.05
DIRECTORY_MODE = 0o700


class _LimitError(Exception):
    """A download that exceeds a limit. The message names the setting."""


class Downloads:
    """One episode's downloads, which the browser writes to `staging_directory`, saved under `config.download_dir`.

    `redact` removes secrets from a file's name.
    """

    def __init__(self, config: BrowserConfig, staging_directory: Path, redact: Callable[[str], str]) -> None:
        self._config = config
        self._directory = Path(config.download_dir or get_home_directory() / "downloads").absolute()
        self._staging_directory = staging_directory
        self._redact = redact
        self._tasks: list[asyncio.Task[Path | str]] = []  # each gives the saved path, or an error message
        self._accepted_downloads: set[Download] = set()  # running or saved
        self._saved_bytes = 0

    @property
    def running_count(self) -> int:
        """The number of unfinished downloads."""
        return sum(not task.done() for task in self._tasks)

    def start_download(self, download: Download) -> None:
        """Save `download` in the background."""
        self._tasks.append(asyncio.create_task(self._run_download(download)))

    async def wait_until_saved(self, seconds: float) -> None:
        """Wait up to `seconds` for all downloads to finish."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    def take_results(self) -> tuple[list[str], list[str]]:
        """Return the saved paths and the error messages of the downloads that have finished since the last call."""
        results = [task.result() for task in self._tasks if task.done()]
        self._tasks = [task for task in self._tasks if not task.done()]
        paths = [str(result) for result in results if isinstance(result, Path)]
        errors = [result for result in results if isinstance(result, str)]
        return paths, errors

    async def _run_download(self, download: Download) -> Path | str:
        name = Path(self._redact(download.suggested_filename)).name
        try:
            await self._wait_within_limits(download)
            path = self._create_unique_file(Path(name))
            await download.save_as(path)
            byte_count = path.stat().st_size
        except (Error, OSError, _LimitError) as error:
            self._accepted_downloads.discard(download)
            with suppress(Error):
                await download.cancel()
                await download.delete()
            reason = get_error_summary(error) if isinstance(error, Error) else error
            return f"The download of {name} failed ({reason})."
        with suppress(Error):
            await download.delete()  # the staged copy
        self._saved_bytes += byte_count
        return path

    async def _wait_within_limits(self, download: Download) -> None:
        """Wait until the browser has all of `download`. Raises `_LimitError` as soon as it exceeds a limit."""
        if len(self._accepted_downloads) >= self._config.max_downloads:
            raise _LimitError(f"an episode saves at most max_downloads = {self._config.max_downloads} files")
        self._accepted_downloads.add(download)
        completion = asyncio.ensure_future(download.path())
        try:
            while not completion.done():
                await asyncio.wait([completion], timeout=SIZE_POLL_SECONDS)
                total_bytes = self._saved_bytes + _measure_directory(self._staging_directory)
                if total_bytes > self._config.max_download_mb * BYTES_PER_MEGABYTE:
                    raise _LimitError(f"an episode saves at most max_download_mb = {self._config.max_download_mb} MB")
            completion.result()
        finally:
            if not completion.cancel() and not completion.cancelled():
                completion.exception()  # retrieved, so that asyncio doesn't log it

    def _create_unique_file(self, name: Path) -> Path:
        """Return a new empty file called `name`, with a number if that exists already."""
        self._directory.mkdir(DIRECTORY_MODE, parents=True, exist_ok=True)
        numbered_names = (f"{name.stem} ({number}){name.suffix}" for number in count(1))
        path = self._directory / name
        while True:
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                path = self._directory / next(numbered_names)
            else:
                return path


def _measure_directory(directory: Path) -> int:
    """Return the total size in bytes of the files directly in `directory`."""
    byte_count = 0
    for path in directory.iterdir():
        with suppress(FileNotFoundError):  # the browser renames a file when it is complete
            byte_count += path.stat().st_size
    return byte_count
