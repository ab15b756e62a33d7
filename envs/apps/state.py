"""An application's stored data, and the comparison of its changes with the changes that a task asks for."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

UNEXPECTED_PREFIX = "unexpected in"  # of a mismatch that is a change nobody asked for

type Row = dict[str, Any]
type State = dict[str, dict[Any, Row]]  # rows by table name and primary key
type FieldValues = Mapping[str, object | Callable[[Any], bool]]  # an exact value or a predicate for each column


@dataclass(frozen=True)
class Insert:
    """One new row in `table` that has `values`. Columns that `values` omits are unconstrained."""

    table: str
    values: FieldValues = field(default_factory=dict)


@dataclass(frozen=True)
class Update:
    """The row `key` of `table` has `values`, and its other columns are unchanged."""

    table: str
    key: object
    values: FieldValues


@dataclass(frozen=True)
class Delete:
    """The row `key` of `table` no longer exists."""

    table: str
    key: object


type Change = Insert | Update | Delete


def query_state(database: Path, queries: Mapping[str, str]) -> State:
    """Return one table for each SQL query in `queries`, keyed by the query's first column."""
    state: State = {}
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        for table, query in queries.items():
            state[table] = {row[0]: dict(row) for row in connection.execute(query)}
    return state


def _has_values(row: Row, values: FieldValues) -> bool:
    return all(
        expected(row[name]) if callable(expected) else row[name] == expected for name, expected in values.items()
    )


def find_mismatches(before: State, after: State, expected_changes: Sequence[Change]) -> list[str]:
    """Describe each expected change that is missing and each change that is unexpected. Empty means an exact match."""
    mismatches = []
    unmatched = {table: dict(rows) for table, rows in after.items()}
    unchanged = {table: dict(rows) for table, rows in before.items()}
    for change in expected_changes:
        if not _consume_change(change, before[change.table], unchanged[change.table], unmatched[change.table]):
            mismatches.append(f"missing: {_describe_change(change)}")
    for table, rows in unchanged.items():
        for key in rows.keys() | unmatched[table].keys():
            old_row = rows.get(key)
            new_row = unmatched[table].get(key)
            if old_row != new_row:
                mismatches.append(f"{UNEXPECTED_PREFIX} {table}[{key!r}]: {_describe_difference(old_row, new_row)}")
    return mismatches


def _format_values(values: FieldValues) -> str:
    return ", ".join(f"a matching {name}" if callable(value) else f"{name}={value!r}" for name, value in values.items())


def _describe_change(change: Change) -> str:
    if isinstance(change, Insert):
        return f"a new row in {change.table} with {_format_values(change.values) or 'any values'}"
    if isinstance(change, Delete):
        return f"the deletion of {change.table}[{change.key!r}]"
    return f"{change.table}[{change.key!r}] with {_format_values(change.values)}"


def _describe_difference(old_row: Row | None, new_row: Row | None) -> str:
    if new_row is None:
        return "the row was deleted"
    if old_row is None:
        return f"a new row with {_format_values(new_row)}"
    changed_names = [name for name in new_row if old_row.get(name) != new_row[name]]
    return ", ".join(f"{name} {old_row.get(name)!r} became {new_row[name]!r}" for name in changed_names)


def _consume_change(change: Change, original: dict[Any, Row], old: dict[Any, Row], new: dict[Any, Row]) -> bool:
    """Remove the rows that `change` accounts for from `old` and `new`, and return whether it took place."""
    if isinstance(change, Insert):
        keys = [key for key, row in new.items() if key not in original and _has_values(row, change.values)]
        if keys:
            del new[keys[0]]
        return bool(keys)
    if isinstance(change, Delete):
        if change.key in new:
            return False
        del old[change.key]
        return True
    row = new.get(change.key)
    if row is None or not _has_values(row, change.values):
        return False
    old[change.key] = old[change.key] | {name: row[name] for name in change.values}
    return True
