"""The actions of `memonaut memory` that forget, list blocks and lift them."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

from memonaut.cli.memory_actions import ActionParsers
from memonaut.cli.output import CommandResult, escape_unprintable
from memonaut.core.errors import InputError
from memonaut.memory.forgetting import Plan, plan
from memonaut.memory.forgetting.unblocking import lift_blocks
from memonaut.memory.storage.store import Store
from memonaut.train.forgetting import ForgetEverywhereResult, find_affected_checkpoints, forget_everywhere

MAX_LISTED_ITEMS = 40  # per heading
MAX_AGE_DAYS = 99_999


def _read_text_option(options: Namespace) -> str | None:
    return sys.stdin.readline().strip() if options.text == "-" else options.text


def _format_plan(forget_plan: Plan, checkpoints: list[Path]) -> Iterator[str]:
    blocked_values = list(forget_plan.texts)
    if forget_plan.site:
        blocked_values.append(f"any page of {forget_plan.site}")
    sections: dict[str, Sequence[object]] = {
        "Episodes to delete": [
            f"{header.id}  {header.started:.16}  {header.url}  {header.task}" for header in forget_plan.episodes
        ],
        "Facts to delete": [f"{fact.source}  {fact.text}" for fact in forget_plan.facts],
        "Episodes to delete from stores in this directory": [
            f"{directory}  {header.id}  {header.url}  {header.task}"
            for directory, nested_plan in forget_plan.nested_plans.items()
            for header in nested_plan.episodes
        ],
        "Downloads, exports and reports to delete": forget_plan.files,
        "Evaluation records that lose lines": list(forget_plan.line_hashes),
        "Episodes that lose what they recalled of these": forget_plan.dependent_ids,
        "Never to be stored again": blocked_values,
        "Checkpoints that learned from these": checkpoints,
        "Elsewhere, and left as they are": forget_plan.external_paths,
        "Not searched": forget_plan.unsearched,
    }
    for heading, items in sections.items():
        if items:
            yield f"{heading} ({len(items)}):"
        yield from (f"  {item}" for item in items[:MAX_LISTED_ITEMS])
        if len(items) > MAX_LISTED_ITEMS:
            yield f"  and {len(items) - MAX_LISTED_ITEMS:,} more"


def _confirm_plan(forget_plan: Plan, checkpoints: list[Path]) -> None:
    """Print the plan and ask for confirmation. Raises `InputError` unless the user answers yes."""
    for line in list(_format_plan(forget_plan, checkpoints)) or ["Nothing matches."]:
        print(escape_unprintable(line), file=sys.stderr)
    print("Forget for good? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was forgotten. Answer y, or add --yes.")


def _format_result(forget_plan: Plan, result: ForgetEverywhereResult) -> list[str]:
    summary = "Forgot {episodes} episodes, {facts} facts and {files} files, and cleaned {copies} others."
    lines = [summary.format(**result)]
    lines += [f"Forgot {count} episodes in {directory}." for directory, count in result["nested"].items()]
    lines += [f"Not searched: {reason}" for reason in result["unsearched"]]
    if forget_plan.texts or forget_plan.site:
        lines.append(f"To let it be stored again: memonaut memory unblock {result['block']}")
    lines += [f"{directory}: {outcome}" for directory, outcome in result["checkpoints"].items()]
    lines += [f"Out of reach, and may hold copies: {path}" for path in result["outside"]]
    return lines


def _forget_matches(store: Store, options: Namespace) -> CommandResult:
    database = store.tables.database
    database.check_writable()
    if options.older_than is not None and not 0 <= options.older_than <= MAX_AGE_DAYS:
        raise InputError(f"--older-than must be from 0 to {MAX_AGE_DAYS:,} days, got {options.older_than}.")
    for directory in options.checkpoint:
        if not (directory / "manifest.json").is_file():
            raise InputError(f"{directory} is not a checkpoint. Nothing was forgotten.")
    age = None if options.older_than is None else timedelta(days=options.older_than)
    create_plan = partial(plan, store, options.ids, site=options.site, text=_read_text_option(options), older_than=age)
    revision = database.get_revision()
    forget_plan = create_plan()
    if not options.yes:
        _confirm_plan(forget_plan, list(find_affected_checkpoints(store, forget_plan, options.checkpoint)))
        if database.get_revision() != revision:  # a run has stored more meanwhile
            forget_plan = create_plan()
    method = None if options.unlearn == "none" else options.unlearn
    result = forget_everywhere(store, forget_plan, options.checkpoint, method)
    return result, _format_result(forget_plan, result)


def _list_blocks(store: Store, _: Namespace) -> CommandResult:
    requests = store.tables.blocks.summarize_requests()
    template = "{id}  {time:.16}  {episodes} ids, {texts} texts, {sites} sites"
    return requests, [template.format(**request) for request in requests] or ["Nothing is blocked."]


def _lift_blocks(store: Store, options: Namespace) -> CommandResult:
    count = lift_blocks(store, options.id, text=_read_text_option(options), site=options.site)
    return {"lifted": count}, [f"Lifted {count} blocks."]


def add_actions(actions: ActionParsers) -> None:
    """Add `forget`, `blocks` and `unblock` to `actions`."""
    action = actions.add_action("forget", _forget_matches, "delete and block episodes or facts, and their derived data")
    action.add_argument("ids", nargs="*", metavar="ID", help="of episodes or stated facts")
    action.add_argument("--site", metavar="S", help="all that visited this domain")
    action.add_argument(
        "--text", metavar="T", help="all that has these whole words; `-` reads stdin, which no shell history records"
    )
    action.add_argument("--older-than", type=float, metavar="DAYS", help="the episodes that started before then")
    action.add_argument("--yes", action="store_true", help="don't ask")
    action.add_argument(
        "--checkpoint", type=Path, action="append", default=[], metavar="DIR", help="also one trained elsewhere"
    )
    action.add_argument(
        "--unlearn", choices=("npo", "sbu", "none"), default="npo", help="the checkpoints' loss (default: npo)"
    )

    actions.add_action("blocks", _list_blocks, "what may not be stored again")

    action = actions.add_action("unblock", _lift_blocks, "let something be stored again")
    action.add_argument("id", nargs="?", help="from `memory blocks`")
    action.add_argument("--text", metavar="T")
    action.add_argument("--site", metavar="S")
