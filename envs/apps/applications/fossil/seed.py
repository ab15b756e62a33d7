"""Fossil's seed data, as artifacts in Fossil's file format."""

import hashlib
import tomllib
from datetime import datetime, timedelta
from operator import itemgetter
from pathlib import Path

from memonaut.envs.apps.state import Row, State

USER_NAME = "maintainer"
PASSWORD = "amber-shutter-41"
SEED = tomllib.loads(Path(__file__).with_name("seed.toml").read_text(encoding="utf-8"))
RELEASES: dict[str, dict[str, str]] = SEED["releases"]
START_TIME = datetime(2025, 5, 5, 9)
TICKET_COLUMNS = ("title", "type", "status", "severity", "priority", "foundin", "login", "icomment")


def build_artifacts() -> list[str]:
    """Return the artifacts of all tickets, forum threads and wiki pages."""
    artifacts = []
    for index, row in enumerate(SEED["tickets"]):
        fields = dict(zip(TICKET_COLUMNS, row, strict=True)) | {"mimetype": "text/plain", "resolution": "Open"}
        field_cards = [f"J {name} {_escape_spaces(value)}" for name, value in sorted(fields.items())]
        ticket_id = hashlib.sha1(fields["title"].encode()).hexdigest()
        artifacts.append(_build_artifact(index, [*field_cards, f"K {ticket_id}", f"U {fields['login']}"]))
    for index, (title, author, text) in enumerate(SEED["threads"]):
        artifacts.append(_build_artifact(index, [f"H {_escape_spaces(title)}", *_build_text_cards(author, text)]))
    for name, text in {**SEED["wiki"], "Releases": _format_releases()}.items():
        artifacts.append(_build_artifact(0, [f"L {_escape_spaces(name)}", *_build_text_cards(USER_NAME, text)]))
    return artifacts


def _format_releases() -> str:
    lines = ["| Release | Version | Date | Manager |", "|---|---|---|---|"]
    for name, release in RELEASES.items():
        lines.append(f"| {name} | {release['version']} | {release['date']} | {release['manager']} |")
    return "\n".join(lines) + "\n"


def _escape_spaces(value: str) -> str:
    return value.replace(" ", r"\s")


def _build_text_cards(author: str, text: str) -> list[str]:
    return ["N text/x-markdown", f"U {author}", f"W {len(text.encode())}\n{text}"]


def _build_artifact(day_index: int, cards: list[str]) -> str:
    """Return `cards` between the date card and the checksum card."""
    timestamp = START_TIME + timedelta(days=day_index)
    body = "\n".join([f"D {timestamp.isoformat()}", *cards, ""])
    return f"{body}Z {hashlib.md5(body.encode()).hexdigest()}\n"


def list_members(state: State) -> list[Row]:
    """Return the users of `state` other than the default user and Fossil's built-in categories."""
    logins = {login for login, _, _ in SEED["users"]}
    return [user for user in state["users"].values() if user["login"] in logins]


def list_tickets(state: State) -> list[Row]:
    """Return the tickets of `state`, ordered by title."""
    return sorted(state["tickets"].values(), key=itemgetter("title"))
