"""The `type` action: entering text into fields, editors, pickers and sliders, and reading the result back."""

import re
from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import Error

from memonaut.core.errors import ActionError
from memonaut.envs.actions import Action
from memonaut.envs.browser.active_page import ActivePage, FieldInfo, inspect_node
from memonaut.envs.browser.keyboard import send_keys
from memonaut.envs.browser.nodes import Node, get_document_url
from memonaut.envs.browser.readback import describe_content, has_added_brackets, has_lost_insertion, is_same_source
from memonaut.envs.browser.sliders import set_slider
from memonaut.envs.security.secrets import SecretStore

MAX_TYPED_CHARACTERS = 100_000
ISO_DATE_PREFIX = re.compile(r"\d{4}-")
AUTO_EDIT_TRIGGER = re.compile(r"""[([{<"]|\n[ \t]""")  # what editors close or indent
KEYED_PICKER_TYPES = ("date", "time", "datetime-local", "month", "week")
COMMAND_TAGS = ("a", "button", "input", "summary")  # a typed space would activate them
NO_FOCUS_MESSAGE = "No text field has the focus. Click one first."


@dataclass
class TextEntry:
    """Enters text on `page`, with placeholders filled in from `secret_store`."""

    page: ActivePage
    secret_store: SecretStore

    async def type_text(self, action: Action) -> None:
        """Replace the content of the target of `action` with its value, or without a target type at the cursor.

        Raises `ActionError` if the field does not take the text. No message has the text, which may be a secret.
        """
        value = action.get_required_value()
        if len(value) > MAX_TYPED_CHARACTERS:
            raise ActionError(f"At most {MAX_TYPED_CHARACTERS:,} characters can be typed at once, got {len(value):,}.")
        node, field = await self._focus_target(action)
        if not (field.is_editable or field.is_custom_slider):
            await self._type_into_widget(node, field, value)
            return
        text = self._fill_secrets(node, field, value)
        if field.is_picker:
            await self._set_picker(node, field, text, is_keyed=action.element is None)
        elif field.is_custom_slider:
            await set_slider(self.page, node, text)
        elif action.target is None or action.keep_text:
            await self._insert_text(node, field, text, is_appended=action.element is not None)
        else:
            await self._replace_text(node, field, text)

    def _fill_secrets(self, node: Node, field: FieldInfo, value: str) -> str:
        """Return `value` with its placeholders filled in. A value for a password field becomes a secret."""
        url = get_document_url(node.frame)
        text = self.secret_store.fill_placeholders(value, url)
        if field.is_password:
            self.secret_store.learn_password(value, url)
        return text

    async def _focus_target(self, action: Action) -> tuple[Node, FieldInfo]:
        """Focus the target of `action`, if it has one, and return the element that receives the text."""
        if action.element is not None:
            node = self.page.get_node(action)
            field = await inspect_node(node)
            if field.is_readonly:
                raise ActionError("The field is read-only.")
            if field.is_picker or field.is_custom_slider:
                await self.page.focus_node(node)
                return node, field
            if not (field.is_editable or field.may_pass_focus):
                raise ActionError("The element takes no text. Use click or select.")
        if action.target is not None:
            await self.page.click_target(action.target)
        focused = await self.page.find_focused_node()
        if focused is None or not focused[1].is_editable:  # a search box may replace itself with another field
            await self.page.wait_until_settled()
            focused = await self.page.find_focused_node()
        if focused is None or (action.element is not None and not focused[1].is_editable):
            raise ActionError(NO_FOCUS_MESSAGE)
        return focused

    async def _type_into_widget(self, node: Node, field: FieldInfo, value: str) -> None:
        """Send `value` as keys to a select, grid or canvas. Placeholders are never filled in for these."""
        if field.tag == "select":
            await node.call_function("checkOptionPrefix", value)
            await send_keys(self.page.tab, value)
            return
        if field.tag in COMMAND_TAGS or "{{" in value:
            raise ActionError(NO_FOCUS_MESSAGE)
        before = await self.page.observe_when_settled()
        await send_keys(self.page.tab, value)
        after = await self.page.observe_when_settled()
        if field.tag != "canvas" and describe_content(after) == describe_content(before):
            raise ActionError(NO_FOCUS_MESSAGE)

    async def _set_picker(self, node: Node, field: FieldInfo, text: str, is_keyed: bool) -> None:
        """Set a date, time, colour or range input. If `is_keyed`, a date or time may be in the displayed format."""
        if not is_keyed or field.input_type not in KEYED_PICKER_TYPES or ISO_DATE_PREFIX.match(text):
            await node.call_function("setPickerValue", text)
            return
        await node.call_function("beginTyping")
        await send_keys(self.page.tab, text)
        if await node.call_function("hasIgnoredTyping"):
            raise ActionError(f"The {field.input_type} field ignored the typing. Type the digits that it displays.")

    async def _insert_text(self, node: Node, field: FieldInfo, text: str, is_appended: bool) -> None:
        """Type `text` at the cursor, or if `is_appended` at the end of the content."""
        if is_appended and field.is_code_editor:
            await self.page.tab.page.keyboard.press("ControlOrMeta+End")
        elif is_appended:
            await node.call_function("moveCursorToEnd")
        if self.secret_store.redact_text(text) != text:
            await node.call_function("markSecret", True)
        if field.is_code_editor:
            await self._paste_text(node, text)
            return
        previous_content = await node.call_function("beginTyping")
        await self._send_and_verify(node, field, text, previous_content)

    async def _replace_text(self, node: Node, field: FieldInfo, text: str) -> None:
        await node.call_function("markSecret", self.secret_store.redact_text(text) != text)
        if field.is_code_editor:
            await self._replace_source(node, text)
            return
        if await node.call_function("selectContent") and not text:
            await self.page.tab.page.keyboard.press("Delete")
        await self._send_and_verify(node, field, text, "")

    async def _send_and_verify(self, node: Node, field: FieldInfo, text: str, retained_content: str) -> None:
        """Type `text` into a field that retains `retained_content`. Raises `ActionError` if part of it is lost."""
        if field.tag == "input":
            text = " ".join(text.splitlines())
        await send_keys(self.page.tab, text)
        with suppress(Error):  # a field may submit itself once it is full
            if text and not retained_content and (field.tag == "textarea" or AUTO_EDIT_TRIGGER.search(text)):
                await self._undo_key_handlers(node, field, text)
            if not await self._has_lost_text(node, text, retained_content):
                return
            await self.page.wait_until_settled()  # some editors render their content later
            if await self._has_lost_text(node, text, retained_content):
                raise ActionError("The field did not keep the text as typed. Check its value.")

    async def _undo_key_handlers(self, node: Node, field: FieldInfo, text: str) -> None:
        """Insert `text` again without key events, if handlers have closed its brackets or indented its lines."""
        result = await node.call_function("readTyped", len(text))
        if not result or is_same_source(text, result["value"]):
            return
        await node.call_function("selectContent")
        await self.page.tab.page.keyboard.insert_text(text)
        result = await node.call_function("readTyped", len(text))
        if result and field.tag != "input" and has_added_brackets(text, result["value"]):  # an input may have a mask
            raise ActionError("The field added brackets to the typed text. Check its value.")

    async def _has_lost_text(self, node: Node, text: str, retained_content: str) -> bool:
        result = await node.call_function("readTyped", len(text))
        return bool(result) and has_lost_insertion(text, retained_content, result["value"], result["surroundings"])

    async def _paste_text(self, node: Node, text: str) -> None:
        """Insert `text` into a code editor by pasting, which editors don't auto-close or indent."""
        if not await node.call_function("pasteText", text):
            await self.page.tab.page.keyboard.insert_text(text)

    async def _replace_source(self, node: Node, text: str) -> None:
        """Replace a code editor's document with `text`. Raises `ActionError` if it differs afterwards."""
        keyboard = self.page.tab.page.keyboard
        await keyboard.press("ControlOrMeta+a")
        if text:
            await self._paste_text(node, text)
        else:
            await keyboard.press("Delete")
        await self.page.wait_until_settled()
        await keyboard.press("ControlOrMeta+a")
        await self.page.wait_until_settled()
        source = await node.call_function("readEditor")
        await keyboard.press("ArrowRight")
        if not is_same_source(text, source):
            raise ActionError("The editor's content differs from the typed text. Check its value.")
