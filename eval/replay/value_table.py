"""A CSV file whose header has an episode's old values, and whose rows have new ones."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.core.files import read_text

DELIMITERS = ",;\t"


@dataclass(frozen=True)
class ValueRow:
    """A row's `line` in the file, from 1, and its new `values` by old value."""

    line: int
    values: dict[str, str]


def _parse_records(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Return the first line number and the stripped cells of each record that is not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    records = []
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check its quotes and its delimiter, {delimiter!r}.") from None
    return records


def read_value_rows(path: Path) -> list[ValueRow]:
    """Return the rows of `path`. The delimiter is the first comma, semicolon or tab in the header outside quotes.

    Raises `InputError`, naming the line, for a missing or an extra cell.
    """
    text = read_text(path)
    unquoted = "".join(text.lstrip().partition("\n")[0].split('"')[::2])
    delimiter = next((character for character in unquoted if character in DELIMITERS), ",")
    records = _parse_records(path, text, delimiter)
    if len(records) < 2:
        raise InputError(f"{path} needs a header with the episode's old values, and a row of new values below it.")
    (header_line, header), *body = records
    names = [name for name in header if name]
    if len(set(names)) < len(names):
        raise InputError(f"{path}, line {header_line}: the header repeats {max(names, key=names.count)!r}.")
    rows: list[ValueRow] = []
    for line, cells in body:
        values = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        if missing := [name for name in names if name not in values]:
            raise InputError(f"{path}, line {line}: the cell under {missing[0]!r} is empty. Fill it or delete the row.")
        if len(values) < sum(map(bool, cells)):
            raise InputError(
                f"{path}, line {line}: a cell has no header on line {header_line}. The header must be the first row, "
                f"and a value that contains {delimiter!r} must be in double quotes."
            )
        if list(values.values()) == names and len(rows) > 0:
            raise InputError(f"{path}, line {line}: the row repeats the header. Delete it.")
        rows.append(ValueRow(line, values))
    return rows
