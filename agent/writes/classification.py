"""Whether a request is a write, and which kind of change it makes, from both the request and its control."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import urlsplit

from memonaut.agent.workflows.lexicon import list_stems, stem_word
from memonaut.agent.writes.case import WriteCase, get_endpoint
from memonaut.agent.writes.naming import is_onward_label, list_label_kinds, name_request
from memonaut.agent.writes.task_analysis import list_requested_changes
from memonaut.agent.writes.vocabulary import (
    GENERIC_KINDS,
    SEVERE_KINDS,
    contains_text,
    get_stems,
    get_words,
    has_stem,
    list_identifier_stems,
    list_specific_kinds,
)
from memonaut.envs.requests import ActionContext, FormField

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
MAX_LINK_WORDS = 5
MAX_LOGIN_FIELD_COUNT = 3  # text fields: a name, an organization and a code
COMMAND_LABEL = re.compile(
    r"add\b.*\bto\b|(pay|buy|order|purchase) now|place (\w+ )?order"
    r"|(cancel|close) (\w+ )?(order|subscription|booking|account)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Change:
    """What a write would do.

    Attributes:
        kind: The kind of change. "submit" or "unknown" if nothing names a more exact one.
        fields: The fields of the submitted form, or the fields that the request carries.
        is_incidental: Whether it is probably the page's own reporting or validation. It is discarded without an
            error unless the task accounts for it, and is not recorded.
    """

    kind: str
    fields: tuple[FormField, ...] = ()
    is_incidental: bool = False

    @property
    def changed_fields(self) -> list[FormField]:
        """The fields that an action has changed."""
        return [field for field in self.fields if field.is_changed]


def classify_request(case: WriteCase) -> Change | None:
    """Return the change that the request of `case` would make, or None if it only reads or logs in."""
    return _Classifier(case).find_change()


def is_search_field(field: FormField) -> bool:
    """Return whether `field` takes a search term, a filter or a sort order."""
    stems = [*list_stems(field.label)[:1], *list_identifier_stems(field.name)]
    has_search_name = not {"search", "filter", "sort"}.isdisjoint(stems)
    return field.is_search or has_search_name or field.name.casefold() in ("q", "query")


class _Classifier:
    """The evidence about one request."""

    def __init__(self, case: WriteCase) -> None:
        self._case = case
        self._request = case.request
        self._name = name_request(case.request)
        self._is_navigation = case.request.channel == "navigation"
        is_from_new_page = case.request.is_after_navigation and (
            not self._is_navigation or case.request.method in SAFE_METHODS
        )
        self._context = ActionContext("goto", url=case.context.url) if is_from_new_page else case.context
        self._label = "" if self._context.role == "field" else self._context.label
        self._label_stems = list_stems(self._label)
        self._label_kinds = list_label_kinds(self._label)

    def find_change(self) -> Change | None:
        if self._name.is_query or self._request.method in ("HEAD", "OPTIONS"):
            return None
        if self._is_login or self._is_consent:
            return None
        if self._request.method == "GET":
            is_write = self._is_get_write()
        elif self._is_navigation:
            is_write = self._is_form_write()
        else:
            is_write = self._is_script_write()
        return Change(self._select_kind(), self._fields, self._is_incidental) if is_write else None

    @cached_property
    def _fields(self) -> tuple[FormField, ...]:
        names = {name for name, _ in self._request.parameters}
        values = "\n".join(value for _, value in self._request.parameters)

        def is_submitted(field: FormField) -> bool:
            if field.is_in_form or (field.name and field.name in names):
                return True
            if field.kind in ("checkbox", "choice", "password", "file"):
                return not (self._context.has_form or self._context.role == "link" or is_search_field(field))
            return contains_text(values, field.value) or not (field.value or self._context.has_form)

        return tuple(self._restore_initial_value(field) for field in self._context.fields if is_submitted(field))

    def _restore_initial_value(self, field: FormField) -> FormField:
        """Return `field` with its value from before a preview, which reloads a form with the changes as initial."""
        for past in reversed(self._case.history):
            if past.has_sent_write or past.context.role == "link" or not past.context.role:
                break
            for earlier in past.context.fields if past.has_submitted else ():
                if field.name and earlier.name == field.name and earlier.is_changed and field.kind != "hidden":
                    field = replace(field, initial_value=earlier.initial_value)
        return field

    @cached_property
    def _edited_fields(self) -> list[FormField]:
        return [field for field in self._fields if field.is_changed and not is_search_field(field)]

    @cached_property
    def _specific_kinds(self) -> list[str]:
        """The non-generic kinds that the label, a chosen command, the request or a dialog names, in that order."""
        commands = [field.value for field in self._edited_fields if field.kind == "choice"]
        commands = [text for text in commands if text.partition(" ")[0].casefold() in get_words("link_verbs")]
        command_kinds = [kind for text in commands for kind in list_label_kinds(text) if kind in SEVERE_KINDS]
        dialog_kinds = [kind for kind in list_specific_kinds(list_stems(self._context.dialog)) if kind in SEVERE_KINDS]
        request_kinds = list(self._name.kinds)
        if self._label_kinds:  # a noun in the URL, such as "archive", doesn't overrule the label
            request_kinds = [kind for kind in request_kinds if kind in SEVERE_KINDS]
        label_kinds = [] if self._has_read_label and not request_kinds else self._label_kinds
        kinds = [*label_kinds, *command_kinds, *request_kinds, *dialog_kinds]
        return [kind for kind in kinds if kind not in GENERIC_KINDS]

    def _select_kind(self) -> str:
        specific_kinds = self._specific_kinds
        is_reversal = specific_kinds[:1] in (["unsubscribe"], ["unlock"], ["unblock"], ["unpin"], ["cancel"])
        severe_kinds = [kind for kind in specific_kinds if kind in SEVERE_KINDS and not is_reversal]
        generic_kinds = [kind for kind in (*self._label_kinds, *self._name.kinds) if kind not in ("submit", "unknown")]
        default_kind = "edit" if self._context.role == "field" else "submit" if self._edited_fields else "unknown"
        if is_onward_label(self._label):
            default_kind = "continue"
        return next(iter([*severe_kinds, *specific_kinds, *self._heading_kinds, *generic_kinds]), default_kind)

    @property
    def _heading_kinds(self) -> list[str]:
        """For a bare confirmation, the kind that the page's heading or the dialog's text starts with."""
        if self._label_kinds or self._edited_fields or not self._is_confirmation:
            return []
        texts = [self._context.section, *self._context.headings]
        return [kind for text in texts for kind in list_specific_kinds(list_stems(text)[:1]) if kind in SEVERE_KINDS]

    @property
    def _is_confirmation(self) -> bool:
        return is_onward_label(self._label) or set(self._label_stems) <= get_stems("confirmation_words")

    @property
    def _has_read_label(self) -> bool:
        if has_stem(self._label_stems[:1], "read_words") or "preview" in self._label_stems:
            return not SEVERE_KINDS.intersection(self._label_kinds)
        if self._label_stems in (["next"], ["next", "page"]):  # of a list, unless there is a form to fill in
            return all(field.kind == "hidden" or is_search_field(field) for field in self._fields)
        is_dismissal = self._label.casefold().strip(" .!") in get_words("dismissal_words")
        if is_dismissal or self._label.casefold().startswith(("no,", "no ", "back ", "go back")):
            return not set(self._label_kinds) & set(self._name.kinds) and not self._context.record
        return not {"filter", "search"}.isdisjoint(self._label_stems) and self._label_stems[0] != "save"

    @property
    def _has_read_name(self) -> bool:
        """Whether the most telling identifier names a read or telemetry."""
        stems = self._name.identifiers[0] if self._name.identifiers else ()
        is_read = has_stem(stems, "read_words") or has_stem(self._name.stems, "telemetry_words")
        has_verb = any(kind not in GENERIC_KINDS or kind == "unknown" for kind in self._name.kinds)
        return is_read and not has_verb and self._request.method not in ("PUT", "PATCH")

    @property
    def _is_login(self) -> bool:
        passwords = [field for field in self._fields if field.kind == "password"]
        text_field_count = sum(field.kind in ("text", "multiline") for field in self._fields)
        if len(passwords) > 1 or SEVERE_KINDS.intersection(self._specific_kinds):
            return False
        if self._label_stems[:1] == ["login"]:
            return True
        is_neutral = set(self._label_stems) <= get_stems("confirmation_words") | get_stems("login_verbs")
        if not is_neutral or text_field_count > MAX_LOGIN_FIELD_COUNT:
            return False
        page_stems = [stem for heading in self._context.headings for stem in list_stems(heading)]
        if has_stem(self._name.stems[:2], "login_words") and not self._name.kinds:
            return True
        if passwords and ["login"] in map(list_stems, self._context.headings):
            return True  # whatever the form's URL is called
        if not passwords or self._name.kinds:
            return False
        return "login" in page_stems or {"password", "creat", "regist", "new", "add", "edit"}.isdisjoint(page_stems)

    @property
    def _is_consent(self) -> bool:
        if set(self._specific_kinds) - {"approve", "reject", "close"} or "create" in self._label_kinds:
            return False
        is_answer = bool(self._specific_kinds) or has_stem(self._label_stems, "agreement_words")
        section_stems = list_stems(self._context.section) if is_answer else []
        return has_stem([*self._label_stems, *self._name.stems], "consent_words") or "cooki" in section_stems

    @property
    def _is_incidental(self) -> bool:
        if self._is_navigation or self._label_kinds or self._name.kinds or self._context.dialog:
            return False
        hosts = [urlsplit(url).hostname or "" for url in (self._request.url, self._context.url)]
        is_third_party = hosts[0].split(".")[-2:] != hosts[1].split(".")[-2:]
        is_unsubmitted = self._context.role == "field" and self._context.has_submit_button
        is_draft = is_unsubmitted and self._context.kind == "type"
        return self._request.channel == "beacon" or is_third_party or is_draft

    def _is_get_write(self) -> bool:
        """A GET request is a write only on positive evidence, since most links that name a change open a form."""
        url_has_verb = any(
            has_stem((stems[0], stems[-1]), "link_verbs") and len(stems) <= 2 for stems in self._name.identifiers
        )
        words = self._label.split()
        is_command = 0 < len(words) <= MAX_LINK_WORDS and self._request.is_during_action
        is_title = self._context.role == "link" and bool(words) and not (is_command and self._label_kinds)
        if url_has_verb and (not is_title or self._name.has_token or not self._is_named_by_label):
            return True
        if not is_command or self._has_read_label:
            return self._name.has_token and bool(self._specific_kinds) and not self._has_read_label
        if self._label_stems[:1] and self._label_stems[0] in get_stems("link_verbs"):
            return words[0].casefold() in get_words("link_verbs") or self._label_stems[0] == "logout"
        if self._context.role == "button":
            return self._is_get_submission()
        return self._is_link_write()

    @property
    def _is_named_by_label(self) -> bool:
        """Whether the URL's verb is a word of the link's text, as in a link to an article about deleting."""
        return has_stem(self._label_stems, "link_verbs")

    def _is_get_submission(self) -> bool:
        if not self._is_navigation and not self._name.kinds:
            return False
        if self._edited_fields:
            is_refresh = self._label_stems[:1] in (["updat"], ["chang"])  # as on a form of filters
            return bool(self._name.kinds or (self._label_kinds and not is_refresh)) and not self._has_read_name
        return bool(self._specific_kinds and self._label_kinds) or self._is_link_write()

    def _is_link_write(self) -> bool:
        if self._context.dialog or (self._name.has_token and self._name.kinds):
            return bool(self._label_kinds or self._name.kinds)
        if COMMAND_LABEL.match(self._label):
            return True
        first_word = self._label.split()[0].casefold()
        is_imperative = first_word == stem_word(first_word) or not first_word.endswith(("s", "ed", "ing"))
        has_record_id = bool(re.search(r"\d|=", self._request.url.split("/", 3)[-1]))
        agreed_kinds = set(self._label_kinds).intersection(self._name.kinds) - GENERIC_KINDS
        return bool(agreed_kinds) and is_imperative and has_record_id

    def _is_form_write(self) -> bool:
        """A POST navigation is a write unless there is evidence of a read."""
        is_named_submitter = bool(self._context.name) and self._context.name in dict(self._request.parameters)
        if self._has_read_label:
            is_own_page = urlsplit(self._request.url).path == urlsplit(self._context.url).path
            names_change = self._specific_kinds or (self._name.kinds and not is_own_page)
            return bool(names_change) and not is_named_submitter
        if self._specific_kinds:
            return True
        if self._is_opener:
            return False
        if not self._label_kinds and not self._name.kinds and (self._has_read_name or self._has_search_term):
            return False
        return bool(self._context.role or self._name.kinds)

    @property
    def _is_opener(self) -> bool:
        """Whether the control is such as "Edit" or "Reply", with no field to submit."""
        has_fields = any(field.kind != "hidden" for field in self._fields)
        is_post = self._request.method in ("POST", "WEBSOCKET")
        return has_stem(self._label_stems[:1], "opener_verbs") and not has_fields and is_post

    def _is_script_write(self) -> bool:
        """A script's request is a write if it names a change, or if the action's control or values explain it."""
        if self._request.method == "DELETE" or set(self._name.kinds) & SEVERE_KINDS:
            return True
        if self._has_read_name and not (self._request.is_during_action and self._specific_kinds):
            is_commit = self._request.is_during_action and bool(self._label_kinds and self._edited_fields)
            return is_commit and not has_stem(self._name.stems, "telemetry_words") and not self._is_preview
        if self._is_preview or self._is_opener or not self._context.role:
            return False
        if set(self._name.kinds) - {"comment"}:
            return True
        return not self._has_read_label and self._is_explained_by_action()

    def _is_explained_by_action(self) -> bool:
        """Whether a request that names nothing is the write of the action's control or values."""
        is_background = get_endpoint(self._request) in self._case.background_endpoints
        if not self._request.is_during_action or is_background:
            return self._carries_edited_field or (bool(self._label_kinds) and not is_background)
        if self._context.role == "field":
            return self._carries_edited_field or any(field.kind != "text" for field in self._edited_fields)
        if self._label_kinds or self._carries_edited_field:
            return True
        is_task_subject = bool(self._label_stems) and set(self._label_stems) <= set(list_stems(self._case.task))
        is_requested_view = is_task_subject and not list_requested_changes(self._case.task)
        return not (self._context.role == "link" or is_requested_view or self._has_search_term or self._is_paging)

    @property
    def _has_search_term(self) -> bool:
        return any(field.is_changed for field in self._fields) and not self._edited_fields

    @property
    def _is_preview(self) -> bool:
        names = [stem for name, _ in self._request.parameters for stem in list_identifier_stems(name)]
        is_named = not {"preview", "valid"}.isdisjoint(self._name.stems)
        return is_named or ("preview" in names and not self._label_kinds)

    @property
    def _is_paging(self) -> bool:
        """Whether the request has a page number or a search term, and no edited field."""
        stems = {stem for name, _ in self._request.parameters for stem in list_identifier_stems(name)}
        is_listing = has_stem(stems, "search_parameters") or has_stem(stems, "paging_parameters")
        return is_listing and not self._carries_edited_field

    @property
    def _carries_edited_field(self) -> bool:
        parameters = [pair for pair in self._request.parameters if pair[0] not in get_words("search_parameters")]
        names = {name.rpartition(".")[2] for name, _ in parameters}
        values = "\n".join(value for _, value in parameters)
        return any(field.name in names - {""} or contains_text(values, field.value) for field in self._edited_fields)
