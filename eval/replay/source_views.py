"""The viewer's data for what memory offered at a step, and for where each typed value came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Literal

from memonaut.envs.observation import format_line
from memonaut.eval.replay.images import get_restored_path, get_stored_path
from memonaut.eval.replay.locations import Location, find_line_box, find_order_box, get_target_box
from memonaut.eval.replay.repository import EpisodeRepository, StoredEpisode
from memonaut.memory.episodes import AttendedWord, Claim, Episode, GateResult, Source
from memonaut.memory.evidence import MAX_BLOCKS, Line, normalize_line, step_lines
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.ledger import SOURCE_PATTERN
from memonaut.memory.retrieval.bm25 import WORD_PATTERN

MAX_EVIDENCE_LINES = 3  # of one source
MAX_IMAGE_PAIRS = 3  # of one step, apart from a screenshot that the policy was given
OTHER_ATTEMPT_REASON = "The policy tried with and without it, and the decision without it was used."
REJECTION_REASONS: dict[GateResult | None, str] = {
    "passed": f"It passed the gate. {OTHER_ATTEMPT_REASON}",
    "low_score": "Its gate score is below the threshold.",
    "unusable": "Of an earlier episode, only a verified action that this page or task offers can be used.",
    "other_route": "A step follows only one earlier episode, and another one scored higher.",
    "block_limit": f"A step takes at most {MAX_BLOCKS} blocks, and others scored higher.",
    "switched_off": "You switched it off.",
    None: "The version that recorded this step did not record the reason.",
}


@dataclass(frozen=True)
class EvidenceView:
    """A recalled line.

    Attributes:
        step_index: Its step, or -1 for the episode's task.
        parts: Its text before, at and after the word that the readout attended to.
        attention_share: That word's share of the block's attention, or None for recalled text.
        location: None if the viewer can't open its step.
    """

    step_index: int
    parts: tuple[str, str, str]
    attention_share: float | None
    location: Location | None


@dataclass(frozen=True)
class ImagePair:
    """The paths of a recalled page's screenshot as it is stored, and as optical recall restores it."""

    stored: str
    restored: str
    is_thumbnail: bool


@dataclass(frozen=True)
class SourceView:
    """A `Source`, with the `reason` for its admission or rejection. `is_linked` if the viewer can open its episode."""

    episode_id: str
    first_step: int
    last_step: int
    role: str
    kind: Literal["block", "screenshot", "text"]
    score: float
    is_admitted: bool
    reason: str
    is_linked: bool
    task: str | None = None
    evidence: list[EvidenceView] = field(default_factory=list)
    images: ImagePair | None = None
    omits_images: bool = False  # an export does, for a page of an episode that it does not contain


@dataclass(frozen=True)
class ClaimView:
    """A typed or answered value, and its origin. `location` is set for a page that the viewer can open."""

    text: str
    origin: Literal["task", "earlier task", "fact", "page"] | None
    location: Location | None


def _create_source_view(source: Source, is_linked: bool) -> SourceView:
    kind: Literal["block", "screenshot", "text"]
    if source.attention or source.gate_result:
        kind = "block"
        reason = "The gate admitted it." if source.admitted else REJECTION_REASONS[source.gate_result]
    else:
        kind = "screenshot" if source.image else "text"
        reason = "It is among the best matches that fit the token budget." if source.admitted else OTHER_ATTEMPT_REASON
    return SourceView(
        episode_id=source.episode,
        first_step=source.first_step,
        last_step=source.last_step,
        role=source.role,
        kind=kind,
        score=source.score,
        is_admitted=source.admitted,
        reason=reason,
        is_linked=is_linked,
    )


class SourceResolver:
    """Looks up sources in `repository`.

    For an export, `is_included` says which episodes it contains. Of others, only what the policy was given is shown.
    """

    def __init__(self, repository: EpisodeRepository, is_included: Callable[[str], bool] = lambda _: True) -> None:
        self._is_included = is_included
        self._get_episode = cache(repository.get_episode)
        self._step_lines: dict[tuple[str, int], list[Line]] = {}

    def can_open(self, episode_id: str) -> bool:
        """Return whether the viewer can open the episode with `episode_id`."""
        return self._is_included(episode_id) and self._get_episode(episode_id) is not None

    def load_episodes(self, episode_ids: Sequence[str]) -> list[Episode]:
        """Return the episodes with `episode_ids` that still exist, whether or not an export contains them."""
        return [stored.episode for stored in map(self._get_episode, episode_ids) if stored]

    def resolve_claim(self, claim: Claim, episode_id: str) -> ClaimView:
        """Return the view of `claim`, which a step of the episode with `episode_id` made."""
        match = SOURCE_PATTERN.fullmatch(claim.source or "")
        if claim.source is None:
            return ClaimView(claim.text, None, None)
        if match is None:
            return ClaimView(claim.text, "fact", None)
        source_id, step_text, order_text = match.groups()
        if step_text is None:
            return ClaimView(claim.text, "task" if source_id == episode_id else "earlier task", None)
        stored = self._get_episode(source_id) if self.can_open(source_id) else None
        pages = list_observations(stored.episode) if stored else []
        step_index = int(step_text)
        if step_index >= len(pages):
            return ClaimView(claim.text, "page", None)
        box = find_order_box(pages[step_index], int(order_text), claim.text) if order_text else None
        return ClaimView(claim.text, "page", Location(source_id, step_index, claim.text, box))

    def resolve_sources(self, sources: Sequence[Source], recalled_lines: Sequence[str]) -> list[SourceView]:
        """Return the views of one step's `sources`, the admitted first and then by score.

        `recalled_lines` is the text that the policy was given at that step.
        """
        source_views = []
        image_paths: set[str] = set()
        for source in sorted(sources, key=lambda source: (not source.admitted, not source.image, -source.score)):
            view = self._resolve_source(source, recalled_lines)
            if view.images and (view.images.stored in image_paths or len(image_paths) >= MAX_IMAGE_PAIRS):
                view = replace(view, images=None)
            elif view.images:
                image_paths.add(view.images.stored)
            source_views.append(view)
        return source_views

    def _resolve_source(self, source: Source, recalled_lines: Sequence[str]) -> SourceView:
        view = _create_source_view(source, self.can_open(source.episode))
        stored = self._get_episode(source.episode)
        if (
            stored is None
            or not (view.is_linked or source.admitted)
            or source.last_step >= len(list_observations(stored.episode))
        ):
            return view
        evidence = list(islice(self._list_evidence(stored.episode, source, recalled_lines), MAX_EVIDENCE_LINES))
        if view.is_linked:
            view = replace(view, task=normalize_line(stored.episode.task), evidence=evidence)
        else:
            view = replace(view, evidence=[replace(line, location=None) for line in evidence])
        is_optical_text = source.segment is not None and source.admitted
        if source.image or (is_optical_text and view.is_linked):
            return replace(view, images=_get_image_pair(stored, source.first_step))
        return replace(view, omits_images=is_optical_text)

    def _get_step_lines(self, episode: Episode, step_index: int) -> list[Line]:
        key = (episode.id, step_index)
        if key not in self._step_lines:
            self._step_lines[key] = step_lines(episode.steps, step_index)
        return self._step_lines[key]

    def _list_evidence(self, episode: Episode, source: Source, recalled_lines: Sequence[str]) -> Iterator[EvidenceView]:
        if source.attention:
            yield from filter(None, (self._resolve_attended_word(episode, word) for word in source.attention))
        elif source.segment is not None:
            yield from _list_fetched_rows(episode, source)
        elif source.admitted and not source.image:
            yield from self._list_recalled_lines(episode, source, recalled_lines)

    def _list_recalled_lines(
        self, episode: Episode, source: Source, recalled_lines: Sequence[str]
    ) -> Iterator[EvidenceView]:
        """Yield the recalled lines of `source`. Of an earlier episode, whose pages recur, only the actions."""
        recalled_texts = {line.removeprefix("- ") for line in recalled_lines}
        for step_index in range(source.first_step, min(source.last_step + 1, len(episode.steps))):
            lines = self._get_step_lines(episode, step_index)
            first_index = len(lines) - 1 if source.role == "episodic" else 0
            for line_index, line in enumerate(lines[first_index:], first_index):
                if line.text in recalled_texts:
                    location = self._locate_line(episode, step_index, line_index)
                    yield EvidenceView(step_index, (line.text, "", ""), None, location)

    def _locate_line(self, episode: Episode, step_index: int, line_index: int, word: str = "") -> Location:
        lines = self._get_step_lines(episode, step_index)
        step = episode.steps[step_index]
        text = lines[line_index].text
        is_action = line_index == len(lines) - 1
        box = get_target_box(step) if is_action else find_line_box(step.observation, text, word)
        return Location(episode.id, step_index, text, box)

    def _resolve_attended_word(self, episode: Episode, word: AttendedWord) -> EvidenceView | None:
        is_in_step = 0 <= word.step < len(episode.steps)
        lines = [normalize_line(episode.task)]
        if is_in_step:
            lines = [line.text for line in self._get_step_lines(episode, word.step)]
        text = lines[word.line] if word.line < len(lines) else ""
        matches = list(WORD_PATTERN.finditer(text))
        if word.word >= len(matches):
            return None
        start, end = matches[word.word].span()
        location = self._locate_line(episode, word.step, word.line, text[start:end]) if is_in_step else None
        return EvidenceView(word.step, (text[:start], text[start:end], text[end:]), word.share, location)


def _list_fetched_rows(episode: Episode, source: Source) -> Iterator[EvidenceView]:
    observation = list_observations(episode)[source.first_step]
    for row in observation.all_rows:
        if source.segment is not None and any(segment.order == source.segment for segment in row):
            text = format_line(row)
            location = Location(episode.id, source.first_step, text, find_order_box(observation, source.segment, text))
            yield EvidenceView(source.first_step, (text, "", ""), None, location)


def _get_image_pair(stored: StoredEpisode, step_index: int) -> ImagePair | None:
    stored_path = get_stored_path(stored, step_index)
    if stored_path is None:
        return None
    is_thumbnail = list_observations(stored.episode)[step_index].full_size is not None
    return ImagePair(stored_path, get_restored_path(stored, step_index), is_thumbnail)
