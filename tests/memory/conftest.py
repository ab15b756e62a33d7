import shutil
import sqlite3
import sys
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from memonaut.cli.main import main
from memonaut.envs import Action, Box, Observation, Segment
from memonaut.memory import Episode, Step, Store
from memonaut.memory.storage.thumbnails import encode_jpeg

STORES_DIRECTORY = Path(__file__).parent / "stores"


@pytest.fixture
def store():
    """The empty home store."""
    with Store() as store:
        yield store


@pytest.fixture
def copy_sample_store():
    """Copies the store of the format `name` to `destination`. It has the episodes "aged", "pinned" and "new"."""
    return lambda name, destination: shutil.copytree(STORES_DIRECTORY / name, destination)


@pytest.fixture
def sample_store(copy_sample_store, tmp_path):
    """A copy of the format 3 store, outside the home directory."""
    with Store(copy_sample_store("format-3", tmp_path / "sample")) as store:
        yield store


@pytest.fixture
def run_sql():
    """Runs `statement` on the database at `path` in a connection of its own, and returns the rows."""

    def run_statement(path, statement):
        with closing(sqlite3.connect(path)) as db, db:
            return db.execute(statement).fetchall()

    return run_statement


@pytest.fixture
def run_memory_command(monkeypatch, capsys):
    """Runs `memonaut memory ARGUMENTS` in this process, and returns its exit status and output."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["memonaut", "memory", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        captured = capsys.readouterr()
        return exit_info.value.code, captured.out + captured.err

    return run_command


@pytest.fixture
def create_episode():
    """Returns a finished episode whose first page shows `text`, and whose two pages have distinct screenshots."""

    def create_page(text, url, **fields):
        screenshot = encode_jpeg(Image.new("RGB", (400, 40), zlib.crc32(text.encode()) % 2**24))
        segments = (Segment(text, Box(0, 0, 99, 20), 0, 0),)
        return Observation(url, "Shop", segments=segments, screenshot=screenshot, **fields)

    def create_one(name, text="Tea", url="https://shop.test/", action=None, **page_fields):
        step = Step(create_page(text, url, **page_fields), action or Action("back"))
        final = create_page(f"End {name}", url)
        return Episode(f"Errand {name}", url, name, status="answered", success=True, steps=[step], final=final)

    return create_one
