"""Streaming Mind2Web's shards: the original JSON (one task per item) and Multimodal-Mind2Web (one step per row)."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import ijson

from memonaut.core.errors import InputError

HEAD_BYTES = 2**16  # read to recognise a shard
BUFFER_BYTES = 2**22  # ijson rescans a string that is longer than its buffer
PARQUET_BATCH_ROWS = 4
PARQUET_MAGIC = b"PAR1"
SHARD_SIGNATURE = re.compile(rb'\A(?:PAR1|(?:\xef\xbb\xbf)?\s*[\[{].*"action_(?:reprs|uid)"\s*:)', re.DOTALL)
SHARD_NAME = re.compile(r"(?i)(train|test)[_-]")
SHARD_SUFFIXES = (".json", ".jsonl", ".parquet")
PAGE_COLUMNS = ("cleaned_html", "screenshot", "neg_candidates")
Row = dict[str, Any]  # unvalidated JSON


class Candidate(NamedTuple):
    """An element that a step may target."""

    id: str
    tag: str
    attributes: str  # JSON


class StepInput(NamedTuple):
    """Everything that a policy may know when it predicts a step."""

    key: str
    task_id: str
    site: str
    task: str
    history: list[str]
    html: str
    candidates: list[Candidate]  # sorted by id, so that their order does not reveal the target
    screenshot: bytes


class StepLabel(NamedTuple):
    """The ground truth of a step, and its task's domain."""

    domain: str
    element_ids: frozenset[str]  # any of them is correct
    operation: str


def _read_head(path: Path) -> bytes:
    with wrap_shard_errors(path), path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _has_signature(path: Path) -> bool:
    return bool(SHARD_SIGNATURE.match(_read_head(path)))


def find_shards(path: Path) -> list[Path]:
    """Return the Mind2Web shards at the file or directory `path`, or an empty list if it has none.

    Beside valid shards, a damaged file with a shard's name is included, so that reading it reports the damage.
    """
    if not path.is_dir():
        return [path] if path.is_file() and _has_signature(path) else []
    files = sorted(file for file in (*path.glob("*"), *path.glob("*/*")) if file.suffix.lower() in SHARD_SUFFIXES)
    shards = set(filter(_has_signature, files))
    if not shards:
        return []
    return [file for file in files if file in shards or SHARD_NAME.match(file.name)]


@contextmanager
def wrap_shard_errors(path: Path) -> Iterator[None]:
    """Raise an error from reading or parsing the shard at `path` as an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, ijson.JSONError) as error:
        cause = f"a task has no {error}" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
        raise InputError(f"{path} is not a whole shard of Mind2Web: {cause.rstrip('.')}.") from None


def _read_parquet_rows(path: Path, include_pages: bool) -> Iterator[Row]:
    from pyarrow.parquet import ParquetFile

    skipped_columns = {"raw_html"} if include_pages else {"raw_html", *PAGE_COLUMNS}
    with ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False) as table:
        columns = [name for name in table.schema_arrow.names if name not in skipped_columns]
        for batch in table.iter_batches(PARQUET_BATCH_ROWS, columns=columns):
            yield from batch.to_pylist()


def _read_json_rows(path: Path, head: bytes) -> Iterator[Row]:
    content = head.removeprefix(codecs.BOM_UTF8)
    prefix = "item" if content.lstrip().startswith(b"[") else ""
    is_empty = True
    with path.open("rb") as file:
        file.seek(len(head) - len(content))
        for row in ijson.items(file, prefix, buf_size=BUFFER_BYTES, multiple_values=True):
            is_empty = False
            yield row
    if is_empty:
        raise ValueError("it holds no tasks")


def read_rows(path: Path, include_pages: bool = False) -> Iterator[Row]:
    """Stream the rows of the shard at `path`. A parquet file's `PAGE_COLUMNS` are read only with `include_pages`."""
    head = _read_head(path)
    if head.startswith(PARQUET_MAGIC):
        return _read_parquet_rows(path, include_pages)
    return _read_json_rows(path, head)


def get_required_text(row: Row, key: str) -> str:
    """Return the stripped string `row[key]`. Raises `KeyError` if it is missing, blank or not a string."""
    value = row[key]
    if not (isinstance(value, str) and value.strip()):
        raise KeyError(key)
    return value.strip()


def _decode_object(value: str | Row) -> Row:
    """Return the object `value`, which parquet shards store as a JSON string."""
    return json.loads(value) if isinstance(value, str) else value


def _parse_candidates(action: Row) -> list[Candidate]:
    records = map(_decode_object, [*action["pos_candidates"], *action["neg_candidates"]])
    return sorted(
        {Candidate(str(record["backend_node_id"]), record["tag"], record["attributes"]) for record in records}
    )


def _parse_input(row: Row, action: Row, step_index: int, include_pages: bool) -> StepInput:
    task_id = get_required_text(row, "annotation_id")
    step = StepInput(
        key=f"{task_id}_{action['action_uid']}",
        task_id=task_id,
        site=get_required_text(row, "website").casefold(),
        task=get_required_text(row, "confirmed_task"),
        history=list(row["action_reprs"][:step_index]),
        html="",
        candidates=[],
        screenshot=b"",
    )
    if not include_pages:
        return step
    screenshot = (action.get("screenshot") or {}).get("bytes") or b""
    return step._replace(html=action["cleaned_html"] or "", candidates=_parse_candidates(action), screenshot=screenshot)


def _parse_label(row: Row, action: Row) -> StepLabel:
    element_ids = frozenset(str(_decode_object(record)["backend_node_id"]) for record in action["pos_candidates"])
    operation = _decode_object(action["operation"])
    text = "CLICK" if operation["op"] == "CLICK" else f"{operation['op']} {operation['value']}"
    return StepLabel(row.get("domain") or "", element_ids, text)


def read_steps(path: Path, include_pages: bool = False) -> Iterator[tuple[StepInput, StepLabel]]:
    """Stream the input and label of each step in the shard at `path`. Raises `InputError` if it is damaged.

    Without `include_pages`, the inputs have no candidates, HTML or screenshot.
    """
    with wrap_shard_errors(path):
        for row in read_rows(path, include_pages):
            is_single_step = "target_action_index" in row
            actions = [(int(row["target_action_index"]), row)] if is_single_step else enumerate(row["actions"])
            for step_index, action in actions:
                yield _parse_input(row, action, step_index, include_pages), _parse_label(row, action)
