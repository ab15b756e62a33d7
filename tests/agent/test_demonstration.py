"""Recording, taking over and logging in: a real window on a virtual display, with real mouse and keyboard events."""

import json
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from memonaut.agent import Agent, Decision
from memonaut.agent.demonstration import Demonstration
from memonaut.agent.listing import write_action
from memonaut.envs import Action, BrowserEnv, Task
from memonaut.eval.benchmarks.teaching import locate_page_origin
from memonaut.eval.benchmarks.xdotool import PROBE_POINT, InputSimulator, open_virtual_display, run_xdotool
from memonaut.eval.replay.rerun import rerun
from memonaut.memory import Store
from memonaut.train.collect import load_demonstrations
from memonaut.train.data.examples import list_examples

pytestmark = pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
MEMONAUT = [sys.executable, "-c", "from memonaut.cli.main import main; main()"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
TIMEOUT_SECONDS = 30
FORM = """<title>Join</title><form action=/joined><label>Name <input name=n></label>
<label>Key <input name=k type=password></label> <label>Size <select name=s><option>Small<option>Large</select></label>
<label><input name=t type=checkbox> Terms</label> <input name=q aria-label=Note><button>Join</button></form>"""
FULL_WINDOW = "style='position:fixed;inset:0;width:100%'"


@pytest.fixture(scope="module", autouse=True)
def display():
    with open_virtual_display():
        yield


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def click_in_window():
    run_xdotool("mousemove", *PROBE_POINT, "click", 1, "sleep", 1)


class Person:
    """Operates the window by element names. `episode` is set when the recording has ended."""

    def __init__(self, env, observations):
        self.observations = observations
        self.input_device = InputSimulator(locate_page_origin(env), observations)
        self.episode = None

    def perform_action(self, kind, name=None, value=None):
        element_id = None
        if name:
            element_id = wait_until(lambda: [item.id for item in self.observations[-1].elements if item.name == name])[
                0
            ]
        self.input_device.perform_action(Action(kind, element_id, value))

    def list_actions(self):
        return [write_action(step.action, step.observation) for step in self.episode.steps]


@contextmanager
def record_demonstration(url, task):
    observations = []
    demonstration = Demonstration(on_view=observations.append)
    with BrowserEnv(headed=True) as env, Store() as store, ThreadPoolExecutor(1) as pool:
        recording = pool.submit(demonstration.record_in_browser, env, store, Task("", task, url))
        try:
            wait_until(lambda: observations or recording.done())
            person = Person(env, observations)
            yield person
        finally:
            demonstration.finish()
        person.episode = recording.result()


def test_keystrokes_merge_into_steps_and_no_file_has_the_password(site, home):
    site.add_page("<title>Welcome</title><script>document.write(location.search)</script>", "/joined")
    with record_demonstration(site.add_page(FORM), "Join as Ada") as person:
        person.perform_action("type", "Name", "Adda")
        run_xdotool("key", "BackSpace", "BackSpace", "a", "Tab", "type", "plum-tart-9")
        person.perform_action("select", "Size", "L")
        person.perform_action("click", "Terms")
        person.input_device.move_pointer(600, 400, "click", 1)
        person.perform_action("type", "Note", "hi\n")
    inputs = ["type Name = Ada", "type Key = {{password}}", "select Size = Large", "click Terms", "type Note = hi"]
    assert person.list_actions() == [*inputs, "press Enter", "answer done"]
    assert ("127.0.0.1", "/joined?n=Ada&k=plum-tart-9&s=Large&t=on&q=hi") in site.requests
    assert "hi" in [element.value for element in person.episode.steps[5].observation.elements]
    assert not [path for path in home.rglob("*") if path.is_file() and b"plum-tart" in path.read_bytes()]
    assert len(list_examples(load_demonstrations(home))) == 7
    assert person.episode.verified_by == "person"


def test_hover_scroll_dialog_and_back_are_recorded_as_repeatable_steps(site, create_scripted_policy):
    site.add_page("<title>Tea</title>Tea", "/tea")
    url = site.add_page(
        "<title>Shop</title><style>li a+a {display:none} li:hover a+a {display:block}</style><li><a href=#>Drinks</a><a href=/tea>Tea</a></li>"
        "<p style=height:900px></p><button onclick=\"confirm('Sure?') && fetch('/sure')\">Order</button>"
    )
    with record_demonstration(url, "Order tea") as person:
        person.perform_action("hover", "Drinks")
        person.perform_action("click", "Tea")
        person.perform_action("press", value="alt+Left")
        person.input_device.move_pointer(600, 400, "click", "--repeat", 12, "--delay", 20, 5)
        time.sleep(1)
        person.perform_action("click", "Order")
        person.perform_action("press", value="Enter")
    expected = ["hover Drinks", "click Tea", "back", "scroll down", "click Order", "click OK", "answer done"]
    assert person.list_actions() == expected
    assert rerun(person.episode.id).divergence is None
    assert site.requests.count(("127.0.0.1", "/sure")) == 2
    policy = create_scripted_policy(("answer", None, "done"))
    Agent(policy, "text").run("Order green tea", url)
    assert "click Order" in policy.situations[0].recalled.lines


@pytest.mark.parametrize("closes_window, expected_answer", [(False, "42"), (True, "done")])
def test_record_command_ends_with_an_answer_or_with_the_window(site, closes_window, expected_answer):
    url = site.add_page(f"<a href=/next {FULL_WINDOW}>Next</a>")
    with subprocess.Popen([*MEMONAUT, "record", "Go on", "--url", url, "--json"], text=True, **PIPES) as process:
        assert "Do the task" in process.stderr.readline()
        click_in_window()
        if closes_window:
            run_xdotool("key", "ctrl+w")
            process.wait(TIMEOUT_SECONDS)
        output, _ = process.communicate("" if closes_window else "42\n", timeout=TIMEOUT_SECONDS)
    result = json.loads(output)
    assert (process.returncode, result["steps"], result["answer"]) == (0, 2, expected_answer)


@pytest.mark.parametrize("closes_window", [False, True])
def test_login_command_saves_a_private_state_file_and_no_episode(site, tmp_path, closes_window):
    url = site.add_page(
        f"<button {FULL_WINDOW} onclick=\"document.cookie = 'user=ada'; localStorage.token = 't1'\">In</button>"
    )
    path = tmp_path / "state.json"
    with subprocess.Popen([*MEMONAUT, "login", url, "--state", path], text=True, **PIPES) as process:
        assert "Log in" in process.stderr.readline()
        click_in_window()
        if closes_window:
            run_xdotool("key", "ctrl+w")
            process.wait(TIMEOUT_SECONDS)
        _, errors = process.communicate("" if closes_window else "\n", timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, errors
    saved = json.loads(path.read_text())
    assert [cookie["value"] for cookie in saved["cookies"]] == ["ada"]
    assert saved["origins"][0]["localStorage"] == [{"name": "token", "value": "t1"}]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with Store() as store:
        assert store.headers() == []


def test_person_takes_over_at_each_stop_and_their_writes_are_sent(site):
    url = site.add_page(
        f"<button {FULL_WINDOW} onclick=\"fetch('/items', {{method: 'POST'}}); document.title++\">Delete</button><title>0</title>"
    )

    class WaitingPolicy:
        name = "waiting"

        def decide(self, situation, latents):
            return Decision(Action("answer" if situation.observation.title == "2" else "give_up", value="done"))

    def click_and_hand_back(episode, status):
        click_in_window()
        return True

    episode = Agent(WaitingPolicy(), "none", headed=True, on_stop=click_and_hand_back).run("Look", url)
    assert [step.decider for step in episode.steps] == ["policy", "person", "policy", "person", "policy"]
    assert episode.steps[0].error == "A person took over."
    assert episode.status == "answered"
    assert site.requests.count(("127.0.0.1", "/items")) == 2
