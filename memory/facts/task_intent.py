"""What a task's wording calls for: the user's own details, a payment, or details that a page shows.

The rules are lexical. Wording that they don't recognise calls for nothing.
"""

import re
from functools import lru_cache
from itertools import filterfalse

CLAUSE_BOUNDARY = re.compile(r"(?i)[.;!?]\s+|[,:]\s+|\n|\s+(?:and|then|but|so)\s+")
COURTESY = re.compile(
    r"(?i)^(?:\W+|please\b|now\b|also\b|just\b|then\b|and\b|(?:can|could|would|will) you\b|help me(?: to)?\b"
    r"|i(?: want| need| wish|(?: would|'d) like)(?: you)? to\b|let's\b|let me\b|try to\b|go ahead\b)+"
)
PAYMENT_VERB = (
    r"pay|buy|purchase|order|re-?order|pre-?order|book|reserve|rent|hire|donate|renew|upgrade|top up|settle|transfer"
    r"|check ?out(?! the)|(?:place|complete|finish)\b.*\b(?:order|purchase|checkout|payment|booking)|make a payment"
    r"|(?:go|proceed|continue) (?:to|through) (?:the )?checkout"
)
# Verbs by which a user deals with a site in their own name.
PERSONAL_ACTION = re.compile(
    rf"(?i)^(?:{PAYMENT_VERB}|sign(?! out| off)|log(?: me)? ?(?:in|on)(?:to)?|register|(?:un)?subscribe|join|enroll?"
    r"|apply|rsvp|request|ask|contact|e-?mail|message|write|send|submit|fill|complete|schedule|arrange|claim|redeem"
    r"|return|cancel|track|check in|enquire|inquire|complain|comment|leave|post|reply|ship|deliver"
    r"|have\b.*\b(?:sent|delivered)"
    r"|(?:create|open|make|set up) (?:an?|my) (?:\w+ )?(?:account|profile|appointment|reservation|booking|donation)"
    r"|get\b.*\b(?:quote|seat|tickets?|appointment|table|call ?back|refund|newsletter|in touch)"
    r"|(?:enter|do|take)\b.*\b(?:competition|contest|draw|giveaway|survey)|(?:add|put) (?:me|us|myself))\b"
    r"|^(?:i(?: want| need|(?: would|'d) like))\b.*\b(?:quote|seat|tickets?|appointment|table|call|refund|newsletter)\b"
    r"|^(?:meld\w*|registrier\w*|abonn\w+|bestell\w*|buche|kaufe|füll\w*|inscri\w+|command\w+|réserv\w+|rempli\w+"
    r"|regístr\w+|suscr\w+|inscríb\w+|reserva\w*|compra\w*|rellen\w+|подпиш\w+|зарегистрир\w+|закаж\w+|заполн\w+)\b"
    r"|登録|申し込|予約|注文して|注册|订阅|预订"
)
LOOKUP = re.compile(
    r"(?i)^(?:find|search|look|show|tell|give|get|fetch|read|list|check|see|view|open|go|visit|browse|take me|bring"
    r"|compare|summari[sz]e|translate|count|download|print|teach|explain|recommend|suggest|play|click|scroll|sort"
    r"|know|what|which|who|whose|when|where|why|how|is|are|do|does|did)\b"
)
# Requests that only read, although they start with a verb of `PERSONAL_ACTION`.
READING_IDIOM = re.compile(
    r"(?i)^(?:(?:write|track) down|return (?:the|its) \w+(?: of| for|\W*$)|order\b.*\bby (?!card|post|phone)"
    r"|apply\b.*\bfilters?|reply with|(?:submit|send) (?:a|the) (?:search|query))"
)
DECLARATION = re.compile(r"(?i)^(?:my|our|his|her|their|the|i am|i'm|i live|i have)\b")
RECORD_EDIT = re.compile(
    r"(?i)^(?:add|create|edit|update|change|set|correct|fix|rename|duplicate|assign|invite|forward|enter|type|put"
    r"|record|save|make|move|replace|file|import|new)\b(?!.*\b(?:basket|cart|bag)\b)"
)
FIRST_PERSON = re.compile(r"(?i)\b(?<!for )(?:me|myself|my|our)\b")
OWN_DETAILS = re.compile(
    r"(?i)\b(?:my|our)\s+(?:\w+\s+)?(?:details|information|info|data|profile|account|order|booking|reservation|parcel"
    r"|package|delivery|application|subscription|bill|invoice)s?\b"
)
DETAIL_NOUN = r"(?:e-?mail|phone|number|address|name|details|value|text)(?:e?s)?"
PAGE_REFERENCE = re.compile(
    rf"(?i)\bcopy\b(?! of)|\b{DETAIL_NOUN}\b(?:\s+\w+){{0,3}}?\s+"
    r"(?:shown|listed|displayed|printed|corresponds|on file|from (?:the|my)|(?:in|on) my (?:profile|account|last))\b"
)
THIRD_PARTY_DETAIL = re.compile(
    rf"(?i)\w['’]s (?:\w+ )?{DETAIL_NOUN}\b|\b{DETAIL_NOUN} (?:of|that|which)\b"  # noqa: RUF001
    r"|\bthe (?:customer|client|author|owner|sender|submitter|reporter|requester|buyer|user|person) (?:of|who|that)\b"
)


@lru_cache(64)
def split_clauses(task: str) -> tuple[str, ...]:
    """Return the clauses of `task` without quotations and opening courtesies, so that a request starts at its verb."""
    unquoted_task = re.sub(r'"[^"]*"|“[^”]*”', '""', task)
    return tuple(COURTESY.sub("", clause) for clause in CLAUSE_BOUNDARY.split(unquoted_task))


def list_requests(task: str) -> list[str]:
    """Return the clauses of `task` that are no declaration, such as `My name is Ada`."""
    return [clause for clause in split_clauses(task) if not DECLARATION.match(clause)]


def acts_as_user(task: str) -> bool:
    """Return whether `task` deals with a site in the user's name, as signing up, ordering or writing to it does."""
    for clause in filterfalse(READING_IDIOM.match, list_requests(task)):
        is_personal_change = FIRST_PERSON.search(clause) and not LOOKUP.match(clause)
        is_shopping = re.search(r"(?i)\bmy (?:basket|cart|bag|\w*list)\b", clause)
        if PERSONAL_ACTION.search(clause) or OWN_DETAILS.search(clause) or (is_personal_change and not is_shopping):
            return True
    return False


def requests_payment(task: str) -> bool:
    """Return whether `task` asks for something that may have to be paid for."""
    clauses = filterfalse(READING_IDIOM.match, split_clauses(task))
    return any(re.match(rf"(?i)(?:{PAYMENT_VERB})\b", clause) for clause in clauses)


def refers_to_page(task: str) -> bool:
    """Return whether `task` says to take a detail from a page, as in `with the email shown in my profile`."""
    return bool(PAGE_REFERENCE.search(task))


def concerns_third_party(task: str) -> bool:
    """Return whether `task` asks for somebody else's detail, or edits a record that is not the user's own."""
    requests = list_requests(task)
    if any(map(THIRD_PARTY_DETAIL.search, requests)) and not any(map(FIRST_PERSON.search, requests)):
        return not all(map(LOOKUP.match, requests))
    return any(map(RECORD_EDIT.match, requests)) and not acts_as_user(task)
