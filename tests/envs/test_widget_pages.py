"""Each page in widget_pages/ reproduces one kind of widget from real sites. cases.json has the steps.

A step acts on the element with its `name`, or with the first of several. `after` selects by context, `to` names a drop
target, and `until` repeats the step until that text is visible. A `contrast_page` differs in one visible fact.
"""

import base64
import json
import re
from functools import partial
from pathlib import Path

import pytest

from memonaut.envs import Action, InputError, Secret
from memonaut.envs.http_server import QuietHandler, serve_handler

PAGES = Path(__file__).parent / "widget_pages"
CASES = json.loads((PAGES / "cases.json").read_text("utf-8"))
CREDENTIALS = "tester:sample-pass"
PRIVATE_PATH = "/basic-auth-private.html"
MAX_REPEAT_COUNT = 20


class AuthenticatingHandler(QuietHandler):
    def do_GET(self):
        expected = f"Basic {base64.b64encode(CREDENTIALS.encode()).decode()}"
        if self.path != PRIVATE_PATH or self.headers["Authorization"] == expected:
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="cases"')
        self.end_headers()


@pytest.fixture(scope="module")
def origin():
    with serve_handler(partial(AuthenticatingHandler, directory=str(PAGES))) as origin:
        yield origin


def describe_observation(observation):
    elements = [f"{element.name} {element.value} {element.state}" for element in observation.elements]
    return "\n".join([*elements, observation.text, observation.error or ""])


def find_element_id(observation, names, context=""):
    names = [names] if isinstance(names, str) else names
    matches = [element for element in observation.elements if element.name in names and context in element.context]
    assert matches, f"{names} is not in:\n{describe_observation(observation)}"
    return matches[0].id


def build_action(observation, step, origin):
    element = find_element_id(observation, step["name"], step.get("after", "")) if "name" in step else None
    target = find_element_id(observation, step["to"]) if "to" in step else None
    value = step["value"].replace("{host}", origin.removeprefix("http://")) if "value" in step else None
    return Action(step["op"], element, value, to=target)


def run_steps(user, origin, page, steps):
    observation = user.open(f"{origin}/{page}")
    for step in steps:
        if step["op"] == "reset":
            observation = user.open(f"{origin}/{page}")
            continue
        for _ in range(MAX_REPEAT_COUNT if "until" in step else 1):
            if "until" in step and step["until"] in observation.text:
                break
            observation = user.env.step(build_action(observation, step, origin))[0]
        if "expect_observed" in step:
            assert re.search(step["expect_observed"], describe_observation(observation))
        else:
            assert observation.error is None
    return observation


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_reaches_its_expected_result(user, origin, case):
    observation = run_steps(user, origin, case["page"], case["steps"])
    assert case.get("expect_text", "") in observation.text
    if "contrast_page" in case:
        contrast = run_steps(user, origin, case["contrast_page"], case["steps"])
        assert describe_observation(contrast) != describe_observation(observation)


def test_find_reaches_a_row_of_a_wheel_driven_list(user, origin):
    user.open(f"{origin}/virtual-list-wheel.html")
    assert "Crate 120" in user.perform_action("find", value="Crate 120").text


def test_http_credentials_come_from_a_secret(create_user, origin):
    user = create_user(secrets={"HTTP_AUTH": Secret(CREDENTIALS, origin)})
    user.open(origin + PRIVATE_PATH)
    assert "Done: roster loaded" in user.perform_action("click", "Load roster").text
    other_site = origin.replace("127.0.0.1", "localhost")
    assert "requires HTTP authentication" in user.try_action("goto", value=other_site + PRIVATE_PATH).error


def test_wrong_http_credentials_are_an_error(create_user, origin):
    user = create_user(secrets={"HTTP_AUTH": Secret("tester:wrong-pass", origin)})
    with pytest.raises(InputError, match="requires HTTP authentication"):
        user.open(origin + PRIVATE_PATH)


def test_password_in_a_url_is_not_recorded(user, origin):
    user.open(f"{origin}/basic-auth.html")
    observation = user.perform_action("goto", value=origin.replace("//", f"//{CREDENTIALS}@") + PRIVATE_PATH)
    assert "sample-pass" not in repr((observation, user.info))


def test_unreadable_pdf_gives_a_note(user, site):
    observation = user.open(site.add_page("%PDF-1.4 truncated", Content_Type="application/pdf"))
    assert "the text of a PDF, because it can't be parsed" in observation.text
