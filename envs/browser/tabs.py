"""The tabs that one episode has opened, and the actions that move between pages."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from playwright.async_api import BrowserContext, Error, Page

from memonaut.core.errors import ActionError, InputError
from memonaut.envs.actions import Action
from memonaut.envs.browser.condition import ChangeNotifier
from memonaut.envs.browser.tab import Tab
from memonaut.envs.observation import TabInfo
from memonaut.envs.security.urls import parse_url

MAX_TABS = 20
NAVIGATION_KINDS = ("goto", "back", "forward", "new_tab", "switch_tab", "close_tab")


class Tabs:
    """The episode's tabs in `context`. `prepare_page` is called for each new page before it is used."""

    def __init__(
        self, context: BrowserContext, changes: ChangeNotifier, prepare_page: Callable[[Page], Awaitable[None]]
    ) -> None:
        self.all: list[Tab] = []
        self._activation_order: list[Tab] = []  # the active tab is last
        self._context = context
        self._changes = changes
        self._prepare_page = prepare_page

    @property
    def active(self) -> Tab:
        """The tab that actions go to."""
        return self._activation_order[-1]

    def describe_tabs(self) -> tuple[TabInfo, ...]:
        """Return the title and URL of each tab, in the order in which they were opened."""
        return tuple(TabInfo(tab.title, tab.page.url, tab is self.active) for tab in self.all)

    def activate_tab(self, tab: Tab) -> None:
        """Make `tab` the active one."""
        self._activation_order = [*(other for other in self._activation_order if other is not tab), tab]

    async def open_tab(self) -> None:
        """Open a blank tab, and make it the active one."""
        self.activate_tab(await self._register_page(await self._context.new_page()))

    async def _register_page(self, page: Page) -> Tab:
        await self._prepare_page(page)
        tab = await Tab.from_page(page, self._changes)
        page.on("popup", lambda popup: self._on_popup(tab, popup))
        self.all.append(tab)
        return tab

    async def _on_popup(self, opener: Tab, page: Page) -> None:
        with suppress(Error):  # pop-ups that only start a download close themselves
            if page.url.startswith("chrome-error:") or len(self.all) >= MAX_TABS:
                opener.navigation_error = "The new tab could not be opened."
                await page.close()
            else:
                await self._register_page(page)
        opener.record_event("tab")

    async def update_active_tab(self) -> None:
        """Activate a tab that has opened, or the previous one if the active tab has closed.

        This is called only before an observation, so that an action always goes to the tab that the policy observed.
        """
        if all(tab.page.is_closed() for tab in self.all):
            await self.open_tab()
        self.all = [tab for tab in self.all if not tab.page.is_closed()]
        self._activation_order = [tab for tab in dict.fromkeys(self._activation_order + self.all) if tab in self.all]

    async def load_url(self, url: str) -> None:
        """Navigate the active tab to `url`. Raises `ActionError` for a network error."""
        try:
            await self.active.page.goto(url, wait_until="commit", timeout=0)  # the tab has its own timeout
        except Error as error:
            if "Download is starting" in error.message:
                self.active.expect_event("download")
                return
            reason = next((word for word in error.message.split() if word.startswith("net::")), None)
            if reason is None:
                raise
            raise ActionError(f"Could not open {url} ({reason}).") from error

    async def perform_action(self, action: Action) -> None:
        """Perform `action`, whose kind is one of `NAVIGATION_KINDS`. Raises `ActionError` if it fails."""
        match action.kind:
            case "goto":
                await self.load_url(_parse_destination(action))
            case "back" | "forward":
                await self.active.traverse_history(-1 if action.kind == "back" else 1)
            case "new_tab":
                await self._open_url_in_tab(_parse_destination(action) if action.value else None)
            case "switch_tab":
                await self._switch_tab(self._get_tab(action.get_required_value()))
            case "close_tab":
                await self._close_tab(self._get_tab(action.value) if action.value else self.active)

    async def _open_url_in_tab(self, url: str | None) -> None:
        if len(self.all) >= MAX_TABS:
            raise ActionError(f"{MAX_TABS} tabs are open. Close one first.")
        await self.open_tab()
        if url:
            await self.load_url(url)

    def _get_tab(self, index: str) -> Tab:
        if not (index.isdecimal() and int(index) < len(self.all)):
            raise ActionError(f"There is no tab {index!r}. Tabs are numbered from 0 to {len(self.all) - 1}.")
        return self.all[int(index)]

    async def _switch_tab(self, tab: Tab) -> None:
        self.activate_tab(tab)
        tab.begin_action()
        await tab.page.bring_to_front()

    async def _close_tab(self, tab: Tab) -> None:
        if len(self.all) == 1:
            raise ActionError("The last tab can't be closed.")
        await tab.page.close()


def _parse_destination(action: Action) -> str:
    try:
        return parse_url(action.get_required_value())
    except InputError as error:
        raise ActionError(str(error)) from None
