"""Setting a slider that is not a native input, with the pointer and the arrow keys."""

import math
from dataclasses import dataclass

from memonaut.core.errors import ActionError
from memonaut.envs.actions import Point
from memonaut.envs.browser.active_page import ActivePage
from memonaut.envs.browser.nodes import Node

MAX_POINTER_MOVES = 12  # bisection reaches one pixel of a 4,096-pixel track
MAX_KEY_PRESSES = 200


@dataclass(frozen=True)
class SliderState:
    """The result of `readSlider` in scripts/sliders.js."""

    value: float
    range: tuple[float, float] | None  # the values at `start` and at `end`, if known
    numbers: list[float] | None  # those displayed near a styled slider; None for an ARIA slider
    start: Point
    end: Point


async def _read_slider(node: Node) -> SliderState:
    return SliderState(**await node.call_function("readSlider"))


async def _move_thumb(page: ActivePage, node: Node, track: SliderState, fraction: float) -> SliderState:
    """Move the pressed mouse to `fraction` of the length of `track`, and return the slider's state."""
    x, y = (start + (end - start) * fraction for start, end in zip(track.start, track.end, strict=True))
    await page.tab.page.mouse.move(*await node.map_to_viewport((x, y)), steps=2)
    return await _read_slider(node)


async def _measure_range(page: ActivePage, node: Node, track: SliderState) -> tuple[float, float]:
    """Drag a styled slider's thumb to both ends, and return the values of the displayed number that follows it."""
    start_numbers = (await _move_thumb(page, node, track, 0)).numbers or []
    end_numbers = (await _move_thumb(page, node, track, 1)).numbers or []
    for index, value_range in enumerate(zip(start_numbers, end_numbers, strict=False)):
        if value_range[0] != value_range[1]:
            await node.call_function("calibrateSlider", index, value_range)
            return value_range
    raise ActionError("The slider shows no value while it is dragged. Use drag with a point.")


def _check_range(target: float, value_range: tuple[float, float]) -> None:
    minimum, maximum = sorted(value_range)
    if not minimum <= target <= maximum or minimum == maximum:
        raise ActionError(f"The slider takes a number from {minimum} to {maximum}, got {target:g}.")


async def _bisect_track(
    page: ActivePage, node: Node, track: SliderState, value_range: tuple[float, float], target: float
) -> None:
    """Move the pressed thumb towards `target` by bisection, which also suits a nonlinear scale."""
    start_value, end_value = value_range
    low = 0.0
    high = 1.0
    fraction = (target - start_value) / (end_value - start_value)
    for _ in range(MAX_POINTER_MOVES):
        value = (await _move_thumb(page, node, track, fraction)).value
        if math.isclose(value, target):
            return
        if (value < target) == (start_value < end_value):
            low = fraction
        else:
            high = fraction
        fraction = (low + high) / 2


async def _drag_towards(page: ActivePage, node: Node, target: float) -> None:
    """Drag the thumb as near to `target` as the pointer can. If `target` is out of range, the thumb is put back."""
    mouse = page.tab.page.mouse
    origin = await page.expose_node(node)
    await mouse.move(*origin)
    track = await _read_slider(node)
    await mouse.down()
    try:
        value_range = track.range if track.range and not track.numbers else await _measure_range(page, node, track)
        _check_range(target, value_range)
        await _bisect_track(page, node, track, value_range, target)
    except ActionError:
        await mouse.move(*origin)
        raise
    finally:
        await mouse.up()


async def _step_towards(page: ActivePage, node: Node, target: float) -> float:
    """Press arrow keys until the value reaches or passes `target`, or stops changing. Return the last value."""
    await node.call_function("focusElement")
    value = (await _read_slider(node)).value
    is_increasing = value < target
    keys = ["ArrowUp", "ArrowRight"] if is_increasing else ["ArrowDown", "ArrowLeft"]
    for _ in range(MAX_KEY_PRESSES):
        if not keys or math.isclose(value, target) or (value < target) != is_increasing:
            break
        await page.tab.page.keyboard.press(keys[0])
        previous_value = value
        value = (await _read_slider(node)).value
        if value == previous_value:
            keys.pop(0)
    return value


async def set_slider(page: ActivePage, node: Node, text: str) -> None:
    """Set the slider `node` to the number in `text`. Raises `ActionError` if it does not take that value."""
    try:
        target = float(text)
    except ValueError:
        raise ActionError(f"The slider takes a number, got {text!r}.") from None
    state = await _read_slider(node)
    if state.range and not state.numbers:
        _check_range(target, state.range)
        if math.isclose(state.value, target):
            return
    await _drag_towards(page, node, target)
    value = await _step_towards(page, node, target)
    if not math.isclose(value, target):
        raise ActionError(f"The slider can't be set to {text}. It is now at {value}.")
