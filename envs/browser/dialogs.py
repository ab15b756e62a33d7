"""A native dialog (alert, confirm, prompt, leave page), presented to the policy as a small page."""

from playwright.async_api import Dialog

from memonaut.core.errors import ActionError
from memonaut.envs.actions import Action
from memonaut.envs.browser.snapshot import SnapshotReader
from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.envs.tasks import SURROGATE

EMPTY_BOX = Box(0, 0, 0, 0)  # the browser draws dialogs outside the page


class OpenDialog:
    """An unanswered `dialog`, whose controls have element ids from `reader`."""

    def __init__(self, dialog: Dialog, reader: SnapshotReader) -> None:
        self.dialog = dialog
        self._text = SURROGATE.sub("?", dialog.default_value)
        self._is_observed = False
        self._field_id = reader.allocate_id()
        self._ok_id = reader.allocate_id()
        self._cancel_id = reader.allocate_id()

    def to_observation(self, url: str, title: str) -> Observation:
        """Return the dialog's message and controls as a page with `url` and `title`. It can be answered afterwards."""
        self._is_observed = True
        message = " ".join(SURROGATE.sub("?", self.dialog.message).split())
        if not message and self.dialog.type == "beforeunload":
            message = "Leave this page?"
        elements = [Element(self._ok_id, "button", "OK", EMPTY_BOX, 2)]
        if self.dialog.type != "alert":
            elements.append(Element(self._cancel_id, "button", "Cancel", EMPTY_BOX, 3))
        if self.dialog.type == "prompt":
            elements.insert(0, Element(self._field_id, "textbox", message, EMPTY_BOX, 1, self._text))
        return Observation(url, title, tuple(elements), (Segment(message, EMPTY_BOX, 0, 0),))

    def enter_text(self, action: Action, text: str) -> bool:
        """Set a prompt's field to `text` if `action` types into it. Return whether it does."""
        is_typed = action.kind == "type" and self.dialog.type == "prompt" and action.element in (self._field_id, None)
        if is_typed:
            self._text = self._text + text if action.keep_text else text
        return is_typed

    async def submit_answer(self, action: Action) -> None:
        """Accept or dismiss the dialog by a click or key `action`. Raises `ActionError` for any other action."""
        if not self._is_observed:  # a key that was meant for the page must not answer it
            raise ActionError("A dialog has opened. Answer it first.")
        answer = (action.kind, action.value if action.kind == "press" else action.element)
        if answer in (("click", self._ok_id), ("press", "Enter")):
            await self.dialog.accept(self._text)
        elif answer in (("click", self._cancel_id), ("press", "Escape")):
            await self.dialog.dismiss()
        else:
            raise ActionError("A dialog is open. Answer it first.")
