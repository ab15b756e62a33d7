"""Holding each request until a `RequestReviewer` has decided on it, and reporting a refusal as the action's error."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol, cast

from playwright.async_api import WebSocketRoute

from memonaut.envs.actions import Action
from memonaut.envs.browser.action_context import ActionContextReader
from memonaut.envs.browser.condition import ChangeNotifier
from memonaut.envs.browser.dialogs import OpenDialog
from memonaut.envs.browser.pausable_loop import PausableEventLoop
from memonaut.envs.browser.request_body import parse_parameters
from memonaut.envs.browser.snapshot import SnapshotReader
from memonaut.envs.browser.tabs import Tabs
from memonaut.envs.observation import Observation
from memonaut.envs.requests import ActionContext, Channel, FormField, OutgoingRequest, RequestReviewer, Review

CHANNELS: dict[str, Channel] = {  # by the resource type of the DevTools protocol
    "Document": "navigation",
    "XHR": "script",
    "Fetch": "script",
    "Other": "script",
    "Ping": "beacon",
}
# A request during one of these is a late effect of the action before it.
PASSIVE_ACTION_KINDS = ("wait", "scroll", "hover", "find", "answer", "give_up")
RESPONSE_TIMEOUT_SECONDS = 5  # how long an action waits for the response to a write after the page has settled


class GatedSession(Protocol):
    """The part of a browser session that `RequestGate` uses."""

    tabs: Tabs
    dialog: OpenDialog | None

    async def perform_action(self, action: Action) -> str | None:
        """Run `action`, and return its error or None."""
        ...

    async def wait_for_effects(self) -> None:
        """Wait until the active page has stopped changing."""
        ...


class RequestGate:
    """Connects one episode's actions and requests to `reviewer`."""

    def __init__(self, reviewer: RequestReviewer, reader: SnapshotReader) -> None:
        self.is_action_running = False
        self._reviewer = reviewer
        self._context_reader = ActionContextReader(reader)
        self._context = ActionContext("goto")
        self._changes = ChangeNotifier()
        self._prompt_lock = asyncio.Lock()
        self._reviews: list[Review] = []  # since the last action ended
        self._unanswered_reviews: dict[str, Review] = {}  # by request id
        self._sent_request_ids: set[str] = set()
        self._is_passive_action = False
        self._has_navigated = False
        self._is_closed = False

    async def run_action(self, session: GatedSession, action: Action, observation: Observation) -> str | None:
        """Run `action` on the page of `observation`, and return the refusal of a write or else the action's error."""
        self._is_passive_action = action.kind in PASSIVE_ACTION_KINDS
        review = None if self._is_passive_action else await self._review_action(session, action, observation)
        self.is_action_running = True
        self._changes.notify()
        try:
            is_allowed = await self._complete_review(review)
            error = await session.perform_action(action) if is_allowed else None
            await self._wait_for_writes(session)
        finally:
            self.is_action_running = False
        refusals = [review.refusal for review in self._reviews if review.refusal and not review.is_allowed]
        self._reviews = []
        if refusals and not session.dialog:
            await self._context_reader.enable_controls()
        return refusals[0] if refusals else error

    async def review_paused_request(self, event: dict[str, Any], is_main_frame: bool) -> Review | None:
        """Return the completed review for a `Fetch.requestPaused` event, or None if the request is not a write."""
        channel = CHANNELS.get(event["resourceType"])
        if channel is None:
            return None
        if event.get("redirectedRequestId") in self._sent_request_ids:
            self._sent_request_ids.add(event["requestId"])
            return None
        request = event["request"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        body = b"".join(base64.b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
        parameters = parse_parameters(request["url"], headers.get("content-type", ""), body)
        review = await self._review_request(OutgoingRequest(request["method"], request["url"], channel, parameters))
        is_allowed = review is None or review.is_allowed
        if is_allowed and channel == "navigation" and is_main_frame:
            self._has_navigated = True
        if review and review.is_allowed:
            self._sent_request_ids.add(event["requestId"])
            self._unanswered_reviews[event["requestId"]] = review
        return review

    def hold_messages(self, page_side: WebSocketRoute, server_side: WebSocketRoute) -> None:
        """Forward only the allowed messages from `page_side` to `server_side`, in their order."""
        order_lock = asyncio.Lock()

        async def forward_message(message: str | bytes) -> None:
            body = message.encode(errors="replace") if isinstance(message, str) else message
            request = OutgoingRequest("WEBSOCKET", page_side.url, "websocket", parse_parameters("", "", body))
            async with order_lock:
                review = await self._review_request(request)
                if review is None or review.is_allowed:
                    server_side.send(message)

        page_side.on_message(forward_message)

    def record_response(self, request_id: str, status: int | None) -> None:
        """Store the HTTP `status` of an allowed write. None means that the request failed."""
        if review := self._unanswered_reviews.pop(request_id, None):
            review.status = status
        self._changes.notify()

    def close(self) -> None:
        """Refuse the requests that still wait for the user's answer."""
        self._is_closed = True
        self._changes.notify()

    async def _review_action(self, session: GatedSession, action: Action, observation: Observation) -> Review | None:
        if not session.dialog:
            main_frame = session.tabs.active.page.main_frame
            self._context = await self._context_reader.read_context(action, main_frame, observation)
        elif action.kind == "type":
            prompt_field = FormField("", observation.text, "text", value=action.value or "")
            self._context = replace(self._context, dialog=observation.text, fields=(prompt_field,))
        else:
            self._context = replace(self._context, dialog=observation.text)
        self._has_navigated = False
        return self._reviewer.review_action(self._context)

    async def _review_request(self, request: OutgoingRequest) -> Review | None:
        is_during_action = self.is_action_running and not self._is_passive_action
        request = replace(request, is_during_action=is_during_action, is_after_navigation=self._has_navigated)
        review = self._reviewer.review_request(request)
        if review and await self._complete_review(review) and review.refusal:
            self._context_reader.reset_initial_values()
        return review

    async def _complete_review(self, review: Review | None) -> bool:
        """Ask the user if `review` requires it, and return whether it allows the write."""
        if review is None:
            return True
        self._reviews.append(review)
        try:
            if review.ask_user:
                review.is_allowed = await self._ask_user(review)
        finally:
            review.is_complete = True
            self._changes.notify()
        return review.is_allowed

    async def _ask_user(self, review: Review) -> bool:
        assert review.ask_user
        loop = cast(PausableEventLoop, asyncio.get_running_loop())
        async with self._prompt_lock:
            await self._changes.wait_until(lambda: self.is_action_running or self._is_closed)
            with suppress(asyncio.CancelledError):  # Ctrl-C at the prompt refuses the request
                return not self._is_closed and await loop.run_in_waiting_thread(review.ask_user)
        return False

    async def _wait_for_writes(self, session: GatedSession) -> None:
        await self._changes.wait_until(lambda: all(review.is_complete for review in self._reviews))
        await self._changes.wait_until(lambda: not self._unanswered_reviews, RESPONSE_TIMEOUT_SECONDS)
        self._unanswered_reviews.clear()
        if any(review.ask_user and review.is_allowed for review in self._reviews):
            await session.wait_for_effects()
