"""Trac's seed data and its default user."""

import tomllib
from pathlib import Path

from memonaut.envs.apps.state import Row, State

USER_NAME = "admin"
PASSWORD = "tidal-compass-58"
SEED_FILE = Path(__file__).with_name("seed.toml")
ENVIRONMENTS: dict[str, dict[str, str]] = tomllib.loads(SEED_FILE.read_text(encoding="utf-8"))["environments"]


def list_active_tickets(state: State) -> list[Row]:
    """Return the tickets of `state` that are not closed."""
    return [ticket for ticket in state["tickets"].values() if ticket["status"] != "closed"]
