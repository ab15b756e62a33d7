"""Each page in pages/ reproduces one kind of fault that breaks web agents. cases.json has the steps."""

import json
from pathlib import Path

import pytest

from memonaut.envs.http_server import serve_directory

PAGES = Path(__file__).parent / "pages"
CASES = json.loads((PAGES / "cases.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def origin():
    with serve_directory(PAGES) as origin:
        yield origin


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_reaches_its_expected_text(user, origin, case):
    user.open(f"{origin}/{case['page']}")
    assert not set(case.get("absent", ())) & set(user.names)
    for index, step in enumerate(case["steps"]):
        observation = user.perform_action(step["op"], step["name"], step.get("value"), step.get("nth", 0))
        if case["id"] == "download" and index == 0:
            assert Path(observation.downloads[0]).read_text() == "item,count\nbolts,12\n"
            assert "Downloaded stock-count.csv" in observation.text
    if case["id"] == "confirm-dialog":
        assert user.names == ["OK", "Cancel"]
        observation = user.perform_action("click", "OK")
    assert case["expect_text"] in observation.text
