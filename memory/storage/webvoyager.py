"""Converts a run of WebVoyager's own agent to an episode. Its logs list elements for the last three steps only."""

import hashlib
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from PIL import Image

from memonaut.core.errors import InputError
from memonaut.core.files import read_text
from memonaut.envs.actions import Action
from memonaut.envs.observation import Box, Element, Observation
from memonaut.envs.tasks import SURROGATE
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.storage.thumbnails import encode_jpeg

MESSAGES_NAME = "interact_messages.json"
TASK_PATTERN = re.compile(r"Now given a task:(.+?)Please interact with (\S+)", re.DOTALL)
ELEMENT_PATTERN = re.compile(r'\[(\d{1,6})\]: (?:<(\w+)> )?"(.*?)"(?:, ".*?")?;(?=\t|\s*$)', re.DOTALL)
ACTION_PATTERN = re.compile(
    r"(Click|Type|Scroll|Wait|GoBack|Google|ANSWER)[; ]*(?:(?<!ANSWER; )\[?(\d{1,6}|WINDOW)\]?(?=[; ]|$))?"
)
ROLES_BY_TAG = {"button": "button", "input": "textbox", "textarea": "textbox"}
EMPTY_BOX = Box(0, 0, 0, 0)
Message = dict[str, Any]  # a chat message, with `role` and `content`


def list_run_directories(path: Path) -> list[Path]:
    """Return the runs at `path`, which is a run's message file, its directory, or a directory of runs."""
    candidates = [path] if path.name == MESSAGES_NAME else [path / MESSAGES_NAME, *path.glob(f"*/{MESSAGES_NAME}")]
    return sorted(candidate.parent for candidate in candidates if candidate.is_file())


def _get_text(message: Message) -> str:
    content = message["content"]
    text = content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
    return SURROGATE.sub("?", text)


def _parse_actions(reply: str) -> list[Action]:
    """Return the actions that `reply` stands for, or none if it has no action."""
    action_text = reply.rpartition("Action:")[2].strip()
    match = ACTION_PATTERN.match(action_text)
    if match is None:
        return []
    name = match[1]
    element_id = int(match[2]) if (match[2] or "").isdecimal() else None
    argument = action_text[match.end(1 if name == "ANSWER" else 0) :].lstrip("; ").strip()
    value = argument[1:-1] if argument.startswith("[") and argument.endswith("]") else argument
    actions_by_name = {
        "Click": [Action("click", element_id)],
        "Type": [Action("type", element_id, value), Action("press", value="Enter")],  # WebVoyager always submits
        "Scroll": [Action("scroll", element_id, value)],
        "Wait": [Action("wait")],
        "GoBack": [Action("back")],
        "Google": [Action("goto", value="https://www.google.com/")],
        "ANSWER": [Action("answer", value=value)],
    }
    return actions_by_name[name]


def _parse_elements(prompt: str, action: Action) -> tuple[Element, ...]:
    """Return the elements that `prompt` lists. If it omits the target of `action`, an unnamed one is added."""
    elements: dict[int, Element] = {}
    for id_text, tag, name in ELEMENT_PATTERN.findall(prompt):
        element_id = int(id_text)
        role = ROLES_BY_TAG.get(tag, "clickable")
        elements[element_id] = Element(element_id, role, " ".join(name.split()), EMPTY_BOX, element_id)
    if action.element is not None:
        role = "textbox" if action.kind == "type" else "clickable"
        elements.setdefault(action.element, Element(action.element, role, "", EMPTY_BOX, action.element))
    return tuple(elements[element_id] for element_id in sorted(elements))


def _read_screenshot(directory: Path, turn_number: int) -> bytes:
    """Return the screenshot of a turn as a JPEG, without boxes if the run has such a file. Empty if there is none."""
    for suffix in ("_no_box", ""):
        path = directory / f"screenshot{turn_number}{suffix}.png"
        if path.is_file():
            return encode_jpeg(Image.open(path).convert("RGB"))
    return b""


def _read_steps(directory: Path, messages: list[Message], url: str) -> Iterator[Step]:
    turns = [(prompt, reply) for prompt, reply in pairwise(messages) if reply["role"] == "assistant"]
    for turn_number, (prompt, reply) in enumerate(turns, 1):
        reply_text = _get_text(reply)
        actions = _parse_actions(reply_text)
        if not actions:
            continue
        elements = _parse_elements(_get_text(prompt), actions[0])
        observation = Observation(url, elements=elements, screenshot=_read_screenshot(directory, turn_number))
        yield Step(observation, actions[0], reply=reply_text)
        yield from (Step(observation, action) for action in actions[1:])


def _parse_task(messages: list[Message]) -> tuple[str, str]:
    """Return the task and its start URL. Raises `ValueError` if no message states them."""
    for message in messages:
        if message["role"] == "user" and (match := TASK_PATTERN.search(_get_text(message))):
            return match[1].strip(), match[2]
    raise ValueError("it names no task")


def read_run(directory: Path) -> Episode:
    """Return the run in `directory` as an episode with no verdict. Raises `InputError` if it is malformed."""
    text = read_text(directory / MESSAGES_NAME)
    try:
        messages = json.loads(text)
        task, url = _parse_task(messages)
        steps = list(_read_steps(directory, messages, url))
    except (ValueError, LookupError, TypeError, OSError, RecursionError, Image.DecompressionBombError) as error:
        raise InputError(f"{directory} is not a whole run of WebVoyager ({error!r}). Move it out of the way.") from None
    answer = steps[-1].action.value if steps and steps[-1].action.kind == "answer" else None
    return Episode(
        task,
        url,
        id=hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:16],
        task_id=directory.resolve().name.removeprefix("task"),
        policy="WebVoyager",
        status="max_steps" if answer is None else "answered",
        answer=answer,
        steps=steps,
    )
