"""Builds a complete plan: for a store, for the stores and files inside its directory, and for copies elsewhere."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memonaut.core.errors import InputError, StoreError
from memonaut.memory.forgetting.file_search import UnsearchableError, contains_text
from memonaut.memory.forgetting.plan_builder import URL_ORIGIN, Matches, Plan, Query, find_matches, parse_site_name
from memonaut.memory.stated import list_stated_facts
from memonaut.memory.storage import external_copies
from memonaut.memory.storage.connection import DATABASE_NAME
from memonaut.memory.storage.pending_table import hash_line
from memonaut.memory.storage.store import Store

RUN_RECORDS = ("results.jsonl", "tasks.jsonl", "judgements.jsonl", "steps.jsonl")
RUN_REPORTS = ("report.html", "table.csv", "summary.json")  # the evaluation writes them again when it resumes
PROTECTED_NAME = re.compile(r"\..*|images|checkpoints|locations|audit\.head|(?:episodes|bank)\.(?:db.*|created|lock)")


def plan(
    store: Store,
    ids: Sequence[str] = (),
    *,
    site: str | None = None,
    text: str | None = None,
    older_than: timedelta | None = None,
) -> Plan:
    """Return what forgetting would delete from `store`, without changing it.

    Give exactly one of: the `ids` of episodes or stated facts, a `site`, a `text`, or the age `older_than`.
    Raises `InputError` for any other combination, an unknown id, or an invalid site or text.
    """
    query = _create_query(store, ids, site, text, older_than)
    root = store.directory.resolve()
    matches = find_matches(store, query)
    result = matches.plan
    all_matches = [matches]
    inherited_ids = result.episode_ids | {fact.source for fact in result.facts}
    inherited_query = replace(query, ids=inherited_ids)
    for directory in dict.fromkeys(
        [*list_nested_stores(store), *external_copies.list_registered_stores(store.directory)]
    ):
        if directory != root and (directory / DATABASE_NAME).is_file():
            all_matches += _plan_other_store(directory, inherited_query, root, result)
    _plan_files(all_matches, query, root, result)
    result.files = list(dict.fromkeys(result.files))
    result.external_paths = list(dict.fromkeys(result.external_paths))
    return result


def list_nested_stores(store: Store) -> list[Path]:
    """Return the directories of the other stores inside the directory of `store`. Links are not followed."""
    root = store.directory.resolve()
    store_directories = []
    for directory, subdirectories, file_names in root.walk():
        if DATABASE_NAME in file_names:
            subdirectories[:] = [name for name in subdirectories if name != "images"]
            store_directories.append(directory)
    return [directory for directory in store_directories if directory != root]


def _create_query(
    store: Store, ids: Sequence[str], site: str | None, text: str | None, older_than: timedelta | None
) -> Query:
    if sum(value is not None for value in (ids or None, site, text, older_than)) != 1:
        raise InputError("Say what to forget: ids, or one of --site, --text and --older-than.")
    if text is not None:
        return Query("text", text=text)
    if site is not None:
        return Query("site", site=parse_site_name(site))
    if older_than is not None:
        cutoff = (datetime.now(UTC) - older_than).isoformat()
        return Query("age", dict.fromkeys(header.id for header in store.each_header() if header.started < cutoff))
    fact_ids = {fact.source for fact in list_stated_facts(store)}
    for record_id in ids:
        if record_id not in fact_ids:
            store.get_header(record_id)  # raises for an unknown id
    return Query("id", dict.fromkeys(ids))


def _plan_other_store(directory: Path, query: Query, root: Path, result: Plan) -> Iterator[Matches]:
    """Add the store in `directory` to `result`: for deletion if it is under `root`, and otherwise by name."""
    try:
        with Store(directory) as other:
            matches = find_matches(other, query)
            is_deletable = directory.is_relative_to(root) and not other.tables.database.read_only
    except StoreError as error:
        result.unsearched.append(str(error))
        return
    store_plan = matches.plan
    result.unsearched += [f"{directory}: {damage}" for damage in store_plan.unsearched]
    record_paths = [directory / name for name in RUN_RECORDS]
    line_hashes = {path: hashes for path in record_paths if (hashes := _match_lines(path, query, store_plan))}
    if not (store_plan.episodes or store_plan.facts or store_plan.dependent_ids or line_hashes):
        matches.exports.clear()
    elif is_deletable:
        result.nested_plans[directory] = store_plan
        result.line_hashes |= line_hashes
        result.files += _list_reports(directory, root, store_plan)
        result.texts = list(dict.fromkeys([*result.texts, *store_plan.texts]))
    else:
        result.external_paths.append(str(directory))
    matches.runs.clear()
    yield matches


def _match_lines(path: Path, query: Query, store_plan: Plan) -> set[str]:
    """Return the hashes of the lines of an evaluation's `path` that hold what is deleted."""
    if not path.is_file():
        return set()
    ids = store_plan.episode_ids | set(store_plan.dependent_ids)
    hashes = set()
    for line in path.read_bytes().splitlines():
        try:
            strings = list(_list_strings(json.loads(line)))
        except ValueError:
            strings = [line.decode(errors="replace")]
        text = "\n".join(strings)
        urls = URL_ORIGIN.findall(text)
        if not ids.isdisjoint(strings) or query.matches_text(text) or any(map(query.matches_url, urls)):
            hashes.add(hash_line(line))
    return hashes


def _list_strings(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _list_strings(item)


def _list_reports(directory: Path, root: Path, store_plan: Plan) -> list[Path]:
    """Return an evaluation's pages and summaries that may show what is deleted. With arms, its parent has some."""
    paths = [
        directory / "replays" / f"{name}.html" for name in sorted({*store_plan.episode_ids, *store_plan.dependent_ids})
    ]
    for run_directory in (directory, directory.parent):
        if run_directory != root and (run_directory / "config.json").is_file():
            paths += [run_directory / name for name in RUN_REPORTS]
    return [path for path in paths if path.is_file()]


def _plan_files(all_matches: Sequence[Matches], query: Query, root: Path, result: Plan) -> None:
    """Add the downloads and exports of `all_matches` to `result`: for deletion under `root`, and otherwise by name."""
    copies = [path for matches in all_matches for path in (*matches.downloads, *matches.exports)]
    if query.text:
        candidates = [path for matches in all_matches for path in matches.other_downloads]
        copies += _search_files([*root.glob("downloads/**/*"), *candidates], query, result)
    for path in (path.resolve() for path in copies if path.exists()):
        parts = path.relative_to(root).parts if path.is_relative_to(root) else ()
        # An imported episode can name any path as its download.
        if parts and (parts[0] == "downloads" or not any(map(PROTECTED_NAME.fullmatch, parts))):
            result.files += [file for file in (path, *path.glob("**/*")) if file.is_file()]
        else:
            result.external_paths.append(str(path))
    result.external_paths += [
        str(path) for path in all_matches[0].runs if path.exists() and not path.is_relative_to(root)
    ]


def _search_files(paths: Iterable[Path], query: Query, result: Plan) -> Iterator[Path]:
    """Yield those of `paths` that contain the text of `query`. Unreadable ones are added to `result.unsearched`."""
    for path in dict.fromkeys(path.resolve() for path in paths if path.is_file()):
        try:
            if contains_text(path, query.matcher):
                yield path
        except UnsearchableError:
            result.unsearched.append(f"{path} is unreadable, encrypted or too large to unpack.")
