"""The expert steps that I Hate Money's templates share."""

import re

from memonaut.envs.apps.applications.ihatemoney.seed import FLAT, MEMBERS, Bill, Project
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script


def submit_login(navigator: Navigator, project: Project) -> Script:
    """Yield the actions that log in to `project`, from the home page or the authentication page."""
    yield from navigator.type("Project identifier", project.identifier)
    yield from navigator.type(re.compile("^Private code"), project.password)
    yield from navigator.click(re.compile("^(Log in|Get in|submit)$"), "button")


def open_settings(navigator: Navigator) -> Script:
    """Yield the actions that open the settings of `FLAT`."""
    yield from navigator.click(FLAT.name)
    yield from navigator.click("Settings")


def switch_project(navigator: Navigator, source: Project, destination: Project) -> Script:
    """Yield the actions that go from a page of `source` to the bills of `destination`."""
    yield from navigator.click(source.name)
    yield from navigator.click(f"switch to {destination.name}")


def submit_bill(navigator: Navigator, bill: Bill) -> Script:
    """Yield the actions that add `bill`, from the bill list. An empty `bill.date` keeps the default, today."""
    yield from navigator.click("Add a new bill")
    if bill.date:
        yield from navigator.type("When?", bill.date)
    yield from navigator.type("What?", bill.title)
    yield from navigator.select(re.compile(r"^Who paid\?"), bill.payer)
    yield from navigator.type("How much?", bill.amount)
    for member in MEMBERS:
        if member not in bill.owers:
            yield from navigator.set_checked(member, False)
    yield from navigator.click(re.compile("(?i)^submit$"), "button")
