"""One tab: its navigations and requests, whether it responds, and when it has settled."""

import asyncio
import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from playwright.async_api import CDPSession, Error, Frame, Page, Request, Response

from memonaut.core.errors import ActionError, BrowserError
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.browser.condition import ChangeNotifier
from memonaut.envs.security.secret_entry import HTTP_AUTH_SECRET
from memonaut.envs.security.urls import get_site

type TabEvent = Literal["navigation", "download", "tab"]

SETTLE_TIMEOUT_SECONDS = 5.0
NAVIGATION_TIMEOUT_SECONDS = 30.0
UNRESPONSIVE_TIMEOUT_SECONDS = 7.0
FRAME_TIMEOUT_SECONDS = 2.0  # an embedded frame that takes longer is skipped
PING_INTERVAL_SECONDS = 0.5
EVENT_TIMEOUT_SECONDS: dict[TabEvent, float] = {"navigation": 1.0, "download": 2.0, "tab": 5.0}
SCREENSHOT_PARAMETERS = {"format": "jpeg", "quality": 80, "optimizeForSpeed": True}
HTTP_AUTH_SCHEME = re.compile("basic|digest|ntlm|negotiate", re.IGNORECASE)


def _describe_http_auth(url: str) -> str:
    site = get_site(url)
    return f"{site} requires HTTP authentication. Give a valid USER:PASSWORD as the secret {HTTP_AUTH_SECRET}@{site}."


def _get_time() -> float:
    return asyncio.get_running_loop().time()


class Tab:
    """A Playwright `page` with its CDP session. It notifies `changes` of each event."""

    def __init__(self, page: Page, cdp: CDPSession, target_id: str, changes: ChangeNotifier) -> None:
        self.page = page
        self.cdp = cdp
        self.target_id = target_id
        self.title = ""
        self.has_crashed = False
        self.navigation_error: str | None = None
        self._changes = changes
        self._expected_events: set[TabEvent] = set()
        self._received_events: set[TabEvent] = set()
        self._requests: set[Request] = set()  # documents, scripts and styles that the action is waiting for
        self._navigation: Request | None = None  # until its response arrives
        self._navigation_timer: asyncio.Task[None] | None = None
        self._posted_urls: set[str] = set()  # of documents that were last loaded by POST
        self._activity_count = 0
        self._document_count = 0
        self._pending_tab_count = 0  # one click can open several
        self._is_parsing = False  # from a new document until its DOMContentLoaded
        self._is_blank = False  # the page was still loading its first content when the last wait ended
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", self._on_request_finished)
        page.on("requestfailed", self._on_request_failed)
        page.on("framenavigated", lambda _: self.record_event("navigation"))
        page.on("crash", self._on_crash)
        page.on("close", self._on_close)
        cdp.on("Page.frameRequestedNavigation", self._on_navigation_requested)
        cdp.on("Page.frameNavigated", self._on_new_document)
        cdp.on("Page.domContentEventFired", self._on_document_parsed)
        cdp.on("Page.windowOpen", self._on_window_open)

    @classmethod
    async def from_page(cls, page: Page, changes: ChangeNotifier) -> Tab:
        """Return the tab for `page`, with a new CDP session."""
        cdp = await page.context.new_cdp_session(page)
        target = await cdp.send("Target.getTargetInfo")
        tab = cls(page, cdp, target["targetInfo"]["targetId"], changes)
        await cdp.send("Page.enable")
        return tab

    def _on_navigation_requested(self, event: dict[str, Any]) -> None:
        if event["disposition"] == "currentTab" and event["url"].startswith(("http", "file")):
            self.expect_event("navigation")
            self._received_events.discard("navigation")

    def _on_window_open(self, _: dict[str, Any]) -> None:
        self._pending_tab_count += 1
        self.expect_event("tab")
        self._received_events.discard("tab")

    def _on_new_document(self, event: dict[str, Any]) -> None:
        if "parentId" not in event["frame"]:
            self._document_count += 1
            self._is_parsing = True
        self._changes.notify()

    def _on_document_parsed(self, _: dict[str, Any]) -> None:
        self._is_parsing = False

    def _on_request(self, request: Request) -> None:
        if request.resource_type in ("document", "script", "stylesheet"):
            self._requests.add(request)
            self._activity_count += 1
        if not request.is_navigation_request():
            return
        if request.frame is self.page.main_frame:
            self._navigation = request
            self._navigation_timer = asyncio.create_task(self._stop_on_timeout(request))
            if request.method == "POST":
                self._posted_urls.add(request.url)
            else:
                self._posted_urls.discard(request.url)
        self.record_event("navigation")

    def _on_response(self, response: Response) -> None:
        if response.request is not self._navigation or 300 <= response.status < 400:
            return
        self._navigation = None
        if response.status == 401 and HTTP_AUTH_SCHEME.match(response.headers.get("www-authenticate", "")):
            self.navigation_error = _describe_http_auth(response.url)
        self._changes.notify()

    def _on_request_finished(self, request: Request) -> None:
        self._requests.discard(request)
        if request is self._navigation:
            self._navigation = None
        self._changes.notify()

    def _on_request_failed(self, request: Request) -> None:
        if request is self._navigation and request.failure == "net::ERR_INVALID_AUTH_CREDENTIALS":
            self.navigation_error = _describe_http_auth(request.url)
        elif request is self._navigation and request.failure != "net::ERR_ABORTED":  # downloads abort too
            self.navigation_error = f"Could not open {request.url} ({request.failure})."
        self._on_request_finished(request)

    def _on_crash(self, _: Page) -> None:
        self.has_crashed = True
        self._changes.notify()

    def _on_close(self, _: Page) -> None:
        self._navigation = None
        self._requests.clear()
        self._changes.notify()

    def expect_event(self, event: TabEvent) -> None:
        """Make `wait_until_settled` wait for `event`."""
        self._expected_events.add(event)

    def record_event(self, event: TabEvent) -> None:
        """Record that `event` has happened. Of several expected tabs, only the last counts."""
        if event == "navigation":
            self._activity_count += 1
        if event == "tab":
            self._pending_tab_count = max(0, self._pending_tab_count - 1)
        if event != "tab" or not self._pending_tab_count:
            self._received_events.add(event)
        self._changes.notify()

    def begin_action(self) -> None:
        """Attribute the requests and events from now on to a new action."""
        self._expected_events.clear()
        self._received_events.clear()
        self._requests.clear()
        self._pending_tab_count = 0
        self._is_parsing = False
        self.navigation_error = None

    async def traverse_history(self, offset: int) -> None:
        """Go back for an `offset` of -1, or forward for 1. Raises `ActionError` if there is no such page."""
        history = await self.cdp.send("Page.getNavigationHistory")
        entries = history["entries"]
        index = history["currentIndex"] + offset
        if not 0 <= index < len(entries) or (index == 0 and entries[0]["url"] == "about:blank"):
            raise ActionError(f"There is no {'earlier' if offset < 0 else 'later'} page in this tab.")
        navigate = self.page.go_back if offset < 0 else self.page.go_forward
        await navigate(wait_until="commit", timeout=0)

    async def reload_page(self) -> None:
        """Reload the page. Raises `ActionError` if that would submit a form again."""
        if self.page.url.partition("#")[0] in self._posted_urls:
            raise ActionError("Reloading this page would submit its form again. Use goto or a link instead.")
        await self.page.reload(wait_until="commit", timeout=0)

    async def _stop_on_timeout(self, request: Request) -> None:
        if await self._changes.wait_until(lambda: self._navigation is not request, NAVIGATION_TIMEOUT_SECONDS):
            return
        self.navigation_error = f"{request.url} did not answer within {NAVIGATION_TIMEOUT_SECONDS:.0f} s."
        with suppress(Error):
            await self.cdp.send("Page.stopLoading")
        self._on_request_finished(request)

    async def wait_for_navigation(self) -> None:
        """Wait for the response to a running navigation. Until it arrives, the tab takes no commands."""
        await self._changes.wait_until(lambda: not self._navigation)

    async def wait_until_settled(self, frames: Iterable[Frame] = ()) -> None:
        """Wait for the work that the action started, in the page and in the embedded `frames`.

        The timeout is longer while a new page is blank or still needs a script of its own site.
        """
        deadline = _get_time() + NAVIGATION_TIMEOUT_SECONDS
        while not await self._wait_for_idle(frames) and self._is_loading_content() and _get_time() < deadline:
            pass

    def _is_loading_content(self) -> bool:
        script_sites = {get_site(request.url) for request in self._requests if request.resource_type == "script"}
        return self._is_blank or (self._is_parsing and get_site(self.page.url) in script_sites)

    async def _wait_for_idle(self, frames: Iterable[Frame]) -> bool:
        """Return whether the page and `frames` became idle within `SETTLE_TIMEOUT_SECONDS`, not counting servers."""
        deadline = _get_time() + SETTLE_TIMEOUT_SECONDS
        while not self.page.is_closed():
            start_time = _get_time()
            await self.wait_for_navigation()
            deadline += _get_time() - start_time
            remaining_seconds = deadline - _get_time()
            if remaining_seconds <= 0:
                return False
            activity_count = self._activity_count
            waits = [self._wait_for_frame(frame, remaining_seconds) for frame in {self.page.main_frame, *frames}]
            are_documents_unchanged = all(await asyncio.gather(*waits))
            await self._wait_for_expected_events()
            if are_documents_unchanged and not self._requests and activity_count == self._activity_count:
                return not self._is_blank
            await self._changes.wait_until(lambda: not self._requests or self._navigation, deadline - _get_time())
        return True

    async def _wait_for_expected_events(self) -> None:
        if missing_events := self._expected_events - self._received_events:
            timeout_seconds = max(EVENT_TIMEOUT_SECONDS[event] for event in missing_events)
            await self._changes.wait_until(lambda: self._expected_events <= self._received_events, timeout_seconds)
        self._expected_events.clear()

    async def _wait_for_frame(self, frame: Frame, timeout_seconds: float) -> bool:
        """Wait for the scripts of `frame`. Return False if its document was replaced meanwhile."""
        is_main = frame is self.page.main_frame
        if not is_main:
            timeout_seconds = min(timeout_seconds, FRAME_TIMEOUT_SECONDS)
        try:
            async with asyncio.timeout(NAVIGATION_TIMEOUT_SECONDS if is_main else timeout_seconds + 0.5):
                result = await call_page_function(frame, "waitUntilSettled", timeout_seconds * 1000)
        except TimeoutError:
            return True
        except Error:
            return frame.is_detached()
        if result["isDownloading"]:
            self.expect_event("download")
        if is_main:
            self._is_blank = result["isBlank"] and (bool(self._requests) or not result["isSettled"])
        return True

    async def monitor_responsiveness(self) -> None:
        """Ping the page until cancelled. Raises `BrowserError` once it stops responding."""
        while True:
            await asyncio.sleep(PING_INTERVAL_SECONDS)
            await self.wait_for_navigation()
            try:
                async with asyncio.timeout(UNRESPONSIVE_TIMEOUT_SECONDS):
                    with suppress(Error):
                        await self.cdp.send("Runtime.evaluate", {"expression": "0"})
            except TimeoutError:
                if not self._navigation:
                    raise BrowserError(
                        f"The page has not responded for {UNRESPONSIVE_TIMEOUT_SECONDS:.0f} s: a script on it is stuck."
                    ) from None

    async def capture_screenshot(self) -> bytes:
        """Return the viewport as JPEG. A capture that a navigation interrupts never returns, so it is repeated."""
        captures: list[asyncio.Future[Any]] = []

        def should_stop_waiting() -> bool:
            return document_count != self._document_count or any(capture.done() for capture in captures)

        try:
            while not any(capture.done() for capture in captures):
                captures.append(asyncio.ensure_future(self.cdp.send("Page.captureScreenshot", SCREENSHOT_PARAMETERS)))
                captures[-1].add_done_callback(lambda _: self._changes.notify())
                document_count = self._document_count
                if not await self._changes.wait_until(should_stop_waiting, FRAME_TIMEOUT_SECONDS * len(captures)):
                    await self.page.bring_to_front()  # a window doesn't draw a tab that is behind another
            return base64.b64decode(next(capture for capture in captures if capture.done()).result()["data"])
        finally:
            for capture in captures:
                capture.cancel()
