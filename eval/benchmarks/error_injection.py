"""A scripted expert that takes exactly one wrong step, and then continues with its script."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from memonaut.envs.actions import Action
from memonaut.envs.apps.task import ApplicationTask
from memonaut.envs.observation import Element, Observation
from memonaut.envs.tasks import Observe, Script

ErrorKind = Literal["wrong_element", "wrong_value", "wrong_option", "wrong_answer", "skipped_field", "early_stop"]
EARLY_STOP_RATE = 0.12
SKIPPED_FIELD_RATE = 0.3  # of the fields that directly precede a form's submission
NEIGHBOUR_COUNT = 8  # a wrong target is one of this many nearest elements with the same role
MAX_COPIED_CHARACTERS = 40
LOGOUT_LABEL = re.compile(r"(log|sign) ?(out|off)", re.IGNORECASE)  # it would end the login that all episodes share
FIELD_KINDS = ("type", "select")


def _list_neighbours(target: Element, observation: Observation) -> list[Element]:
    candidates = [
        element
        for element in observation.all_elements
        if element.role == target.role and "disabled" not in element.state and not LOGOUT_LABEL.search(element.name)
    ]
    others = [element for element in candidates if (element.name, element.context) != (target.name, target.context)]
    return sorted(others, key=lambda element: abs(element.order - target.order))[:NEIGHBOUR_COUNT]


def _list_page_texts(observation: Observation) -> list[str]:
    labels = {element.name for element in observation.elements}
    texts = [segment.text for segment in observation.segments if segment.text not in labels]
    return [text for text in texts if len(text) <= MAX_COPIED_CHARACTERS and re.search(r"\w", text)]


class ErrorInjector:
    """Runs the expert of `task`, and replaces the first suitable action at or after a random step.

    The wrong step is recorded like any other, so nothing in the episode marks it.

    Attributes:
        step_index: The index of the wrong step, or None while there has been none.
        kind: The kind of error at `step_index`.
    """

    def __init__(self, task: ApplicationTask, sibling_actions: Sequence[Action], rng: random.Random) -> None:
        """`sibling_actions`, from a correct run of the same template, estimate which steps there will be."""
        self.step_index: int | None = None
        self.kind: ErrorKind | None = None
        self._task = task
        self._rng = rng
        self._sibling_kinds = [action.kind for action in sibling_actions]
        suitable_kinds = ["click", *FIELD_KINDS]
        if task.scenario.answer:
            suitable_kinds.append("answer")
        suitable_indexes = [index for index, kind in enumerate(self._sibling_kinds) if kind in suitable_kinds]
        self._first_index = rng.choice(suitable_indexes or [0])

    def run_script(self, observe: Observe) -> Script:
        """Yield the actions. `observe` returns the latest observation."""
        script = self._task.expert(observe)
        for index, action in enumerate(script):
            is_due = self.step_index is None and index >= self._first_index
            error = self._create_error(index, action, observe(), script) if is_due else None
            if error is None:
                yield action
                continue
            self.step_index = index
            self.kind, wrong_action = error
            yield wrong_action

    def _create_error(
        self, index: int, action: Action, observation: Observation, script: Script
    ) -> tuple[ErrorKind, Action] | None:
        is_question = self._task.scenario.answer is not None
        if action.element is not None and not is_question and self._rng.random() < EARLY_STOP_RATE:
            return "early_stop", Action("answer", value="done")
        precedes_submission = self._sibling_kinds[index + 1 : index + 2] in (["click"], ["press"])
        if action.kind in FIELD_KINDS and precedes_submission and self._rng.random() < SKIPPED_FIELD_RATE:
            return "skipped_field", next(script)
        kind, alternatives = self._list_alternatives(action, observation)
        alternatives = [alternative for alternative in alternatives if alternative != action]
        return (kind, self._rng.choice(alternatives)) if alternatives else None

    def _list_alternatives(self, action: Action, observation: Observation) -> tuple[ErrorKind, list[Action]]:
        scenario = self._task.scenario
        target = observation.element(action.element)
        if action.kind == "answer" and scenario.answer:
            answers = scenario.wrong_answers or _list_page_texts(observation)
            return "wrong_answer", [replace(action, value=answer) for answer in answers if answer]
        if target and action.kind == "select":
            return "wrong_option", [replace(action, value=option) for option in target.options if option]
        if target and action.kind == "type" and "password" not in target.state:
            values = self._list_wrong_values(action.value or "", observation)
            return "wrong_value", [replace(action, value=value) for value in values]
        neighbours = _list_neighbours(target, observation) if target and action.kind == "click" else []
        return "wrong_element", [replace(action, element=neighbour.id) for neighbour in neighbours]

    def _list_wrong_values(self, value: str, observation: Observation) -> list[str]:
        """Return the values of one random source: the task's other values, the page's texts, or a part of `value`."""
        task_values = [str(other) for other in self._task.scenario.values.values() if str(other) != value]
        truncated_value = value.rpartition(" ")[0] or value[:-1]
        sources = [task_values, _list_page_texts(observation), [truncated_value] if truncated_value else []]
        return self._rng.choice([source for source in sources if source] or [[]])
