"""Actions within a page, performed with real input events wherever the browser has them."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import Frame
from playwright.async_api import TimeoutError as PlaywrightTimeoutError

from memonaut.core.errors import ActionError
from memonaut.envs.actions import Action, Point
from memonaut.envs.browser.active_page import ActivePage, inspect_node
from memonaut.envs.browser.bridge import call_page_function, get_element_handle
from memonaut.envs.browser.drop_downs import select_option
from memonaut.envs.browser.keyboard import normalize_keys, press_keys
from memonaut.envs.browser.nodes import Node
from memonaut.envs.browser.readback import describe_layout
from memonaut.envs.browser.text_entry import TextEntry
from memonaut.envs.security.secrets import SecretStore

# In units of one scroll step.
SCROLL_VECTORS = {
    "up": (0, -1),
    "down": (0, 1),
    "left": (-1, 0),
    "right": (1, 0),
    "top": (0, -1000),
    "bottom": (0, 1000),
}
SCROLL_STEP_RATIO = 0.8  # of the viewport
MAX_WAIT_SECONDS = 60
DRAG_ACTIVATION_PIXELS = 12  # libraries start a drag only after the pointer has moved a few pixels
FILE_CHOOSER_TIMEOUT_MILLISECONDS = 2000


@dataclass
class Controls:
    """Performs the actions that stay within `page`. Files are uploaded only from `upload_directory`."""

    page: ActivePage
    secret_store: SecretStore
    upload_directory: Path | None

    async def perform_action(self, action: Action) -> None:
        """Perform `action`. Raises `ActionError` if it is invalid, fails or has no effect."""
        handlers = {
            "click": lambda action: self.page.click_target(action.target, click_count=action.click_count),
            "double_click": lambda action: self.page.click_target(action.target, click_count=2),
            "right_click": lambda action: self.page.click_target(action.target, button="right"),
            "hover": self._hover_target,
            "drag": self._drag_target,
            "type": TextEntry(self.page, self.secret_store).type_text,
            "select": lambda action: select_option(self.page, action),
            "press": self._press_keys,
            "scroll": self._scroll_target,
            "find": self._find_text,
            "upload": self._upload_files,
            "wait": _wait_seconds,
        }
        if action.kind not in handlers:
            raise ActionError(f"{action.kind} is not an action of the browser.")
        await handlers[action.kind](action)

    async def _hover_target(self, action: Action) -> None:
        await self.page.tab.page.mouse.move(*await self.page.locate_target(action.target))

    async def _drag_target(self, action: Action) -> None:
        if action.to is None:
            raise ActionError("drag needs `to`: an element or a point.")
        page = self.page
        destination = (
            page.reader.get_node(action.to) if isinstance(action.to, int) else await page.locate_target(action.to)
        )
        start = await page.locate_target(action.target)
        await page.tab.page.mouse.move(*start)
        before = await page.observe_when_settled()
        await self._drag_mouse(start, destination)
        source = before.element(action.element)
        if source is None or source.role == "canvas":  # the effect may be in pixels only
            return
        if describe_layout(await page.observe_when_settled()) == describe_layout(before):
            raise ActionError("The drag changed nothing on the page.")

    async def _drag_mouse(self, start: Point, destination: Node | Point) -> None:
        """Press the mouse at `start`, where it is, and release it at `destination`."""
        mouse = self.page.tab.page.mouse
        await mouse.down()
        try:
            await self.page.wait_until_settled()  # hold-to-drag starts on a timer
            if isinstance(destination, Node):
                destination = await destination.map_to_viewport(await destination.call_function("getDropPoint"))
            ratio = min(1.0, DRAG_ACTIVATION_PIXELS / max(math.dist(start, destination), 1.0))
            x, y = (origin + (end - origin) * ratio for origin, end in zip(start, destination, strict=True))
            await mouse.move(x, y, steps=2)
            await mouse.move(*destination, steps=8)
            await mouse.move(*destination)  # a drop target accepts only after a move within itself
        finally:
            await mouse.up()

    async def _press_keys(self, action: Action) -> None:
        keys = normalize_keys(action.get_required_value())
        if action.element is not None:
            await self.page.focus_node(self.page.get_node(action))
        is_character = len(keys.removeprefix("Shift+")) == 1
        if is_character and (focused := await self.page.find_focused_node()) and focused[1].is_password:
            raise ActionError("Use type for a password field, so that its content stays out of the record.")
        await press_keys(self.page, keys)

    async def _scroll_target(self, action: Action) -> None:
        direction = (action.value or "down").lower()
        if direction not in SCROLL_VECTORS:
            raise ActionError(f"scroll takes one of {', '.join(SCROLL_VECTORS)}, got {action.value!r}.")
        if action.pixels is not None or (action.element is None and action.point is not None):
            await self._turn_wheel(action, SCROLL_VECTORS[direction])
            return
        if action.element is None:
            has_moved = await _call_until_true(self.page.list_frames(), "scrollByPage", None, direction)
        else:
            has_moved = await self.page.get_node(action).call_function("scrollByPage", direction)
        if not has_moved:
            direction = {"top": "up", "bottom": "down"}.get(direction, direction)
            raise ActionError(f"It can't scroll any further {direction}.")

    async def _turn_wheel(self, action: Action, vector: tuple[int, int]) -> None:
        """Turn the wheel along `vector` at the target of `action`, or else where the mouse is."""
        if action.target is not None:
            await self._hover_target(action)
        steps = [SCROLL_STEP_RATIO * side if action.pixels is None else action.pixels for side in self.page.viewport]
        await self.page.tab.page.mouse.wheel(vector[0] * steps[0], vector[1] * steps[1])

    async def _find_text(self, action: Action) -> None:
        frames = self.page.list_frames(include_offscreen=True)
        if not await _call_until_true(frames, "findText", action.get_required_value()):
            raise ActionError(f'"{action.value}" is not on the page.')

    def _resolve_upload_path(self, name: str) -> Path:
        """Return the path of the file `name`. Raises `ActionError` unless it is inside the upload directory."""
        if self.upload_directory is None:
            raise ActionError("Uploads are off, because no upload_dir was given.")
        with suppress(OSError, ValueError, RuntimeError):  # too long, a null byte, a loop of links
            path = (self.upload_directory / name).resolve()
            if path.is_relative_to(self.upload_directory) and path.is_file():
                return path
        raise ActionError(f"That is not a file in the upload directory: {name!r}.")

    async def _upload_files(self, action: Action) -> None:
        paths = [self._resolve_upload_path(name) for name in action.get_required_value().split("\n")]
        node = None if action.element is None else self.page.get_node(action)
        if node and (await inspect_node(node)).input_type == "file":
            await self.page.expose_node(node)
            element = await get_element_handle(node.frame, node.key)
            await element.set_input_files(paths)
            await element.dispose()
            return
        try:
            async with self.page.tab.page.expect_file_chooser(timeout=FILE_CHOOSER_TIMEOUT_MILLISECONDS) as event:
                await self.page.click_target(action.target)
        except PlaywrightTimeoutError:
            raise ActionError("The element did not ask for a file.") from None
        chooser = await event.value
        await chooser.set_files(paths)


async def _call_until_true(frames: list[Frame], name: str, *values: object) -> bool:
    """Call the page function `name` in each of `frames` until one returns true. Return whether one did."""
    for frame in frames:
        if not frame.is_detached() and await call_page_function(frame, name, *values):
            return True
    return False


async def _wait_seconds(action: Action) -> None:
    try:
        seconds = float(action.value or 1)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= MAX_WAIT_SECONDS:
        raise ActionError(f"wait takes a number of seconds from 0 to {MAX_WAIT_SECONDS}, got {action.value!r}.")
    await asyncio.sleep(seconds)
