"""Parsing what a user states: lines of text, a table from a spreadsheet, or JSON."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from memonaut.core.errors import InputError, log
from memonaut.memory.facts.labels import split_label
from memonaut.memory.facts.pii import classify_label

DELIMITERS = "\t;|,"  # in order of precedence
MAX_LINES_PER_ROW = 20  # a quoted cell may have line breaks
MAX_LABEL_WORDS = 6
LABEL_COLUMN = re.compile(
    r"(?i)(?:field|fact)?[ _]?name|label|key|field|fact|item|attribute|property|relation|detail|question|what|topic"
    r"|setting|parameter|type|category|feld|schlüssel|champ|clé|campo|clave"
)
VALUE_COLUMN = re.compile(
    r"(?i)(?:my |field[ _]?)?(?:values?|answers?|details?|data|info(?:rmation)?|content|entry|text)|wert|valeur|valor"
)
FIELD_NAME = re.compile(
    r"(?i)(?:(?:first|last|full|home|work|mobile|postal|zip|post)[ _-]?)?(?:name|surname|e-?mail|(?:tele)?phone|mobile"
    r"|address|street|code|zip|city|town|state|country|birthday|date of birth|age|company|allerg(?:y|ies))"
    r"(?:[ _](?:number|address))?"
)
HEADING = re.compile(
    r"(?i)#+ .*|[^:]*:|\W*"
    r"|(?:my )?(?:personal )?(?:details|facts?|info(?:rmation)?|profile|data|statements?|notes?)|(?:facts )?about me"
)
JSON_START = re.compile(r'\s*(?:\{|\[\s*(?:["{\[\]]|$))')
SENTENCE = re.compile(r"(?i)^(?:i|we|use|always|never|please)\b|: | (?:is|are|=) ")


class Statement(NamedTuple):
    """One fact as the user wrote it, with the number of its line, counted from 1."""

    relation: str  # empty if the text has no label
    value: str
    text: str
    line_number: int


class _Row(NamedTuple):
    line_number: int
    text: str
    cells: list[str]  # one cell if the line is not a table row


def parse_statements(text: str) -> list[Statement]:
    """Return the facts in `text`, and log a warning for content that is skipped. Ambiguity raises `InputError`."""
    lines = [re.sub(r"[^\S\t]", " ", line) for line in text.splitlines()]
    lines = ["" if re.match(r"```|\s*//", line) else line for line in lines]
    json_start = next((index for index, line in enumerate(lines) if JSON_START.match(line)), len(lines))
    statements = list(_parse_rows(list(_read_rows(lines[:json_start]))))
    if json_start == len(lines):
        return statements
    if any(not statement.relation for statement in statements):
        raise InputError(f"Line {json_start + 1} starts JSON below other text. Give one or the other.")
    return [*statements, *_parse_json("\n" * json_start + "\n".join(lines[json_start:]))]


def parse_sentence(text: str, line_number: int = 1) -> Statement:
    """Return `text` as a statement, with its label and value if it has them."""
    if match := re.fullmatch(r"(?i)(?:use (.+) as|(.+) is) my (.+?)\.?", text):
        return Statement(match[3], match[1] or match[2], text, line_number)
    relation, value = split_label(text)
    if not relation and (match := re.fullmatch(r'([^\W\d][\w -]{0,30}?) *= *"?(.+?)"?', text)):
        relation, value = match.groups()
    return Statement(re.sub(r"(?i)^my ", "", relation), value, text, line_number)


def _create_statement(label: str, value: str, line_number: int) -> Statement:
    label = label.rstrip(": ")
    if not label:
        return parse_sentence(value, line_number)
    return Statement(re.sub(r"(?i)^my ", "", label), value, f"{label}: {value}", line_number)


def _parse_json(text: str) -> Iterator[Statement]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    position = 0
    line_number = 1
    while start := re.compile(r"\S").search(text, position):
        line_number += text.count("\n", position, start.start())
        try:
            document, position = decoder.raw_decode(text, start.start())
            yield from (_create_statement(*pair, line_number) for pair in _flatten_json(document, ""))
        except json.JSONDecodeError as error:
            raise InputError(f"Line {error.lineno} is not valid JSON ({error.msg}).") from None
        except RecursionError:
            raise InputError(f"The JSON at line {line_number} is nested too deeply.") from None
        line_number += text.count("\n", start.start(), position)


def _flatten_json(node: object, label: str) -> Iterator[tuple[str, str]]:
    """Yield each scalar with the keys that lead to it. An object such as {"label": ..., "value": ...} is one pair."""
    if isinstance(node, list):
        for item in node:
            yield from _flatten_json(item, label)
    elif isinstance(node, dict):
        keys = list(node)
        if columns := _find_columns(keys):
            yield from _flatten_json(node[keys[columns[1]]], " ".join(str(node[keys[columns[0]]]).split()))
            return
        for key, item in node.items():
            name = "" if HEADING.fullmatch(key) or key == "text" else key.replace("_", " ")
            yield from _flatten_json(item, " ".join(f"{label} {name}".split()))
    elif isinstance(node, bool):
        yield label, "yes" if node else "no"
    elif node is not None and str(node).strip():
        yield label, " ".join(str(node).split())


def _read_rows(lines: Sequence[str]) -> Iterator[_Row]:
    """Split each line that is a table row. Below a header, every line with its delimiter is one."""
    table_delimiter = None
    index = 0
    while index < len(lines):
        text = re.sub(r"^[-*•] +", "", lines[index].strip(" "))
        following = [text.strip("|") if text.startswith("|") else text, *lines[index + 1 : index + MAX_LINES_PER_ROW]]
        cells = [text.strip()]
        line_count = 1
        for delimiter in table_delimiter or DELIMITERS:
            candidate, candidate_line_count = _split_row(following, delimiter)
            is_header = bool(_find_columns(candidate) or _is_record_header(candidate))
            if candidate and (table_delimiter or is_header or _is_row(text, candidate, delimiter)):
                cells = candidate
                line_count = candidate_line_count
                table_delimiter = delimiter if is_header else table_delimiter
                break
        if re.search(r"\w", "".join(cells)) and not text.lstrip('"').startswith("sep="):
            yield _Row(index + 1, text, cells)
        index += line_count


def _split_row(lines: Sequence[str], delimiter: str) -> tuple[list[str], int]:
    """Return the cells of the row that starts at `lines[0]`, and how many lines it has."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        return [" ".join(cell.split()) for cell in next(reader)], reader.line_num
    except csv.Error:
        return [], 1


def _is_row(text: str, cells: Sequence[str], delimiter: str) -> bool:
    """Tell `City,Oslo` from a sentence that has a comma."""
    filled_cells = list(filter(None, cells))
    if len(cells) == 1 or not filled_cells:
        return len(cells) == 1 and text.startswith('"') and text.endswith('"')
    if len(filled_cells) == 1:
        return True
    label = filled_cells[0]
    if SENTENCE.search(label) or len(label.split()) > MAX_LABEL_WORDS or re.search(r"[,;|=]\S", label):
        return False
    is_spaced = delimiter in ",;" and text.partition(delimiter)[2].startswith(" ")
    return label[0].isalpha() and (not is_spaced or bool(classify_label(label) or FIELD_NAME.fullmatch(label)))


def _find_columns(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the indexes of the label and the value if `names` is a header such as `Field,Value`."""
    value_indexes = [index for index, name in enumerate(names) if VALUE_COLUMN.fullmatch(name)]
    label_indexes = [index for index, name in enumerate(names) if LABEL_COLUMN.fullmatch(name)]
    label_indexes.sort(key=lambda index: names[index].casefold() in ("type", "category"))
    return next(((label, value) for label in label_indexes for value in value_indexes if label != value), None)


def _is_record_header(names: Sequence[str]) -> bool:
    """Return whether `names` is a header such as `Name,Email,City`, in which each column is a fact."""
    field_count = sum(bool(FIELD_NAME.fullmatch(name)) for name in names)
    return field_count > 1 and not any(re.search(r"@|\d\d", name) for name in names)


def _parse_rows(rows: list[_Row]) -> Iterator[Statement]:
    for index, header in enumerate(rows):
        columns = _find_columns(header.cells)
        if columns or _is_record_header(header.cells):
            for title in rows[:index]:
                _warn_skipped(title, "it is above the table's header")
            body = [row for row in rows[index + 1 :] if row.cells != header.cells]
            return _parse_table(header, body, *columns) if columns else _parse_record(header, body)
    return _parse_lines(rows)


def _warn_skipped(row: _Row, reason: str) -> None:
    log.warning("Line %d is not stored: %s.", row.line_number, reason)


def _check_width(header: _Row, row: _Row) -> None:
    if any(row.cells[len(header.cells) :]):
        raise InputError(f"Line {row.line_number} has more cells than the header. Quote a value that has a delimiter.")


def _parse_record(header: _Row, body: Sequence[_Row]) -> Iterator[Statement]:
    if len(body) != 1:
        raise InputError(
            f"Line {header.line_number} is a header with {len(body)} rows below it, and only one row can be your own. "
            "Keep that row, or give one fact a line, as in `Phone: 555-0142`."
        )
    _check_width(header, body[0])
    for label, value in zip(header.cells, body[0].cells, strict=False):
        if value:
            yield _create_statement(label, value, body[0].line_number)


def _parse_table(header: _Row, body: Sequence[_Row], label_index: int, value_index: int) -> Iterator[Statement]:
    rows = []
    for row in body:
        _check_width(header, row)
        cells = [cell or "" for cell, _ in zip_longest(row.cells, header.cells)]
        others = [cell for index, cell in enumerate(cells) if index not in (label_index, value_index)]
        rows.append(row._replace(cells=[cells[label_index], cells[value_index], *others]))
    return _parse_pairs(rows)


def _parse_lines(rows: Sequence[_Row]) -> Iterator[Statement]:
    """Parse text without a header, in which sentences and table rows may be mixed."""
    table_rows = [row for row in rows if len(list(filter(None, row.cells))) > 1]
    margin = min((row.cells.index(next(filter(None, row.cells))) for row in table_rows), default=0)
    is_rectangular = len({len(row.cells) for row in table_rows}) == 1
    is_table = 2 * len(table_rows) >= len(rows)
    pairs = []
    sentences = []
    for row in rows:
        first_cell, *other_cells = filter(None, row.cells)
        cells = row.cells[margin:]
        if other_cells and any(cells[2:]) and (prose := re.fullmatch(r"[^,]+, ?([^,\"]+(?:, [^,\"]+)+)", row.text)):
            cells = [first_cell, prose[1]]  # as in `Address,12 Main St, Oslo`
        if other_cells and any(cells[2:]) and not is_rectangular:
            raise InputError(
                f"Line {row.line_number} has more than two cells. Quote its value, or add a header: `Field,Value,Note`."
            )
        if other_cells:
            pairs.append(row._replace(cells=cells))
        elif HEADING.fullmatch(first_cell) or (is_table and not SENTENCE.search(first_cell)):
            _warn_skipped(row, "it is a title, or a label without a value")
        else:
            sentences.append(parse_sentence(first_cell, row.line_number))
    return iter(sorted([*sentences, *_parse_pairs(pairs)], key=lambda statement: statement.line_number))


def _parse_pairs(rows: Sequence[_Row]) -> Iterator[Statement]:
    """Each row has a label, a value and further cells, which are used only to tell equal labels apart."""
    label_counts = Counter(row.cells[0].casefold() for row in rows)
    for row in rows:
        label, value, *others = row.cells
        note = ", ".join(filter(None, others))
        if not value:
            _warn_skipped(row, "it has no value")
            continue
        if note and label_counts[label.casefold()] > 1:
            label = f"{label} ({note})"
        elif note:
            log.warning("Line %d: only the label and the value are stored, without the other cells.", row.line_number)
        yield _create_statement(label, value, row.line_number)
