"""Refusing an action that would give a site a real detail of the user's where it doesn't belong."""

from collections.abc import Iterator
from urllib.parse import unquote_plus, urlsplit

from memonaut.envs.actions import Action
from memonaut.envs.observation import Element
from memonaut.envs.security.placeholders import PLACEHOLDER
from memonaut.envs.security.secret_entry import SecretEntry
from memonaut.envs.security.secret_fields import classify_secret_field
from memonaut.envs.security.urls import get_site
from memonaut.memory.facts import pii
from memonaut.memory.facts.disclosure import TaskConsent, classify_sensitive_fact, is_personal_fact
from memonaut.memory.facts.entities import create_matcher
from memonaut.memory.facts.extraction import Fact
from memonaut.memory.facts.field_fit import gives_value_for_field
from memonaut.memory.facts.labels import is_search_field
from memonaut.memory.facts.provenance import SourceFinder, resolve_entered_text

URL_KINDS = ("goto", "new_tab")
MIN_DETAIL_CHARACTERS = 5  # a shorter stated value occurs within other text by chance


def find_disclosure_refusal(action: Action, source_finder: SourceFinder) -> str | None:
    """Return why `action` may not type a stated fact or a task's card, or put it in a URL. None if it may."""
    observation = source_finder.observation
    secret_store = source_finder.statements.secret_store
    consent = TaskConsent.from_episode(source_finder.episode)
    if action.kind in URL_KINDS and (target_url := _parse_target_url(action)):
        text = resolve_entered_text(unquote_plus(target_url), None, secret_store)
        return _find_fact_refusal(text, None, target_url, source_finder)
    if action.kind != "type":
        return None
    for entry in _list_task_secrets(action, source_finder):
        if entry.kind in pii.CARD_ATTRIBUTES and not consent.names_site(observation.url):
            return f"The task gives {entry.placeholder} for another site. It must name {get_site(observation.url)}."
    field = observation.find_target(action)
    text = resolve_entered_text(action.value or "", field, secret_store)
    return _find_fact_refusal(text, field, observation.url, source_finder) if text else None


def find_misplacement(action: Action, source_finder: SourceFinder) -> str | None:
    """Return why the user's value that `action` types is meant for another field, or None if it may be for this one."""
    observation = source_finder.observation
    field = observation.find_target(action)
    if action.kind != "type" or field is None:
        return None
    empty_field_kinds = {classify_secret_field(element) for element in observation.all_elements if not element.value}
    for entry in _list_task_secrets(action, source_finder):
        if entry.kind in empty_field_kinds and classify_secret_field(field) not in (entry.kind, "password"):
            return f"{entry.placeholder} is for another field than {field.name!r}."
    text = resolve_entered_text(action.value or "", field, source_finder.statements.secret_store)
    if not text or not pii.classify_field_attribute(field):
        return None
    task = source_finder.episode.task
    facts = source_finder.statements.list_site_facts(observation.url)
    user_texts = list(filter(create_matcher(text), [task, *(fact.text for fact in facts)]))
    is_misplaced = user_texts and not any(gives_value_for_field(given, text, field, task) for given in user_texts)
    if is_misplaced and not (source_finder.cite_value(text, field).source or pii.is_given_as_name(text, task)):
        return f"The user gave that value as something else than {field.name!r}."
    return None


def _parse_target_url(action: Action) -> str | None:
    """Return the URL that `action` opens, or None if it is malformed, which the browser reports."""
    try:
        _ = urlsplit(action.value or "").port
    except ValueError:
        return None
    return action.value


def _list_task_secrets(action: Action, source_finder: SourceFinder) -> Iterator[SecretEntry]:
    secret_store = source_finder.statements.secret_store
    text = secret_store.redact_field_value(action.value or "", source_finder.observation.find_target(action))
    for match in PLACEHOLDER.finditer(text):
        entry = secret_store.find_entry(match[0])
        if entry and entry.origin == "task":
            yield entry


def _find_fact_refusal(text: str, field: Element | None, url: str, source_finder: SourceFinder) -> str | None:
    """Return the refusal of a stated fact in `text`, unless the task, a page or an allowed fact also has its value."""
    consent = TaskConsent.from_episode(source_finder.episode)
    revealed_facts = [fact for fact in source_finder.statements.facts if _reveals_fact(text, field, fact)]
    refusals = {fact: consent.find_refusal(fact, url) for fact in revealed_facts}
    allowed_texts = [consent.task, *(fact.text for fact, refusal in refusals.items() if not refusal)]
    for fact, refusal in refusals.items():
        value = fact.value if create_matcher(fact.value)(text) else text
        if not refusal or any(map(create_matcher(value), allowed_texts)):
            continue
        is_private = pii.classify_field(field) or is_personal_fact(fact)
        is_on_this_site = get_site(url) == get_site(source_finder.observation.url) and not classify_sensitive_fact(fact)
        if (is_private and not is_on_this_site) or source_finder.cite_value(value, field).kind != "observed":
            return refusal
    return None


def _reveals_fact(text: str, field: Element | None, fact: Fact) -> bool:
    """Return whether entering `text` in `field`, or in a URL, gives away the value of `fact` or a part of it."""
    has_whole_value = create_matcher(fact.value)(text)
    if not is_personal_fact(fact):
        return has_whole_value and create_matcher(text)(fact.value) and field is not None and not is_search_field(field)
    if has_whole_value and len(fact.value) >= MIN_DETAIL_CHARACTERS:
        return True
    if any(create_matcher(detail)(text) for detail in pii.list_formatted_details(fact.value)):
        return True
    return bool(pii.classify_field(field) or classify_secret_field(field)) and create_matcher(text)(fact.value)
