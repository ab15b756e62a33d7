"""An episode's secrets: named by the policy as `{{name}}`, filled in while typing, and redacted everywhere else."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import count
from urllib.parse import parse_qs, quote, urlsplit

from memonaut.core.errors import ActionError
from memonaut.envs.observation import Element, Observation
from memonaut.envs.security.echo_patterns import format_standalone_pattern, is_plain_word, select_scope
from memonaut.envs.security.placeholders import ESCAPED_PLACEHOLDER, PLACEHOLDER, describe_undeclared_secret
from memonaut.envs.security.redaction import Redactor, Span
from memonaut.envs.security.secret_detection import (
    DetectedSecret,
    find_formatted_secrets,
    find_secrets,
    find_url_secrets,
    list_usernames,
)
from memonaut.envs.security.secret_entry import (
    HTTP_AUTH_SECRET,
    Secret,
    SecretEntry,
    SecretOrigin,
    generate_totp_code,
    get_secret_site,
    is_totp_seed,
    validate_secret,
)
from memonaut.envs.security.secret_fields import AMBIGUOUS_LABEL, SecretKind, classify_secret_field
from memonaut.envs.security.urls import Site

MAX_PAGE_SECRETS = 50  # each secret costs a search of every later page
MIN_PREFILLED_LENGTH = 3  # characters; a shorter value is one box of a code that is split over several fields
USERNAME_LABEL = re.compile(r"(?i)user|login|name|account|mail")
URL_PLACEHOLDER = re.compile(r"(?i)(?<=[:=])(?:\{\{|%7B%7B)([\w-]+)(?:\}\}|%7D%7D)")


class SecretStore(Redactor):
    """The secrets of one episode: the declared `secrets`, and those detected in its task, actions and pages.

    Raises `InputError` if a declared secret is malformed.

    Attributes:
        http_credentials: The username and password for HTTP authentication, by site.
    """

    def __init__(self, secrets: Mapping[str, Secret] | None = None) -> None:
        self.http_credentials: dict[Site, tuple[str, str]] = {}
        self._entries: dict[str, SecretEntry] = {}
        self._aliases: list[SecretEntry] = []  # further values under an entry's name, such as a TOTP seed's codes
        self._literal_names: set[str] = set()  # of placeholders that are typed as text
        self._usernames: set[str] = set()
        self._page_words: set[str] = set()
        for name, secret in (secrets or {}).items():
            validate_secret(name, secret)
            self._declare_secret(name, secret)

    def __len__(self) -> int:
        return len(self._entries) + len(self._aliases)

    @property
    def names(self) -> Collection[str]:
        """The names that a placeholder may have."""
        return self._entries.keys()

    def find_entry(self, text: str) -> SecretEntry | None:
        """Return the secret whose placeholder or value is the whole of `text`, or None."""
        entries = self._entries.values()
        return next((entry for entry in entries if text == entry.placeholder or entry.has_value(text)), None)

    def _declare_secret(self, name: str, secret: Secret) -> None:
        scope = select_scope(secret.value, is_declared=True, is_public=False)
        entry = SecretEntry(name, secret.value, "password", "declared", scope, secret.site)
        self._entries[name] = entry
        if name.startswith(HTTP_AUTH_SECRET):
            username, _, password = secret.value.partition(":")
            self.http_credentials[Site.parse(secret.site)] = (username, password)
            scope = select_scope(password, is_declared=True, is_public=password == username)
            password_name = f"{name}_PASSWORD"
            self._entries[password_name] = replace(
                entry, name=password_name, value=password, scope=scope, usernames=frozenset([username])
            )
        elif secret.value.startswith("otpauth://"):
            seed = parse_qs(urlsplit(secret.value).query)["secret"][0]
            self._aliases.append(replace(entry, value=seed))

    def _add_secret(self, value: str, kind: SecretKind, origin: SecretOrigin, site: str | None) -> SecretEntry:
        """Return the entry for `value`, which is named after `kind` if it is new."""
        if entry := self.find_entry(value):
            return entry
        candidate_names = (f"{kind}{number}" if number > 1 else kind for number in count(1))
        name = next(name for name in candidate_names if name not in self._entries and name not in self._literal_names)
        scope = select_scope(value, is_declared=False, is_public=value in self._usernames)
        self._entries[name] = SecretEntry(name, value, kind, origin, scope, site, frozenset(self._usernames))
        return self._entries[name]

    def _has_literal_text(self, value: str) -> bool:
        return bool(PLACEHOLDER.sub("", value).strip())

    def protect_text(self, text: str, origin: SecretOrigin, site: str | None = None) -> str:
        """Add the secrets that a user wrote in `text`, for `site` or for any, and return `text` with placeholders."""
        self._literal_names.update(match[2] for match in ESCAPED_PLACEHOLDER.finditer(text))
        text = ESCAPED_PLACEHOLDER.sub(r"\1", text)
        self._usernames |= list_usernames(text)
        secrets = find_secrets(text)
        entries = [self._add_written_secret(secret, text, origin, site) for secret in secrets]
        for secret, entry in reversed(list(zip(secrets, entries, strict=True))):
            text = text[: secret.start] + entry.placeholder + text[secret.end :]
        return self.redact_text(text)

    def _add_written_secret(
        self, secret: DetectedSecret, text: str, origin: SecretOrigin, site: str | None
    ) -> SecretEntry:
        if secret.is_in_url and (url := re.search(r"https?://\S*$", text[: secret.start])):
            host = re.match(r"https?://(?:[^\s/]*@)?([\w.-]+(?::\d+)?)", text[url.start() :])
            site = host[1] if host else site
        return self._add_secret(secret.value, secret.kind, origin, site)

    def protect_task(self, task: str) -> str:
        """Return `task` with placeholders, also for a plain word that has since been typed as a secret."""
        task = self.protect_text(task, "task")
        for entry in self._entries.values():
            if entry.origin != "typed" or entry.scope != "labelled" or entry.placeholder in task:
                continue
            matches = list(re.finditer(format_standalone_pattern(entry.value), task))
            username_count = 1 if entry.value in entry.usernames else 0
            if len(matches) > username_count:
                task = task[: matches[-1].start()] + entry.placeholder + task[matches[-1].end() :]
        return task

    def learn_url(self, url: str, origin: SecretOrigin) -> None:
        """Add the password of `url`, and its query values that have a secret's name, as secrets for its site."""
        for secret in find_url_secrets(url):
            if self._has_literal_text(secret.value):
                self._usernames |= list_usernames(url)
                self._add_written_secret(secret, url, origin, None)

    def learn_password(self, value: str, url: str) -> None:
        """Add `value`, which was meant for a password field at `url`, as a secret."""
        if self._has_literal_text(value):
            self._add_secret(value, "password", "typed", get_secret_site(url))

    def learn_typed_text(self, value: str, field: Element | None, url: str) -> None:
        """Add `value` as a secret if `field`, in the document at `url`, asks for one, or if its format shows it."""
        for secret in find_formatted_secrets(value):
            self._add_secret(secret.value, secret.kind, "typed", None)
        if field is None or not self._has_literal_text(value):
            return
        kind = classify_secret_field(field)
        if kind is None:
            if USERNAME_LABEL.search(field.name):
                self._usernames.add(value)
            return
        is_ambiguous = "password" not in field.state and AMBIGUOUS_LABEL.search(field.name)
        if not (is_ambiguous and value in self._page_words):
            self._add_secret(value, kind, "typed", get_secret_site(url))

    def _learn_page(self, observation: Observation) -> None:
        """Add the card numbers and API tokens that the page shows, and the values of its secret fields."""
        fields = [element for element in observation.all_elements if element.value]
        for field in fields:
            self._literal_names.update(set(PLACEHOLDER.findall(field.value)) - set(self._entries))
        settled_fields = [field for field in fields if "focused" not in field.state or "readonly" in field.state]
        texts = [*(segment.text for segment in observation.all_segments), *(field.value for field in settled_fields)]
        text = "\n".join(texts)
        self._page_words.update(re.findall(r"[\w-]+", text))
        secrets = [(secret.value, secret.kind) for secret in find_formatted_secrets(text)]
        for field in settled_fields:
            kind = classify_secret_field(field)
            is_masked = len(field.value.strip("*•")) < MIN_PREFILLED_LENGTH or not self._has_literal_text(field.value)
            if kind and not (is_masked or is_plain_word(field.value) or AMBIGUOUS_LABEL.search(field.name)):
                secrets.append((field.value, kind))
        for value, kind in secrets:
            if sum(entry.origin == "page" for entry in self._entries.values()) < MAX_PAGE_SECRETS:
                self._add_secret(value, kind, "page", None)

    def fill_placeholders(self, text: str, url: str) -> str:
        """Return `text` with the value of each placeholder, for typing into the document at `url`.

        Raises `ActionError` if a secret is undeclared, or is for another site.
        """
        text = ESCAPED_PLACEHOLDER.sub(lambda match: match[1] if match[2] in self._literal_names else match[0], text)
        return PLACEHOLDER.sub(lambda match: self._get_value(match, url), text)

    def fill_url(self, url: str) -> str:
        """Return `url` with the secrets in its password or query values. Raises as `fill_placeholders` does."""

        def get_escaped_value(match: re.Match[str]) -> str:
            entry = self._entries.get(match[1])
            if entry and entry.site is None:
                raise ActionError(f"{entry.placeholder} can't be sent in a URL. Type it into a field.")
            return quote(self._get_value(match, URL_PLACEHOLDER.sub("", url)), safe="" if entry else "{}%")

        return URL_PLACEHOLDER.sub(get_escaped_value, url)

    def _get_value(self, match: re.Match[str], url: str) -> str:
        name = match[1]
        entry = self._entries.get(name)
        if entry is None:
            if name in self._literal_names:
                return match[0]
            raise ActionError(describe_undeclared_secret(name))
        if not entry.is_allowed_on(url):
            raise ActionError(
                f"{entry.placeholder} is for {entry.site}, and this field is on {urlsplit(url).hostname}."
            )
        if entry.site is None and entry.kind == "password":
            entry.site = get_secret_site(url)
        if entry.origin != "declared" or not is_totp_seed(name, entry.value):
            return entry.value
        code = generate_totp_code(name, entry.value)
        self._aliases.append(replace(entry, value=code, kind="one_time_code", scope="anywhere"))
        return code

    def reveal_page_secrets(self, text: str) -> str:
        """Return `text` with the value of each secret that only a page showed, as an answer to the user needs."""
        for entry in self._entries.values():
            if entry.origin == "page":
                text = text.replace(entry.placeholder, entry.value)
        return text

    def find_spans(self, text: str) -> list[Span]:
        """Return each echo of a secret in `text`, outside the placeholders that it has already."""
        echoes = [
            (*match.span("secret"), entry.placeholder)
            for entry in (*self._entries.values(), *self._aliases)
            for pattern in entry.echo_patterns
            for match in pattern.finditer(text)
        ]
        if not echoes:
            return []
        is_covered = bytearray(len(text))
        for match in PLACEHOLDER.finditer(text):
            if match[1] in self._entries:
                is_covered[match.start() : match.end()] = b"\1" * len(match[0])
        spans = []
        for start, end, placeholder in sorted(echoes, key=lambda echo: echo[0] - echo[1]):  # the longest first
            if not any(is_covered[start:end]):
                is_covered[start:end] = b"\1" * (end - start)
                spans.append((start, end, placeholder))
        return sorted(spans)

    def redact_secret_value(self, value: str) -> str:
        """Return the placeholder of the secret that `value` is, even a plain word, or else `value` redacted."""
        entry = self.find_entry(value)
        return entry.placeholder if entry else self.redact_text(value)

    def redact_observation(self, observation: Observation, also: Iterable[Observation] = ()) -> Observation:
        """Add the secrets that `observation` shows, and return it without any. See `Redactor` for `also`."""
        self._learn_page(observation)
        return super().redact_observation(observation, also)
