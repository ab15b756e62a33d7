"""Sequences of steps that several of phpLiteAdmin's experts share."""

import re
from collections.abc import Mapping

from memonaut.envs.actions import Action
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.experts import ExpertLookupError
from memonaut.envs.tasks import Script

PASSWORD = "roasted-ledger-93"
PAGE_SIZE = 15


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that log in from the login page."""
    yield from navigator.type("Password", PASSWORD)
    yield from navigator.click("Log In", "button")


def open_table(navigator: Navigator, table: str) -> Script:
    """Yield the actions that show the first page of rows of `table`."""
    yield from navigator.click(table, "link")


def open_table_tab(navigator: Navigator, table: str, tab: str) -> Script:
    """Yield the actions that open `tab` of `table`, such as Search or Insert."""
    yield from open_table(navigator, table)
    yield from navigator.click(tab, "link")


def find_row(navigator: Navigator, table: str, name: str) -> Script:
    """Yield the actions that show the page of `table` that has the row `name`."""
    yield from open_table(navigator, table)
    if not navigator.has_text(name) and navigator.find_element("→", "button"):
        yield from navigator.click("→", "button")
    yield from navigator.read(name)


def type_values(navigator: Navigator, values: Mapping[str, object]) -> Script:
    """Yield the actions that fill the fields of the columns in `values`. Only a field's row names its column."""
    for column, value in values.items():
        field = navigator.find_element(re.compile(""), "textbox", near=column)
        if field is None:
            raise ExpertLookupError(f"The page {navigator.observation.url} has no field for the column {column!r}.")
        yield from navigator.perform(Action("type", field.id, str(value)))


def submit_search(navigator: Navigator, table: str, column: str, value: object) -> Script:
    """Yield the actions that search `table` for the rows whose `column` is `value`."""
    yield from open_table_tab(navigator, table, "Search")
    yield from type_values(navigator, {column: value})
    yield from navigator.click("Search", "button")


def submit_insert(navigator: Navigator, table: str, values: Mapping[str, object]) -> Script:
    """Yield the actions that insert a row with `values` into `table`."""
    yield from open_table_tab(navigator, table, "Insert")
    yield from type_values(navigator, values)
    yield from navigator.click("Insert", "button")


def submit_edit(navigator: Navigator, table: str, name: str, values: Mapping[str, object]) -> Script:
    """Yield the actions that store `values` in the row `name` of `table`."""
    yield from find_row(navigator, table, name)
    yield from navigator.click("Edit", "link", near=name)
    yield from type_values(navigator, values)
    yield from navigator.click("Save Changes", "button")
