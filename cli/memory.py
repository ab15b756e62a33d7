"""See and search what is remembered, tell the agent facts, and maintain the store."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator

from memonaut.cli import memory_facts, memory_forget, memory_maintenance
from memonaut.cli.memory_actions import ActionParsers
from memonaut.cli.output import CommandResult, print_result
from memonaut.core.errors import InputError, StoreError
from memonaut.envs.tasks import SURROGATE
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.store import Store

EPISODE_FIELDS = ("id", "started", "outcome", "url", "task")


def _format_episodes(store: Store, episodes: Iterable[Episode]) -> tuple[Iterator[dict[str, object]], Iterator[str]]:
    """Return `episodes` as JSON rows and as text lines. Both consume `episodes` lazily, so read only one."""
    pinned_ids = store.tables.headers.get_pinned_ids()
    rows = (
        {name: getattr(episode, name) for name in EPISODE_FIELDS} | {"pinned": episode.id in pinned_ids}
        for episode in episodes
    )
    return rows, map(_format_episode_row, rows)


def _format_episode_row(row: dict[str, object]) -> str:
    line = "{id}  {started:.16}  {outcome:<8}  {url}  {task}".format(**row)
    return f"{line}  (pinned)" if row["pinned"] else line


def _list_episodes(store: Store, _: Namespace) -> CommandResult:
    return _format_episodes(store, store.each_header())


def _mark_episode(store: Store, options: Namespace) -> CommandResult:
    store.mark(options.id, options.outcome == "verified")
    rows, _ = _format_episodes(store, [store.get_header(options.id)])
    row = next(rows)
    return row, [_format_episode_row(row)]


def _pin_episodes(store: Store, options: Namespace) -> CommandResult:
    if bool(options.ids) == options.all:
        raise InputError("Give either episodes' ids, or --all.")
    headers = store.headers() if options.all else list(map(store.get_header, options.ids))
    for header in headers:
        store.pin(header.id, options.action == "pin")
    return _format_episodes(store, headers)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the actions of `memonaut memory` to `parser`."""
    actions = ActionParsers(parser)
    actions.add_action("list", _list_episodes, "every episode, oldest first")
    action = actions.add_action(
        "mark", _mark_episode, "set an episode's outcome; only verified ones are followed later"
    )
    action.add_argument("id")
    action.add_argument("outcome", choices=("verified", "failed"))
    for name, description in (("pin", "keep episodes' screenshots at full size"), ("unpin", "let them age")):
        action = actions.add_action(name, _pin_episodes, description)
        action.add_argument("ids", nargs="*", metavar="ID")
        action.add_argument("--all", action="store_true")
    memory_facts.add_actions(actions)
    memory_forget.add_actions(actions)
    memory_maintenance.add_actions(actions)


def execute(options: Namespace) -> None:
    """Run the action that `options` selects, print its result, and exit. `verify` exits with 1 on a problem."""
    if SURROGATE.search("".join(map(str, vars(options).values()))):
        raise InputError("An argument has bytes that are not text. Check the terminal's encoding.")
    try:
        with Store(getattr(options, "to", None)) as store:
            print_result(options, *options.handler(store, options))
    except StoreError as error:
        if options.action != "verify":
            raise
        print_result(options, *memory_maintenance.format_problems([str(error)]))
        options.exit_status = 1
    sys.exit(getattr(options, "exit_status", 0))
