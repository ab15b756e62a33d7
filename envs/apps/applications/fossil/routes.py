"""Sequences of steps that several of Fossil's experts share."""

import re

from memonaut.envs.apps.applications.fossil.seed import PASSWORD, USER_NAME
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that log the default user in from the login page."""
    yield from navigator.type("User ID", USER_NAME)
    yield from navigator.type("Password", PASSWORD)
    yield from navigator.click("Login", "button")


def open_report(navigator: Navigator, title: str) -> Script:
    """Yield the actions that open the ticket report `title`."""
    yield from navigator.click("Tickets", "link")
    yield from navigator.click("Reports", "link")
    yield from navigator.click(title, "link")


def open_ticket(navigator: Navigator, title: str) -> Script:
    """Yield the actions that open the page of the ticket `title`."""
    yield from open_report(navigator, "All Tickets")
    yield from navigator.click(re.compile("^[0-9a-f]{10}$"), "link", near=title)


def open_ticket_editor(navigator: Navigator, title: str) -> Script:
    """Yield the actions that open the form that edits the ticket `title`."""
    yield from open_report(navigator, "All Tickets")
    yield from navigator.click(re.compile("^edit$"), "link", near=title)


def open_user_list(navigator: Navigator) -> Script:
    """Yield the actions that open the list of users."""
    yield from navigator.click("Admin", "link")
    yield from navigator.click("Users", "link")


def submit_search(navigator: Navigator, section: str, query: str) -> Script:
    """Yield the actions that search `section`, which is Tickets, Wiki or Forum, for `query`."""
    yield from navigator.click(section, "link")
    yield from navigator.type(re.compile(""), query)  # the page's only field, which has no label
    yield from navigator.click(f"Search {section}", "button")


def submit_after_preview(navigator: Navigator) -> Script:
    """Yield the actions that submit a ticket or a post, which Fossil allows only after a preview."""
    yield from navigator.click("Preview", "button")
    yield from navigator.click("Submit", "button")


def submit_reply(navigator: Navigator, title: str, text: str) -> Script:
    """Yield the actions that reply with `text` to the forum thread `title`."""
    yield from navigator.click("Forum", "link")
    yield from navigator.click(title, "link")
    yield from navigator.click("Reply", "button")
    yield from navigator.type("Content", text)
    yield from submit_after_preview(navigator)
