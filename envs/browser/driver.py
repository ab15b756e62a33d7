"""The browser process: started on first use, given a new context for each episode, and replaced after a failure."""

import asyncio
import math
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from playwright.async_api import Browser, BrowserContext, Error, Playwright, ProxySettings, async_playwright

from memonaut.core.errors import ActionError, BrowserError, InputError, StepTimeoutError
from memonaut.envs.actions import FINAL_KINDS, Action
from memonaut.envs.browser.chromium import attach_to_browser, get_error_summary, launch_browser
from memonaut.envs.browser.config import BrowserConfig
from memonaut.envs.browser.downloads import Downloads
from memonaut.envs.browser.saved_login import create_invalid_login_error, read_saved_login
from memonaut.envs.browser.session import Session
from memonaut.envs.observation import Observation
from memonaut.envs.security.proxy import EgressProxy
from memonaut.envs.security.secrets import SecretStore
from memonaut.envs.security.url_policy import UrlPolicy

SESSION_CLOSE_TIMEOUT_SECONDS = 8
BROWSER_CLOSE_TIMEOUT_SECONDS = 3
STOP_LOADING_TIMEOUT_SECONDS = 1
PROXY_LOOPBACK_RULE = "<-loopback>"  # removes Chromium's implicit bypass for loopback and link-local hosts


class Driver:
    """Owns the browser, and the session and proxy of the current episode. Its coroutines share one event loop."""

    def __init__(self) -> None:
        self.session: Session | None = None
        self._browser: Browser | None = None
        self._process: psutil.Process | None = None  # of a browser that this driver launched
        self._playwright_task: asyncio.Task[Playwright] | None = None
        self._proxy: EgressProxy | None = None
        self._staging_directory = Path()  # for unfinished downloads; created with each browser
        self._cleanup = ExitStack()

    async def open_session(
        self, url: str, config: BrowserConfig, url_policy: UrlPolicy, secret_store: SecretStore
    ) -> None:
        """Close the last session, and start a new one at `url`.

        Raises `InputError` if `url` or the saved login can't be opened, and `BrowserError` if the browser fails.
        """
        await self._close_session()
        secret_store.learn_url(url, "task")
        try:
            url = secret_store.fill_url(url)
            browser = await self._get_browser(config)
            context = browser.contexts[0] if config.cdp_url else await self._create_context(browser, config, url_policy)
            downloads = Downloads(config, self._staging_directory, secret_store.redact_text)
            self.session = Session(browser, context, config, url_policy, secret_store, downloads)
            await self.session.start(url)
        except (InputError, ActionError) as error:
            raise InputError(self._explain_error(str(error))) from None
        except Error as error:
            reason = secret_store.redact_text(get_error_summary(error))
            raise BrowserError(f"The browser failed ({reason}). Run the task again.") from error

    async def run_step(self, action: Action, deadline: float = math.inf) -> Observation:
        """Perform `action` in the open session, and return the next observation.

        Raises `StepTimeoutError` once `time.monotonic()` passes `deadline`. An action that ends the episode has none.
        """
        assert self.session
        is_unlimited = math.isinf(deadline) or action.kind in FINAL_KINDS
        try:
            async with asyncio.timeout(None if is_unlimited else deadline - time.monotonic()) as timeout:
                error = await self.session.act_with_review(action)
                return await self.session.observe(error and self._explain_error(error))
        except TimeoutError:
            if not timeout.expired():
                raise
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self.session.tabs.active.cdp.send("Page.stopLoading"), STOP_LOADING_TIMEOUT_SECONDS)
        raise StepTimeoutError(f"max_seconds elapsed during the action {action.kind}.")

    async def stop_browser(self) -> None:
        """End every process that this driver started. An attached browser loses only the session's tabs."""
        await self._close_session()
        browser = self._browser
        playwright_task = self._playwright_task
        processes = self._list_browser_processes()
        self._browser = self._process = self._playwright_task = None
        if browser:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(browser.close(), BROWSER_CLOSE_TIMEOUT_SECONDS)
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        if playwright_task:
            with suppress(Exception):  # Playwright raises a bare Exception if Ctrl-C has already ended its driver
                playwright = await playwright_task
                await asyncio.wait_for(playwright.stop(), SESSION_CLOSE_TIMEOUT_SECONDS)
        self._cleanup.close()

    def _explain_error(self, message: str) -> str:
        if "net::ERR_CERT_" in message:
            return f"{message} Only the user can accept the certificate, with --accept-invalid-certificates."
        return self._proxy.explain_error(message) if self._proxy else message

    async def _get_browser(self, config: BrowserConfig) -> Browser:
        """Return the connected browser. If there is none, launch one or attach to `config.cdp_url`."""
        if self._browser and self._browser.is_connected():
            return self._browser
        await self.stop_browser()
        self._playwright_task = asyncio.create_task(async_playwright().start())
        playwright = await asyncio.shield(self._playwright_task)  # Ctrl-C must not orphan a half-started driver
        temporary_directory = TemporaryDirectory(prefix="memonaut-downloads-", ignore_cleanup_errors=True)
        self._staging_directory = Path(self._cleanup.enter_context(temporary_directory))
        if config.cdp_url:
            self._browser = await attach_to_browser(playwright, config.cdp_url, self._staging_directory)
        else:
            self._browser = await launch_browser(playwright, config.headed, self._staging_directory)
            self._process = await _find_browser_process(self._browser)
        return self._browser

    async def _create_context(self, browser: Browser, config: BrowserConfig, url_policy: UrlPolicy) -> BrowserContext:
        """Return an isolated context. If `url_policy` restricts the network, its traffic goes through a new proxy."""
        saved_login = read_saved_login(config.storage_state) if config.storage_state else None
        proxy_settings: ProxySettings | None = None
        if url_policy.restricts_network:
            self._proxy = EgressProxy(url_policy)
            proxy_settings = {"server": await self._proxy.start(), "bypass": PROXY_LOOPBACK_RULE}
        width, height = config.viewport
        try:
            return await browser.new_context(
                viewport={"width": width, "height": height},
                storage_state=saved_login,
                proxy=proxy_settings,
                ignore_https_errors=config.accept_invalid_certificates,
            )
        except Error:
            if not (config.storage_state and browser.is_connected()):
                raise
        raise create_invalid_login_error(config.storage_state, "the browser rejects a cookie or an origin in it")

    async def _close_session(self) -> None:
        session = self.session
        self.session = None
        try:
            if session:
                await asyncio.wait_for(session.close(), SESSION_CLOSE_TIMEOUT_SECONDS)
        except Error, TimeoutError:
            await self.stop_browser()
        if self._proxy:
            await self._proxy.stop()
            self._proxy = None

    def _list_browser_processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self._process, *self._process.children(recursive=True)] if self._process else []
        return []


async def _find_browser_process(browser: Browser) -> psutil.Process | None:
    """Return the main process of `browser`, or None if it is no descendant of this process."""
    cdp = await browser.new_browser_cdp_session()
    process_infos = (await cdp.send("SystemInfo.getProcessInfo"))["processInfo"]
    await cdp.detach()
    browser_pid = next(info["id"] for info in process_infos if info["type"] == "browser")
    return next((child for child in psutil.Process().children(recursive=True) if child.pid == browser_pid), None)
