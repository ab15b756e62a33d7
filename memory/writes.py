"""The record of a write: a state-changing request that a step sent, or that the write check refused."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

Verdict = Literal[
    "requested",  # sent, because the task requests it
    "approved",  # sent, because the user approved it
    "refused",  # not sent
]


@dataclass(frozen=True)
class FieldChange:
    """A field whose submitted value differs from its initial value.

    Attributes:
        name: The field's label, or its name in the request if it has no label.
        old: The initial value. Empty for a blank field or an unchecked checkbox.
        new: The submitted value.
    """

    name: str
    old: str
    new: str


@dataclass(frozen=True)
class Write:
    """One state-changing request. Secrets are replaced by their placeholders.

    Attributes:
        method: The HTTP method, or "WEBSOCKET" for a message.
        url: The request's URL.
        kind: The kind of change, such as "create", "edit", "delete" or "buy". "unknown" if nothing names it.
        verdict: Whether the request was sent, and on whose authority.
        reason: One sentence that explains `verdict`.
        fields: The fields that the request changes.
        status: The response's HTTP status, or None if there was no response.
        control: The name of the control that caused the request.
    """

    method: str
    url: str
    kind: str
    verdict: Verdict
    reason: str = ""
    fields: tuple[FieldChange, ...] = ()
    status: int | None = None
    control: str = ""

    @property
    def was_sent(self) -> bool:
        """Whether the request left the browser."""
        return self.verdict != "refused"

    def list_texts(self) -> list[str]:
        """Return every string that came from the page or from the user."""
        field_texts = [text for change in self.fields for text in (change.name, change.old, change.new)]
        return [self.url, self.reason, self.control, *field_texts]

    def map_texts(self, transform: Callable[[str], str]) -> Write:
        """Return a copy in which `transform` is applied to each string of `list_texts`."""
        fields = tuple(
            FieldChange(transform(change.name), transform(change.old), transform(change.new)) for change in self.fields
        )
        return replace(
            self, url=transform(self.url), reason=transform(self.reason), control=transform(self.control), fields=fields
        )
