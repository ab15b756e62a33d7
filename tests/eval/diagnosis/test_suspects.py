import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from memonaut.envs import Action, Box, Element, Observation, Segment
from memonaut.eval.benchmarks.error_injection import ErrorInjector
from memonaut.eval.diagnosis.comparison import find_differences
from memonaut.eval.diagnosis.reference import select_reference
from memonaut.eval.diagnosis.summary import create_diagnosis
from memonaut.eval.diagnosis.suspects import rank_suspects
from memonaut.eval.results.metrics import Result
from memonaut.memory import Episode, Step
from memonaut.memory.episodes import Claim, Verification
from memonaut.memory.writes import Write

URL = "https://shop.test/"
CUSTOMERS = ("Ada Lovelace", "Grace Hopper", "Alan Turing")
TASK = 'Give Ada Lovelace the note "Call on Monday" and the plan gold.'
SIBLING_TASK = 'Plan silver for Grace Hopper, please. Her note is "Prefers email".'
LIST_PAGE = Observation(
    URL,
    elements=tuple(
        Element(row, "link", "Edit", Box(200, 30 * row, 40, 20), 2 * row + 1, context=name)
        for row, name in enumerate(CUSTOMERS)
    ),
    segments=tuple(Segment(name, Box(0, 30 * row, 150, 20), 2 * row, row) for row, name in enumerate(CUSTOMERS)),
)
NOTE = Element(10, "textbox", "Note", Box(0, 0, 200, 20), 0)
PLAN = Element(11, "combobox", "Plan", Box(0, 30, 200, 20), 1, "basic", options=("basic", "silver", "gold"))
SAVE = Element(12, "button", "Save", Box(0, 60, 60, 20), 2)
CANCEL = Element(13, "button", "Cancel", Box(80, 60, 60, 20), 3)
FORM_PAGE = Observation(f"{URL}edit", elements=(NOTE, PLAN, SAVE, CANCEL))
DONE = Action("answer", value="done")
CORRECT_ACTIONS = [
    Action("click", 0),
    Action("type", NOTE.id, "Call on Monday"),
    Action("select", PLAN.id, "gold"),
    Action("click", SAVE.id),
    DONE,
]


def create_episode(actions, task=TASK, **fields):
    steps = [Step(FORM_PAGE if index else LIST_PAGE, action) for index, action in enumerate(actions)]
    return Episode(task, URL, steps=steps, final=LIST_PAGE, **{"status": "answered", "success": False} | fields)


def replace_action(index, *actions):
    return create_episode([*CORRECT_ACTIONS[:index], *actions, *CORRECT_ACTIONS[index + 1 :]])


def get_first_suspect(episode, reference=None):
    suspect = rank_suspects(episode, reference)[0]
    return suspect.step_index, suspect.findings[0].cause


SIBLING = create_episode(
    [
        Action("click", 1),
        Action("type", NOTE.id, "Prefers email"),
        Action("select", PLAN.id, "silver"),
        *CORRECT_ACTIONS[3:],
    ],
    SIBLING_TASK,
    success=True,
)


@pytest.mark.parametrize(
    "episode, expected",
    [
        (replace_action(0, Action("click", 2)), (0, "wrong_target")),
        (replace_action(0, Action("click", 1)), (0, "wrong_target")),
        (replace_action(1, Action("type", NOTE.id, "Prefers email")), (1, "wrong_value")),
        (replace_action(2, Action("select", PLAN.id, "silver")), (2, "wrong_value")),
        (replace_action(2), (2, "missing_value")),
        (replace_action(3, Action("click", CANCEL.id)), (3, "wrong_target")),
        (replace_action(3), (3, "early_stop")),
    ],
    ids=[
        "other row",
        "sibling's row",
        "sibling's text",
        "sibling's option",
        "skipped field",
        "other button",
        "no save",
    ],
)
def test_first_suspect_is_the_first_difference_from_a_sibling(episode, expected):
    assert get_first_suspect(episode, SIBLING) == expected


def test_other_values_field_order_and_scrolling_are_no_difference():
    click, note, plan, *ending = CORRECT_ACTIONS
    episode = create_episode([click, Action("scroll", value="down"), plan, Action("click", NOTE.id), note, *ending])
    assert list(find_differences(episode, SIBLING)) == []


def test_value_that_is_corrected_before_saving_is_no_difference():
    episode = replace_action(1, Action("type", NOTE.id, "Cal"), CORRECT_ACTIONS[1])
    assert list(find_differences(episode, SIBLING)) == []


def test_detour_that_returns_ranks_below_a_later_wrong_value():
    episode = replace_action(2, Action("select", PLAN.id, "silver"))
    episode.steps[:0] = [Step(LIST_PAGE, Action("click", 2)), Step(FORM_PAGE, Action("back"))]
    assert [suspect.step_index for suspect in rank_suspects(episode, SIBLING)] == [4, 0]


def test_value_of_the_task_in_a_field_that_the_sibling_does_not_use_is_a_difference():
    comment = Element(14, "textbox", "Comment", Box(0, 90, 200, 20), 4)
    episode = create_episode(CORRECT_ACTIONS)
    page = replace(FORM_PAGE, elements=(*FORM_PAGE.elements, comment))
    episode.steps[2] = Step(page, Action("type", comment.id, "gold"))
    assert get_first_suspect(episode, SIBLING) == (2, "wrong_target")


def test_another_value_of_the_task_differs_from_a_run_of_the_same_task():
    episode = replace_action(1, Action("type", NOTE.id, "Ada Lovelace"))
    assert get_first_suspect(episode, create_episode(CORRECT_ACTIONS, success=True)) == (1, "wrong_value")


@pytest.mark.parametrize(
    "episode, expected",
    [
        (replace_action(0, Action("click", 2)), (0, "wrong_target")),
        (replace_action(1, Action("type", NOTE.id, "Call on")), (1, "wrong_value")),
        (replace_action(2, Action("select", PLAN.id, "silver")), (2, "wrong_value")),
    ],
    ids=["other row", "truncated quotation", "option that the task does not name"],
)
def test_task_alone_reveals_a_wrong_row_or_value(episode, expected):
    assert get_first_suspect(episode) == expected


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"error": "The element is covered."}, "action_error"),
        ({"probability": 0.2}, "low_probability"),
        ({"writes": (Write("POST", URL, "delete", "refused"),)}, "refused_write"),
        ({"claims": (Claim("Call on Monday"),)}, "wrong_value"),
        (
            {
                "claims": (Claim("Call on Monday", "observed", "other/0/1"),),
                "observation": replace(FORM_PAGE, segments=(Segment("Call on Monday", Box(0, 99, 9, 9), 9, 0),)),
            },
            "wrong_value",
        ),
    ],
)
def test_recorded_signal_makes_its_step_the_first_suspect(changes, cause):
    episode = create_episode(CORRECT_ACTIONS)
    episode.steps[1] = replace(episode.steps[1], **changes)
    assert get_first_suspect(episode) == (1, cause)


def test_loop_is_reported_at_its_first_step():
    episode = create_episode([*CORRECT_ACTIONS[:3], *[Action("click", SAVE.id)] * 3], status="stuck")
    assert get_first_suspect(episode) == (3, "loop")


def test_episode_without_steps_has_no_suspect():
    assert rank_suspects(create_episode([], status="error"), SIBLING) == []


def test_judges_rejection_makes_an_unverified_episode_a_failure():
    episode = create_episode(CORRECT_ACTIONS, success=None)
    result = replace(
        Result.from_episode("task", "", episode), success=False, judge="some-judge", rejection=["No note is shown."]
    )
    assert not create_diagnosis(episode).has_failed
    diagnosis = create_diagnosis(episode, result)
    assert (diagnosis.has_failed, diagnosis.rejection) == (True, ["No note is shown."])


@pytest.mark.parametrize(
    "verification, expected",
    [(Verification("judge big", False), "The judge big rejected it."), (None, "A person rejected it.")],
)
def test_verdict_names_who_gave_it(verification, expected):
    episode = create_episode(CORRECT_ACTIONS)
    episode.steps[-1] = replace(episode.steps[-1], decider="policy", verification=verification)
    assert create_diagnosis(episode).verdict == expected


def find_reference(episode, *candidates):
    return select_reference(episode, candidates, {candidate.id: candidate for candidate in candidates}.get)


def test_reference_is_the_same_task_before_a_sibling_and_never_another_template():
    episode = create_episode(CORRECT_ACTIONS, task_id="apps-sibling/shop.edit/1")
    same_task = replace(SIBLING, id="same", task=TASK, task_id="apps/shop.edit/1", url="http://127.0.0.1:9/")
    sibling = replace(SIBLING, id="sibling", task_id="apps/shop.edit/2")
    other_template = replace(SIBLING, id="other", task_id="apps/shop.delete/1")
    assert find_reference(episode, same_task, sibling, other_template) is same_task
    assert find_reference(episode, sibling, other_template) is sibling
    assert find_reference(episode, other_template) is None


def test_reference_of_a_users_task_is_a_run_on_its_site_whose_wording_fits():
    episode = create_episode(CORRECT_ACTIONS)
    sibling = replace(SIBLING, task='Give Grace Hopper the note "Prefers email" and the plan silver.')
    assert find_reference(episode, sibling) is sibling
    assert find_reference(episode, replace(sibling, url="https://other.test/")) is None
    assert find_reference(episode, replace(sibling, task="Delete the account of Grace Hopper.")) is None


@pytest.mark.parametrize("seed", range(8))
def test_injector_changes_exactly_the_step_that_it_reports(seed):
    scenario = SimpleNamespace(answer=None, values={"customer": "Ada Lovelace"})
    task = SimpleNamespace(scenario=scenario, expert=lambda observe: iter(CORRECT_ACTIONS))
    injector = ErrorInjector(task, CORRECT_ACTIONS, random.Random(seed))
    actions = []
    actions.extend(injector.run_script(lambda: FORM_PAGE if actions else LIST_PAGE))
    index = injector.step_index
    resume_index = index + 2 if injector.kind == "skipped_field" else index + 1
    assert actions[index] != CORRECT_ACTIONS[index]
    assert actions[:index] + actions[index + 1 :] == CORRECT_ACTIONS[:index] + CORRECT_ACTIONS[resume_index:]
