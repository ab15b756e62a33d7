import io
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from PIL import Image

from memonaut.agent import Agent
from memonaut.envs import Action, Box, Observation, Segment
from memonaut.envs.tasks import Task
from memonaut.memory import Episode, Step, Store
from memonaut.memory.ageing import age, enforce_budget
from memonaut.memory.storage.thumbnails import encode_jpeg


def get_screenshot_width(store, episode_id):
    return Image.open(io.BytesIO(store.load(episode_id).final.screenshot)).width


def create_full_size_episode(episode_id, colour, status="answered"):
    screenshot = encode_jpeg(Image.new("RGB", (1280, 720), colour))
    observation = Observation("u", segments=(Segment("Hi", Box(1, 2, 30, 20), 0, 0),), screenshot=screenshot)
    return Episode("Look", "u", episode_id, status=status, steps=[Step(observation, Action("wait"))], final=observation)


@pytest.fixture
def episodes(store):
    """The episodes of `store`, which has a budget of one. The first and the last have the same screenshot."""
    episodes = [
        create_full_size_episode("duplicate", "red"),
        create_full_size_episode("old", "blue"),
        create_full_size_episode("pinned", "green"),
        create_full_size_episode("running", "pink", status="running"),
        create_full_size_episode("newest", "red"),
    ]
    for episode in episodes:
        store.save(episode)
    store.pin("pinned")
    store.configure(full_size=1)
    return {episode.id: episode for episode in episodes}


def test_only_old_unpinned_finished_episodes_age(store, episodes):
    assert age(store) == 2
    widths = {episode_id: get_screenshot_width(store, episode_id) for episode_id in episodes}
    assert widths == {"duplicate": 384, "old": 384, "pinned": 1280, "running": 1280, "newest": 1280}


def test_episode_ages_once(store, episodes):
    age(store)
    assert age(store) == 0


def test_ageing_changes_only_the_screenshot(store, episodes):
    age(store)
    (original,) = episodes["old"].steps
    (aged_step,) = store.load("old").steps
    observation = replace(original.observation, screenshot=aged_step.observation.screenshot, full_size=(1280, 720))
    assert aged_step == replace(original, observation=observation)


def test_ageing_deletes_only_the_originals_that_are_unused(store, home, episodes):
    age(store)
    assert len(list(home.glob("images/*/*"))) == 5  # red, green and pink, and thumbnails of red and blue


@pytest.mark.parametrize("is_home, expected_widths", [(True, [384, 1280]), (False, [1280, 1280])])
def test_runs_age_only_the_home_store(site, create_scripted_policy, tmp_path, is_home, expected_widths):
    with Agent(create_scripted_policy(("answer", None, "done")), "none").session(
        None if is_home else tmp_path / "out"
    ) as loop:
        loop.store.configure(full_size=1)
        episode_ids = [loop.run(Task("", "Look", site.add_page(text))).id for text in ("One", "Two")]
        assert [get_screenshot_width(loop.store, episode_id) for episode_id in episode_ids] == expected_widths


def test_episodes_of_format_1_are_pinned_by_the_upgrade(tmp_path):
    old_episode = create_full_size_episode("old", "white")
    with Store(tmp_path) as store:
        store.save(old_episode)
    with closing(sqlite3.connect(tmp_path / "episodes.db")) as db:
        db.executescript(
            "DROP TABLE pins; DROP TABLE stated; DROP TABLE settings; DROP INDEX steps_at_full_size; PRAGMA user_version = 1;"
            "UPDATE steps SET observation = json_remove(observation, '$.full_size'), step = json_remove(step, '$.claims', '$.memory_tokens')"
        )
    with Store(tmp_path) as store:
        store.configure(full_size=0)
        store.save(create_full_size_episode("new", "red"))
        assert age(store) == 1
        assert store.load("old") == old_episode
        assert get_screenshot_width(store, "old") == 1280


@pytest.mark.parametrize(
    "commands, aged_by_commands, aged_by_next_run",
    [
        ([], 0, 0),
        ([["--cache-mb", 5]], 0, 0),
        ([[]], 2, 0),
        ([["--full-size", 51]], 1, 1),
        ([["--full-size", 51], ["--keep-all"]], 1, 0),
    ],
)
def test_runs_age_only_under_a_budget(
    store, create_episode, run_memory_command, commands, aged_by_commands, aged_by_next_run
):
    for index in range(52):
        store.save(create_episode(f"e{index}"))
    for arguments in commands:
        run_memory_command("age", *arguments)
    assert sum(store.load(header.id).final.full_size is not None for header in store.headers()) == aged_by_commands
    store.save(create_episode("later"))
    assert enforce_budget(store) == aged_by_next_run
