"""Declares the actions, or subcommands, of `memonaut memory`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable

from memonaut.cli.output import CommandResult
from memonaut.memory.storage.store import Store

ActionHandler = Callable[[Store, Namespace], CommandResult]


class ActionParsers:
    """The subparsers of `parser`. Parsing sets `action` to the chosen name, and `handler` to its function."""

    def __init__(self, parser: ArgumentParser) -> None:
        self._subparsers = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add_action(self, name: str, handler: ActionHandler, description: str) -> ArgumentParser:
        """Add the action `name`, which accepts --json and runs `handler`. Return its parser."""
        parser = self._subparsers.add_parser(name, help=description, description=description)
        parser.add_argument("--json", action="store_true", default=SUPPRESS, help="print one JSON value")
        parser.set_defaults(handler=handler)
        return parser
