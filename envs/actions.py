"""The actions that a policy can request. Actions are data: nothing in them is ever run as code."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from memonaut.core.errors import ActionError, InputError

Point = tuple[float, float]  # CSS pixels from the viewport's top left corner
Kind = Literal[
    "click", "double_click", "right_click", "hover", "drag", "type", "select", "press", "scroll", "upload", "find",
    "goto", "back", "forward", "new_tab", "switch_tab", "close_tab", "wait", "answer", "give_up",
]  # fmt: skip
KINDS: tuple[Kind, ...] = get_args(Kind)  # the ranker's embeddings depend on this order and length
AgentKind = Literal["call_tool", "note", "read", "recall"]  # the agent loop runs these itself, not `BrowserEnv.step`
MEMORY_KINDS = ("note", "read", "recall")
AGENT_KINDS: tuple[AgentKind, ...] = get_args(AgentKind)
FINAL_KINDS = ("answer", "give_up")
MAX_CLICK_COUNT = 3
MAX_SCROLL_PIXELS = 1_000_000


@dataclass(frozen=True)
class Action:
    """One action, aimed at an `element` id of the last observation or at a `point`. See docs/browser.md.

    Raises `InputError` for an unknown `kind`, a `value` that is not a string, or a number outside its range.
    The last three fields are stored only where they differ from their defaults.
    """

    kind: Kind | AgentKind
    element: int | None = None
    value: str | None = None
    point: Point | None = None
    to: int | Point | None = None  # the end of a drag
    # For `type` with a target: append `value` to the field's content instead of replacing it.
    keep_text: bool = field(default=False, metadata={"exclude_if": lambda keep_text: not keep_text})
    # For `scroll`: turn the wheel by this distance, at the target or else at the mouse's position.
    pixels: float | None = field(default=None, metadata={"exclude_if": lambda pixels: pixels is None})
    # For `click`: 3 is a triple click, which selects a line.
    click_count: int = field(default=1, metadata={"exclude_if": lambda click_count: click_count == 1})

    def __post_init__(self) -> None:
        if self.kind not in KINDS and self.kind not in AGENT_KINDS:
            raise InputError(f"Unknown action {self.kind!r}. Use one of: {', '.join(KINDS)}.")
        if not isinstance(self.value, str | None):
            raise InputError(f"An action's value must be a string, not {type(self.value).__name__}.")
        if self.pixels is not None and not 0 <= self.pixels <= MAX_SCROLL_PIXELS:
            raise InputError(f"pixels must be from 0 to {MAX_SCROLL_PIXELS}, got {self.pixels}.")
        if self.click_count not in range(1, MAX_CLICK_COUNT + 1):
            raise InputError(f"click_count must be from 1 to {MAX_CLICK_COUNT}, got {self.click_count}.")

    @property
    def target(self) -> int | Point | None:
        """The element id if there is one, else the point."""
        return self.point if self.element is None else self.element

    def get_required_value(self) -> str:
        """Return `value`. Raises `ActionError` if it is None."""
        if self.value is None:
            raise ActionError(f"{self.kind} needs a value.")
        return self.value
