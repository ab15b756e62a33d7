"""The steps from which an application's scripted experts are written. They use only what an observation shows."""

import re
from collections.abc import Callable, Generator

from memonaut.envs.actions import Action
from memonaut.envs.experts import ExpertLookupError
from memonaut.envs.observation import FIELD_ROLES, Element, Observation, Segment
from memonaut.envs.tasks import Observe, Script

MAX_SCROLLS = 8
type Name = str | re.Pattern[str]  # a whole name, apart from case and a trailing colon or asterisk, or a search pattern


def _matches_name(element: Element, name: Name) -> bool:
    if isinstance(name, re.Pattern):
        return bool(name.search(element.name))
    return element.name.casefold().strip(" :*") == name.casefold().strip(" :*")


def _select_near(candidates: list[Element], anchors: list[Segment]) -> Element | None:
    """Return the candidate in the same row as an anchor, or else the first that follows one."""
    for anchor in anchors:
        middle = anchor.box.y + anchor.box.height / 2
        for element in candidates:
            if abs(element.box.y + element.box.height / 2 - middle) <= max(element.box.height, anchor.box.height) / 2:
                return element
    return next((element for anchor in anchors for element in candidates if element.order > anchor.order), None)


class Navigator:
    """Each step is a generator of actions, for `yield from`. A step scrolls down if its target is not offered.

    `role` restricts the target's role. `near` selects among equal names by a text in the same row or before it, and
    `index` by position. A step raises `ExpertLookupError` if the target is not on the page or the action fails.
    """

    def __init__(self, look: Observe) -> None:
        self._look = look

    @property
    def observation(self) -> Observation:
        """The latest observation."""
        return self._look()

    def find_element(
        self, name: Name, role: str | tuple[str, ...] = (), near: str | None = None, index: int = 0
    ) -> Element | None:
        """Return the matching element of the latest observation, or None."""
        roles = (role,) if isinstance(role, str) else role
        candidates = [element for element in self.observation.all_elements if _matches_name(element, name)]
        candidates = [element for element in candidates if not roles or element.role in roles]
        if near is not None:
            segments = [segment for segment in self.observation.all_segments if near in segment.text]
            return _select_near(candidates, [segment for segment in segments if segment.text == near] or segments)
        return candidates[index] if -len(candidates) <= index < len(candidates) else None

    def has_text(self, text: str) -> bool:
        """Return whether the latest observation has `text`, in its lines or in a field's value."""
        page_text = " ".join(segment.text for segment in self.observation.all_segments)
        return text in page_text or any(text in element.value for element in self.observation.all_elements)

    def click(self, name: Name, role: str | tuple[str, ...] = (), near: str | None = None, index: int = 0) -> Script:
        """Click the element."""
        element = yield from self._locate(name, role, near, index)
        yield from self.perform(Action("click", element.id))

    def hover(self, name: Name, role: str | tuple[str, ...] = (), near: str | None = None) -> Script:
        """Move the pointer over the element."""
        element = yield from self._locate(name, role, near)
        yield from self.perform(Action("hover", element.id))

    def type(self, name: Name, value: object, near: str | None = None, index: int = 0) -> Script:
        """Replace the field's text with `value`, unless it already holds that."""
        element = yield from self._locate(name, tuple(FIELD_ROLES), near, index)
        if element.value != str(value):
            yield from self.perform(Action("type", element.id, str(value)))

    def select(self, name: Name, option: str, near: str | None = None, index: int = 0) -> Script:
        """Choose `option`, unless it is already chosen."""
        element = yield from self._locate(name, ("combobox", "listbox"), near, index)
        if element.value != option:
            yield from self.perform(Action("select", element.id, option))

    def set_checked(self, name: Name, checked: bool = True, near: str | None = None, index: int = 0) -> Script:
        """Click the checkbox or radio button, unless it is already in that state."""
        element = yield from self._locate(name, ("checkbox", "radio", "switch"), near, index)
        if ("checked" in element.state) != checked:
            yield from self.perform(Action("click", element.id))

    def press(self, key: str) -> Script:
        """Press `key`, such as Enter."""
        yield from self.perform(Action("press", value=key))

    def go_back(self) -> Script:
        """Return to the previous page."""
        yield from self.perform(Action("back"))

    def read(self, text: str) -> Script:
        """Make sure that the observation has `text`, before the expert answers it or types it elsewhere."""
        yield from self._scroll_until(lambda: self.has_text(text), f"text {text!r}")

    def perform(self, action: Action) -> Script:
        """Yield `action`, and raise `ExpertLookupError` if it fails."""
        yield action
        if self.observation.error:
            raise ExpertLookupError(f"{action.kind} failed: {self.observation.error}")

    def _locate(
        self, name: Name, role: str | tuple[str, ...], near: str | None, index: int = 0
    ) -> Generator[Action, None, Element]:
        return (yield from self._scroll_until(lambda: self.find_element(name, role, near, index), f"element {name!r}"))

    def _scroll_until[T](self, search: Callable[[], T | None], description: str) -> Generator[Action, None, T]:
        for _ in range(MAX_SCROLLS):
            if result := search():
                return result
            if self.observation.scroll.y >= self.observation.scroll.max_y - 1:
                break
            yield Action("scroll", value="down")
        raise ExpertLookupError(f"The page {self.observation.url} has no {description}.")
