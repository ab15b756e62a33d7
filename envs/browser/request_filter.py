"""Intercepting the browser's requests, to apply the URL policy, the write check and HTTP authentication.

Requests are paused at the level of the whole browser: Playwright's own routing doesn't see redirects, and a
pop-up makes its first request before any page-level hook could be set.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Page, WebSocketRoute

from memonaut.envs.browser.request_gate import RequestGate
from memonaut.envs.requests import Review
from memonaut.envs.security.url_policy import UrlPolicy
from memonaut.envs.security.urls import Site

POLICY_VIOLATION_CLOSE_CODE = 1008  # of a WebSocket

type ProtocolEvent = dict[str, Any]  # as the DevTools protocol defines it


class RequestFilter:
    """The request filter of one episode.

    Args:
        url_policy: Decides which URLs may be reached.
        list_tab_ids: Returns the target ids of the episode's tabs.
        is_attached: Whether the browser is the user's, and has tabs that must be left alone.
        http_credentials: The username and password for each site.
        gate: Decides on writes. None sends them all.

    Attributes:
        blocked: The errors for the navigations that `url_policy` refused. The session clears it before each action.
    """

    def __init__(
        self,
        url_policy: UrlPolicy,
        list_tab_ids: Callable[[], set[str]],
        is_attached: bool,
        http_credentials: Mapping[Site, tuple[str, str]],
        gate: RequestGate | None = None,
    ) -> None:
        self.navigation_errors: list[str] = []
        self._url_policy = url_policy
        self._list_tab_ids = list_tab_ids
        self._is_attached = is_attached
        self._http_credentials = http_credentials
        self._gate = gate
        self._authenticated_request_ids: set[str] = set()
        self._cdp: CDPSession | None = None

    async def start_interception(self, browser: Browser) -> None:
        """Pause every request of `browser` from now on, if there is any rule to apply."""
        if self._url_policy.restricts_requests or self._http_credentials or self._gate:
            self._cdp = await browser.new_browser_cdp_session()
            self._cdp.on("Fetch.requestPaused", self._on_request_paused)
            self._cdp.on("Fetch.authRequired", self._on_auth_required)
            await self._cdp.send("Fetch.enable", {"handleAuthRequests": bool(self._http_credentials)})

    async def route_websockets(self, scope: BrowserContext | Page) -> None:
        """Route the WebSockets of `scope` through this filter, since request interception doesn't see them."""
        if self._url_policy.restricts_requests or self._gate:
            await scope.route_web_socket("**/*", self._on_websocket)

    async def stop_interception(self) -> None:
        """End the interception."""
        if self._cdp:
            await self._cdp.detach()

    async def _send_command(self, method: str, **parameters: Any) -> dict[str, Any]:
        """Return the result of a protocol command, or an empty one if its request or target no longer exists."""
        assert self._cdp
        with suppress(Error):
            return await self._cdp.send(method, parameters)
        return {}

    async def _find_refusal(self, url: str) -> str | None:
        return await asyncio.to_thread(self._url_policy.find_refusal, url)  # it may resolve a host name

    async def _on_websocket(self, route: WebSocketRoute) -> None:
        if await self._find_refusal(route.url):
            await route.close(code=POLICY_VIOLATION_CLOSE_CODE)
            return
        server_route = route.connect_to_server()
        if self._gate:
            self._gate.hold_messages(route, server_route)

    async def _on_request_paused(self, event: ProtocolEvent) -> None:
        request_id = event["requestId"]
        if self._gate and ("responseStatusCode" in event or "responseErrorReason" in event):
            self._gate.record_response(request_id, event.get("responseStatusCode"))
            await self._send_command("Fetch.continueRequest", requestId=request_id)
            return
        refusal = await self._find_refusal(event["request"]["url"])
        if refusal and not await self._is_in_user_tab(event.get("frameId", "")):
            await self._fail_request(event, refusal)
            return
        review = await self._review_write(event)
        if review is None:
            await self._send_command("Fetch.continueRequest", requestId=request_id)
        elif review.is_allowed:
            await self._send_command("Fetch.continueRequest", requestId=request_id, interceptResponse=True)
        else:
            await self._fail_request(event, None)

    async def _fail_request(self, event: ProtocolEvent, refusal: str | None) -> None:
        """Fail a paused request. For a tab's navigation, `refusal` becomes the action's error."""
        frame_id = event.get("frameId", "")
        is_own_tab = frame_id in self._list_tab_ids()
        is_popup = not is_own_tab and (await self._get_target_info(frame_id)).get("type") == "page"
        if refusal and event["resourceType"] == "Document" and (is_own_tab or is_popup):
            self.navigation_errors.append(f"Blocked: {refusal}.")
        # An aborted navigation leaves a tab on its page. A pop-up has none, so it gets an error page.
        error_reason = "BlockedByClient" if is_popup else "Aborted"
        await self._send_command("Fetch.failRequest", requestId=event["requestId"], errorReason=error_reason)

    async def _review_write(self, event: ProtocolEvent) -> Review | None:
        """Return the gate's review of a paused request, or None if it is no write of this episode."""
        if self._gate is None:
            return None
        frame_id = event.get("frameId", "")
        is_main_frame = frame_id in self._list_tab_ids()
        if self._is_attached and not is_main_frame:
            is_untraceable = not await self._get_target_info(frame_id)  # a same-site frame, which may be in any tab
            if await self._is_in_user_tab(frame_id) or (is_untraceable and not self._gate.is_action_running):
                return None
        return await self._gate.review_paused_request(event, is_main_frame)

    async def _on_auth_required(self, event: ProtocolEvent) -> None:
        """Answer a server's first challenge with its site's credentials. A second one means that they are wrong."""
        request_id = event["requestId"]
        challenge = event["authChallenge"]
        matches = [pair for site, pair in self._http_credentials.items() if site.contains_url(challenge["origin"])]
        response = {"response": "CancelAuth"}
        if challenge.get("source") == "Proxy" or await self._is_in_user_tab(event.get("frameId", "")):
            response = {"response": "Default"}
        elif matches and request_id not in self._authenticated_request_ids:
            self._authenticated_request_ids.add(request_id)
            username, password = matches[0]
            response = {"response": "ProvideCredentials", "username": username, "password": password}
        await self._send_command("Fetch.continueWithAuth", requestId=request_id, authChallengeResponse=response)

    async def _get_target_info(self, frame_id: str) -> dict[str, Any]:
        """Return the frame's target, or an empty one for a frame that shares its parent's process."""
        result = await self._send_command("Target.getTargetInfo", targetId=frame_id or "none")
        return result.get("targetInfo", {})

    async def _is_in_user_tab(self, frame_id: str) -> bool:
        """Return whether the frame is provably in a tab of an attached browser that this episode did not open."""
        while self._is_attached and frame_id not in self._list_tab_ids():
            target = await self._get_target_info(frame_id)
            frame_id = target.get("parentFrameId") or target.get("openerId", "")
            if not frame_id:
                return target.get("type") == "page"
        return False
