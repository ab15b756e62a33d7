import itertools
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
import websocket
from PIL import Image

from memonaut.envs import Action, Box, BrowserEnv, BrowserError, Element, Observation, Segment
from memonaut.memory import Episode, Source, Step, Store
from memonaut.memory.episodes import Claim, PromptMemory, Verification
from memonaut.memory.storage.thumbnails import encode_jpeg
from memonaut.memory.writes import FieldChange, Write

WINDOW_SIZE = (800, 600)
TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05
ORDERS_URL = "https://a-very-long-host-name.of-some-department.in-a-large-company.example.test/orders"


class ViewerBrowser:
    """A window of WINDOW_SIZE. A subclass implements `open_url` and `evaluate`."""

    def wait_until(self, expression):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                if value := self.evaluate(expression):
                    return value
            except BrowserError:  # the page is being replaced
                if time.monotonic() > deadline:
                    raise
            assert time.monotonic() < deadline, (expression, self.evaluate("document.body.innerText"))
            time.sleep(POLL_INTERVAL_SECONDS)

    def wait_for_text(self, text):
        self.wait_until(f"document.body.innerText.includes({json.dumps(text)})")
        return self.evaluate("document.body.innerText")

    def list_texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.textContent)")

    def click_element(self, selector, text=""):
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        element = f"{elements}.find((e) => e.textContent.includes({json.dumps(text)}))"
        self.wait_until(f"Boolean({element})")
        self.evaluate(f"void setTimeout(() => {element}.click())")
        self.wait_until("new Promise((resolve) => setTimeout(resolve, 0, true))")

    def set_value(self, selector, value):
        self.evaluate(
            f"((e) => {{ e.value = {json.dumps(value)}; for (const type of ['input', 'change']) e.dispatchEvent(new Event(type)); }})"
            f"(document.querySelector({json.dumps(selector)}))"
        )

    def press_key(self, key):
        self.evaluate(f"document.body.dispatchEvent(new KeyboardEvent('keydown', {{ key: '{key}', bubbles: true }}))")

    def reload_page(self):
        self.evaluate("void (window.isOldDocument = true, setTimeout(() => location.reload()))")
        self.wait_until("!window.isOldDocument")

    def is_in_window(self, selector):
        return self.evaluate(
            f"((r) => r.top >= 0 && r.top + 10 < innerHeight && r.left >= 0 && r.right <= innerWidth)"
            f"(document.querySelector({json.dumps(selector)}).getBoundingClientRect())"
        )

    def has_horizontal_overflow(self):
        return self.evaluate("document.documentElement.scrollWidth > innerWidth")


class Chromium(ViewerBrowser):
    def __init__(self, env):
        self._env = env

    def open_url(self, url):
        self._env.reset(options={"url": url})

    def evaluate(self, expression):
        return self._env.evaluate(f"async () => ({expression})")


class Firefox(ViewerBrowser):
    """Speaks WebDriver BiDi. Playwright's BiDi client needs commands that Firefox ESR lacks."""

    def __init__(self, connection):
        self._connection = connection
        self._command_ids = itertools.count()
        self._tab = None
        self._send_command("session.new", capabilities={})

    def _send_command(self, method, **parameters):
        self._connection.send(json.dumps({"id": next(self._command_ids), "method": method, "params": parameters}))
        response = json.loads(self._connection.recv())
        if response["type"] == "error" or response["result"].get("type") == "exception":
            raise BrowserError(str(response))
        return response["result"]

    def open_url(self, url, size=WINDOW_SIZE):
        if self._tab:
            self._send_command("browsingContext.close", context=self._tab)
        self._tab = self._send_command("browsingContext.create", type="tab")["context"]
        viewport = dict(zip(("width", "height"), size, strict=True))
        self._send_command("browsingContext.setViewport", context=self._tab, viewport=viewport)
        self._send_command("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        script = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        response = self._send_command(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True
        )
        return json.loads(response["result"]["value"])


@contextmanager
def launch_firefox(executable, profile_directory):
    (profile_directory / "user.js").write_text('user_pref("network.dns.disabled", true);')  # no update or telemetry
    command = [executable, "--headless", "--remote-debugging-port=0", "--profile", str(profile_directory)]
    environment = os.environ | {"HOME": str(profile_directory)}
    log_path = profile_directory / "firefox.log"
    with log_path.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not (match := re.search(r"BiDi listening on (\S+)\n", log_path.read_text())):
                assert time.monotonic() < deadline, log_path.read_text()
                time.sleep(POLL_INTERVAL_SECONDS)
            with closing(
                websocket.create_connection(f"{match[1]}/session", TIMEOUT_SECONDS, suppress_origin=True)
            ) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    if request.param == "chromium":
        with BrowserEnv(viewport=WINDOW_SIZE) as env:
            yield Chromium(env)
        return
    executable = shutil.which("firefox") or shutil.which("firefox-esr")
    if executable is None:
        pytest.skip("Firefox is not installed")
    with launch_firefox(executable, tmp_path_factory.mktemp("firefox")) as firefox:
        yield firefox


def create_order_episode(episode_id, customer, typed_name, success):
    """Returns an episode that reads a code at step 0, then types a name and the code, saves and answers."""
    screenshot = encode_jpeg(Image.new("RGB", (1280, 720), "white"))
    link = Element(1, "link", "New order", Box(20, 20, 90, 20), 0)
    home = Observation(
        ORDERS_URL,
        "Orders",
        (link,),
        (Segment("Access code: K7M2", Box(640, 648, 128, 36), 1, 0),),
        screenshot=screenshot,
    )
    name_field = Element(2, "textbox", "Customer", Box(20, 60, 200, 20), 0)
    code_field = Element(3, "textbox", "Access code", Box(20, 100, 200, 20), 1)
    button = Element(4, "button", "Save", Box(20, 140, 60, 20), 2)
    form = Observation(f"{ORDERS_URL}/new", "New order", (name_field, code_field, button), screenshot=screenshot)
    write = Write("POST", ORDERS_URL, "create", "approved", fields=(FieldChange("Customer", "", typed_name),))
    steps = [
        Step(home, Action("click", link.id), decider="workflow"),
        Step(
            form, Action("type", name_field.id, typed_name), claims=(Claim(typed_name, "stated", f"{episode_id}/task"),)
        ),
        Step(
            form,
            Action("type", code_field.id, "K7M2"),
            claims=(Claim("K7M2", "observed", f"{episode_id}/0/1"),),
            recalled=(Source(episode_id, 0, 0, "working", 0.9, segment=1),),
            given=PromptMemory(lines=("on Orders", "- Access code: K7M2")),
        ),
        Step(form, Action("click", button.id), writes=(write,), decider="fallback"),
        Step(
            replace(home, segments=()),
            Action("answer", value="done"),
            verification=Verification("checker", success),
            decider="policy",
        ),
    ]
    task = f'Add an order for "{customer}".'
    return Episode(
        task,
        ORDERS_URL,
        episode_id,
        task_id=f"apps/shop.add-order/{len(customer)}",
        memory="text",
        status="answered",
        answer="done",
        success=success,
        steps=steps,
        final=home,
    )


@pytest.fixture
def orders(home):
    """A failed episode that typed half of a name, and a verified sibling, both in the home store."""
    verified = create_order_episode("good1", "Grace Hopper", "Grace Hopper", success=True)
    failed = create_order_episode("fail1", "Ada Lovelace King", "Ada", success=False)
    with Store() as store:
        store.save(verified)
        store.save(failed)
    return failed, verified
