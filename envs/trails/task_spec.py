"""What all task groups share: the specification of a task, and the expert's script for a form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from memonaut.envs.actions import Action
from memonaut.envs.experts import click_element
from memonaut.envs.observation import Element, Observation
from memonaut.envs.tasks import DEFAULT_MAX_STEPS, Observe, Script
from memonaut.envs.trails.pages import Form, Page
from memonaut.envs.trails.sampler import WordSampler

DONE = Action("answer", value="done")
Checker = Callable[[str | None], bool | None]  # as `Task.check`, given only the answer


@dataclass(frozen=True)
class TaskSpec:
    """A generated task: its instruction, checker and expert."""

    kind: str
    sample_instruction: Callable[[WordSampler], str]  # returns the instruction, in a wording that it samples
    check: Checker
    expert: Callable[[Observe], Script]
    max_steps: int = DEFAULT_MAX_STEPS
    page_overrides: dict[str, Page] = field(default_factory=dict)  # by path, the pages as they are during this task
    earlier: dict[str, TaskSpec] = field(default_factory=dict)  # by variant name, oldest first


def create_final_checker(is_correct: Callable[[str], bool]) -> Checker:
    """Return a checker that is undecided until the agent answers, and then calls `is_correct` with the answer."""
    return lambda answer: None if answer is None else is_correct(answer.strip())


def _find_submit_button(observation: Observation, form: Form) -> Element:
    """Return the button after the form's first field, since a search button may have the same label."""
    elements = observation.elements
    buttons = [element for element in elements if element.role == "button" and element.name == form.button]
    first_label = form.fields[0].label if form.fields else None
    field_order = max((element.order for element in elements if element.name == first_label), default=0)
    return next((button for button in buttons if button.order > field_order), buttons[-1])


def submit_form(observe: Observe, form: Form | None, values: Mapping[str, str]) -> Script:
    """Yield the actions that enter `values`, by field label, into `form` and submit it."""
    assert form
    for form_field in form.fields:
        label = form_field.label
        if label not in values:
            continue
        if form_field.kind == "radio":
            yield click_element(observe, values[label], "radio")
        elif form_field.kind == "checkbox":
            yield click_element(observe, label, "checkbox")
        else:
            controls = [element for element in observe().elements if element.role in ("textbox", "combobox")]
            control = [element for element in controls if element.name == label][-1]
            yield Action("select" if form_field.kind == "select" else "type", control.id, values[label])
    yield Action("click", _find_submit_button(observe(), form).id)
