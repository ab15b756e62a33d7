"""Converts steps, episodes and the current state to the lines of text that memory reads.

A step has expired once it is older than the `RECENT_STEPS` that the policy sees directly.
"""

import textwrap
from collections.abc import Sequence
from enum import IntEnum
from itertools import zip_longest
from typing import NamedTuple

from memonaut.envs.observation import Element, Observation
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.facts.invented_values import is_invented_echo, list_invented_values

RECENT_STEPS = 3
CHUNK_STEPS = 4  # expired steps per chunk
MAX_BLOCKS = 4  # latent blocks per prompt
MAX_LINE_CHARACTERS = 300  # the maximum length of a line
MAX_OLDER_ACTIONS = 40  # in the state, besides the last two


class LineKind(IntEnum):
    """The category of a line. The values index model inputs, so they must not change."""

    TASK = 0
    TITLE = 1
    TEXT = 2
    CONTROL = 3
    ACTION = 4
    FAILED_ACTION = 5
    # Only in the state:
    CHOICE = 6
    FIELD = 7
    FILLED = 8
    LAST_ACTION = 9
    ACTION_BEFORE = 10
    FIRST_PAGE = 11


class Line(NamedTuple):
    """One line of evidence, with the index of its step. The task's is -1."""

    kind: LineKind
    text: str
    step: int = 0
    subject: str | None = None  # the label of an action's target, which is matched instead of `text`


def list_expired_chunks(step_count: int) -> list[range]:
    """Return the indexes of the expired steps among `step_count`, in chunks. The last chunk may be incomplete."""
    expired = range(max(0, step_count - RECENT_STEPS))
    return [expired[start : start + CHUNK_STEPS] for start in expired[::CHUNK_STEPS]]


def join_lines(*lines: str) -> str:
    """Return `lines` as text. Each starts with a space, so that its first word has the same tokens as elsewhere."""
    return "".join(f" {line}\n" for line in lines)


def normalize_line(text: str) -> str:
    """Return the first `MAX_LINE_CHARACTERS` of `text`, with each run of whitespace replaced by one space."""
    return " ".join(text[:MAX_LINE_CHARACTERS].split())


def describe_field(element: Element) -> str:
    """Return the label and value of the field `element` as one statement."""
    label = element.name.strip(" :*")
    return f"{label}: {element.value}" if label else element.value


def _list_content_lines(observation: Observation) -> list[str]:
    """Return the page's text and filled fields, with long lines wrapped."""
    field_lines = [describe_field(element) for element in observation.all_elements if element.value]
    lines = []
    for line in [*observation.all_lines, *field_lines]:
        if len(line) > MAX_LINE_CHARACTERS:
            lines += textwrap.wrap(line, MAX_LINE_CHARACTERS, break_on_hyphens=False)
        elif line.strip():
            lines.append(line)
    return list(map(normalize_line, lines))


def list_new_lines(steps: Sequence[Step], index: int) -> list[str]:
    """Return the lines that step `index` of `steps` showed and the previous step did not.

    After a navigation, an unchanged line is repeated if a new line follows it, since it may be that line's label.
    A line that echoes a value which the policy invented is omitted.
    """
    observation = steps[index].observation
    previous = steps[index - 1].observation if index else Observation("")
    invented_values = list_invented_values(steps[:index])
    lines = [line for line in _list_content_lines(observation) if not is_invented_echo(line, invented_values)]
    previous_lines = set(_list_content_lines(previous))
    has_navigated = observation.url != previous.url
    control_names = {element.name for element in observation.elements}
    new_lines = []
    for line, next_line in zip_longest(lines, lines[1:]):
        is_label = has_navigated and line not in control_names and next_line and next_line not in previous_lines
        if line not in previous_lines or is_label:
            new_lines.append(line)
    return new_lines


def format_action_line(step: Step) -> str:
    """Return the action of `step` as a line, with its target's label, such as "type City = Oslo"."""
    action = step.action
    target = step.observation.element(action.element)
    arguments = " = ".join(filter(None, [target.name if target else None, action.value]))
    return normalize_line(f"{action.kind.replace('_', ' ')} {arguments}")


def get_action_key(step: Step) -> tuple[str, str]:
    """Return the action kind and target label of `step`. Steps that differ only in their value have the same pair."""
    target = step.observation.element(step.action.element)
    return step.action.kind, normalize_line(target.name) if target else ""


def find_control_rows(observation: Observation) -> dict[str, list[str]]:
    """Map each line of `observation` that has only control labels to those labels.

    Splitting such lines makes a horizontal menu read like a vertical one.
    """
    names = {element.name for element in observation.all_elements}
    rows = ([segment.text for segment in row] for row in observation.all_rows)
    return {normalize_line(" ".join(row)): list(map(normalize_line, row)) for row in rows if names.issuperset(row)}


def step_lines(steps: Sequence[Step], index: int) -> list[Line]:
    """Return the lines that step `index` of `steps` newly showed, then the line of its action."""
    step = steps[index]
    kinds = {normalize_line(element.name): LineKind.CONTROL for element in step.observation.all_elements}
    kinds[normalize_line(step.observation.title)] = LineKind.TITLE
    control_rows = find_control_rows(step.observation)
    texts = [text for line in list_new_lines(steps, index) for text in control_rows.get(line, [line])]
    lines = [Line(kinds.get(text, LineKind.TEXT), text, index) for text in texts]
    action_kind = LineKind.FAILED_ACTION if step.error or step.probability == 0 else LineKind.ACTION
    return [*lines, Line(action_kind, format_action_line(step), index, get_action_key(step)[1])]


def format_step_text(steps: Sequence[Step], index: int) -> str:
    """Return the `step_lines` of step `index` of `steps` as one text."""
    return join_lines(*(line.text for line in step_lines(steps, index)))


def list_episode_lines(episode: Episode) -> list[Line]:
    """Return the task of `episode`, then the `step_lines` of each of its steps."""
    lines = [Line(LineKind.TASK, normalize_line(episode.task), -1)]
    for index in range(len(episode.steps)):
        lines += step_lines(episode.steps, index)
    return lines


def _list_element_lines(element: Element) -> list[Line]:
    if element.value or "checked" in element.state:
        return [Line(LineKind.FILLED, normalize_line(text)) for text in (element.name, element.value) if text]
    if element.is_field:
        kind = LineKind.FIELD
    elif element.role in ("radio", "checkbox"):
        kind = LineKind.CHOICE
    else:
        kind = LineKind.CONTROL
    return [
        Line(kind, normalize_line(element.name)),
        *(Line(LineKind.CHOICE, normalize_line(option)) for option in element.options),
    ]


def list_state_lines(task: str, observation: Observation, history: Sequence[Step]) -> list[Line]:
    """Return the lines that evidence is matched against: `task`, `observation`, the first page and past actions."""
    lines = [Line(LineKind.TASK, " ".join(task.split())), Line(LineKind.TITLE, normalize_line(observation.title))]
    lines += [line for element in observation.all_elements for line in _list_element_lines(element)]
    control_rows = find_control_rows(observation)
    lines += [Line(LineKind.TEXT, text) for text in map(normalize_line, observation.lines) if text not in control_rows]
    first_page = history[0].observation if history else observation
    first_control_rows = find_control_rows(first_page)
    for line in map(normalize_line, first_page.lines):
        lines += [Line(LineKind.FIRST_PAGE, text) for text in first_control_rows.get(line, [line])]
    successful_steps = (step for step in reversed(history) if step.error is None)
    action_kinds = [LineKind.LAST_ACTION, LineKind.ACTION_BEFORE] + [LineKind.ACTION] * MAX_OLDER_ACTIONS
    for kind, step in zip(action_kinds, successful_steps, strict=False):
        lines.append(Line(kind, format_action_line(step), subject=get_action_key(step)[1]))
    return lines
