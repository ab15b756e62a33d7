"""BM25 over short texts, by SQLite's full-text search."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

UNSPACED_SCRIPTS = (
    "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces, in which each character is a term
)
_WORD_PART = rf"[^\W{UNSPACED_SCRIPTS}]+"
WORD_PATTERN = re.compile(
    rf"[$€£]?{_WORD_PART}(?:[-.,@/]{_WORD_PART})*|[{UNSPACED_SCRIPTS}]"
)  # a code, price or address is one word
MAX_QUERY_TERMS = 200  # per query
# The indexes are too small for inverse document frequency to discount these.
STOP_WORDS = frozenset(
    "a an and are as at be by for from in is it of on one or that the this to with you your".split()  # noqa: SIM905
)


def split_terms(text: str) -> list[str]:
    """Return the search terms of `text`: its runs of letters and digits, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(f"[{UNSPACED_SCRIPTS}]", r" \g<0> ", text.lower()))


def extract_query_terms(text: str) -> list[str]:
    """Return the distinct search terms of `text` in order, without `STOP_WORDS`."""
    return [term for term in dict.fromkeys(split_terms(text)) if term not in STOP_WORDS]


def build_match_query(terms: Iterable[str], operator: Literal["OR", "AND"] = "OR") -> str:
    """Return an FTS5 query that joins the search `terms` by `operator`. Each is quoted, so none is an operator."""
    return f" {operator} ".join(f'"{term}"' for term in terms) or '""'


class Bm25Index:
    """An in-memory BM25 index. A text is identified by its index, in order of insertion from 0."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='porter unicode61')")
        self.add_texts(texts)

    def __del__(self) -> None:
        self._db.close()

    def add_texts(self, texts: Iterable[str]) -> None:
        """Append `texts` to the index."""
        self._db.executemany("INSERT INTO texts VALUES (?)", [(" ".join(split_terms(text)),) for text in texts])

    def score_texts(self, *queries: tuple[str, float]) -> dict[int, float]:
        """Return the score of each matching text by its index, summed over the (text, weight) pairs in `queries`.

        A term counts only in the first query that has it.
        """
        totals: dict[int, float] = defaultdict(float)
        used_terms: set[str] = set()
        for text, weight in queries:
            terms = [term for term in extract_query_terms(text) if term not in used_terms][:MAX_QUERY_TERMS]
            used_terms.update(terms)
            rows = self._db.execute("SELECT rowid, rank FROM texts WHERE texts MATCH ?", [build_match_query(terms)])
            for row_id, rank in rows:
                totals[row_id - 1] -= weight * rank  # SQLite's rank is the negated BM25 score
        return totals
