"""Classifying a field as one that holds a secret, by its markup or its label."""

import re
from functools import lru_cache
from typing import Literal

from memonaut.envs.observation import Element

SecretKind = Literal["one_time_code", "password", "card_code", "card_number", "token", "pin"]

SECRET_LABELS: dict[SecretKind, str] = {  # in order of precedence
    "one_time_code": r"one[ _-]?time[ _-](?:pass)?(?:code|word|pin)|t?otp(?:[ _-]code)?"
    r"|(?:2fa|mfa|two[ -](?:factor|step))(?:[ _-](?:code|token))?"
    r"|(?:verification|authentication|authenticator|auth|sms|login|recovery|backup|\d-digit)[ _-]code"
    r"|einmalcode|bestätigungscode",
    "password": r"pass[ _]?(?:word|phrase|code)|passwd|pwd|pw|passwort|kennwort|mot de passe|contraseña|senha"
    r"|wachtwoord|hasło|lösenord|пароль|паролем|パスワード|密码|비밀번호",
    "card_code": r"(?:cvv|cvc|csc)2?(?: code| number)?|card (?:security|verification) (?:code|value|number)"
    r"|security code|prüfziffer|cryptogramme",
    "card_number": r"(?:(?:credit|debit|payment)[ _-]?)?card[ _-]?(?:number|num|no\.?|#)|(?:credit|debit)[ _-]?card"
    r"|cc[ _-]?num(?:ber)?|(?:kredit)?kartennummer|numéro de carte|número de (?:la )?tarjeta",
    "token": r"(?:api|secret|private|access|app|licen[cs]e)[ _-]?(?:key|secret|token)|(?:client|webhook)[ _-]?secret"
    r"|(?:(?:auth|bearer|refresh|session)[ _-]?)?token|bearer",
    "pin": r"pin(?: code| number)?",
}
# A field's state has `autocomplete` as one of these flags.
KINDS_BY_STATE: dict[str, SecretKind] = {
    "wants-card-number": "card_number",
    "wants-card-code": "card_code",
    "wants-one-time-code": "one_time_code",
}
# Labels that sites also use for a reference that they display.
AMBIGUOUS_LABEL = re.compile(r"(?i)\b(?:security code|access (?:key|token)|(?<!api )token|pin)\b")
# Labels that are about a secret, without asking for its value.
METADATA_LABEL = re.compile(
    r"(?i)\b(?:search|filter|hint|name|description|label|title|note|length|polic(?:y|ies)|expir\w+|lifetime|scopes?"
    r"|url|type|limit|question|holder|last (?:4|four)|(?:loyalty|library|gift|member\w*|id|identity) card)\b"
    r"|^(?:your )?(?:e-?mail|user ?name|login(?! (?:code|pass))|phone)\b(?! pass)"
)


def format_label_pattern(kind: SecretKind) -> str:
    """Return a regular expression for the labels of `kind`, as whole words."""
    return rf"(?<![a-z])(?:{SECRET_LABELS[kind]})(?![a-z])"


@lru_cache(4096)
def classify_secret_label(label: str) -> SecretKind | None:
    """Return the kind of secret that a field with `label` asks for, or None."""
    if METADATA_LABEL.search(label):
        return None
    return next((kind for kind in SECRET_LABELS if re.search(format_label_pattern(kind), label, re.IGNORECASE)), None)


def classify_secret_field(element: Element | None) -> SecretKind | None:
    """Return the kind of secret that `element` holds, or None if it is no such field."""
    if element is None:
        return None
    for flag, kind in KINDS_BY_STATE.items():
        if flag in element.state:
            return kind
    is_text_field = element.is_form_field and not element.options
    labelled_kind = classify_secret_label(element.name) if is_text_field else None
    if "password" not in element.state:
        return labelled_kind
    return labelled_kind if labelled_kind in ("card_number", "card_code") else "password"
