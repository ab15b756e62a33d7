"""The members of an export's zip file. docs/storage.md describes the format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.storage.block_transfer import ExportedBlocks
from memonaut.memory.storage.stated_table import StatedRow

ARCHIVE_FORMAT = 1
MANIFEST_NAME = "memonaut.json"


@dataclass
class EpisodeRecord:
    """The content of episodes/N.json. `screenshots` has the digest of each observation's image, or None."""

    episode: Episode
    screenshots: list[str | None]
    pinned: bool = False


@dataclass
class ArchiveManifest:
    """The content of memonaut.json. `episodes` is their count."""

    format: int
    episodes: int
    settings: dict[str, int]
    stated: list[StatedRow]
    blocklist: ExportedBlocks | None = None  # absent from the exports of 0.1.0


RECORD_ADAPTER = TypeAdapter(EpisodeRecord)
MANIFEST_ADAPTER = TypeAdapter(ArchiveManifest)


def replace_screenshots(episode: Episode, screenshots: Sequence[bytes]) -> Episode:
    """Return a copy of `episode` with these `screenshots`. Raises `ValueError` unless there is one per observation."""
    observations = [
        replace(observation, screenshot=screenshot)
        for observation, screenshot in zip(list_observations(episode), screenshots, strict=True)
    ]
    steps = [replace(step, observation=observations[index]) for index, step in enumerate(episode.steps)]
    return replace(episode, steps=steps, final=episode.final and observations[-1])
