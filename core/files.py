"""Reads a user's files within size limits, and writes files atomically."""

import io
import tempfile
from pathlib import Path

from memonaut.core.errors import InputError

TEXT_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_bytes(path: Path, max_megabytes: int) -> bytes:
    """Return the content of `path`. Raises `InputError` if it is unreadable or larger than `max_megabytes`."""
    max_bytes = max_megabytes * 10**6
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} is larger than {max_megabytes} MB. Split it.")
    return content


def read_text(path: Path, max_megabytes: int = 100) -> str:
    """Return the text of `path`, which has one of `TEXT_ENCODINGS`, with universal newlines.

    Raises `InputError` if it is unreadable, larger than `max_megabytes`, or not text.
    """
    import chardet

    content = read_bytes(path, max_megabytes)
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=TEXT_ENCODINGS)["encoding"]
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8").read()
    except UnicodeError:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as text in UTF-8.") from None


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Write `content` to `path` with the permissions `mode`. A crash leaves either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory) / path.name
        temporary_path.touch(mode)
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
