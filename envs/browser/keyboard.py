"""Key events: typing text, and key combinations with the browser's own shortcuts."""

import re
from contextlib import suppress

from playwright.async_api import Error

from memonaut.core.errors import ActionError
from memonaut.envs.browser.active_page import ActivePage
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.browser.tab import Tab

MAX_KEYED_CHARACTERS = 200  # of a longer text, only the end is typed key by key
KEY_RUN = re.compile(r"[ -~]+|.", re.DOTALL)  # printable ASCII together, any other character alone
_NAMED_KEYS = (
    *("Enter", "Tab", "Escape", "Backspace", "Delete", "Space", "Home", "End", "PageUp", "PageDown"),
    *("ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", "Control", "Shift", "Alt", "Meta"),
    *(f"F{number}" for number in range(1, 13)),
)
KEY_NAMES = {
    **{name.lower(): name for name in _NAMED_KEYS},
    **{direction.lower(): f"Arrow{direction}" for direction in ("Up", "Down", "Left", "Right")},
    "ctrl": "Control",
    "cmd": "Meta",
    "esc": "Escape",
    "return": "Enter",
}
# A key event from CDP reaches only the page, so the browser's response to these shortcuts is reproduced or refused.
HISTORY_SHORTCUTS = {"alt+arrowleft": -1, "alt+arrowright": 1}
RELOAD_SHORTCUTS = ("f5", "control+f5", "shift+f5", "control+r", "control+shift+r")
UNAVAILABLE_SHORTCUTS = {
    **dict.fromkeys(("control+f", "control+g", "f3"), "There is no find bar. Use find, or scroll and read the page."),
    **dict.fromkeys(("control+l", "alt+d", "f6"), "There is no address bar. Use goto."),
    **dict.fromkeys(("control+t", "control+n"), "Use new_tab."),
    **dict.fromkeys(("control+tab", "control+shift+tab"), "Use switch_tab."),
    "control+w": "Use close_tab.",
    **dict.fromkeys(("control+p", "control+s"), "Printing and saving the page are not available."),
    **dict.fromkeys(("control+-", "control+=", "control++", "control+0"), "Zooming is not available."),
}


def normalize_keys(combination: str) -> str:
    """Return `combination` with Playwright's key names: "Control+ArrowLeft" for "ctrl+left"."""
    return "+".join(KEY_NAMES.get(key.lower(), key) for key in combination.split("+"))


async def send_keys(tab: Tab, text: str) -> None:
    """Type `text` at the focus of `tab`. A line break or tab is inserted as text, not pressed as a key."""
    keyboard = tab.page.keyboard
    if prefix := text[:-MAX_KEYED_CHARACTERS]:
        await keyboard.insert_text(prefix)
    for run in KEY_RUN.findall(text[-MAX_KEYED_CHARACTERS:]):
        if not run.isascii():  # Playwright sends no key events for characters that a US keyboard lacks
            await tab.cdp.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": run, "text": run})
            await tab.cdp.send("Input.dispatchKeyEvent", {"type": "keyUp", "key": run})
        elif run.isprintable():
            await keyboard.type(run)
        else:
            await keyboard.insert_text(run)


async def press_keys(page: ActivePage, keys: str) -> None:
    """Press the normalized combination `keys`. A browser shortcut takes effect unless the page handles it.

    Raises `ActionError` for a shortcut that needs the browser's own interface.
    """
    shortcut = keys.lower().replace("controlormeta", "control").replace("meta", "control")
    if shortcut not in (*HISTORY_SHORTCUTS, *RELOAD_SHORTCUTS, *UNAVAILABLE_SHORTCUTS):
        await page.tab.page.keyboard.press(keys)
    elif await _is_handled_by_page(page, keys):
        return
    elif shortcut in HISTORY_SHORTCUTS:
        await page.tab.traverse_history(HISTORY_SHORTCUTS[shortcut])
    elif shortcut in RELOAD_SHORTCUTS:
        await page.tab.reload_page()
    else:
        raise ActionError(f"{keys} had no effect. {UNAVAILABLE_SHORTCUTS[shortcut]}")


async def _is_handled_by_page(page: ActivePage, keys: str) -> bool:
    """Press `keys`, and return whether the page prevented their default action or navigated."""
    frames = page.list_frames()
    for frame in frames:
        await call_page_function(frame, "takeKeyHandled")
    await page.tab.page.keyboard.press(keys)
    with suppress(Error):
        return any([await call_page_function(frame, "takeKeyHandled") for frame in frames])
    return True
