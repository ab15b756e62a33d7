"""The texts, sites and episodes that must not be stored again, known only by keyed hashes.

Text is compared by its letters and digits alone, so case, spacing and URL escapes make no difference. A match
starts and ends at a word boundary.
"""

import hashlib
import hmac
import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.envs.security.redaction import Redactor, Span
from memonaut.envs.security.urls import get_site
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.retrieval.bm25 import UNSPACED_SCRIPTS

if TYPE_CHECKING:
    from memonaut.memory.storage.rolling_hash import RollingHash

FORGOTTEN_PLACEHOLDER = "[forgotten]"
MAX_TEXT_LENGTH = 2000  # letters and digits
KEY_BYTES = 32
ESCAPED_CHARACTER = re.compile(r"(?i)%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}|%[0-9a-f]{2}|.", re.DOTALL)
SAME_WORD_PAIR = re.compile(rf"\d\d|[^\W\d_{UNSPACED_SCRIPTS}]{{2}}")
BlockKind = Literal["text", "site", "episode"]


class Block(NamedTuple):
    """One blocked value. `length` and `tag` are set only for a text."""

    digest: str  # the HMAC-SHA-256 of the kind and the value
    kind: BlockKind
    length: int = 0  # of the normalized text
    tag: int = 0  # its rolling hash, which rules out nearly every position in a page before an HMAC is computed


def normalize_text(text: str) -> str:
    """Return only the letters and digits of `text`, case-folded and without accents."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text).casefold())


_normalize_character = lru_cache(4096)(normalize_text)


def _is_word_boundary(before: str, after: str) -> bool:
    """Return whether a word ends between the texts `before` and `after`, as it does in `invoiceAnna` too."""
    is_camel_case = before[-1:].islower() and after[:1].isupper()
    follows_escape = bool(re.search("%[0-9A-F]{2}$", before))
    return is_camel_case or follows_escape or not SAME_WORD_PAIR.fullmatch(before[-1:] + after[:1])


def get_site_names(url: str) -> set[str]:
    """Return the site of `url` and each of its parent domains, with and without the port."""
    site = get_site(url)
    if not url.startswith(("http:", "https:")):
        return {site}
    hosts = [site, urlsplit(url).hostname or ""]
    return {".".join(host.split(".")[start:]) for host in hosts for start in range(host.count(".") + 1)}


def collect_observation_text(observation: Observation) -> str:
    """Return every string that `observation` stores, joined by newlines."""
    segments = observation.all_segments
    texts = [segment.text for segment in segments]
    texts += dict.fromkeys(segment.column for segment in segments if segment.column)
    for element in observation.all_elements:
        texts += [element.name, element.value, element.context, *element.options]
    for tab in observation.tabs:
        texts += [tab.title, tab.url]
    texts += [observation.url, observation.title, observation.error or ""]
    return "\n".join([*texts, *observation.downloads, *observation.frame_origins])


class Blocklist(Redactor):
    """Finds and redacts `blocks`. New blocks use the HMAC `key`, and imported ones use `other_keys`."""

    def __init__(self, key: bytes, blocks: Iterable[Block] = (), other_keys: Sequence[bytes] = ()) -> None:
        self._keys = [key, *other_keys]
        self._digests: set[str] = set()
        self._tags_by_length: defaultdict[int, set[int]] = defaultdict(set)
        self.add_blocks(blocks)

    def __len__(self) -> int:
        return len(self._digests)

    def add_blocks(self, blocks: Iterable[Block]) -> None:
        """Add `blocks` to this object. No store changes."""
        for block in blocks:
            self._digests.add(block.digest)
            if block.kind == "text":
                self._tags_by_length[block.length].add(block.tag)

    def compute_digests(self, kind: BlockKind, value: str) -> list[str]:
        """Return the digest of `value` under each key, the own key first. A text must already be normalized."""
        message = f"{kind}:{value}".encode(errors="replace")
        return [hmac.digest(key, message, hashlib.sha256).hex() for key in self._keys]

    def create_block(self, kind: BlockKind, value: str) -> Block:
        """Return the block for `value` under the own key, without adding it."""
        if kind != "text":
            return Block(self.compute_digests(kind, value)[0], kind)
        text = normalize_text(unquote(value))
        return Block(self.compute_digests(kind, text)[0], kind, len(text), self._rolling_hashes[0].compute_tag(text))

    def _has_block(self, kind: BlockKind, value: str) -> bool:
        return bool(self) and not self._digests.isdisjoint(self.compute_digests(kind, value))

    def has_episode(self, episode_id: str) -> bool:
        """Return whether the episode or stated fact with `episode_id` is blocked."""
        return self._has_block("episode", episode_id)

    def has_site(self, url: str) -> bool:
        """Return whether the site of `url`, or one of its parent domains, is blocked."""
        return bool(self) and any(self._has_block("site", name) for name in get_site_names(url))

    def _shows_blocked_site(self, observation: Observation) -> bool:
        return any(map(self.has_site, (observation.url, *observation.frame_origins)))

    @cached_property
    def _rolling_hashes(self) -> list[RollingHash]:
        from memonaut.memory.storage.rolling_hash import RollingHash  # imports numpy

        return [RollingHash(int(digest[:16], 16)) for digest in self.compute_digests("text", "")]

    def _find_substrings(self, normalized_text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each blocked text in `normalized_text`, whatever the word boundaries."""
        for rolling_hash in self._rolling_hashes:
            for start, end in rolling_hash.find_candidates(normalized_text, self._tags_by_length):
                if self._has_block("text", normalized_text[start:end]):
                    yield start, end

    def _find_words(self, text: str, is_escaped: bool) -> Iterator[tuple[int, int]]:
        """Yield the start and end in `text` of each match that has a word boundary on both sides."""
        if not any(self._find_substrings(normalize_text(unquote(text) if is_escaped else text))):
            return
        units = list(ESCAPED_CHARACTER.finditer(text) if is_escaped else re.finditer(".", text, re.DOTALL))
        characters = [unquote(unit[0]) for unit in units]
        letters = list(map(_normalize_character, characters))
        unit_indexes = [index for index, unit_letters in enumerate(letters) for _ in unit_letters]
        for letter_start, letter_end in self._find_substrings("".join(letters)):
            start = unit_indexes[letter_start]
            end = unit_indexes[letter_end - 1] + 1
            starts_word = _is_word_boundary("".join(characters[max(0, start - 3) : start]), characters[start])
            ends_word = _is_word_boundary(characters[end - 1], "".join(characters[end : end + 1]))
            if starts_word and ends_word:
                yield units[start].start(), units[end - 1].end()

    def find_spans(self, text: str) -> list[Span]:
        """Return the start, end and placeholder of each blocked text in `text`, in order and without overlaps."""
        if not self._tags_by_length:
            return []
        matches = list(self._find_words(text, is_escaped=False))
        if "%" in text:
            matches += self._find_words(text, is_escaped=True)
        merged: list[Span] = []
        for start, end in sorted(matches):
            if merged and start < merged[-1][1]:
                start, previous_end, _ = merged.pop()
                end = max(end, previous_end)
            merged.append((start, end, FORGOTTEN_PLACEHOLDER))
        return merged

    def redact_observation(self, observation: Observation, also: Iterable[Observation] = ()) -> Observation:
        """Return `observation` without blocked text and tabs, or a blank one if it shows a blocked site."""
        if self._shows_blocked_site(observation):
            return Observation(FORGOTTEN_PLACEHOLDER)
        tabs = tuple(tab for tab in observation.tabs if not self.has_site(tab.url))
        if tabs != observation.tabs:
            observation = replace(observation, tabs=tabs)
        if not self.find_spans(collect_observation_text(observation)):
            return observation
        origins = tuple(origin for origin in observation.frame_origins if not self.find_spans(origin))
        observation = replace(observation, frame_origins=origins)
        if any(
            box.width <= 0 for box in self._list_redacted_boxes(observation)
        ):  # an imported run has no boxes to mask
            observation = replace(observation, screenshot=b"")
        return super().redact_observation(observation)

    def redact_steps(self, episode: Episode, from_step: int = 0) -> list[Step]:
        """Return the steps of `episode` from the index `from_step` on, without blocked content.

        If the episode showed a blocked site, its steps also lose what they recalled from its earlier steps.
        """
        showed_blocked_site = any(self._shows_blocked_site(step.observation) for step in episode.steps)
        removed_ids = {episode.id} if showed_blocked_site else set()
        return [self._redact_step(step, removed_ids) for step in episode.steps[from_step:]]

    def _redact_step(self, step: Step, removed_ids: set[str]) -> Step:
        if self._shows_blocked_site(step.observation):
            return Step(Observation(FORGOTTEN_PLACEHOLDER), Action(step.action.kind), seconds=step.seconds)
        source_ids = [source.episode for source in step.recalled]
        if step.workflow:
            source_ids.append(step.workflow)
        if step.given:
            source_ids += step.given.demonstrations
        removed_ids = removed_ids | set(filter(self.has_episode, source_ids))  # forgotten while this episode ran
        if removed_ids:
            given_facts = step.given.facts if step.given else ()
            step = step.remove_sources(removed_ids, lambda line: line in given_facts)
        if step.action.kind == "goto" and self.has_site(step.action.value or ""):
            step = replace(step, action=Action("goto", value=FORGOTTEN_PLACEHOLDER), reply=None, claims=())
        return step.apply_redactor(self)

    def redact_header(self, episode: Episode) -> Episode:
        """Return a copy of `episode` whose header has no blocked content. Its steps are unchanged."""
        blocked_fields: list[str] = []
        if self.has_site(episode.url):
            blocked_fields += ["task", "url", "task_id"]
        if episode.final and self._shows_blocked_site(episode.final):
            blocked_fields += ["answer", "error"]
        redacted = replace(episode)
        for name in ("task", "url", "task_id", "answer", "error"):
            if text := getattr(episode, name):
                setattr(redacted, name, FORGOTTEN_PLACEHOLDER if name in blocked_fields else self.redact_text(text))
        return redacted


def create_text_matcher(texts: Iterable[str]) -> Blocklist:
    """Return a blocklist with a random key that finds and redacts `texts`. It belongs to no store."""
    matcher = Blocklist(secrets.token_bytes(KEY_BYTES))
    matcher.add_blocks([matcher.create_block("text", text) for text in texts])
    return matcher
