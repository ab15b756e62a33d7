"""The safeguards in a real browser: which URLs and files it reaches, secrets, and isolation between episodes."""

import io
import json
import stat
import subprocess
import time
from urllib.parse import quote_plus
from urllib.request import Request, urlopen

import pytest
from PIL import Image

from memonaut.envs import InputError, Secret, install
from memonaut.envs.browser.chromium import QUIET_FLAGS, is_root
from memonaut.envs.security import url_policy

TOKEN = "Tr0ub4dor&3 horse"
MAX_MASKED_LUMINANCE = 40  # of 255
WAIT_TIMEOUT_SECONDS = 30
CLIPBOARD_PAGE = """<input aria-label=Source value=copied-4471><input aria-label=Target>
<button onclick="navigator.clipboard.writeText('button-9902')">Copy</button>"""


def is_masked(observation, corners):
    region = Image.open(io.BytesIO(observation.screenshot)).convert("L").crop(corners)
    return region.getextrema()[1] < MAX_MASKED_LUMINANCE


def wait_until(condition):
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def create_escaping_page(site):
    """Return a page that reaches `localhost`, which is the same test server under another name, in every way."""
    target = f"{site.other_origin}/away"
    site.add_page("Away", "/away")
    site.add_page("", "/redirect", status=302, Location=target)
    site.add_page(f"fetch('{target}')", "/worker.js", Content_Type="text/javascript")
    return site.add_page(f"""
        <a href={target}>Link</a> <a href=/redirect>Redirect</a> <a href={target} target=_blank rel=noopener>Tab</a>
        <button onclick="window.open('/redirect')">Popup</button> <form action={target}><button>Form</button></form>
        <iframe src={target}></iframe><iframe src=/redirect></iframe><img src={target}>
        <script>fetch('{target}'); new Worker('/worker.js'); new WebSocket('{target.replace("http", "ws")}')</script>""")


def assert_other_site_is_refused(user, site, reason):
    start_url = user.open(create_escaping_page(site)).url
    for name in ("Link", "Redirect", "Tab", "Popup", "Form"):
        observation = user.try_action("click", name)
        assert reason in observation.error, name
        assert [tab.url for tab in observation.tabs] == [start_url], name
    assert reason in user.try_action("goto", value=f"{site.other_origin}/away").error
    assert {host for host, _ in site.requests} == {"127.0.0.1"}


def test_policy_can_open_only_web_urls(user, site):
    start_url = user.open(site.add_page("Home")).url
    for url in ("file:///", "chrome://version", "javascript:alert(1)", " JavaScript:1", "data:text/html,x", "view-source:x"):  # fmt: skip
        for kind in ("goto", "new_tab"):
            observation = user.try_action(kind, value=url)
            assert "http://" in observation.error, url
            assert [tab.url for tab in observation.tabs] == [start_url], url


def test_local_start_page_can_open_only_its_own_directory(user, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "site/next.html").write_text("Next page")
    (tmp_path / "site/index.html").write_text("<a href=../private.txt>Up</a> <a href=next.html>On</a>")
    user.open((tmp_path / "site/index.html").as_uri())
    assert "Blocked" in user.try_action("click", "Up").error
    assert user.perform_action("click", "On").text == "Next page"


def test_allow_list_applies_to_redirects_frames_and_popups(create_user, site):
    user = create_user(allowed_domains=["127.0.0.1"])
    assert_other_site_is_refused(user, site, "not among the allowed domains")
    with pytest.raises(InputError, match="not among the allowed domains"):
        user.open(site.other_origin)


def test_run_from_a_public_site_cannot_reach_loopback(user, site, monkeypatch):
    monkeypatch.setattr(url_policy, "is_public_address", "127.0.0.1".__eq__)  # `localhost` also has ::1
    assert_other_site_is_refused(user, site, "private address")


def test_upload_is_refused_outside_upload_dir(create_user, site, tmp_path):
    upload_directory = tmp_path / "uploads"
    upload_directory.mkdir()
    private_path = tmp_path / "private.txt"
    private_path.write_text("private")
    (upload_directory / "link.txt").symlink_to(private_path)
    user = create_user(upload_dir=upload_directory)
    user.open(site.add_page("<input type=file aria-label=File>"))
    for name in ("../private.txt", str(private_path), "link.txt", "missing.txt", "", "x" * 5000):
        assert "not a file in" in user.try_action("upload", "File", name).error
        assert user.element("File").value == ""


def test_upload_is_refused_without_upload_dir(create_user, site):
    user = create_user()
    user.open(site.add_page("<input type=file aria-label=File>"))
    assert "Uploads are off" in user.try_action("upload", "File", "notes.txt").error


def test_secret_is_submitted_and_its_echoes_are_redacted_and_masked(create_user, site):
    site.add_page(
        """<script>const t = new URLSearchParams(location.search).get('t'); document.title = t;
        const at = (top, html) => document.write(`<div style='position:absolute;left:0;top:${top}px'>${html}</div>`);
        at(0, 'You sent ' + t); at(40, t.toUpperCase()); at(80, `<a href=/>${t.slice(0, 6)}</a>${t.slice(6)}`);
        at(120, `<input value="${t}" aria-label=Again>`); at(160, btoa(t)); at(200, t);
        at(190, "<div style='width:300px;height:40px;background:#0001'></div>")</script>""",
        "/echo",
    )
    user = create_user(secrets={"token": Secret(TOKEN, site="127.0.0.1")})
    user.open(site.add_page("<form action=/echo><input name=t aria-label=Token></form>"))
    form_page = user.perform_action("type", "Token", "{{token}}")
    assert is_masked(form_page, user.element("Token").box.corners)
    echo_page = user.perform_action("press", "Token", "Enter")
    assert ("127.0.0.1", f"/echo?t={quote_plus(TOKEN)}") in site.requests
    assert "You sent {{token}}" in echo_page.text
    for fragment in ("tr0ub4", "horse", "vhiwdwi0"):
        assert fragment not in repr([form_page, echo_page, user.info]).lower()
    assert all(is_masked(echo_page, (5, top + 5, 100, top + 14)) for top in range(0, 201, 40))


def test_secret_is_refused_in_a_frame_of_another_site(create_user, site):
    site.add_page("<input aria-label=Foreign>", "/frame")
    user = create_user(secrets={"token": Secret(TOKEN, site="127.0.0.1")})
    user.open(site.add_page(f"<iframe src={site.other_origin}/frame></iframe>"))
    assert "is for 127.0.0.1" in user.try_action("type", "Foreign", "{{token}}").error
    assert user.element("Foreign").value == ""


def test_typed_password_stays_redacted_when_the_page_reveals_it(user, site):
    reveal_button = "<button onclick='p.type=`text`;after(p.value)'>Show</button>"
    user.open(site.add_page(f"<input id=p type=password aria-label=Key>{reveal_button}"))
    user.perform_action("type", "Key", "hunter22")
    assert user.info["action"].value == "{{password}}"
    assert "Use type" in user.try_action("press", "Key", "x").error
    observation = user.perform_action("click", "Show")
    assert "hunter22" not in repr(observation)
    assert is_masked(observation, user.element("Key").box.corners)
    assert user.env.evaluate("p.value") == "hunter22"


@pytest.mark.parametrize("markup", ["autocomplete=cc-csc aria-label=Kode", "aria-label=CVV", "aria-label=Password"])
def test_short_value_in_a_text_field_for_a_secret_is_redacted_and_masked(user, site, markup):
    field = user.open(site.add_page(f"<input {markup}>")).elements[0]
    observation = user.perform_action("type", field.name, "737")
    assert "737" not in [user.info["action"].value, observation.elements[0].value]
    assert is_masked(observation, field.box.corners)


def test_cookies_and_storage_carry_over_only_through_a_saved_login(user, create_user, site, tmp_path):
    login_path = tmp_path / "login.json"
    url = site.add_page(
        "<button onclick=\"document.cookie='a=1';localStorage.b=2\">In</button>"
        "<script>document.write(`[${document.cookie}|${localStorage.b ?? ''}]`)</script>"
    )
    user.open(url)
    user.perform_action("click", "In")
    user.env.save_state(login_path)
    assert "[|]" in user.open(url).text
    assert "[a=1|2]" in create_user(storage_state=login_path).open(url).text
    assert stat.S_IMODE(login_path.stat().st_mode) == 0o600


def test_saved_login_that_the_browser_rejects_is_refused_without_its_content(create_user, site, tmp_path):
    login_path = tmp_path / "login.json"
    login_path.write_text(json.dumps({"cookies": [{"name": "session", "value": "cookie-4471"}]}))
    with pytest.raises(InputError, match="is not a saved login") as error:
        create_user(storage_state=login_path).open(site.add_page("Home"))
    assert "cookie-4471" not in str(error.value)


@pytest.fixture(scope="module")
def cdp_url(tmp_path_factory):
    """The DevTools endpoint of a browser that was started as a user would start it for attaching."""
    profile_directory = tmp_path_factory.mktemp("profile")
    flags = ["--headless", "--remote-debugging-port=0", f"--user-data-dir={profile_directory}", *QUIET_FLAGS]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost")
    if is_root():
        flags.append("--no-sandbox")
    with subprocess.Popen([install.install_browser(), *flags, "about:blank"], stderr=subprocess.DEVNULL) as process:
        try:
            port_path = profile_directory / "DevToolsActivePort"
            wait_until(lambda: port_path.exists() and port_path.read_text())
            yield f"http://127.0.0.1:{port_path.read_text().split()[0]}"
        finally:
            process.terminate()


@pytest.mark.parametrize("is_attached", [False, True])
def test_paste_inserts_only_what_the_same_episode_copied(request, user, create_user, site, is_attached):
    if is_attached:
        user = create_user(cdp_url=request.getfixturevalue("cdp_url"))
    url = site.add_page(CLIPBOARD_PAGE)
    user.open(url)
    user.perform_action("press", "Source", "Control+a")
    user.perform_action("press", "Source", "Control+c")
    user.perform_action("press", "Target", "ctrl+v")
    user.perform_action("click", "Copy")
    user.perform_action("press", "Target", "Control+v")
    assert user.element("Target").value == "copied-4471button-9902"
    user.open(url)
    for keys in ("Control+c", "Control+v", "Shift+Insert", "Control+Shift+V"):
        user.perform_action("press", "Target", keys)
    assert user.element("Target").value == ""


def test_attached_browser_uses_the_users_logins_and_leaves_their_tabs_open(create_user, site, cdp_url):
    def open_users_tab(url, expected_path):
        urlopen(Request(f"{cdp_url}/json/new?{url}", method="PUT"))
        wait_until(lambda: any(path == expected_path for _, path in site.requests))

    open_users_tab(site.add_page("<img src=/in>", "/login", Set_Cookie="who=ada"), "/in")
    user = create_user(cdp_url=cdp_url, allowed_domains=["127.0.0.1"])
    assert user.open(site.add_page("<script>document.write(document.cookie)</script>", "/who")).text == "who=ada"
    assert_other_site_is_refused(user, site, "not among the allowed domains")
    open_users_tab(f"{site.other_origin}/theirs", "/theirs")
    user.env.close()
    tab_urls = [tab["url"] for tab in json.load(urlopen(f"{cdp_url}/json")) if tab["type"] == "page"]
    assert sorted(tab_urls) == sorted(["about:blank", f"{site.origin}/login", f"{site.other_origin}/theirs"])
