"""Reading the text of a whole page, with that of its embedded frames."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error, Frame, Page

from memonaut.core.errors import ActionError
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.browser.dialogs import EMPTY_BOX
from memonaut.envs.browser.nodes import MAX_FRAME_DEPTH, Node
from memonaut.envs.browser.tab import FRAME_TIMEOUT_SECONDS
from memonaut.envs.observation import Element, Observation, PageText, Segment
from memonaut.envs.security.secrets import SecretStore

MAX_PAGE_CHARACTERS = 500_000


async def read_page_text(page: Page, secret_store: SecretStore) -> PageText:
    """Return the rendered text of `page`, redacted as an observation is, so with undeclared secrets detected too."""
    fields: list[Element] = []
    text = await _read_frame_text(page.main_frame, fields, MAX_PAGE_CHARACTERS, 0)

    def redact_lines(lines: tuple[str, ...], elements: tuple[Element, ...] = ()) -> tuple[str, ...]:
        segments = tuple(Segment(line, EMPTY_BOX, index, index) for index, line in enumerate(lines))
        return tuple(secret_store.redact_observation(Observation(page.url, elements=elements, segments=segments)).lines)

    return PageText(redact_lines(text.lines, tuple(fields)), tuple(map(redact_lines, text.tables)), text.is_truncated)


async def _read_frame_text(frame: Frame, fields: list[Element], max_characters: int, depth: int) -> PageText:
    """Return about `max_characters` of the text of `frame`, and append its filled fields to `fields`."""
    report = await call_page_function(frame, "readText", max_characters)
    for data in report["fields"]:
        fields.append(Element(0, data["role"], data["name"], EMPTY_BOX, 0, data["value"], tuple(data["state"])))
    tables = [tuple(table) for table in report["tables"]]
    is_truncated = report["isTruncated"]
    remaining_characters = max_characters - sum(len(line) for line in report["lines"] if isinstance(line, str))
    lines: list[str] = []
    for line in report["lines"]:
        if isinstance(line, str):
            lines.append(line)
        elif depth < MAX_FRAME_DEPTH:
            embedded = await _read_iframe_text(Node(frame, line["frameKey"]), fields, remaining_characters, depth + 1)
            lines += embedded.lines
            tables += embedded.tables
            is_truncated = is_truncated or embedded.is_truncated
            remaining_characters -= sum(map(len, embedded.lines))
    return PageText(tuple(lines), tuple(tables), is_truncated)


async def _read_iframe_text(iframe: Node, fields: list[Element], max_characters: int, depth: int) -> PageText:
    """Return the text inside `iframe`, which is empty if the frame has not loaded or does not respond."""
    with suppress(TimeoutError, Error, ActionError):
        async with asyncio.timeout(FRAME_TIMEOUT_SECONDS):
            if frame := await iframe.get_content_frame():
                return await _read_frame_text(frame, fields, max_characters, depth)
    return PageText()
