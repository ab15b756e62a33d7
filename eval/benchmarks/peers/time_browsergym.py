"""BrowserGym, with its delays at zero."""

from typing import Any

from browsergym.core.env import BrowserEnv
from browsergym.core.task import OpenEndedTask
from playwright.sync_api import BrowserType

from .protocol import LOOPBACK_ONLY, TimingJob, Timings, serve_job, time_pages


def time_harness(job: TimingJob) -> Timings:
    """Return this harness's timings on the pages of `job`."""
    launch = BrowserType.launch

    # Its chat window takes no launch options, and would look for Playwright's own download.
    def launch_configured_browser(self: BrowserType, **options: Any) -> Any:
        flags = [*options.pop("args", []), LOOPBACK_ONLY, "--headless=new"]
        options["ignore_default_args"] = [*options.get("ignore_default_args", []), "--headless"]
        return launch(self, executable_path=job["browser"], args=flags, **options)

    BrowserType.launch = launch_configured_browser  # type: ignore[method-assign]
    env = BrowserEnv(OpenEndedTask, {"start_url": "about:blank"}, slow_mo=0, timeout=120_000, pre_observation_delay=0)
    env.reset()
    search_field_ids: list[str] = []

    def load_page(url: str) -> None:
        env.page.goto(url)
        search_field_ids.clear()

    def click_search_field() -> None:
        if not search_field_ids:  # only in the warm-up
            search_field_ids.append(env.page.locator("input[name=q]:visible").first.get_attribute("bid"))
        if error := env.step(f"click({search_field_ids[0]!r})")[0]["last_action_error"]:
            raise RuntimeError(error)

    try:
        return time_pages(job, load_page, env._get_obs, click_search_field)
    finally:
        env.close()


if __name__ == "__main__":
    serve_job(time_harness)
