"""Finding secrets that were not declared: in a task or a statement by their wording, and anywhere by their format."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from memonaut.envs.security.secret_fields import SECRET_LABELS, SecretKind, classify_secret_label, format_label_pattern

MIN_TOKEN_LENGTH = 8  # characters
QUOTATION = r"\"[^\"\n]+\"|'[^'\n]+'(?!\w)|“[^”\n]+”|‘[^’\n]+’|„[^“\n]+“|«[^»\n]+»|`[^`\n]+`"
VALUE = rf"(?P<value>{QUOTATION}|[^\s。、，]+)"
LOGIN = (
    r"\b(?:(?:log|sign)(?:ging|ing)?(?: me| us)?[ -]?(?:in|on)(?:to)?|authenticate|credentials|creds|unlocks?"
    r"|anmelden|einloggen)\b"
)
QUALIFIER = r"(?:\s+(?:for|of|on|from|field|box)\b(?:\s+[^\s:=]+){0,4}?)?"  # as in "password for the shop is"
CONNECTOR = r"(?:\s*(?:[:=：]|->|は|是)\s*|\s+(?:is|was|to|as|with|be|(?:will|should) be|ist|lautet|est|es|-):?\s+)"
CLAUSE_END = re.compile(r"(?i)\s*(?:$|[.,;!?)\n]|(?:and|then|to|on|at|for|in|as|but|please|und|et|y)\b)")
LOGIN_PAIR = re.compile(
    rf"(?i)(?:{LOGIN}(?: are| is)?:?|\b(?:as|with|using|use|user|account)\b|[:(]|password(?: is| are|:)?)\s*"
    rf"(?P<username>{QUOTATION}|[\w.@+-]+)(?:\s+/\s+|\s*/(?![/\w]*/)|:(?![/\s])){VALUE}"
)
CREDENTIALS_HEADING = re.compile(r"(?i)\b(?:user ?(?:name)?|login|e-?mail)\s*(?:/|and|&)\s*password\b")
LOGIN_WITH = re.compile(rf"(?i){LOGIN}(?:\s+\S+){{0,5}}?\s+(?:with|using)\s+(?P<code>(?:the )?code\s+)?{VALUE}")
LOGIN_AS = re.compile(rf"(?i){LOGIN}(?:\s+\S+){{0,3}}?\s+as\s+\S+(?:,|\s+and)?\s+{VALUE}")
UNLOCKING_VALUE = re.compile(rf"(?i)(?<!\S){VALUE}\s+(?:unlocks|logs (?:me|you) in|signs (?:me|you) in)\b")
ABBREVIATED_LABEL = re.compile(rf"(?i)(?:\bpass(?: is|\s*[:=])?|\b(?:credentials|creds)(?: are|:)? \S+ and)\s+{VALUE}")
CODE_AFTER_EXPIRY = re.compile(r"\d{4}[ ,;]+(?:exp\S* )?\d\d/\d{2,4}[ ,;]+(?P<value>\d{3,4})\b")
SENT_CODE = re.compile(r"(?i)\bcode (?:from|in|sent) (?:\w+ ){1,3}?(?:is:? )?(?P<value>\d{6,8})\b")
USERNAME = re.compile(rf"(?i)\b(?:as|user(?: ?name| id)?|login|account)(?: is)?[:=]?\s+{VALUE}")
URL_PASSWORD = re.compile(r"(?i)\b[a-z][a-z\d+.-]{0,20}://(?P<username>[^\s/:@]*):(?P<value>[^\s/]+)@")
URL_PARAMETER = re.compile(r"[?&#](?P<name>[\w-]{1,40})=(?P<value>[^\s&#\"']*[^\s&#\"'.,;])")
CARD_DIGITS = r"\d(?:[ -]?\d){11,18}"
CARD_NUMBER = re.compile(
    r"(?<![\w.-])(?<!\d )(?:(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6[0245]\d\d|35\d\d)(?:[ -]?\d{4}){3}"
    r"|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?![\w-]|\.\d| \d{4}\b)"
)
API_TOKEN = re.compile(
    r"(?<![\w-])(?:(?:sk|rk)[_-](?:live|test|proj|ant)[_-][\w-]{10,}|sk-[A-Za-z\d]{20,}|gh[pousr]_[A-Za-z\d]{20,}"
    r"|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{35}"
    r"|(?:hf|npm)_[A-Za-z\d]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"
)
VALUE_FORMATS: dict[SecretKind, str] = {
    "card_number": CARD_DIGITS,
    "card_code": r"\d{3,8}",
    "pin": r"\d{4,8}",
    "one_time_code": r"\d{3}[ -]\d{3}|(?=[a-z-]*\d)[a-z\d-]{4,24}",
}
# Words that follow "password" in ordinary sentences.
NON_VALUE_WORD = re.compile(
    r"(?i)a|an|the|my|your|his|her|their|our|it|its|this|that|i|me|you|we|and|or|but|then|to|for|of|on|in|into|at|by"
    r"|as|is|was|be|are|has|with|from|if|when|so|too|not|no|very|still|now|again|here|there|below|above|please|first"
    r"|something|anything|what|which|how|why|same|new|old|wrong|right|correct|incorrect|invalid|valid|required|optional|empty"
    r"|blank|missing|weak|strong|expired|unknown|given|shown|provided|saved|stored|set|changed|unchanged|hidden"
    r"|resets?|recovery|change|fields?|box|page|form|link|button|manager|policy|rules|hint|strength|length"
    r"|protection|protected|settings?|requirements?|generator|expiry|login|authentication|confirmation|help"
    r"|click|press|open|go|log|sign|submit|enter|type|use|find|continue"
)


class DetectedSecret(NamedTuple):
    """A secret in a text. `value` is `text[start:end]`, percent-decoded if `is_in_url`."""

    start: int
    end: int
    value: str
    kind: SecretKind
    is_in_url: bool = False


def has_luhn_checksum(number: str) -> bool:
    """Return whether the digits of `number` end in a valid Luhn check digit."""
    digits = [int(digit) for digit in reversed(re.sub(r"\D", "", number))]
    doubled_sum = sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + doubled_sum) % 10 == 0


def find_formatted_secrets(text: str) -> Iterator[DetectedSecret]:
    """Yield the payment card numbers and the API tokens of well-known formats in `text`."""
    for match in CARD_NUMBER.finditer(text):
        if has_luhn_checksum(match[0]):
            yield DetectedSecret(*match.span(), match[0], "card_number")
    for match in API_TOKEN.finditer(text):
        yield DetectedSecret(*match.span(), match[0], "token")


def find_url_secrets(text: str) -> Iterator[DetectedSecret]:
    """Yield the passwords of the URLs in `text`, and their query values that have a secret's name."""
    for match in URL_PASSWORD.finditer(text):
        yield DetectedSecret(*match.span("value"), unquote(match["value"]), "password", is_in_url=True)
    for match in URL_PARAMETER.finditer(text):
        kind = classify_secret_label(match["name"])
        is_pagination = re.search(r"(?i)page|next|cursor|continu", match["name"])
        if kind and not is_pagination and (kind == "password" or len(match["value"]) >= MIN_TOKEN_LENGTH):
            yield DetectedSecret(*match.span("value"), unquote(match["value"]), kind, is_in_url=True)


def list_usernames(text: str) -> set[str]:
    """Return the values that `text` introduces as a user's name."""
    usernames = {text[slice(*_get_value_span(match))] for match in USERNAME.finditer(text)}
    pairs = [*LOGIN_PAIR.finditer(text), *URL_PASSWORD.finditer(text)]
    return usernames | {text[slice(*_get_value_span(match, "username"))] for match in pairs}


def find_secrets(text: str) -> list[DetectedSecret]:
    """Return the secrets that a user wrote in `text`, in order and without overlaps. Placeholders are skipped."""
    candidates = [*find_url_secrets(text), *find_formatted_secrets(text), *_find_login_pairs(text)]
    for kind in SECRET_LABELS:
        candidates += _find_labelled_secrets(text, kind)
    candidates += _find_unlabelled_passwords(text)
    if re.search(r"(?i)\b(?:sms|text message|e-?mail|authenticator|phone)\b", text):
        candidates += [_create_secret(match, "one_time_code") for match in SENT_CODE.finditer(text)]
    if any(candidate.kind == "card_number" for candidate in candidates):
        candidates += [_create_secret(match, "card_code") for match in CODE_AFTER_EXPIRY.finditer(text)]
    accepted: list[DetectedSecret] = []
    for candidate in candidates:
        if not any(candidate.start < other.end and other.start < candidate.end for other in accepted):
            accepted.append(candidate)
    return sorted(secret for secret in accepted if secret.value.strip() and "{{" not in secret.value)


def _is_quotation(text: str) -> bool:
    return bool(re.fullmatch(QUOTATION, text))


def _get_value_span(match: re.Match[str], group: str = "value") -> tuple[int, int]:
    """Return the span of `group` without its quotation marks, or without the punctuation that follows it."""
    start, end = match.span(group)
    value = match[group]
    if _is_quotation(value):
        return start + 1, end - 1
    is_question = re.match(r"(?i)\s*(?:can|could|would|will|what|how|is|does)\b", match.string)
    value = value.rstrip(".,;?" if is_question else ".,;")
    for opening, closing in ("()", '""'):
        if value.endswith(closing) and opening not in value[:-1]:
            value = value[:-1]
    return start, start + len(value)


def _create_secret(match: re.Match[str], kind: SecretKind) -> DetectedSecret:
    start, end = _get_value_span(match)
    return DetectedSecret(start, end, match.string[start:end], kind)


def _is_code_like(value: str) -> bool:
    """Return whether `value` is no ordinary word, email address or URL."""
    if re.fullmatch(r"[\w.+-]+@[\w-]+(?:\.[a-z]+)+|\w+://.*|\W*|\(?[^\W\d][a-z]*(?:['’/-][a-z]+)?[:!?)]?", value):
        return False
    return not (value.isalpha() and (value.isupper() or value.istitle() or value.islower()))


def _find_login_pairs(text: str) -> Iterator[DetectedSecret]:
    """Yield the second half of each `user / password` in a text that asks to log in."""
    if not (re.search(LOGIN, text, re.IGNORECASE) or CREDENTIALS_HEADING.search(text)):
        return
    for match in LOGIN_PAIR.finditer(text):
        secret = _create_secret(match, "password")
        sentence_start = re.split(r"[.!?]\s", text[: match.start("username")])[-1]
        follows_cue = re.search(LOGIN, sentence_start, re.IGNORECASE) or CREDENTIALS_HEADING.search(sentence_start)
        has_other_request = re.search(r"(?i)\b(?:and|then) (?!password)", sentence_start)
        precedes_cue = re.match(rf"(?i)\s+to {LOGIN}", text[match.end() :])
        is_label = classify_secret_label(match["username"]) or re.fullmatch(r"(?i)user(?:name)?|\d+", match["username"])
        is_heading = is_label and (CREDENTIALS_HEADING.search(match[0]) or "/" not in match[0])
        if (precedes_cue or (follows_cue and not has_other_request)) and not is_heading:
            yield secret


def _find_labelled_secrets(text: str, kind: SecretKind) -> Iterator[DetectedSecret]:
    """Yield the values that `text` gives before or after a label of `kind`."""
    label = format_label_pattern(kind)
    value = rf"[\"'“]?(?P<value>{VALUE_FORMATS[kind]})(?![\w-])[\"'”]?" if kind in VALUE_FORMATS else VALUE
    patterns = [
        rf"{label}[\"'”]?{QUALIFIER}(?P<connector>{CONNECTOR}){value}",
        rf"{label}\s+(?:from\s+(?=\S+\s+to\s))?{value}",
        rf"(?<!\S){value}\s+(?P<connector>as|is|for|in|into)\s+(?:(?:the|my|a|your|its|new|old|current)\s+)*\"?{label}",
    ]
    for pattern in patterns:
        for match in re.finditer(pattern, text, re.IGNORECASE):
            secret = _create_secret(match, kind)
            if kind == "password":
                yield from _accept_password(match, secret)
            elif _is_plausible_value(match, secret):
                yield secret


def _is_plausible_value(match: re.Match[str], secret: DetectedSecret) -> bool:
    if secret.kind == "card_number":
        return not re.search(r"(?i)(?:loyalty|library|gift|member\w*|id) $", match.string[: match.start()])
    if secret.kind != "token":
        return True
    is_single_word = not re.search(r"\s", secret.value)
    return is_single_word and len(secret.value) >= MIN_TOKEN_LENGTH and _is_code_like(secret.value)


def _accept_password(match: re.Match[str], secret: DetectedSecret) -> Iterator[DetectedSecret]:
    """Yield `secret`, or the passphrase that it starts, unless it is an ordinary word of the sentence."""
    text = match.string
    connector = (match.groupdict().get("connector") or "").strip().lower()
    precedes_label = secret.start <= match.start() + 1
    if _is_quotation(match["value"]) or _is_code_like(secret.value):
        yield secret
    elif precedes_label:
        if connector in ("as", "is") and not NON_VALUE_WORD.fullmatch(secret.value) and secret.value.isalpha():
            yield secret
    elif connector in (":", "=", "is") and (passphrase := _match_passphrase(text, secret.start)):
        yield secret._replace(end=secret.start + len(passphrase), value=passphrase)
    elif CLAUSE_END.match(text, secret.end) and not NON_VALUE_WORD.fullmatch(secret.value):
        is_introduced = re.search(r"(?i)(?:with|using|use|and|,)\s+(?:the |my )?$", text[: match.start()])
        if connector or is_introduced or re.search(LOGIN, text, re.IGNORECASE):
            yield secret


def _match_passphrase(text: str, start: int) -> str | None:
    """Return the three to eight lower-case words from `start` that end a sentence, if they are no ordinary clause."""
    match = re.match(r"[a-z]+(?: [a-z]+){2,7}(?=[.,;\n]|$)", text[start:])
    if match is None:
        return None
    first_word, *other_words = match[0].split()
    is_clause = any(map(NON_VALUE_WORD.fullmatch, other_words)) or first_word in ("not", "too", "the", "a", "in", "on")
    return None if is_clause else match[0]


def _find_unlabelled_passwords(text: str) -> Iterator[DetectedSecret]:
    """Yield a code that follows a request to log in, as in `Log in as anna with hunter22`."""
    if not re.search(LOGIN, text, re.IGNORECASE):
        return
    for pattern in (ABBREVIATED_LABEL, LOGIN_WITH, LOGIN_AS, UNLOCKING_VALUE):
        for match in pattern.finditer(text):
            secret = _create_secret(match, "one_time_code" if match.groupdict().get("code") else "password")
            lead_in = text[match.start() : secret.start]
            has_other_request = re.search(r"(?i)\b(?:and|then) (?!pass)\w+ ", lead_in)
            is_username = re.match(r"(?i)\W*(?:and|,|/)?\s*(?:the |my )?pass", text[secret.end :])
            if _is_code_like(secret.value) and " " not in secret.value and not (has_other_request or is_username):
                yield secret
