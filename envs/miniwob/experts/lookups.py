"""What MiniWoB++ experts share. Each uses only the instruction and the observation, as a policy must."""

import re
from collections.abc import Callable, Generator

from memonaut.envs.actions import Action
from memonaut.envs.experts import ExpertLookupError
from memonaut.envs.observation import Element
from memonaut.envs.tasks import Observe, Script

Expert = Callable[[str, Observe], Script]  # takes the instruction, and a function that returns the current observation


def list_quoted_strings(text: str) -> list[str]:
    """Return the parts of `text` that are in double quotes."""
    return re.findall(r'"([^"]*)"', text)


def extract_group(pattern: str, text: str) -> str:
    """Return group 1 of the first match of `pattern` in `text`. Raises a `LookupError` if there is no match."""
    if match := re.search(pattern, text):
        return match[1]
    raise ExpertLookupError(f"{text!r} does not match {pattern!r}.")


def list_elements(observe: Observe, *roles: str) -> list[Element]:
    """Return the elements of the current page that have one of `roles`."""
    return [element for element in observe().elements if element.role in roles]


def click_last_button(observe: Observe) -> Action:
    """Return a click on the current page's last button, which submits its form."""
    return Action("click", list_elements(observe, "button", "clickable")[-1].id)


def scroll_until_found(observe: Observe, find_target: Callable[[], Element | None]) -> Generator[Action, None, Element]:
    """Yield scrolls until `find_target` returns an element, and return that. Raises a `LookupError` at the end."""
    while (target := find_target()) is None:
        scrollables = list_elements(observe, "scrollable")
        if observe().error or not scrollables:
            raise ExpertLookupError("Scrolling did not bring the target element into the viewport.")
        yield Action("scroll", scrollables[0].id, "down")
    return target
