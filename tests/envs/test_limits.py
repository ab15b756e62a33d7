"""The limits on downloads and on the duration of a step."""

import time
from contextlib import suppress

import pytest

from memonaut.agent import Agent
from memonaut.envs import Action, BrowserEnv, Task
from memonaut.envs.http_server import QuietHandler, serve_handler

DOWNLOAD_SCRIPT = """<script>const save = (url, name) => Object.assign(document.createElement("a"), {href: url, download: name}).click()</script>"""
ENDLESS_DOWNLOAD_CHUNKS = 3000  # 300 MB, over at least 30 s


@pytest.fixture(scope="module")
def limited_env(tmp_path_factory):
    with BrowserEnv(download_dir=tmp_path_factory.mktemp("limited"), max_downloads=3, max_download_mb=1) as env:
        yield env


def test_downloads_past_max_downloads_are_not_saved(limited_env, site):
    body = "<button onclick='for (let n = 0; n < 8; n++) save(`data:,${n}`, `many${n}.txt`)'>Go</button>"
    observation, _ = limited_env.reset(options={"url": site.add_page(DOWNLOAD_SCRIPT + body)})
    errors = [limited_env.step(action)[0].error for action in (Action("click", observation.elements[0].id), Action("wait", value="0.3"))]  # fmt: skip
    assert any("max_downloads = 3" in (error or "") for error in errors)
    assert len(list(limited_env.config.download_dir.glob("many*"))) == 3


def test_download_of_unknown_length_is_cancelled_at_max_download_mb(limited_env, site):
    class Handler(QuietHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Disposition", "attachment; filename=large.bin")
            self.end_headers()
            with suppress(OSError):
                for _ in range(ENDLESS_DOWNLOAD_CHUNKS):
                    self.wfile.write(bytes(100_000))
                    time.sleep(0.01)

    limited_env.reset(options={"url": site.add_page("Start")})
    with serve_handler(Handler) as origin:
        observation, *_ = limited_env.step(Action("goto", value=origin))
    assert "max_download_mb = 1 " in observation.error
    assert not list(limited_env.config.download_dir.glob("large*"))


@pytest.mark.parametrize("action", [("wait", None, "60"), ("click", "Slow", None)])
def test_max_seconds_interrupts_a_browser_step(limited_env, site, create_scripted_policy, action):
    site.add_page("Late", "/slow", delay=25)
    with Agent(create_scripted_policy(action), "none", max_seconds=0.7).session(browser=limited_env) as loop:
        start_time = time.monotonic()
        episode = loop.run(Task("", "Open the slow page", site.add_page("<a href=/slow>Slow</a>")))
    assert time.monotonic() - start_time < 15
    assert (episode.status, episode.steps[-1].error) == ("timeout", "The action did not finish.")
