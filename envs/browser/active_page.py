"""The operations that all actions within a page share: locating a target, clicking it and observing the result."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from playwright.async_api import Error, Frame

from memonaut.core.errors import ActionError
from memonaut.envs.actions import Action, Point
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.browser.nodes import Node
from memonaut.envs.browser.snapshot import SnapshotReader
from memonaut.envs.browser.tab import Tab
from memonaut.envs.observation import Observation


@dataclass(frozen=True)
class FieldInfo:
    """The properties of an element that decide how a value is entered: `describeField` in scripts/operate.js."""

    key: str
    tag: str
    input_type: str
    is_editable: bool
    may_pass_focus: bool
    is_picker: bool
    is_password: bool
    is_readonly: bool
    is_code_editor: bool
    is_custom_slider: bool
    is_expanded: bool


async def inspect_node(node: Node) -> FieldInfo:
    """Return the properties of `node`. Raises `ActionError` if it has been removed, relabelled or disabled."""
    return FieldInfo(**await node.call_function("inspectElement"))


@dataclass
class ActivePage:
    """The active tab, with the elements of its last snapshot. Its methods raise `ActionError` for a bad target."""

    tab: Tab
    reader: SnapshotReader
    viewport: tuple[int, int]

    def list_frames(self, include_offscreen: bool = False) -> list[Frame]:
        """Return the main frame and the embedded frames in view, and if `include_offscreen` those near the view."""
        frames = [self.tab.page.main_frame, *self.reader.frames]
        if include_offscreen:
            frames += self.reader.offscreen_frames
        return [frame for frame in frames if not frame.is_detached()]

    def get_node(self, action: Action) -> Node:
        """Return the node of the element of `action`."""
        if action.element is None:
            raise ActionError(f"{action.kind} needs an element.")
        return self.reader.get_node(action.element)

    async def expose_node(self, node: Node) -> Point:
        """Return a point of the viewport at which a press reaches `node`, after scrolling to it if needed."""
        if node.frame in self.reader.offscreen_frames:
            self.reader.offscreen_frames.remove(node.frame)
            self.reader.frames.append(node.frame)
        return await node.map_to_viewport(await node.call_function("exposeElement"))

    async def focus_node(self, node: Node) -> None:
        """Scroll to `node` if needed, and focus it without a click."""
        await self.expose_node(node)
        await node.call_function("focusElement")

    async def locate_target(self, target: int | Point | None) -> Point:
        """Return the point of the viewport for `target`, an element id or a point."""
        if target is None:
            raise ActionError("The action needs an element or a point.")
        if not isinstance(target, tuple | list):
            return await self.expose_node(self.reader.get_node(target))
        x, y = target
        width, height = self.viewport
        if not (0 <= x < width and 0 <= y < height):
            raise ActionError(f"({x}, {y}) is outside the {width}x{height} viewport.")
        return x, y

    async def click_target(
        self, target: int | Point | None, button: Literal["left", "right"] = "left", click_count: int = 1
    ) -> None:
        """Click `button` `click_count` times on `target`. A click that would miss its element is cancelled."""
        mouse = self.tab.page.mouse
        point = await self.locate_target(target)
        if not isinstance(target, int):
            await mouse.click(*point, button=button, click_count=click_count)
            return
        node = self.reader.get_node(target)
        await mouse.move(*point)  # hovering can change the layout, so the point is computed again
        point = await node.map_to_viewport(await node.call_function("startClickGuard"))
        await mouse.click(*point, button=button, click_count=click_count)
        with suppress(Error):  # a click that replaced the document has reached its element
            await call_page_function(node.frame, "stopClickGuard")

    async def find_focused_node(self) -> tuple[Node, FieldInfo] | None:
        """Return the focused element of any frame with its properties, or None."""
        for frame in self.list_frames(include_offscreen=True):
            if data := await call_page_function(frame, "inspectFocus"):
                return Node(frame, data["key"]), FieldInfo(**data)
        return None

    async def wait_until_settled(self) -> None:
        """Wait for the effects of the input so far."""
        await self.tab.wait_until_settled(self.reader.frames)

    async def observe_when_settled(self) -> Observation:
        """Return the unredacted page without a screenshot, once the input so far has taken effect."""
        await self.wait_until_settled()
        snapshot = await self.reader.take_snapshot(self.tab)
        return snapshot.to_observation(self.reader.ids)
