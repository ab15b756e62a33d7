import random

import pytest

from memonaut.envs import Action
from memonaut.memory import Episode, Step
from memonaut.memory.baselines import ReplayMemory, TextMemory
from memonaut.train.data.drills import build_page

NEXT_BUTTON = ("button", "Next")


def create_clicking_episode(task, *pages, success=None):
    """Return an episode that clicks the last element of each (title, items...) in `pages`."""
    observations = [build_page(items, title) for title, *items in pages]
    steps = [Step(observation, Action("click", observation.elements[-1].id)) for observation in observations]
    return Episode(task, "", success=success, steps=steps)


def create_expired_history(*lines):
    """Return an episode whose only expired step showed `lines`."""
    return create_clicking_episode("Return it", ("Order", *lines, NEXT_BUTTON), *[("Terms", NEXT_BUTTON)] * 3)


def create_settings_episode(task, section, *switches, success=True):
    items = [item for switch in switches for item in (switch, ("checkbox", switch))]
    return create_clicking_episode(task, ("Settings", ("link", section)), (section, *items), success=success)


@pytest.mark.parametrize(
    "lines, label, expected",
    [
        (["Batch code: A1", "Locker code: B2", "Locker size: 4"], "Your locker code", ["- Locker code: B2"]),
        (["Batch code", "A1", "Locker code", "B2"], "Locker codes", ["- Locker code", "- B2"]),
        (["注文番号 A1", "電話番号 B2", "住所 C3"], "電話", ["- 電話番号 B2"]),
        (['a "NEAR(" OR * b 7', "c 1", "d 2"], '"NEAR(" *', ['- a "NEAR(" OR * b 7']),
    ],
)
def test_line_that_matches_an_empty_field_is_recalled_first(lines, label, expected):
    recollection = TextMemory().recall(create_expired_history(*lines), build_page([("textbox", label)]))
    assert list(recollection.lines[: 1 + len(expected)]) == ["on Order", *expected]
    assert (recollection.sources[0].first_step, recollection.sources[0].role) == (0, "working")


@pytest.mark.parametrize("budget, has_lines", [(1, False), (10, False), (48, True), (200, True)])
def test_recalled_lines_are_verbatim_and_within_the_budget(budget, has_lines):
    rng = random.Random(0)
    words = ["batch", "locker", "code", "size", "K7", "émail", "42"]
    lines = [" ".join(rng.choices(words, k=rng.randint(1, 12))) for _ in range(60)]
    recollection = TextMemory(budget, len).recall(
        create_expired_history(*lines), build_page([("textbox", "locker code")])
    )
    assert bool(recollection.lines) == has_lines
    assert sum(len(line) + 1 for line in recollection.lines) <= budget
    assert {line.removeprefix("- ") for line in recollection.lines[1:]} <= set(lines)


def test_reused_memory_does_not_mix_episodes():
    memory = TextMemory()
    form = build_page([("textbox", "Code")])
    memory.recall(create_expired_history("Code 1"), form)
    assert memory.recall(create_expired_history("Code 2"), form).lines == ("on Order", "- Code 2")


def test_newest_verified_procedure_that_matches_the_task_is_recalled_first():
    earlier = [
        create_settings_episode("Turn on night mode", "Old section", "Night mode"),
        create_settings_episode("Enable sounds", "New section", "Night mode", "Sounds"),
        create_settings_episode("Turn on night mode", "Failed", "Night mode", success=False),
        create_settings_episode("Turn on night mode", "Claimed", "Night mode", success=None),
        create_settings_episode("Turn on tips", "Unrelated", "Tips"),
    ]
    lines = TextMemory().recall(create_clicking_episode("Turn on night mode"), build_page([]), earlier).lines
    assert lines[:3] == ("earlier: Enable sounds", "click New section", "- Night mode")
    assert {"click Old section", "click Failed", "click Claimed"}.isdisjoint(lines)


@pytest.mark.parametrize("memory_class", [TextMemory, ReplayMemory])
def test_episode_is_not_recalled_as_its_own_earlier_episode(memory_class):
    episode = create_settings_episode("Turn on tips", "Here", "Tips")
    assert memory_class().recall(episode, build_page([]), [episode]).lines == ()


@pytest.fixture
def five_step_episode():
    return create_clicking_episode("Go", *[(f"Page {index}", f"Code {index}", NEXT_BUTTON) for index in range(5)])


def test_replay_recalls_earlier_episodes_then_all_expired_steps(five_step_episode):
    earlier = [create_settings_episode("Enable tips", "Here", "Tips")]
    lines = ReplayMemory().recall(five_step_episode, build_page([]), earlier).lines
    assert lines[0] == "earlier: Enable tips"
    assert lines[-6:] == ("on Page 0", "- Code 0", "click Next", "on Page 1", "- Code 1", "click Next")


def test_replay_drops_the_oldest_step_first(five_step_episode):
    assert ReplayMemory(40, len).recall(five_step_episode, build_page([])).lines == (
        "on Page 1",
        "- Code 1",
        "click Next",
    )
