"""The safeguards around each action: secrets, certificate warnings and the clipboard."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from playwright.async_api import Page

from memonaut.core.errors import ActionError
from memonaut.envs.actions import Action
from memonaut.envs.browser.clipboard import EpisodeClipboard, is_paste_action
from memonaut.envs.browser.config import BrowserConfig
from memonaut.envs.browser.nodes import get_document_url
from memonaut.envs.browser.snapshot import SnapshotReader
from memonaut.envs.observation import Observation
from memonaut.envs.security.secrets import SecretStore

URL_KINDS = ("goto", "new_tab")
ERROR_PAGE_KINDS = (*URL_KINDS, "back", "forward", "switch_tab", "close_tab", "wait", "scroll", "find")
ERROR_PAGE_SCHEME = "chrome-error:"


class ActionGuard:
    """Applies one episode's safeguards. `reader` knows the frame of each element."""

    def __init__(self, config: BrowserConfig, secret_store: SecretStore, reader: SnapshotReader) -> None:
        self._config = config
        self._secret_store = secret_store
        self._reader = reader
        shares_clipboard = config.headed or config.cdp_url
        self._clipboard = EpisodeClipboard() if shares_clipboard else None

    def learn_secrets(self, action: Action, observation: Observation) -> None:
        """Add the secrets in the value of `action`, decided on `observation`, even if it is never performed."""
        if action.kind in URL_KINDS:
            self._secret_store.learn_url(action.value or "", "typed")
        elif action.kind == "type":
            field = observation.find_target(action)
            url = observation.url
            with suppress(ActionError):  # a dialog's field is in no frame
                url = get_document_url(self._reader.get_node(field.id).frame) if field else url
            self._secret_store.learn_typed_text(action.value or "", field, url)

    async def perform_action(self, action: Action, page: Page, perform: Callable[[Action], Awaitable[None]]) -> None:
        """Call `perform` with `action` on `page`. Raises `ActionError` if a safeguard refuses it."""
        is_on_error_page = page.url.startswith(ERROR_PAGE_SCHEME) and action.kind not in ERROR_PAGE_KINDS
        if is_on_error_page and not self._config.accept_invalid_certificates:
            raise ActionError(
                "The browser's error page can't be operated. Go back or open a URL. "
                "Only the user can accept a certificate, with --accept-invalid-certificates."
            )
        if action.kind in URL_KINDS and action.value:
            action = replace(action, value=self._secret_store.fill_url(action.value))
        if self._clipboard is None:
            return await perform(action)
        frames = {page.main_frame, *self._reader.frames}
        await self._clipboard.record_copies(frames)
        if not is_paste_action(action):
            return await perform(action)
        if action.element is not None:
            await self._reader.get_node(action.element).call_function("focusElement")
        return await self._clipboard.paste_text(page, frames)
