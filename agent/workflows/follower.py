"""Following a workflow in a live browser, one checked step at a time."""

from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from urllib.parse import urlsplit

from memonaut.agent.types import Decision, Situation
from memonaut.agent.workflows.element_matching import SCOPES, ElementMatcher
from memonaut.agent.workflows.layout import TOGGLE_ROLES, VALUE_ROLES, Layout
from memonaut.agent.workflows.page_checks import check_absence, check_effect, check_no_error, check_page
from memonaut.agent.workflows.pagination import MAX_PAGE_TURNS, find_next_page_control, find_search_field, turns_page
from memonaut.agent.workflows.rank_check import check_ranked_choice
from memonaut.agent.workflows.reading import Reading
from memonaut.agent.workflows.substitution import Substitution, contains_value, equals_value, normalize_text
from memonaut.agent.workflows.text_template import FieldText, MismatchError
from memonaut.agent.workflows.wording import is_view_request
from memonaut.agent.workflows.workflow import Workflow, WorkflowStep, has_unreadable_answer
from memonaut.core.errors import log
from memonaut.envs.actions import FINAL_KINDS, Action
from memonaut.envs.observation import MAX_OFFSCREEN_ELEMENTS, Element, Observation
from memonaut.envs.security.placeholders import PLACEHOLDER

MAX_SCROLLS = 12  # in search of one element


@dataclass(frozen=True)
class Stop:
    """Why a workflow stopped, at the recorded episode's step `step_index`."""

    step_index: int
    reason: str


@dataclass(frozen=True)
class AbsentPolicy:
    """The policy of a loop that has loaded no model. Its `name` is recorded with the episode."""

    name: str

    def decide(self, situation: Situation, latents: object) -> Decision:
        """Give up."""
        return Decision(Action("give_up", value="No policy is loaded."))


def _get_origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def _select_option(text: str, element: Element, new_values: Collection[str]) -> str:
    """Return the option that `text` names, or else the only one with the new values that `text` has."""
    equal = [option for option in element.options if normalize_text(option) == normalize_text(text)]
    named = [value for value in new_values if contains_value(text, value)]
    partial = [option for option in element.options if named and all(contains_value(option, v) for v in named)]
    if equal or len(partial) == 1:
        return (equal or partial)[0]
    if not element.options:
        return text
    raise MismatchError(f"{element.name!r} has no single option {text!r}.")


def _is_already_set(action: Action, element: Element, recorded_element: Element | None) -> bool:
    """Return whether `element` already has the state that `action` gave `recorded_element`."""
    if action.kind == "select":
        return element.value == action.value
    if recorded_element is None or action.kind != "click" or element.role not in TOGGLE_ROLES:
        return False
    was_checked = "checked" in recorded_element.state
    if "checked" in element.state:
        return not was_checked
    return was_checked and element.role != "radio"


class Follower:
    """Translates a workflow's steps for new values.

    Attributes:
        step_index: The recorded episode's step that is being repeated.
        stop: Set at the first difference. No action follows it.
    """

    def __init__(self, workflow: Workflow, substitution: Substitution, secret_names: Collection[str] = ()) -> None:
        self.workflow = workflow
        self.step_index = 0
        self.stop: Stop | None = None
        self._substitution = substitution
        self._secret_names = secret_names
        self._pages: dict[int, Layout] = {}  # by position in the workflow
        self._page = Layout(Observation(""))
        self._actions = self._generate_actions()

    def propose_action(self, observation: Observation) -> Action | None:
        """Return the next action, given the page that the last one led to. None once stopped or finished."""
        self._page = Layout(observation)
        try:
            return next(self._actions, None)
        except MismatchError as mismatch:
            self.stop = Stop(self.step_index, str(mismatch))
            log.info("The workflow of episode %s stops at step %d.", self.workflow.episode.id, self.step_index + 1)
            return None

    def _generate_actions(self) -> Iterator[Action]:
        for position, step in enumerate(self.workflow.steps):
            self._pages[position] = self._page
            self._check_previous_step(position)
            self.step_index = step.recorded.index
            check_page(step.recorded.page, self._page, self._substitution)
            action = None if self._is_page_turn(position) else (yield from self._translate_step(step, position))
            if action is None:
                continue
            self._pages[position] = self._page
            yield action
            error = self._page.observation.error
            if error and action.kind not in ("scroll", "find", "hover"):
                raise MismatchError(f"The action failed: {error}")

    def _is_page_turn(self, position: int) -> bool:
        """Return whether the step only turned a list's page towards a record, which the new record's step searches."""
        if not turns_page(self.workflow.steps[position].recorded.element):
            return False
        following = next(
            (step for step in self.workflow.steps[position:] if not turns_page(step.recorded.element)), None
        )
        if following is None or not (following.searches_list or following.recorded.action.kind == "give_up"):
            return False
        old_page = self.workflow.steps[position].recorded.page
        is_same_list = old_page.observation.title == following.recorded.page.observation.title
        return is_same_list and find_next_page_control(old_page) is not None

    def _check_previous_step(self, position: int) -> None:
        if position == 0:
            return
        previous = self.workflow.steps[position - 1].recorded
        step = self.workflow.steps[position]
        if previous.action.kind not in ("click", "press") or self._pages[position - 1] is self._page:
            return
        recorded = (previous.page, step.recorded.page)
        current = (self._pages[position - 1], self._page)
        if not is_view_request(self.workflow.wording):  # a search form stays open on some pages only
            check_effect(recorded, current)
        is_last = step.recorded.action.kind == "answer" and not (step.text and step.text.readings)
        if is_last and not is_view_request(self.workflow.wording):
            check_no_error(self._list_recorded_pages(position), list(self._pages.values()), self._substitution)

    def _list_recorded_pages(self, position: int) -> list[Layout]:
        return [step.recorded.page for step in self.workflow.steps[: position + 1]]

    def _translate_step(self, step: WorkflowStep, position: int) -> Generator[Action, None, Action | None]:
        """Return the step's action for the current page, or None if the page is already in the resulting state."""
        recorded = step.recorded
        action = recorded.action
        if action.kind == "give_up" and self._searches_for_absence(position):
            for turn in self._list_page_turns():
                self._check_ending(step, position)
                yield turn
        if action.kind in FINAL_KINDS:
            self._check_ending(step, position)
        element = None
        if not self._substitution.changes_values:  # other values lead to other lists
            check_ranked_choice(self.workflow, position, self._page)
        if recorded.element:
            element = yield from self._find_element(step, recorded.element)
            action = replace(action, element=element.id, point=None)
        elif action.point and self._substitution.changes_values:
            raise MismatchError("The demonstration pointed at no element, so the point for other values is unknown.")
        if isinstance(action.to, int) and (end := recorded.page.observation.element(action.to)):
            action = replace(action, to=(yield from self._find_element(step, end)).id)
        if action.kind == "answer" and step.searches_list and step.text:
            yield from self._turn_pages_to_answer(step.text.readings, position)
        action = replace(action, value=self._fill_text(step, element))
        return None if element and _is_already_set(action, element, recorded.element) else action

    def _turn_pages_to_answer(self, readings: Sequence[Reading], position: int) -> Iterator[Action]:
        for turn in self._list_page_turns():
            if all(reading.read(self._pages, self._substitution) for reading in readings):
                return
            yield turn
            self._pages[position] = self._page

    def _searches_for_absence(self, position: int) -> bool:
        """Return whether the demonstration gave up at the end of a list, which may have more pages for other values."""
        is_last_page = find_next_page_control(self.workflow.steps[position].recorded.page) is None
        return (is_last_page and self._substitution.changes_values) or (
            position > 0 and self._is_page_turn(position - 1)
        )

    def _check_ending(self, step: WorkflowStep, position: int) -> None:
        if step.recorded.action.kind == "give_up" and not self.workflow.is_verbatim:
            check_absence(self._list_recorded_pages(position), self._page, self._substitution)
        if step.text and has_unreadable_answer(self.workflow):
            raise MismatchError("No page showed the demonstration's answer, so it can't be read again.")

    def _fill_text(self, step: WorkflowStep, element: Element | None) -> str | None:
        action = step.recorded.action
        substitution = self._substitution
        if action.kind == "type":
            names = set(PLACEHOLDER.findall(action.value or ""))
            bound = {
                name for old, new in substitution.values.items() if old != new for name in PLACEHOLDER.findall(old)
            }
            if missing := names - bound - set(self._secret_names):
                raise MismatchError(
                    f"It types a secret, which isn't stored. Give it with --secret {min(missing)}@SITE."
                )
            self._check_overwritten_text(step, element)
        if action.kind == "goto":
            return self._translate_url(action.value or "")
        if step.text is None:
            return action.value
        text = step.text.fill(substitution, self._pages, element.value if element else "")
        if action.kind == "select" and element:
            return _select_option(text, element, substitution.values.values())
        return text

    def _check_overwritten_text(self, step: WorkflowStep, element: Element | None) -> None:
        """Text of unknown origin may derive from the field's old text, as an incremented number does."""
        old_field = step.recorded.element
        if not (step.text and element and old_field and old_field.value.strip()):
            return
        keeps_text = any(isinstance(part, FieldText) for part in step.text.parts)
        constants = step.text.list_constants(list(self._substitution.values))
        if constants and not keeps_text and not self._substitution.corresponds(old_field.value, element.value):
            raise MismatchError(f"{element.name!r} has other text than the demonstration edited.")

    def _translate_url(self, url: str) -> str:
        values = self._substitution.values
        if url in values:
            return values[url]
        origin = _get_origin(url)
        path = url.removeprefix(origin)
        if origin == _get_origin(self.workflow.episode.url):
            origin = _get_origin(self._pages[0].observation.url)
        return origin + self._substitution.apply_to_url(path)

    def _find_element(self, step: WorkflowStep, element: Element) -> Generator[Action, None, Element]:
        substitution = self._substitution
        identifiers = list(step.identifiers)
        if step.label:
            name = step.label.read(self._pages, substitution)
            if name is None:
                raise MismatchError(f"The page has no single value where the demonstration read {element.name!r}.")
            substitution = Substitution(substitution.values | {element.name: name})
            identifiers = [element.name]
        moves = self._list_scrolls()
        if step.searches_list:
            moves = chain(moves, self._list_page_turns(), self._list_search_actions(step, element))
        while True:
            matcher = ElementMatcher(element, step.recorded.page, self._page, substitution, identifiers)
            if match := matcher.find_match():
                return match
            move = next(moves, None)
            if move is None:
                name = substitution.apply(element.name)
                raise MismatchError(f"No single {element.role} {name!r} in the same surroundings is on the page.")
            yield move
            if move.kind == "type":  # the suggestions under a search field are not the list's records
                yield Action("press", value="Enter")

    def _list_search_actions(self, step: WorkflowStep, element: Element) -> Iterator[Action]:
        """Yield a search for the new record, if the demonstration reached its own before it entered anything."""
        earlier = [other.recorded for other in self.workflow.steps if other.recorded.index < step.recorded.index]
        has_input = any(other.element and other.element.role in VALUE_ROLES | TOGGLE_ROLES for other in earlier)
        records = {parameter.value for parameter in self.workflow.parameters if not parameter.is_plain}
        texts = [element.name, *(text for scope in SCOPES for text in scope(element, step.recorded.page))]
        values = [value for value in step.identifiers if value in records]
        names = [value for value in values if contains_value(element.name, value)]
        names = names or [value for value in values if any(equals_value(text, value) for text in texts)]
        field = find_search_field(self._page)
        if field and len(names) == 1 and not has_input:
            yield Action("type", field.id, self._substitution.values[names[0]])

    def _list_page_turns(self) -> Iterator[Action]:
        for _ in range(MAX_PAGE_TURNS):
            control = find_next_page_control(self._page)
            if control is None:
                return
            yield Action("click", control.id)

    def _list_scrolls(self) -> Iterator[Action]:
        """Yield the scrolls that may reveal more of the page, while the observation doesn't reach its end."""
        if self._page.observation.scroll.y > 0 and not any(item.box.y < 0 for item in self._page.segments):
            yield Action("scroll", value="top")
        for _ in range(MAX_SCROLLS):
            observation = self._page.observation
            remaining = observation.scroll.max_y - observation.scroll.y
            lowest = max((segment.box.y for segment in observation.offscreen_segments), default=0)
            is_complete = lowest > remaining and len(observation.offscreen_elements) < MAX_OFFSCREEN_ELEMENTS
            if remaining <= 1 or is_complete:
                return
            yield Action("scroll", value="down")
