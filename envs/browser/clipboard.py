"""An episode's own clipboard, for a browser that shares the system's with the user and with other episodes."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from playwright.async_api import Error, Frame, Page

from memonaut.envs.actions import Action

FRAME_TIMEOUT_SECONDS = 2.0
PASTE_KEYS = re.compile(r"(?i)(?=.*(?:ctrl|control|meta|cmd)).*\+(?:key)?v|(?=.*shift).*\+(?:insert|numpad0)|paste")
# Returns what was copied since the last call. The first call in a document starts to listen.
TAKE_COPIED_TEXT = """() => {
  const key = Symbol.for("memonaut.clipboard");
  if (!window[key]) {
    const state = (window[key] = { text: null });
    const getSelectedText = () => {
      const field = document.activeElement;
      const isTextField = typeof field?.selectionStart === "number" && field.type !== "password";
      return isTextField ? field.value.slice(field.selectionStart, field.selectionEnd) : String(getSelection());
    };
    const record = (text) => (state.text = text || state.text);
    for (const type of ["copy", "cut"]) {
      addEventListener(type, (event) => event.isTrusted && record(getSelectedText()), true);
      addEventListener(type, (event) => event.isTrusted && record(event.clipboardData.getData("text/plain")));
    }
    const writeText = navigator.clipboard?.writeText.bind(navigator.clipboard);
    if (writeText) navigator.clipboard.writeText = (text) => (record(String(text)), writeText(text));
  }
  const text = window[key].text;
  window[key].text = null;
  return text;
}"""
# Returns whether the document has the focused element, and has handled the paste itself.
DISPATCH_PASTE = """(text) => {
  const target = document.activeElement;
  if (!document.hasFocus() || !target || /^i?frame$/.test(target.localName)) return false;
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const options = { clipboardData, bubbles: true, cancelable: true, composed: true };
  return !target.dispatchEvent(new ClipboardEvent("paste", options));
}"""


def is_paste_action(action: Action) -> bool:
    """Return whether `action` presses a key combination that pastes."""
    return action.kind == "press" and bool(PASTE_KEYS.fullmatch(action.value or ""))


class EpisodeClipboard:
    """Holds the text that this episode's pages copied. The system's clipboard is never read."""

    def __init__(self) -> None:
        self._text = ""

    async def record_copies(self, frames: Iterable[Frame]) -> None:
        """Store what `frames` have copied since the last call, and listen for their further copies."""
        for text in await _evaluate_in_frames(frames, TAKE_COPIED_TEXT):
            if isinstance(text, str):
                self._text = text

    async def paste_text(self, page: Page, frames: Iterable[Frame]) -> None:
        """Paste the stored text at the focus, which is in one of the `frames` of `page`."""
        if self._text and not any(await _evaluate_in_frames(frames, DISPATCH_PASTE, self._text)):
            await page.keyboard.insert_text(self._text)


async def _evaluate_in_frames(frames: Iterable[Frame], script: str, argument: object = None) -> list[Any]:
    """Return the result of `script` in each frame, or None for a frame that is detached or doesn't respond."""

    async def evaluate_script(frame: Frame) -> Any:
        with suppress(Error, TimeoutError):
            return await asyncio.wait_for(frame.evaluate(script, argument), FRAME_TIMEOUT_SECONDS)
        return None

    return await asyncio.gather(*map(evaluate_script, frames))
