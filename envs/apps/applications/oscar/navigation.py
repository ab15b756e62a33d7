"""Expert steps that several of Oscar's templates share."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.django_project import (
    ADMIN_EMAIL,
    ADMIN_PASSWORD,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    pass


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that submit the dashboard's login form."""
    yield from navigator.type("Username", ADMIN_EMAIL)
    yield from navigator.type("Password", ADMIN_PASSWORD)
    yield from navigator.click(re.compile("(?i)^log ?in$"), "button")


def open_section(navigator: Navigator, menu: str, section: str) -> Script:
    """Yield the actions that open `section` from the dashboard's drop-down `menu`."""
    yield from navigator.click(menu)
    yield from navigator.click(section, index=1 if section == menu else 0)
