"""Optical recall: the locator selects entries, and their text or restored screenshot comes from the record."""

import re
from collections.abc import Sequence
from functools import cached_property
from heapq import nlargest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from memonaut.core.errors import ModelError, log
from memonaut.envs.observation import Observation
from memonaut.memory.baselines import TextMemory
from memonaut.memory.episodes import Episode, Source
from memonaut.memory.evidence import normalize_line
from memonaut.memory.interface import Recollection
from memonaut.memory.optical.encoding import Entry
from memonaut.memory.optical.index import OpticalIndex
from memonaut.memory.optical.rendering import restore_screenshot
from memonaut.memory.procedures import TokenCounter, count_line_tokens, recall_procedures
from memonaut.memory.storage.encoding_cache import ArrayCache

if TYPE_CHECKING:
    from memonaut.memory.optical.locator import Locator
    from memonaut.memory.retrieval.sentence_encoder import SentenceEncoder

MAX_HIT_COUNT = 40  # hits per recall
HIT_PROBABILITY = 0.4  # an entry at or above it is a hit
MIN_RELATIVE_ODDS = 1e-3  # of the best entry's. Those above are hits too, since a miss costs more than an extra line
MIN_BEST_PROBABILITY = 0.02  # below it, nothing is recalled
LEADING_HIT_COUNT = 8  # these precede the BM25 hits
BM25_HIT_COUNT = 2  # the entries that best match the task's words, which finds rare names
EARLIER_EPISODE_PENALTY = 1.0  # subtracted from the logit of another episode's entry
MAX_PENDING_CHARACTERS = 4000  # that may wait to be encoded, which bounds the latency of a recall
Hit = tuple[Entry, float]  # with its probability


def _shorten_titles(titles: set[str]) -> dict[str, str]:
    """Map each of `titles` to itself without the suffix that they all share, which is the site's name."""
    parts_by_title = {title: re.split(r"(?= [-|—·] )", normalize_line(title)) for title in titles}
    has_shared_suffix = len(titles) > 1 and len({parts[-1] for parts in parts_by_title.values()}) == 1
    return {
        title: "".join(parts[:-1] if has_shared_suffix else parts) or parts[0]
        for title, parts in parts_by_title.items()
    }


def _format_passage(entry: Entry, image_entry: Entry | None) -> list[str]:
    """Return the lines of `entry`. If `image_entry` shows its page, they start with the number of its box."""
    if entry.passage is None:
        return []
    prefix = "- "
    if image_entry and image_entry.observation is entry.observation:
        rows = (row for row in entry.observation.rows if entry.passage.segment in row)
        prefix = next((f"- [{row[0].order}] " for row in rows), prefix)
    return [f"{prefix}{line}" for line in entry.text.splitlines()]


def format_hits(
    hits: Sequence[Hit],
    episode_id: str,
    token_budget: int,
    count_tokens: TokenCounter,
    image_entry: Entry | None = None,
) -> tuple[list[str], list[Source]]:
    """Return the lines and sources of the `hits` that fit in `token_budget`, grouped under their pages' titles.

    `episode_id` is the running episode's. `image_entry` is the hit whose screenshot is recalled, which always fits.
    """
    titles = _shorten_titles({entry.observation.title for entry, _ in hits})
    lines_by_heading: dict[str, list[str]] = {}
    sources = []
    for entry, probability in hits:
        is_own = entry.episode.id == episode_id
        title = titles[entry.observation.title]
        heading = f"on {title}" if is_own else f"earlier on {title}"
        lines = _format_passage(entry, image_entry)
        if heading not in lines_by_heading:
            lines.insert(0, heading)
        token_count = count_line_tokens(lines, count_tokens)
        if token_count > token_budget and entry is not image_entry:
            continue
        token_budget -= token_count
        lines_by_heading.setdefault(heading, []).extend(lines)
        source = Source(
            entry.episode.id,
            first_step=entry.step,
            last_step=entry.step,
            role="working" if is_own else "episodic",
            score=round(probability, 4),
            segment=entry.passage.segment.order if entry.passage else None,
            image=entry.passage is None,
        )
        sources.append(source)
    return [line for lines in lines_by_heading.values() for line in lines], sources


class OpticalMemory:
    """Recalls the procedures of verified episodes, then the entries that the locator selects from any step.

    The text fits in `token_budget`. The locator is loaded from `locator_directory` when it is first needed.
    If the sentence encoder can't be loaded, this falls back to `TextMemory`.
    """

    mode = "optical"

    def __init__(
        self, token_budget: int, count_tokens: TokenCounter, locator_directory: Path, cache: ArrayCache | None = None
    ) -> None:
        self._token_budget = token_budget
        self._count_tokens = count_tokens
        self._locator_directory = locator_directory
        self._text_memory = TextMemory(token_budget, count_tokens)
        # By the id of an observation, which the value keeps alive.
        self._restored_screenshots: dict[int, tuple[Observation, bytes]] = {}
        self.index = OpticalIndex(cache)

    @cached_property
    def _models(self) -> tuple[Locator, SentenceEncoder] | None:
        from memonaut.memory.optical.locator import load_locator
        from memonaut.memory.retrieval.sentence_encoder import get_sentence_encoder

        locator = load_locator(self._locator_directory)
        try:
            return locator, get_sentence_encoder()
        except ModelError as error:
            log.warning("Earlier pages are recalled by their words alone. %s", error)
            return None

    def update_index(
        self, episode: Episode, earlier: Sequence[Episode] = (), max_pending_characters: int = MAX_PENDING_CHARACTERS
    ) -> None:
        """Queue the new entries of `episode` and `earlier`, and encode them if over `max_pending_characters` wait.

        A short episode that never recalls therefore loads no model.
        """
        self.index.queue_entries(episode, earlier)
        if not self.index.entries:
            self._restored_screenshots.clear()
        if self.index.pending_character_count > max_pending_characters and self._models:
            self.index.encode_pending(self._models[1])

    def _locate_hits(self, episode: Episode, observation: Observation, earlier: Sequence[Episode]) -> list[Hit]:
        """Return the entries to recall, best first, and the newer of equals first."""
        self.update_index(episode, earlier, max_pending_characters=0)
        rows = self.index.list_candidate_rows(observation, {episode.id, *(other.id for other in earlier)})
        if not (len(rows) and self._models):
            return []
        from memonaut.memory.optical.features import build_locator_input

        locator, encoder = self._models
        entries = [self.index.entries[row] for row in rows]
        logits = locator(build_locator_input(self.index, rows, episode.task, observation, encoder.embed)).numpy()
        logits = logits - EARLIER_EPISODE_PENALTY * np.array([entry.episode.id != episode.id for entry in entries])
        probabilities = 1 / (1 + np.exp(-logits))
        if probabilities.max() < MIN_BEST_PROBABILITY:
            return []
        ranked = np.argsort(logits, stable=True)[::-1][:MAX_HIT_COUNT]
        is_hit = (probabilities >= HIT_PROBABILITY) | (logits >= logits.max() + np.log(MIN_RELATIVE_ODDS))
        located = ranked[is_hit[ranked]].tolist()
        word_matches = self._match_task_words(rows, episode.task) if locator.reads else []
        indexes = list(dict.fromkeys([*located[:LEADING_HIT_COUNT], *word_matches, *located]))[:MAX_HIT_COUNT]
        return [(entries[index], float(probabilities[index])) for index in indexes]

    def _match_task_words(self, rows: np.ndarray, task: str) -> list[int]:
        """Return the indexes into `rows` of the `BM25_HIT_COUNT` entries that match `task` best."""
        scores = self.index.ranking.score_texts((task, 1))
        matching_indexes = (index for index, row in enumerate(rows) if row in scores)
        return nlargest(BM25_HIT_COUNT, matching_indexes, key=lambda index: scores[rows[index]])

    def recall(self, episode: Episode, observation: Observation, earlier: Sequence[Episode] = ()) -> Recollection:
        """Return lines of text, at most one screenshot, and their sources. `Memory.recall` describes the parameters."""
        hits = self._locate_hits(episode, observation, earlier)
        if self.index.pending_character_count and not self._models:
            return self._text_memory.recall(episode, observation, earlier)
        token_budget = self._token_budget
        procedure_budget = token_budget // 2 if hits else token_budget
        procedure_lines, procedure_sources = recall_procedures(episode, earlier, procedure_budget, self._count_tokens)
        if procedure_lines:
            token_budget -= count_line_tokens(procedure_lines, self._count_tokens)
        image_entries = (entry for entry, probability in hits if not entry.passage and probability >= HIT_PROBABILITY)
        image_entry = next(image_entries, None)
        hits = [(entry, probability) for entry, probability in hits if entry.passage or entry is image_entry]
        lines, sources = format_hits(hits, episode.id, token_budget, self._count_tokens, image_entry)
        image = self._get_restored_screenshot(image_entry.observation) if image_entry else b""
        return Recollection(lines=(*procedure_lines, *lines), image=image, sources=(*procedure_sources, *sources))

    def _get_restored_screenshot(self, observation: Observation) -> bytes:
        if id(observation) not in self._restored_screenshots:
            self._restored_screenshots[id(observation)] = (observation, restore_screenshot(observation))
        return self._restored_screenshots[id(observation)][1]
