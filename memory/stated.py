"""The facts that the user has stated. Only `state` creates one, and nothing in a run calls it."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.core.files import read_text
from memonaut.envs.observation import Observation
from memonaut.envs.security.secrets import SecretStore
from memonaut.envs.security.urls import Site
from memonaut.envs.tasks import SURROGATE
from memonaut.memory.episodes import Episode, FactKind
from memonaut.memory.facts.disclosure import GENERIC_WORD, TaskConsent
from memonaut.memory.facts.extraction import ASSISTANT_SUBJECT, USER_SUBJECT, Fact
from memonaut.memory.facts.pii import classify_field, classify_label
from memonaut.memory.facts.statement_parser import Statement, parse_statements
from memonaut.memory.facts.supersession import get_topic
from memonaut.memory.retrieval.bm25 import Bm25Index
from memonaut.memory.storage.stated_table import MAX_FACT_CHARACTERS, StatedRow
from memonaut.memory.storage.store import Store

MAX_FILE_MEGABYTES = 1
FACT_ID_BYTES = 6
MAX_FACTS_PER_STEP = 8
MAX_FACTS_PER_QUERY = 2  # for each field, and for the task
CATEGORY_WEIGHT = 0.5  # of a field's category in a query, beside the words of its label


def read_statements(path: Path) -> str:
    """Return the text of the facts file at `path`. Raises `InputError` if it is unreadable, too large or not text."""
    return read_text(path, MAX_FILE_MEGABYTES)


def state(store: Store, text: str, site: str = "", by_user: bool = True) -> list[Fact]:
    """Store the facts in `text`, for any site or only for `site`, and return them.

    `text` is lines, a table or JSON. Facts that are not `by_user` are inferred until they are confirmed.
    Raises `InputError`, and stores nothing, if any of it is malformed or blocked.
    """
    statements = {statement.text: statement for statement in parse_statements(text)}
    _validate_statements(statements.values())
    if not statements:
        raise InputError('There is nothing to add. Give a fact, such as "My phone number is 555-0142".')
    if site:
        Site.parse(site)
    if store.get_blocklist().find_spans("\n".join(statements)):
        raise InputError("That has text that you had forgotten. To store it again, `memonaut memory unblock` it first.")
    time = _get_timestamp()
    subject = USER_SUBJECT if by_user else ASSISTANT_SUBJECT
    store.tables.stated.insert_rows(
        StatedRow(secrets.token_hex(FACT_ID_BYTES), subject, statement.relation, statement.value, site, time, line)
        for line, statement in statements.items()
    )
    return [fact for fact in list_stated_facts(store) if fact.time == time]


def confirm_fact(store: Store, source: str) -> Fact:
    """Make the fact with the id `source` the user's own as of now, and return it. Raises `InputError` if unknown."""
    if not store.tables.stated.confirm_row(source, _get_timestamp()):
        raise InputError(f"No fact has the id {source!r}. `memonaut memory search` shows ids.")
    return next(fact for fact in list_stated_facts(store) if fact.source == source)


def list_stated_facts(store: Store) -> list[Fact]:
    """Return the facts, oldest first. A later one on the same topic supersedes, unless they were added together."""
    facts = list(map(_create_fact, store.tables.stated.list_rows()))
    topics = [(fact.kind, fact.site, get_topic(fact.relation) or fact.text) for fact in facts]
    newest_by_topic = dict(zip(topics, facts, strict=True))
    newest_facts = [newest_by_topic[topic] for topic in topics]
    return [
        fact if newest.time == fact.time else replace(fact, superseded_by=newest.source)
        for fact, newest in zip(facts, newest_facts, strict=True)
    ]


class Statements:
    """The user's current `facts` in a run of `episode`, whose `secret_store` gets the secrets among them.

    Attributes:
        facts: The stated facts that are not superseded, oldest first.
        instructions: The run's standing instructions, which are a source of values like its task.
    """

    def __init__(
        self, facts: Sequence[Fact] = (), secret_store: SecretStore | None = None, episode: Episode | None = None
    ) -> None:
        self.facts = [fact for fact in facts if fact.kind == "stated" and not fact.superseded_by]
        self.secret_store = SecretStore() if secret_store is None else secret_store
        self.instructions = ""
        self._episode = episode

    def list_site_facts(self, url: str) -> list[Fact]:
        """Return the facts that are for any site or for that of `url`, newest first."""
        return [fact for fact in reversed(self.facts) if not fact.site or Site.parse(fact.site).contains_url(url)]

    def select_relevant_facts(self, task: str, observation: Observation) -> tuple[str, ...]:
        """Return the text of the facts that `task` or a field of `observation` asks about, with secrets replaced.

        Facts that `task` doesn't allow on this site are left out.
        """
        if not self.facts:
            return ()
        consent = TaskConsent.from_episode(self._episode) if self._episode else TaskConsent(task, observation.url)
        fields = [element for element in observation.elements if element.is_field]
        fields.sort(key=lambda field: bool(field.value))
        queries = [*((field.name, classify_field(field)) for field in fields), (task, None)]
        matches = [self._search_facts(text, category, consent, observation.url) for text, category in queries]
        interleaved_facts = filter(None, chain.from_iterable(zip_longest(*matches)))
        texts = list(dict.fromkeys(fact.text for fact in interleaved_facts))[:MAX_FACTS_PER_STEP]
        return tuple(self.secret_store.protect_text(text, "statement") for text in texts)

    @cached_property
    def _index(self) -> Bm25Index:
        return Bm25Index(f"{fact.text} {classify_label(fact.relation or fact.text) or ''}" for fact in self.facts)

    def _search_facts(self, text: str, category: str | None, consent: TaskConsent, url: str) -> list[Fact]:
        """Return the best allowed facts for `text`, a task or the label of a field of `category`."""
        scores = self._index.score_texts((GENERIC_WORD.sub("", text), 1), (category or "", CATEGORY_WEIGHT))
        matches: list[Fact] = []
        for index in sorted(scores, key=lambda index: (-scores[index], -index)):
            fact = self.facts[index]
            is_other_category = category and classify_label(fact.relation) not in (None, category)
            if not (is_other_category or consent.find_refusal(fact, url)):
                matches.append(fact)
            if len(matches) == MAX_FACTS_PER_QUERY:
                break
        return matches


def _get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _create_fact(row: StatedRow) -> Fact:
    kind: FactKind = "stated" if row.subject == USER_SUBJECT else "inferred"
    return Fact(row.subject, row.relation, row.value, row.site, row.time, kind, row.id, row.text)


def _validate_statements(statements: Iterable[Statement]) -> None:
    for statement in statements:
        line = f"Line {statement.line_number}"
        if SURROGATE.search(statement.text) or "\0" in statement.text:
            raise InputError(f"{line} has bytes that are not text in UTF-8. Check its encoding.")
        if len(statement.text) > MAX_FACT_CHARACTERS:
            raise InputError(f"{line} is longer than {MAX_FACT_CHARACTERS} characters. Put one fact on each line.")
