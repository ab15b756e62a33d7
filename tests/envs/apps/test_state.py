import pytest

from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, Update, find_mismatches

FIRST = {"title": "Kettle", "status": "open"}
SECOND = {"title": "Toaster", "status": "open"}
BEFORE = {"tickets": {1: FIRST, 2: SECOND}}
CLOSE_FIRST = Update("tickets", 1, {"status": "closed"})


@pytest.mark.parametrize(
    "rows, change",
    [
        ({1: FIRST | {"status": "closed"}, 2: SECOND}, CLOSE_FIRST),
        ({2: SECOND}, Delete("tickets", 1)),
        ({1: FIRST, 2: SECOND, 3: FIRST}, Insert("tickets", {"title": lambda title: title.startswith("K")})),
    ],
)
def test_exactly_the_expected_change_matches(rows, change):
    assert find_mismatches(BEFORE, {"tickets": rows}, [change]) == []


@pytest.mark.parametrize(
    "rows, change",
    [
        ({1: FIRST, 2: SECOND}, CLOSE_FIRST),
        ({1: FIRST, 2: SECOND | {"status": "closed"}}, CLOSE_FIRST),
        ({1: {"title": "Renamed", "status": "closed"}, 2: SECOND}, CLOSE_FIRST),
        ({}, Delete("tickets", 1)),
        ({1: FIRST, 2: SECOND}, Insert("tickets", {"title": "Kettle"})),
        ({1: FIRST, 2: SECOND, 3: FIRST, 4: FIRST}, Insert("tickets", {"title": "Kettle"})),
    ],
    ids=["no change", "wrong row", "extra column", "extra deletion", "existing row", "duplicate insertion"],
)
def test_a_missing_or_additional_change_is_a_mismatch(rows, change):
    assert find_mismatches(BEFORE, {"tickets": rows}, [change])


@pytest.mark.parametrize(
    "answer, is_accepted",
    [("12", True), ("It has 12.", True), ("112", False), ("-12", False), ("12.5", False), ("12 or 14", False)],
)
def test_an_answer_needs_the_expected_value_and_no_competing_one(answer, is_accepted):
    scenario = Scenario(phrasings=["How many?"], expert=iter, answer="12", wrong_answers=["14"])
    assert scenario.accepts_answer(answer) == is_accepted
