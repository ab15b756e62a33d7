"""browser-use 1.0's page state and click, of its `ultrafast` mode, with no wait for quiet.

They use its CDP client directly, so the times exclude its REPL worker and daemon.
"""

import asyncio
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from browser_use.ax import AxHelpers
from cdp_use import CDPClient
from playwright.sync_api import sync_playwright

from .protocol import LOOPBACK_ONLY, TimingJob, Timings, serve_job, time_pages


def _connect_helpers(address: str) -> Any:
    loop = asyncio.new_event_loop()
    client = CDPClient(address)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    asyncio.run_coroutine_threadsafe(client.start(), loop).result()

    def send_command(method: str, session_id: str | None = None, **params: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(client.send_raw(method, params), loop).result()

    no_daemon: Any = SimpleNamespace(helpers=SimpleNamespace(_send=lambda _: {"events": []}))
    sys.modules["browser_harness"] = no_daemon
    helpers = AxHelpers(send_command, log=lambda _: None)
    helpers.wait_for_effects = partial(helpers.wait_for_effects, quiet_ms=0)
    return helpers


def time_harness(job: TimingJob) -> Timings:
    """Return this harness's timings on the pages of `job`."""
    with sync_playwright() as playwright, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        context = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=job["browser"],
            chromium_sandbox=job["sandbox"],
            args=[LOOPBACK_ONLY, "--remote-debugging-port=0"],
        )
        page = context.pages[0]
        port = Path(profile, "DevToolsActivePort").read_text().split()[0]
        target = context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"]["targetId"]
        helpers = _connect_helpers(f"ws://127.0.0.1:{port}/devtools/page/{target}")

        def observe_page() -> None:
            helpers.state()
            helpers.cdp("Page.captureScreenshot", format="jpeg", quality=70)

        def click_search_field() -> None:
            helpers.click(next(node for node, (_, name) in helpers.last.items() if name == "Quick search"))
            observe_page()

        return time_pages(job, page.goto, observe_page, click_search_field)


if __name__ == "__main__":
    serve_job(time_harness)
