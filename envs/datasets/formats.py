"""Reading records from JSON, JSON lines, YAML or CSV. The format is detected from the content."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import ClassVar, NamedTuple

import yaml

from memonaut.core.errors import InputError
from memonaut.core.files import read_text

MAX_YAML_CHARACTERS = 5_000_000
MAX_TITLE_ROWS = 20  # non-empty rows that are searched for a table's header
SEPARATORS = ",;\t|"
WRAPPER_KEY = "tasks"
VALUE_START = re.compile(r"\S")
ITEM_START = re.compile(r"[^\s,]")
JSON_LINE = re.compile(r"^\s*[{\[]", re.MULTILINE)
YAML_ITEM = re.compile(r"^ *-(?: |$)", re.MULTILINE)
YAML_KEY = re.compile(r"^[\w ]+:(?: |$)", re.MULTILINE)
CODE_FENCE = re.compile(r"\A```\w*$|^```(?=\s*\Z)", re.MULTILINE)
Records = Iterator[tuple[str, object]]  # each record after its location, such as "line 3"
HeaderPredicate = Callable[[Collection[str]], bool]  # takes a row's normalised cells


class _TableHeader(NamedTuple):
    line_index: int
    separator: str


def normalize_key(name: object) -> str:
    """Return the field name `name` case-folded, with single underscores between its words."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def read_records(path: Path, is_header: HeaderPredicate, format_hint: str) -> Records:
    """Yield the location and value of each record in the file at `path`. `is_header` recognises a table's header.

    Raises `InputError` with the line of a syntax error, followed by `format_hint`.
    """
    text = CODE_FENCE.sub("", read_text(path))
    try:
        if text.lstrip()[:1] in ("{", "[", ""):
            yield from _parse_json(text)
        elif header := _find_header(text, is_header):
            yield from _parse_table(text, header, is_header)
        elif YAML_ITEM.search(text) or YAML_KEY.match(text.lstrip()):
            yield from _parse_yaml(text)
        elif JSON_LINE.search(text):
            yield from _parse_json(text)
        else:
            raise InputError("line 1: not JSON, YAML, or a table whose header names an instruction and a URL.")
    except InputError as error:
        raise InputError(f"{path}, {error} {format_hint}") from None


def _get_wrapped_list(value: object) -> list[object] | None:
    if not isinstance(value, dict):
        return None
    wrapped = next((item for key, item in value.items() if normalize_key(key) == WRAPPER_KEY), None)
    return wrapped if isinstance(wrapped, list) else None


class _JsonCursor:
    """A position in a text of concatenated JSON values, with its line number."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._decoder = json.JSONDecoder(parse_float=str)  # the answer 12.50 must not become 12.5
        self.position = 0
        self.line_number = 1

    def advance_to(self, position: int) -> None:
        self.line_number += self._text.count("\n", self.position, position)
        self.position = position

    def decode_value(self) -> tuple[object, int]:
        """Return the value at the cursor and the position after it."""
        try:
            return self._decoder.raw_decode(self._text, self.position)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}: not JSON ({error.msg}).") from None
        except RecursionError, ValueError:
            raise InputError(f"line {self.line_number}: nested too deeply, or a number is too long.") from None


def _parse_json(text: str) -> Records:
    cursor = _JsonCursor(text)
    while match := VALUE_START.search(text, cursor.position):
        cursor.advance_to(match.start())
        value, value_end = cursor.decode_value()
        if isinstance(value, list):
            item_end = cursor.position + 1
            for ordinal, item in enumerate(value, 1):
                cursor.advance_to(next(ITEM_START.finditer(text, item_end)).start())
                _, item_end = cursor.decode_value()
                yield f"line {cursor.line_number}, item {ordinal}", item
        elif (items := _get_wrapped_list(value)) is not None:
            yield from ((f"item {ordinal}", item) for ordinal, item in enumerate(items, 1))
        else:
            yield f"line {cursor.line_number}", value
        cursor.advance_to(value_end)


class _StringLoader(yaml.SafeLoader):
    """Loads scalars as strings, so that the answer `no` is not False, and 010 is not 8."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first_character: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _list_record_nodes(document: yaml.Node) -> list[yaml.Node]:
    if isinstance(document, yaml.MappingNode):
        document = next((node for key, node in document.value if normalize_key(key.value) == WRAPPER_KEY), document)
    return document.value if isinstance(document, yaml.SequenceNode) else [document]


def _parse_yaml(text: str) -> Records:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(
            f"line 1: YAML can have {MAX_YAML_CHARACTERS:,} characters, got {len(text):,}. Save the list as JSON lines."
        )
    try:
        loader = _StringLoader(text)
        while loader.check_node() and (document := loader.get_node()):
            for node in _list_record_nodes(document):
                record = loader.construct_object(node, deep=True)
                if record is not None:
                    yield f"line {node.start_mark.line + 1}", record
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"line {line_number}: not YAML ({error.problem}).") from None
    except yaml.YAMLError, RecursionError, ValueError:
        raise InputError("line 1: this YAML is nested too deeply, or has a control character or a bad tag.") from None


def _find_header(text: str, is_header: HeaderPredicate) -> _TableHeader | None:
    lines = ((index, line) for index, line in enumerate(io.StringIO(text)) if line.strip(f"{SEPARATORS} \n"))
    for index, line in islice(lines, MAX_TITLE_ROWS):
        for separator in SEPARATORS:
            if is_header([normalize_key(cell.strip().strip('"')) for cell in line.split(separator)]):
                return _TableHeader(index, separator)
    return None


def _parse_table(text: str, header: _TableHeader, is_header: HeaderPredicate) -> Records:
    lines = islice(io.StringIO(text), header.line_index, None)
    reader = csv.reader(lines, delimiter=header.separator, strict=True, skipinitialspace=True)
    line_number = header.line_index + 1
    try:
        keys = list(map(normalize_key, next(reader)))
        if duplicate_keys := [key for key in keys if key and keys.count(key) > 1]:
            raise InputError(f"line {line_number}: two columns are named {duplicate_keys[0]!r}.")
        line_number += 1
        for row in reader:
            if any(cell.strip() for cell in row[len(keys) :]):
                raise InputError(
                    f"line {line_number}: more cells than the header has. Quote text that holds {header.separator!r}."
                )
            if any(cell.strip() for cell in row) and not is_header(list(map(normalize_key, row))):
                yield f"line {line_number}", dict(zip_longest(keys, row))
            line_number = header.line_index + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line_number}: not CSV ({error}). Check its quotes.") from None
