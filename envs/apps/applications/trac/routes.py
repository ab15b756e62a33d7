"""Sequences of steps that several of Trac's experts share."""

import re

from memonaut.envs.apps.applications.trac.seed import PASSWORD, USER_NAME
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that log the default user in."""
    yield from navigator.click("Login", "link")
    yield from navigator.type("Username", USER_NAME)
    yield from navigator.type("Password", PASSWORD)
    yield from navigator.click("Login", "button")


def open_active_tickets(navigator: Navigator) -> Script:
    """Yield the actions that open the report of all active tickets."""
    yield from navigator.click("View Tickets", "link")
    yield from navigator.click(re.compile(r"Active Tickets$"), "link")


def submit_search(navigator: Navigator, query: str) -> Script:
    """Yield the actions that search the project for `query`."""
    yield from navigator.type(re.compile("^Search:$"), query)
    yield from navigator.click("Search", "button")


def open_ticket_page(navigator: Navigator, summary: str) -> Script:
    """Yield the actions that open the active ticket with `summary`."""
    yield from open_active_tickets(navigator)
    yield from navigator.click(summary, "link")


def open_admin_panel(navigator: Navigator, panel: str) -> Script:
    """Yield the actions that open the administration panel named `panel`."""
    yield from navigator.click("Admin", "link")
    yield from navigator.click(panel, "link")


def open_milestone(navigator: Navigator, name: str) -> Script:
    """Yield the actions that open the milestone `name` from the roadmap."""
    yield from navigator.click("Roadmap", "link")
    yield from navigator.click(f"Milestone: {name}", "link")


def submit_comment(navigator: Navigator, comment: str) -> Script:
    """Yield the actions that post `comment` on the open ticket."""
    yield from navigator.type(re.compile("^You may use WikiFormatting"), comment)
    yield from navigator.click("Submit changes", "button")
