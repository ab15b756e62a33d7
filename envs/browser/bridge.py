"""Calls from Python into the page scripts."""

import json
from importlib.resources import files
from typing import Any

from playwright.async_api import ElementHandle, Frame

from memonaut.core.errors import ActionError, BrowserError

# In the order of their top-level dependencies.
_SCRIPT_NAMES = (
    *("tree", "roles", "names", "states", "appearance", "labels", "visibility", "offscreen", "tables", "context"),
    *("messages", "hosts", "sliders", "typing", "scrolling", "dragging", "pdf", "frames", "traversal", "observe"),
    *("text", "settle", "operate", "forms", "capture", "bridge"),
)
_SOURCE = "\n".join((files(__package__) / "scripts" / f"{name}.js").read_text("utf-8") for name in _SCRIPT_NAMES)
PAGE_SCRIPT = f'(() => {{\n"use strict";\nif (window.__memonaut) return;\n{_SOURCE}\n}})()'
_CALL_EXPRESSION = "([name, values]) => window.__memonaut?.callFunction(name, values)"


async def call_page_function(frame: Frame, name: str, *values: object) -> Any:
    """Return the result of the function `name` of scripts/bridge.js in `frame`. `values` are passed as data.

    Raises `ActionError` if the function rejects the action, and `BrowserError` if the page breaks Playwright.
    """
    reply = await frame.evaluate(_CALL_EXPRESSION, [name, values])
    if reply is None:  # error pages and a pop-up's first document start without the script
        await frame.evaluate(PAGE_SCRIPT)
        reply = await frame.evaluate(_CALL_EXPRESSION, [name, values])
    if reply is None:
        raise BrowserError(
            "The page has replaced a JavaScript built-in, such as Map, that Playwright needs to read it."
        )
    outcome = json.loads(reply)
    if "error" in outcome:
        raise ActionError(outcome["error"])
    return outcome["result"]


async def get_element_handle(frame: Frame, key: str) -> ElementHandle:
    """Return Playwright's handle on the observed node `key` of `frame`. The caller disposes of it.

    Raises `ActionError` if the node no longer exists.
    """
    handle = await frame.evaluate_handle("key => window.__memonaut.getNode(key)", key)
    element = handle.as_element()
    if element is None:
        raise ActionError("The element is no longer on the page.")
    return element
