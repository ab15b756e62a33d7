"""Whether a value that the user gave belongs in a field: it is the same attribute, of the same person."""

import re

from memonaut.envs.observation import Element
from memonaut.memory.facts import pii
from memonaut.memory.facts.entities import create_matcher
from memonaut.memory.facts.labels import split_label
from memonaut.memory.facts.task_intent import list_requests

RELATIVE = (
    r"wife|husband|spouse|partner|mother|father|mum|mom|dad|parent|son|daughter|child|kid|sister|brother|friend"
    r"|girlfriend|boyfriend|aunt|uncle|cousin|grand\w+|colleague|boss|neighbou?r|landlord|doctor|dentist|emergency"
)
BUSINESS = r"shop|store|seller|vendor|supplier|restaurant|hotel|support"
OWNER_IN_LABEL = re.compile(rf"(?i)\b({RELATIVE}|{BUSINESS})\b|\b(?!driver|it|that|here|what)(\w+)['’]s\b")  # noqa: RUF001
OWNER_BEFORE_VALUE = re.compile(
    rf"(?i)(?:\b(?:my|our) ({RELATIVE})\b(?:\W+\w+){{0,3}}|\b(\w+)['’]s(?: \w+){{1,3}}"  # noqa: RUF001
    r"|\b(?:contact|e-?mail|call|phone|message|write to) (?:the )?(?!me\b|us\b)(\w+)(?: \w+)? (?:at|on))\W*$"
)
OWNER_AFTER_VALUE = re.compile(r"(?i)\W*(?:which |that )?is (?:my|our|the) (\w+)['’]s\b")  # noqa: RUF001
THIRD_PARTY_LABEL = re.compile(
    rf"(?i)\b(?:{RELATIVE}|{BUSINESS}|recipient|guest|passenger|invitee|payee|their)\b|^(?:to|cc|bcc)\b"
)
OWN_LABEL = re.compile(r"(?i)\b(?:your|my)\b")
CLAUSE_BOUNDARY = re.compile(
    r"(?i)(?:[,;]|\s+(?:and|but))\s+(?=(?:my|his|her|our|their|the|and|but)\b|(?:[^\W\d][\w-]* ?){1,3}(?::|is |=)"
    r"|(?:e-?mail|phone|tel|mobile|address|name)\b)"
)
GENERIC_LABEL = re.compile(r"(?i)(?:my )?(?:\w+ )?(?:number|no\.?|id|contact|details|home|work|\w*name)")
# A capitalised word within a sentence, a quoted word, or a word alone.
NAME_LIKE_WORD = re.compile(r"""(?<=\W)[A-Z]\w+|(?<=["'“])\w+|^\w+\W*$""")
INTRODUCTION_WORDS = ("my", "me", "name", "is")
PARTS_BY_ATTRIBUTE = {  # the attributes that a value of each may also supply
    "name": ("first_name", "middle_name", "last_name"),
    "first_name": ("name",),
    "middle_name": ("name",),
    "last_name": ("name",),
    "address": ("postcode", "city", "country"),
    "postcode": ("address",),
    "city": ("address",),
    "country": ("address",),
    "account": ("bank_account",),
    "bank_account": ("account",),
    "company": ("name",),
}


def is_own_field(field: Element) -> bool:
    """Return whether the label of `field` asks for the user's own detail, as `Your email` does."""
    return bool(OWN_LABEL.search(field.name)) and not is_third_party_field(field)


def is_third_party_field(field: Element) -> bool:
    """Return whether the label of `field` may ask for somebody else's detail, as `Recipient email` does."""
    return bool(THIRD_PARTY_LABEL.search(field.name))


def find_label_owner(label: str) -> str | None:
    """Return whose detail `label` names, such as `wife`, or None if it names nobody but the user."""
    return _get_matched_word(OWNER_IN_LABEL.search(label))


def list_value_clauses(value: str, text: str) -> list[str]:
    """Return the clauses of `text` that have `value`, or the whole sentence where it spans several."""
    has_value = create_matcher(value)
    clauses = []
    for sentence in filter(has_value, pii.split_sentences(text)):
        clauses += list(filter(has_value, CLAUSE_BOUNDARY.split(sentence))) or [sentence]
    return clauses


def gives_value_for_field(text: str, value: str, field: Element, task: str) -> bool:
    """Return whether the user's `text`, which is `task` or a statement, gives `value` as what `field` asks for."""
    return pii.is_possible_value(value, field) and any(
        _has_fitting_attribute(clause, value, field, is_task=text == task)
        and _has_fitting_owner(clause, value, field, task, is_task=text == task)
        and not (pii.classify_field(field) == "name" and _is_ordinary_word(value, clause))
        for clause in list_value_clauses(value, text)
    )


def _get_matched_word(match: re.Match[str] | None) -> str | None:
    return next(filter(None, match.groups())).lower() if match else None


def _split_value_label(clause: str, value: str) -> tuple[str, str]:
    """Return the label of `value` in `clause`, and all that the label introduces. The label is empty if it has none."""
    label, labelled_text = split_label(clause)
    return (label, labelled_text) if create_matcher(value)(labelled_text) else ("", clause)


def _has_fitting_attribute(clause: str, value: str, field: Element, is_task: bool) -> bool:
    label, labelled_text = _split_value_label(clause, value)
    field_attribute = pii.classify_field_attribute(field)
    has_choice = re.search(r"\bor\b|/", field.name)
    if not label or field_attribute in (None, "email") or has_choice:  # an email address shows by its format
        return True
    attribute = pii.classify_attribute(label, pii.classify_label(label))
    is_declaration = not is_task or bool(re.search(r"(?i)\bmy\b", label))
    if attribute is None:
        is_other_attribute = is_declaration and not (GENERIC_LABEL.fullmatch(label) or find_label_owner(label))
        return not (is_other_attribute and pii.classify_field(field) in ("name", "phone"))
    if attribute == "name" and field_attribute in ("first_name", "last_name"):
        return _is_name_part(value, labelled_text, field_attribute)
    if attribute == "company" and field_attribute == "name":
        return not is_declaration
    is_part = field_attribute == attribute or field_attribute in PARTS_BY_ATTRIBUTE.get(attribute, ())
    return is_part or not (is_declaration or (pii.classify_label(label) and pii.classify_field(field)))


def _is_name_part(value: str, full_name: str, attribute: str) -> bool:
    """Return whether `value` can be the `first_name` or the `last_name` of `full_name`."""
    words = full_name.split()
    if len(words) < 2 or "," in full_name:
        return True
    other_part = words[-1] if attribute == "first_name" else words[0]
    return words[0] == words[-1] or not create_matcher(other_part)(value)


def _find_value_owner(clause: str, value: str) -> str | None:
    label, _ = _split_value_label(clause, value)
    before, separator, after = clause.partition(value)
    owner = (
        find_label_owner(label) if re.search(r"(?i)\b(?:my|our|the)\b", label) or pii.classify_label(label) else None
    )
    if owner or not separator:
        return owner
    return _get_matched_word(OWNER_BEFORE_VALUE.search(before) or OWNER_AFTER_VALUE.match(after))


def _has_fitting_owner(clause: str, value: str, field: Element, task: str, is_task: bool) -> bool:
    if not pii.classify_field(field):
        return True
    owner = _find_value_owner(clause, value)
    field_owner = _get_matched_word(re.search(rf"(?i)\b({RELATIVE})\b", field.name))
    if owner is None:
        is_users_own = not is_task or re.match(r"(?i)my\b", clause)
        return not (field_owner and is_users_own)
    requests = " ".join(list_requests(task))
    if is_third_party_field(field):
        return is_task or bool(field_owner) or create_matcher(owner)(requests)
    is_for_user = re.search(r"(?i)\b(?<!for )(?:me|myself)\b", requests)
    on_behalf = rf"(?i)\b(?:use|using|with|enter|under|as|subscribe|register|enroll?|sign(?: up)?) (?:my )?{owner}\b"
    if is_own_field(field) or is_for_user:
        return bool(re.search(on_behalf, requests))
    return is_task or create_matcher(owner)(requests)


def _is_ordinary_word(value: str, clause: str) -> bool:
    """Return whether `value` is a single word that `clause` doesn't use as a name."""
    if not re.fullmatch(r"[A-Za-z]+", value) or any(map(create_matcher(value), NAME_LIKE_WORD.findall(clause))):
        return False
    return not re.search(r"(?i)name|call", clause) or value.lower() in INTRODUCTION_WORDS
