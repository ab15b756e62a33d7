"""UI-TARS 1.5: screenshots in, `Thought:` and calls out, with coordinates in pixels of the model's input image.

The calls and the scale follow action_parser.py and README_deploy.md in bytedance/UI-TARS. The prompt is our own text.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memonaut.agent.dialects.messages import Markup, Message, Part
from memonaut.agent.dialects.pointing import (
    POINTING_STEP_MULTIPLIER,
    convert_to_viewport,
    create_assistant_message,
    create_press_action,
    create_type_actions,
    emulate_find_bar,
    fit_screenshot_to_grid,
    list_turns,
)
from memonaut.agent.dialects.protocol import build_memory_parts, format_user_request
from memonaut.agent.types import Situation
from memonaut.envs.actions import Action, Kind, Point
from memonaut.envs.observation import Observation

if TYPE_CHECKING:
    from torch import Tensor

GRID_CELL_PIXELS = 28
MAX_SCREENSHOTS = 5
WAIT_SECONDS = 5
SCROLL_PIXELS = 5 * 120  # the authors turn the wheel by 5 notches, and Chromium on Linux scrolls 120 pixels for each
MAX_QUOTED_CHARACTERS = 40  # of a call, in an error message
BOX_START = "<|box_start|>"
BOX_END = "<|box_end|>"
MOUSE_KINDS: dict[str, Kind] = {
    "click": "click",
    "left_single": "click",
    "left_double": "double_click",
    "right_single": "right_click",
    "hover": "hover",
}
ESCAPED_CHARACTERS = {"n": "\n", "t": "\t"}
CALL_NAMES = "|".join([*MOUSE_KINDS, "drag", "hotkey", "type", "scroll", "wait", "finished"])
LABEL_AT_LINE_START = re.compile(r"(?m)^[ \t]*+Action:\s*+(?=\w++\()")
LABEL = re.compile(r"(?<!\S)Action:\s*+(?=\w++\()")
# After a call: an empty line before any call, or other whitespace before a known one.
CALL_SEPARATOR = re.compile(rf"""(?<=['"(]\))(?:\n\n\s*+(?=\w++\()|;?\s++(?=(?:{CALL_NAMES})\())""")
CALL = re.compile(r"(\w++)\((.*)\)[ \t\r]*+$", re.DOTALL | re.MULTILINE)
UNMARKED_BOX = re.compile(r"((?:start|end)_box=')(\(\d+, ?\d+\))'")
POINT_ARGUMENT = re.compile(r"""(?:point|box)=['"]([^'"]*)""")
SYSTEM_PROMPT = r"""You are a GUI agent. From the task, your earlier actions and the screenshots, choose the next action.

## Output Format
Thought: ...
Action: ...

## Action Space
click(start_box='<|box_start|>(x1,y1)<|box_end|>')
left_double(start_box='<|box_start|>(x1,y1)<|box_end|>')
right_single(start_box='<|box_start|>(x1,y1)<|box_end|>')
drag(start_box='<|box_start|>(x1,y1)<|box_end|>', end_box='<|box_start|>(x2,y2)<|box_end|>')
hotkey(key='ctrl a')
type(content='text') # End it with \n to submit. Escape quotes with a backslash.
scroll(start_box='<|box_start|>(x1,y1)<|box_end|>', direction='down or up or right or left')
wait()
finished(content='the answer')

## User Instruction
"""  # noqa: E501


@dataclass(frozen=True)
class UiTarsDialect:
    """The dialect of UI-TARS 1.5. The task replaces `{instruction}` in the prompt `system`, or else follows it."""

    system: str = SYSTEM_PROMPT
    name = "ui-tars"
    viewport = None
    step_multiplier = POINTING_STEP_MULTIPLIER

    def messages(self, situation: Situation, latents: Tensor | None = None) -> list[Message]:
        """Return the prompt for `situation`: the task, every earlier reply, the latest screenshots and `latents`."""
        prefix, _, suffix = self.system.replace("{language}", "English").partition("{instruction}")
        instructions: list[Part] = [Markup(prefix), format_user_request(situation)]
        if suffix:
            instructions.append(Markup(suffix))
        messages = [Message("user", instructions)]
        turns = list_turns(situation)
        for index, turn in enumerate(turns):
            screenshot = fit_screenshot_to_grid(turn.observation, GRID_CELL_PIXELS)
            if turn.reply is None:
                parts: list[Part] = [screenshot, turn.previous_result] if turn.previous_result else [screenshot]
                messages.append(
                    Message("user", parts + build_memory_parts(situation.recalled, latents, screenshot.size))
                )
                continue
            if index >= len(turns) - MAX_SCREENSHOTS:
                messages.append(Message("user", [screenshot]))
            messages.append(create_assistant_message(_add_box_markers(turn.reply), (BOX_START, BOX_END)))
        return messages

    def extract_action(self, reply: str) -> str:
        """Return the text of `reply` after the last `Action:` that starts a line, or else after the first `Action:`.

        Raises `ValueError` if no call follows one.
        """
        labels = list(LABEL_AT_LINE_START.finditer(reply))
        label = labels[-1] if labels else LABEL.search(reply)
        if not label:
            raise ValueError("it has no `Action:` with a call")
        return reply[label.end() :]

    def parse(self, reply: str, situation: Situation) -> list[Action]:
        """Return the actions of the calls in `reply`, in order. Raises `ValueError` if any call is invalid."""
        actions = []
        for source in CALL_SEPARATOR.split(self.extract_action(reply)):
            call = CALL.match(source)
            if not call:
                raise ValueError(f"the call {source[:MAX_QUOTED_CHARACTERS]!r} has no closing parenthesis")
            actions.extend(_parse_call(call[1], call[2], situation.observation))
        return emulate_find_bar(actions, situation.history)


def _add_box_markers(reply: str) -> str:
    """Return `reply` with the special tokens around coordinates, which a server strips from its responses."""
    return UNMARKED_BOX.sub(rf"\1{BOX_START}\2{BOX_END}'", reply)


def _parse_text(call_name: str, arguments: str, keyword: str) -> str:
    """Return the string argument `keyword`. Its quotes are not always escaped, so it extends to the last quote."""
    match = re.search(rf"""{keyword}=(['"])(.*)\1""", arguments, re.DOTALL)
    if not match:
        raise ValueError(f"{call_name} needs {keyword}")
    return re.sub(r"\\(.)", lambda escape: ESCAPED_CHARACTERS.get(escape[1], escape[1]), match[2])


def _parse_point(call_name: str, arguments: str, index: int, observation: Observation) -> Point:
    """Return the point, or the centre of the box, at `index` among the arguments, in viewport pixels."""
    values = POINT_ARGUMENT.findall(arguments)
    value = values[index] if index < len(values) else ""
    coordinates = [float(number) for number in re.findall(r"-?\d+\.?\d*", value)]
    if len(coordinates) not in (2, 4):
        raise ValueError(f"{call_name} needs a point")
    image_size = fit_screenshot_to_grid(observation, GRID_CELL_PIXELS).size
    centre_x = sum(coordinates[0::2]) / len(coordinates[0::2])
    centre_y = sum(coordinates[1::2]) / len(coordinates[1::2])
    return convert_to_viewport((centre_x, centre_y), image_size, observation)


def _parse_scroll(arguments: str, observation: Observation) -> Action:
    direction = re.search(r"direction=.(up|down|left|right)", arguments)
    if not direction:
        raise ValueError("scroll needs a direction")
    point = _parse_point("scroll", arguments, 0, observation) if POINT_ARGUMENT.search(arguments) else None
    return Action("scroll", value=direction[1], point=point, pixels=SCROLL_PIXELS)


def _parse_call(name: str, arguments: str, observation: Observation) -> list[Action]:
    match name:
        case _ if name in MOUSE_KINDS:
            return [Action(MOUSE_KINDS[name], point=_parse_point(name, arguments, 0, observation))]
        case "drag":
            start = _parse_point(name, arguments, 0, observation)
            end = _parse_point(name, arguments, 1, observation)
            return [Action("drag", point=start, to=end)]
        case "hotkey":
            return [create_press_action(_parse_text(name, arguments, "key").split())]
        case "type":
            return create_type_actions(_parse_text(name, arguments, "content"))
        case "scroll":
            return [_parse_scroll(arguments, observation)]
        case "wait":
            return [Action("wait", value=str(WAIT_SECONDS))]
        case "finished":
            answer = _parse_text(name, arguments, "content") if arguments.strip() else ""
            return [Action("answer", value=answer)]
    raise ValueError(f"{name}({arguments[:MAX_QUOTED_CHARACTERS]}) is not one of the actions")
