"""Episodes as files that need no server: an exported page or GIF, and an evaluation's replay pages."""

import base64
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import quote

from memonaut.core.errors import InputError
from memonaut.core.files import write_atomically
from memonaut.eval.diagnosis.summary import Diagnosis, create_diagnosis
from memonaut.eval.replay.gif import render_gif
from memonaut.eval.replay.images import STORED_PREFIX, read_image
from memonaut.eval.replay.page import parse_page_data, render_page
from memonaut.eval.replay.repository import EpisodeRepository, EpisodeRow, StoredEpisode, create_episode_row
from memonaut.eval.replay.source_views import SourceResolver
from memonaut.eval.replay.views import EpisodeView, StepView, build_episode_view, build_step_view
from memonaut.eval.results.run_directory import REPORT_NAME, is_paired_arm, wrap_write_errors
from memonaut.memory.storage import external_copies

LINKED_PAGE_SOURCES = "img-src data: file: 'self'"


@dataclass
class PageData:
    """What a page embeds in place of a server.

    Attributes:
        episodes: The rows of its list.
        responses: What the server would return, by path.
        image_urls: By image path.
        report_url: For an evaluation's page, the report. Other episodes are then pages in the same directory.
        page_urls: The pages in other directories, by episode id.
    """

    episodes: list[EpisodeRow] = field(default_factory=list)
    responses: dict[str, EpisodeView | StepView] = field(default_factory=dict)
    image_urls: dict[str, str] = field(default_factory=dict)
    report_url: str | None = None
    page_urls: dict[str, str] = field(default_factory=dict)

    def add_episode(
        self, stored: StoredEpisode, diagnosis: Diagnosis, resolver: SourceResolver, get_url: Callable[[str], str]
    ) -> None:
        """Add the views of `stored` and of its steps. `get_url` returns the URL for an image path."""
        episode = stored.episode
        episode_view = build_episode_view(stored, diagnosis)
        self.episodes.append(create_episode_row(episode, len(episode.steps), stored.arm, diagnosis.outcome))
        self.responses[f"episode/{episode.id}"] = episode_view
        image_paths = [frame.image for frame in episode_view.frames if frame.image]
        for index in range(len(episode.steps)):
            step_view = build_step_view(episode, index, resolver)
            self.responses[f"step/{episode.id}/{index}"] = step_view
            for pair in filter(None, (source.images for source in step_view.sources)):
                image_paths += [pair.stored, pair.restored]
        for path in image_paths:
            if path not in self.image_urls:
                self.image_urls[path] = get_url(path)


def _create_data_url(repository: EpisodeRepository, image_path: str) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(read_image(repository, image_path)).decode()}"


def _create_linked_url(repository: EpisodeRepository, image_path: str) -> str:
    """Return the relative URL of a screenshot in the store. A restored image has no file, and is embedded."""
    if not image_path.startswith(STORED_PREFIX):
        return _create_data_url(repository, image_path)
    screenshot_hash = image_path.removeprefix(STORED_PREFIX)
    return f"../images/{screenshot_hash[:2]}/{screenshot_hash}.jpg"


def get_page_path(arm_directory: Path, episode_id: str) -> Path:
    """Return the path of an episode's replay page in an evaluation's `arm_directory`."""
    return arm_directory / "replays" / f"{episode_id}.html"


def write_linked_page(repository: EpisodeRepository, episode_id: str, arm_directory: Path) -> None:
    """Write an episode's replay page. It uses the store's screenshot files, and links to the report."""
    stored = repository.find_episode(episode_id)
    data = PageData(report_url=f"../../{REPORT_NAME}" if is_paired_arm(arm_directory) else f"../{REPORT_NAME}")
    get_url = partial(_create_linked_url, repository)
    data.add_episode(stored, create_diagnosis(stored.episode), SourceResolver(repository), get_url)
    path = get_page_path(arm_directory, episode_id)
    with wrap_write_errors(path):
        write_atomically(path, render_page(data, LINKED_PAGE_SOURCES))


def update_linked_page(repository: EpisodeRepository, stored: StoredEpisode, diagnosis: Diagnosis) -> None:
    """Put `diagnosis` into the replay page of `stored`, if that exists and is from this version.

    The page quotes nothing from the verified run, so forgetting that run leaves no copy in it.
    """
    path = get_page_path(repository.stores[stored.arm].directory, stored.episode.id)
    data = parse_page_data(path.read_bytes()) if path.is_file() else {}
    if "responses" not in data:
        return
    data["responses"][f"episode/{stored.episode.id}"]["diagnosis"] = diagnosis.remove_reference_content()
    if diagnosis.reference:
        reference = repository.find_episode(diagnosis.reference.episode_id)
        reference_path = get_page_path(repository.stores[reference.arm].directory, reference.episode.id)
        relative_path = Path(os.path.relpath(reference_path, path.parent))
        data["page_urls"] = {reference.episode.id: quote(relative_path.as_posix())}
    with wrap_write_errors(path):
        write_atomically(path, render_page(data, LINKED_PAGE_SOURCES))


def _render_standalone_page(repository: EpisodeRepository, episodes: Sequence[StoredEpisode]) -> bytes:
    included_ids = {stored.episode.id for stored in episodes}
    resolver = SourceResolver(repository, included_ids.__contains__)
    data = PageData()
    for stored in episodes:
        diagnosis = repository.diagnose_episode(stored)
        if diagnosis.reference and diagnosis.reference.episode_id not in included_ids:
            diagnosis = diagnosis.remove_reference_content()
        data.add_episode(stored, diagnosis, resolver, partial(_create_data_url, repository))
    return render_page(data)


def _record_copy(repository: EpisodeRepository, stored: StoredEpisode, path: Path) -> None:
    """Record which episodes `path` has content of, so that forgetting one of them names it."""
    steps = stored.episode.steps
    episode_ids = {source.episode for step in steps for source in step.recalled if source.admitted}
    episode_ids.add(stored.episode.id)
    if any(step.given and step.given.facts for step in steps):
        episode_ids.add("")  # anything in the store, since stated facts belong to no episode
    external_copies.record_copy(repository.stores[stored.arm], "export", path, episode_ids)


def export_episodes(repository: EpisodeRepository, names: Sequence[str], path: Path) -> None:
    """Write the episodes that `names` identify to `path`, as a page or a GIF by its suffix.

    A page holds these episodes, and of others only what these were given. Raises `InputError` for an unknown name,
    another suffix, or a GIF of anything but one episode with steps.
    """
    episodes = [repository.find_episode(name) for name in names]
    suffix = path.suffix.lower()
    if suffix in (".html", ".htm"):
        content = _render_standalone_page(repository, episodes)
    elif suffix == ".gif" and len(episodes) == 1 and episodes[0].screenshot_hashes:
        content = render_gif(repository, episodes[0])
    else:
        raise InputError(f"--export takes FILE.html, or FILE.gif for one episode that has steps, got {path.name}.")
    for stored in episodes:
        _record_copy(repository, stored, path)
    with wrap_write_errors(path):
        write_atomically(path, content)
