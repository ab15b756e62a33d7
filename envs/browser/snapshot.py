"""Reading a tab: each frame reports its own items, which are then mapped to the top frame."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import Error, Frame

from memonaut.core.errors import ActionError
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.browser.items import ElementItem, Item, TextItem, limit_offscreen_items, parse_item
from memonaut.envs.browser.nodes import MAX_FRAME_DEPTH, Node
from memonaut.envs.browser.pdf import show_pdf_text
from memonaut.envs.browser.shadow_roots import register_closed_roots
from memonaut.envs.browser.tab import FRAME_TIMEOUT_SECONDS, Tab
from memonaut.envs.observation import Element, Observation, Scroll, Segment

MAX_OFFSCREEN_FRAMES = 6  # in one parent frame, nearest first


@dataclass
class Snapshot:
    """One reading of a tab. It includes covered items, since a secret can show through what covers it."""

    url: str
    title: str = ""
    scroll: Scroll = field(default_factory=Scroll)
    items: list[Item] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    offscreen_frames: list[Frame] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)

    def to_observation(self, ids: Mapping[str, int] | None = None) -> Observation:
        """Return the visible items, with element ids from `ids` by node key. Without `ids`, covered items too."""
        elements: list[Element] = []
        segments: list[Segment] = []
        offscreen_elements: list[Element] = []
        offscreen_segments: list[Segment] = []
        line = 0
        for order, item in enumerate(item for item in self.items if item.is_visible or ids is None):
            is_offscreen = item.distance is not None
            if isinstance(item, TextItem):
                if not item.continues_line:
                    line += 1
                (offscreen_segments if is_offscreen else segments).append(item.to_segment(order, line))
            elif isinstance(item, ElementItem):
                element = item.to_element(ids[item.node.key] if ids else order, order)
                (offscreen_elements if is_offscreen else elements).append(element)
        return Observation(
            url=self.url,
            title=self.title,
            elements=tuple(elements),
            segments=tuple(segments),
            scroll=self.scroll,
            omitted=tuple(self.omitted),
            frame_origins=_list_origins(self.frames + self.offscreen_frames),
            offscreen_elements=tuple(offscreen_elements),
            offscreen_segments=tuple(offscreen_segments),
        )


def _list_origins(frames: list[Frame]) -> tuple[str, ...]:
    urls = (urlsplit(frame.url.removeprefix("blob:")) for frame in frames)
    return tuple(sorted({f"{url.scheme}://{url.netloc.rpartition('@')[2]}" for url in urls if url.netloc}))


class SnapshotReader:
    """Takes snapshots, and numbers their elements so that an id never passes to another element in one episode."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = {}  # by node key, for the last snapshot
        self.frames: list[Frame] = []  # the embedded frames in view
        self.offscreen_frames: list[Frame] = []
        self._issued_ids: dict[str, int] = {}  # also of elements that are currently covered or out of range
        self._nodes: dict[int, Node] = {}
        self._id_counter = count(1)

    def allocate_id(self) -> int:
        """Return an element id that has not been used in this episode."""
        return next(self._id_counter)

    def get_node(self, element_id: int) -> Node:
        """Return the node of `element_id` in the last snapshot. Raises `ActionError` if there is none."""
        if element_id not in self._nodes:
            raise ActionError(f"There is no element {element_id!r} in view.")
        return self._nodes[element_id]

    async def take_snapshot(self, tab: Tab) -> Snapshot:
        """Return the current content of `tab`, and update `ids` and the frames. Raises `Error` if it navigates."""
        snapshot = Snapshot(tab.page.url)
        snapshot.items = limit_offscreen_items(await _read_frame(tab, snapshot, tab.page.main_frame, None, 0))
        snapshot.url = tab.page.url
        tab.title = snapshot.title
        elements = [item for item in snapshot.items if isinstance(item, ElementItem) and item.is_visible]
        elements.sort(key=lambda item: item.distance is not None)  # the viewport's elements are numbered first
        nodes = [item.node for item in elements]
        self._issued_ids.update(self.ids)
        self.ids = {node.key: self._issued_ids.get(node.key) or self.allocate_id() for node in nodes}
        self._nodes = {self.ids[node.key]: node for node in nodes}
        self.frames = snapshot.frames
        self.offscreen_frames = snapshot.offscreen_frames
        return snapshot


async def _fetch_report(tab: Tab, snapshot: Snapshot, frame: Frame) -> dict[str, Any]:
    """Return the result of `observeFrame`, after exposing the frame's PDF text and closed shadow roots."""
    report = await call_page_function(frame, "observeFrame")
    if report["isPdf"]:
        if note := await show_pdf_text(frame):
            snapshot.omitted.append(note)
        report = await call_page_function(frame, "observeFrame")
    elif report["hasPdfEmbeds"]:
        await call_page_function(frame, "replacePdfEmbeds", FRAME_TIMEOUT_SECONDS * 1000)
        report = await call_page_function(frame, "observeFrame")
    if report["hasPossibleHosts"] and await register_closed_roots(tab, frame):
        report = await call_page_function(frame, "observeFrame")
    if report["errorCount"]:
        snapshot.omitted.append(f"{report['errorCount']} elements that could not be read")
    return report


async def _read_frame(tab: Tab, snapshot: Snapshot, frame: Frame, iframe: Node | None, depth: int) -> list[Item]:
    """Return the items of `frame` and its descendants, in the pixels of `frame`, which `iframe` embeds."""
    report = await _fetch_report(tab, snapshot, frame)
    if iframe is None:
        snapshot.title = report["title"]
        snapshot.scroll = Scroll(*map(round, report["scroll"]))
    distances = {data["key"]: data["distance"] for data in report["items"] if data["kind"] == "frame"}
    keys = [key for key, distance in distances.items() if distance is None]
    keys += sorted(distances.keys() - keys, key=distances.__getitem__)[:MAX_OFFSCREEN_FRAMES]
    readings = [_read_iframe(tab, snapshot, Node(frame, key, iframe), depth + 1, distances[key]) for key in keys]
    embedded_items = dict(zip(keys, await asyncio.gather(*readings), strict=True))
    items: list[Item] = []
    for data in report["items"]:
        if data["kind"] == "frame":
            items += embedded_items.get(data["key"], [])
        else:
            items.append(parse_item(data, Node(frame, data.get("key", ""), iframe)))
    return items


async def _read_iframe(tab: Tab, snapshot: Snapshot, iframe: Node, depth: int, distance: float | None) -> list[Item]:
    """Return the items inside `iframe`, in its parent's pixels. `distance` is None if `iframe` is in view."""
    notes = snapshot.omitted if distance is None else []
    try:
        async with asyncio.timeout(FRAME_TIMEOUT_SECONDS):
            frame = await iframe.get_content_frame()
            if frame is None or depth > MAX_FRAME_DEPTH:
                notes.append("a frame that has not loaded or is nested too deeply")
                return []
            items = await _read_frame(tab, snapshot, frame, iframe, depth)
            location = await iframe.call_function("locateFrame", [item.point for item in items])
    except TimeoutError, Error, ActionError:
        notes.append("a frame that did not respond")
        return []
    (snapshot.frames if distance is None else snapshot.offscreen_frames).append(frame)
    _map_to_parent(items, location)
    return items


def _map_to_parent(items: list[Item], location: dict[str, Any]) -> None:
    """Update the position and visibility of a frame's `items` by `location`, the result of `locateFrame`."""
    scale = location["scale"]
    is_frame_reachable = location["distance"] is not None or any(hit["isExposed"] for hit in location["points"])
    for item, hit in zip(items, location["points"], strict=True):
        x, y, width, height = item.box
        item.box = (location["x"] + x * scale, location["y"] + y * scale, width * scale, height * scale)
        if item.distance is not None:
            item.is_visible = item.is_visible and is_frame_reachable
            item.distance += location["distance"] or 0
        elif hit["isExposed"] and item.point:
            item.point = (location["x"] + item.point[0] * scale, location["y"] + item.point[1] * scale)
        else:
            item.is_visible = item.is_visible and hit["distance"] is not None
            item.distance = hit["distance"]
            item.point = None
