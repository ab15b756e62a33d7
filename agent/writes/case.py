"""Everything that the decision on one request depends on, as plain data."""

from dataclasses import dataclass
from functools import cached_property

from memonaut.envs.requests import ActionContext, OutgoingRequest


@dataclass(frozen=True)
class PastAction:
    """An earlier action of the episode.

    Attributes:
        context: What it operated.
        page_count: How many pages the episode had shown by then.
        has_sent_write: Whether it sent a write.
        has_submitted: Whether it submitted its form without a write, as a preview or a search does.
    """

    context: ActionContext
    page_count: int = 0
    has_sent_write: bool = False
    has_submitted: bool = False


@dataclass(frozen=True)
class WriteCase:
    """The input of `decide_write`. In the task and in field values, secrets are replaced by their placeholders.

    Attributes:
        task: The task's text.
        request: The request that the browser holds.
        context: The last action that operated a control or opened a URL.
        history: The actions before that one, oldest first.
        page_texts: The text of each page that the episode has shown, oldest first.
        stated_values: Typed values whose source is a fact that the user has stated.
        background_endpoints: The endpoints that pages have called without an action, as `get_endpoint` gives them.
    """

    task: str
    request: OutgoingRequest
    context: ActionContext
    history: tuple[PastAction, ...] = ()
    page_texts: tuple[str, ...] = ()
    stated_values: tuple[str, ...] = ()
    background_endpoints: frozenset[str] = frozenset()

    @cached_property
    def observed_text(self) -> str:
        """The text of all pages."""
        return "\n".join(self.page_texts)


def get_endpoint(request: OutgoingRequest) -> str:
    """Return the URL of `request` without its query, followed by the names of its parameters."""
    names = sorted({name for name, _ in request.parameters})
    return " ".join([request.url.partition("?")[0], *names])
