"""One episode in the browser: acting, waiting, observing, and detecting that the browser has failed."""

import asyncio
import io
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.async_api import Browser, BrowserContext, Dialog, Download, Error, Page

from memonaut.core.errors import ActionError, BrowserError, InputError
from memonaut.envs.actions import FINAL_KINDS, Action
from memonaut.envs.browser.action_guard import ActionGuard
from memonaut.envs.browser.active_page import ActivePage
from memonaut.envs.browser.bridge import PAGE_SCRIPT
from memonaut.envs.browser.chromium import get_error_summary
from memonaut.envs.browser.condition import ChangeNotifier
from memonaut.envs.browser.config import BrowserConfig
from memonaut.envs.browser.controls import Controls
from memonaut.envs.browser.dialogs import OpenDialog
from memonaut.envs.browser.downloads import Downloads
from memonaut.envs.browser.page_text import read_page_text
from memonaut.envs.browser.request_filter import RequestFilter
from memonaut.envs.browser.request_gate import RequestGate
from memonaut.envs.browser.snapshot import SnapshotReader
from memonaut.envs.browser.supervisor import Supervisor
from memonaut.envs.browser.tab import SETTLE_TIMEOUT_SECONDS
from memonaut.envs.browser.tabs import NAVIGATION_KINDS, Tabs
from memonaut.envs.observation import Observation, PageText
from memonaut.envs.security.secrets import SecretStore
from memonaut.envs.security.url_policy import UrlPolicy

MAX_READ_ATTEMPTS = 5  # a page can navigate while it is being read
# The contexts of one browser share a clipboard.
CLEAR_CLIPBOARD = """
document.oncopy = (event) => (event.clipboardData.setData("text/plain", ""), event.preventDefault());
document.execCommand("copy");
document.oncopy = null;
"""


class Session:
    """The tabs of one episode in `context`. Its coroutines raise `BrowserError` if the browser or the tab fails."""

    def __init__(
        self,
        browser: Browser,
        context: BrowserContext,
        config: BrowserConfig,
        boundary: UrlPolicy,
        secret_store: SecretStore,
        downloads: Downloads,
    ) -> None:
        changes = ChangeNotifier()
        self.context = context
        self.secret_store = secret_store
        self.reader = SnapshotReader()
        self.tabs = Tabs(context, changes, self._prepare_page)
        self.dialog: OpenDialog | None = None
        self.last_observation = Observation("about:blank")
        self._browser = browser
        self._config = config
        self._is_attached = config.cdp_url is not None
        self._changes = changes
        self._supervisor = Supervisor(browser, self.tabs, changes, lambda: self.dialog is not None)
        self._gate = RequestGate(config.request_reviewer, self.reader) if config.request_reviewer else None
        self._guard = RequestFilter(
            boundary,
            lambda: {tab.target_id for tab in self.tabs.all},
            self._is_attached,
            secret_store.http_credentials,
            self._gate,
        )
        self._downloads = downloads
        self._action_guard = ActionGuard(config, secret_store, self.reader)

    @property
    def is_connected(self) -> bool:
        """Whether the browser is still running."""
        return self._browser.is_connected()

    async def start(self, url: str) -> None:
        """Open the first tab at `url`. Raises `InputError` if the page can't be loaded."""
        self._browser.on("disconnected", self._on_disconnected)
        self.context.on("dialog", self._on_dialog)
        await self._guard.start_interception(self._browser)
        if not self._is_attached:
            await self._install_hooks(self.context)
        await self.tabs.open_tab()
        if not (self._is_attached or self._config.headed):  # a window shares the user's own clipboard
            await self.tabs.active.cdp.send("Runtime.evaluate", {"expression": CLEAR_CLIPBOARD, "userGesture": True})
        if error := await self._run_with_effects(self.tabs.load_url(url)):
            raise InputError(self.secret_store.redact_text(f"{error} Check the URL, and that its server is running."))

    async def close(self) -> None:
        """Close the episode's context, or in an attached browser only the episode's tabs."""
        if self._gate:
            self._gate.close()
        self._browser.remove_listener("disconnected", self._on_disconnected)
        self.context.remove_listener("dialog", self._on_dialog)
        self._supervisor.cancel_suspended_tasks()
        await self._downloads.wait_until_saved(SETTLE_TIMEOUT_SECONDS)
        for scope in [tab.page for tab in self.tabs.all] if self._is_attached else [self.context]:
            await scope.close()
        await self._guard.stop_interception()

    async def _install_hooks(self, scope: BrowserContext | Page) -> None:
        await scope.add_init_script(PAGE_SCRIPT)
        await self._guard.route_websockets(scope)

    async def _prepare_page(self, page: Page) -> None:
        page.on("download", self._on_download)
        page.on("filechooser", lambda _: None)  # with a listener, no native window opens
        if self._is_attached:  # the context is the user's, and their other tabs stay untouched
            await self._install_hooks(page)
            await page.set_viewport_size({"width": self._config.viewport[0], "height": self._config.viewport[1]})

    def _on_disconnected(self, _: Browser) -> None:
        self._changes.notify()

    def _on_download(self, download: Download) -> None:
        self._downloads.start_download(download)
        for tab in self.tabs.all:
            tab.record_event("download")
            tab.record_event("tab")  # a link to a file may have requested a new tab

    async def _on_dialog(self, dialog: Dialog) -> None:
        pages = [tab.page for tab in self.tabs.all]
        if not self._is_attached or dialog.page in pages or (dialog.page and await dialog.page.opener() in pages):
            self.dialog = OpenDialog(dialog, self.reader)
            self._changes.notify()

    async def wait_for_effects(self) -> None:
        """Wait for the effects of the input so far, including a user's own."""
        await self._supervisor.run_task(self._wait_until_settled())

    async def _wait_until_settled(self) -> None:
        settled_tab = None
        while not self.dialog:
            await self.tabs.update_active_tab()
            if settled_tab is self.tabs.active:
                await self._downloads.wait_until_saved(SETTLE_TIMEOUT_SECONDS)
                return
            settled_tab = self.tabs.active
            await settled_tab.wait_until_settled(self.reader.frames)

    async def _run_with_effects(self, operation: Coroutine[Any, Any, None]) -> str | None:
        """Run `operation` and wait for its effects. Return the error message if it failed."""
        tab = self.tabs.active
        tab.begin_action()
        self._guard.navigation_errors.clear()
        operation_error = await self._run_catching(operation)
        settle_error = await self._run_catching(self._wait_until_settled())
        return (
            next(iter(self._guard.navigation_errors), None) or tab.navigation_error or operation_error or settle_error
        )

    async def _run_catching(self, operation: Coroutine[Any, Any, None]) -> str | None:
        """Run `operation`, and return the message of its `ActionError` or Playwright error, unless its tab closed."""
        page = self.tabs.active.page
        try:
            await self._supervisor.run_task(operation)
        except ActionError as error:
            return str(error)
        except Error as error:
            return None if page.is_closed() else get_error_summary(error)
        return None

    async def _answer_dialog(self, dialog: OpenDialog, action: Action) -> None:
        if dialog.enter_text(
            action, self.secret_store.fill_placeholders(action.value or "", self.tabs.active.page.url)
        ):
            return
        self.dialog = None
        try:
            await dialog.submit_answer(action)
        except ActionError:
            self.dialog = dialog
            raise

    def protect_password(self, action: Action) -> None:
        """Add the secrets in the value of `action`, even if it is never performed."""
        self._action_guard.learn_secrets(action, self.last_observation)

    async def act_with_review(self, action: Action) -> str | None:
        """Run `action` under the request reviewer, if there is one. Return its error, or the refusal of a write."""
        return await (
            self._gate.run_action(self, action, self.last_observation) if self._gate else self.perform_action(action)
        )

    async def perform_action(self, action: Action) -> str | None:
        """Perform `action` and wait for its effects. Return the error message if it failed."""
        if action.kind in FINAL_KINDS:
            return None
        self.protect_password(action)
        if self.dialog:
            try:
                await self._answer_dialog(self.dialog, action)
            except (ActionError, Error) as error:
                return str(error)
            return await self._run_with_effects(self._supervisor.wait_for_suspended_tasks())
        if self.tabs.active.page.is_closed() and not self._supervisor.get_failure():
            return "The tab has closed."
        operation = self._action_guard.perform_action(action, self.tabs.active.page, self._dispatch_action)
        return await self._run_with_effects(operation)

    async def _dispatch_action(self, action: Action) -> None:
        if action.kind in NAVIGATION_KINDS:
            await self.tabs.perform_action(action)
            return
        upload_directory = Path(self._config.upload_dir).resolve() if self._config.upload_dir else None
        page = ActivePage(self.tabs.active, self.reader, self._config.viewport)
        await Controls(page, self.secret_store, upload_directory).perform_action(action)

    async def evaluate_script(self, script: str, argument: object) -> Any:
        """Return the result of `script` for `argument` in the active tab, or None while a dialog is open."""
        if self.dialog:
            return None
        try:
            return await self._supervisor.run_task(self.tabs.active.page.evaluate(script, argument))
        except Error as error:
            raise BrowserError(f"A script failed on the page: {get_error_summary(error)}") from error

    async def read_page(self) -> PageText:
        """Return the redacted text of the whole page, or that of the open dialog."""
        text = await self._read_with_retries(lambda: read_page_text(self.tabs.active.page, self.secret_store))
        return text or PageText(tuple((await self.observe()).lines))

    async def observe(self, error: str | None = None) -> Observation:
        """Return the redacted observation of the page or its dialog, with `error` as that of the last action."""
        observation = await self._read_with_retries(self._capture_observation) or self._observe_dialog()
        saved_paths, download_errors = self._downloads.take_results()
        notes = ["a download that is still running" for _ in range(self._downloads.running_count)]
        observation = replace(
            observation,
            tabs=self.tabs.describe_tabs(),
            downloads=tuple(saved_paths),
            error=error or next(iter(download_errors), None),
            omitted=(*observation.omitted, *notes),
        )
        self.last_observation = self.secret_store.redact_observation(observation).apply_limits(self._config.text_budget)
        return self.last_observation

    def _observe_dialog(self) -> Observation:
        assert self.dialog
        observation = self.dialog.to_observation(self.tabs.active.page.url, self.last_observation.title)
        screenshot = self.last_observation.screenshot or _render_blank_screenshot(self._config.viewport)
        return replace(observation, screenshot=screenshot)

    async def _read_with_retries[T](self, read: Callable[[], Awaitable[T]]) -> T | None:
        """Return the result of `read`, which is repeated if a navigation interrupts it. None if a dialog is open."""

        async def retry_read() -> T:
            for _ in range(MAX_READ_ATTEMPTS):
                try:
                    await self.tabs.update_active_tab()
                    await self.tabs.active.wait_for_navigation()
                    return await read()
                except Error as error:
                    reason = self.secret_store.redact_text(get_error_summary(error))
                    with suppress(Error):
                        await self.tabs.active.wait_until_settled()
            raise BrowserError(f"The page could not be read ({reason}). Run the task again.")

        if failure := self._supervisor.get_failure():
            raise failure
        return None if self.dialog else await self._supervisor.run_task(retry_read())

    async def _capture_observation(self) -> Observation:
        tab = self.tabs.active
        if not self.secret_store:
            screenshot, snapshot = await asyncio.gather(tab.capture_screenshot(), self.reader.take_snapshot(tab))
            return replace(snapshot.to_observation(self.reader.ids), screenshot=screenshot)
        # Read before and after the screenshot, so that a secret that appears or disappears meanwhile is still masked.
        before = await self.reader.take_snapshot(tab)
        screenshot = await tab.capture_screenshot()
        after = await self.reader.take_snapshot(tab)
        observation = replace(after.to_observation(self.reader.ids), screenshot=screenshot)
        return self.secret_store.redact_observation(observation, also=(before.to_observation(), after.to_observation()))


def _render_blank_screenshot(size: tuple[int, int]) -> bytes:
    output = io.BytesIO()
    Image.new("RGB", size, "white").save(output, "JPEG")
    return output.getvalue()
