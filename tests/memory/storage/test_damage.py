import json
import os
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from memonaut.envs import StoreError
from memonaut.memory import Store
from memonaut.memory.forgetting import execute_plan, plan
from memonaut.memory.ledger import search
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.stated import state
from memonaut.memory.storage.archive_writer import export_store
from memonaut.memory.storage.importer import import_episodes
from memonaut.memory.storage.integrity import find_problems

NOBODY_UID = 65534
PAGE_BYTES = 4096


@pytest.fixture
def filled_home(home, create_episode):
    with Store() as store:
        store.save(create_episode("first", "Greengage"))
        store.save(create_episode("second", "Damson"))
        search(store, "errand")
    return home


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def rewrite_archive(source, destination, prefix, change):
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(destination, "w") as copy:
        changed_name = next(name for name in original.namelist() if name.startswith(prefix))
        for name in original.namelist():
            copy.writestr(name, change(original.read(name)) if name == changed_name else original.read(name))


def test_import_does_not_turn_the_default_into_a_budget(filled_home, tmp_path):
    def convert_to_first_release(content):
        manifest = json.loads(content)
        del manifest["blocklist"]
        return json.dumps(manifest | {"settings": {"full_size": 50, "cache_mb": 1000}})

    with Store() as store:
        export_store(store, tmp_path / "new.zip")
    rewrite_archive(tmp_path / "new.zip", tmp_path / "old.zip", "memonaut.json", convert_to_first_release)
    for name in ("new", "old"):
        with Store(tmp_path / name) as other:
            assert import_episodes(other, tmp_path / f"{name}.zip")["imported"] == 2
            assert "full_size" not in other.tables.settings.get_configured_values()


@pytest.mark.parametrize(
    "damage",
    [
        "garbled screenshot",
        "missing screenshot",
        "UPDATE steps SET observation = '{' WHERE episode = 'first' AND number = 0",
        "UPDATE steps SET observation = x'789c00' WHERE episode = 'first' AND number = 0",
        "UPDATE steps SET step = CAST(x'7bff' AS TEXT) WHERE episode = 'first' AND number = 0",
        "UPDATE steps SET step = x'5b5d' WHERE episode = 'first' AND number = 0",
        "UPDATE episodes SET status = 'x', started = '?' WHERE id = 'first'",
    ],
)
def test_damage_costs_one_item_is_named_and_can_be_forgotten(filled_home, tmp_path, run_sql, damage):
    with Store() as store:
        intact = store.load("second")
        (screenshot,) = filled_home.glob(f"images/*/{store.list_screenshot_digests('first')[0]}.jpg")
        if damage == "garbled screenshot":
            screenshot.write_bytes(b"garbled")
        elif damage == "missing screenshot":
            screenshot.unlink()
        else:
            run_sql(filled_home / "episodes.db", damage)
        (problem,) = find_problems(store)
        assert "episode first" in problem
        assert export_store(store, tmp_path / "export.zip")["damaged"] == [problem]
        with Store(tmp_path / "copy") as copy:
            assert import_episodes(copy, tmp_path / "export.zip")["imported"] == 2
            assert copy.load("second") == intact
            assert copy.load("first").final.screenshot
        assert search(store, "damson")
        assert execute_plan(store, plan(store, text="Damson"))["removed"] == ["second"]
        assert execute_plan(store, plan(store, ["first"]))["removed"] == ["first"]
        assert list(find_problems(store)) == []
    assert not any(b"greengag" in content.lower() for content in read_files(filled_home).values())


def test_forget_searches_what_remains_of_a_damaged_page(filled_home, run_sql):
    run_sql(filled_home / "episodes.db", "UPDATE steps SET observation = substr(observation, 2) WHERE number = 0")
    with Store() as store:
        result = execute_plan(store, plan(store, text="Greengage"))
    assert result["removed"] == ["first"]
    assert result["unsearched"] == ["The page of step 0 of episode second can't be read."]


@pytest.mark.parametrize("prefix, count, name", [("images/", 2, "episode first"), ("episodes/0", 1, "episodes/0.json")])
def test_damaged_archive_member_is_skipped_and_named(filled_home, tmp_path, caplog, prefix, count, name):
    with Store() as store:
        export_store(store, tmp_path / "good.zip")
    rewrite_archive(tmp_path / "good.zip", tmp_path / "bad.zip", prefix, lambda content: content[:-9])
    with Store(tmp_path / "copy") as copy:
        assert import_episodes(copy, tmp_path / "bad.zip")["imported"] == count
    assert name in caplog.text


@pytest.mark.parametrize("intact_bytes", [0, PAGE_BYTES], ids=["header", "pages"])
@pytest.mark.parametrize("operation", ["search", "recall", "cache", "verify", "forget"])
def test_damaged_index_is_rebuilt(filled_home, create_episode, run_sql, operation, intact_bytes):
    path = filled_home / "bank.db"
    content = path.read_bytes()
    path.write_bytes(content[:intact_bytes].ljust(len(content), b"\xab"))
    with Store() as store, Bank(store) as bank:
        operations = {
            "search": lambda: search(store, "damson")[0].text == "Damson",
            "recall": lambda: len(bank.search_episodes(create_episode("new"))) == 2,
            "cache": lambda: bank.cache.get_or_compute("first", "part", "v", lambda: {"x": np.ones(1)})["x"] == 1,
            "verify": lambda: list(find_problems(store)) == [],
            "forget": lambda: execute_plan(store, plan(store, ["first"]))["removed"] == ["first"],
        }
        assert operations[operation]()
    assert run_sql(path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("size", [None, 0, 1, 100, 3 * PAGE_BYTES])
def test_truncated_database_is_detected_and_nothing_is_deleted(filled_home, run_memory_command, size):
    path = filled_home / "episodes.db"
    if size is None:
        path.unlink()
    else:
        os.truncate(path, size)
    screenshots = read_files(filled_home / "images")
    status, output = run_memory_command("verify", "--json")
    assert (status, json.loads(output)["sound"]) == (1, False)
    assert run_memory_command("forget", "--text", "Plum", "--yes")[0] == 2
    assert read_files(filled_home / "images") == screenshots


def test_truncated_database_without_screenshots_is_detected(home):
    with Store() as store:
        state(store, "City: Oslo")
    os.truncate(home / "episodes.db", 0)
    with pytest.raises(StoreError, match="is empty"):
        Store()


@contextmanager
def drop_root_privileges():
    """Root can write to any file."""
    is_root = os.getuid() == 0
    if is_root:
        os.setresuid(NOBODY_UID, NOBODY_UID, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.mark.parametrize("name", ["format-2", "format-3"])
def test_read_only_home_can_be_listed_searched_and_exported(name, monkeypatch, copy_sample_store, run_memory_command):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o777)
        home = copy_sample_store(name, Path(directory) / "home")
        for path in (*home.rglob("*"), home):
            path.chmod(0o555)
        files = read_files(home)
        run_memory_command("search", "price")  # imports what the commands need
        monkeypatch.setenv("MEMONAUT_HOME", str(home))
        with drop_root_privileges():
            assert run_memory_command("list")[1].count("\n") == 3
            assert "Price: $4" in run_memory_command("search", "price")[1]
            assert run_memory_command("verify")[0] == 0
            assert "Wrote 3 episodes" in run_memory_command("export", Path(directory) / "export.zip")[1]
            status, output = run_memory_command("add", "City: Oslo")
        assert (status, "is read-only" in output) == (2, True)
        assert read_files(home) == files
        assert not home.stat().st_mode & 0o222


@pytest.mark.parametrize(
    "statement, expected",
    [
        ("UPDATE audit SET entry = replace(entry, 'text', 'site')", "altered at entry 1"),
        ("DELETE FROM audit WHERE number = 2", "missing from the end"),
        ("UPDATE steps SET number = 3 WHERE number = 1", "lacks a step"),
        ("UPDATE steps SET observation = '{'", "can't be read"),
        ("UPDATE steps SET screenshot = 'ab'", "missing or damaged"),
    ],
)
def test_verify_names_the_problem(filled_home, store, run_sql, statement, expected):
    execute_plan(store, plan(store, text="Plum"))
    run_sql(filled_home / "episodes.db", statement)
    assert expected in " ".join(find_problems(store))
