"""The full-text index of pages in bank.db, which the fact search uses."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memonaut.memory.episodes import Episode
from memonaut.memory.evidence import describe_field
from memonaut.memory.facts.extraction import list_header_facts, list_observations
from memonaut.memory.retrieval.bm25 import build_match_query, split_terms
from memonaut.memory.storage.audit import GENERATION_SQL
from memonaut.memory.storage.index_db import CLEAR_PAGE_INDEX_STATEMENTS, IS_INDEXABLE_SQL, IndexDatabase

HEADER_STEP = -1  # the step index of the page that holds an episode's task and answer


class PageKey(NamedTuple):
    """Identifies an observation, or with `HEADER_STEP` an episode's task and answer."""

    episode_id: str
    step: int


class Page(NamedTuple):
    """What is indexed of one observation."""

    step: int
    url: str  # without its fragment
    words: str  # the search terms, separated by spaces


def list_pages(episode: Episode) -> list[Page]:
    """Return the pages of `episode`, from `HEADER_STEP` on. A change here needs a new `PAGE_INDEX_VERSION`."""
    header_text = " ".join(fact.text for fact in list_header_facts(episode))
    pages = [Page(HEADER_STEP, "", " ".join(split_terms(header_text)))]
    for step, observation in enumerate(list_observations(episode)):
        field_texts = [describe_field(element) for element in observation.all_elements if element.value]
        text = " ".join([*observation.all_lines, *field_texts])
        pages.append(Page(step, observation.url.partition("#")[0], " ".join(split_terms(text))))
    return pages


class PageIndex:
    """The tables `pages` and `page_words` of `index`."""

    def __init__(self, index: IndexDatabase) -> None:
        self._index = index

    def list_unindexed_ids(self) -> tuple[list[str], list[str]]:
        """Return the ids of the episodes that are not in the index: the finished ones, and the running ones."""
        sql = "SELECT id, status = 'running' FROM store.episodes WHERE id NOT IN (SELECT episode FROM pages)"
        rows = self._index.query_rows(sql)
        finished_ids = [episode_id for episode_id, is_running in rows if not is_running]
        running_ids = [episode_id for episode_id, is_running in rows if is_running]
        return finished_ids, running_ids

    def add_episodes(self, generation: int, episodes: Iterable[Episode]) -> None:
        """Index the finished `episodes`, which were read at the audit log's `generation` or later.

        Nothing is added if the generation has changed, because a forget may have redacted them since.
        """
        sql = f"""
            INSERT OR IGNORE INTO pages SELECT NULL, ?1, ?2, ?3, ?4 WHERE {IS_INDEXABLE_SQL} AND ({GENERATION_SQL}) = ?5
        """
        pages = [(episode, page) for episode in episodes for page in list_pages(episode)]
        with self._index.begin_transaction() as db:
            for episode, page in pages:
                cursor = db.execute(sql, [episode.id, page.step, page.url, episode.started, generation])
                if cursor.rowcount:  # 0 if another process has indexed it
                    db.execute("INSERT INTO page_words (rowid, words) VALUES (?, ?)", [cursor.lastrowid, page.words])

    def delete_episode(self, episode: Episode) -> None:
        """Delete the pages of `episode`. It must be as it was indexed, since the index has no copy of its words."""
        sql = """
            INSERT INTO page_words (page_words, rowid, words)
            SELECT 'delete', number, ? FROM pages WHERE episode = ? AND step = ?
        """
        with self._index.begin_transaction() as db:
            db.executemany(sql, [(page.words, episode.id, page.step) for page in list_pages(episode)])
            db.execute("DELETE FROM pages WHERE episode = ?", [episode.id])

    def clear_pages(self) -> None:
        """Delete all pages, so that the next search indexes every episode again."""
        with self._index.begin_transaction() as db:
            for statement in CLEAR_PAGE_INDEX_STATEMENTS:
                db.execute(statement)

    def search_pages(self, terms: Sequence[str], limit: int) -> list[PageKey]:
        """Return the `limit` pages that match `terms` best, then the newest `limit` pages that have all of them."""
        keys: list[PageKey] = []
        for order, query in (("rank", build_match_query(terms)), ("rowid DESC", build_match_query(terms, "AND"))):
            matches = f"SELECT rowid FROM page_words(?) ORDER BY {order} LIMIT ?"
            sql = f"SELECT episode, step FROM pages WHERE number IN ({matches})"
            keys += map(PageKey._make, self._index.query_rows(sql, [query, limit]))
        return list(dict.fromkeys(keys))

    def list_latest_pages(self, url: str, limit: int) -> list[PageKey]:
        """Return the newest `limit` observations of `url`, newest first."""
        sql = "SELECT episode, step FROM pages WHERE url = ? ORDER BY started DESC, step DESC LIMIT ?"
        return list(map(PageKey._make, self._index.query_rows(sql, [url, limit])))
