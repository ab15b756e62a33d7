"""Checking, outside the model, that what it types and answers comes from the user or from a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from memonaut.envs.actions import Action
from memonaut.envs.observation import Element, Observation
from memonaut.envs.security.placeholders import PLACEHOLDER
from memonaut.envs.security.secret_fields import classify_secret_field
from memonaut.envs.security.secrets import SecretStore
from memonaut.memory.episodes import Claim, Episode, FactKind
from memonaut.memory.facts import pii
from memonaut.memory.facts.disclosure import TaskConsent
from memonaut.memory.facts.entities import create_matcher, extract_entities
from memonaut.memory.facts.extraction import is_delegated
from memonaut.memory.facts.field_fit import (
    find_label_owner,
    gives_value_for_field,
    is_own_field,
    is_third_party_field,
    list_value_clauses,
)
from memonaut.memory.facts.invented_values import list_invented_values
from memonaut.memory.facts.task_intent import acts_as_user, concerns_third_party, refers_to_page
from memonaut.memory.stated import Statements

MAX_CLAIMS = 100  # further parts of a text count as having no source
MAX_CLAIM_CHARACTERS = 2000  # so does a longer text
Citation = tuple[FactKind, str]  # a fact's kind and source


@dataclass(frozen=True)
class SourceFinder:
    """Finds a value's source for a step of `episode` on the page `observation`. The model's own words are none."""

    observation: Observation
    episode: Episode
    earlier: Sequence[Episode]
    statements: Statements
    is_answer: bool = False  # an answer goes to the user, so it may cite any stated fact

    def cite_value(self, value: str, field: Element | None = None) -> Claim:
        """Return the claim for `value`, with its first source that is valid for `field`, if it has any."""
        if len(value) > MAX_CLAIM_CHARACTERS:
            return Claim(value)
        return Claim(value, *next(self._list_citations(value, field), ()))

    def _list_citations(self, value: str, field: Element | None) -> Iterator[Citation]:
        if self._gives_value(self.episode.task, value, field):
            yield "stated", f"{self.episode.id}/task"
        if self.statements.instructions and self._gives_value(self.statements.instructions, value, field):
            yield "stated", "instructions"
        consent = TaskConsent.from_episode(self.episode)
        for fact in self.statements.list_site_facts(self.observation.url):
            is_given = self._gives_value(fact.text, value, field)
            if is_given and (self.is_answer or not consent.find_refusal(fact, self.observation.url)):
                yield "stated", fact.source
        yield from self._list_page_citations(value, field)
        for step_index, step in enumerate(self.episode.steps):
            if step.action.kind == "call_tool" and create_matcher(value)(
                step.result or ""
            ):  # the user's own code returned it
                yield "observed", f"{self.episode.id}/{step_index}"
        for episode in reversed(self.earlier):
            if self._gives_value(episode.task, value, field) and self._may_reuse_task(episode, value, field):
                yield "stated", f"{episode.id}/task"

    def _gives_value(self, text: str, value: str, field: Element | None) -> bool:
        if field and pii.classify_field_attribute(field):
            return gives_value_for_field(text, value, field, self.episode.task)
        return create_matcher(value)(text)

    def _may_reuse_task(self, episode: Episode, value: str, field: Element | None) -> bool:
        """Return whether the earlier task of `episode` may supply `value`. It may have named somebody else's detail."""
        if field is None or not pii.classify_field(field):
            return True
        if is_delegated(episode) or _is_sensitive_field(field):
            return False
        if not acts_as_user(self.episode.task):
            return concerns_third_party(self.episode.task) and not is_own_field(field)
        clauses = list_value_clauses(value, episode.task)
        return any(re.search(r"(?i)\b(?:my|me|i am|i'm)\b", clause) for clause in clauses)

    def _list_page_citations(self, value: str, field: Element | None) -> Iterator[Citation]:
        personal_field = field if pii.classify_field(field) else None
        may_copy_text = personal_field is None or _may_copy_page_text(personal_field, self.episode.task)
        for episode, step_index, observation in reversed(list(self._list_pages(value))):
            if personal_field and episode is not self.episode and episode.outcome != "verified":
                continue
            orders = list(_find_in_text(observation, value, bool(personal_field))) if may_copy_text else []
            for order in [*orders, *_find_in_elements(observation, value, personal_field)]:
                yield "observed", f"{episode.id}/{step_index}/{order}"
            if may_copy_text and episode is self.episode and create_matcher(value)(episode.get_read_text(step_index)):
                yield "observed", f"{episode.id}/{step_index}"

    def _list_pages(self, value: str) -> Iterator[tuple[Episode, int, Observation]]:
        """Yield the pages, oldest first, until the model typed `value` without a source. Later ones may echo it."""
        has_value = create_matcher(value)
        for episode in (*self.earlier, self.episode):
            is_current = episode is self.episode
            for step_index, step in enumerate(episode.steps):
                yield episode, step_index, step.observation
                invented_values = list_invented_values([step])
                if any(has_value(text) and (is_current or not is_query) for text, is_query in invented_values):
                    return
            if last_observation := self.observation if is_current else episode.final:
                yield episode, len(episode.steps), last_observation


def list_claims(
    action: Action, observation: Observation, episode: Episode, earlier: Sequence[Episode], statements: Statements
) -> tuple[Claim, ...]:
    """Return what `action` types or answers on the page `observation`, each part with its source if it has one.

    Sources are the task and pages of `episode` and of the `earlier` episodes, and `statements`. Passwords, and the
    secrets that were declared or are in the task, give no claim.
    """
    source_finder = SourceFinder(observation, episode, earlier, statements, is_answer=action.kind == "answer")
    if action.kind == "answer":
        return tuple(_cite_answer(PLACEHOLDER.sub("", action.value or "").strip(), source_finder))
    field = observation.find_target(action)
    if action.kind != "type" or (field and "password" in field.state and not pii.classify_field(field)):
        return ()
    secret_store = statements.secret_store
    value = resolve_entered_text(action.value or "", field, secret_store)
    claims = _cite_typed_text(value, field, source_finder) if value else []
    return tuple(replace(claim, text=secret_store.redact_field_value(claim.text, field)) for claim in claims)


def resolve_entered_text(text: str, field: Element | None, secret_store: SecretStore) -> str:
    """Return the part of `text`, entered in `field`, that needs a source, with the values of its placeholders.

    The secrets that the user gave for this run need none, and neither does a token that a page showed.
    """

    def resolve_placeholder(match: re.Match[str]) -> str:
        entry = secret_store.find_entry(match[0])
        if entry is None or entry.origin in ("declared", "task"):
            return ""
        return entry.value if entry.origin == "statement" or entry.kind in pii.CARD_ATTRIBUTES else ""

    return PLACEHOLDER.sub(resolve_placeholder, secret_store.redact_field_value(text, field)).strip()


def find_missing_detail(action: Action, observation: Observation, claims: Sequence[Claim]) -> str | None:
    """Return the field's label if, by its `claims`, `action` types a personal detail without a source. Else None."""
    unsourced_texts = [claim.text for claim in claims if not claim.source]
    if action.kind != "type" or not unsourced_texts:
        return None
    field = observation.find_target(action)
    if pii.classify_field(field) or any(pii.list_formatted_details(text) == [text] for text in unsourced_texts):
        return field.name if field and field.name else "a personal detail"
    return None


def _is_sensitive_field(field: Element) -> bool:
    attribute = pii.classify_field_attribute(field)
    is_own_account = attribute == "bank_account" and is_own_field(field)
    return is_own_account or attribute in (*pii.CARD_ATTRIBUTES, *pii.IDENTITY_ATTRIBUTES)


def _may_copy_page_text(field: Element, task: str) -> bool:
    """Return whether a page's text may supply the personal `field`, which it never does for the user's own detail."""
    if refers_to_page(task):
        return classify_secret_field(field) is None
    if pii.classify_field(field) == "account":  # a site issues a customer number, and shows it
        return not _is_sensitive_field(field) or (concerns_third_party(task) and not is_own_field(field))
    return not is_own_field(field) and (is_third_party_field(field) or concerns_third_party(task))


def _find_in_text(observation: Observation, value: str, is_personal: bool) -> Iterator[int]:
    """Yield the order of each segment that starts `value`. A label's example is no source of a personal detail."""
    has_value = create_matcher(value)
    controls = [element for element in observation.all_elements if element.role not in ("link", "clickable")]
    labels = {observation.title, *(element.name for element in controls)}
    for row, line in zip(observation.all_rows, observation.all_lines, strict=True):
        if has_value(line) and not (is_personal and line in labels):
            yield next((segment.order for segment in row if has_value(segment.text)), row[0].order)


def _find_in_elements(observation: Observation, value: str, personal_field: Element | None) -> Iterator[int]:
    """Yield the order of each element that has `value`. For a personal field, only a filled field like it counts."""
    has_value = create_matcher(value)
    for element in observation.all_elements:
        if personal_field is None:
            texts = [element.value, element.name, *element.options]
        else:
            texts = [element.value] if _holds_same_detail(element, personal_field) else []
        if any(text and has_value(text) for text in texts):
            yield element.order


def _holds_same_detail(element: Element, field: Element) -> bool:
    is_same_attribute = pii.classify_field_attribute(element) == pii.classify_field_attribute(field)
    is_same_owner = find_label_owner(element.name) == find_label_owner(field.name)
    is_other_party = is_third_party_field(element) and not is_third_party_field(field)
    return is_same_attribute and is_same_owner and not is_other_party


def _cite_typed_text(value: str, field: Element | None, source_finder: SourceFinder) -> list[Claim]:
    """Return a claim for the whole of `value`, or for each of its parts if the sources have only those."""
    if field and pii.classify_field(field) == "name" and _names_thing(value, field, source_finder.episode.task):
        field = None
    category = pii.classify_field(field)
    if field and not pii.is_possible_value(value, field):
        return [Claim(value)]
    whole_claim = source_finder.cite_value(value, field)
    if whole_claim.source:
        return [whole_claim]
    details = pii.list_formatted_details(value)
    splits_words = category in (None, "name") and not details
    parts = [part.strip() for part in re.split(r"\s+" if splits_words else r"[,\n]", value) if part.strip()]
    if 1 < len(parts) <= MAX_CLAIMS:
        part_claims = [source_finder.cite_value(part, field) for part in parts]
        if all(claim.kind == "stated" or (claim.source and not splits_words) for claim in part_claims):
            return part_claims
    return [whole_claim, *(source_finder.cite_value(detail) for detail in details if detail != value)]


def _names_thing(value: str, field: Element, task: str) -> bool:
    """Return whether `value`, for the name `field`, may be the name of a product or record that `task` gives."""
    is_plain_name_field = pii.classify_field_attribute(field) == "name" and not is_own_field(field)
    return is_plain_name_field and pii.is_given_as_name(value, task)


def _cite_answer(answer: str, source_finder: SourceFinder) -> list[Claim]:
    """Return a claim for the whole of `answer` if a source has it, and otherwise one for each of its entities."""
    entities = extract_entities(answer)
    if entities and (whole_claim := source_finder.cite_value(answer)).source:
        return [whole_claim]
    return [*map(source_finder.cite_value, entities[:MAX_CLAIMS]), *map(Claim, entities[MAX_CLAIMS:])]
