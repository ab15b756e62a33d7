"""The environment's life cycle, settings and failures."""

import asyncio
import socket
import time

import psutil
import pytest
from gymnasium.utils.env_checker import check_env

from memonaut.envs import Action, BrowserEnv, BrowserError, InputError

ERROR_TIMEOUT_SECONDS = 10  # the documented limit for reporting a failed browser


def list_new_processes(earlier_processes, flag=""):
    processes = set(psutil.Process().children(recursive=True)) - earlier_processes
    running = [process for process in processes if process.status() != psutil.STATUS_ZOMBIE]
    return [process for process in running if flag in " ".join(process.cmdline())]


@pytest.fixture
def earlier_processes():
    return set(psutil.Process().children(recursive=True))


def test_gymnasiums_checker_passes(site):
    with BrowserEnv(start_url=site.add_page("<button>Go</button><p style='height:3000px'>Text")) as env:
        check_env(env, skip_render_check=True)


def test_environment_works_inside_a_running_event_loop(site):
    async def run_notebook_cell():
        with BrowserEnv(start_url=site.add_page("<input aria-label=Fruit>")) as env:
            observation, _ = env.reset()
            return env.step(Action("type", element=observation.elements[0].id, value="plum"))[0]

    assert asyncio.run(run_notebook_cell()).elements[0].value == "plum"


def test_closing_leaves_no_process_and_the_env_can_start_again(site, earlier_processes):
    env = BrowserEnv(start_url=site.add_page("Here"))
    for _ in range(2):
        assert env.reset()[0].text == "Here"
        assert list_new_processes(earlier_processes, "--disable-background-networking")
        env.close()
        assert list_new_processes(earlier_processes) == []
    with pytest.raises(BrowserError, match="No page is open"):
        env.observe()


@pytest.mark.parametrize(
    ("fault", "expected_error"),
    [("script", "stuck"), ("--type=renderer", "crashed"), ("--remote-debugging-pipe", "killed")],
)
def test_browser_failure_raises_in_time_and_reset_recovers(create_user, site, earlier_processes, fault, expected_error):
    user = create_user()
    page = site.add_page("<button onclick='for (;;);'>Go</button>")
    user.open(page)
    processes = [] if fault == "script" else list_new_processes(earlier_processes, fault)
    for process in processes:
        process.kill()
    start = time.monotonic()
    with pytest.raises(BrowserError, match=expected_error) as error:
        user.try_action("click", "Go")
    assert time.monotonic() - start < ERROR_TIMEOUT_SECONDS
    assert "reset()" not in str(error.value)  # the CLI prints this message
    assert user.open(page).text == "Go"


def test_page_that_hangs_while_loading_raises_and_reset_recovers(create_user, site):
    user = create_user()
    with pytest.raises(BrowserError, match="stuck"):
        user.open(site.add_page("<script>for (;;);</script>", "/stuck"))
    assert user.open(site.add_page("Fine")).text == "Fine"


def test_a_stuck_frame_is_left_out_and_the_page_still_works(user, site):
    site.add_page("<script>setTimeout(() => { for (;;); })</script>", "/advert")
    observation = user.open(
        site.add_page(
            f"<button onclick=\"innerText='Done'\">Go</button><iframe src={site.other_origin}/advert></iframe>"
        )
    )
    assert "a frame that did not respond" in observation.text
    assert "Done" in user.perform_action("click", "Go").text


def test_refused_connection_is_reported(user, site):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # ours, and not listening
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/"
        with pytest.raises(InputError, match="ERR_CONNECTION_REFUSED"):
            user.open(url)
        user.open(site.add_page(f"<a href={url}>Go</a>"))
        assert "ERR_CONNECTION_REFUSED" in user.try_action("click", "Go").error
        assert user.perform_action("back").text == "Go"


def test_missing_browser_error_names_the_setting(monkeypatch):
    monkeypatch.setenv("MEMONAUT_BROWSER", "no-such-browser")
    with BrowserEnv() as env, pytest.raises(BrowserError, match="MEMONAUT_BROWSER"):
        env.reset()


@pytest.mark.parametrize(
    "settings",
    [
        {"start_url": "example.com"},
        {"upload_dir": "no/such/folder"},
        {"storage_state": "no-such-login.json"},
        {"allowed_domains": "example.com"},
        {"allowed_domains": ["*"]},
        {"secrets": {"key": "no site"}},
    ],
)
def test_bad_settings_are_refused_before_a_browser_starts(settings):
    with pytest.raises(InputError):
        BrowserEnv(**settings)


def test_page_that_replaces_map_raises_a_specific_error(user, site):
    with pytest.raises(BrowserError, match="replaced a JavaScript built-in"):
        user.open(site.add_page("<script>var Map = 2</script>"))


def test_screenshot_interrupted_by_navigation_is_retried_immediately(site, user, monkeypatch):
    user.open(site.add_page("First"))
    tab = user.env._get_open_session()[1].tabs.active
    second = site.add_page("Second", "/second")
    send = tab.cdp.send
    timeouts = []

    async def send_with_interruption(method, *params):
        if method != "Page.captureScreenshot":
            return await send(method, *params)
        monkeypatch.setattr(tab.cdp, "send", send)
        await send("Page.navigate", {"url": second})
        await asyncio.Future()

    async def record_timeout():
        timeouts.append(True)

    monkeypatch.setattr("memonaut.envs.browser.tab.FRAME_TIMEOUT_SECONDS", 20)
    monkeypatch.setattr(tab.page, "bring_to_front", record_timeout)
    monkeypatch.setattr(tab.cdp, "send", send_with_interruption)
    assert user.env.observe().screenshot
    assert not timeouts
