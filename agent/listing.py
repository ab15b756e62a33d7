"""Pages, histories and actions as the text of a prompt, and the actions that a page offers.

link Orders                        click Orders
textbox Name = Ada                 type Name = Ben
button Add to basket (Green tea)   click Add to basket (Green tea)
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from memonaut.agent.page_items import (
    LABEL_CHARACTERS,
    PageItem,
    build_labels,
    escape_value,
    format_element,
    list_items,
)
from memonaut.envs.actions import Action, Kind
from memonaut.envs.observation import Element, Observation
from memonaut.memory.episodes import Step
from memonaut.memory.evidence import RECENT_STEPS, describe_field, normalize_line

PAGE_CHARACTERS = 3000
LARGE_PAGE_CHARACTERS = 12_000  # for the larger models, which address elements by number
LARGE_OPTION_CHARACTERS = 3000
SEEN_CHARACTERS = 240  # of the text that one recent step showed
LISTED_STEPS = 12  # the steps before the recent ones are listed by their action alone
MAX_DRAG_CHOICES = 100
MIN_SIDEWAYS_RANGE_PIXELS = 20  # a smaller overflow hides no content
FREE_TEXT: tuple[Kind, ...] = ("type", "upload", "find", "goto", "answer", "give_up")
KEYS = ("Enter", "Tab", "Escape", "ArrowDown", "ArrowUp", "ArrowLeft", "ArrowRight", "Backspace")


@dataclass(frozen=True)
class Listing:
    """A page as the policy reads it."""

    text: str
    elements: list[Element]  # those that fitted


def _number_item(item: PageItem, task: str) -> PageItem:
    if item.element is None:
        return item
    label = f"[{item.element.id}] {build_labels(Observation('', elements=(item.element,)))[item.element.id]}"
    return item._replace(line=format_element(item.element, label.removesuffix(" #1"), task, LARGE_OPTION_CHARACTERS))


def _get_priority(item: PageItem) -> tuple[bool, bool]:
    is_form_control = item.element is not None and item.element.role not in ("link", "clickable")
    return not is_form_control, item.is_offscreen


def _list_notes(observation: Observation, items: Sequence[PageItem], omitted_count: int) -> list[str]:
    notes = []
    if observation.title and all(item.line != f"- {observation.title}" for item in items):
        notes.append(f"title: {observation.title[:LABEL_CHARACTERS]}")
    notes += observation.notices
    if omitted_count:
        notes.append(f"{omitted_count} more lines")
    if observation.scroll.y > 0:
        notes.append("more above")
    if observation.scroll.y < observation.scroll.max_y - 1:
        notes.append("more below")
    for index, tab in enumerate(observation.tabs):
        if not tab.active:
            notes.append(f"tab {index}: {tab.title[:LABEL_CHARACTERS]}")
    return [f"({normalize_line(note)})" for note in notes]


def list_page(observation: Observation, task: str, numbered: bool = False) -> Listing:
    """Return the page within its budget. Form controls go in first, then what is in view, then the rest."""
    items = list_items(observation, task)
    budget = PAGE_CHARACTERS
    if numbered:
        items = [_number_item(item, task) for item in items]
        budget = LARGE_PAGE_CHARACTERS
    indices = []
    for index in sorted(range(len(items)), key=lambda index: _get_priority(items[index])):
        if len(items[index].line) < budget:
            budget -= len(items[index].line) + 1
            indices.append(index)
    listed = [items[index] for index in sorted(indices)]
    notes = _list_notes(observation, listed, len(items) - len(listed))
    return Listing("\n".join([*(item.line for item in listed), *notes]), [i.element for i in listed if i.element])


def list_evidence(items: Sequence[PageItem], history: Sequence[Step]) -> list[PageItem]:
    """Return the items that state something: text, and fields with a value, unless a step of `history` set them."""
    edited_ids = {step.action.element for step in history if step.action.kind in ("type", "select")}
    return [
        item for item in items if item.element is None or (item.element.value and item.element.id not in edited_ids)
    ]


def format_evidence(item: PageItem) -> str:
    """Return an item of `list_evidence` as plain text."""
    if item.element is None:
        return item.line.removeprefix("- ")
    return normalize_line(describe_field(item.element))


def list_recent(history: Sequence[Step], observation: Observation, task: str) -> str:
    """Return the last actions. The recent ones come with what their page showed and no later page does."""
    known = set(map(format_evidence, list_evidence(list_items(observation, task), history)))
    lines: list[str] = []
    for age, step in enumerate(reversed(history[-LISTED_STEPS:])):
        failure = f" (failed: {normalize_line(step.error)[:LABEL_CHARACTERS]})" if step.error else ""
        lines.append(write_action(step.action, step.observation) + failure)
        if age >= RECENT_STEPS:
            continue
        texts = map(format_evidence, list_evidence(list_items(step.observation, task), history))
        removed = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(removed)
        if removed:
            lines.append(f"saw {_join_within(removed, SEEN_CHARACTERS)}")
    return "\n".join(["Steps:", *(lines[::-1] or ["none"])])


def _join_within(texts: Sequence[str], budget: int) -> str:
    """Join the first text and each further one that fits. No text is cut, since that could change a value."""
    joined = texts[0]
    for text in texts[1:]:
        if len(joined) + len(text) + 2 <= budget:
            joined += f"; {text}"
    return joined


def _format_head(action: Action, labels: dict[int, str]) -> str:
    words = [action.kind.replace("_", " ")]
    if action.element is not None:
        words.append(labels.get(action.element, "?"))
    if isinstance(action.to, int):
        words.append(f"to {labels.get(action.to, '?')}")
    if action.point:
        words.append("at {:.0f}, {:.0f}".format(*action.point))
    has_fixed_value = action.value is not None and action.kind not in FREE_TEXT
    if len(words) > 1 and (has_fixed_value or action.kind in FREE_TEXT):
        words.append("=")
    if has_fixed_value:
        words.append(escape_value(action.value or ""))
    return " ".join(words)


def format_action_head(action: Action, observation: Observation) -> str:
    """Return `action` as text, up to its free text if it takes any."""
    return _format_head(action, build_labels(observation))


def write_action(action: Action, observation: Observation) -> str:
    """Return `action` as one line, with its target named by the label that it has in `observation`."""
    head = format_action_head(action, observation)
    return f"{head} {escape_value(action.value or '')}" if action.kind in FREE_TEXT else head


def _list_element_actions(element: Element) -> Iterator[Action]:
    if "scrollable" in element.state:
        yield from (Action("scroll", element.id, direction) for direction in ("down", "up"))
    if "scrollable-x" in element.state:
        yield from (Action("scroll", element.id, direction) for direction in ("right", "left"))
    if element.role == "scrollable" or "disabled" in element.state:
        return
    yield from (Action(kind, element.id) for kind in ("click", "hover", "double_click", "right_click"))
    yield from (Action("select", element.id, option) for option in element.options if option)
    if element.accepts_text:
        yield Action("type", element.id)
    if element.role == "file":
        yield Action("upload", element.id)


def _is_drag_source(element: Element, zones: Sequence[Element]) -> bool:
    """Return whether `element` is enabled, and is draggable or a clickable card inside one of the drop `zones`."""
    is_card = element.role == "clickable" and any(zone.box.contains_centre_of(element.box) for zone in zones)
    return (is_card or element.role == "draggable") and "disabled" not in element.state


def _list_drag_actions(elements: Sequence[Element]) -> list[Action]:
    """Return at most `MAX_DRAG_CHOICES` drags: to each drop zone, and then to the other draggables, nearest first."""
    zones = [element for element in elements if element.role == "dropzone"]
    sources = [element for element in elements if _is_drag_source(element, zones)]
    pairs = [(source, zone) for source in sources for zone in zones if not zone.box.contains_centre_of(source.box)]
    pairs += sorted(permutations(sources, 2), key=lambda pair: abs(pair[0].order - pair[1].order))
    return [Action("drag", source.id, to=target.id) for source, target in pairs[:MAX_DRAG_CHOICES]]


def choices(
    observation: Observation, listing: Listing, ineffective_actions: Sequence[Action] = ()
) -> dict[str, Action]:
    """Return every action that the policy may start on this page, by its head, except `ineffective_actions`."""
    actions = [action for element in listing.elements for action in _list_element_actions(element)]
    actions += _list_drag_actions(listing.elements)
    actions += [Action("press", value=key) for key in KEYS]
    actions += [Action("scroll", value=direction) for direction in ("down", "up")]
    if observation.scroll.max_x > MIN_SIDEWAYS_RANGE_PIXELS:
        actions += [Action("scroll", value=direction) for direction in ("right", "left")]
    actions += [Action("switch_tab", value=str(n)) for n, tab in enumerate(observation.tabs) if not tab.active]
    actions += [Action(kind) for kind in ("back", "wait", "find", "goto", "answer", "give_up")]
    labels = build_labels(observation)
    excluded_heads = {_format_head(action, labels) for action in ineffective_actions}
    return {head: action for action in actions if (head := _format_head(action, labels)) not in excluded_heads}
