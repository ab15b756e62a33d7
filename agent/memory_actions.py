"""The actions with which a policy manages what it knows: `note`, `read` and `recall`. None changes the page."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from memonaut.agent.acting import ActionResult
from memonaut.agent.episode_state import EpisodeState
from memonaut.core.errors import ActionError
from memonaut.envs.actions import Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.observation import PageText
from memonaut.envs.security.urls import get_site
from memonaut.memory.episodes import Episode, Source
from memonaut.memory.evidence import normalize_line
from memonaut.memory.facts.extraction import Fact, list_header_facts, list_observations, list_observed_facts
from memonaut.memory.ledger import search
from memonaut.memory.modes import NO_MEMORY
from memonaut.memory.retrieval.bm25 import Bm25Index, extract_query_terms
from memonaut.memory.storage.store import Store

MAX_NOTE_CHARACTERS = 20_000  # of all the notes of an episode, which are in every later prompt
READ_PAGE_CHARACTERS = 20_000
READ_REQUEST = re.compile(r"(?:table\s*(?P<table>\d{1,6}))?[\s,]*(?:(?:page\s*)?(?P<page>\d{1,6}))?", re.IGNORECASE)
MAX_LISTED_TABLES = 10
MAX_TABLE_TITLE_CHARACTERS = 100
MAX_RECALLED_FACTS = 15
MAX_STORE_MATCHES = 200  # from all sites, before those of other sites are removed


def run_memory_action(action: Action, state: EpisodeState, env: BrowserEnv, store: Store) -> ActionResult:
    """Run `action` for the episode `state`, reading the page in `env` or searching `store`.

    The result has the text for the policy, or else an observation whose `error` says why the action is invalid.
    """
    observation = replace(state.observation, error=None, downloads=())
    value = (action.value or "").strip()
    try:
        if action.kind == "read":
            return ActionResult(observation, text=format_page_text(env.read_page(), value))
        if action.kind == "recall":
            return ActionResult(observation, text=_recall_facts(value, state, store))
        _check_note(value, state.episode)
    except ActionError as error:
        return ActionResult(replace(observation, error=str(error)))
    return ActionResult(observation)


def _check_note(note: str, episode: Episode) -> None:
    if not note:
        raise ActionError("note needs a value: the text to remember.")
    notes = [step.action.value or "" for step in episode.steps if step.action.kind == "note" and not step.error]
    total_length = len(note) + sum(map(len, notes))
    if total_length > MAX_NOTE_CHARACTERS:
        raise ActionError(f"The notes would have {total_length:,} characters, and {MAX_NOTE_CHARACTERS:,} fit.")


def _split_into_pages(lines: Sequence[str]) -> list[list[str]]:
    """Return `lines` in groups of at most `READ_PAGE_CHARACTERS`. Only a line that exceeds a whole page is split."""
    pages: list[list[str]] = [[]]
    page_length = 0
    for line in lines:
        pieces = textwrap.wrap(line, READ_PAGE_CHARACTERS) if len(line) > READ_PAGE_CHARACTERS else [line]
        for piece in pieces:
            if pages[-1] and page_length + len(piece) > READ_PAGE_CHARACTERS:
                pages.append([])
                page_length = 0
            pages[-1].append(piece)
            page_length += len(piece) + 1
    return pages


def _describe_tables(tables: Sequence[Sequence[str]]) -> list[str]:
    """Return a line with the number, length and first line of each of the first `MAX_LISTED_TABLES` tables."""
    return [
        f"(table {number} of {len(tables)}, {len(table)} lines: {table[0][:MAX_TABLE_TITLE_CHARACTERS]})"
        for number, table in enumerate(tables[:MAX_LISTED_TABLES], 1)
    ]


def format_page_text(text: PageText, request: str) -> str:
    """Return the part of `text` that `request` names: "", "page 2", "table 1" or "table 1 page 2".

    Raises `ActionError` if `request` has another form, or names a table or page that doesn't exist.
    """
    match = READ_REQUEST.fullmatch(request)
    if not match:
        raise ActionError(
            f'read takes no value, "page 2", "table 1" or "table 1 page 2", got {normalize_line(request)!r}.'
        )
    subject = "text"
    lines = text.lines
    if match["table"]:
        table_number = int(match["table"])
        if not 1 <= table_number <= len(text.tables):
            raise ActionError(f"There is no table {table_number}. The page has {len(text.tables)}.")
        subject = f"table {table_number}"
        lines = text.tables[table_number - 1]
    pages = _split_into_pages(lines)
    page_number = int(match["page"] or 1)
    if not 1 <= page_number <= len(pages):
        raise ActionError(f"There is no page {page_number}. The {subject} has {len(pages)}.")
    output = [f"({subject}, page {page_number} of {len(pages)})"]
    if page_number == 1 and not match["table"]:
        output += _describe_tables(text.tables)
    if page_number > 1 and match["table"]:
        output.append(f"(first line: {normalize_line(lines[0])})")
    output += pages[page_number - 1]
    if text.is_truncated and page_number == len(pages):
        output.append("(The web page exceeds the size limit, so its end was not read.)")
    return "\n".join(output)


def _list_observed_facts(episode: Episode) -> list[Fact]:
    return [
        fact
        for step_index in range(len(list_observations(episode)))
        for fact in list_observed_facts(episode, step_index)
    ]


def _get_episode_id(fact: Fact) -> str:
    return fact.source.partition("/")[0]


def _list_earlier_facts(query: str, state: EpisodeState, store: Store) -> list[Fact]:
    """Return facts from other episodes on the current site, so that one site can't obtain another site's."""
    facts = []
    for episode in state.get_earlier():
        facts += list_header_facts(episode)
        facts += _list_observed_facts(episode)
    if state.searches_store:
        facts += search(store, query, MAX_STORE_MATCHES)
    facts = [fact for fact in facts if _get_episode_id(fact) != state.episode.id]
    site = get_site(state.observation.url)
    # The user's statements have no "/" in their source. The prompt already has those that the page or task concerns.
    return [fact for fact in facts if fact.site == site and "/" in fact.source]


def _rank_facts(query: str, facts: Sequence[Fact]) -> list[Fact]:
    """Return the distinct `facts` that match `query` best. Of equal matches, the newest comes first."""
    oldest_first = sorted(facts, key=lambda fact: fact.time)
    distinct = list({(fact.subject, fact.text): fact for fact in oldest_first}.values())
    scores = Bm25Index(f"{fact.text} {fact.subject}" for fact in distinct).score_texts((query, 1))
    indices = sorted(scores, key=lambda index: (scores[index], distinct[index].time), reverse=True)
    return [distinct[index] for index in indices[:MAX_RECALLED_FACTS]]


def _format_fact(fact: Fact, episode_id: str) -> str:
    """Return `fact` on one line, with its origin. `episode_id` is the running episode."""
    remarks = [fact.kind, "this task" if _get_episode_id(fact) == episode_id else fact.time.partition("T")[0]]
    if fact.superseded_by:
        remarks.append("changed since")
    return f"{normalize_line(fact.subject)}: {' '.join(fact.text.split())} ({', '.join(remarks)}, source {fact.source})"


def _register_source_episodes(facts: Sequence[Fact], state: EpisodeState, store: Store) -> None:
    """Add the episodes of `facts` to those that `state` checks values against, and that its later steps cite."""
    earlier = {episode.id: episode for episode in state.get_earlier()}
    for fact in facts:
        episode_id = _get_episode_id(fact)
        if episode_id == state.episode.id:  # cited too, since the user may later forget a site that it visited
            state.recalled_sources[episode_id] = Source(episode_id, 0, len(state.episode.steps), "working", 1.0)
            continue
        if episode_id not in earlier:
            earlier[episode_id] = store.load(episode_id)
        last_step = max(0, len(earlier[episode_id].steps) - 1)
        state.recalled_sources[episode_id] = Source(episode_id, 0, last_step, "episodic", 1.0)
    oldest_first = sorted(earlier.values(), key=lambda episode: episode.started)
    state.get_earlier = lambda: oldest_first


def _recall_facts(query: str, state: EpisodeState, store: Store) -> str:
    """Return a line for each of the facts that match `query` best, from this episode and earlier ones on this site."""
    if state.episode.memory == NO_MEMORY:
        raise ActionError(f"recall is unavailable with the memory mode {NO_MEMORY!r}. Use note instead.")
    if not extract_query_terms(query):
        raise ActionError(f"recall needs a value with a word to search for, got {normalize_line(query)!r}.")
    candidates = _list_observed_facts(state.episode) + _list_earlier_facts(query, state, store)
    facts = _rank_facts(query, candidates)
    _register_source_episodes(facts, state, store)
    return "\n".join(_format_fact(fact, state.episode.id) for fact in facts) or "(Nothing matches.)"
