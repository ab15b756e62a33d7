"""Shaarli's default user and seed bookmarks."""

import tomllib
from functools import cache
from pathlib import Path

from memonaut.envs.apps.state import Row

USERNAME = "robin"
PASSWORD = "juniper-Kite-58"


@cache
def load_bookmarks() -> list[Row]:
    """Return the seed bookmarks, indexed by ID. A bookmark's `fact` is a named value that its description states."""
    return tomllib.loads(Path(__file__).with_name("seed.toml").read_text(encoding="utf-8"))["bookmarks"]


def list_bookmarks_with_facts() -> list[Row]:
    """Return the seed bookmarks that have a `fact`."""
    return [bookmark for bookmark in load_bookmarks() if "fact" in bookmark]
