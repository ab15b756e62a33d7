"""Experts for the task types with an inbox, where the sender's row has to be found first."""

import re
from itertools import dropwhile

from memonaut.envs.actions import Action
from memonaut.envs.experts import click_element
from memonaut.envs.miniwob.experts.lookups import (
    Expert,
    extract_group,
    list_elements,
    list_quoted_strings,
    scroll_until_found,
)
from memonaut.envs.observation import Element
from memonaut.envs.tasks import Observe, Script


def _click_in_row(observe: Observe, sender: str, name: str = "") -> Script:
    """Click the sender's row of the inbox, or the first element with `name` after it."""

    def find_target() -> Element | None:
        from_row = dropwhile(
            lambda element: element.name.partition(" ")[0] != sender, list_elements(observe, "clickable")
        )
        return next((element for element in from_row if name in ("", element.name)), None)

    target = yield from scroll_until_found(observe, find_target)
    yield Action("click", target.id)


def _send_email(observe: Observe, sender: str, button_name: str, text: str) -> Script:
    yield from _click_in_row(observe, sender)
    yield click_element(observe, button_name)
    yield Action("type", list_elements(observe, "textbox")[-1 if button_name == "Reply" else 0].id, text)
    yield click_element(observe, f"send {button_name.lower()}")


def _handle_email(instruction: str, observe: Observe) -> Script:
    sender = extract_group(r"email by ([\w-]+)", instruction)
    if " icon " in instruction:
        yield from _click_in_row(observe, sender, extract_group(r"the (\w+) icon", instruction))
    elif "forward" in instruction:
        yield from _send_email(observe, sender, "Forward", extract_group(r"to ([\w-]+)\.", instruction))
    else:
        yield from _send_email(observe, sender, "Reply", list_quoted_strings(instruction)[0])


def _forward_email(instruction: str, observe: Observe) -> Script:
    names = re.findall(r"(?<!^)\b[A-Z][a-z][\w-]*", instruction)
    match = re.search(r"(?:from|by) ([A-Z][\w-]+)|([A-Z][\w-]+)(?:'s| sent)", instruction)
    sender = (match[1] or match[2]) if match else names[0]
    recipient = next((name for name in names if name != sender), sender)
    yield from _send_email(observe, sender, "Forward", recipient)


EXPERTS: dict[str, Expert] = {
    "email-inbox": _handle_email,
    "email-inbox-delete": _handle_email,
    "email-inbox-forward": _handle_email,
    "email-inbox-forward-nl": _forward_email,
    "email-inbox-important": _handle_email,
    "email-inbox-noscroll": _handle_email,
    "email-inbox-reply": _handle_email,
    "email-inbox-star-reply": _handle_email,
}
