import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from memonaut.envs import Action, Box, Element, InputError, Observation, Segment, StoreError
from memonaut.memory import Episode, Source, Step, Store
from memonaut.memory.ledger import search
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.stated import list_stated_facts
from memonaut.memory.storage.integrity import find_problems


def create_detailed_episode(step_count=2):
    observation = Observation(
        "https://example.com/",
        "Tea'; DROP TABLE steps; --",
        (Element(1, "combobox", "緑茶", Box(1, 2, 3, 4), 0, "a", ("focused",), ("a", "b")),),
        (Segment("Price 4", Box(5, 6, 7, 8), 1, 0),),
        screenshot=b"pixels",
    )
    action = Action("drag", 1, "x", (1.5, 2), (3, 4))
    step = Step(observation, action, "why", 0.7, (("back", 0.2),), (Source("abc", 0, 3, "working", 0.9),), {"act": 0.1})
    final = replace(observation, screenshot=b"end")
    return Episode("Buy tea", observation.url, success=True, steps=[step] * step_count, final=final)


def test_loaded_episode_equals_the_saved_one(tmp_path):
    saved = create_detailed_episode()
    with Store(tmp_path) as store:
        store.save(saved)
    with Store(tmp_path) as store:
        loaded = store.load(saved.id)
    assert loaded == saved
    assert [loaded.steps[1].observation.screenshot, loaded.final.screenshot] == [b"pixels", b"end"]


def test_headers_have_no_steps(store):
    saved = create_detailed_episode()
    store.save(saved)
    assert store.headers() == [replace(saved, steps=[], final=None)]


def test_equal_screenshots_are_stored_once(store, home):
    store.save(create_detailed_episode(step_count=5))
    assert len(list(home.glob("images/*/*"))) == 2


def test_failed_save_writes_nothing(store, monkeypatch):
    monkeypatch.setattr(store.tables.steps, "write_final_observation", Mock(side_effect=OSError("No space")))
    with pytest.raises(StoreError, match="No space"):
        store.save(create_detailed_episode())
    assert store.count_episodes() == 0


def test_home_store_is_private(store, home):
    store.save(create_detailed_episode())
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in (home, home / "episodes.db", home / "images")} == {0}


def test_existing_home_directory_becomes_private(home):
    home.mkdir(0o755)
    Store().close()
    assert stat.S_IMODE(home.stat().st_mode) == 0o700


def test_concurrent_writers_can_create_a_store(tmp_path):
    def save_episode(_):
        with Store(tmp_path) as store:
            store.save(create_detailed_episode(step_count=20))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save_episode, range(8)))
    with Store(tmp_path) as store:
        assert [len(store.load(header.id).steps) for header in store.headers()] == [20] * 8


@pytest.mark.parametrize("scenario", ["kills", "writers", "full_disk"])
def test_store_stays_consistent_under_stress(scenario, tmp_path):
    command = [sys.executable, Path(__file__).with_name("stress.py"), scenario, tmp_path / "store"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-2000:]
    assert json.loads(result.stdout)["steps"] > 20


@pytest.mark.parametrize("name", ["format-2", "format-3"])
def test_store_of_each_format_opens_with_all_its_content(copy_sample_store, tmp_path, name):
    with Store(copy_sample_store(name, tmp_path / name)) as store:
        episodes = {header.id: store.load(header.id) for header in store.headers()}
        assert list(episodes) == ["aged", "pinned", "new"]
        assert {(episode.answer, len(episode.steps)) for episode in episodes.values()} == {("$4", 2)}
        assert all(step.observation.screenshot for episode in episodes.values() for step in episode.steps)
        assert episodes["aged"].steps[0].observation.full_size == (480, 270)
        assert episodes["new"].claims[0].kind == "observed"
        assert [fact.text for fact in list_stated_facts(store)] == ["My tea is green"]
        assert store.tables.headers.get_pinned_ids() == {"pinned"}
        assert store.tables.settings.get_values()["full_size"] == 1
        assert bool(store.get_blocklist().find_spans("Greengage")) == (name == "format-3")
        assert search(store, "price")[0].text == "Price: $4"
        assert list(find_problems(store)) == []


def test_newer_format_is_refused_without_changes(tmp_path, run_sql):
    path = tmp_path / "episodes.db"
    run_sql(path, "PRAGMA user_version = 99")
    content = path.read_bytes()
    with pytest.raises(StoreError, match="newer Memonaut"):
        Store(tmp_path)
    assert path.read_bytes() == content


def test_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "episodes.db").write_text("plain text, " * 99)
    with pytest.raises(StoreError, match="not a database"):
        Store(tmp_path)


@pytest.mark.parametrize("method_name, arguments", [("load", ()), ("pin", ()), ("mark", (True,))])
def test_unknown_episode_id_is_named(store, method_name, arguments):
    with pytest.raises(InputError, match="no episode 'x'"):
        getattr(store, method_name)("x", *arguments)


@pytest.mark.parametrize("settings, expected", [({"size": 1}, "'size' is an unknown"), ({"cache_mb": -1}, "got -1")])
def test_invalid_setting_is_named_and_nothing_is_stored(store, settings, expected):
    with pytest.raises(InputError, match=expected):
        store.configure(full_size=3, **settings)
    assert store.tables.settings.get_configured_values() == {}


def test_encoding_cache_evicts_the_oldest_entry_past_its_limit(store, create_episode):
    store.save(create_episode("a"))
    store.configure(cache_mb=1)
    computed_parts = []

    def compute_arrays():
        computed_parts.append(part)
        return {"x": np.zeros(400_000, np.uint8)}

    with Bank(store) as bank:
        for part in "abcbca":
            bank.cache.get_or_compute("a", part, "v", compute_arrays)
    assert computed_parts == list("abca")
