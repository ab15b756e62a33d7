"""Finds what a forget request would delete from one store. Nothing here changes the store."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from tqdm import tqdm

from memonaut.core.errors import InputError
from memonaut.envs.security.urls import get_site
from memonaut.envs.task_metadata import OWN_TASKS, get_url_source
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import Fact, list_observations
from memonaut.memory.forgetting.private_values import list_episode_values, list_fact_values
from memonaut.memory.stated import list_stated_facts
from memonaut.memory.storage.blocklist import (
    MAX_TEXT_LENGTH,
    Blocklist,
    collect_observation_text,
    create_text_matcher,
    get_site_names,
    normalize_text,
)
from memonaut.memory.storage.store import Store

MIN_TEXT_LENGTH = 3  # letters and digits
REFERENCED_ID = re.compile(r'"(?:episode|source|workflow)":"([^"/]+)')  # in a step's JSON: what it recalled or cites
DEMONSTRATION_IDS = re.compile(r'"demonstrations":\["([^]]+)"\]')
URL_ORIGIN = re.compile(r"https?://[\w.:-]+")
HOST_OR_FILE = re.compile(r"file:.+|(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-f:]+\])(?::\d+)?")
Criterion = Literal["id", "site", "text", "age"]


@dataclass
class Plan:
    """What a forget request deletes, redacts, blocks and reports."""

    criterion: Criterion
    episodes: list[Episode] = field(default_factory=list)  # the headers of those to delete
    facts: list[Fact] = field(default_factory=list)  # stated facts to delete
    dependent_ids: list[str] = field(default_factory=list)  # other episodes, which lose what they recalled of these
    files: list[Path] = field(default_factory=list)  # downloads, exports and reports inside the store's directory
    texts: list[str] = field(default_factory=list)  # to be blocked
    site: str | None = None  # to be blocked
    external_paths: list[str] = field(default_factory=list)  # files and directories elsewhere that may hold copies
    line_hashes: dict[Path, set[str]] = field(default_factory=dict)  # of each line to delete from a file
    nested_plans: dict[Path, Plan] = field(default_factory=dict)  # for the stores inside this store's directory
    foreign_ids: set[str] = field(default_factory=set)  # episodes of the enclosing store, which this one recalled
    unsearched: list[str] = field(default_factory=list)  # damaged episodes and unreadable files, which are retained

    @property
    def episode_ids(self) -> set[str]:
        """The ids of the episodes to delete from this store and the nested ones."""
        nested_ids = (nested_plan.episode_ids for nested_plan in self.nested_plans.values())
        return {header.id for header in self.episodes}.union(*nested_ids)


@dataclass
class Query:
    """What to forget: the episodes and facts with these `ids`, and those that match `site` or `text`."""

    criterion: Criterion
    ids: Collection[str] = ()
    site: str | None = None
    text: str | None = None

    def __post_init__(self) -> None:
        length = len(normalize_text(unquote(self.text or "")))
        if self.text is not None and not MIN_TEXT_LENGTH <= length <= MAX_TEXT_LENGTH:
            raise InputError(
                f"--text needs from {MIN_TEXT_LENGTH} to {MAX_TEXT_LENGTH:,} letters or digits, got {length}."
            )

    @cached_property
    def matcher(self) -> Blocklist:
        """A blocklist that finds `text`."""
        return create_text_matcher([self.text] if self.text else [])

    def matches_text(self, text: str) -> bool:
        """Return whether `text` contains the query's text."""
        return bool(self.matcher.find_spans(text))

    def matches_url(self, url: str) -> bool:
        """Return whether `url` is on the query's site or one of its subdomains."""
        return self.site is not None and self.site in get_site_names(url)


@dataclass
class Matches:
    """A store's plan, and the paths outside its database that its records name."""

    plan: Plan
    downloads: list[Path] = field(default_factory=list)  # of the episodes to delete
    other_downloads: list[Path] = field(default_factory=list)  # of the others, listed only for a text
    exports: list[Path] = field(default_factory=list)
    runs: list[Path] = field(default_factory=list)  # that used this store as a bank, or copied episodes to it


def parse_site_name(site: str) -> str:
    """Return the canonical name of `site`, which is a domain or a URL. Raises `InputError` if it is neither."""
    name = get_site(site.strip()) if "://" in site else site.strip().lower().removeprefix("www.").rstrip("/")
    if not HOST_OR_FILE.fullmatch(name) and get_url_source(name) == OWN_TASKS:
        raise InputError(f"--site takes a domain such as example.com, or a URL, got {site!r}. It includes subdomains.")
    return name if name.isascii() or ":" in name else name.encode("idna").decode()


def _collect_own_text(episode: Episode) -> str:
    """Return all text of `episode` except what memory added to its prompts."""
    texts = [episode.task, episode.url, episode.task_id, episode.answer, episode.error]
    for step in episode.steps:
        texts += [step.action.value, step.reply, step.result, step.error]
        texts += [text for write in step.writes for text in write.list_texts()]
    texts += map(collect_observation_text, list_observations(episode))
    return "\n".join(filter(None, texts))


def _collect_recalled_text(episode: Episode) -> str:
    return "\n".join(line for step in episode.steps if step.given for line in (*step.given.facts, *step.given.lines))


def _list_urls(episode: Episode) -> Iterator[str]:
    yield episode.url
    for observation in list_observations(episode):
        yield observation.url
        yield from observation.frame_origins
        yield from (tab.url for tab in observation.tabs)


def _list_downloads(episode: Episode) -> list[Path]:
    return [Path(name) for observation in list_observations(episode) for name in observation.downloads]


def find_matches(store: Store, query: Query) -> Matches:
    """Return what `query` selects in `store`, with all that was derived from it there."""
    facts = list_stated_facts(store)
    plan = Plan(query.criterion, site=query.site, texts=[query.text] if query.text else [])
    plan.facts = [fact for fact in facts if _matches_fact(query, fact)]
    plan.episodes = [store.get_header(episode_id) for episode_id in query.ids if store.has_episode(episode_id)]
    plan.foreign_ids = set(query.ids) - plan.episode_ids - {fact.source for fact in plan.facts}
    matches = Matches(plan)
    if query.site or query.text:
        _search_episodes(store, query, matches)
    private_values = [value for fact in plan.facts for value in list_fact_values(fact)]
    for header in plan.episodes:
        episode = store.load(header.id, pixels=False)
        private_values += list_episode_values(episode)
        matches.downloads += _list_downloads(episode)
    if query.criterion in ("id", "site"):
        remaining_text = normalize_text(" ".join(fact.text for fact in facts if fact not in plan.facts))
        plan.texts = [value for value in dict.fromkeys(private_values) if normalize_text(value) not in remaining_text]
    _add_dependents(store, plan)
    _add_external_copies(store, matches)
    return matches


def _matches_fact(query: Query, fact: Fact) -> bool:
    is_on_site = bool(fact.site) and query.matches_url(f"http://{fact.site.rpartition('://')[2]}")
    return fact.source in query.ids or is_on_site or query.matches_text(fact.text)


def _search_episodes(store: Store, query: Query, matches: Matches) -> None:
    """Add to `matches` the episodes that contain the text of `query` or showed its site."""
    plan = matches.plan
    for header in tqdm(store.each_header(), "Searching", store.count_episodes(), unit="episode", delay=2, leave=False):
        if header.id in query.ids:
            continue
        damage: list[str] = []
        episode = store.load(header.id, pixels=False, on_damage=damage.append)
        raw_text = store.tables.steps.read_raw_text(header.id) if damage else ""
        if query.text:
            is_match = query.matches_text(f"{_collect_own_text(episode)}\n{raw_text}")
        else:
            is_match = any(map(query.matches_url, {*_list_urls(episode), *URL_ORIGIN.findall(raw_text)}))
        if is_match:
            plan.episodes.append(header)
            continue
        plan.unsearched += damage
        if query.text:
            matches.other_downloads += _list_downloads(episode)
            if query.matches_text(_collect_recalled_text(episode)):
                plan.dependent_ids.append(episode.id)


def _add_dependents(store: Store, plan: Plan) -> None:
    """Add to `plan` the remaining episodes that recalled or cite what it deletes."""
    deleted_ids = plan.episode_ids
    source_ids = deleted_ids | plan.foreign_ids | {fact.source for fact in plan.facts}
    fact_texts = [json.dumps(fact.text, ensure_ascii=False) for fact in plan.facts]
    if source_ids:
        for episode_id, step_json in store.tables.steps.iterate_step_json():
            was_given_fact = '"facts":["' in step_json and any(text in step_json for text in fact_texts)
            referenced_ids = REFERENCED_ID.findall(step_json)
            referenced_ids += [key for ids in DEMONSTRATION_IDS.findall(step_json) for key in ids.split('","')]
            if was_given_fact or not source_ids.isdisjoint(referenced_ids):
                plan.dependent_ids.append(episode_id)
    plan.dependent_ids = [key for key in dict.fromkeys(plan.dependent_ids) if key not in deleted_ids]


def _add_external_copies(store: Store, matches: Matches) -> None:
    """Add to `matches` the exports and runs that may hold what its plan deletes."""
    plan = matches.plan
    deleted_ids = plan.episode_ids
    creation_times = [header.started for header in plan.episodes] + [fact.time for fact in plan.facts]
    if not creation_times:
        return
    oldest_time = min(creation_times)
    for row in store.tables.copies.list_rows():
        may_hold_copy = row.episode in deleted_ids if row.episode else row.time >= oldest_time
        if may_hold_copy and row.kind == "export":
            matches.exports.append(Path(row.path))
        elif may_hold_copy and row.kind == "run":
            matches.runs.append(Path(row.path))
