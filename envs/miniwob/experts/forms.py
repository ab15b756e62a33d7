"""Experts for the task types that require filling in a form."""

import operator
import re
from collections.abc import Callable
from datetime import datetime

from memonaut.envs.actions import Action
from memonaut.envs.experts import click_element, has_element
from memonaut.envs.miniwob.experts.lookups import (
    Expert,
    click_last_button,
    extract_group,
    list_elements,
    list_quoted_strings,
)
from memonaut.envs.observation import Element
from memonaut.envs.tasks import Observe, Script

OPERATORS = {"+": operator.add, "-": operator.sub, "x": operator.mul}


def _create_typing_expert(get_text: Callable[[str, Observe], str]) -> Expert:
    """Return an expert that types the result of `get_text` into the last field and submits."""

    def run_expert(instruction: str, observe: Observe) -> Script:
        yield Action("type", list_elements(observe, "textbox")[-1].id, get_text(instruction, observe))
        yield click_last_button(observe)

    return run_expert


def _check_listed_boxes(instruction: str, observe: Observe) -> Script:
    expected = extract_group(r"Select (.*) and click", instruction).split(", ")
    for box in list_elements(observe, "checkbox", "radio"):
        if box.name in expected:
            yield Action("click", box.id)
    yield click_last_button(observe)


def _select_listed_options(instruction: str, observe: Observe) -> Script:
    field = list_elements(observe, "combobox", "listbox")[0]
    expected = extract_group(r"Select (.*) from the", instruction)
    for option in [expected] if expected in field.options else expected.split(", "):
        yield Action("select", field.id, option)
    yield click_last_button(observe)


def _focus_field(instruction: str, observe: Observe) -> Script:
    ordinal = re.search(r"\d", instruction)
    index = int(ordinal[0]) - 1 if ordinal else 0
    yield Action("click", list_elements(observe, "textbox")[index].id)


def _fill_quoted_values(instruction: str, observe: Observe) -> Script:
    values = list_quoted_strings(instruction)
    for index in range(len(list_elements(observe, "textbox"))):
        while not (field := list_elements(observe, "textbox")[index]).value:
            yield Action("type", field.id, values[min(index, len(values) - 1)])
            if has_element(observe, "Cancel"):  # a pop-up has interrupted the form
                yield click_element(observe, "Cancel")
    yield click_last_button(observe)


def _fill_numbered_fields(instruction: str, observe: Observe) -> Script:
    radio_index = int(extract_group(r"(\d)\w+ radio", instruction)) - 1
    textbox_index = int(extract_group(r"(\d)\w+ textbox", instruction)) - 1
    yield Action("click", list_elements(observe, "radio")[radio_index].id)
    yield Action("type", list_elements(observe, "textbox")[textbox_index].id, list_quoted_strings(instruction)[0])
    yield click_last_button(observe)


def _fill_movie_search(instruction: str, observe: Observe) -> Script:
    patterns = {"Genre": r"for (.*) movies", "Director": r"by (.*) from", "Year": r"year (\d+)"}
    for field in list_elements(observe, "textbox"):
        yield Action("type", field.id, extract_group(patterns[field.name], instruction))
    yield click_last_button(observe)


def _choose_and_click(instruction: str, observe: Observe) -> Script:
    yield Action("click", list_elements(observe, "clickable")[0].id)
    yield click_element(observe, extract_group(r"Choose (.*) from", instruction))
    yield click_element(observe, list_quoted_strings(instruction)[0], "button")


def _select_suggestion(instruction: str, observe: Observe) -> Script:
    prefix, suffix = [*list_quoted_strings(instruction), ""][:2]

    def is_suggestion(element: Element) -> bool:
        return element.name.startswith(prefix) and element.name.endswith(suffix)

    yield Action("type", list_elements(observe, "textbox")[0].id, prefix)
    while not (suggestions := list(filter(is_suggestion, observe().elements))):
        yield Action("wait")
    yield Action("click", suggestions[0].id)
    yield click_element(observe, "Submit")


def _read_table_value(instruction: str, observe: Observe) -> str:
    key = extract_group(r"value of (.*) into", instruction)
    return extract_group(rf"(?m)^{key} (.*)$", observe().text)


def _convert_case(instruction: str, observe: Observe) -> str:
    text = list_quoted_strings(instruction)[0]
    return text.lower() if "lower" in instruction else text.upper()


def _convert_date(instruction: str, observe: Observe) -> str:
    return datetime.strptime(extract_group(r"Enter (\S+)", instruction), "%m/%d/%Y").strftime("%Y-%m-%d")


def _convert_time(instruction: str, observe: Observe) -> str:
    return datetime.strptime(extract_group(r"Enter (.*) as", instruction), "%I:%M %p").strftime("%H:%M")


def _evaluate_expression(instruction: str, observe: Observe) -> str:
    left_operand, symbol, right_operand, _ = list_elements(observe, "textbox")[0].name.split()
    return str(OPERATORS[symbol](int(left_operand), int(right_operand)))


EXPERTS: dict[str, Expert] = {
    "choose-list": _select_listed_options,
    "click-checkboxes": _check_listed_boxes,
    "click-checkboxes-transfer": _check_listed_boxes,
    "click-option": _check_listed_boxes,
    "click-scroll-list": _select_listed_options,
    "copy-paste": _create_typing_expert(lambda _, observe: list_elements(observe, "textbox")[0].value),
    "enter-date": _create_typing_expert(_convert_date),
    "enter-password": _fill_quoted_values,
    "enter-text": _fill_quoted_values,
    "enter-text-2": _create_typing_expert(_convert_case),
    "enter-time": _create_typing_expert(_convert_time),
    "focus-text": _focus_field,
    "focus-text-2": _focus_field,
    "form-sequence-2": _fill_numbered_fields,
    "form-sequence-3": _choose_and_click,
    "login-user": _fill_quoted_values,
    "login-user-popup": _fill_quoted_values,
    "multi-orderings": _fill_movie_search,
    "read-table": _create_typing_expert(_read_table_value),
    "simple-arithmetic": _create_typing_expert(_evaluate_expression),
    "text-transform": _create_typing_expert(lambda _, observe: observe().lines[-2].replace(" ", "")),
    "use-autocomplete": _select_suggestion,
    "use-autocomplete-nodelay": _select_suggestion,
}
