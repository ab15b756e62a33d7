"""A store's screenshots, as content-addressed files."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeGuard

from memonaut.core.files import write_atomically

PREFIX_LENGTH = 2  # the hexadecimal digits that name a subdirectory


def _is_digest(value: object) -> TypeGuard[str]:
    """Return whether `value` is a SHA-256 digest. Any other value from a database could name another file."""
    return isinstance(value, str) and bool(re.fullmatch("[0-9a-f]{64}", value))


class ImageDirectory:
    """JPEG files under `directory`, each named by its SHA-256 digest, so that equal images are stored once."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def _get_path(self, digest: str) -> Path:
        return self._directory / digest[:PREFIX_LENGTH] / f"{digest}.jpg"

    def write_image(self, image: bytes) -> str | None:
        """Store `image` unless an intact copy exists, and return its digest. Return None if `image` is empty."""
        if not image:
            return None
        digest = hashlib.sha256(image).hexdigest()
        if not self.read_image(digest):
            self._directory.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._get_path(digest), image)
        return digest

    def read_image(self, digest: str | None) -> bytes:
        """Return the image with `digest`, or no bytes if its file is missing or has another digest."""
        if not (_is_digest(digest) and self._get_path(digest).is_file()):
            return b""
        content = self._get_path(digest).read_bytes()
        return content if hashlib.sha256(content).hexdigest() == digest else b""

    def delete_image(self, digest: str) -> None:
        """Delete the image with `digest`, if there is one."""
        if _is_digest(digest):
            self._get_path(digest).unlink(missing_ok=True)

    def delete_unused_files(self, list_used_digests: Callable[[str], Iterable[str]]) -> None:
        """Delete temporary files, and all images except those that `list_used_digests` returns for their prefix."""
        for subdirectory in self._directory.glob("*"):
            used_names = {f"{digest}.jpg" for digest in list_used_digests(subdirectory.name)}
            for path in subdirectory.glob("*"):
                if path.name in used_names:
                    continue
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
