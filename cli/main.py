"""The `memonaut` command: its parser, the user's settings, and the dispatch to each command's module."""

import argparse
import io
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

from memonaut.core.entry_point import run_program
from memonaut.core.errors import InputError
from memonaut.core.settings import AGENT_OPTION_NAMES, get_setting

COMMAND_MODULES = {  # each module has `add_arguments(parser)` and `execute(options)`, and its docstring is the help
    "demo": "demo",
    "run": "run",
    "record": "record",
    "login": "login",
    "replay": "replay",
    "memory": "memory",
    "eval": "evaluate",
    "judge": "judge",
    "export": "export",
    "compare": "compare",
    "ablate": "ablate",
    "tasks": "tasks",
    "bench": "bench",
    "mcp": "mcp",
    "doctor": "doctor",
    "completion": "completion",
}
COMMANDS_WITH_SETTINGS = ("run", "record", "replay", "eval", "mcp", "doctor")
BOOLEAN_SETTINGS = ("headed", "accept_invalid_certificates")
# A configured model name belongs to the configured endpoint, so it is dropped when a flag names another.
MODEL_OWNERS = {"model": "policy", "fallback_model": "fallback_policy", "judge_model": "judge"}
BOOLEAN_VALUES = {"1": True, "true": True, "0": False, "false": False}
BROKEN_PIPE_EXIT_STATUS = 141  # 128 + SIGPIPE


class _Parser(argparse.ArgumentParser):
    """Raises `InputError` for invalid arguments, instead of printing the usage and exiting."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, suggest_on_error=True)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser(clears_defaults: bool = False) -> argparse.ArgumentParser:
    """Return the parser of all commands. With `clears_defaults`, an option that has a setting is None unless given."""
    from importlib.metadata import version

    parser = _Parser(prog="memonaut", description="A web agent with an on-device latent memory.")
    parser.add_argument("--version", action="version", version=f"memonaut {version('memonaut')}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module_name in COMMAND_MODULES.items():
        module = import_module(f"memonaut.cli.{module_name}")
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print one JSON value")
        subparser.set_defaults(execute=module.execute, root_parser=parser)
        if clears_defaults:
            subparser.set_defaults(**dict.fromkeys(AGENT_OPTION_NAMES))
    return parser


def _format_flags(name: str, value: str) -> list[str]:
    """Return the command-line form of the setting `name`."""
    flag = f"--{name.replace('_', '-')}"
    if name in BOOLEAN_SETTINGS and value.lower() in BOOLEAN_VALUES:
        return [flag] if BOOLEAN_VALUES[value.lower()] else []
    return [f"{flag}={os.path.expanduser(value)}"]  # noqa: PTH111  (Path would normalize a URL's slashes)


def _list_setting_flags(options: argparse.Namespace) -> list[str]:
    """Return the user's settings that the command line doesn't override, as flags, so that the parser checks them."""
    explicit = build_parser(clears_defaults=True).parse_args()
    flags = []
    for name in AGENT_OPTION_NAMES:
        if name not in options or getattr(explicit, name) is not None:
            continue
        if name in MODEL_OWNERS and getattr(explicit, MODEL_OWNERS[name]):
            continue
        value = get_setting(name)
        if value is not None:
            flags += _format_flags(name, value)
    return flags


def _dispatch_command() -> None:
    parser = build_parser()
    options = parser.parse_args()
    if options.command in COMMANDS_WITH_SETTINGS and (flags := _list_setting_flags(options)):
        try:
            options = parser.parse_args([options.command, *flags, *sys.argv[2:]])
        except InputError as error:
            raise InputError(f"In your settings, {error}") from None
    options.execute(options)


def main() -> None:
    """Run the command in `sys.argv`. docs/running.md lists the exit statuses."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal's encoding may lack a page's characters
    try:
        run_program(_dispatch_command)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE_EXIT_STATUS)
