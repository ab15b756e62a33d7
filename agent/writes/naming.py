"""The kinds of change that a control's label or a request names."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from memonaut.agent.workflows.lexicon import QUESTION_WORDS, list_stems
from memonaut.agent.writes.clauses import NEGATED_KINDS
from memonaut.agent.writes.vocabulary import (
    get_stems,
    get_words,
    has_stem,
    list_identifier_stems,
    list_specific_kinds,
    list_verb_kinds,
    normalize_text,
)
from memonaut.envs.requests import OutgoingRequest

METHOD_KINDS = {"DELETE": "delete", "PUT": "edit", "PATCH": "edit"}
MAX_IDENTIFIER_WORDS = 4
MAX_IDENTIFIER_LENGTH = 60
MAX_LABEL_LENGTH = 200
PATH_SEGMENT_COUNT = 2  # of the last segments that are not ids
GRAPHQL_OPERATION = re.compile(r"(?:^|\})\s*(query|mutation|subscription)\b[^{]*\{\s*(?:\w+\s*:\s*)?(\w*)|^\s*\{")
INFLECTED_ENDING = re.compile(r"(?<=[a-z]{3})(ing|ed|s)(?![a-z])")
GRAPHQL_COMMENT = re.compile(r"#.*")


def is_onward_label(label: str) -> bool:
    """Return whether `label` only leads to the next page of a form, as "Continue" and "Move on" do."""
    words = normalize_text(label).removeprefix(" save and").split()
    if not words or list_specific_kinds(list_stems(" ".join(words[1:]))):
        return False
    is_phrasal_verb = len(words) == 2 and words[0] in ("go", "move", "carry") and words[1] in get_words("onward_words")
    return (
        is_phrasal_verb or (words[0] in get_words("onward_words") and words[0] not in ("on", "ok")) or words == ["ok"]
    )


def list_label_kinds(label: str) -> list[str]:
    """Return the kinds of change that a control's `label` names, the most specific first."""
    if is_onward_label(label) or label.partition(" ")[0].casefold() in QUESTION_WORDS:
        return []
    if normalize_text(label).startswith(" sign off "):  # on a button, more often an approval than a logout
        return ["approve"]
    stems = [stem for stem in list_stems(label[:MAX_LABEL_LENGTH]) if stem not in ("yes", "ok")]
    if not stems:
        return []
    verb_kinds = [kind for kind in list_verb_kinds(stems[0]) if kind not in ("submit", "any")]
    object_kinds = list_specific_kinds(stems[1:])
    is_confirmation = has_stem(stems[:1], "confirmation_words") or stems[0] in ("place", "make")
    if is_confirmation and {"order", "payment", "book", "donat", "transfer"} & set(stems[1:]):
        return ["buy"]
    if verb_kinds == ["delete"] or stems[0] == "stop":
        reversed_kinds = [NEGATED_KINDS[kind] for kind in object_kinds if kind in NEGATED_KINDS]
        return reversed_kinds or verb_kinds
    is_compound = re.search(r"\b(and|to)\b|&", label, re.IGNORECASE)
    if len(verb_kinds) > 1:  # as for "make", which may create or edit
        verb_kinds = ["submit"]
    if stems[0] in ("save", "record", "post", "write"):
        verb_kinds = ["submit"]
    return object_kinds + verb_kinds if is_confirmation or is_compound or not verb_kinds else verb_kinds


@dataclass(frozen=True)
class RequestName:
    """What a request says about itself.

    Attributes:
        identifiers: The stems of its operation parameters and of its last path segments, the most telling first.
        kinds: The kinds of change that its method and `identifiers` name.
        is_query: Whether it is a GraphQL query or subscription.
        has_token: Whether it has a parameter against request forgery.
    """

    identifiers: tuple[tuple[str, ...], ...]
    kinds: tuple[str, ...]
    is_query: bool
    has_token: bool

    @property
    def stems(self) -> list[str]:
        """The stems of all identifiers."""
        return [stem for identifier in self.identifiers for stem in identifier]


def name_request(request: OutgoingRequest) -> RequestName:
    """Return what the method, the URL and the parameters of `request` name."""
    graphql_operations = _list_graphql_operations(request)
    mutations = [field for operation, field in graphql_operations if operation == "mutation"]
    texts = [*mutations, *_list_operation_values(request), *_list_path_segments(request.url)]
    texts = [text for text in texts if len(text) <= MAX_IDENTIFIER_LENGTH]
    texts = [text for text in texts if list_identifier_stems(text) and text.count("-") < MAX_IDENTIFIER_WORDS]
    identifiers = tuple(tuple(list_identifier_stems(text)) for text in texts)
    kinds = [kind for text in texts for kind in _list_identifier_kinds(text)]
    if request.channel == "websocket":  # a channel's subscription is part of the protocol
        kinds = [kind for kind in kinds if kind not in ("subscribe", "unsubscribe")]
    override = dict(request.parameters).get("_method", request.method).upper()
    if override in METHOD_KINDS:
        kinds.append(METHOD_KINDS[override])
    if mutations and not kinds:
        kinds.append("unknown")
    parameter_stems = [stem for name, _ in request.parameters for stem in re.split(r"[\W_]+", name.casefold())]
    has_token = any(stem.endswith(tuple(get_words("token_parameters"))) for stem in parameter_stems)
    return RequestName(identifiers, tuple(kinds), bool(graphql_operations) and not mutations, has_token)


def _list_identifier_kinds(identifier: str) -> list[str]:
    """The verb of an identifier is its first or last word, uninflected. After a read verb, the others are nouns."""
    stems = list_identifier_stems(INFLECTED_ENDING.sub("x", identifier)) or [""]
    if stems[0] in get_stems("read_words") and stems[-1] not in get_stems("link_verbs"):
        return []
    verbs = [stems[0], stems[-1]]
    kinds = list_specific_kinds(verbs)
    for stem in verbs:
        if stem in ("creat", "new", "add", "insert", "regist", "signup"):
            kinds.append("create")
        elif stem in ("edit", "updat", "set", "renam", "modifi", "toggl", "move"):
            kinds.append("edit")
        elif stem in ("save", "submit"):
            kinds.append("submit")
        elif stem == "del":
            kinds.append("delete")
    return kinds


def _list_graphql_operations(request: OutgoingRequest) -> list[tuple[str, str]]:
    """Return the type and the first field of each GraphQL operation in `request`."""
    documents = [value for name, value in request.parameters if name.rpartition(".")[2] == "query"]
    matches = [match for text in documents for match in GRAPHQL_OPERATION.finditer(GRAPHQL_COMMENT.sub("", text))]
    return [(match[1] or "query", match[2] or "") for match in matches]


def _list_operation_values(request: OutgoingRequest) -> list[str]:
    values = []
    for name, value in request.parameters:
        if name.casefold().strip("_") in get_words("operation_parameters") or not name:
            values.append(value)
        elif request.method == "GET" and name.casefold() in get_words("link_verbs"):  # as in ?delete=3
            values.append(name)
    return values


def _list_path_segments(url: str) -> list[str]:
    segments = [re.sub(r"\.(php|html?|aspx?|jsp|json|cgi|do)$", "", part) for part in urlsplit(url).path.split("/")]
    names = [unquote(segment) for segment in segments if segment and not re.search(r"\d", segment)]
    return names[::-1][:PATH_SEGMENT_COUNT]
