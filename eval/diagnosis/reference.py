"""Choosing the verified run that a failed episode is compared with."""

from collections.abc import Callable, Sequence

from memonaut.agent.workflows.selection import select_match
from memonaut.envs.security.urls import get_site
from memonaut.envs.task_metadata import parse_task_id
from memonaut.eval.diagnosis.task_text import list_words, measure_overlap
from memonaut.memory.episodes import Episode

MAX_CANDIDATE_COUNT = 8  # verified episodes that are loaded to match their wording with one task


def _get_template(episode: Episode) -> tuple[str, ...] | None:
    """Return a key that is equal for a suite's tasks of one template. Their server's port differs between runs."""
    metadata = parse_task_id(episode.task_id)
    return (metadata.source.family, metadata.group, metadata.variant) if metadata.source.is_suite else None


def select_reference(
    episode: Episode, verified_headers: Sequence[Episode], load_episode: Callable[[str], Episode]
) -> Episode | None:
    """Return the verified run that is most like `episode`, or None if none is of the same or a sibling task.

    A sibling is a task of the same template in a suite, or a task on the same site whose workflow fits.
    `verified_headers` have no steps, and are oldest first. `load_episode` returns an episode by its id.
    """
    template = _get_template(episode)
    site = get_site(episode.url)
    words = list_words(episode.task)
    candidates = [header for header in reversed(verified_headers) if header.id != episode.id]
    if template:
        candidates = [header for header in candidates if _get_template(header) == template]
    else:
        candidates = [header for header in candidates if get_site(header.url) == site]

    def rank_candidate(header: Episode) -> tuple[bool, bool, float]:
        is_same_instance = parse_task_id(header.task_id).instance == parse_task_id(episode.task_id).instance
        return header.task == episode.task, is_same_instance, measure_overlap(words, list_words(header.task))

    candidates.sort(key=rank_candidate, reverse=True)
    if candidates and (template or candidates[0].task == episode.task):
        return load_episode(candidates[0].id)
    loaded = [load_episode(header.id) for header in candidates[:MAX_CANDIDATE_COUNT]]
    match = select_match(episode.task, episode.url, loaded)
    return next((other for other in loaded if match and other.id == match.workflow.episode.id), None)
