import base64
import hashlib
import queue
import threading
import time

import pytest

from memonaut.envs import Action
from memonaut.envs.browser.request_body import parse_parameters
from memonaut.envs.http_server import QuietHandler, serve_handler
from memonaut.envs.requests import Review

FORM = """
<title>Kettle</title><h1>Edit product</h1>
<form method=post action=/save onsubmit="this.save.disabled = true">
  <label>Title <input name=title value=Kettle oninput="this.form.slug.value = this.value.toLowerCase()"></label>
  <label>Slug <input name=slug value=kettle></label>
  <label>Colour <select name=colour><option value=1>Blue<option value=2>Red</select></label>
  <label><input type=checkbox name=public checked> Public</label>
  <button name=save>Save</button>
</form>"""
ROWS = """<table>
<tr><td>Kettle<td><button onclick="confirm('Really?') && fetch('/rows/1', {method: 'DELETE'})">Delete</button>
<tr><td>Toaster<td><button onclick="navigator.sendBeacon('/rows/2', 'gone=1')">Delete</button></table>"""


class Reviewer:
    """Treats every request but GET as a write, and gives each the same decision."""

    def __init__(self, is_allowed=False, ask_user=None):
        self.is_allowed = is_allowed
        self.ask_user = ask_user
        self.contexts = []
        self.requests = []
        self.reviews = []

    def review_action(self, context):
        self.contexts.append(context)

    def review_request(self, request):
        if request.method == "GET":
            return None
        self.requests.append(request)
        self.reviews.append(Review(self.is_allowed, "Refused.", self.ask_user))
        return self.reviews[-1]


@pytest.fixture
def open_page(user, site):
    def open_with_reviewer(html, **settings):
        reviewer = Reviewer(**settings)
        user.observation, _ = user.env.reset(options={"url": site.add_page(html), "request_reviewer": reviewer})
        return reviewer

    return open_with_reviewer


def list_changes(context):
    return [(field.label, field.initial_value, field.value) for field in context.fields if field.is_changed]


def test_context_lists_only_the_fields_that_actions_changed(user, open_page):
    reviewer = open_page(FORM)
    user.perform_action("type", "Title", "Toaster")
    user.perform_action("select", "Colour", "Red")
    user.perform_action("click", "Public")
    user.try_action("click", "Save")
    expected = [("Title", "Kettle", "Toaster"), ("Colour", "Blue", "Red"), ("Public", "checked", "")]
    assert list_changes(reviewer.contexts[-1]) == expected


def test_refused_submission_leaves_the_form_usable(user, site, open_page):
    open_page(FORM)
    user.perform_action("type", "Title", "Toaster")
    observation = user.try_action("click", "Save")
    assert observation.error == "Refused."
    assert user.element("Title").value == "Toaster"
    assert "disabled" not in user.element("Save").state
    assert site.writes == []


def test_enter_in_a_field_has_the_default_button_as_its_control(user, open_page):
    reviewer = open_page(FORM)
    user.perform_action("type", "Title", "Toaster")
    user.try_action("press", None, "Enter")
    assert reviewer.contexts[-1].label == "Save"


def test_allowed_write_gets_its_response_status(user, site, open_page):
    site.add_page("Saved", "/save", status=201)
    reviewer = open_page(FORM, is_allowed=True)
    user.perform_action("click", "Save")
    assert reviewer.reviews[0].status == 201


def test_click_at_a_point_has_the_row_of_the_control(user, site, open_page):
    reviewer = open_page(ROWS)
    box = user.element("Delete", 1).box
    user.env.step(Action("click", point=(box.x + 5, box.y + 5)))
    assert reviewer.contexts[-1].record == "Toaster Delete"
    assert reviewer.contexts[-1].other_records == ("Kettle Delete",)
    assert reviewer.requests[0].channel == "beacon"
    assert site.writes == []


def test_accepted_dialog_keeps_the_control_that_opened_it(user, open_page):
    reviewer = open_page(ROWS)
    user.perform_action("click", "Delete")
    assert user.try_action("click", "OK").error == "Refused."
    assert reviewer.contexts[-1].label == "Delete"
    assert reviewer.contexts[-1].dialog == "Really?"


def test_user_is_asked_in_the_calling_thread_while_timers_are_paused(user, site, open_page):
    loop = None
    observed = []

    def ask_user():
        loop_time = loop.time()
        time.sleep(0.05)
        observed.append((threading.current_thread(), loop.time() - loop_time, list(site.writes)))
        return True

    site.add_page("Saved", "/save")
    open_page(FORM, ask_user=ask_user)
    loop = user.env._worker._loop
    assert user.perform_action("click", "Save").text == "Saved"
    assert observed == [(threading.current_thread(), 0, [])]


@pytest.fixture
def websocket_server():
    """Yields a WebSocket URL, and a queue that gets the first short message of each connection."""
    messages = queue.SimpleQueue()

    class Handler(QuietHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            self.send_response(101)
            self.send_header("Upgrade", "websocket")
            self.send_header("Connection", "Upgrade")
            self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
            self.end_headers()
            length = self.rfile.read(2)[1] & 0x7F
            mask = self.rfile.read(4)
            messages.put(bytes(byte ^ mask[index % 4] for index, byte in enumerate(self.rfile.read(length))))
            self.close_connection = True

    with serve_handler(Handler) as origin:
        yield origin.replace("http", "ws"), messages


def test_only_allowed_websocket_messages_reach_the_server(user, open_page, websocket_server):
    url, messages = websocket_server
    script = f"const socket = new WebSocket('{url}'); const opened = new Promise((resolve) => socket.onopen = resolve)"
    button = '<button onclick="opened.then(() => socket.send(this.innerText))">{}</button>'
    reviewer = open_page(f"<script>{script}</script>{button.format('One')}{button.format('Two')}")
    user.perform_action("wait", None, "1")
    assert user.try_action("click", "One").error == "Refused."
    reviewer.is_allowed = True
    user.perform_action("click", "Two")
    assert messages.get(timeout=10) == b"Two"


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("", b"a=1+2&b=", [("a", "1 2"), ("b", "")]),
        ("", b'{"a": {"b": [1, "x"]}}', [("a.b", "1"), ("a.b", "x")]),
        ("", b'42["delete", {"id": 7}]', [("", "delete"), ("id", "7")]),
        ("", b"[" * 100_000, [("", "[" * 100_000)]),
        ("multipart/form-data; boundary=X", b'--X\r\nContent-Disposition: form-data; name="a"\r\n\r\n\xc3\xa9\r\n--X--', [("a", "é")]),
    ],
    ids=["urlencoded", "json", "socket.io", "deep json", "multipart"],
)  # fmt: skip
def test_parse_parameters_reads_the_query_and_the_body(content_type, body, expected):
    assert parse_parameters("http://shop.test/?q=z", content_type, body) == (("q", "z"), *expected)
