"""The expert steps that Roundup's templates share."""

import re

from memonaut.envs.apps.applications.roundup.seed import User
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script

ANY_NAME = re.compile("")  # for a control without a label


def submit_login(navigator: Navigator, user: User) -> Script:
    """Yield the actions that log `user` in."""
    yield from navigator.type(re.compile(r"(?i)^login\b"), user.username)
    yield from navigator.type(re.compile(r"(?i)password"), user.password)
    yield from navigator.click("Login", "button")


def submit_search(navigator: Navigator, text: str) -> Script:
    """Yield the actions that search for `text` in the header's search box, the first field of each page."""
    yield from navigator.type(ANY_NAME, text)
    yield from navigator.click("Search", "button")


def submit_comment(navigator: Navigator, title: str, comment: str) -> Script:
    """Yield the actions that add `comment` to the issue `title`, from an issue list."""
    yield from navigator.click(title, "link")
    yield from navigator.type("Change Note", comment)
    yield from navigator.click("Submit Changes", "button")


def submit_issue(navigator: Navigator, title: str, priority: str, assignee: str, note: str = "") -> Script:
    """Yield the actions that create an issue."""
    yield from navigator.click("Create New", "link")
    yield from navigator.type("Title", title)
    yield from navigator.select("Priority", priority)
    yield from navigator.select("Assigned To", assignee)
    yield from navigator.type("Change Note", note)
    yield from navigator.click("Submit New Entry", "button")
