"""Giving the page scripts the closed shadow roots that the HTML parser created, which only CDP can reach."""

import asyncio
from contextlib import suppress

from playwright.async_api import CDPSession, Error, Frame

from memonaut.envs.browser.tab import Tab

OBJECT_GROUP = {"objectGroup": "memonaut"}
LIST_HOSTS = "window.__memonaut.takePossibleHosts()"
REGISTER_ROOT = "function () { window.__memonaut.registerClosedRoot(this); }"


async def register_closed_roots(tab: Tab, frame: Frame) -> bool:
    """Register the closed shadow roots in view in `frame` with its page script. Return whether there were any."""
    if frame is tab.page.main_frame:
        return await _register_through(tab.cdp)
    with suppress(Error):  # only a frame in its own process has a session
        cdp = await tab.page.context.new_cdp_session(frame)
        try:
            return await _register_through(cdp)
        finally:
            await cdp.detach()
    return False


async def _register_through(cdp: CDPSession) -> bool:
    hosts = await cdp.send("Runtime.evaluate", {"expression": LIST_HOSTS, **OBJECT_GROUP})
    entries = await cdp.send("Runtime.getProperties", {"objectId": hosts["result"]["objectId"], "ownProperties": True})
    host_ids = [entry["value"]["objectId"] for entry in entries["result"] if entry["name"].isdigit()]
    requests = [cdp.send("DOM.describeNode", {"objectId": host_id, "depth": 0}) for host_id in host_ids]
    roots = [root for host in await asyncio.gather(*requests) for root in host["node"].get("shadowRoots", ())]
    closed_roots = [root for root in roots if root["shadowRootType"] == "closed"]
    for root in closed_roots:
        resolved = await cdp.send("DOM.resolveNode", {"backendNodeId": root["backendNodeId"], **OBJECT_GROUP})
        object_id = resolved["object"]["objectId"]
        await cdp.send("Runtime.callFunctionOn", {"objectId": object_id, "functionDeclaration": REGISTER_ROOT})
    await cdp.send("Runtime.releaseObjectGroup", OBJECT_GROUP)
    return bool(closed_roots)
