"""Capturing what a user does in the browser's window, as steps with the same actions as a policy's."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from playwright.async_api import Error, Page

from memonaut.core.errors import BrowserError
from memonaut.envs.actions import Action
from memonaut.envs.browser.input_steps import CapturedStep, InputEvent, StepBuilder
from memonaut.envs.browser.nodes import get_document_url
from memonaut.envs.browser.session import Session
from memonaut.envs.browser.tab import Tab
from memonaut.envs.observation import Observation

BINDING_NAME = "__memonautReportInput"  # scripts/capture.js calls it
IDLE_SECONDS = 0.15  # without input, after which the page is observed again
ADDRESS_BAR_TRANSITIONS = ("typed", "address_bar", "auto_bookmark", "generated", "keyword")  # as CDP names them


class _PageInput(NamedTuple):
    page: Page
    event: InputEvent
    document_url: str


class _DialogAnswer(NamedTuple):
    page: Page
    is_accepted: bool
    text: str


class InputCapture:
    """Turns the user's input in `session` into steps. `on_observation` is called with each new observation."""

    def __init__(self, session: Session, on_observation: Callable[[Observation], None] | None) -> None:
        self._session = session
        self._on_observation = on_observation
        self._builder = StepBuilder(session.reader, session.secret_store)
        self._inputs: asyncio.Queue[_PageInput | _DialogAnswer] = asyncio.Queue()
        self._history_entries: dict[Tab, tuple[int, int]] = {}  # the index and id of each tab's current entry
        self._input_count = 0
        self._has_ended = False

    async def start_capture(self) -> None:
        """Make the pages report input, and take the first observation."""
        self._binding = await self._session.context.expose_binding(BINDING_NAME, self._on_input)
        await self._observe_when_idle()

    async def stop_capture(self) -> None:
        """Remove the binding, so that a later capture can start in the same session."""
        with suppress(Error):  # the window may have closed
            await self._binding.close()

    async def wait_for_steps(self, finished: threading.Event) -> list[tuple[CapturedStep, Observation]]:
        """Return the next completed steps, each with the page after it. Empty once `finished` or the window closed."""
        builder = self._builder
        while not (builder.completed_steps or self._has_ended):
            is_finished = finished.is_set()
            next_input = asyncio.create_task(self._inputs.get())
            observing = asyncio.create_task(self._observe_when_idle())
            try:
                await asyncio.wait([next_input, observing], return_when=asyncio.FIRST_COMPLETED)
            finally:  # an observation that overlaps an input may already show its effect
                next_input.cancel()
                observing.cancel()
            if next_input.done():
                self._handle_input(next_input.result())
            elif not observing.result() or is_finished:
                builder.complete_step(builder.observation)
                self._has_ended = True
        steps = builder.completed_steps
        builder.completed_steps = []
        return steps

    def _on_input(self, source: dict[str, Any], payload: object) -> None:
        self._input_count += 1
        with suppress(ValueError):
            event = InputEvent.model_validate_json(str(payload))
            self._inputs.put_nowait(_PageInput(source["page"], event, get_document_url(source["frame"])))

    def _is_window_closed(self) -> bool:
        return all(tab.page.is_closed() for tab in self._session.tabs.all)

    async def _observe_when_idle(self) -> bool:
        """Observe the page after `IDLE_SECONDS`. Return False if the window has been closed."""
        await asyncio.sleep(IDLE_SECONDS)
        if self._is_window_closed():
            return False
        session = self._session
        earlier_tabs = list(session.tabs.all)
        input_count = self._input_count
        try:
            if self._builder.is_stale:
                await session.wait_for_effects()
            observation = await session.observe()
            if all(tab.page.is_closed() for tab in earlier_tabs):
                return False
            navigation = None if session.dialog else await self._detect_navigation(session.tabs.active)
        except BrowserError, Error:
            is_open = session.is_connected and not self._is_window_closed()
            if is_open and session.tabs.active.has_crashed:
                raise
            return is_open
        if self._input_count == input_count:
            self._builder.update_page(observation, navigation)
            if self._on_observation:
                self._on_observation(observation)
        return True

    async def _detect_navigation(self, tab: Tab) -> Action | None:
        """Return the action for a use of the browser's buttons or address bar, which no page reports."""
        if tab not in self._history_entries:
            tab.cdp.on(
                "Page.javascriptDialogClosed",
                lambda event: self._inputs.put_nowait(_DialogAnswer(tab.page, event["result"], event["userInput"])),
            )
        history = await tab.cdp.send("Page.getNavigationHistory")
        index = history["currentIndex"]
        entry = history["entries"][index]
        previous_index, previous_id = self._history_entries.get(tab, (index, entry["id"]))
        self._history_entries[tab] = (index, entry["id"])
        if previous_id == entry["id"] or self._builder.is_stale:
            return None
        if index == previous_index - 1:
            return Action("back")
        if index < previous_index or entry["id"] < previous_id or entry["transitionType"] in ADDRESS_BAR_TRANSITIONS:
            return Action("goto", value=entry["url"])
        return None

    def _handle_input(self, user_input: _PageInput | _DialogAnswer) -> None:
        tabs = self._session.tabs
        tab = next((tab for tab in tabs.all if tab.page is user_input.page), None)
        if tab is None:
            return
        if tab is not tabs.active:
            tabs.activate_tab(tab)
            switch = Action("switch_tab", value=str(tabs.all.index(tab)))
            self._builder.update_page(Observation(tab.page.url, tab.title), switch)
        if isinstance(user_input, _DialogAnswer):
            self._handle_dialog_answer(user_input)
        else:
            self._builder.add_event(user_input.event, user_input.document_url)
        self._builder.is_stale = True

    def _handle_dialog_answer(self, answer: _DialogAnswer) -> None:
        dialog = self._session.dialog
        if dialog is None:
            return
        self._session.dialog = None
        builder = self._builder
        builder.observation = dialog.to_observation(builder.observation.url, builder.observation.title)
        elements = builder.observation.elements
        if answer.is_accepted and elements[0].is_field:
            builder.add_action(Action("type", elements[0].id, answer.text))
        buttons = [element for element in elements if element.role == "button"]
        builder.add_action(Action("click", buttons[0 if answer.is_accepted else -1].id))
