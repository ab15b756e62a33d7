"""A declared secret, and the record that an episode keeps of each declared or detected one."""

import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from urllib.parse import urlsplit

from memonaut.core.errors import InputError
from memonaut.envs.security.echo_patterns import Scope, compile_echo_patterns
from memonaut.envs.security.placeholders import PLACEHOLDER, format_placeholder
from memonaut.envs.security.secret_fields import SecretKind
from memonaut.envs.security.urls import Site

HTTP_AUTH_SECRET = "HTTP_AUTH"  # a secret whose name starts with this holds USER:PASSWORD for HTTP authentication
TOTP_NAME = re.compile(r"(?i)(?:^|[_-])totp(?:$|[_-])")
LOCAL_FILES = "file:"  # the site of a secret that was typed into a local page
SecretOrigin = Literal["declared", "task", "statement", "typed", "page"]


@dataclass(frozen=True)
class Secret:
    """A value that may be typed on `site` (a domain with its subdomains, or an origin) and nowhere else."""

    value: str = field(repr=False)
    site: str


@dataclass
class SecretEntry:
    """One secret of an episode. With `site` None, it may be typed on any site."""

    name: str
    value: str = field(repr=False)
    kind: SecretKind
    origin: SecretOrigin
    scope: Scope
    site: str | None
    usernames: frozenset[str] = frozenset()

    @property
    def placeholder(self) -> str:
        """The text that replaces the value."""
        return format_placeholder(self.name)

    @cached_property
    def echo_patterns(self) -> list[re.Pattern[str]]:
        """Patterns whose group `secret` matches the value where a page repeats it."""
        return compile_echo_patterns(self.value, self.kind, self.scope, self.usernames)

    def has_value(self, text: str) -> bool:
        """Return whether `text` is the value. The digits of a number may be grouped differently."""
        digits = re.sub(r"[ -]", "", text)
        return text == self.value or (digits.isdigit() and digits == re.sub(r"[ -]", "", self.value))

    def is_allowed_on(self, url: str) -> bool:
        """Return whether the value may be given to the document at `url`."""
        if self.site is None:
            return True
        return url.startswith(LOCAL_FILES) if self.site == LOCAL_FILES else Site.parse(self.site).contains_url(url)


def get_secret_site(url: str) -> str:
    """Return the `site` that binds a secret to the host and port of `url`."""
    return urlsplit(url).netloc.rpartition("@")[2] or LOCAL_FILES


def is_totp_seed(name: str, value: str) -> bool:
    """Return whether the declared secret `name` holds a TOTP seed, and not a code that was generated already."""
    return value.startswith("otpauth://") or bool(TOTP_NAME.search(name) and not re.fullmatch(r"\d{6,8}", value))


def generate_totp_code(name: str, seed: str) -> str:
    """Return the current code for `seed`, in base32 or as an `otpauth://totp/` URI. Raises `InputError` if invalid."""
    import pyotp

    try:
        with warnings.catch_warnings(action="ignore"):  # about a short seed, which is the site's choice
            is_uri = seed.startswith("otpauth://")
            generator = pyotp.parse_uri(seed) if is_uri else pyotp.TOTP(re.sub(r"[\s-]", "", seed))
        if isinstance(generator, pyotp.TOTP):
            return generator.now()
    except ValueError, ZeroDivisionError:
        pass  # the library's message may quote the seed
    raise InputError(f"The secret {name!r} is not a TOTP seed. Give it in base32, or as an otpauth://totp/ URI.")


def validate_secret(name: str, secret: object) -> None:
    """Raise `InputError` if `secret` can't be declared under `name`. No message has its value."""
    if not isinstance(secret, Secret) or not secret.value.strip():
        raise InputError(f"The secret {name!r} needs a value and a site: Secret(value, site='example.com').")
    if not PLACEHOLDER.fullmatch(format_placeholder(name)):
        raise InputError(f"{name!r} is not a valid name for a secret. Use letters, digits, - and _.")
    Site.parse(secret.site)
    if name.startswith(HTTP_AUTH_SECRET) and not secret.value.partition(":")[2].strip():
        raise InputError(f"The secret {name!r} must have the form USER:PASSWORD.")
    if is_totp_seed(name, secret.value):
        generate_totp_code(name, secret.value)
