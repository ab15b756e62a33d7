"""The `select` action, for native selects and for drop-downs made of ordinary elements."""

from memonaut.core.errors import ActionError
from memonaut.envs.actions import Action
from memonaut.envs.browser.active_page import ActivePage, inspect_node
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.browser.keyboard import send_keys
from memonaut.envs.browser.readback import describe_content
from memonaut.envs.observation import Element, Observation

OPTION_ROLES = ("option", "menuitem", "menuitemradio", "menuitemcheckbox", "treeitem")


async def select_option(page: ActivePage, action: Action) -> None:
    """Choose the option whose label is the value of `action`. Raises `ActionError` if that fails or has no effect."""
    node = page.get_node(action)
    label = action.get_required_value()
    field = await inspect_node(node)
    if field.tag == "select":
        await page.expose_node(node)
        await node.call_function("selectOption", label)
        return
    closed = await page.observe_when_settled()
    if not field.is_expanded:
        await page.click_target(action.element)
    opened, option = await _find_option(page, label, {element.id for element in closed.all_elements})
    await page.click_target(option.id)
    if not _has_taken_effect(option, closed, opened, await page.observe_when_settled()):
        raise ActionError(f'Clicking the option "{label}" changed nothing on the page.')


def _has_taken_effect(option: Element, closed: Observation, opened: Observation, after: Observation) -> bool:
    """Return whether clicking `option` did more than change the page from `opened` back to `closed`."""
    after_content = describe_content(after)
    remaining_option = after.element(option.id)
    if remaining_option and {"selected", "checked"} & set(remaining_option.state):
        return True
    if remaining_option is None and any(option.name.casefold() in str(part).casefold() for part in after_content):
        return True
    closed_content = describe_content(closed)
    opened_content = describe_content(opened)
    return not closed_content & opened_content <= after_content <= closed_content | opened_content


def _list_options(elements: tuple[Element, ...], earlier_ids: set[int]) -> list[Element]:
    """Return the `elements` that have an option's role, or that appeared when the drop-down opened."""
    return [element for element in elements if element.role in OPTION_ROLES or element.id not in earlier_ids]


async def _find_option(page: ActivePage, label: str, earlier_ids: set[int]) -> tuple[Observation, Element]:
    """Return the page and the option `label` of the open drop-down, after scrolling or searching for it."""
    for reveal_option in (None, _scroll_to_option, _search_for_option):
        if reveal_option:
            await reveal_option(page, label, earlier_ids)
        observation = await page.observe_when_settled()
        for option in _list_options(observation.elements + observation.offscreen_elements, earlier_ids):
            if option.name.casefold() == label.strip().casefold():
                return observation, option
    raise ActionError(f'No option "{label}" appeared.')


async def _scroll_to_option(page: ActivePage, label: str, earlier_ids: set[int]) -> None:
    observation = await page.observe_when_settled()
    nodes = [page.reader.get_node(option.id) for option in _list_options(observation.elements, earlier_ids)]
    if nodes:
        await call_page_function(nodes[0].frame, "revealOption", [node.key for node in nodes], label)


async def _search_for_option(page: ActivePage, label: str, _: set[int]) -> None:
    focused = await page.find_focused_node()
    if focused is None:
        return
    node, field = focused
    if field.tag == "input" and field.is_editable and not (field.is_readonly or field.is_password):
        await node.call_function("selectContent")
        await send_keys(page.tab, label)
