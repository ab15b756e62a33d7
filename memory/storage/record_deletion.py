"""Deletes forgotten facts and episodes with their derived data, and redacts the episodes that recalled them."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from tqdm import tqdm

from memonaut.memory.episodes import Episode, Step
from memonaut.memory.evidence import format_action_line
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.storage.blocklist import collect_observation_text, create_text_matcher, normalize_text
from memonaut.memory.storage.encoding_cache import EncodingCache
from memonaut.memory.storage.episode_index import EpisodeIndex
from memonaut.memory.storage.index_db import IndexDatabase
from memonaut.memory.storage.page_index import PageIndex
from memonaut.memory.storage.pending_table import PendingWork
from memonaut.memory.storage.tables import Tables

RECALL_PREFIX = re.compile(r"^(?:- (?:\[\d+\] )?|(?:earlier )?on |earlier:|from the user$)")  # added to recalled lines
MIN_REDACTION_LENGTH = 4  # letters and digits


def delete_records(tables: Tables, index: IndexDatabase, work: PendingWork) -> None:
    """Delete the facts and episodes of `work` from `tables` and `index`, and redact its dependent episodes."""
    tables.stated.delete_rows(work.fact_ids)
    episode_ids = [*work.dependent_ids - work.episode_ids, *work.episode_ids]
    for episode_id in tqdm(episode_ids, "Forgetting", unit="episode", delay=2, leave=False):
        if not tables.headers.has_episode(episode_id):
            continue
        is_dependent = episode_id not in work.episode_ids
        damage: list[str] = []
        episode = tables.load_episode(episode_id, pixels=is_dependent, on_damage=damage.append)
        _delete_derived_data(tables, index, episode, is_damaged=bool(damage))  # first, since it needs the old text
        if is_dependent:
            tables.save_episode(_redact_dependent(tables, episode, work.episode_ids | work.fact_ids))
        else:
            tables.delete_episodes([episode_id])


def _delete_derived_data(tables: Tables, index: IndexDatabase, episode: Episode, is_damaged: bool) -> None:
    EpisodeIndex(index).delete_episode(episode.id)
    EncodingCache(index, tables.settings).delete_episode(episode.id)
    if is_damaged:  # its indexed words are unknown
        PageIndex(index).clear_pages()
    else:
        PageIndex(index).delete_episode(episode)


def _collect_recallable_text(episode: Episode) -> str:
    """Return all text of `episode` that recall can put in a prompt, normalized."""
    observations = list_observations(episode)
    field_texts = [f"{element.name} {element.value}" for page in observations for element in page.elements]
    texts = [
        episode.task,
        *map(format_action_line, episode.steps),
        *map(collect_observation_text, observations),
        *field_texts,
    ]
    return normalize_text(" ".join(texts))


def _redact_dependent(tables: Tables, episode: Episode, removed_ids: Collection[str]) -> Episode:
    """Return `episode` without what it recalled, typed or answered from the records with `removed_ids`.

    A recalled line stays if a remaining source of its step also contains it.
    """
    stated_text = normalize_text(" ".join(row.text for row in tables.stated.list_rows()))

    @cache
    def load_source_text(source_id: str) -> str:
        if source_id in removed_ids or not tables.headers.has_episode(source_id):
            return ""
        return _collect_recallable_text(tables.load_episode(source_id, pixels=False))

    def remove_recalled_text(step: Step) -> Step:
        source_ids = {source.episode for source in step.recalled if source.admitted}
        remaining_texts = [stated_text, normalize_text(episode.task), *map(load_source_text, source_ids)]

        def has_remaining_source(line: str) -> bool:
            content = normalize_text(RECALL_PREFIX.sub("", line))
            return any(content in text for text in remaining_texts)

        return step.remove_sources(removed_ids, has_remaining_source)

    copied_values = [claim.text for claim in episode.claims if claim.source_id in removed_ids]
    matcher = create_text_matcher(text for text in copied_values if len(normalize_text(text)) >= MIN_REDACTION_LENGTH)
    episode = replace(episode, steps=list(map(remove_recalled_text, episode.steps)))
    final = episode.final and matcher.redact_observation(episode.final)
    return replace(matcher.redact_header(episode), steps=matcher.redact_steps(episode), final=final)
