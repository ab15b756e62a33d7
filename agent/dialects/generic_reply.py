"""Parsing a reply in the generic dialect: reasoning, an optional plan, and one JSON action or a list of them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memonaut.envs.actions import FINAL_KINDS, Action
from memonaut.envs.observation import Observation

MAX_ACTIONS = 20  # in one reply
MAX_JSON_CANDIDATES = 2000
MAX_DECODED_CHARACTERS = 1_000_000  # over all candidates, since a malformed object's children are decoded again
ELEMENT_KINDS = ("click", "double_click", "right_click", "hover", "drag", "type", "select", "upload")
THINKING_END = "</think>"  # a server without a reasoning parser leaves the thinking in the reply
OBJECT_START = re.compile(r'\{(?=\s*+")')
ACTION_KEY = re.compile(r'"action"\s*+:')
ACTION_SEPARATOR = re.compile(r"(?:[\s,`\[\]*-]|json|\d++[.)])*+")  # JSON or Markdown list syntax, and code fences
ACTION_LIST_OPENING = re.compile(r'(?:```\w*\s*)?(?:\{\s*"actions"\s*:\s*)?(?:\[\s*)?\Z')
MAX_OPENING_CHARACTERS = 100
PLAN_LABEL = re.compile(r"(?m)(?:^[ \t#*]*+|(?<=[.!?] ))Plan\**+:\**+")

type ActionFields = dict[str, Any]  # a JSON object that has the key "action"


@dataclass(frozen=True)
class GenericReply:
    """A parsed reply. `plan` is empty if it states none, and `source` is the JSON text of `actions`."""

    reasoning: str
    plan: str
    actions: list[ActionFields]
    source: str


def _scan_objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Yield each outermost JSON object in `text`, with its start and end offsets."""
    decoder = json.JSONDecoder(strict=False)
    offset = 0
    decoded_count = 0
    for _ in range(MAX_JSON_CANDIDATES):
        match = OBJECT_START.search(text, offset)
        if not match:
            return
        try:
            value, offset = decoder.raw_decode(text, match.start())
        except (ValueError, RecursionError) as error:
            failure_offset = error.pos if isinstance(error, json.JSONDecodeError) else len(text)
            decoded_count += failure_offset - match.start()
            offset = match.end()
        else:
            yield value, match.start(), offset
        if decoded_count > MAX_DECODED_CHARACTERS:
            break
    raise ValueError("it has too much malformed JSON")


def _list_action_fields(value: dict[str, Any]) -> list[ActionFields]:
    """Return the actions that the object `value` holds: itself, the items of its "actions", or none."""
    if "action" in value:
        return [value]
    items = value.get("actions")
    if not isinstance(items, list):
        return []
    if not all(isinstance(item, dict) and "action" in item for item in items):
        raise ValueError('each item of "actions" must be an object with an "action"')
    return items


def _split_plan(prose: str) -> tuple[str, str]:
    """Return the reasoning and the plan in `prose`, the text before the actions."""
    ending = prose[-MAX_OPENING_CHARACTERS:]
    prose = prose.removesuffix(ending) + ACTION_LIST_OPENING.sub("", ending)
    reasoning, *plans = PLAN_LABEL.split(prose)
    return reasoning.strip(), plans[-1].strip() if plans else ""


def split_reply(reply: str) -> GenericReply:
    """Return the parts of `reply`.

    Raises `ValueError` unless all its actions are valid JSON and adjacent, so that none is ever skipped silently.
    """
    text = reply
    if reply.lstrip().startswith("<think>") or f"\n{THINKING_END}" in reply:
        text = reply.partition(THINKING_END)[2]
    actions: list[ActionFields] = []
    first_start = 0
    last_end = 0
    for value, start, end in _scan_objects(text):
        fields = _list_action_fields(value)
        if not fields:
            continue
        if not actions:
            first_start = start
        elif not ACTION_SEPARATOR.fullmatch(text, last_end, start):
            raise ValueError("it has actions in several places, or a malformed one. End with one JSON object or list")
        actions += fields
        last_end = end
    if not actions:
        raise ValueError('it has no valid JSON object with an "action"')
    if ACTION_KEY.search(text, 0, first_start) or ACTION_KEY.search(text, last_end):
        raise ValueError("one of its actions is not valid JSON")
    reasoning, plan = _split_plan(text[:first_start])
    return GenericReply(reasoning, plan, actions, text[first_start:last_end])


def _parse_element_id(fields: ActionFields, key: str, observation: Observation) -> int:
    """Return the element id under `key`, which may be written as 7, "7" or "[7]"."""
    text = str(fields.get(key)).strip("[] ")
    if not (text.isdecimal() and observation.element(int(text))):
        raise ValueError(f'{fields["action"]!r} needs an "{key}" that is on the page, got {fields.get(key)!r}')
    return int(text)


def _create_action(fields: ActionFields, observation: Observation) -> Action:
    kind: Any = str(fields["action"]).lower()
    value = fields.get("value")
    if kind == "call_tool":
        value = {"name": fields.get("name"), "arguments": fields.get("arguments", {})}
    if not isinstance(value, str | None):
        value = json.dumps(value, ensure_ascii=False)
    element_id = None
    if kind in ELEMENT_KINDS or fields.get("element") is not None:
        element_id = _parse_element_id(fields, "element", observation)
    destination_id = _parse_element_id(fields, "to", observation) if kind == "drag" else None
    keep_text = kind == "type" and fields.get("append") is True
    return Action(kind, element_id, value, to=destination_id, keep_text=keep_text)


def parse_actions(reply: str, observation: Observation) -> list[Action]:
    """Return the actions in `reply`, in order. Raises `ValueError` if any is invalid on `observation`."""
    action_fields = split_reply(reply).actions
    if len(action_fields) > MAX_ACTIONS:
        raise ValueError(f"it has {len(action_fields)} actions, and at most {MAX_ACTIONS} are allowed")
    try:
        actions = [_create_action(fields, observation) for fields in action_fields]
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    for action in actions[:-1]:
        if action.kind in FINAL_KINDS:
            raise ValueError(f"{action.kind!r} ends the task, so it must be the last action")
    return actions
