"""BrowserGym's accessibility trees as observations. A tree has no layout, so all boxes are empty."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from memonaut.envs.observation import MAX_NAME_CHARACTERS, MAX_VALUE_CHARACTERS, Box, Element, Observation, Segment

NODE = re.compile(r"""(\t*)(?:\[(\w+)\] )?(\w+) (['"])(.*?)(?<!\\)\4(?:,? (.*))?""")
VALUE = re.compile(r"""\bvalue=(?:(['"])(.*?)(?<!\\)\1|([\d.]+))""")
URL = re.compile(r"url='(.*?)'")
ELEMENT_ROLES = (
    "link", "button", "textbox", "searchbox", "combobox", "checkbox", "radio", "spinbutton", "tab", "menuitem",
    "switch",
)  # fmt: skip
INLINE_ROLES = ("StaticText", "strong", "emphasis", "time", "code", "link", "image", "superscript", "mark")
CELL_ROLES = ("cell", "gridcell", "rowheader", "columnheader")
CONTAINER_ROLES = ("row", "listitem", "article", "group", "form")
STATES = {
    "checked='true'": "checked",
    "selected=True": "selected",
    "expanded=True": "expanded",
    "disabled=True": "disabled",
}
MAX_ENTRIES = 500
CONTEXT_CHARACTERS = 60
NO_BOX = Box(0, 0, 0, 0)


@dataclass
class _Node:
    role: str
    name: str
    id: str = ""
    attributes: str = ""
    children: list[_Node] = field(default_factory=list)


def _parse_nodes(tree: str) -> _Node:
    stack = [(-1, _Node("", ""))]
    for line in tree.splitlines():
        if match := NODE.fullmatch(line):
            name = " ".join(re.sub(r"\\(u[ef]\w{3}|n|t|xa0)", " ", match[5]).replace("\\'", "'").split())
            node = _Node(match[3], name, match[2] or "", match[6] or "")
            while stack[-1][0] >= len(match[1]):
                stack.pop()
            stack[-1][1].children.append(node)
            stack.append((len(match[1]), node))
    return next(iter(stack[0][1].children), stack[0][1])


def _find_first_text(node: _Node) -> str:
    if len(node.name) > 3:
        return node.name[:CONTEXT_CHARACTERS]
    return next(filter(None, map(_find_first_text, node.children)), "")


def _list_options(node: _Node) -> list[str]:
    return [node.name] if node.role == "option" else [name for child in node.children for name in _list_options(child)]


class _Flattener:
    def __init__(self) -> None:
        self.elements: list[Element] = []
        self.segments: list[Segment] = []
        self._line = 0
        self._headers: list[str] = []

    def visit_node(self, node: _Node, context: str, column: str | None) -> None:
        """Add `node` and its descendants. `column` is the header of the enclosing cell, or None outside tables."""
        if len(self.elements) + len(self.segments) >= MAX_ENTRIES:
            return
        if node.role in ELEMENT_ROLES and node.id.isdecimal():
            self._add_element(node, context)
        if (
            node.role in ("StaticText", "link", "heading")
            and node.name
            and not (node.role == "heading" and node.children)
        ):
            self._add_text(node, column)
        if node.role in (*ELEMENT_ROLES, "StaticText"):
            return
        if node.role in CONTAINER_ROLES:
            context = _find_first_text(node) or context
        line_break_count = 1 if column is None and node.role not in INLINE_ROLES else 0
        self._line += line_break_count
        self._visit_children(node, context, column)
        self._line += line_break_count

    def _visit_children(self, node: _Node, context: str, column: str | None) -> None:
        if node.role == "table":
            self._headers = []
        is_header_row = bool(node.children) and all(child.role == "columnheader" for child in node.children)
        if is_header_row:
            self._headers = [child.name for child in node.children]
        has_headers = not is_header_row and len(self._headers) == len(node.children)
        for index, child in enumerate(node.children):
            if child.role in CELL_ROLES:
                column = self._headers[index] if has_headers else ""
            if child.role in CELL_ROLES and child.name and not child.children:
                self._add_text(child, column)
            self.visit_node(child, context, column)

    def _add_text(self, node: _Node, column: str | None) -> None:
        line_break_count = 1 if node.role == "heading" and column is None else 0
        self._line += line_break_count
        self.segments.append(Segment(node.name, NO_BOX, self._get_order(), self._line, column or ""))
        self._line += line_break_count

    def _add_element(self, node: _Node, context: str) -> None:
        match = VALUE.search(node.attributes)
        value = (match[2] or match[3] or "")[:MAX_VALUE_CHARACTERS] if match else ""
        state = tuple(name for marker, name in STATES.items() if marker in node.attributes)
        name = node.name[:MAX_NAME_CHARACTERS]
        options = tuple(_list_options(node))
        self.elements.append(
            Element(int(node.id), node.role, name, NO_BOX, self._get_order(), value, state, options, context)
        )

    def _get_order(self) -> int:
        return len(self.elements) + len(self.segments)


def parse_tree(tree: str) -> Observation:
    """Return the first `MAX_ENTRIES` elements and text segments of `tree`. An element's id is its BrowserGym id."""
    root = _parse_nodes(tree)
    flattener = _Flattener()
    flattener.visit_node(root, "", None)
    name_counts = Counter(element.name for element in flattener.elements)
    elements = [
        element if name_counts[element.name] > 1 and element.context != element.name else replace(element, context="")
        for element in flattener.elements
    ]
    url = URL.search(root.attributes)
    return Observation(url[1] if url else "", root.name, tuple(elements), tuple(flattener.segments))
