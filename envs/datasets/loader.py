"""Loading task files: those of the public benchmarks, recognised by their fields, and a user's own list."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import urljoin

from pydantic import ValidationError

from memonaut.core.errors import InputError
from memonaut.core.files import read_text
from memonaut.envs.datasets.checks import Checks, TextCheck
from memonaut.envs.datasets.file_task import FileTask
from memonaut.envs.datasets.formats import normalize_key, read_records
from memonaut.envs.datasets.webarena import PLACEHOLDER, PlaceholderFiller, add_webarena_fields, resolve_site_urls
from memonaut.envs.security.urls import parse_start_url
from memonaut.envs.tasks import MAX_TASK_CHARACTERS, SURROGATE

MAX_TASKS = 100_000
MAX_LENGTH_DIGITS = 6
REFERENCES_FILE_NAME = "reference_answer.json"
FORMAT_HINT = 'A task looks like {"instruction": "Search for zipfile", "url": "https://example.com/"}.'
# The accepted names of each field, in order of precedence.
INSTRUCTION_FIELDS = ("ques", "confirmed_task", "intent", "instruction", "task", "question", "goal", "prompt")
URL_FIELDS = ("web", "start_url", "url", "website", "link")
ID_FIELDS = ("id", "task_id")
GROUP_FIELDS = ("web_name", "group", "level", "site")
DEEPSHOP_FIELDS = ("attribute", "filter", "sort")
# Patterns for a field's name without its spaces and punctuation, in order of precedence.
ANSWER_PATTERNS = (
    "expectedanswers?",
    "expect(?:ed|ation)?",
    "expected(?:final)?(?:answer|result|output|outcome|value|response|reply|text)s?",
    "answer",
    "(?:correct|right)(?:answer|result)|(?:answer|result)expected",
)
FINAL_URL_PATTERNS = ("expectedurl", "finalurl", "expected(?:final|end)?(?:url|link|page)|endurl")


def list_task_files(path: Path) -> list[Path]:
    """Return `path` if it is a file, or else its numbered task files, such as shopping/1.json.

    Raises `InputError` for a directory that has none.
    """
    if not path.is_dir():
        return [path]
    files = [file for file in (*path.glob("*"), *path.glob("*/*")) if re.fullmatch(r"(?i)\d+\.json", file.name)]
    if not files:
        raise InputError(f"{path} has no task files such as 1.json. Name a file, or a directory of MMInA's.")
    return sorted(files, key=lambda file: (file.parent, int(file.stem)))


def hash_files(paths: Collection[Path]) -> str:
    """Return `sha256:` and the digest of the concatenated contents of `paths`."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return f"sha256:{digest.hexdigest()}"


def load_tasks(
    path: str | Path, sites: Mapping[str, str] | None = None, references: str | Path | None = None
) -> list[FileTask]:
    """Return the tasks of the file or directory `path`. Raises `InputError` with the line of an invalid task.

    `sites` maps placeholder names to URLs. `references` is WebVoyager's answer file, by default the one beside `path`.
    """
    tasks: dict[str, FileTask] = {}
    site_urls = resolve_site_urls(sites or {})
    for file in list_task_files(Path(path)):
        directory_name = file.resolve().parent.name
        for location, record in read_records(file, _is_header, FORMAT_HINT):
            try:
                _add_task(tasks, _parse_task(record, str(len(tasks) + 1), directory_name, site_urls))
            except InputError as error:
                raise InputError(f"{file}, {location}: {error}") from None
    if not tasks:
        raise InputError(f"{path} holds no tasks.")
    webvoyager_tasks = [task for task in tasks.values() if task.benchmark == "webvoyager"]
    default_references = Path(path).parent / REFERENCES_FILE_NAME
    if references or (webvoyager_tasks and default_references.is_file()):
        _add_references(webvoyager_tasks, Path(references or default_references))
    return list(tasks.values())


def _is_header(keys: Collection[str]) -> bool:
    return any(name in keys for name in INSTRUCTION_FIELDS) and any(name in keys for name in URL_FIELDS)


def _add_task(tasks: dict[str, FileTask], task: FileTask) -> None:
    if task.id in tasks:
        raise InputError(f"the id {task.id!r} is used twice.")
    if len(tasks) == MAX_TASKS:
        raise InputError(f"there are more than {MAX_TASKS:,} tasks. Split the file.")
    tasks[task.id] = task


def _add_references(tasks: list[FileTask], path: Path) -> None:
    text = read_text(path)
    try:
        sites = json.loads(text).items()
        answers = {f"{site}--{row['id']}": str(row["ans"]) for site, rows in sites for row in rows["answers"]}
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise InputError(f"{path} is not WebVoyager's {REFERENCES_FILE_NAME}. Name that with --references.") from None
    for task in tasks:
        task.reference = answers.get(task.id, task.reference)


class _Fields(dict[str, object]):
    """A record's values, by normalised field name."""

    def get_text(self, *names: str) -> str:
        """Return the first non-blank value among the fields `names`, or "". Raises `InputError` if one is not text."""
        for name in names:
            value = self.get(name)
            if not isinstance(value, str | int | None) or SURROGATE.search(str(value)):
                raise InputError(f'"{name}" is not text. {FORMAT_HINT}')
            if value is not None and str(value).strip():
                return str(value).strip()
        return ""

    def require_text(self, names: Collection[str], display_name: str) -> str:
        """Return `get_text` of `names`. Raises `InputError`, which calls the field `display_name`, if it is empty."""
        if text := self.get_text(*names):
            return text
        raise InputError(f'"{display_name}" is missing or empty. {FORMAT_HINT}')

    def find_names(self, *patterns: str) -> list[str]:
        """Return the field names that match `patterns`, in the order of the patterns."""
        return [name for pattern in patterns for name in self if re.fullmatch(pattern, re.sub(r"[\W_]", "", name))]


def _parse_task(record: object, default_id: str, directory_name: str, site_urls: Mapping[str, str]) -> FileTask:
    if not isinstance(record, dict):
        raise InputError(f"this is not a task with named fields. {FORMAT_HINT}")
    fields = _Fields({normalize_key(key): value for key, value in record.items()})
    task = _parse_common_fields(fields, default_id)
    if "intent" in fields and "eval" in fields:
        try:
            add_webarena_fields(task, fields, directory_name, PlaceholderFiller(site_urls))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f'"{".".join(map(str, problem["loc"]))}" is wrong: {problem["msg"].lower()}.') from None
    else:
        _add_benchmark_fields(task, fields)
        task.checks = _parse_expectations(fields, task.url)
    for start_url in (task.url, *task.tabs):
        if not (task.unfilled and PLACEHOLDER.match(start_url)):
            parse_start_url(start_url)
    return task


def _parse_common_fields(fields: _Fields, default_id: str) -> FileTask:
    if "annotation_id" in fields and "action_reprs" in fields:
        raise InputError("this is offline Mind2Web, which has no URLs. Use `memonaut eval` or `memory import` on it.")
    uses_webvoyager_names = "ques" in fields or "web" in fields
    instruction = fields.require_text(INSTRUCTION_FIELDS, "ques" if uses_webvoyager_names else "instruction")
    url = fields.require_text(URL_FIELDS, "web" if uses_webvoyager_names else "url")
    if len(instruction) > MAX_TASK_CHARACTERS:
        raise InputError(
            f"the instruction has {len(instruction):,} characters, more than {MAX_TASK_CHARACTERS:,}. Shorten it."
        )
    return FileTask(fields.get_text(*ID_FIELDS) or default_id, instruction, url, fields.get_text(*GROUP_FIELDS))


def _add_benchmark_fields(task: FileTask, fields: _Fields) -> None:
    """Set the benchmark of `task`. WebVoyager's `answer` is only a reference, so it is removed from `fields`."""
    if "ques" in fields:
        task.benchmark = "deepshop" if fields.keys() >= set(DEEPSHOP_FIELDS) else "webvoyager"
        task.reference = str(fields.pop("answer", None) or fields.get("final_answer") or "") or None
    if task.benchmark == "deepshop":
        task.parts = {name: text for name in DEEPSHOP_FIELDS if (text := fields.get_text(name)) not in ("", "None")}
    if "confirmed_task" in fields:
        task.benchmark = "online-mind2web"
        length = fields.get_text("reference_length")
        task.reference_length = int(length[:MAX_LENGTH_DIGITS]) if length.isdecimal() else None


def _parse_expectations(fields: _Fields, start_url: str) -> Checks:
    answer_names = fields.find_names(*ANSWER_PATTERNS)
    final_url_names = fields.find_names(*FINAL_URL_PATTERNS)
    if not (answer_names or final_url_names) and (unchecked_names := fields.find_names("expect.*")):
        raise InputError(
            f'the field "{unchecked_names[0]}" would not be checked. Name it "expected_answer" or "expected_url".'
        )
    answer = fields.get_text(*answer_names)
    final_url = fields.get_text(*final_url_names)
    return Checks(
        answer=TextCheck(words=(answer,)) if answer else None,
        ends_at=parse_start_url(urljoin(parse_start_url(start_url), final_url)) if final_url else None,
    )
