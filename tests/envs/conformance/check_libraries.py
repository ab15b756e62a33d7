"""Operates real widget libraries through observations alone. `make conformance` builds pages/ and runs this file."""

import json
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pytest

from memonaut.envs import Action
from memonaut.envs.http_server import QuietHandler, serve_handler

BUILD_DIRECTORY = Path(__file__).parent / "build"
PAGE = """<!doctype html><meta charset=utf-8><link rel=stylesheet href=/{0}.css>
    <div id=root style='width:600px;margin:40px'></div><script src=/{0}.js></script>"""
SOURCE = 'if (a) {\n  f("x", [1]);\n      g(<b>);\n}'


class PageHandler(QuietHandler):
    def do_GET(self):
        if "." in self.path:
            return super().do_GET()
        self.send_html(PAGE.format(self.path.lstrip("/")))


@pytest.fixture(scope="module")
def origin():
    with serve_handler(partial(PageHandler, directory=str(BUILD_DIRECTORY))) as origin:
        yield origin


@pytest.fixture
def user(user, origin, library):
    user.open(f"{origin}/{library}")
    return user


def get_state(observation):
    return json.loads(unquote(observation.title))


def act_on_role(user, kind, role, value=None, name="", context=""):
    """Act on the only element with this role whose name and context match, and return the next observation."""
    candidates = [
        element for element in user.observation.elements if element.role == role and element.name.startswith(name)
    ]
    matches = [element for element in candidates if context in ("", element.context)]
    assert len(matches) == 1, user.observation.elements
    user.observation = user.env.step(Action(kind, matches[0].id, value))[0]
    assert user.observation.error is None
    return user.observation


@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("mui", "Origin"),
        ("mui", "Destination"),
        ("antd", "Origin"),
        ("antd", "Destination"),
        ("react-select", "Origin"),
        ("react-select", "Destination"),
        ("select2", "Origin"),
    ],
)
def test_select_chooses_options_outside_the_visible_list(user, name):
    for label in ("Port 161", "Port 16"):
        observation = act_on_role(user, "select", "combobox", label, name)
        assert get_state(observation)[name] == label
        assert label in [element.value for element in observation.elements]


@pytest.mark.parametrize("library", ["mui", "antd", "react-select"])
def test_typing_filters_a_searchable_select(user):
    act_on_role(user, "type", "combobox", "Port 161", "Destination")
    assert get_state(user.perform_action("click", "Port 161"))["Destination"] == "Port 161"


@pytest.mark.parametrize("library", ["monaco", "codemirror5", "codemirror6", "ace"])
def test_typing_replaces_an_editors_source_exactly(user):
    observation = act_on_role(user, "type", "textbox", SOURCE)
    assert get_state(observation)["source"] == SOURCE
    assert any('f("x", [1]);' in element.value for element in observation.elements)


@pytest.mark.parametrize("library", ["mui", "antd", "nouislider"])
def test_typing_sets_a_slider(user):
    assert get_state(act_on_role(user, "type", "slider", "345", "Price"))["Price"] == 345
    (slider,) = [element for element in user.observation.elements if element.role == "slider"]
    assert float(slider.value) == 345
    assert any(state.startswith("max=1000") for state in slider.state)


@pytest.mark.parametrize("library", ["mui"])
def test_styled_checkbox_reports_its_state(user):
    assert get_state(user.perform_action("click", "Insured"))["Insured"] is True
    assert "checked" in user.element("Insured").state


@pytest.mark.parametrize("library", ["react-toastify"])
@pytest.mark.parametrize("button", ["Default", "Short"])
def test_toast_is_observed(user, button):
    assert "The berth is taken" in user.perform_action("click", button).text


@pytest.mark.parametrize("library", ["dnd-kit"])
def test_hold_to_drag_reaches_an_empty_column(user):
    assert get_state(user.perform_action("drag", "Paint hull", to=user.element("Finished").id))["column"] == "Finished"


@pytest.mark.parametrize(("library", "port"), [("antd", "Port 3"), ("ag-grid", "Port 3"), ("ag-grid", "Port 150")])
def test_pinned_button_is_paired_with_its_row(user, port):
    assert f"{port} |  | Book" in user.perform_action("find", value=port).lines
    assert get_state(act_on_role(user, "click", "button", name="Book", context=port))["Book"] == port


@pytest.mark.parametrize("library", ["flatpickr"])
def test_calendar_shows_day_states_and_takes_a_click(user):
    user.perform_action("click", "Arrival")
    assert "disabled" in user.element("April 9, 2031").state
    assert "selected" in user.element("April 1, 2031").state
    assert get_state(user.perform_action("click", "April 17, 2031"))["Arrival"] == "2031-04-17"
