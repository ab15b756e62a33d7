"""Merging a user's input events into steps: an action, with the observations before and after it."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from memonaut.envs.actions import Action
from memonaut.envs.browser.snapshot import SnapshotReader
from memonaut.envs.browser.text_entry import MAX_TYPED_CHARACTERS
from memonaut.envs.observation import MAX_NAME_CHARACTERS, MAX_VALUE_CHARACTERS, Box, Element, Observation
from memonaut.envs.security.secrets import SecretStore

FiniteFloat = Annotated[float, Field(allow_inf_nan=False)]
EDIT_KINDS = ("type", "select")


class InputTarget(BaseModel):
    """The element that received an input event."""

    key: str
    role: str
    name: str
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    state: tuple[str, ...]
    options: tuple[str, ...]


class InputEvent(BaseModel):
    """An event from scripts/capture.js. A page can call the binding too, so it is validated as untrusted input."""

    kind: Literal["click", "right_click", "double_click", "press", "type", "select", "upload"]
    target: InputTarget | None = None
    value: str | None = Field(None, max_length=MAX_TYPED_CHARACTERS)
    point: tuple[FiniteFloat, FiniteFloat] | None = None
    hovered_keys: tuple[str, ...] = ()
    is_focusing: bool = False  # a click into a field
    is_from_keyboard: bool = False
    is_password: bool = False


@dataclass
class CapturedStep:
    """A user's `action` on the page `before`."""

    before: Observation
    action: Action
    target_key: str | None = None
    needs_effect: bool = False  # it is recorded only if it changed the page
    password_url: str | None = None  # of the password field that it fills
    is_from_pointer: bool = False


def _summarize_page(observation: Observation) -> object:
    """Return a value that is equal for two observations if they have the same URL, text and field values."""
    fields = [
        (element.role, element.name, element.value, "checked" in element.state) for element in observation.elements
    ]
    return observation.url, observation.lines, fields


class StepBuilder:
    """Builds steps from input events. A step is open until the next begins, since further keystrokes belong to it."""

    def __init__(self, reader: SnapshotReader, secret_store: SecretStore) -> None:
        self.observation = Observation("")  # the latest
        self.is_stale = True  # the page has not been observed since the last input
        self.completed_steps: list[tuple[CapturedStep, Observation]] = []  # each with the page that it led to
        self._reader = reader
        self._secret_store = secret_store
        self._settled_observation = self.observation  # the first after the last step
        self._ids: dict[str, int] = {}
        self._open_step: CapturedStep | None = None
        self._first_click: CapturedStep | None = None  # of a possible double click

    def update_page(self, observation: Observation, navigation: Action | None = None) -> None:
        """Make `observation` the current page. `navigation` is the action that led to it without an input event."""
        if navigation:
            self.add_action(navigation)
        self.observation = observation
        self._ids = dict(self._reader.ids)
        if self.is_stale or navigation:
            self._settled_observation = observation
            self.is_stale = False

    def add_action(self, action: Action) -> None:
        """Begin a step for `action` on the current page."""
        self._begin_step(CapturedStep(self.observation, action))

    def add_event(self, event: InputEvent, document_url: str) -> None:
        """Merge `event`, from the document at `document_url`, into the open step, or begin a step for it."""
        key = event.target.key if event.target else None
        password_url = document_url if event.is_password else None
        step = self._open_step if self._open_step and key and self._open_step.target_key == key else None
        is_continued_edit = step is not None and event.kind in EDIT_KINDS and event.kind == step.action.kind
        if step and (step.needs_effect or is_continued_edit):
            step.action = Action(event.kind, step.action.element, event.value)
            step.needs_effect = event.is_focusing
            step.password_url = step.password_url or password_url
        elif event.kind == "double_click":
            self._merge_double_click(step)
        elif not (step and (event.is_focusing or (event.is_from_keyboard and step.is_from_pointer))):
            self._begin_event_step(event, key, password_url)  # otherwise a label has passed its click on

    def _merge_double_click(self, second_click: CapturedStep | None) -> None:
        """Replace the two clicks that precede a double click's event with one step."""
        if second_click and second_click.action.kind == "click" and self._first_click:
            self._open_step = replace(self._first_click, action=replace(second_click.action, kind="double_click"))
            self._first_click = None

    def _begin_event_step(self, event: InputEvent, key: str | None, password_url: str | None) -> None:
        self._add_revealing_step(event)
        element_id = self._get_or_add_element(event.target).id if event.target else None
        point = event.point if element_id is None else None
        if element_id is None and point is None and event.kind not in ("press", "type"):
            return
        action = Action(event.kind, element_id, event.value, point)
        needs_effect = event.is_focusing or point is not None
        self._begin_step(CapturedStep(self.observation, action, key, needs_effect, password_url, bool(event.point)))

    def _add_revealing_step(self, event: InputEvent) -> None:
        """Begin a step for the scroll or hover that brought the target of `event` into view, if there was one."""
        settled = self._settled_observation
        if settled.url != self.observation.url or self.is_stale:
            return
        if distance := self.observation.scroll.y - settled.scroll.y:
            self._begin_step(CapturedStep(settled, Action("scroll", value="down" if distance > 0 else "up")))
            return
        earlier_ids = {element.id for element in settled.elements}
        hovered_ids = [self._ids[key] for key in event.hovered_keys if self._ids.get(key) in earlier_ids]
        if event.target and self._ids.get(event.target.key) not in earlier_ids and hovered_ids:
            self._begin_step(CapturedStep(settled, Action("hover", hovered_ids[-1])))

    def _get_or_add_element(self, target: InputTarget) -> Element:
        """Return the element of `target`. One that appeared after the current observation is added to it."""
        observation = self.observation
        if element := observation.element(self._ids.get(target.key)):
            return element
        self._ids[target.key] = self._reader.allocate_id()
        element = Element(
            id=self._ids[target.key],
            role=target.role,
            name=target.name[:MAX_NAME_CHARACTERS],
            box=Box(*map(round, target.box)),
            order=len(observation.elements) + len(observation.segments),
            state=target.state,
            options=target.options,
        )
        self.observation = replace(observation, elements=(*observation.elements, element))
        return element

    def _begin_step(self, step: CapturedStep) -> None:
        previous = self._open_step
        if previous and previous.action.kind in EDIT_KINDS and self.is_stale:
            step.before = _apply_edit(step.before, previous)
            self.observation = step.before
        is_repeated_click = previous is not None and previous.action == step.action and step.action.kind == "click"
        if previous and is_repeated_click and not previous.needs_effect and not self._first_click:
            self._first_click = previous
        else:
            self.complete_step(step.before)
        self._open_step = step

    def complete_step(self, after: Observation) -> None:
        """Move the open step to `completed_steps` with the page `after`, unless it needed an effect and had none."""
        step = self._open_step
        if self._first_click and step:
            self.completed_steps.append((self._first_click, step.before))
        self._open_step = None
        self._first_click = None
        if step is None or (step.needs_effect and _summarize_page(step.before) == _summarize_page(after)):
            return
        if step.password_url:  # only now, or each prefix of the password would become a secret
            self._secret_store.learn_password(step.action.value or "", step.password_url)
        elif step.action.kind == "type":
            field = step.before.find_target(step.action)
            self._secret_store.learn_typed_text(step.action.value or "", field, step.before.url)
        self.completed_steps.append((step, after))


def _apply_edit(observation: Observation, edit: CapturedStep) -> Observation:
    """Return `observation`, which predates the last keystrokes of `edit`, with their text in the field."""
    text = "****" if edit.password_url else (edit.action.value or "")[:MAX_VALUE_CHARACTERS]
    elements = [
        replace(element, value=text) if element.id == edit.action.element else element
        for element in observation.elements
    ]
    return replace(observation, elements=tuple(elements))
