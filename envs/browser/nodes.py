"""References to DOM nodes in any frame of a tab."""

from dataclasses import dataclass
from typing import Any

from playwright.async_api import Frame

from memonaut.envs.actions import Point
from memonaut.envs.browser.bridge import call_page_function, get_element_handle

MAX_FRAME_DEPTH = 8


@dataclass(frozen=True)
class Node:
    """A DOM node: its frame, its key in that frame's page script, and the iframe element that embeds the frame."""

    frame: Frame
    key: str
    iframe: Node | None = None

    async def call_function(self, name: str, *values: object) -> Any:
        """Return the result of the page function `name` for this node's key and `values`."""
        return await call_page_function(self.frame, name, self.key, *values)

    async def map_to_viewport(self, point: Point) -> Point:
        """Return `point` of this node's frame in the top frame's pixels, after scrolling to it if needed.

        Raises `ActionError` if an enclosing frame is covered at that point.
        """
        if self.iframe is None:
            return point
        return await self.iframe.map_to_viewport(await self.iframe.call_function("exposeFramePoint", point))

    async def get_content_frame(self) -> Frame | None:
        """Return the frame that this iframe element embeds, or None if it has not loaded."""
        element = await get_element_handle(self.frame, self.key)
        frame = await element.content_frame()
        await element.dispose()
        return frame if frame and frame.url else None


def get_document_url(frame: Frame) -> str:
    """Return the URL of `frame`, or for a blank or srcdoc frame that of the document that created it."""
    while frame.url.startswith("about:") and frame.parent_frame:
        frame = frame.parent_frame
    return frame.url
