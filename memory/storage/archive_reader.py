"""Validates and reads an export's zip file. No member is extracted to a path that the archive names."""

import hashlib
import io
import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from memonaut.core.errors import InputError
from memonaut.envs.security.urls import Site
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.storage.archive_format import (
    ARCHIVE_FORMAT,
    MANIFEST_ADAPTER,
    MANIFEST_NAME,
    RECORD_ADAPTER,
    ArchiveManifest,
    replace_screenshots,
)
from memonaut.memory.storage.settings_table import DEFAULT_SETTINGS, validate_settings
from memonaut.memory.storage.stated_table import MAX_FACT_CHARACTERS

MEMBER_NAME = re.compile(rf"{MANIFEST_NAME}|episodes/(?:\d+\.json)?|images/(?:[0-9a-f]{{64}}\.jpg)?")
VALID_ID = re.compile(r"\w[\w.-]{0,99}", re.ASCII)  # an id can become a file name
MAX_MEMBER_BYTES = 256 * 10**6
MAX_IMAGE_PIXELS = 50 * 10**6
MAX_COMPRESSION_RATIO = 200
MAX_CLOCK_SKEW = timedelta(days=1)
MAX_CAUSE_CHARACTERS = 200
CACHED_IMAGE_COUNT = 64
MEMBER_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, KeyError)
ARCHIVE_ERRORS = (*MEMBER_ERRORS, TypeError, RuntimeError, Image.DecompressionBombError)


def is_archive(path: Path) -> bool:
    """Return whether `path` is a zip file, by its suffix or its content."""
    return path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path))


class ArchiveReader:
    """The export at `path`, to be imported into the directory `destination`.

    The constructor reads the whole archive, and raises `InputError` if it is invalid or past the limits.
    `damage` describes the members that are skipped.
    """

    def __init__(self, path: Path, destination: Path) -> None:
        self.damage: dict[str, None] = {}  # an ordered set
        self._read_cached_image = lru_cache(CACHED_IMAGE_COUNT)(self._read_image)
        try:
            self._zip = zipfile.ZipFile(path)
            self._validate_members(path, destination)
            self.manifest = self._read_manifest()
            for episode, _ in tqdm(self.read_episodes(), "Checking", self.manifest.episodes, delay=2, leave=False):
                _validate_episode(episode)
        except ARCHIVE_ERRORS as error:
            cause = " ".join(str(error).split())[:MAX_CAUSE_CHARACTERS].rstrip(".")
            raise InputError(f"{path} is not a valid Memonaut export: {cause}. Nothing of it was imported.") from None

    def close(self) -> None:
        """Close the zip file."""
        self._zip.close()

    def _validate_members(self, path: Path, destination: Path) -> None:
        members = self._zip.infolist()
        for member in members:
            if not MEMBER_NAME.fullmatch(member.filename):
                raise ValueError(f"it holds {member.filename!r}")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{member.filename} is compressed by another method than deflate")
        sizes = [member.file_size for member in members]
        max_total_bytes = max(MAX_MEMBER_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size)
        free_bytes = shutil.disk_usage(destination).free
        if sum(sizes) > min(max_total_bytes, free_bytes) or max(sizes, default=0) > MAX_MEMBER_BYTES:
            raise ValueError(f"it unpacks to {sum(sizes):,} bytes, which is past the limits or the disk's free space")

    def _read_manifest(self) -> ArchiveManifest:
        content = self._read_member(MANIFEST_NAME)
        archive_format = json.loads(content)["format"]
        if archive_format != ARCHIVE_FORMAT:
            raise ValueError(f"its format is {archive_format!r}, perhaps from a newer version")
        manifest = MANIFEST_ADAPTER.validate_json(content)
        for fact in manifest.stated:
            _validate_record(fact.id, fact.time)
            if len(fact.text) > MAX_FACT_CHARACTERS:
                raise ValueError(f"fact {fact.id} is longer than {MAX_FACT_CHARACTERS} characters")
            if fact.site:
                Site.parse(fact.site)
        validate_settings(manifest.settings)
        if manifest.blocklist is None and manifest.settings.get("full_size") == DEFAULT_SETTINGS["full_size"]:
            del manifest.settings["full_size"]  # 0.1.0 exported its default as if the user had set it
        if manifest.episodes > 2 * len(self._zip.infolist()):
            raise ValueError(f"most of its {manifest.episodes} episodes are missing")
        return manifest

    def _read_member(self, name: str) -> bytes:
        with self._zip.open(name) as member:
            return member.read(MAX_MEMBER_BYTES)  # the limit also bounds decompression

    def _read_image(self, digest: str | None) -> bytes:
        """Return the JPEG with `digest`, or no bytes if it is missing or damaged."""
        if digest is None:
            return b""
        try:
            content = self._read_member(f"images/{digest}.jpg")
            image = Image.open(io.BytesIO(content), formats=["JPEG"])
        except MEMBER_ERRORS:
            return b""
        if image.width * image.height > MAX_IMAGE_PIXELS:
            raise ValueError(f"a screenshot of {image.width}x{image.height} pixels is too large")
        return content if hashlib.sha256(content).hexdigest() == digest else b""

    def read_episodes(self) -> Iterator[tuple[Episode, bool]]:
        """Yield each readable episode, with whether it is pinned."""
        for index in range(self.manifest.episodes):
            try:
                record = RECORD_ADAPTER.validate_json(self._read_member(f"episodes/{index}.json"))
            except MEMBER_ERRORS:
                self.damage[f"episodes/{index}.json is missing or damaged."] = None
                continue
            images = list(map(self._read_cached_image, record.screenshots))
            for step, (digest, image) in enumerate(zip(record.screenshots, images, strict=True)):
                if digest and not image:
                    self.damage[f"The screenshot of step {step} of episode {record.episode.id} is damaged."] = None
            yield replace_screenshots(record.episode, images), record.pinned


def _validate_record(record_id: str, time_text: str) -> None:
    """Raise `ValueError` for an invalid id or time. A future time would make the user's own episodes age."""
    if not VALID_ID.fullmatch(record_id):
        raise ValueError(f"{record_id[:40]!r} is an invalid id")
    time = datetime.fromisoformat(time_text)
    if not time.tzinfo or time >= datetime.now(UTC) + MAX_CLOCK_SKEW:
        raise ValueError(f"the time of {record_id}, {time_text}, is in the future or has no time zone")


def _validate_episode(episode: Episode) -> None:
    _validate_record(episode.id, episode.started)
    for observation in list_observations(episode):
        width, height = observation.full_size or (1, 1)
        if min(width, height) <= 0 or width * height > MAX_IMAGE_PIXELS:
            raise ValueError(f"episode {episode.id} has an invalid full_size of {width}x{height} pixels")
