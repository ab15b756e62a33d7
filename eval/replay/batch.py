"""Repeating an episode once for each row of a CSV file. A journal makes sure that no row runs twice."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from memonaut.agent.workflows.overrides import derive_overridable
from memonaut.core.errors import BrowserError, InputError
from memonaut.eval.replay.rerun import RerunSession, check_new_values, load_recording, open_rerun_session
from memonaut.eval.replay.value_table import ValueRow, read_value_rows
from memonaut.eval.results.run_directory import JsonLinesFile, wrap_write_errors
from memonaut.memory.episodes import Episode
from memonaut.memory.storage import external_copies


@dataclass(frozen=True)
class RowResult:
    """One row's result.

    Attributes:
        line: The row's line in the CSV file, from 1.
        key: Identifies the row by its values, so that rows can be added and reordered between runs.
        status: `healed` means that the policy finished it. `interrupted` means that it started and has no result.
        episode: The id of the row's episode.
        answer: The episode's answer.
        reason: Why it diverged.
    """

    line: int
    key: str
    status: Literal["done", "healed", "diverged", "interrupted"]
    episode: str
    answer: str | None = None
    reason: str | None = None

    @property
    def is_finished(self) -> bool:
        """Whether the row ran to its end, with or without the policy's help."""
        return self.status in ("done", "healed")


def _hash_content(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _list_keys(rows: list[ValueRow]) -> Iterator[str]:
    """Yield each row's key. Equal rows are numbered, so each of them runs."""
    counts: Counter[str] = Counter()
    for row in rows:
        digest = _hash_content(row.values)
        counts[digest] += 1
        yield f"{digest}-{counts[digest]}"


class _Journal:
    """JSON lines: a header that names the episode and the columns, then the results. A key's last line counts."""

    def __init__(self, path: Path, header: dict[str, object]) -> None:
        self._lines = JsonLinesFile(path)
        self._header = header
        self.path = path
        self.results: dict[str, RowResult] = {}
        self._is_new = not path.exists() or path.stat().st_size == 0
        if self._is_new:
            return
        try:
            with wrap_write_errors(path):
                first, *entries = self._lines.read_rows()
            self.results = {entry.key: entry for entry in TypeAdapter(list[RowResult]).validate_python(entries)}
        except ValidationError, ValueError:
            raise InputError(f"{path} is not a file of row results. Choose another file with --results.") from None
        if first != header:
            raise InputError(
                f"{path} has the results for {json.dumps(first)}, not for {json.dumps(header)}. "
                "To resume, give that episode and those columns. To start again, choose another file with --results."
            )

    def add_result(self, result: RowResult) -> None:
        """Append `result`, and return once it is on the disk."""
        if self._is_new:
            self._lines.write_rows([self._header])
            self._is_new = False
        self._lines.append_row(asdict(result))
        with wrap_write_errors(self._lines.path), self._lines.path.open("ab") as file:
            os.fsync(file.fileno())
        self.results[result.key] = result


@contextmanager
def _lock_results(path: Path) -> Iterator[None]:
    try:
        lock = FileLock(f"{path}.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {path}. Wait for it to end.") from None
    except OSError as error:
        raise InputError(f"Can't write beside {path}: {error.strerror}. Choose another file with --results.") from None
    with lock:
        yield


def _run_row(session: RerunSession, values: Mapping[str, str], line: int, key: str, journal: _Journal) -> None:
    def record_start(episode: Episode) -> None:
        journal.add_result(RowResult(line, key, "interrupted", episode.id))
        external_copies.record_copy(session.loop.store, "export", journal.path, [episode.id])

    outcome = session.run(values, record_start)
    episode = outcome.episode
    if key not in journal.results:
        raise BrowserError(f"The row on line {line} did not start: {episode.error or episode.status}")
    answer = episode.answer if episode.status == "answered" else None
    if outcome.divergence is None:
        journal.add_result(RowResult(line, key, "done", episode.id, answer))
        return
    reason = f"Step {outcome.divergence.step + 1}, {outcome.divergence.action}: {outcome.divergence.reason}"
    journal.add_result(
        RowResult(line, key, "healed" if episode.status == "answered" else "diverged", episode.id, answer, reason)
    )


def get_results_path(table: str | Path) -> Path:
    """Return the default journal for the CSV file `table`: rows.results.jsonl for rows.csv."""
    return Path(table).with_suffix(".results.jsonl")


def rerun_each(
    episode_id: str,
    table: str | Path,
    store: str | Path | None = None,
    *,
    values: Mapping[str, str] | None = None,
    results: str | Path | None = None,
    url: str | None = None,
    heal: bool = False,
    on_result: Callable[[RowResult], None] | None = None,
    **settings: Any,
) -> list[RowResult]:
    """Repeat an episode for each row of the CSV file `table`, and return a result for each row.

    A row that the journal `results` shows to have started is never run again. `values` apply to every row, and
    `on_result` sees each result as it is known. The other arguments are those of `rerun`.
    """
    values = dict(values or {})
    check_new_values(values)
    rows = read_value_rows(Path(table))
    columns = sorted(rows[0].values)
    if repeated := sorted(values.keys() & columns):
        raise InputError(f"{repeated[0]!r} is both a column of {table} and a value for every row. Give it once.")
    recorded = load_recording(episode_id, store)
    old_values = [*columns, *values]
    try:
        derive_overridable(recorded, old_values)
    except InputError as error:
        raise InputError(f"{error} The first row of {table} must have the old values to replace.") from None
    results_path = Path(results) if results else get_results_path(table)
    row_results = []
    with _lock_results(results_path), ExitStack() as stack:
        journal = _Journal(results_path, {"episode": recorded.id, "columns": columns})
        session = None
        for row, key in zip(rows, _list_keys(rows), strict=True):
            if key not in journal.results:
                if session is None:
                    session = stack.enter_context(
                        open_rerun_session(recorded, old_values, store, url, heal, **settings)
                    )
                _run_row(session, values | row.values, row.line, key, journal)
            row_results.append(replace(journal.results[key], line=row.line))
            if on_result:
                on_result(row_results[-1])
    return row_results
