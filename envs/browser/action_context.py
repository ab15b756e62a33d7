"""Reading an `ActionContext` from the page."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error, Frame
from pydantic import TypeAdapter

from memonaut.core.errors import ActionError, BrowserError
from memonaut.envs.actions import Action
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.browser.snapshot import SnapshotReader
from memonaut.envs.observation import Observation
from memonaut.envs.requests import ActionContext

CONTROL_ACTION_KINDS = ("click", "double_click", "drag", "type", "select", "press", "upload")
PAGE_CALL_TIMEOUT_SECONDS = 7
CONTEXT_ADAPTER = TypeAdapter(ActionContext)


class ActionContextReader:
    """Reads the context of each action of one episode."""

    def __init__(self, reader: SnapshotReader) -> None:
        self._reader = reader
        self._frame: Frame | None = None  # of the last action's control
        self._resets_history = False

    def reset_initial_values(self) -> None:
        """Take the values that the fields have at the next action as their initial values."""
        self._resets_history = True

    async def read_context(self, action: Action, main_frame: Frame, observation: Observation) -> ActionContext:
        """Return the context of `action` on the page of `observation`. It has no control if the page can't be read."""
        if action.kind in CONTROL_ACTION_KINDS:
            with suppress(Error, ActionError, BrowserError, TimeoutError):  # the action itself reports these
                async with asyncio.timeout(PAGE_CALL_TIMEOUT_SECONDS):
                    if context := await self._find_context(action, main_frame, observation):
                        self._resets_history = False
                        return context
        return ActionContext(action.kind, headings=(observation.title,), url=observation.url)

    async def enable_controls(self) -> None:
        """Enable the controls that the page disabled when the last action submitted their form."""
        with suppress(Error, BrowserError, TimeoutError):  # the document may have been replaced
            async with asyncio.timeout(PAGE_CALL_TIMEOUT_SECONDS):
                if self._frame:
                    await call_page_function(self._frame, "enableFormControls")

    async def _find_context(self, action: Action, main_frame: Frame, observation: Observation) -> ActionContext | None:
        if action.element is not None:
            return await self._describe_element(action.element, action)
        if context := await self._describe_target(main_frame, None, action):
            return context
        if action.point is not None:
            element = observation.find_element_at(action.point)
            return await self._describe_element(element.id, action) if element else None
        for frame in self._reader.frames:
            context = None if frame.is_detached() else await self._describe_target(frame, None, action)
            if context and context.role:
                return context
        return None

    async def _describe_element(self, element_id: int, action: Action) -> ActionContext | None:
        node = self._reader.get_node(element_id)
        return await self._describe_target(node.frame, node.key, action)

    async def _describe_target(self, frame: Frame, key: str | None, action: Action) -> ActionContext | None:
        self._frame = frame
        arguments = (key, action.point, action.kind, action.value or "", self._resets_history)
        description = await call_page_function(frame, "describeActionTarget", *arguments)
        return CONTEXT_ADAPTER.validate_python(description) if description else None
