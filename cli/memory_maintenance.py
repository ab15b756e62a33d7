"""The actions of `memonaut memory` that import, export, migrate, age and verify a store."""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

from memonaut.cli.memory_actions import ActionParsers
from memonaut.cli.output import CommandResult
from memonaut.core.errors import InputError
from memonaut.memory.storage.external_copies import register_store
from memonaut.memory.storage.index_db import IndexDatabase
from memonaut.memory.storage.integrity import find_problems
from memonaut.memory.storage.settings_table import DEFAULT_SETTINGS
from memonaut.memory.storage.store import Store


def _import_paths(store: Store, options: Namespace) -> CommandResult:
    from memonaut.memory.storage.importer import import_episodes

    if options.to:
        register_store(store.directory)
    counts = import_episodes(store, *options.paths)
    line = f"Imported {counts['imported']} episodes, and skipped {counts['skipped']} that were present or forgotten."
    return counts, [line]


def _export_archive(store: Store, options: Namespace) -> CommandResult:
    from memonaut.memory.storage.archive_writer import export_store

    result = export_store(store, options.file)
    lines = [f"Wrote {result['episodes']} episodes and {result['facts']} facts to {result['path']}"]
    lines += [f"Left out: {description}" for description in result["damaged"]]
    return result, lines


def _migrate_store(store: Store, options: Namespace) -> CommandResult:
    from memonaut.agent import Agent
    from memonaut.memory.migration import migrate

    result = migrate(store, options.retriever, Agent(options.policy).backbone if options.policy else None)
    lines = [f"{role}: {name}" for role, name in result["models"].items()]
    if result["after"]["probes"]:
        template = "Recall on {after[probes]} probes: {before[recall]:.1%} before, {after[recall]:.1%} after."
        lines.append(template.format(**result))
    return result, lines


def _evict_encodings(store: Store) -> None:
    from memonaut.memory.storage.encoding_cache import EncodingCache

    with closing(IndexDatabase(store.tables.database)) as index:
        index.repair_file()
        EncodingCache(index, store.tables.settings).evict_entries()


def _age_episodes(store: Store, options: Namespace) -> CommandResult:
    from memonaut.memory.ageing import age

    if options.keep_all and options.full_size is not None:
        raise InputError("Give either --keep-all or --full-size.")
    settings = store.tables.settings
    settings.set_values({name: value for name in DEFAULT_SETTINGS if (value := getattr(options, name)) is not None})
    if options.keep_all:
        settings.reset_value("full_size")
    has_budget = "full_size" in settings.get_configured_values()
    should_age = has_budget or not (options.keep_all or options.cache_mb is not None)
    aged_count = age(store) if should_age else 0
    _evict_encodings(store)
    values = settings.get_values()
    rule = f"Runs keep the newest {values['full_size']} at full size" if has_budget else "Runs age nothing"
    line = f"Aged {aged_count} episodes. {rule}, and the cache stays within {values['cache_mb']} MB."
    return {"aged": aged_count, "automatic": has_budget, **values}, [line]


def format_problems(descriptions: list[str]) -> CommandResult:
    """Return the output of `verify` for a store that has the problems in `descriptions`."""
    return {"sound": False, "problems": descriptions, "audit": []}, descriptions


def _verify_store(store: Store, options: Namespace) -> CommandResult:
    if descriptions := list(find_problems(store)):
        options.exit_status = 1
        return format_problems(descriptions)
    entries = store.tables.audit.list_entries()
    last_hash = f", whose last hash is {entries[-1]['hash']}" if entries else ""
    line = f"Sound: {store.count_episodes():,} episodes, and {len(entries)} entries in the audit log{last_hash}."
    return {"sound": True, "problems": [], "audit": entries}, [line]


def add_actions(actions: ActionParsers) -> None:
    """Add `import`, `export`, `migrate`, `age` and `verify` to `actions`."""
    action = actions.add_action(
        "import", _import_paths, "add an export, Mind2Web's demonstrations or WebVoyager's runs"
    )
    action.add_argument("paths", nargs="+", metavar="PATH", help="a zip file, shards or runs, or a directory of those")
    action.add_argument("--to", metavar="DIR", help="a store other than your home store, such as a bank for `eval`")

    action = actions.add_action("export", _export_archive, "write every episode, fact and block to one file")
    action.add_argument("file", type=Path, metavar="FILE.zip")

    action = actions.add_action("migrate", _migrate_store, "rebuild the derived data for other models")
    action.add_argument("--retriever", metavar="NAME", help="the hub name or directory of the bank's sentence encoder")
    action.add_argument("--policy", metavar="P", help="the model on this machine that you are going to run")

    action = actions.add_action(
        "age", _age_episodes, "irreversibly shrink the screenshots of all but 50 recent episodes"
    )
    action.add_argument(
        "--full-size", type=int, metavar="N", help="keep the newest N instead, and let later runs age the rest"
    )
    action.add_argument("--keep-all", action="store_true", help="age nothing, and stop later runs from ageing")
    action.add_argument(
        "--cache-mb", type=int, metavar="N", help="limit the encoding cache (default: 1000); by itself it ages nothing"
    )

    actions.add_action("verify", _verify_store, "check the store and its audit log; exits 1 if anything is wrong")
