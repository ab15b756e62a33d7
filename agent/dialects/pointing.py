"""Shared parts of the dialects whose models see only screenshots and act on coordinates."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memonaut.agent.dialects.messages import Markup, Message, Screenshot
from memonaut.agent.dialects.protocol import get_screenshot_size
from memonaut.agent.types import Situation
from memonaut.envs.actions import Action, Point
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Step

# Filling a field takes a click, a selection and keys, and a target outside the viewport takes scrolling.
POINTING_STEP_MULTIPLIER = 4
MIN_GRID_CELLS = 2
ARROW_KEYS = {"up": "ArrowUp", "down": "ArrowDown", "left": "ArrowLeft", "right": "ArrowRight"}
FIND_SHORTCUTS = ("ctrl+f", "control+f", "cmd+f", "meta+f")
OPEN_FIND_BAR = Action("wait", value="0")  # the browser has no find bar, so this step only marks the history
FIND_BAR_NOTICE = "The find bar is open. Type the text to find."


class Turn(NamedTuple):
    """One request to the model.

    Attributes:
        observation: The page that it was shown.
        reply: What it wrote, or None for the current turn.
        previous_result: The `result` of the step before, such as the text of a page that it read.
    """

    observation: Observation
    reply: str | None
    previous_result: str | None


def _get_successful_action(step: Step) -> Action | None:
    return None if step.error else step.action


def list_turns(situation: Situation) -> list[Turn]:
    """Return a turn for each step of `situation` that has a reply, followed by the current turn."""
    turns = []
    previous_result = None
    for step in situation.history:
        if step.reply is not None:
            turns.append(Turn(step.observation, step.reply, previous_result))
        previous_result = FIND_BAR_NOTICE if _get_successful_action(step) == OPEN_FIND_BAR else step.result
    turns.append(Turn(situation.observation, None, previous_result))
    return turns


def create_assistant_message(reply: str, markers: Sequence[str]) -> Message:
    """Return an earlier `reply` as a message. It may quote a page, so only `markers` are treated as added tokens."""
    pieces = re.split(f"({'|'.join(map(re.escape, markers))})", reply)
    parts = [Markup(piece) if piece in markers else piece for piece in pieces if piece]
    return Message("assistant", parts or [""])


def fit_screenshot_to_grid(observation: Observation, cell_pixels: int) -> Screenshot:
    """Return the screenshot with each side rounded to a multiple of `cell_pixels`, which a Qwen model won't resize."""
    width, height = (
        max(MIN_GRID_CELLS, round(side / cell_pixels)) * cell_pixels for side in get_screenshot_size(observation)
    )
    return Screenshot(observation.screenshot, (width, height))


def convert_to_viewport(point: Sequence[float], scale: tuple[int, int], observation: Observation) -> Point:
    """Return `point`, whose coordinates run from 0 to `scale`, in pixels of the viewport of `observation`.

    Raises `ValueError` if it is outside that range.
    """
    x, y = map(float, point)
    max_x, max_y = scale
    if not (0 <= x <= max_x and 0 <= y <= max_y):
        raise ValueError(f"({x:g}, {y:g}) is not on the screen")
    width, height = get_screenshot_size(observation)
    return min(x * width / max_x, width - 1), min(y * height / max_y, height - 1)


def create_type_actions(text: str) -> list[Action]:
    """Return the actions that type `text` at the cursor. A final line break is a separate press of Enter."""
    actions = []
    if text != "\n":
        actions.append(Action("type", value=text.removesuffix("\n")))
    if text.endswith("\n"):
        actions.append(Action("press", value="Enter"))
    return actions


def create_press_action(keys: Sequence[str]) -> Action:
    """Return the action that presses `keys` together."""
    return Action("press", value="+".join(ARROW_KEYS.get(key.lower(), key) for key in keys))


def _translate_find_action(action: Action, previous: Action | None) -> Action:
    """Return what `action` does after the action `previous`, which may have left the focus in the find bar."""
    keys = (action.value or "").lower() if action.kind == "press" else None
    if keys in FIND_SHORTCUTS:
        return OPEN_FIND_BAR
    if previous is None or not (previous == OPEN_FIND_BAR or previous.kind == "find"):
        return action
    if action.kind == "type":
        return Action("find", value=action.value)
    if keys in ("enter", "return"):
        return previous  # the next occurrence
    return action


def emulate_find_bar(actions: Sequence[Action], history: Sequence[Step]) -> list[Action]:
    """Return `actions`, which follow `history`, with Ctrl+F and the keys after it translated to `find`."""
    previous = history[-1].action if history else None
    if history and previous == OPEN_FIND_BAR:
        previous = _get_successful_action(history[-1])  # an unreadable reply is recorded with the same action
    translated: list[Action] = []
    for action in actions:
        previous = _translate_find_action(action, previous)
        if previous.kind != "find" or translated[-1:] != [previous]:  # text with a line break is one search
            translated.append(previous)
    return translated
