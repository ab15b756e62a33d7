"""The expert steps that DokuWiki's templates share."""

import re

from memonaut.envs.apps.applications.dokuwiki.seed import Page, User
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script

ANY_NAME = re.compile("")  # for a control without a label
EDIT_LINK_NAME = re.compile("^Edit this page")


def submit_login(navigator: Navigator, user: User) -> Script:
    """Yield the actions that log `user` in."""
    yield from navigator.click("Log In", "link")
    yield from navigator.type("Username", user.login)
    yield from navigator.type("Password", user.password)
    yield from navigator.click("Log In", "button")


def submit_search(navigator: Navigator, text: str) -> Script:
    """Yield the actions that search for `text` in the header's search box, the first field of each page."""
    yield from navigator.type(ANY_NAME, text)
    yield from navigator.click("Search", "button")


def navigate_to_page(navigator: Navigator, page: Page) -> Script:
    """Yield the actions that open `page` from the start page. The last link of a name is not a breadcrumb."""
    yield from navigator.click(page.section, "link", index=-1)
    yield from navigator.click(page.title, "link", index=-1)


def open_admin_tool(navigator: Navigator, name: str) -> Script:
    """Yield the actions that open the administration tool `name`."""
    yield from navigator.click("Admin", "link")
    yield from navigator.click(name, "link")


def submit_new_page(navigator: Navigator, identifier: str, text: str) -> Script:
    """Yield the actions that create the page `identifier`, through the link that a search for it offers."""
    yield from submit_search(navigator, identifier)
    yield from navigator.click(f":{identifier}", "link")
    yield from _save_source(navigator, text)


def append_paragraph(navigator: Navigator, page: Page, text: str) -> Script:
    """Yield the actions that open `page` from the start page and add `text` to its end."""
    yield from navigate_to_page(navigator, page)
    yield from navigator.hover(EDIT_LINK_NAME, "link")  # the icon's label appears on hover
    yield from navigator.click(EDIT_LINK_NAME, "link")
    yield from _save_source(navigator, f"{page.source}\n\n{text}")


def _save_source(navigator: Navigator, source: str) -> Script:
    yield from navigator.type(ANY_NAME, source, index=1)  # the editor follows the search box
    yield from navigator.click("Save", "button")
