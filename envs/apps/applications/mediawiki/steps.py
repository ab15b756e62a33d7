"""Expert steps that several MediaWiki templates share."""

import re

from memonaut.envs.apps.applications.mediawiki.seed import PASSWORD, USERNAME
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script

TEXT_FIELD = "Wikitext source editor"


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that log the default user in."""
    yield from navigator.click("Log in", "link")
    yield from navigator.type("Username", USERNAME)
    yield from navigator.type("Password", PASSWORD)
    yield from navigator.click("Log in", "button")


def submit_search(navigator: Navigator, query: str) -> Script:
    """Yield the actions that open the page titled `query`, or else the search results."""
    yield from navigator.type("Search Valleypedia", query)
    yield from navigator.click("Go", "button")


def open_page(navigator: Navigator, title: str) -> Script:
    """Yield the actions that open the page `title`, through a link if the current page has one."""
    if navigator.find_element(title, "link"):
        yield from navigator.click(title, "link")
    else:
        yield from submit_search(navigator, title)


def open_page_action(navigator: Navigator, title: str, action_name: str) -> Script:
    """Yield the actions that open the entry `action_name` in the More menu of the page `title`."""
    yield from open_page(navigator, title)
    yield from navigator.click(re.compile("^More"))
    yield from navigator.click(action_name, "link")
