"""browser-use, with every wait at zero and its highlighting and extensions off."""

import asyncio
import tempfile
from typing import Any

from browser_use import BrowserProfile, BrowserSession
from browser_use.browser.events import ClickElementEvent

from .protocol import LOOPBACK_ONLY, TimingJob, Timings, serve_job, time_pages


def time_harness(job: TimingJob) -> Timings:
    """Return this harness's timings on the pages of `job`."""
    with asyncio.Runner() as runner, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile_directory:
        profile = BrowserProfile(
            executable_path=job["browser"],
            headless=True,
            chromium_sandbox=job["sandbox"],
            args=[LOOPBACK_ONLY],
            user_data_dir=profile_directory,
            viewport={"width": 1280, "height": 720},
            minimum_wait_page_load_time=0,
            wait_for_network_idle_page_load_time=0,
            wait_between_actions=0,
            highlight_elements=False,
            enable_default_extensions=False,
        )
        session = BrowserSession(browser_profile=profile)
        search_fields: list[Any] = []

        async def observe_page() -> None:
            state = await session.get_browser_state_summary(include_screenshot=True)
            search_fields[:] = [
                node for node in state.dom_state.selector_map.values() if node.attributes.get("name") == "q"
            ]

        async def click_search_field() -> None:
            click = session.event_bus.dispatch(ClickElementEvent(node=search_fields[0]))
            await click
            await click.event_result(raise_if_any=True, raise_if_none=False)
            await observe_page()

        runner.run(session.start())
        try:
            return time_pages(
                job,
                lambda url: runner.run(session.navigate_to(url)),
                lambda: runner.run(observe_page()),
                lambda: runner.run(click_search_field()),
            )
        finally:
            runner.run(session.kill())


if __name__ == "__main__":
    serve_job(time_harness)
