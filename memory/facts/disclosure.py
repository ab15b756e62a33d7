"""Whether a task allows a stated fact to be given to a site."""

import re
from dataclasses import dataclass, replace

from memonaut.envs.security.secret_detection import find_secrets
from memonaut.envs.security.urls import WEB_SCHEMES, Site, get_site
from memonaut.memory.episodes import Episode
from memonaut.memory.facts import pii
from memonaut.memory.facts.extraction import Fact, is_delegated
from memonaut.memory.facts.task_intent import acts_as_user, list_requests, requests_payment
from memonaut.memory.retrieval.bm25 import Bm25Index

WITHHELD_VALUE = "[withheld]"
GENERIC_WORD = re.compile(r"(?i)\b(?:my|me|i|enter|please|number|use)\b")  # these would match unrelated facts
ATTRIBUTE_MENTIONS = {  # what follows "my" in a task that names a sensitive attribute
    **dict.fromkeys(pii.PAYMENT_ATTRIBUTES, r"card|visa|mastercard|amex|payment (?:details|method)"),
    "bank_account": r"iban|bank|routing|sort code|payment (?:details|method)",
    "passport": r"passport",
    "national_id": r"ssn|social security|national insurance|tax (?:id|number)",
    "licence": r"licen[cs]e",
    "password": r"password|passphrase|login|credentials",
    "pin": r"pin",
    "token": r"token|key",
    "one_time_code": r"code",
}


def classify_sensitive_fact(fact: Fact) -> str | None:
    """Return the attribute of `fact` if it is a payment detail, an identity number or a secret, and otherwise None."""
    label = fact.relation or fact.text
    attribute = pii.classify_attribute(label, pii.classify_label(label))
    if attribute in ATTRIBUTE_MENTIONS:
        return attribute
    if secrets := find_secrets(fact.text):
        return secrets[0].kind
    return "bank_account" if re.search(pii.CATEGORY_FORMATS["account"], fact.value) else None


def is_personal_fact(fact: Fact) -> bool:
    """Return whether `fact` is a personal detail by its label or its format, or is sensitive."""
    return bool(
        pii.classify_label(fact.relation) or pii.list_formatted_details(fact.value) or classify_sensitive_fact(fact)
    )


def redact_fact(fact: Fact) -> Fact:
    """Return `fact` without its value if it is sensitive and the user stated it, as an assistant may read it."""
    is_statement = fact.kind == "stated" and "/" not in fact.source
    if not (is_statement and classify_sensitive_fact(fact)):
        return fact
    text = f"{fact.relation}: {WITHHELD_VALUE}" if fact.relation else WITHHELD_VALUE
    return replace(fact, value=WITHHELD_VALUE, text=text)


@dataclass(frozen=True)
class TaskConsent:
    """What the user allowed by giving `task` for `start_url`. An assistant's task, `is_delegated`, allows less."""

    task: str
    start_url: str
    is_delegated: bool = False

    @classmethod
    def from_episode(cls, episode: Episode) -> TaskConsent:
        """Return the consent that the task of `episode` gives."""
        return cls(episode.task, episode.url, is_delegated(episode))

    def names_site(self, url: str) -> bool:
        """Return whether `url` is on the start URL's site, or on a domain that the task names."""
        if get_site(url) == get_site(self.start_url):
            return True
        if self.start_url.startswith(WEB_SCHEMES) and Site.parse(get_site(self.start_url)).contains_url(url):
            return True
        domains = re.findall(r"(?<![\w@.-])(?:[a-z\d-]+\.)+[a-z]{2,}\b(?!@)", self.task.lower())
        return any(Site(domain.removeprefix("www.")).contains_url(url) for domain in domains)

    def find_refusal(self, fact: Fact, url: str) -> str | None:
        """Return why `fact` may not be given to the page at `url`, or None if it may. The reason omits its value."""
        label = f"The user's stated {fact.relation or 'detail'}"
        if fact.site and not Site.parse(fact.site).contains_url(url):
            return f"{label} is only for {fact.site}."
        attribute = classify_sensitive_fact(fact)
        if attribute is None:
            is_called_for = acts_as_user(self.task) or self._mentions_fact(fact)
        elif self._mentions_attribute(attribute) and (fact.site or (self.names_site(url) and not self.is_delegated)):
            is_called_for = True
        elif fact.site:
            is_payment = attribute in pii.PAYMENT_ATTRIBUTES
            is_called_for = requests_payment(self.task) if is_payment else acts_as_user(self.task)
        else:
            site = get_site(url)
            return f"{label} needs their consent for {site}: name it in the task, or state it with --site {site}."
        return None if is_called_for else f"{label} is not called for by the task."

    def _mentions_attribute(self, attribute: str) -> bool:
        """Return whether a request of the task, other than a negated one, names the user's `attribute`."""
        mention = rf"(?i)\b(?:my|our|saved|stored|by) (?:[\w']+ ){{0,2}}(?:{ATTRIBUTE_MENTIONS[attribute]})\b"
        other_card = r"(?i)\b(?:gift|library|loyalty|business|birthday|id) card"
        for clause in list_requests(self.task):
            is_negated = re.search(r"(?i)\b(?:not|never|without|no)\b|n't\b", clause)
            if re.search(mention, re.sub(other_card, "", clause)) and not is_negated:
                return True
        return False

    def _mentions_fact(self, fact: Fact) -> bool:
        """Return whether the task shares a word with the label of `fact`. For a personal detail it must follow "my"."""
        if not is_personal_fact(fact):
            return bool(Bm25Index([fact.text]).score_texts((GENERIC_WORD.sub("", self.task), 1)))
        category = pii.classify_label(fact.relation or fact.text)
        phrases = re.findall(r"(?i)\b(?:my|our) ((?:[\w'-]+ ?){1,3})", self.task)
        if category and any(
            category in (pii.classify_label(phrase), pii.classify_label(f"my {phrase}")) for phrase in phrases
        ):
            return True
        return bool(Bm25Index([fact.relation]).score_texts((GENERIC_WORD.sub("", " ".join(phrases)), 1)))
