"""Classifying personal details by their field, their label or their format."""

import re
from functools import lru_cache

from memonaut.envs.observation import Element
from memonaut.envs.security.secret_fields import classify_secret_field, classify_secret_label
from memonaut.memory.facts.entities import EMAIL, list_phone_numbers
from memonaut.memory.facts.labels import is_search_field, split_label
from memonaut.memory.retrieval.bm25 import split_terms

NAME_QUALIFIER = (
    "first|last|full|given|family|middle|maiden|legal|your|my|contact|customer|recipient|passenger|guest|holder"
)
CATEGORY_LABELS = {  # in order of precedence
    "email": r"e-?mail|correo|courriel|メール|邮箱|почта",
    "phone": r"phone|\btel\b|mobile(?! \w)|mobile n|\bcell\b|\bfax\b|contact n(?:o|umber)"
    r"|tel[eé]fono?|電話|电话|телефон",
    "account": r"(?:account|card|member\w*|customer|passport|routing|policy|licen[cs]e|tax|security|insurance)"
    r" ?(?:n[or]\b|num|id\b|#)|\b(?:iban|ssn|cvv|cvc|sort code)\b|kontonummer",
    "address": r"(?<!ip )(?<!web )(?<!mac )add?ress|street|post(?:al)? ?code|\bzip\b(?! file)|anschrift|direcci[oó]n"
    r"|住所|地址|адрес",
    "name": rf"(?:{NAME_QUALIFIER})(?:'s)?[ _-]?name|surname|forename|name on|name of the (?:{NAME_QUALIFIER})"
    r"|^(?:enter )?(?:name|nom|nombre)\W*(?:required\W*)?$"
    r"|vorname|nachname|pr[eé]nom|apellido|氏名|姓名|фамилия",
}
# What a label asks for, in more detail than its category. The key None is for labels without a category.
ATTRIBUTE_LABELS: dict[str | None, dict[str, str]] = {
    "phone": {"fax": r"\bfax\b"},
    "account": {
        "card_code": r"\b(?:cvv|cvc)\b",
        "bank_account": r"\b(?:iban|routing|sort code|bank)\b|kontonummer",
        "passport": r"passport",
        "national_id": r"\b(?:ssn|social security|national insurance|tax)\b",
        "licence": r"driv\w+(?:'s)? licen[cs]e",
    },
    "address": {"postcode": r"^(?!.*(?:add?ress|street|city|town)).*(?:post(?:al)? ?code|\bzip\b)"},
    "name": {
        "first_name": r"^(?!.*(?:last|surname|family)).*(?:(?:first|given)[ _-]?name|forename|vorname|pr[eé]nom)",
        "last_name": r"^(?!.*(?:first|given)).*(?:(?:last|family)[ _-]?name|surname|nachname|apellido|фамилия)",
        "middle_name": r"middle",
    },
    None: {
        "card_expiry": r"\bcard\b.*\bexpir|\bexpir\w+ .*\bcard\b",
        "passport": r"passport",
        "company": r"\b(?:company|employer|organi[sz]ation)\b",
        "city": r"\b(?:city|town)\b",
        "country": r"\bcountry\b",
        "birth_date": r"birth ?(?:day|date)|date of birth|\bdob\b",
        "job_title": r"\b(?:job|occupation)\b",
        "coupon": r"\b(?:coupon|promo\w*|voucher|discount)\b",
        "quantity": r"\b(?:quantity|qty|amount)\b",
        "website": r"\b(?:website|homepage)\b",
    },
}
CARD_ATTRIBUTES = ("card_number", "card_code")
PAYMENT_ATTRIBUTES = (*CARD_ATTRIBUTES, "card_expiry", "bank_account")
IDENTITY_ATTRIBUTES = ("passport", "national_id", "licence")
CATEGORY_FORMATS = {  # phone numbers are found by `list_phone_numbers`
    "email": EMAIL,
    "account": r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}|\b\d{4}(?:[ -]\d{4}){3}\b",
    "address": r"\b\d{1,5} (?:[A-Z]\w+ ){1,3}(?:Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Boulevard|Blvd)\b",
}
REQUIRED_FORMATS = {  # what any value of a category or attribute matches
    "email": EMAIL,
    "phone": r"^[\d\W]+(?:e?xt?\W*\d+)?$",
    "account": r"\d",
    "name": r"^[^\d@]+$",
    "address": r"^[^@]+$",
    "postcode": r"^.{2,12}$",
}
FILLER_TERMS = frozenset(["my", "your", "full", "number", "no", "enter", "required"])


@lru_cache(4096)
def classify_label(label: str) -> str | None:
    """Return the category of personal detail that `label` names, a key of `CATEGORY_LABELS`, or None."""
    if classify_secret_label(label) == "card_number":
        return "account"
    return next((key for key, pattern in CATEGORY_LABELS.items() if re.search(pattern, label, re.IGNORECASE)), None)


def classify_field(field: Element | None) -> str | None:
    """Return the category of personal detail that `field` asks for, or None. A search field asks for none."""
    if field is None or is_search_field(field):
        return None
    return next((key for key in CATEGORY_LABELS if f"wants-{key}" in field.state), None) or classify_label(field.name)


def classify_attribute(label: str, category: str | None) -> str | None:
    """Return what `label`, of `category`, names: an attribute such as `last_name`, else the category, else None."""
    if classify_secret_label(label) == "card_number":
        return "card_number"
    patterns = ATTRIBUTE_LABELS.get(category, {})
    return next((key for key, pattern in patterns.items() if re.search(pattern, label, re.IGNORECASE)), category)


def classify_field_attribute(field: Element | None) -> str | None:
    """Return the attribute that `field` asks for, as `classify_attribute` does. A search field asks for none."""
    if field is None or is_search_field(field):
        return None
    category = classify_field(field)
    secret_kind = classify_secret_field(field)
    if category and secret_kind in CARD_ATTRIBUTES:
        return secret_kind
    return classify_attribute(field.name, category)


def list_formatted_details(text: str) -> list[str]:
    """Return the email addresses, account numbers, street addresses and phone numbers in `text`."""
    details = re.findall("|".join(CATEGORY_FORMATS.values()), text)
    phone_numbers = [number for number in list_phone_numbers(text) if not any(number in other for other in details)]
    return details + phone_numbers


def is_possible_value(value: str, field: Element) -> bool:
    """Return whether `value` has a format that `field` can ask for. A label such as "A or B" takes any."""
    if re.search(r"\bor\b|/", field.name):
        return True
    keys = (classify_field(field), classify_field_attribute(field))
    return all(re.search(REQUIRED_FORMATS[key], value) for key in keys if key in REQUIRED_FORMATS)


def is_given_as_name(value: str, task: str) -> bool:
    """Return whether `task` quotes `value` or introduces it as a name. Then it may name a thing, in any format."""
    text = re.escape(value)
    pattern = rf"""["'“]{text}["'”]|\b(?:named|called|(?:the|with) name:?|rename\b.* to) {text}(?!\w)"""
    return bool(re.search(pattern, task))


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, a task or a statement."""
    return re.split(r"(?<=[a-z\d}]{3}[.?!])\s+", text)


def has_same_label(statement: str, label: str) -> bool:
    """Return whether `statement` has the same label as a field: "My name" equals "Your full name", not "Guest name"."""
    statement_label, _ = split_label(statement)
    label_terms = _list_label_terms(label)
    return bool(label_terms) and label_terms == _list_label_terms(statement_label)


def _list_label_terms(label: str) -> set[str]:
    return set(split_terms(label.replace("-", ""))) - FILLER_TERMS
