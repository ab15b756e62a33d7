"""A run in the directory layouts that WebVoyager's and Online-Mind2Web's own evaluators read."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from tqdm import tqdm

from memonaut.agent.dialects.messages import Screenshot
from memonaut.agent.listing import write_action
from memonaut.core.errors import InputError
from memonaut.envs.datasets.file_task import FileTask
from memonaut.eval.judging.protocols import list_action_descriptions, list_screenshots
from memonaut.eval.results.run_directory import ArmOutput, list_arm_directories, wrap_write_errors, write_json
from memonaut.memory.episodes import Episode
from memonaut.memory.storage import external_copies
from memonaut.memory.storage.store import Store

BLANK_SCREENSHOT = Screenshot(b"", (1280, 720))
MAX_NAME_CHARACTERS = 100
WINDOWS_RESERVED_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
DEFAULT_LAYOUT = "webvoyager"


class ExportSummary(TypedDict):
    """The number of exported tasks, their layout and the directory that has them."""

    tasks: int
    layout: str
    folder: str


def _create_directory_name(task_id: str, has_case_conflict: bool) -> str:
    """Return `task_id` if it is a valid name on every file system, and otherwise a sanitized form with its hash."""
    name = re.sub(r"[^\w .-]|^[. ]|[. ]$", "_", task_id, flags=re.ASCII)[:MAX_NAME_CHARACTERS]
    if WINDOWS_RESERVED_NAME.fullmatch(name):
        name = f"_{name}"
    if name == task_id and not has_case_conflict:
        return name
    return f"{name}-{hashlib.sha256(task_id.encode()).hexdigest()[:8]}"


def _save_screenshots(
    screenshots: Sequence[Screenshot], directory: Path, name_format: str, first_index: int
) -> list[str]:
    directory.mkdir(parents=True)
    file_names = []
    for index, screenshot in enumerate(screenshots, first_index):
        file_names.append(name_format.format(index))
        screenshot.load_image().save(directory / file_names[-1], compress_level=1)
    return file_names


def _escape_webvoyager_text(text: str) -> str:
    """Return `text` without the markers, brackets and line breaks by which the evaluator finds the task and answer."""
    text = " ".join(text.split()).translate(str.maketrans("[]", "()"))
    return text.replace("ANSWER", "Answer").replace("Please interact with", "please interact with")


def _get_answer(episode: Episode) -> str | None:
    return episode.answer or "" if episode.status == "answered" else None


def _write_webvoyager_task(directory: Path, task: FileTask, episode: Episode) -> None:
    directory = directory.with_name(f"task{directory.name}")
    _save_screenshots(list_screenshots(episode), directory, "screenshot{}.png", 1)
    instruction = _escape_webvoyager_text(episode.task)
    user_text = f"Now given a task: {instruction}  Please interact with {episode.url} and get the answer."
    messages = [{"role": "system", "content": f"Recorded by Memonaut with {episode.policy}."}]
    for step in episode.steps:
        action_text = _escape_webvoyager_text(write_action(step.action, step.observation))
        if step is episode.steps[-1] and episode.status == "answered":
            action_text = f"ANSWER; [{_escape_webvoyager_text(episode.answer or '') or ' '}]"
        messages.append({"role": "user", "content": user_text})
        messages.append({"role": "assistant", "content": f"Action: {action_text}"})
        user_text = "Observation: a screenshot."
    write_json(directory / "interact_messages.json", messages)


def _write_online_mind2web_task(directory: Path, task: FileTask, episode: Episode) -> None:
    _save_screenshots(
        list_screenshots(episode) or [BLANK_SCREENSHOT], directory / "trajectory", "{}_full_screenshot.png", 0
    )
    actions = list_action_descriptions(episode)
    result = {
        "task_id": task.id,
        "task": episode.task,
        "final_result_response": _get_answer(episode) or "",
        "action_history": actions,
        "thoughts": [""] * len(actions),
    }
    write_json(directory / "result.json", result)


def _write_online_mind2web_v2_task(directory: Path, task: FileTask, episode: Episode) -> None:
    """The evaluator drops the last action, so the history always ends with the answer."""
    actions = [*list_action_descriptions(episode), f"TASK_COMPLETE -> ANSWER: {_get_answer(episode) or ''}"]
    screenshots = list_screenshots(episode) or [BLANK_SCREENSHOT]
    screenshots += screenshots[-1:] * (len(actions) - len(screenshots))
    file_names = _save_screenshots(screenshots, directory / "trajectory", "{:04}.png", 0)
    history: list[dict[str, Any]] = [
        {"step": index, "screenshot": file_names[index], "action": action, "thought": None}
        for index, action in enumerate(actions)
    ]
    for entry, step in zip(history, episode.steps, strict=False):
        entry["url"] = step.observation.url
        entry["action_status"] = "FAILED" if step.error else "SUCCESS"
    result = {
        "schema_version": "online-mind2web-v2",
        "task_id": task.id,
        "task": episode.task,
        "reference_length": task.reference_length,
        "agent_final_answer": _get_answer(episode),
        "action_history": history,
    }
    write_json(directory / "result.json", result)


LAYOUT_WRITERS = {
    "webvoyager": _write_webvoyager_task,
    "online-mind2web": _write_online_mind2web_task,
    "online-mind2web-v2": _write_online_mind2web_v2_task,
}


def _export_arm(output: ArmOutput, export_root: Path, arm_directory: Path, layout: str) -> None:
    tasks = output.read_tasks()
    spelling_counts = Counter(task_id.casefold() for task_id in output.results)
    with Store(output.directory) as store, wrap_write_errors(export_root):
        external_copies.record_copy(store, "export", export_root)
        for task_id, result in tqdm(output.results.items(), "Exporting", unit="task", delay=2, leave=False):
            task = tasks.get(task_id) or FileTask(task_id, result.instruction or "", "")
            episode = store.load(result.episode) if result.episode else Episode(task.instruction, task.url)
            name = _create_directory_name(task_id, has_case_conflict=spelling_counts[task_id.casefold()] > 1)
            LAYOUT_WRITERS[layout](arm_directory / name, task, episode)


def export(out: str | Path, to: str | Path, layout: str | None = None) -> ExportSummary:
    """Write the run in `out` to the new or empty directory `to`, with a subdirectory for each arm if it has several.

    `layout` is a key of `LAYOUT_WRITERS`, by default that of the task file's benchmark. A task that never started is
    written too, since the evaluators would leave it out of the rate. Raises `InputError` for an unknown `layout`, a
    `to` that is not empty, or a run of offline Mind2Web.
    """
    outputs = {arm: ArmOutput(directory) for arm, directory in list_arm_directories(Path(out)).items()}
    export_root = Path(to)
    if layout not in (None, *LAYOUT_WRITERS):
        raise InputError(f"There is no layout {layout!r}. Choose from: {', '.join(LAYOUT_WRITERS)}.")
    if export_root.exists() and (not export_root.is_dir() or any(export_root.iterdir())):
        raise InputError(f"{to} is not an empty folder. Old screenshots would be judged too, so choose another.")
    first_output = next(iter(outputs.values()))
    if "top_k" in first_output.config:
        rows_path = first_output.directory / "predictions_top*"
        raise InputError(f"Offline Mind2Web has no such layout. Its official rows are in {rows_path}.")
    benchmarks = (task.benchmark for task in first_output.read_tasks().values())
    layout = layout or next((name for name in benchmarks if name in LAYOUT_WRITERS), DEFAULT_LAYOUT)
    for arm, output in outputs.items():
        _export_arm(output, export_root, export_root / arm if len(outputs) > 1 else export_root, layout)
    task_count = sum(len(output.results) for output in outputs.values())
    return {"tasks": task_count, "layout": layout, "folder": str(export_root)}
