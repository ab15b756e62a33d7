"""Regular expressions for a secret's value in the encodings in which pages and URLs repeat it."""

import base64
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from html.entities import html5
from typing import Literal

from memonaut.envs.security.secret_fields import SECRET_LABELS, SecretKind

# Where a value counts as the secret: in any text, as a whole word, or only after a label such as "Password:".
Scope = Literal["anywhere", "standalone", "labelled"]

MIN_DISTINCTIVE_LENGTH = 6  # characters; a shorter value occurs inside unrelated words and numbers
MAX_WORD_LENGTH = 11  # letters; a longer run of letters is unlikely to be an ordinary word
MIN_BASE64_LENGTH = 6  # characters of base64 that depend on the value alone
URL_ENCODINGS = (
    "utf-8",
    "cp1252",
    "iso8859-15",
    "cp1250",
    "cp1251",
    "shift_jis",
    "euc-jp",
    "gb18030",
    "big5",
    "euc-kr",
)
DEFAULT_PASSWORD = re.compile(
    r"(?i)admin|administrator|password|test|testing|demo|guest|user|root|welcome|login|default|manager|example"
)
SEPARATOR = r"(?:[\s+-]|%(?:25)?(?:20|2d)|&nbsp;|&#(?:32|45|x20|x2d);|\\u00(?:20|2d)){0,3}"
AFTER_ESCAPE = r"(?<=%[0-9a-fA-F]{2})"


def is_plain_word(value: str) -> bool:
    """Return whether `value` could be an ordinary word of a page."""
    return len(value) <= MAX_WORD_LENGTH and bool(re.fullmatch(r"[A-Za-z][a-z]*|[A-Z]+", value))


def select_scope(value: str, *, is_declared: bool, is_public: bool) -> Scope:
    """Return the widest scope in which `value` is unlikely to match unrelated text.

    `is_public` means that the same text is in use as something else, such as the username.
    """
    is_short = len(value) < MIN_DISTINCTIVE_LENGTH
    if is_public or DEFAULT_PASSWORD.fullmatch(value):
        return "labelled"
    if is_short and not is_declared and (value.isdigit() or is_plain_word(value)):
        return "labelled"
    return "standalone" if is_short or is_plain_word(value) else "anywhere"


def compile_echo_patterns(
    value: str, kind: SecretKind, scope: Scope, usernames: Collection[str] = ()
) -> list[re.Pattern[str]]:
    """Return patterns whose group `secret` matches an echo of `value` within `scope`.

    Under the scope `labelled`, one of `usernames` directly before the value counts as a label.
    """
    if scope == "anywhere":
        characters = re.sub(r"[\s-]", "", value) or value
        echo = SEPARATOR.join(map(_format_character_pattern, characters))
        if characters.isdigit():
            echo = rf"(?:{AFTER_ESCAPE}|(?<!\d)){echo}(?!\d)"
        patterns = [rf"(?P<secret>{echo}|{value.encode(errors='replace').hex()})"]
    else:
        patterns = [_format_labelled_pattern(value, kind, usernames)]
    if scope == "standalone":
        patterns.append(format_standalone_pattern(value))
    if base64_patterns := list(_list_base64_patterns(value, scope)):
        patterns.append(f"(?P<secret>(?-i:{'|'.join(base64_patterns)}))")
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


def format_standalone_pattern(value: str) -> str:
    """Return a pattern for `value` as a whole word. A plain word doesn't match within an address or a path."""
    if is_plain_word(value):
        start = rf"(?:{AFTER_ESCAPE}|(?<![\w@/-])(?<!\w\.))"
        return rf"{start}(?P<secret>(?-i:{value}|{value.upper()}))(?![\w@/-]|\.\w|%40)"
    echo = "".join(map(_format_character_pattern, value))
    return rf"(?:{AFTER_ESCAPE}|(?<![^\W_])(?<!\d[.,]))(?P<secret>{echo})(?![^\W_]|[.,]\d)"


def _format_labelled_pattern(value: str, kind: SecretKind, usernames: Collection[str]) -> str:
    echo = f"(?-i:{value})" if is_plain_word(value) else "".join(map(_format_character_pattern, value))
    label = rf"(?<![a-z])(?:{SECRET_LABELS[kind]}|pass)[\d_]?"
    cell_break = "" if is_plain_word(value) else r"|\n"  # a menu may have "Change password" above a user's name
    prefixes = [
        rf"{label}(?:[\"'\\]* ?(?:[:=|]|%3[ad])\s*| (?:is |was )?{cell_break})(?:\\?[\"'“]|&quot;)?",
        r"[?&]p=" if value in usernames else r"[?&][\w.%-]+=",  # a query value
        *(rf"(?<![\w/]){re.escape(username)}(?::|%3a| ?/ ?)" for username in usernames if username),
    ]
    after_label = rf"(?:{'|'.join(prefixes)})(?![\w.+-]+@)"
    in_url = r"://[^\s/:@]*:(?=[^\s/]+@)"
    return rf"(?:{after_label}|{in_url})(?P<secret>{echo})(?![\w-]|\.\w)"


@cache
def _get_entity_names() -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, character in html5.items():
        if name.endswith(";"):
            names.setdefault(character, []).append(name)
    return names


@cache
def _format_character_pattern(character: str) -> str:
    """Return a pattern for `character` itself, and percent-encoded, HTML-escaped, JSON-escaped or misdecoded."""
    code = ord(character)
    if character.isascii() and character.isalnum():
        return rf"(?:{character}|%{code:02x}|&#(?:{code}|x{code:x});)"
    references = [rf"#0*{code};", rf"#x0*{code:x};", *_get_entity_names().get(character, [])]
    utf16 = character.encode("utf-16-be", "surrogatepass").hex()
    alternatives = [
        rf"&(?:amp;)?(?:{'|'.join(references)})",
        rf"%26%23{code}%3b",  # a form's escape for a character that its encoding lacks
        "".join(rf"(?:\\{{1,2}}|%)u{utf16[index : index + 4]}" for index in range(0, len(utf16), 4)),
        rf"\\x{code:02x}",
        *_list_percent_patterns(character),
        re.escape(json.dumps(character)[1:-1]),
        rf"\\{re.escape(character)}",
        re.escape(unicodedata.normalize("NFD", character)),
        re.escape(character.encode(errors="replace").decode("cp1252", "replace")),
        re.escape(character.encode(errors="replace").decode("latin-1")),
        re.escape(character),
    ]
    if character == " ":
        alternatives.append(r"\+")
    return f"(?:{'|'.join(dict.fromkeys(alternatives))})"


def _list_percent_patterns(character: str) -> Iterator[str]:
    for encoding in URL_ENCODINGS[:1] if character.isascii() else URL_ENCODINGS:
        with suppress(UnicodeEncodeError):
            first_byte, *other_bytes = character.encode(encoding)
            pattern = f"%(?:25)?{first_byte:02x}"
            for byte in other_bytes:  # a trail byte in the ASCII range may be left unescaped
                pattern += f"(?:%(?:25)?{byte:02x}|{re.escape(chr(byte))})"
            yield pattern


def _list_base64_patterns(value: str, scope: Scope) -> Iterator[str]:
    """Yield a pattern for each alignment that `value` can have within a longer text in base64."""
    is_identifiable = scope != "labelled" and len(value) >= MIN_DISTINCTIVE_LENGTH
    text = value if is_identifiable else f":{value}"  # as in HTTP's USER:PASSWORD
    for content in {text.encode(errors="replace"), text.encode("latin-1", "replace")}:
        for offset in range(3):
            encoded = base64.b64encode(bytes(offset) + content).decode()
            start = (offset * 8 + 5) // 6  # the characters outside start:end also depend on the adjacent bytes
            end = (offset + len(content)) * 8 // 6
            if end - start < MIN_BASE64_LENGTH:
                continue
            core = encoded[start:end].replace("+", r"(?:[+ -]|%2[Bb])").replace("/", r"(?:[_/]|\\/|%2[Ff])")
            shared_start = r"[\w+/-]?" if offset else ""
            shared_end = r"[\w+/-]?" if (offset + len(content)) % 3 else ""
            yield rf"{shared_start}{core}{shared_end}(?:=|%3[Dd]){{0,2}}"
