"""The paths by which views refer to screenshots: image/HASH as it is stored, and restored/EPISODE/STEP."""

import re
from dataclasses import replace

from memonaut.eval.replay.repository import EpisodeRepository, StoredEpisode
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.optical.rendering import restore_screenshot

STORED_PREFIX = "image/"
RESTORED_PATH = re.compile(r"restored/(?P<episode_id>.+)/(?P<step_index>[0-9]{1,9})")


def get_stored_path(stored: StoredEpisode, step_index: int) -> str | None:
    """Return the path of the screenshot at `step_index`, or None if that step has none."""
    hashes = stored.screenshot_hashes
    screenshot_hash = hashes[step_index] if step_index < len(hashes) else None
    return screenshot_hash and STORED_PREFIX + screenshot_hash


def get_restored_path(stored: StoredEpisode, step_index: int) -> str:
    """Return the path of the screenshot at `step_index` as optical recall gives it to a policy."""
    return f"restored/{stored.episode.id}/{step_index}"


def read_image(repository: EpisodeRepository, path: str) -> bytes:
    """Return the JPEG that `path` refers to, or no bytes if there is none."""
    if path.startswith(STORED_PREFIX):
        return repository.read_screenshot(path.removeprefix(STORED_PREFIX))
    match = RESTORED_PATH.fullmatch(path)
    stored = repository.get_episode(match["episode_id"]) if match else None
    if match is None or stored is None:
        return b""
    step_index = int(match["step_index"])
    stored_path = get_stored_path(stored, step_index)
    screenshot = read_image(repository, stored_path) if stored_path else b""
    return screenshot and restore_screenshot(
        replace(list_observations(stored.episode)[step_index], screenshot=screenshot)
    )
