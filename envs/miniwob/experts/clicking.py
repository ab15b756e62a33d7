"""Experts for the task types that require finding an element and clicking it."""

import re
from functools import partial

from memonaut.envs.actions import Action
from memonaut.envs.experts import click_element, find_element, has_element
from memonaut.envs.miniwob.experts.lookups import (
    Expert,
    click_last_button,
    extract_group,
    list_elements,
    list_quoted_strings,
)
from memonaut.envs.tasks import Observe, Script


def _click_quoted_label(instruction: str, observe: Observe) -> Script:
    label = list_quoted_strings(instruction)[0]
    yield click_element(observe, "Close" if label == "x" else label)


def _click_only_button(instruction: str, observe: Observe) -> Script:
    yield click_last_button(observe)


def _click_in_sequence(instruction: str, observe: Observe) -> Script:
    for name in re.findall(r"button (\w+)", instruction):
        yield click_element(observe, name)


def _click_tab(instruction: str, observe: Observe) -> Script:
    yield click_element(observe, extract_group(r"(Tab #\d+)", instruction))


def _search_panels(instruction: str, observe: Observe, first_closed_index: int) -> Script:
    label = list_quoted_strings(instruction)[0]
    for tab in list_elements(observe, "tab")[first_closed_index:]:
        if has_element(observe, label, "clickable"):
            break
        yield click_element(observe, tab.name, "tab")
    yield click_element(observe, label, "clickable")


def _expand_and_submit(instruction: str, observe: Observe) -> Script:
    yield Action("click", list_elements(observe, "tab")[0].id)
    yield click_element(observe, "Submit")


def _click_widget(instruction: str, observe: Observe) -> Script:
    widget = list_quoted_strings(instruction)[0]
    role = "textbox" if "text" in widget else widget
    yield Action("click", list_elements(observe, role)[0].id)


def _select_greatest(instruction: str, observe: Observe) -> Script:
    yield click_element(observe, str(max(int(card.name) for card in list_elements(observe, "clickable"))))
    yield click_element(observe, "Submit")


def _mark_parity(instruction: str, observe: Observe) -> Script:
    values = [int(segment.text) for segment in observe().segments if re.fullmatch(r"-?\d+", segment.text)]
    for row, value in enumerate(values):
        odd_button, even_button = list_elements(observe, "button")[2 * row : 2 * row + 2]
        yield Action("click", odd_button.id if value % 2 else even_button.id)
    yield click_last_button(observe)


def _set_spinner(instruction: str, observe: Observe) -> Script:
    target = int(extract_group(r"Select (\S+)", instruction))
    while (value := int(list_elements(observe, "spinbutton")[0].value)) != target:
        up_button, down_button = list_elements(observe, "button")[:2]
        yield Action("click", up_button.id if value < target else down_button.id)
    yield click_last_button(observe)


def _select_menu_item(instruction: str, observe: Observe) -> Script:
    *branches, leaf = instruction.removeprefix("Select ").split(">")
    for name in branches:
        yield Action("hover", find_element(observe(), name).id)
    yield click_element(observe, leaf)


def _find_contact(instruction: str, observe: Observe) -> Script:
    while extract_group(r"Find (\w+)", instruction) not in observe().lines:
        yield click_element(observe, ">")
    index = ["phone number", "email", "address"].index(extract_group(r"their (.*)\.", instruction))
    yield Action("click", list_elements(observe, "clickable")[index].id)


def _generate_number(instruction: str, observe: Observe) -> Script:
    def is_accepted(value: int) -> bool:
        if "odd" in instruction:
            return value % 2 == 1
        if "even" in instruction:
            return value % 2 == 0
        bound = int(extract_group(r"(\d+)", instruction))
        return value < bound if "less" in instruction else value > bound

    while not any(is_accepted(int(line)) for line in observe().lines if line.isdecimal()):
        yield click_element(observe, "Generate")
    yield click_element(observe, "Submit")


def _select_day(instruction: str, observe: Observe) -> Script:
    yield Action("click", list_elements(observe, "textbox")[0].id)
    yield click_element(observe, str(int(extract_group(r"/(\d+)/", instruction))))
    yield click_element(observe, "Submit")


EXPERTS: dict[str, Expert] = {
    "choose-date-easy": _select_day,
    "click-button": _click_quoted_label,
    "click-button-sequence": _click_in_sequence,
    "click-collapsible": _expand_and_submit,
    "click-collapsible-2": partial(_search_panels, first_closed_index=0),
    "click-collapsible-nodelay": _expand_and_submit,
    "click-dialog": _click_quoted_label,
    "click-dialog-2": _click_quoted_label,
    "click-link": _click_quoted_label,
    "click-menu": _select_menu_item,
    "click-tab": _click_tab,
    "click-tab-2": partial(_search_panels, first_closed_index=1),
    "click-tab-2-easy": partial(_search_panels, first_closed_index=1),
    "click-tab-2-medium": partial(_search_panels, first_closed_index=1),
    "click-test": _click_only_button,
    "click-widget": _click_widget,
    "find-greatest": _select_greatest,
    "generate-number": _generate_number,
    "odd-or-even": _mark_parity,
    "phone-book": _find_contact,
    "use-spinner": _set_spinner,
}
