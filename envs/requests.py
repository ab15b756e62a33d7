"""A request that the browser holds before sending it, the action that caused it, and the reviewer of both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

FieldKind = Literal["text", "multiline", "password", "choice", "checkbox", "file", "hidden"]
Channel = Literal["navigation", "script", "beacon", "websocket"]


@dataclass(frozen=True)
class FormField:
    """A field as the action leaves it. A group of radio buttons is one field of the kind "choice".

    Attributes:
        name: The `name` attribute.
        label: The accessible name.
        kind: The kind of input.
        initial_value: The value before any action changed it. Changes by the page's scripts don't count.
        value: The current value. A checked checkbox has "checked", and several choices are joined by newlines.
        options: The labels of a choice's options.
        is_required: Whether the form can't be submitted without it.
        is_search: Whether the markup declares a search field or a list of suggestions.
        is_in_form: Whether it is in the form of the action's control.
        record: For a changed checkbox in a list, the text of its row.
    """

    name: str
    label: str
    kind: FieldKind
    initial_value: str = ""
    value: str = ""
    options: tuple[str, ...] = ()
    is_required: bool = False
    is_search: bool = False
    is_in_form: bool = True
    record: str = ""

    @property
    def is_changed(self) -> bool:
        """Whether an action has changed the value."""
        return self.value != self.initial_value


@dataclass(frozen=True)
class ActionContext:
    """What an action operates, read from the page just before the action. Secrets are not redacted.

    Attributes:
        kind: The action's kind.
        role: "link" for a control that navigates or reveals, "button", "field", or "" without a control.
        label: The control's accessible name. For Enter in a field, that of the form's default button.
        name: The control's `name` attribute.
        has_form: Whether the control belongs to a form.
        has_submit_button: Whether that form has a button that submits it.
        fields: The fields of that form, and the changed fields outside it.
        record: The text of the row or card that contains the control, if similar ones have the same control.
        other_records: The text of those similar rows or cards.
        section: The text of the dialog or form that contains the control.
        dialog: The message of the native dialog that the action accepts.
        headings: The document's title, main headings and breadcrumbs.
        url: The document's URL.
    """

    kind: str
    role: str = ""
    label: str = ""
    name: str = ""
    has_form: bool = False
    has_submit_button: bool = False
    fields: tuple[FormField, ...] = ()
    record: str = ""
    other_records: tuple[str, ...] = ()
    section: str = ""
    dialog: str = ""
    headings: tuple[str, ...] = ()
    url: str = ""


@dataclass(frozen=True)
class OutgoingRequest:
    """A request or WebSocket message that has not left the browser. Secrets are not redacted.

    Attributes:
        method: The HTTP method, or "WEBSOCKET".
        url: The URL.
        channel: What makes the request.
        parameters: The names and values in the query string and the body. Nested JSON keys are joined by dots.
        is_during_action: Whether the action of the last `ActionContext` is still running or settling.
        is_after_navigation: Whether a page has been requested since that action began.
    """

    method: str
    url: str
    channel: Channel
    parameters: tuple[tuple[str, str], ...] = ()
    is_during_action: bool = True
    is_after_navigation: bool = False


@dataclass
class Review:
    """A reviewer's decision, which the browser completes with the user's answer and the response.

    Attributes:
        is_allowed: Whether the request may be sent.
        refusal: The action's error if it is not allowed. None marks an incidental request, which has no error.
        ask_user: If given, its result replaces `is_allowed`. It may block, and runs in the thread that called `step`.
        is_complete: Whether `is_allowed` is final.
        status: The response's HTTP status, once it has arrived.
    """

    is_allowed: bool
    refusal: str | None = None
    ask_user: Callable[[], bool] | None = None
    is_complete: bool = False
    status: int | None = None


class RequestReviewer(Protocol):
    """Decides what the browser may send. Its methods run in the browser's thread, and must not block."""

    def review_action(self, context: ActionContext) -> Review | None:
        """Return the decision on an action that is about to run, or None to decide by its requests."""
        ...

    def review_request(self, request: OutgoingRequest) -> Review | None:
        """Return the decision on `request`, or None if it changes nothing."""
        ...
