"""Fara 1.5: screenshots in, reasoning and a `computer_use` call out, with coordinates from 0 to 1000.

The turns, calls and scales follow fara15_agent.py and playwright/environment.py in microsoft/fara. The system prompt is
our own text.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_plus

from memonaut.agent.dialects.messages import Markup, Message, Part
from memonaut.agent.dialects.pointing import (
    POINTING_STEP_MULTIPLIER,
    Turn,
    convert_to_viewport,
    create_assistant_message,
    create_press_action,
    create_type_actions,
    emulate_find_bar,
    fit_screenshot_to_grid,
    list_turns,
)
from memonaut.agent.dialects.protocol import build_memory_parts, format_user_request, get_screenshot_size
from memonaut.agent.types import Situation
from memonaut.envs.actions import Action, Kind, Point
from memonaut.memory.evidence import normalize_line

if TYPE_CHECKING:
    from torch import Tensor

COORDINATE_RANGE = 1000  # on each axis, for points and for scroll distances
GRID_CELL_PIXELS = 32
MAX_SCREENSHOTS = 3
MAX_URL_CHARACTERS = 100
DEFAULT_WAIT_SECONDS = 3
SEARCH_URL = "https://www.bing.com/search?q="
CALL_START = "<tool_call>"
CALL_END = "</tool_call>"

type Arguments = dict[str, Any]  # of a call, as the model wrote them


def _parse_coordinate(arguments: Arguments, situation: Situation) -> Point:
    return convert_to_viewport(arguments["coordinate"], (COORDINATE_RANGE, COORDINATE_RANGE), situation.observation)


def _parse_mouse_call(kind: Kind, arguments: Arguments, situation: Situation, click_count: int = 1) -> list[Action]:
    return [Action(kind, point=_parse_coordinate(arguments, situation), click_count=click_count)]


def _find_mouse_position(situation: Situation) -> Point:
    """Return the point at which the latest successful action left the mouse, or the viewport's origin."""
    for step in reversed(situation.history):
        position = step.action.to or step.action.point
        if isinstance(position, tuple) and not step.error:
            return position
    return 0, 0


def _parse_drag_call(arguments: Arguments, situation: Situation) -> list[Action]:
    return [Action("drag", point=_find_mouse_position(situation), to=_parse_coordinate(arguments, situation))]


def _parse_key_call(arguments: Arguments, situation: Situation) -> list[Action]:
    keys = arguments["keys"]
    return [create_press_action([keys] if isinstance(keys, str) else keys)]


def _parse_scroll_call(arguments: Arguments, situation: Situation) -> list[Action]:
    distance = float(arguments["pixels"])
    width, height = get_screenshot_size(situation.observation)
    if arguments["action"] == "hscroll":
        direction = "right" if distance > 0 else "left"
        viewport_length = width
    else:
        direction = "up" if distance > 0 else "down"
        viewport_length = height
    return [Action("scroll", value=direction, pixels=int(abs(distance) * viewport_length / COORDINATE_RANGE))]


def _create_search_action(query: str) -> Action:
    return Action("goto", value=SEARCH_URL + quote_plus(query))


def _parse_visit_call(arguments: Arguments, situation: Situation) -> list[Action]:
    url = arguments["url"]
    if "://" in url or url.startswith("about:"):
        return [Action("goto", value=url)]
    if " " in url:
        return [_create_search_action(url)]
    return [Action("goto", value=f"https://{url}")]


CALL_PARSERS: dict[str, Callable[[Arguments, Situation], list[Action]]] = {
    "left_click": partial(_parse_mouse_call, "click"),
    "triple_click": partial(_parse_mouse_call, "click", click_count=3),
    "double_click": partial(_parse_mouse_call, "double_click"),
    "right_click": partial(_parse_mouse_call, "right_click"),
    "mouse_move": partial(_parse_mouse_call, "hover"),
    "left_click_drag": _parse_drag_call,
    "type": lambda arguments, _: create_type_actions(str(arguments["text"])),
    "key": _parse_key_call,
    "scroll": _parse_scroll_call,
    "hscroll": _parse_scroll_call,
    "visit_url": _parse_visit_call,
    "history_back": lambda *_: [Action("back")],
    "web_search": lambda arguments, _: [_create_search_action(arguments["query"])],
    "read_page_answer_question": lambda *_: [Action("read")],
    "pause_and_memorize_fact": lambda arguments, _: [Action("note", value=str(arguments["fact"]))],
    "ask_user_question": lambda arguments, _: [Action("give_up", value=str(arguments["question"]))],
    "wait": lambda arguments, _: [Action("wait", value=str(arguments.get("time", DEFAULT_WAIT_SECONDS)))],
    "terminate": lambda arguments, _: [Action("answer", value=str(arguments["answer"]))],
}
ARGUMENT_SCHEMAS = {
    "action": {"type": "string", "enum": list(CALL_PARSERS)},
    "coordinate": {
        "type": "array",
        "description": "[x, y], for left_click, triple_click, double_click, right_click, mouse_move and the end of "
        "left_click_drag",
    },
    "text": {"type": "string", "description": "for type, into the field that has the focus"},
    "keys": {"type": "array", "description": "for key, pressed together"},
    "pixels": {"type": "number", "description": "for scroll, where positive is up, and for hscroll"},
    "url": {"type": "string", "description": "for visit_url"},
    "query": {"type": "string", "description": "for web_search"},
    "question": {"type": "string", "description": "for read_page_answer_question and ask_user_question"},
    "fact": {"type": "string", "description": "for pause_and_memorize_fact"},
    "time": {"type": "number", "description": "for wait, in seconds"},
    "answer": {"type": "string", "description": "for terminate, which ends the task"},
}
TOOL_SCHEMA = {
    "name": "computer_use",
    "description": "Work a web browser with mouse and keyboard. The screen measures 1000x1000.",
    "parameters": {"type": "object", "properties": ARGUMENT_SCHEMAS, "required": ["action"]},
}
SYSTEM_PROMPT = f"""You are Fara, an agent that does tasks in a web browser. Ask the user when a personal detail is \
missing, and before a step that can't be undone unless the task allows it.

<tools>
{json.dumps({"type": "function", "function": TOOL_SCHEMA})}
</tools>

Think first, then make one call:
<tool_call>
{{"name": "computer_use", "arguments": {{"action": ...}}}}
</tool_call>"""


def _format_follow_up(turn: Turn) -> str:
    """Return the text of a turn after the first: the URL, then the last action's error or result."""
    url = normalize_line(turn.observation.url.partition("?")[0])[:MAX_URL_CHARACTERS]
    lines = [f"Current URL: {url}"]
    if turn.observation.error:
        lines.append(normalize_line(turn.observation.error))
    elif turn.previous_result and turn.reply is None:  # a page's text is too long to repeat in later prompts
        lines.append(turn.previous_result)
    lines.append("Here is the next screenshot. Think about what to do next.")
    return "\n".join(lines)


@dataclass(frozen=True)
class FaraDialect:
    """The dialect of Fara 1.5. `system` is the system prompt."""

    system: str = SYSTEM_PROMPT
    name = "fara"
    viewport = (1440, 900)
    step_multiplier = POINTING_STEP_MULTIPLIER

    def messages(self, situation: Situation, latents: Tensor | None = None) -> list[Message]:
        """Return the prompt for `situation`: the task, every earlier reply, the latest screenshots and `latents`."""
        messages = [Message("system", [Markup(self.system)])]
        turns = list_turns(situation)
        for index, turn in enumerate(turns):
            screenshot = fit_screenshot_to_grid(turn.observation, GRID_CELL_PIXELS)
            parts: list[Part] = [_format_follow_up(turn) if index else format_user_request(situation)]
            if turn.reply is None:
                parts += build_memory_parts(situation.recalled, latents, screenshot.size)
            if index >= len(turns) - MAX_SCREENSHOTS:
                messages.append(Message("user", [screenshot, *parts]))
            elif index == 0:
                messages.append(Message("user", parts))
            if turn.reply is not None:
                messages.append(create_assistant_message(turn.reply, (CALL_START, CALL_END)))
        return messages

    def extract_action(self, reply: str) -> str:
        """Return the JSON text of the first call in `reply`. Raises `ValueError` if there is none."""
        _, marker, remainder = reply.partition(CALL_START)
        if not marker:
            raise ValueError(f"it has no {CALL_START}")
        return remainder.partition(CALL_END)[0]

    def parse(self, reply: str, situation: Situation) -> list[Action]:
        """Return the actions of the first call in `reply`. Raises `ValueError` if it is missing or invalid."""
        call = self.extract_action(reply)
        try:
            arguments = json.loads(call, strict=False)["arguments"]
            name = arguments["action"]
            if name not in CALL_PARSERS:
                raise ValueError(f"{name!r} is not one of the actions")
            return emulate_find_bar(CALL_PARSERS[name](arguments, situation), situation.history)
        except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise ValueError(f"its call lacks or misuses an argument ({error})") from None
