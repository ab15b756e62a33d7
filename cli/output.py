"""Printing a command's result, as text or as JSON."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator

CommandResult = tuple[object, Iterable[str]]  # the value for --json, and the lines of text


def escape_unprintable(text: str) -> str:
    """Return `text` on one line, with control characters escaped so that a page's text can't control the terminal."""
    if text.isprintable():
        return text
    return "".join(map(_escape_character, text))


def _escape_character(character: str) -> str:
    if character.isprintable():
        return character
    return " " if character.isspace() else ascii(character)[1:-1]


def print_result(options: Namespace, value: object, lines: Iterable[str]) -> None:
    """Print `value` as JSON if `options.json` is set, and otherwise `lines`. An iterator is streamed as a list."""
    if not options.json:
        sys.stdout.writelines(f"{escape_unprintable(line)}\n" for line in lines)
    elif isinstance(value, Iterator):
        _stream_json_list(value)
    else:
        print(json.dumps(value))


def _stream_json_list(items: Iterator[object]) -> None:
    sys.stdout.write("[")
    separator = ""
    for item in items:
        sys.stdout.write(separator + json.dumps(item))
        separator = ", "
    print("]")
