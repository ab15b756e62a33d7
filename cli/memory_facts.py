"""The actions of `memonaut memory` that search, show, add and confirm facts."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from memonaut.cli.memory_actions import ActionParsers
from memonaut.cli.output import CommandResult
from memonaut.core.errors import InputError
from memonaut.core.files import write_atomically
from memonaut.memory.facts.extraction import Fact
from memonaut.memory.facts.statement_parser import parse_sentence
from memonaut.memory.ledger import DEFAULT_SEARCH_LIMIT, load_observation, look_up, search
from memonaut.memory.stated import confirm_fact, list_stated_facts, read_statements, state
from memonaut.memory.storage.store import Store

PATH_PATTERN = re.compile(  # a mistyped path must not become a fact
    r"(?i)(?:~|\.{0,2}|[a-z]:)[/\\].*"
    r"|(?!\w+://)[^\s@]*[a-z][^\s@]*(?:\.[a-z]\w{0,4}|[/\\][a-z][\w-]*)"
    r"|.*\.(?:txt|md|[ct]sv|jsonl?|ya?ml|xlsx?|ods|docx?|pdf|vcf)"
)


def _format_fact(fact: Fact) -> str:
    line = f"{fact.kind:<8}  {fact.source}  {fact.time:.16}  {fact.text}"
    return f"{line}  (superseded by {fact.superseded_by})" if fact.superseded_by else line


def _format_facts(facts: Sequence[Fact]) -> CommandResult:
    return [fact.to_dict() for fact in facts], list(map(_format_fact, facts)) or ["Nothing was found."]


def _search_facts(store: Store, options: Namespace) -> CommandResult:
    return _format_facts(search(store, options.query, options.limit))


def _save_screenshot(store: Store, source: str, path: Path) -> None:
    from memonaut.memory.optical.rendering import restore_screenshot

    observation = load_observation(store, source)
    if not observation.screenshot:
        raise InputError(f"{source} has no screenshot.")
    try:
        write_atomically(path, restore_screenshot(observation))
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None


def _show_source(store: Store, options: Namespace) -> CommandResult:
    if options.image:
        _save_screenshot(store, options.source, options.image)
    return _format_facts(look_up(store, options.source))


def _is_path(text: str) -> bool:
    """Return whether the argument `text` is meant as a file's path, even a mistyped one, and not as a fact."""
    if Path(text).is_file():
        return True
    has_label = bool(parse_sentence(text).relation) or bool(re.search("[,;]", text))
    is_file_stem = any(path.stem == text for path in Path().glob("*.*"))
    return not has_label and (is_file_stem or bool(PATH_PATTERN.fullmatch(text)))


def _add_facts(store: Store, options: Namespace) -> CommandResult:
    if (options.text is None) == (options.file is None):
        raise InputError("Give either the text to add, or --file.")
    path = options.text if options.text and _is_path(options.text) else options.file
    text = read_statements(Path(path)) if path else options.text or ""
    added = state(store, text, options.site)
    added_ids = {fact.source for fact in added}
    superseded = [fact for fact in list_stated_facts(store) if fact.superseded_by in added_ids]
    return [fact.to_dict() for fact in added], list(map(_format_fact, added + superseded))


def _confirm_fact(store: Store, options: Namespace) -> CommandResult:
    return _format_facts([confirm_fact(store, options.id)])


def add_actions(actions: ActionParsers) -> None:
    """Add `search`, `show`, `add` and `confirm` to `actions`."""
    action = actions.add_action("search", _search_facts, "facts, with kind and source")
    action.add_argument("query")
    action.add_argument("--limit", type=int, default=DEFAULT_SEARCH_LIMIT, metavar="N", help="(default: %(default)s)")

    action = actions.add_action("show", _show_source, "the facts of a source, a step or an episode")
    action.add_argument("source", help="as search or run printed it, or EPISODE/STEP, or an episode's id")
    action.add_argument(
        "--image", type=Path, metavar="FILE.jpg", help="also save the step's screenshot, as recall restores it"
    )

    action = actions.add_action("add", _add_facts, "state facts of your own, one a line")
    action.add_argument("text", nargs="?", help="the text, or a file's path")
    action.add_argument("--file", metavar="FILE", help="lines of text, CSV or JSON")
    action.add_argument("--site", default="", help="use them only on this domain")

    action = actions.add_action("confirm", _confirm_fact, "take an assistant's fact as your own")
    action.add_argument("id")
