"""Expert steps that several Shaarli templates share."""

from memonaut.envs.apps.applications.shaarli.seed import PASSWORD, USERNAME
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.state import Row
from memonaut.envs.tasks import Script


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that log the default user in."""
    yield from navigator.click("Login", "link")
    yield from navigator.type("Username", USERNAME)
    yield from navigator.type("Password", PASSWORD)
    yield from navigator.click("Login", "button")


def search_text(navigator: Navigator, text: str) -> Script:
    """Yield the actions that search the bookmark list for `text`."""
    yield from navigator.type("Search text", text)
    yield from navigator.click("Search", "button")


def click_bookmark_control(navigator: Navigator, title: str, control_name: str) -> Script:
    """Yield the actions that find the bookmark `title` and click its link `control_name`."""
    if not navigator.find_element(control_name, "link", near=title):
        yield from search_text(navigator, title)
    yield from navigator.click(control_name, "link", near=title)


def read_fact(navigator: Navigator, bookmark: Row) -> Script:
    """Yield the actions that show the fact in the description of the seed record `bookmark`."""
    value = bookmark["fact"]["value"]
    if not navigator.has_text(value):
        yield from search_text(navigator, bookmark["title"])
    yield from navigator.read(value)


def open_tool(navigator: Navigator, name: str) -> Script:
    """Yield the actions that open the entry `name` of the Tools page."""
    yield from navigator.click("Tools", "link")
    yield from navigator.click(name, "link")
