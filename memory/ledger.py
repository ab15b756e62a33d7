"""Searching all the facts of a store, and looking one up by its source."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import batched

from tqdm import tqdm

from memonaut.core.errors import InputError
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import Fact, list_header_facts, list_observations, list_observed_facts
from memonaut.memory.retrieval.bm25 import MAX_QUERY_TERMS, Bm25Index, extract_query_terms
from memonaut.memory.stated import list_stated_facts
from memonaut.memory.storage.index_db import IndexDatabase
from memonaut.memory.storage.page_index import HEADER_STEP, PageIndex, PageKey
from memonaut.memory.storage.store import Store

DEFAULT_SEARCH_LIMIT = 20  # the default number of facts that a search returns
MAX_SEARCH_LIMIT = 1000  # facts
CANDIDATE_PAGE_COUNT = 60  # read in addition to one page for each requested fact
CACHED_EPISODE_COUNT = 60
LATEST_VISIT_COUNT = 20  # of a URL, searched for a newer value
INDEXING_BATCH_SIZE = 100  # episodes
SOURCE_PATTERN = re.compile(r"([^/]+)/(?:task|answer|([0-9]{1,9})(?:/([0-9]{1,9}))?)")  # groups: episode, step, order


def search(store: Store, query: str, limit: int = DEFAULT_SEARCH_LIMIT) -> list[Fact]:
    """Return up to `limit` distinct facts that match the words of `query`, best first and then newest first.

    Raises `InputError` if `query` has only stop words, or `limit` is out of range.
    """
    terms = extract_query_terms(query)[:MAX_QUERY_TERMS]
    if not terms:
        raise InputError(f"query must have a word other than a stop word such as 'the', got {query!r}.")
    if not 1 <= limit <= MAX_SEARCH_LIMIT:
        raise InputError(f"limit must be from 1 to {MAX_SEARCH_LIMIT}, got {limit}.")

    def rank_facts(ledger: _Ledger) -> list[Fact]:
        facts = _deduplicate_facts([*list_stated_facts(store), *ledger.list_candidate_facts(terms, limit)])
        scores = Bm25Index(fact.text for fact in facts).score_texts((query, 1))
        ranked_indexes = sorted(scores, key=lambda index: (-scores[index], -index))
        return [ledger.mark_superseded(facts[index]) for index in ranked_indexes[:limit]]

    return _query_ledger(store, rank_facts)


def look_up(store: Store, source: str) -> list[Fact]:
    """Return the facts at `source`: a fact's source, a step as EPISODE/STEP, or an episode's id.

    Raises `InputError` if there are none.
    """
    if matching_facts := [fact for fact in list_stated_facts(store) if fact.source == source]:
        return matching_facts
    match = SOURCE_PATTERN.fullmatch(source)
    episode = store.load(match[1] if match else source, pixels=False)
    if not match:
        facts = _list_episode_facts(episode)
    elif match[2] is None:
        facts = [fact for fact in list_header_facts(episode) if fact.source == source]
    else:
        _check_step_index(episode, int(match[2]))
        facts = list_observed_facts(episode, int(match[2]), None if match[3] is None else int(match[3]))
    if not facts:
        raise InputError(f"There is no fact at {source}.")
    return _query_ledger(store, lambda ledger: list(map(ledger.mark_superseded, facts)))


def load_observation(store: Store, source: str) -> Observation:
    """Return the page at `source`, an observed fact's source or EPISODE/STEP. Raises `InputError` if there is none."""
    match = SOURCE_PATTERN.fullmatch(source)
    if not match or match[2] is None:
        raise InputError(f"{source!r} names no step. Give EPISODE/STEP, with steps counted from 0.")
    episode = store.load(match[1])
    _check_step_index(episode, int(match[2]))
    return list_observations(episode)[int(match[2])]


class _Ledger:
    """The facts of the episodes in `store`. Creating it adds the finished episodes that `index` lacks."""

    def __init__(self, store: Store, index: PageIndex) -> None:
        self._index = index
        load_episode = lru_cache(CACHED_EPISODE_COUNT)(partial(store.load, pixels=False))
        self._get_page_facts = cache(lambda episode_id, step: _list_page_facts(load_episode(episode_id), step))
        finished_ids, running_ids = index.list_unindexed_ids()
        self._running_pages = [  # a running episode may still be redacted, so it is not indexed
            PageKey(episode_id, step)
            for episode_id in running_ids
            for step in range(HEADER_STEP, len(list_observations(load_episode(episode_id))))
        ]
        batches = list(batched(finished_ids, INDEXING_BATCH_SIZE, strict=False))
        for episode_ids in tqdm(batches, "Indexing", unit_scale=INDEXING_BATCH_SIZE, delay=2, leave=False):
            index.add_episodes(store.tables.audit.get_generation(), map(load_episode, episode_ids))

    def list_candidate_facts(self, terms: list[str], limit: int) -> list[Fact]:
        """Return the facts of the pages that match `terms`, enough for `limit` results, and of running episodes."""
        pages = self._index.search_pages(terms, CANDIDATE_PAGE_COUNT + limit)
        return [fact for page in dict.fromkeys(pages + self._running_pages) for fact in self._get_page_facts(*page)]

    def mark_superseded(self, fact: Fact) -> Fact:
        """Return `fact`, with `superseded_by` set if its page has since shown another value under its label."""
        if not (fact.topic and fact.relation):
            return fact
        for page in self._index.list_latest_pages(fact.topic[0], LATEST_VISIT_COUNT):
            for latest in self._get_page_facts(*page):
                if latest.topic == fact.topic and latest.kind == "observed":
                    has_changed = latest.value != fact.value and latest.time >= fact.time
                    return replace(fact, superseded_by=latest.source) if has_changed else fact
        return fact


def _query_ledger(store: Store, query: Callable[[_Ledger], list[Fact]]) -> list[Fact]:
    with closing(IndexDatabase(store.tables.database)) as index:
        return index.run_with_repair(lambda: query(_Ledger(store, PageIndex(index))))


def _list_page_facts(episode: Episode, step_index: int) -> list[Fact]:
    return list_header_facts(episode) if step_index == HEADER_STEP else list_observed_facts(episode, step_index)


def _list_episode_facts(episode: Episode) -> list[Fact]:
    """Return the task of `episode`, its distinct observed facts, and its answer."""
    task_fact, *answer_facts = list_header_facts(episode)
    observed_facts = [
        fact for index in range(len(list_observations(episode))) for fact in list_observed_facts(episode, index)
    ]
    return [task_fact, *_deduplicate_facts(observed_facts), *answer_facts]


def _deduplicate_facts(facts: Iterable[Fact]) -> list[Fact]:
    """Return the newest fact for each kind, site, subject and text, oldest first."""
    ordered_facts = sorted(facts, key=lambda fact: fact.time)
    newest_facts = {(fact.kind, fact.site, fact.subject, fact.text): fact for fact in ordered_facts}
    return sorted(newest_facts.values(), key=lambda fact: fact.time)


def _check_step_index(episode: Episode, step_index: int) -> None:
    page_count = len(list_observations(episode))
    if step_index >= page_count:
        raise InputError(f"Episode {episode.id} has no step {step_index}. Its pages are 0 to {page_count - 1}.")
