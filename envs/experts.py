"""Element lookups for scripted experts. The agent never uses them."""

from memonaut.envs.actions import Action
from memonaut.envs.observation import Element, Observation
from memonaut.envs.tasks import Observe


class ExpertLookupError(LookupError):
    """The page lacks an element or a text that an expert's script requires."""


def _list_matches(observation: Observation, name: str, roles: tuple[str, ...]) -> list[Element]:
    return [
        element for element in observation.elements if element.name == name and (not roles or element.role in roles)
    ]


def find_element(observation: Observation, name: str, *roles: str) -> Element:
    """Return the first element with `name` and, if given, one of `roles`. Raises a `LookupError` if there is none."""
    matches = _list_matches(observation, name, roles)
    if not matches:
        raise ExpertLookupError(f"No element is named {name!r}.")
    return matches[0]


def has_element(observe: Observe, name: str, *roles: str) -> bool:
    """Return whether the current page has an element with `name` and, if given, one of `roles`."""
    return bool(_list_matches(observe(), name, roles))


def click_element(observe: Observe, name: str, *roles: str) -> Action:
    """Return a click on the element of the current page that `find_element` finds for `name` and `roles`."""
    return Action("click", find_element(observe(), name, *roles).id)
