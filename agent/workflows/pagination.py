"""Lists that span several pages. Another record is rarely on the page where the demonstration found its own."""

import re

from memonaut.agent.workflows.layout import Layout
from memonaut.envs.observation import Element

MAX_PAGE_TURNS = 5
_ARROWS = "\u2192\u203a\u00bb\u25b6\u25ba>"
_NEXT_PAGE = re.compile(rf"(?:next(?: page| \d+)?|older)\s*[{_ARROWS}]?|[{_ARROWS}]", re.IGNORECASE)

_SEARCH_LABEL = re.compile(r"(?:search|find)\b(?!.*\b(?:name|title|description|replace)\b)", re.IGNORECASE)


def turns_page(element: Element | None) -> bool:
    """Return whether `element` is named as a list's control for its next page is."""
    return element is not None and element.role in ("link", "button") and bool(_NEXT_PAGE.fullmatch(element.name))


def find_search_field(page: Layout) -> Element | None:
    """Return the page's last field for searching, which is the list's own if the site has one too, or None."""
    fields = [element for element in page.elements if element.role in ("textbox", "searchbox")]
    matches = [field for field in fields if field.role == "searchbox" or _SEARCH_LABEL.match(field.name)]
    return matches[-1] if matches else None


def find_next_page_control(page: Layout) -> Element | None:
    """Return the enabled control for the next page, or None. A button named Next is none: it may submit a form."""
    for element in page.elements:
        is_safe = element.role == "link" or not re.fullmatch(r"next\W*", element.name, re.IGNORECASE)
        if turns_page(element) and is_safe and "disabled" not in element.state:
            return element
    return None
