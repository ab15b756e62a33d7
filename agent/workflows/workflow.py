"""A workflow, and its derivation from an episode. Nothing here is stored: the episode is the only record."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from memonaut.agent.recorder import resolve_point
from memonaut.agent.workflows.element_matching import list_card_texts, list_duplicates, list_row_texts
from memonaut.agent.workflows.field_names import find_field_parameter, find_inline_label
from memonaut.agent.workflows.layout import Layout
from memonaut.agent.workflows.lexicon import WORD, is_instruction_word, list_concepts, list_stems
from memonaut.agent.workflows.parameters import Parameter, ParameterFinder, RecordedStep
from memonaut.agent.workflows.reading import Reading, list_cells, locate_value
from memonaut.agent.workflows.substitution import contains_value, normalize_text
from memonaut.agent.workflows.text_template import TemplateBuilder, TextTemplate
from memonaut.agent.workflows.tokens import tokenize
from memonaut.agent.workflows.wording import is_question, mask_spans
from memonaut.envs.actions import MEMORY_KINDS, Action
from memonaut.memory.episodes import Episode

ACKNOWLEDGEMENT = re.compile(r"\W*(done|ok|okay|finished|completed?|success)?\W*", re.IGNORECASE)


@dataclass(frozen=True)
class WorkflowStep:
    """A recorded step, with how its element and its text depend on the task's values."""

    recorded: RecordedStep
    identifiers: tuple[str, ...] = ()  # the old values that may select its element
    text: TextTemplate | None = None
    searches_list: bool = False  # whether a value selects its element or its answer among a list's records
    label: Reading | None = None  # if the name of its element is a value that the task doesn't give


@dataclass(frozen=True)
class Workflow:
    """`wording` is the task with a slot for each parameter. A verbatim workflow has none, and reads nothing again."""

    episode: Episode
    steps: list[WorkflowStep]
    parameters: list[Parameter] = field(default_factory=list)
    wording: str = ""
    is_verbatim: bool = False

    @property
    def values(self) -> list[str]:
        """The parameters' old values."""
        return [parameter.value for parameter in self.parameters]

    @property
    def gives_up(self) -> bool:
        """Whether the demonstration ended by giving up."""
        return self.steps[-1].recorded.action.kind == "give_up"


def list_recorded_steps(episode: Episode) -> list[RecordedStep]:
    """Return the steps to repeat: not those that failed, and not those that only brought an element into view."""
    steps: list[RecordedStep] = []
    needs_viewport = False
    for index, step in reversed(list(enumerate(map(resolve_point, episode.steps)))):
        action = step.action
        moves_viewport = action.kind == "find" or (action.kind == "scroll" and action.target is None)
        if step.error or action.kind in MEMORY_KINDS or (moves_viewport and steps and not needs_viewport):
            continue
        if not moves_viewport:
            needs_viewport = action.element is None and action.point is not None
        steps.append(RecordedStep(index, action, Layout(step.observation), step.observation.element(action.element)))
    steps.reverse()
    return [
        replace(step, is_copy=_is_copy(step, steps[:position], episode.task)) for position, step in enumerate(steps)
    ]


def _is_copy(step: RecordedStep, earlier: list[RecordedStep], task: str) -> bool:
    typed = step.action.value or ""
    if step.action.kind != "type" or len(typed.split()) != 1 or contains_value(task, typed):
        return False
    cells = (cell for other in earlier for cell in list_cells(other.page))
    return any(contains_value(cell.text, typed) for cell in cells)


def _list_implicit_steps(
    task: str, steps: list[RecordedStep], parameters_so_far: list[Parameter]
) -> Iterator[RecordedStep]:
    """Yield a `select` for each untouched select in a submitted form, if the task names it or its value."""
    wording = mask_spans(
        task, tokenize(task), [s for p in parameters_so_far if p.use not in ("shown", "absent") for s in p.spans]
    )
    touched = {step.element.name for step in steps if step.element}
    for previous, step in pairwise(steps):
        is_button = step.element is not None and step.element.role == "button" and step is steps[-2]
        follows_input = previous.action.kind in ("type", "select") and step.action.kind in ("click", "press")
        if not (is_button or follows_input):
            continue
        for element in step.page.elements:
            if not (element.options and element.value) or element.name in touched:
                continue
            names_value = contains_value(wording, element.value) and list_stems(element.value)
            names_field = set() < set(list_stems(element.name)) <= set(list_stems(wording))
            if names_value or names_field:
                touched.add(element.name)
                yield RecordedStep(step.index, Action("select", element.id, element.value), step.page, element)


def _is_variable_choice(
    choice: RecordedStep, steps: list[RecordedStep], parameters_so_far: list[Parameter], task: str
) -> bool:
    """Return whether an implicit `choice` is a value of `task`, or one that an earlier page showed."""
    option = choice.action.value or ""
    pages = [
        step.page
        for step in steps
        if step.page.observation.url != choice.page.observation.url and step.index < choice.index
    ]
    values = [parameter.value for parameter in parameters_so_far]
    reading = locate_value(option, pages, values, task)
    is_copied = (
        reading is not None
        and choice.element is not None
        and not list_concepts(choice.element.name).isdisjoint(list_concepts(reading.locations[0].label))
    )
    return contains_value(task, option) or is_copied


def _build_steps(steps: list[RecordedStep], values: Sequence[str], wording: str) -> list[WorkflowStep]:
    built = []
    for position, step in enumerate(steps):
        identifiers = [value for value in values if not _is_entered_later(value, steps, position)]
        builder = TemplateBuilder(values, identifiers, [earlier.page for earlier in steps[: position + 1]], wording)
        text = _build_text(step, builder)
        searches_list = _searches_list(step, text, identifiers)
        built.append(WorkflowStep(step, tuple(identifiers), text, searches_list, _locate_label(step, builder)))
    return built


def _searches_list(step: RecordedStep, text: TextTemplate | None, identifiers: list[str]) -> bool:
    if step.action.kind == "answer":
        return any(
            reading.locations[0].anchors and (reading.locations[0].cell.column or reading.locations[0].title_distance)
            for reading in (text.readings if text else ())
        )
    if step.element is None or step.action.kind != "click" or step.element.role == "radio":
        return False
    texts = [step.element.name, step.element.context, *list_row_texts(step.element, step.page)]
    if len(list_duplicates(step.element.name, step.element.role, step.page)) > 1:
        texts += list_card_texts(step.element, step.page)
    return any(contains_value(text, value) for text in texts for value in identifiers)


def _is_entered_later(value: str, steps: list[RecordedStep], position: int) -> bool:
    """Return whether `value` is a new value for a field, so that a row can only have it by coincidence."""
    inputs = [
        index
        for index, step in enumerate(steps)
        if step.action.kind in ("type", "select")
        and not step.is_copy
        and contains_value(step.action.value or "", value)
        and not (step.action.kind == "type" and step.element and contains_value(step.element.value, value))
    ]
    element = steps[position].element
    is_label = element is not None and element.name.casefold() == value.casefold()
    return bool(inputs) and inputs[0] >= position and not is_label


def _build_text(step: RecordedStep, builder: TemplateBuilder) -> TextTemplate | None:
    text = step.action.value
    match step.action.kind:
        case "type" if text:
            return builder.build_typed(text, step.element.value if step.element else "")
        case "select" if text:
            return builder.build_choice(text)
        case "answer" if text and not ACKNOWLEDGEMENT.fullmatch(text):
            return builder.build_answer(text)
        case "answer" | "give_up" | "goto" | "upload" | "find" if text:
            return TextTemplate((text,))
    return None


def _locate_label(step: RecordedStep, builder: TemplateBuilder) -> Reading | None:
    """Return where the name of a link was read, if it follows a label that the task mentions, as in "Owner: Ada"."""
    element = step.element
    if element is None or element.role != "link" or any(contains_value(element.name, v) for v in builder.values):
        return None
    if all(map(is_instruction_word, WORD.findall(element.name))):
        return None
    reading = builder.locate(element.name)
    return reading if reading and reading.is_labelled and ":" in reading.locations[0].label else None


def derive_workflow(episode: Episode) -> Workflow | None:
    """Return the workflow whose parameters are the values in the episode's task, or None if it has no action."""
    steps = list_recorded_steps(episode)
    if not steps:
        return None
    parameters = ParameterFinder(episode.task, steps).find_parameters()
    implicit = list(_list_implicit_steps(episode.task, steps, parameters))
    implicit = [step for step in implicit if _is_variable_choice(step, steps, parameters, episode.task)]
    if implicit:
        steps = sorted([*implicit, *steps], key=lambda step: step.index)
        parameters = ParameterFinder(episode.task, steps).find_parameters()
    wording = mask_spans(episode.task, tokenize(episode.task), [span for p in parameters for span in p.spans])
    values = [parameter.value for parameter in parameters]
    workflow = Workflow(episode, _build_steps(steps, values, wording), parameters, wording)
    _mark_row_parameters(workflow)
    return _add_field_parameter(workflow)


def _mark_row_parameters(workflow: Workflow) -> None:
    """Change the use of each `shown` parameter that selects the row of a reading to `row`."""
    readings = [reading for step in workflow.steps if step.text for reading in step.text.readings]
    anchors = {anchor for reading in readings for location in reading.locations for anchor in location.anchors}
    for parameter in workflow.parameters:
        if parameter.use == "shown" and parameter.value in anchors:
            parameter.use = "row"


def _add_field_parameter(workflow: Workflow) -> Workflow:
    task = workflow.episode.task
    steps = list(workflow.steps)
    readings = steps[-1].text.readings if steps[-1].text else []
    answer = readings[0] if len(readings) == 1 else None
    added = find_field_parameter(task, [step.recorded for step in steps], answer, workflow.parameters)
    all_readings = [(index, r) for index, step in enumerate(steps) if step.text for r in step.text.readings]
    if added is None and len(all_readings) == 1:
        step_index, reading = all_readings[0]
        added = find_inline_label(task, reading, step_index, workflow.parameters)
    if added is None or added.value in workflow.values:
        return workflow
    step = steps[added.step_index]
    steps[added.step_index] = replace(step, identifiers=(*step.identifiers, added.value))
    for parameter in workflow.parameters:
        if parameter.use == "chosen" and parameter.step_index == added.step_index:
            options = [option for element in step.recorded.page.elements for option in element.options]
            parameter.domain.update(map(normalize_text, options))
    parameters = sorted([*workflow.parameters, added], key=lambda parameter: parameter.spans[0].start)
    wording = mask_spans(task, tokenize(task), [span for parameter in parameters for span in parameter.spans])
    return Workflow(workflow.episode, steps, parameters, wording)


def derive_with_values(episode: Episode, values: Sequence[str]) -> Workflow:
    """Return the workflow whose parameters are `values`. With none, it repeats each action as it was recorded."""
    steps = list_recorded_steps(episode)
    if not values:
        return Workflow(episode, [WorkflowStep(step) for step in steps], wording=episode.task, is_verbatim=True)
    return Workflow(episode, _build_steps(steps, values, episode.task), wording=episode.task)


def has_unreadable_answer(workflow: Workflow) -> bool:
    """Return whether the workflow answers a question with something that no page showed, such as a sum."""
    last = workflow.steps[-1]
    is_answer = last.recorded.action.kind == "answer"
    return is_answer and is_question(workflow.wording) and not (last.text and last.text.readings)
