"""The write check of one episode: it reviews the browser's requests, asks the user, and counts refusals."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from memonaut.agent.writes.case import PastAction, WriteCase, get_endpoint
from memonaut.agent.writes.classification import Change, classify_request
from memonaut.agent.writes.decision import WriteDecision, decide_change
from memonaut.agent.writes.naming import list_label_kinds
from memonaut.agent.writes.prompt import ask_on_terminal, has_terminal
from memonaut.agent.writes.settings import WriteSettings
from memonaut.agent.writes.submission import get_field_name
from memonaut.agent.writes.task_analysis import list_requested_changes
from memonaut.agent.writes.vocabulary import has_read_operation, list_identifier_stems
from memonaut.envs.observation import Observation
from memonaut.envs.requests import ActionContext, FormField, OutgoingRequest, Review
from memonaut.envs.security.redaction import Redactor
from memonaut.envs.security.secret_fields import classify_secret_label
from memonaut.memory.episodes import Episode, Status, Step
from memonaut.memory.storage.store import Store
from memonaut.memory.writes import FieldChange, Verdict, Write

MAX_REFUSAL_COUNT = 3
MAX_RECORDED_LENGTH = 2000  # characters of each URL, label and value in a `Write`
MAX_WRITES_PER_STEP = 20
HIDDEN_VALUE = "****"
CLICK_METHOD = "CLICK"  # of a write that was refused by its control alone, before any request


@dataclass(frozen=True)
class _ReviewedWrite:
    write: Write
    decision: WriteDecision
    review: Review
    action_index: int


def get_page_text(observation: Observation) -> str:
    """Return the title and the text of `observation`, and the names and values of its elements."""
    names = [element.name for element in observation.all_elements]
    values = [element.value for element in observation.all_elements]
    return "\n".join([observation.title, *observation.all_lines, *names, *values])


class WriteCheck:
    """A `RequestReviewer` for one episode. It allows everything before `begin_episode`, as for the start page."""

    def __init__(self, settings: WriteSettings) -> None:
        self._is_step_verified = False
        self._verdicts: dict[str, bool] = {}  # whether each repeated episode is verified, by id
        self._settings = settings
        self._episode: Episode | None = None
        self._redact: Callable[[str], str] = str
        self._redact_secret: Callable[[str], str] = str
        self._actions = [PastAction(ActionContext("goto"))]
        self._page_texts: list[str] = []
        self._background_endpoints: set[str] = set()
        self._pending_writes: list[_ReviewedWrite] = []
        self._earlier_values: list[str] = []  # that the tasks before a follow-up stated
        self._refusal_count = 0
        self._is_refusal_final = False
        self._unresolved_refusal: Write | None = None  # the last one, unless a write has been sent since

    def begin_episode(self, episode: Episode, redactor: Redactor) -> None:
        """Check the writes of `episode` from now on. `redactor` replaces its secrets."""
        self._episode = episode
        self._redact = redactor.redact_text
        self._redact_secret = redactor.redact_secret_value

    def begin_follow_up(self, episode: Episode) -> None:
        """Check the writes of `episode`, which continues on the same page, where the earlier tasks' values remain."""
        assert self._episode
        self._earlier_values += [claim.text for claim in self._episode.claims if claim.kind == "stated"]
        self._episode = episode
        self._actions = [PastAction(ActionContext("goto"))]
        self._page_texts = []
        self._pending_writes = []
        self.clear_refusals()

    def clear_refusals(self) -> None:
        """Stop counting the refusals so far, since another decider has taken over."""
        self._refusal_count = 0
        self._is_refusal_final = False
        self._unresolved_refusal = None

    @contextmanager
    def suspend_reviews(self) -> Iterator[None]:
        """Allow every request within the `with` block, in which the user operates the browser."""
        episode = self._episode
        self._episode = None
        try:
            yield
        finally:
            self._episode = episode

    def begin_step(self, step: Step, store: Store) -> None:
        """Count the writes of `step` as requested if it repeats an episode that is verified in `store`."""
        source_id = step.workflow
        if source_id and source_id not in self._verdicts:
            self._verdicts[source_id] = store.has_episode(source_id) and bool(
                store.load(source_id, pixels=False).success
            )
        self._is_step_verified = bool(source_id and self._verdicts[source_id])

    def review_action(self, context: ActionContext) -> Review | None:
        """Record `context`. In a run that changes nothing, refuse the click on a button that deletes or pays."""
        if self._episode is None:
            return None
        if context.dialog:  # answering it continues the action that opened it
            self._actions[-1] = replace(self._actions[-1], context=context)
        else:
            self._actions.append(PastAction(context, page_count=len(self._episode.steps) + 1))
        is_read_run = self._settings.read_only or not list_requested_changes(self._episode.task)
        kinds = [kind for kind in list_label_kinds(context.label)[:1] if kind in ("delete", "buy")]
        is_filter = has_read_operation(list_identifier_stems(context.label)) or "clear" in context.label.casefold()
        if not (is_read_run and kinds and context.role == "button") or is_filter or context.dialog:
            return None
        if self._settings.sends_all or self._can_ask or self._is_step_verified:
            return None  # its request is reviewed
        request = OutgoingRequest(CLICK_METHOD, context.url, "script")
        return self._review_change(self.create_case(request), Change(kinds[0]))

    def review_request(self, request: OutgoingRequest) -> Review | None:
        """Return the decision on `request`, or None if it is not a write."""
        change = classify_request(self.create_case(request)) if self._episode else None
        if change:
            return self._review_change(self.create_case(request), change)
        if request.channel == "navigation" and self._actions[-1].context.has_form:
            self._actions[-1] = replace(self._actions[-1], has_submitted=True)
        if request.is_after_navigation or not (request.is_during_action and self._actions[-1].context.role):
            self._background_endpoints.add(get_endpoint(request))
        return None

    def create_case(self, request: OutgoingRequest) -> WriteCase:
        """Return the input of the decision on `request`, in the episode's current state."""
        assert self._episode
        steps = self._episode.steps
        observations = [*(step.observation for step in steps), *filter(None, [self._episode.final])]
        self._page_texts += map(get_page_text, observations[len(self._page_texts) :])
        stated_claims = [claim for claim in self._episode.claims if claim.kind == "stated"]
        stated_values = [claim.text for claim in stated_claims if not (claim.source or "").endswith("/task")]
        *history, current = self._actions
        return WriteCase(
            task=self._redact(self._episode.task),
            request=replace(request, parameters=tuple((name, self._redact(text)) for name, text in request.parameters)),
            context=replace(current.context, fields=tuple(map(self._redact_field, current.context.fields))),
            history=tuple(history),
            page_texts=tuple(self._page_texts),
            stated_values=(*self._earlier_values, *stated_values),
            background_endpoints=frozenset(self._background_endpoints),
        )

    def take_writes(self) -> tuple[Write, ...]:
        """Return the writes since the last call. Call it once after each step, since it counts refused steps."""
        completed = [pending for pending in self._pending_writes if pending.review.is_complete]
        for pending in completed:
            self._pending_writes.remove(pending)
        writes = tuple(map(self._complete_write, completed))
        refused = [pending for pending in completed if not pending.review.is_allowed]
        if refused:
            self._refusal_count += 1
            self._is_refusal_final |= not all(pending.decision.is_recoverable for pending in refused)
            if self.must_stop or not refused[0].decision.is_duplicate:
                self._unresolved_refusal = refused[0].write
        elif writes:
            self._unresolved_refusal = None
        return writes[:MAX_WRITES_PER_STEP]

    @property
    def must_stop(self) -> bool:
        """Whether the episode ends now: after a change that the task doesn't request at all, or too many refusals."""
        return self._is_refusal_final or self._refusal_count >= MAX_REFUSAL_COUNT

    def resolve_status(self, status: Status) -> tuple[Status, str | None]:
        """Return the final status for an episode that stopped with `status`, and the refusal that explains it."""
        refusal = self._unresolved_refusal
        if refusal is None or status in ("finished", "error", "interrupted"):
            return status, None
        control = f' by "{refusal.control}"' if refusal.control else ""
        return "needs_approval", f"A write{control} was not sent. {refusal.reason}"

    @property
    def _can_ask(self) -> bool:
        return not (self._settings.is_unattended or self._settings.read_only) and has_terminal()

    def _redact_field(self, field: FormField) -> FormField:
        redact = self._redact_secret if field.kind == "password" or classify_secret_label(field.label) else self._redact
        return replace(field, initial_value=redact(field.initial_value), value=redact(field.value))

    def _review_change(self, case: WriteCase, change: Change) -> Review:
        decision = self._decide_write(case, change)
        is_allowed = self._settings.sends_all or (decision.is_requested and self._settings.approval == "auto")
        if change.is_incidental:
            return Review(is_allowed)
        write = self._describe_write(case, decision)
        ask_user = partial(ask_on_terminal, write) if self._can_ask and not is_allowed else None
        review = Review(is_allowed, f"Not sent. {write.reason}", ask_user)
        self._pending_writes.append(_ReviewedWrite(write, decision, review, len(self._actions) - 1))
        return review

    def _decide_write(self, case: WriteCase, change: Change) -> WriteDecision:
        if self._settings.read_only:
            return WriteDecision(change, False, "The run is read-only.")
        if self._is_step_verified:
            decision = WriteDecision(change, True, "It repeats a write of a verified episode.")
        else:
            decision = decide_change(case, change)
        if decision.is_requested and self._settings.approval == "ask":
            return replace(decision, reason="Each write needs the user's approval.")
        return decision

    def _describe_write(self, case: WriteCase, decision: WriteDecision) -> Write:
        changes = []
        for field in decision.change.changed_fields:
            values = [field.initial_value, field.value]
            if field.kind == "password":
                values = [value and HIDDEN_VALUE for value in values]
            changes.append(FieldChange(get_field_name(field), *values))
        request = case.request
        write = Write(request.method, request.url, decision.change.kind, "refused", decision.reason, tuple(changes))
        write = replace(write, control=case.context.label)
        return write.map_texts(lambda text: self._redact(text)[:MAX_RECORDED_LENGTH])

    def _complete_write(self, pending: _ReviewedWrite) -> Write:
        review = pending.review
        if not review.is_allowed:
            return pending.write
        self._actions[pending.action_index] = replace(self._actions[pending.action_index], has_sent_write=True)
        verdict: Verdict = "requested" if pending.decision.is_requested and not review.ask_user else "approved"
        return replace(pending.write, verdict=verdict, status=review.status)
